"""Matching predictions that have no ids to rows, where only one match is possible."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sota_bench.core.rows import BenchEntry, as_whole
from sota_bench.formats.advice import ROW_NUMBER, advice, with_default_ids
from sota_bench.formats.slices import Slice
from sota_bench.storage.tables import PREDICTION_COLUMNS, Layout, records_in


def _numbered_rows(dataset: Sequence[BenchEntry]) -> dict[str, BenchEntry]:
    """The rows of a table without ids, in order. Twins from one line count once."""
    return {found[0]: row for row in dataset if (found := ROW_NUMBER.match(row.finding_id))}


def _alike(first: Any, second: Any) -> bool:
    """Whether two cells are equal, though one may have become text in a CSV file."""
    texts = {"".join(str(as_whole(each)).lower().split()) for each in (first, second)}
    return len({text.removesuffix(".0") for text in texts}) == 1


def _agreeing(layout: Layout, rows: dict[str, BenchEntry]) -> set[str]:
    """The columns that both tables have. Refuses a pair of rows that differ in one."""
    shared = set()
    for number, record in zip(layout.cells.index, records_in(layout.cells), strict=True):
        row = rows[record["id"]]
        own = (row.extra or {}) | {"code": (row.source or {}).get(row.file)}
        for name in (own.keys() & record.keys()) - PREDICTION_COLUMNS:
            if isinstance(own[name], str | int) and isinstance(record[name], str | int):
                if not _alike(own[name], record[name]):
                    raise ValueError(
                        f"{layout.found.place} {number}: {name} is not that of the slice's row at "
                        "this position; give both tables an id column"
                    )
                shared.add(name)
    return shared


def matched(layout: Layout, dataset: Sequence[BenchEntry]) -> Layout:
    """Give the predictions their rows' ids. Positions are used only if the slice has no ids."""
    rows = _numbered_rows(dataset)
    if not all(isinstance(each, dict) for each in layout.objects.values()):
        return layout
    layout = with_default_ids(layout)
    names = list(map(str, layout.values("id")))
    if not all(map(ROW_NUMBER.fullmatch, names)):
        return layout
    if not rows:
        raise ValueError(
            "a prediction needs a finding_id or id, since the slice's rows have ids; "
            f'a DataFrame\'s index can be named with rename_axis("id"). {advice(layout, "id")}'
        )
    is_counted = names == [f"row-{at}" for at in range(len(names))]
    left_out = set(dataset.left_out.values()) if isinstance(dataset, Slice) else set()
    if left_out and set(names) == rows.keys() | left_out:  # they follow the slice's whole table
        layout = replace(layout, cells=layout.cells[[name in rows for name in names]])
        names = [name for name in names if name in rows]
    if is_counted and len(names) == len(rows) and rows.keys() != set(names):
        layout = layout.with_ids(list(rows))  # the slice is part of a frame
    elif names != list(rows) if is_counted else not rows.keys() >= set(names):
        raise ValueError(
            f"there are no ids, and it is not clear which of {len(rows)} rows these {len(names)} "
            "predictions are about; give both tables an id column"
        )
    if not _agreeing(layout, rows) and is_counted:
        warnings.warn(f"{layout.found.name} has no ids, so it is read in row order", stacklevel=2)
    return layout
