"""A copy of the user's own table, in which only the corrected cells differ."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from sota_bench.core.rows import BenchEntry
from sota_bench.formats import read_slice
from sota_bench.formats.known_flaws import reviewed_cells
from sota_bench.formats.slices import Slice
from sota_bench.review.plan import differences
from sota_bench.review.state import Stored
from sota_bench.review.table_edits import Edits, write_edited
from sota_bench.storage.tables import SHORT, Columns, open_table, records_in

_OF_A_NEW_ROW = ("finding_id", "file", "line", "group", "split", "evidence_date", "fp_killer")
#: The vector gives the band, so a table without that column gets none.
_BAND = "expected_cvss_band"


def _their_name(field: str, names: Sequence[str], columns: Columns) -> str | None:
    ours = (field, SHORT.get(field, field))
    mapped = [name for name in names if columns.get(name) in ours]
    return next(iter(mapped + [name for name in ours if name in names - columns.keys()]), None)


def _by_record(rows: Sequence[BenchEntry], records: int) -> Iterator[Sequence[BenchEntry]]:
    """A record of the code before and after a fix makes two rows."""
    at = 0
    while at < len(rows):
        ids = [row.finding_id for row in rows[at : at + 2]]
        is_pair = len(rows) > records and ids[1:] == [f"{ids[0].removesuffix('-before')}-after"]
        yield rows[at : (at := at + 1 + is_pair)]


def _edits(records: Mapping[int, Any], rows: Slice, columns: Columns, stored: Stored) -> Edits:
    names = list(dict.fromkeys(name for record in records.values() for name in record))
    kept = [number for number in records if number not in rows.left_out]
    units = dict(zip(kept, _by_record(rows, len(kept)), strict=True))
    label = _their_name("ground_truth", names, columns)
    # Such as 1 and 0.
    spelling = {
        unit[0].ground_truth: records[n][label] for n, unit in units.items() if label in records[n]
    }

    def cells(values: Mapping[str, Any], side: str = "") -> dict[str, Any]:
        named = {}
        for field, value in values.items():
            name = None if side else _their_name(field, names, columns)
            if name or (value and field != _BAND):
                new = SHORT.get(field, field) + side
                name = name or (f"reviewed_{new}" if new in names else new)
                named[name] = spelling.get(value, value) if name == label else value
        return named

    changed: dict[int, dict[str, Any]] = {}
    for number, unit in units.items():
        for row, side in zip(unit, ("_before", "_after") if unit[1:] else ("",), strict=True):
            now = stored.by_id[stored.latest.get(row.finding_id, row.finding_id)]
            if values := {field: new for field, (_, new) in differences(row, now).items()}:
                values = reviewed_cells(values, row, records.values(), label)
                changed.setdefault(number, {}).update(cells(values, side))
    added, known = [], {row.finding_id for row in rows}
    code = "before" if len(rows) > len(kept) else "source"
    has_trees = any(isinstance(each.get(code), dict) for each in records.values())
    for name, row in stored.live.items():
        if stored.first.get(name, name) not in known:
            values = {field: new for field, (_, new) in differences(None, row).items()}
            values |= {field: getattr(row, field) for field in _OF_A_NEW_ROW}
            values[code] = row.source if has_trees else (row.source or {}).get(row.file)
            if not _their_name("finding_id", names, columns):
                del values["finding_id"]  # its rows are known by their position
            added.append(cells(values))
    code_column = _their_name(code, names, columns) or SHORT.get(code, code)
    return Edits(names, min(records), max(records), changed, added, code_column)


def write_corrected(table: Path, stored: Stored) -> Path | None:
    """Write the copy in the table's folder. `stored` is the slice with the corrections."""
    rows = read_slice(table)
    with open_table(table, ("finding_id", "id"), "label", rows.file.columns) as found:
        records = dict(found.json or zip(found.cells.index, records_in(found.cells), strict=True))
    names = (f"{table.stem}.reviewed{f'-{n}' * (n > 1)}{table.suffix}" for n in count(1))
    copy = next(path for path in map(table.with_name, names) if not path.exists())
    edits = _edits(records, rows, rows.file.columns, stored)
    return copy if write_edited(table, edits, copy, is_table=not found.json) else None
