"""From advisories to flaws: which commits fixed each, and what those changed."""

import datetime
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tqdm.auto import tqdm

from sota_bench.formats.history.advisories import Advisory, Mentions
from sota_bench.formats.history.sites import Edit, edits
from sota_bench.source.files import can_hold_flaw, is_data, is_test_or_doc, lists_dependencies
from sota_bench.source.outline import outline
from sota_bench.storage.commits import Commit, History
from sota_bench.storage.diffs import Change, hunks
from sota_bench.storage.git import blobs

#: A commit that changes more is a release or a refactoring, and would earn credit anywhere.
MOST_FILES = 25
#: As in git, a NUL near the start marks a file as binary, and only LF ends a line.
_UNREADABLE = re.compile(r"[^\0]{0,7999}\0|[^\n\r]*\r[^\n]+\n?\Z")
#: The commits of one fix are seldom further apart.
_SOON = datetime.timedelta(days=7)
_ids_in = Mentions().ids_in


class Fix(NamedTuple):
    sha: str
    #: The position at which it, or a copy, reached the main line.
    landed: int
    edits: list[Edit]
    #: The edits that may be no part of the flaw. Their locations are only suggested.
    doubtful: Sequence[Edit] = ()


@dataclass(frozen=True, eq=False)
class Flaw:
    advisory: Advisory
    #: Oldest first.
    fixes: list[Fix]

    @property
    def edits(self) -> list[tuple[Fix, Edit]]:
        return [(fix, edit) for fix in self.fixes for edit in fix.edits]


def _code(advisory: Advisory, changes: Sequence[Change]) -> list[Change]:
    """The changed files that can hold the flaw. A file that the commit adds cannot."""
    old = [each for each in changes if each.is_edit]
    if advisory.files:
        return [each for each in old if {each.old_path, each.new_path} & set(advisory.files)]
    own = [each for each in old if can_hold_flaw(each.old_path)]
    # Settings, data and styles mostly just follow the code that changes with them.
    return [each for each in own if not is_data(each.old_path)] or own


def _why_none(advisory: Advisory, changes: Mapping[str, list[Change]]) -> str:
    if not advisory.commits:
        if advisory.reverted:
            return "its fix was reverted"
        if advisory.missing:
            return f"the clone lacks its commit {advisory.missing[0]:.12}; fetch all history"
        return "no commit is known for it; name one in a table"
    paths = [each.old_path for sha in advisory.commits for each in changes.get(sha, ())]
    most = max(len(_code(advisory, changes.get(sha, ()))) for sha in advisory.commits)
    if most > MOST_FILES:
        return f"its commit changes {most} files of code; name the flawed `file` in a table"
    if not paths:
        return "its commits change nothing, or only a submodule, or the clone lacks their parents"
    if advisory.files:
        return f"its commits do not change {advisory.files[0]}"
    if listing := next(filter(lists_dependencies, paths), None):
        return f"its commits change no code, but a dependency or the build in {listing}"
    if not (other := next((path for path in paths if not is_test_or_doc(path)), None)):
        return "its commits change only tests and docs"
    return f"its commits change only files that are new or not the project's code, such as {other}"


class _Diffs:
    """What many commits changed, read with a few calls of git."""

    def __init__(self, history: History, advisories: Sequence[Advisory]) -> None:
        self.history = history
        commits = sorted({sha for each in advisories for sha in each.commits})
        self.everything = history.changes(commits, (), "--no-renames")
        changed = [(each, self.everything.get(s, ())) for each in advisories for s in each.commits]
        like = {change.old_path for each, some in changed for change in _code(each, some)}
        self.changes = history.changes(commits, like) if like else {}
        usable = [(each, sha) for each in advisories for sha in self.usable(each)]
        self._hunks = hunks(history.clone, history.with_parents({sha for _, sha in usable}), like)
        code = [change for each, sha in usable for change in _code(each, self.changes[sha])]
        names = sorted({blob for c in code for blob in (c.old_blob, c.new_blob) if blob.strip("0")})
        contents = blobs(history.clone, [name.encode() for name in names])
        self._texts = dict(zip(names, (c.decode(errors="replace") for c in contents), strict=True))

    def usable(self, advisory: Advisory) -> list[str]:
        sizes = {sha: len(_code(advisory, self.changes.get(sha, ()))) for sha in advisory.commits}
        return [sha for sha, size in sizes.items() if 0 < size <= MOST_FILES]

    def unreadable(self, advisory: Advisory, sha: str) -> list[Change]:
        """The files in which git and the systems see no lines of text."""
        changes = _code(advisory, self.changes[sha])
        return [each for each in changes if _UNREADABLE.match(self._texts[each.old_blob])]

    def edits(self, advisory: Advisory, sha: str) -> Iterator[Edit]:
        unreadable = self.unreadable(advisory, sha)
        for change in (c for c in _code(advisory, self.changes[sha]) if c not in unreadable):
            old = outline(change.old_path, self._texts[change.old_blob])
            new = outline(change.new_path, self._texts.get(change.new_blob, ""))
            changed = self._hunks.get((change.old_blob, change.new_blob), ())
            yield from edits(change, old, new, changed)


