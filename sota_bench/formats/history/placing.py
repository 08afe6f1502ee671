"""Where flaws lie at one commit, and the commit that has most of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import starmap

from tqdm.auto import tqdm

from sota_bench.formats.history.flaws import Fix, Flaw
from sota_bench.formats.history.sites import Edit
from sota_bench.source.outline import Outline, outline
from sota_bench.source.places import Place
from sota_bench.source.syntax import Span
from sota_bench.storage.commits import History, Renames
from sota_bench.storage.diffs import renamed_between
from sota_bench.storage.git import FilesAt

#: Edits, each with its fix and its locations at some commit.
Found = list[tuple[Fix, Edit, list[Place]]]


def ranked_places(found: Found) -> list[Place]:
    """Join the locations that overlap, and put the one that changed most first."""
    sizes, merged = Counter[Place](), Counter[Place]()
    for _, edit, places in found:
        sizes.update(dict.fromkeys(places, edit.size))
    for place, size in sorted(sizes.items()):
        last = next(reversed(merged), None)
        if last and last.overlaps(place):
            place, size = last._replace(last=max(last.last, place.last)), size + merged.pop(last)
        merged[place] = size
    return [place for place, _ in merged.most_common()]


class Tree:
    """One commit's files, which are found by the paths that they had when they were fixed."""

    def __init__(self, renames: Renames, sha: str) -> None:
        history = renames.history
        self.sha, self._history, self._renames = sha, history, renames
        self.files, self._base = FilesAt(history.clone, sha), history.base[sha]
        fork = history.main[self._base]
        self._moved = renamed_between(history.clone, fork, sha, renames.like) if fork != sha else {}
        self._texts: dict[str, str] = {}

    def _name(self, path: str, position: int) -> str:
        """What a file is called here, given its path at a position of the main line."""
        name = self._renames.follow(path, position, self._base)
        return self._moved.get(name, name)

    def _old_names(self, fix: Fix, edit: Edit) -> Iterator[str]:
        """A fix that was made on a branch has the paths of its fork, or those of its merge."""
        fork = self._history.base[self._history.commits[fix.sha].parents[0]]
        yield self._name(edit.change.old_path, fork)
        yield self._name(edit.change.new_path, fix.landed)

    def _new_names(self, fix: Fix, edit: Edit) -> Iterator[str]:
        yield self._name(edit.change.new_path, self._history.base[fix.sha])
        yield self._name(edit.change.new_path, fix.landed)

    def _path(self, names: Iterable[str]) -> str:
        return next(filter(self.files.__contains__, names), "")

    def _places(self, names: Iterable[str], find: Callable[[Outline], list[Span]]) -> list[Place]:
        """What `find` gives for the first of these files that is here."""
        if not (path := self._path(names)):
            return []
        if path not in self._texts:
            self._texts[path] = self.files[path]
        return [Place(path, s.first, s.last) for s in find(outline(path, self._texts[path]))]

    def may_have(self, flaw: Flaw) -> bool:
        """Whether one of its files may be here, on the main line. This needs no call of git."""
        names = (name for each in flaw.edits for name in self._old_names(*each))
        return any(self._renames.may_exist(name, self._base) for name in names)

    def preload(self, flaws: Iterable[Flaw]) -> None:
        """Read at once what these flaws will need."""
        paths = {self._path(self._old_names(*each)) for flaw in flaws for each in flaw.edits}
        self._texts |= self.files.read_all(sorted(paths - {""}))

    def flawed(self, fix: Fix, edit: Edit) -> list[Place]:
        """Where the code from before an edit is, if it is here."""
        return self._places(self._old_names(fix, edit), edit.flawed)

    def fixed(self, fix: Fix, edit: Edit) -> list[Place]:
        return self._places(self._new_names(fix, edit), edit.fixed)


def renames_for(history: History, flaws: Sequence[Flaw], audited: str | None) -> Renames:
    """The renames of the flaws' files, since the oldest commit that may be audited."""
    fixes = [fix for flaw in flaws for fix in flaw.fixes]
    oldest = [history.commits[fix.sha].parents[0] for fix in fixes] + ([audited] if audited else [])
    changes = (edit.change for fix in fixes for edit in (*fix.edits, *fix.doubtful))
    paths = (path for each in changes for path in (each.old_path, each.new_path))
    return Renames(history, min(history.base[sha] for sha in oldest), paths)


def _bounds(
    renames: Renames, flaws: Mapping[Flaw, int], position: int
) -> Iterator[tuple[int, Tree | None]]:
    """Upper bounds on the number of flaws before a position, each tighter and slower to compute.

    The last is exact, and comes with its tree.
    """
    unfixed = [each for each in flaws if each.fixes[0].landed >= position]
    yield sum(flaws[each] for each in unfixed), None
    tree = Tree(renames, renames.history.main[position - 1])
    unfixed = list(filter(tree.may_have, unfixed))
    yield sum(flaws[each] for each in unfixed), None
    tree.preload(unfixed)
    yield sum(flaws[each] for each in unfixed if any(starmap(tree.flawed, each.edits))), tree


def tree_with_most_flaws(renames: Renames, flaws: Mapping[Flaw, int]) -> Tree:
    """Of the commits just before a fix, the newest that has most of the flaws, by their weights."""
    positions = {flaw.fixes[0].landed for flaw in flaws}
    bounds = {position: _bounds(renames, flaws, position) for position in positions}
    known = {position: next(each) for position, each in bounds.items()}
    with tqdm(desc="Choosing", unit="step", disable=None, leave=False) as bar:
        while True:
            best = max(known, key=lambda position: (known[position][0], position))
            if tree := known[best][1]:
                return tree
            known[best] = next(bounds[best])
            bar.update()
