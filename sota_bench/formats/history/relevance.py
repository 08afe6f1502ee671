"""Which of the changes in an advisory's commits belong to its flaw."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sota_bench.formats.history.advisories import Advisory, Mentions
from sota_bench.formats.history.sites import Edit
from sota_bench.storage.commits import Change, Commit, History

Edits = list[tuple[Change, Edit]]
#: The commits of one fix are seldom further apart.
_SOON = datetime.timedelta(days=7)
_LONG_BEFORE = datetime.timedelta(days=365)
_ids_in = Mentions().ids_in


def _date(commit: Commit) -> datetime.date:
    return datetime.date.fromisoformat(commit.date)


def _function(change: Change, edit: Edit) -> tuple[str, str]:
    return change.old_path, edit.before.function.name if edit.before.function else ""


def _names(text: str, advisory: Advisory) -> bool:
    return any(name.lower() in text.lower() for name in advisory.ids)


def _is_shared(commit: Commit, advisory: Advisory) -> bool:
    return bool(set(_ids_in(commit.message)).difference(advisory.ids))


def without_stale_commits(history: History, records: Sequence[Advisory]) -> Iterator[Advisory]:
    """Drops the commits that were made long before the first one that names their advisory.

    A project that began as a fork has used its numbers twice, so a changelog's `#7` may lead to an
    old commit.
    """
    first: dict[str, datetime.date] = {}
    for record in records:
        for commit in map(history.commits.__getitem__, record.commits):
            for name in filter(commit.message.__contains__, record.ids):
                first[name] = min(first.get(name, _date(commit)), _date(commit))
    for record in records:
        if dates := [first[name] for name in record.ids if name in first]:
            since = min(dates) - _LONG_BEFORE
            record.commits = [sha for sha in record.commits if _date(history.commits[sha]) > since]
        yield record


def own_edits(history: History, advisory: Advisory, made: Mapping[str, Edits], sha: str) -> Edits:
    """A commit's edits, without those for the other advisories that it names.

    An edit belongs to the advisory if a commit for it alone changes the same function, even one
    that was squashed, or if the edit adds a comment with its id.
    """
    if not _is_shared(history.commits[sha], advisory):
        return made[sha]
    alone = (each for each in made if not _is_shared(history.commits[each], advisory))
    ours = {_function(*each) for other in alone for each in made[other]}
    ours |= {_function(change, edit) for change, edit in made[sha] if _names(edit.added, advisory)}
    theirs = {_function(change, edit) for change, edit in made[sha] if _ids_in(edit.added)}
    return (
        [each for each in made[sha] if _function(*each) in ours]
        or [each for each in made[sha] if _function(*each) not in theirs]
        or made[sha]
    )


def with_doubts(advisory: Advisory, first: Commit, commit: Commit, edits: Edits) -> Edits:
    """Marks the edits of a later commit that only mentions the advisory."""
    since = _date(commit) - _date(first)
    only_mentions = _names(commit.message, advisory) and not _names(commit.subject, advisory)
    if commit != first and only_mentions and (since > _SOON or _ids_in(commit.subject)):
        doubt = f"changed by {commit.sha:.10}, a later commit that mentions the advisory"
        return [(change, replace(edit, doubt=doubt)) for change, edit in edits]
    return edits