def _own_edits(
    history: History, advisory: Advisory, made: Mapping[str, list[Edit]], sha: str
) -> list[Edit]:
    """A commit's edits, without those for the other advisories that it names.

    An edit belongs to the advisory if a commit for it alone changes the same function, even one
    that was squashed, or if the edit adds a comment with its id.
    """
    alone = [each for each in made if {*_ids_in(history.commits[each].message)} <= {*advisory.ids}]
    if sha in alone:
        return made[sha]
    ours = {edit.function for other in alone for edit in made[other]}
    ours |= {edit.function for edit in made[sha] if advisory.is_named_in(edit.added)}
    theirs = {edit.function for edit in made[sha] if _ids_in(edit.added)}
    return (
        [edit for edit in made[sha] if edit.function in ours]
        or [edit for edit in made[sha] if edit.function not in theirs]
        or made[sha]
    )


def _copy_landed(history: History, sha: str, made: list[Edit]) -> int | None:
    """Find a backport or a squashed branch on the main line, by its longest changed line."""
    lines = (
        (site.code.lines[number], edit.change.new_path)
        for edit in made
        if edit.after
        for site, other in ((edit.after, edit.before), (edit.before, edit.after))
        for number in site.lines
        if site.code.lines[number] not in other.code.lines
    )
    line, path = max(lines, key=lambda each: len(each[0]), default=("", ""))
    return history.first_with(line[:500], path, sha) if line and "\0" not in line else None


def _merge_or_commits(history: History, advisory: Advisory, fixes: list[Fix]) -> list[Fix]:
    """Keep a merge if its subject names the advisory, and otherwise the commits that it brought."""

    def rank(fix: Fix) -> int:
        commit = history.commits[fix.sha]
        return 1 if len(commit.parents) == 1 else 2 * advisory.is_named_in(commit.subject)

    best = {fix.landed: rank(fix) for fix in sorted(fixes, key=rank)}
    return [fix for fix in fixes if rank(fix) == best[fix.landed]]


def _only_mentions(advisory: Advisory, commit: Commit, first: Commit) -> bool:
    """Whether a commit after the first fix speaks of the advisory, but seems not to be about it."""
    in_body = advisory.is_named_in(commit.message) and not advisory.is_named_in(commit.subject)
    is_apart = commit.day - first.day > _SOON or bool(_ids_in(commit.subject))
    return commit != first and in_body and is_apart


def _without_doubtful(history: History, advisory: Advisory, fixes: list[Fix]) -> list[Fix]:
    """Separate the doubtful edits. If all are doubtful, those of the first commit count."""
    found = []
    for sha, landed, made, _ in fixes:
        if _only_mentions(advisory, history.commits[sha], history.commits[fixes[0].sha]):
            doubt = f"changed by {sha:.10}, a later commit that mentions the advisory"
            made = [replace(edit, doubt=doubt) for edit in made]
        sure = [edit for edit in made if not edit.doubt]
        found.append(Fix(sha, landed, sure, [edit for edit in made if edit.doubt]))
    return found if any(each.edits for each in found) else [fixes[0], *found[1:]]


def _fixes(advisory: Advisory, diffs: _Diffs) -> list[Fix] | str:
    history = diffs.history
    if not (usable := diffs.usable(advisory)):
        return _why_none(advisory, diffs.everything)
    if not (made := {sha: some for sha in usable if (some := [*diffs.edits(advisory, sha)])}):
        if unreadable := [each for sha in usable for each in diffs.unreadable(advisory, sha)]:
            what = "is binary, is in UTF-16, or ends its lines with CR alone"
            return f"its commits change {unreadable[0].old_path}, which {what}"
        return "its commits change only comments, imports, versions or spacing, or add functions"
    made = {sha: _own_edits(history, advisory, made, sha) for sha in made}
    fixes = [Fix(sha, history.landed[sha], made[sha]) for sha in made if sha in history.landed]
    fixes = _merge_or_commits(history, advisory, fixes)
    if not fixes:
        copies = ((sha, _copy_landed(history, sha, made[sha])) for sha in made)
        fixes = [Fix(sha, landed, made[sha]) for sha, landed in copies if landed]
    if not fixes:
        return "neither its fix nor a copy is on the branch; name another with --branch"
    fixes.sort(key=lambda each: (each.landed, history.commits[each.sha].date))
    return _without_doubtful(history, advisory, fixes)


def flaws_of(history: History, advisories: Sequence[Advisory]) -> tuple[list[Flaw], dict[str, str]]:
    """The flaws, and for the id of each other advisory the reason why it is skipped."""
    diffs, flaws, skipped = _Diffs(history, advisories), [], {}
    for each in tqdm(advisories, desc="Reading fixes", unit="fix", disable=None, leave=False):
        if isinstance(fixes := _fixes(each, diffs), str):
            skipped[each.id] = fixes
        else:
            flaws.append(Flaw(each, fixes))
    return flaws, skipped
