"""From advisories to flaws: which commits fixed each, and what those changed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tqdm.auto import tqdm

from sota_bench.formats.history.advisories import Advisory
from sota_bench.formats.history.sites import Edit, edits
from sota_bench.source.files import can_hold_flaw, is_own_code, is_test_or_doc
from sota_bench.source.outline import outline
from sota_bench.storage.commits import Change, History
from sota_bench.storage.git import blobs

#: A commit that changes more is a release or a refactoring, and would earn credit anywhere.
MOST_FILES = 25


class Fix(NamedTuple):
    sha: str
    #: The position at which it, or a copy, reached the main line.
    landed: int
    edits: list[tuple[Change, Edit]]


@dataclass(frozen=True, eq=False)
class Flaw:
    advisory: Advisory
    #: Oldest first.
    fixes: list[Fix]


def _code(advisory: Advisory, changes: Sequence[Change]) -> list[Change]:
    """The flawed files among a commit's. A new file was not there to be flawed."""
    old = [each for each in changes if each.status != "A" and each.old_blob != each.new_blob]
    if advisory.files:
        return [each for each in old if {each.old_path, each.new_path} & set(advisory.files)]
    return [each for each in old if can_hold_flaw(each.old_path)]


def _is_usable(advisory: Advisory, changes: Sequence[Change]) -> bool:
    return 0 < len(_code(advisory, changes)) <= MOST_FILES


def _why_none(advisory: Advisory, changes: Mapping[str, list[Change]]) -> str:
    if not advisory.commits:
        if advisory.reverted:
            return "its fix was reverted"
        if advisory.missing:
            return f"the clone lacks its commit {advisory.missing[0]:.12}; fetch all history"
        return "no commit is known for it; name one in a table"
    paths = [each.old_path for sha in advisory.commits for each in changes.get(sha, ())]
    if (
        most := max(len(_code(advisory, changes.get(s, ()))) for s in advisory.commits)
    ) > MOST_FILES:
        return f"its commit changes {most} files of code; name the flawed `file` in a table"
    if not paths:
        return "its commits change nothing, or only a submodule, or the clone lacks their parents"
    if advisory.files:
        return f"its commits do not change {advisory.files[0]}"
    if all(map(is_test_or_doc, paths)):
        return "its commits change only tests and docs"
    return "its commits change no existing code, as when a dependency is raised"


class _Diffs:
    """What many commits changed, read with a few calls of git."""

    def __init__(self, history: History, advisories: Sequence[Advisory]) -> None:
        self.history = history
        commits = sorted({sha for each in advisories for sha in each.commits})
        self.everything = history.changes(commits, (), "--no-renames")
        paths = {change.old_path for some in self.everything.values() for change in some}
        like = {*filter(can_hold_flaw, paths), *(path for each in advisories for path in each.files)}
        self.changes = history.changes(commits, like) if like else {}
        usable = [(each, sha) for each in advisories for sha in self.usable(each)]
        self._hunks = history.hunks(sorted({sha for _, sha in usable}), like)
        code = [change for each, sha in usable for change in _code(each, self.changes[sha])]
        names = sorted({blob for c in code for blob in (c.old_blob, c.new_blob) if blob.strip("0")})
        contents = blobs(history.clone, [name.encode() for name in names])
        self._texts = dict(zip(names, (c.decode(errors="replace") for c in contents), strict=True))

    def usable(self, advisory: Advisory) -> list[str]:
        return [sha for sha in advisory.commits if _is_usable(advisory, self.changes.get(sha, ()))]

    def edits(self, advisory: Advisory, sha: str) -> Iterator[tuple[Change, Edit]]:
        for change in _code(advisory, self.changes[sha]):
            old, new = self._texts[change.old_blob], self._texts.get(change.new_blob, "")
            hunks = self._hunks.get((change.old_blob, change.new_blob), ())
            yield from ((change, edit) for edit in edits(outline(change.old_path, old), outline(change.new_path, new), hunks))


def _copy_landed(history: History, sha: str, made: list[tuple[Change, Edit]]) -> int | None:
    """Where a backport's original or a squashed branch arrived, by its longest changed line."""
    lines = (
        (site.code.lines[number], change.new_path)
        for change, edit in made
        if edit.after
        for site, other in ((edit.after, edit.before), (edit.before, edit.after))
        for number in site.lines
        if site.code.lines[number] not in other.code.lines
    )
    line, path = max(lines, key=lambda each: len(each[0]), default=("", ""))
    return history.first_with(line[:500], path, sha) if line and "\0" not in line else None


def _once(history: History, advisory: Advisory, fixes: list[Fix]) -> list[Fix]:
    """A merge or the commits that it brought, not both. One named for the advisory is its whole."""

    def rank(fix: Fix) -> int:
        commit = history.commits[fix.sha]
        is_named = any(name.lower() in commit.subject.lower() for name in advisory.ids)
        return 1 if len(commit.parents) == 1 else 2 * is_named

    best = {fix.landed: rank(fix) for fix in sorted(fixes, key=rank)}
    return [fix for fix in fixes if rank(fix) == best[fix.landed]]


def _fixes(advisory: Advisory, diffs: _Diffs) -> list[Fix] | str:
    history = diffs.history
    if not (usable := diffs.usable(advisory)):
        return _why_none(advisory, diffs.everything)
    if not (made := {sha: some for sha in usable if (some := [*diffs.edits(advisory, sha)])}):
        return "its commits change only comments, imports or white space, or add new functions"
    fixes = [Fix(sha, history.landed[sha], made[sha]) for sha in made if sha in history.landed]
    fixes = _once(history, advisory, fixes)
    if not fixes:
        copies = ((sha, _copy_landed(history, sha, made[sha])) for sha in made)
        fixes = [Fix(sha, landed, made[sha]) for sha, landed in copies if landed]
    in_order = sorted(fixes, key=lambda each: (each.landed, history.commits[each.sha].date))
    return in_order or "neither its fix nor a copy is on the branch; name another with --branch"


def flaws_of(history: History, advisories: Sequence[Advisory]) -> tuple[list[Flaw], dict[str, str]]:
    """The flaws, and by id why each other advisory gives none."""
    diffs, flaws, skipped = _Diffs(history, advisories), [], {}
    for each in tqdm(advisories, desc="Reading fixes", unit="fix", disable=None, leave=False):
        if isinstance(fixes := _fixes(each, diffs), str):
            skipped[each.id] = fixes
        else:
            flaws.append(Flaw(each, fixes))
    return flaws, skipped
