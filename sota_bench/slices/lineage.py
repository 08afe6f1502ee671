"""A correction shows the same input as the row it supersedes, so answers hold for both."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

from sota_bench.core.rows import BenchEntry, column

#: The `verified_state` of a row that a review made.
REVIEWED = "reviewed"
_tree = attrgetter("repo", "commit_sha", "source", "source_digest")


def _input(row: BenchEntry) -> object:
    """An audit shows the whole tree, so a review may move a flaw to another file or line."""
    return _tree(row) if row.task == "audit" else (_tree(row), row.file, row.line)


def latest_ids(dataset: Sequence[BenchEntry]) -> dict[str, str]:
    """For each corrected row's id, the id of its last correction."""
    if not (superseded := set(column(dataset, "supersedes")) - {None}):
        return {}
    older = {row.finding_id: row for row in dataset if row.finding_id in superseded}
    latest = {}
    for tip in (row for row in dataset if row.supersedes and row.finding_id not in superseded):
        row = tip
        while (before := older.pop(row.supersedes or "", None)) and _input(before) == _input(tip):
            latest[before.finding_id], row = tip.finding_id, before
    return latest


def first_ids(dataset: Sequence[BenchEntry]) -> dict[str, str]:
    """For each last correction's id, the id that its row began with."""
    return {new: old for old, new in latest_ids(dataset).items()}  # the oldest comes last


def carried_over(answers: Mapping[str, Any], latest: Mapping[str, str]) -> dict[str, Any]:
    """An answer about a corrected row is about its correction, unless that has its own."""
    carried: dict[str, Any] = {}
    for name, answer in answers.items():
        new = latest.get(name, name)
        carried[name if new in answers or new in carried else new] = answer
    return carried
