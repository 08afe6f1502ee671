"""Changing cells of a CSV, xlsx, Parquet or JSON file, and nothing else in it."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sota_bench.core.rows import cell_of, column_name
from sota_bench.storage.files import write_atomically
from sota_bench.storage.tables import CODE_GUARD, as_text_in_csv, is_parquet, is_workbook

_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_TYPED = {"True": True, "False": False, "1": 1, "0": 0}


class Edits(NamedTuple):
    """Columns and records are named and numbered as `records_of` gives them."""

    #: The columns that have a filled cell.
    names: Sequence[str]
    first: int
    last: int
    changed: dict[int, dict[str, Any]]
    added: list[dict[str, Any]]
    #: The column that holds the rows' code.
    code: str | None

    def is_header(self, cells: Iterable[str]) -> bool:
        return set(map(column_name, cells)) >= set(self.names)

    def columns(self, header: Iterable[str]) -> list[str]:
        """Those of a header, and then any that the edits add."""
        names = list(map(column_name, header))
        edited = (name for cells in (*self.changed.values(), *self.added) for name in cells)
        return names + [name for name in dict.fromkeys(edited) if name not in names]


def _text(value: Any) -> str:
    return "" if value is None else cell_of(value)


def set_cell(cell: Any, value: Any) -> None:
    """Text in a workbook's cell is never a formula."""
    if isinstance(value, int) or not value:
        cell.value = value if isinstance(value, int) else None
    else:
        cell.value, cell.data_type = _CONTROLS.sub("\ufffd", _text(value)), "s"


def _raw_cells(text: str, start: int, delimiter: str) -> tuple[list[str], int]:
    """A record's cells with their quotes and spaces, and where it ends."""
    cell = re.compile(rf' *"[^"]*(?:""[^"]*)*"|[^{delimiter}\r\n]*')
    cells = []
    while found := cell.match(text, start):
        cells.append(found[0])
        if not text.startswith(delimiter, start := found.end()):
            break
        start += 1
    return cells, start


def _delimited(text: str, edits: Edits) -> str:
    breaks = list(re.finditer(r"\r\n|\r|\n", text))
    starts = [int(text.startswith("\ufeff")), *(each.end() for each in breaks)]
    line, delimiter, header = next(
        (line, delimiter, cells)
        for line in range(1, edits.first)
        for delimiter in ",;\t|"
        for cells in [[c.strip(' "') for c in _raw_cells(text, starts[line - 1], delimiter)[0]]]
        if edits.is_header(cells)
    )
    columns, ending = edits.columns(header), breaks[line - 1][0]

    def joined(raw: list[str], values: dict[str, Any]) -> str:
        raw = raw + [""] * (len(columns) - len(raw))
        for name, value in values.items():
            at, cell = columns.index(name), _text(value)
            # Either mark keeps a spreadsheet from running the cell, and is dropped on reading.
            if as_text_in_csv(cell) != cell or cell.startswith(CODE_GUARD):
                cell = (CODE_GUARD if name == edits.code else "\t") + cell
            is_quoted = raw[at].endswith('"') or re.search(f'["\r\n{delimiter}]|^[ \t]', cell)
            raw[at] = '"' + cell.replace('"', '""') + '"' if is_quoted else cell
        return delimiter.join(raw)

    wanted = edits.changed | {line: {name: name for name in columns[len(header) :]}}
    parts, at = [text[: starts[line - 1]]], starts[line - 1]
    for number, start in enumerate(starts, 1):
        if start >= at and start < len(text):  # else it is a line within a cell
            raw, end = _raw_cells(text, start, delimiter)
            is_kept = not wanted.get(number) and (len(columns) == len(header) or raw == [""])
            parts += [
                text[at:start],
                text[start:end] if is_kept else joined(raw, wanted.get(number, {})),
            ]
            at = end
    return "".join([*parts, *(ending + joined([], each) for each in edits.added), text[at:]])


def _workbook(path: Path, edits: Edits, copy: Path) -> None:
    from openpyxl import load_workbook

    book = load_workbook(path, rich_text=True)
    sheet, line, header = next(
        (sheet, line, cells)
        for sheet in book.worksheets
        for line, row in enumerate(sheet.iter_rows(max_row=edits.first - 1, values_only=True), 1)
        if edits.is_header(cells := list(map(_text, row)))
    )
    columns = edits.columns(header)
    wanted = edits.changed | {line: {name: name for name in columns[len(header) :]}}
    for number, values in (wanted | dict(enumerate(edits.added, edits.last + 1))).items():
        for name, value in values.items():
            set_cell(sheet.cell(number, columns.index(name) + 1), _TYPED.get(str(value), value))
    book.save(copy)


def _edit_records(records: list[dict[str, Any]], edits: Edits) -> None:
    theirs = {column_name(name): name for record in records for name in record}
    wanted = edits.changed | dict(enumerate(edits.added, len(records) + 1))
    listing = {name for each in records for name, value in each.items() if isinstance(value, list)}
    records += [{} for _ in edits.added]
    for number, values in wanted.items():
        for name, value in ((theirs.get(name, name), value) for name, value in values.items()):
            is_flat = isinstance(value, list) and name not in listing
            records[number - 1][name] = _text(value) if is_flat else value


def _parquet(path: Path, edits: Edits, copy: Path) -> None:
    import pyarrow as pa  # type: ignore[import-untyped]
    import pyarrow.parquet as pq  # type: ignore[import-untyped]

    table = pq.read_table(path)
    _edit_records(records := table.to_pylist(), edits)
    types, columns = {field.name: field.type for field in table.schema}, {}
    for name in dict.fromkeys(name for record in records for name in record):
        values = [record.get(name) for record in records]
        try:
            columns[name] = pa.array(values, types.get(name))
        except pa.ArrowException:  # such as "oos" among ones and zeros
            columns[name] = pa.array([None if each is None else _text(each) for each in values])
    is_alike = all(columns[name].type == kind for name, kind in types.items())
    pq.write_table(pa.table(columns, metadata=table.schema.metadata if is_alike else None), copy)


def write_edited(path: Path, edits: Edits, copy: Path, *, is_table: bool) -> bool:
    """Gives False, and writes nothing, for JSON that is not a list of records."""
    if is_parquet(path):
        _parquet(path, edits, copy)
    elif is_workbook(path):
        _workbook(path, edits, copy)
    elif is_table:
        write_atomically(copy, _delimited(path.read_bytes().decode(), edits), replace=False)
    elif (text := path.read_text(encoding="utf-8-sig")).lstrip().startswith("["):
        _edit_records(records := json.loads(text), edits)
        write_atomically(copy, json.dumps(records, indent=2, ensure_ascii=False) + "\n")
    else:
        return False
    return True
