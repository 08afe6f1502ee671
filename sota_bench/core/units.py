"""Which rows count, and how they form the units that are counted."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sota_bench.core.rows import PREDICTED_LABELS, BenchEntry, Prediction

#: What is counted once: a row, or two twins with the vulnerable one first.
Unit = tuple[BenchEntry, ...]
Answers = Mapping[str, Prediction]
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
    live = [row for row in dataset if not (row.embargo or row.excluded_from_scoring)]
    superseded = {row.supersedes for row in dataset} - {None}
    return [row for row in live if row.finding_id not in superseded] if superseded else live


def scored_rows(dataset: Sequence[BenchEntry]) -> list[BenchEntry]:
    return [row for row in live_rows(dataset) if row.ground_truth in PREDICTED_LABELS]


def is_draft(row: BenchEntry) -> bool:
    return row.verified_state == DRAFT and row.ground_truth == "undecidable"


def refuse_only_drafts(dataset: Sequence[BenchEntry]) -> None:
    drafts = [row for row in dataset if row.verified_state == DRAFT]
    if any(map(is_draft, drafts)) and not scored_rows(dataset):
        name = getattr(dataset, "name", "SLICE")
        raise ValueError(
            f"{name} has no confirmed row, and drafts are not scored; confirm them with "
            f"`sota-bench review {name}`, and then run that again with --apply"
        )


def of_split(rows: list[BenchEntry], split: str | None) -> list[BenchEntry]:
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


def by_unit(rows: Sequence[BenchEntry]) -> tuple[list[BenchEntry], NDArray[np.intp]]:
    """The rows in the order of their units, and the number of each one's unit. Pairs come first."""
    units, pairs = pd.factorize(np.array([row.pair_id or None for row in rows], object))
    if len(crowded := pairs[np.bincount(units[units >= 0], minlength=len(pairs)) > 2]):
        raise ValueError(
            f"pair_id {crowded[0]!r} is on more than two scored rows; "
            "give it to two twins, and tie further rows to them with `group`"
        )
    units[units < 0] = len(pairs) + np.arange(np.count_nonzero(units < 0))
    order = np.lexsort((np.array([row.ground_truth != "vuln" for row in rows], bool), units))
    return [rows[at] for at in order.tolist()], units[order]


def units_of(rows: Sequence[BenchEntry]) -> list[Unit]:
    ordered, units = by_unit(rows)
    starts = np.flatnonzero(np.diff(units, prepend=-1)).tolist()
    return [tuple(ordered[start:end]) for start, end in pairwise([*starts, len(ordered)])]


def has_pairs(rows: Iterable[BenchEntry]) -> bool:
    """Whether any two twins have different labels."""
    labels: dict[str, str] = {}
    twins = ((row.pair_id, row.ground_truth) for row in rows if row.pair_id)
    return any(labels.setdefault(pair, label) != label for pair, label in twins)


def is_pair(unit: Unit) -> bool:
    return unit[0].ground_truth != unit[-1].ground_truth
