"""Where flaws lie at one commit, and the commit that has most of them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tqdm.auto import tqdm

from sota_bench.formats.history.flaws import Fix, Flaw
from sota_bench.formats.history.sites import Edit
from sota_bench.source.outline import Outline, outline
from sota_bench.source.places import Place
from sota_bench.storage.commits import Change, History, Renames, renamed_between
from sota_bench.storage.git import FilesAt

#: An edit of a fix, and its locations at some commit.
Found = tuple[Fix, Change, Edit, list[Place]]


def _ranked(found: Iterable[tuple[Edit, list[Place]]]) -> list[Place]:
    """Join the locations that overlap, and put the one that changed most first."""
    sizes, merged = Counter[Place](), Counter[Place]()
    for edit, places in found:
        sizes.update(dict.fromkeys(places, edit.size))
    for place, size in sorted(sizes.items()):
        last = next(reversed(merged), None)
        if last and last.overlaps(place):
            place, size = last._replace(last=max(last.last, place.last)), size + merged.pop(last)
        merged[place] = size
    return [place for place, _ in merged.most_common()]


class Tree:
    """One commit's files, which are found by the paths that they had when they were fixed."""

    def __init__(self, history: History, renames: Renames, sha: str) -> None:
        self.sha, self._history, self._renames = sha, history, renames
        self.files, self._base = FilesAt(history.clone, sha), history.base[sha]
        fork = history.main[self._base]
        self._moved = renamed_between(history.clone, fork, sha, renames.like) if fork != sha else {}
        self._texts: dict[str, str] = {}

    def _name(self, path: str, position: int) -> str:
        """What a file is called here, given its path at a position of the main line."""
        name = self._renames.follow(path, position, self._base)
        return self._moved.get(name, name)

    def _old_names(self, fix: Fix, change: Change) -> Iterator[str]:
        """A fix that was made on a branch has the paths of its fork, or those of its merge."""
        fork = self._history.base[self._history.commits[fix.sha].parents[0]]
        yield self._name(change.old_path, fork)
        yield self._name(change.new_path, fix.landed)

    def _old_path(self, fix: Fix, change: Change) -> str:
        return next(filter(self.files.__contains__, self._old_names(fix, change)), "")

    def _new_path(self, fix: Fix, change: Change) -> str:
        names = (
            self._name(change.new_path, at) for at in (self._history.base[fix.sha], fix.landed)
        )
        return next(filter(self.files.__contains__, names), "")

    def _code(self, path: str) -> Outline:
        if path not in self._texts:
            self._texts[path] = self.files[path]
        return outline(path, self._texts[path])

    def may_have(self, flaw: Flaw) -> bool:
        """Whether one of its files may be here, on the main line. This needs no call of git."""
        changes = ((fix, change) for fix in flaw.fixes for change, _ in fix.edits)
        names = (name for each in changes for name in self._old_names(*each))
        return any(self._renames.may_exist(name, self._base) for name in names)

    def preload(self, flaws: Iterable[Flaw]) -> None:
        """Read at once what these flaws will need."""
        changes = ((fix, c) for flaw in flaws for fix in flaw.fixes for c, _ in fix.edits)
        paths = sorted({self._old_path(*each) for each in changes} - {""})
        self._texts |= zip(paths, self.files.read_all(paths), strict=True)

    def found_of(self, fix: Fix, edits: Iterable[tuple[Change, Edit]]) -> Iterator[Found]:
        for change, edit in edits:
            if (path := self._old_path(fix, change)) and (spans := edit.flawed(self._code(path))):
                yield fix, change, edit, [Place(path, each.first, each.last) for each in spans]

    def found(self, flaw: Flaw) -> Iterator[Found]:
        """The edits whose flawed code is here."""
        return (each for fix in flaw.fixes for each in self.found_of(fix, fix.edits))

    def fixed_places(self, found: Iterable[Found]) -> list[Place]:
        return _ranked(
            (edit, [Place(path, each.first, each.last) for each in edit.fixed(self._code(path))])
            for fix, change, edit, _ in found
            if (path := self._new_path(fix, change))
        )


def places(found: Iterable[Found]) -> list[Place]:
    return _ranked((edit, some) for _, _, edit, some in found)


def renames_for(history: History, flaws: Sequence[Flaw], audited: str | None) -> Renames:
    """The renames of the flaws' files, since the oldest commit that may be audited."""
    fixes = [fix for flaw in flaws for fix in flaw.fixes]
    oldest = [history.commits[fix.sha].parents[0] for fix in fixes] + ([audited] if audited else [])
    paths = (
        p for fix in fixes for c, _ in (*fix.edits, *fix.doubtful) for p in (c.old_path, c.new_path)
    )
    return Renames(history, min(history.base[sha] for sha in oldest), paths)


def _bounds(
    history: History, renames: Renames, flaws: Mapping[Flaw, int], position: int
) -> Iterator[tuple[int, Tree | None]]:
    """Upper bounds on the number of flaws before a position, each tighter and slower to compute.

    The last is exact, and comes with its tree.
    """
    unfixed = [each for each in flaws if each.fixes[0].landed >= position]
    yield sum(flaws[each] for each in unfixed), None
    tree = Tree(history, renames, history.main[position - 1])
    unfixed = list(filter(tree.may_have, unfixed))
    yield sum(flaws[each] for each in unfixed), None
    tree.preload(unfixed)
    yield sum(flaws[each] for each in unfixed if any(tree.found(each))), tree


def tree_with_most_flaws(history: History, renames: Renames, flaws: Mapping[Flaw, int]) -> Tree:
    """Of the commits just before a fix, the newest that has most of the flaws, by their weights."""
    positions = {flaw.fixes[0].landed for flaw in flaws}
    bounds = {position: _bounds(history, renames, flaws, position) for position in positions}
    known = {position: next(each) for position, each in bounds.items()}
    with tqdm(desc="Choosing", unit="step", disable=None, leave=False) as bar:
        while True:
            best = max(known, key=lambda position: (known[position][0], position))
            if tree := known[best][1]:
                return tree
            known[best] = next(bounds[best])
            bar.update()
