"""Which rows of a list count, and the units in which they are counted."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import TypeVar

from sota_bench.core.rows import BenchEntry, Prediction, is_live, is_scored

#: What is counted once: a row, or two twins with the vulnerable one first.
Unit = tuple[BenchEntry, ...]
Runs = list[list[Prediction]]

#: The `verified_state` of an undecidable row that an import proposes, and nobody has reviewed.
DRAFT = "draft"

_Record = TypeVar("_Record", BenchEntry, Prediction)


def by_id(records: Sequence[_Record], what: str) -> dict[str, _Record]:
    index = {record.finding_id: record for record in records}
    if len(index) < len(records):
        [(repeated, _)] = Counter(record.finding_id for record in records).most_common(1)
        raise ValueError(f"duplicate finding_id {repeated!r} in the {what}; keep one")
    return index


def live_rows(dataset: Sequence[BenchEntry]) -> list[BenchEntry]:
    """The rows that are not embargoed, superseded or excluded."""
    return list(compress(dataset, is_live(dataset)))


def scored_rows(dataset: Sequence[BenchEntry]) -> list[BenchEntry]:
    return list(compress(dataset, is_scored(dataset)))


def is_draft(row: BenchEntry) -> bool:
    return row.verified_state == DRAFT and row.ground_truth == "undecidable"


def of_split(rows: Sequence[BenchEntry], split: str | None) -> Sequence[BenchEntry]:
    if split is None:
        return rows
    if not (part := [row for row in scored_rows(rows) if row.split == split]):
        splits = ", ".join(sorted({row.split for row in rows if row.split})) or "none"
        raise ValueError(f"no scored row is in the split {split!r}; the slice has: {splits}")
    return part


def about(rows: Iterable[BenchEntry], runs: Runs) -> Runs:
    """Each run's predictions on these rows alone."""
    names = {row.finding_id for row in rows}
    return [[answer for answer in answers if answer.finding_id in names] for answers in runs]


def is_pair(unit: Unit) -> bool:
    return unit[0].ground_truth != unit[-1].ground_truth
