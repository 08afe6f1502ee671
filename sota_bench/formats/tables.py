"""A user's CSV, xlsx, Parquet, JSON or JSONL file, or DataFrame, as a table of cells.

The cells are a DataFrame of plain Python values, with None where a cell is blank. Its index holds
the number of each record's line in the file, for messages.
"""

import csv
import io
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO, TypeAlias, TypeVar
from zipfile import ZipFile

import numpy as np
import pandas as pd

from sota_bench.core.cells import column_name
from sota_bench.slices.columns import INDEX, Columns, Found, cells_of, records_in
from sota_bench.storage.files import StrPath, json_lines, parse_json, reading, refuse_large

Table: TypeAlias = "StrPath | pd.DataFrame | pd.Series[Any]"
_TITLE_LINES = 20
_MOST_UNZIPPED = 512 << 20
#: A cell may hold a whole file of code.
_LONGEST_CELL = 16 << 20
_LABEL_COLUMNS = {"label", "ground_truth", "prediction", "predicted_label", "flagged"}
#: An invisible mark before code that a spreadsheet would run. A tab could be the code's own.
CODE_GUARD = "\N{WORD JOINER}"
_CODE = ("code", "before", "after")
_HINTS = (*_CODE, *_LABEL_COLUMNS, "prediction_before", "prediction_after")
_JSON = re.compile(r"\s*(\{|\[\s*([{\]]|$))")
_SURE = 1000
_OPENS_CELL = re.compile(r'(^|[,;\t|]) *"')
_Where = TypeVar("_Where")


@dataclass(frozen=True)
class Header:
    """How to recognise the header among a table's first lines.

    The header is the first line that names one of `keys`. If there is none and `hints` are given,
    it is the line that names the most hints, or else the first line with several cells. Cells in
    the `verbatim` columns keep the spaces around them.
    """

    keys: Collection[str]
    hints: Collection[str] = ()
    verbatim: Collection[str] = ()

    def rank(self, cells: list[str]) -> int:
        """How likely a line is to be the header. A line that cannot be the header gets 0."""
        names = set(map(column_name, cells)) - {""}
        # A line above the table may well read "ID, 17".
        named = names.intersection(self.keys) - (set() if names & _LABEL_COLUMNS else {"id"})
        if len(cells) > 1 and named:
            return _SURE
        width = (len(names) > 1) + (len(names) > 2)  # a title seldom has more than two cells
        return 3 * len(names.intersection(self.hints)) + width if self.hints else 0

    def best(self, candidates: Iterable[tuple[_Where, list[str]]]) -> _Where:
        found, highest = None, 0
        for where, cells in candidates:
            if (rank := self.rank(cells)) > highest:
                found, highest = where, rank
            if rank == _SURE:
                break
        if found is None:
            key = next(iter(self.keys))
            raise ValueError(f"found no header row with a {key} column and at least one other")
        return found


def name_of(source: Table) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else "the DataFrame"


def is_parquet(path: StrPath) -> bool:
    return Path(path).suffix.lower() in (".parquet", ".pq")


def is_workbook(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".xlsx"


@contextmanager
def open_table(source: Table, ids: Sequence[str], label: str, columns: Columns) -> Iterator[Found]:
    """Read a file or a DataFrame. Errors that are raised meanwhile name the file.

    `ids` are the names that an id may have, and `label` the one to give a bare label.
    """
    if isinstance(source, str | os.PathLike):
        with reading(source) as file:
            yield replace(_in_file(source, file, ids, label, columns), name=name_of(source))
    else:
        yield replace(_in_frame(source, label), name=name_of(source))


def _in_file(
    path: StrPath, file: TextIO, ids: Sequence[str], label: str, columns: Columns
) -> Found:
    code = [*_CODE, *(theirs for theirs, ours in columns.items() if ours in _CODE)]
    header = Header(ids, (*_HINTS, *columns), code)
    if is_parquet(path):
        return _in_frame(_parquet_frame(path), label)
    if is_workbook(path):
        return Found(_workbook_cells(path, header), is_text=True)
    head, suffix = [], Path(path).suffix.lower()
    for line in file:
        head.append(line)
        if line.strip():
            break
    else:
        return Found(json=iter(()))
    if not _JSON.match(line) and (suffix not in (".json", ".jsonl") or ids[0] in line):
        return Found(_csv_cells("".join(head) + file.read(), header), is_text=True)
    head.append(after := file.readline())
    if not (start := line.lstrip()).startswith("[") and (
        suffix == ".jsonl" or (start.startswith("{") and _is_record(line, ids, after))
    ):
        return Found(json=json_lines(chain(head, file)))
    items = _listed(parse_json("".join(head) + file.read()), ids, label)
    return Found(json=enumerate(items, 1), place="item")


def _listed(whole: Any, ids: Sequence[str], label: str) -> list[Any]:
    """The records in a JSON list, one record, an object around a list, or labels by id."""
    if not isinstance(whole, dict) or whole.keys() & {*ids, *_LABEL_COLUMNS}:
        return whole if isinstance(whole, list) else [whole]
    lists = [x for x in whole.values() if isinstance(x, list) and x and isinstance(x[0], dict)]
    if len(lists) > 1:
        raise ValueError("the object holds several lists of records; save one of them alone")
    by_id = ({ids[0]: k} | (v if isinstance(v, dict) else {label: v}) for k, v in whole.items())
    return lists[0] if lists else list(by_id)


def _is_record(line: str, ids: Sequence[str], after: str) -> bool:
    """Whether a file's first line is the first of several records."""
    with suppress(ValueError):
        return bool(parse_json(line).keys() & ids or after.startswith("{"))
    return False


def _starts(lines: list[str]) -> Iterator[int]:
    """The first lines on which a row starts. A line of code in a cell may look like a header."""
    is_in_cell = False
    for index, line in enumerate(lines):
        if not is_in_cell:
            yield index
        if line.count('"') % 2:
            is_in_cell = not is_in_cell and bool(_OPENS_CELL.search(line))


def _csv_lines(text: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    """The header and each row after it, with the number of the line on which it starts.

    `pandas.read_csv` tells no line numbers, and lets a stray quote swallow the rows after it.
    """
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    lines, number = io.StringIO(text), 1
    top, split = list(islice(lines, _TITLE_LINES)), partial(csv.reader, skipinitialspace=True)
    try:
        skipped, delimiter = header.best(
            ((index, delimiter), next(split([top[index]], delimiter=delimiter), []))
            for index in _starts(top)
            for delimiter in ",;\t|"
        )
        rows = split(chain(top[skipped:], lines), delimiter=delimiter, strict=True)
        number = skipped + 1
        for row in rows:
            yield number, row
            number = skipped + 1 + rows.line_num
    except csv.Error as error:
        raise ValueError(f"line {number}: not a readable table: {error}") from None


def _csv_cells(text: str, header: Header) -> pd.DataFrame:
    return _under_header(_csv_lines(text, header), header)


def _under_header(
    rows: Iterator[tuple[int, list[str]]], header: Header, *, ragged: bool = False
) -> pd.DataFrame:
    """The cells of the named columns, in the rows that are not empty. The first is the header."""
    number, titles = next(rows)
    names, width = list(map(column_name, titles)), len(titles)
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise ValueError(f"line {number}: two columns are named {repeated[0]}")
    numbers, texts = list[int](), list[str]()
    for number, row in rows:
        if len(row) != width:
            if "".join(row[width:]).strip() and not ragged:
                raise ValueError(f"line {number}: more cells than the header has; quote the text")
            row = (row + [""] * width)[:width]
        numbers.append(number)
        texts += row
    cells = np.fromiter(map(str.strip, texts), object, len(texts)).reshape(-1, width)
    is_blank = ~cells.astype(bool)
    for at, name in enumerate(names):
        if name in header.verbatim:
            cells[:, at] = np.fromiter(
                (t.removeprefix(CODE_GUARD) for t in texts[at::width]), object
            )
    cells[is_blank] = None
    table = pd.DataFrame(cells, np.array(numbers, int), names, dtype=object, copy=False)
    kept = [at for at, name in enumerate(names) if name or (header.hints and not at)]
    return table.iloc[np.flatnonzero(~is_blank.all(axis=1)), kept]


def _sheets(path: StrPath, header: Header) -> Iterator[list[list[str]]]:
    """The cells of each sheet that may have the header, up to the first that surely has."""
    from openpyxl import load_workbook

    with closing(load_workbook(path, read_only=True, data_only=True)) as workbook:
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # some programs claim a million rows, and some only one
            rows = (
                ["" if cell is None else str(cell).removesuffix(" 00:00:00") for cell in row]
                for row in sheet.iter_rows(values_only=True)
            )
            top = list(islice(rows, _TITLE_LINES))
            if rank := max(map(header.rank, top), default=0):
                yield [*top, *rows]
            if rank == _SURE:
                return


def _workbook_cells(path: StrPath, header: Header) -> pd.DataFrame:
    """The cells of the first sheet that has a header."""
    try:
        with ZipFile(path) as archive:
            size = sum(each.file_size for each in archive.infolist())
        sheets = list(_sheets(path, header)) if size <= _MOST_UNZIPPED else []
    except Exception as error:  # openpyxl lets those of its zip and XML readers through
        raise ValueError(f"not an xlsx workbook, or a damaged one: {error!s:.80}") from None
    refuse_large(size, _MOST_UNZIPPED)
    rows, at = header.best(
        ((rows, at), cells) for rows in sheets for at, cells in enumerate(rows[:_TITLE_LINES])
    )
    return _under_header(enumerate(rows[at:], at + 1), header, ragged=True)


def _parquet_frame(path: StrPath) -> pd.DataFrame:
    try:
        # Without a nullable type, a gap in a column of long ids would round them all.
        return pd.read_parquet(Path(path).absolute(), dtype_backend="numpy_nullable")
    except Exception as error:  # pyarrow has several kinds
        raise ValueError(f"not a Parquet file, or a damaged one: {error!s:.160}") from None


def _json_values(column: "pd.Series[Any]") -> list[Any]:
    """The values of a DataFrame's column, as they would be in a JSON file."""
    try:
        text = column.to_json(
            orient="records", date_format="iso", date_unit="s", double_precision=15
        )
    except (OverflowError, TypeError, UnicodeError) as error:
        raise ValueError(f"a column holds bytes or other objects; drop it ({error})") from None
    values = (None if each == "" else each for each in parse_json(text.replace('T00:00:00"', '"')))
    # Parquet gives each row's object the keys of all rows.
    return [
        {k: v for k, v in each.items() if v is not None} if type(each) is dict else each
        for each in values
    ]


def _in_frame(table: "pd.DataFrame | pd.Series[Any]", label: str) -> Found:
    frame = table.to_frame(label) if isinstance(table, pd.Series) else table
    frame = frame.set_axis([column_name(str(name)) for name in frame.columns], axis="columns")
    if not frame.columns.is_unique:
        raise ValueError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]}")
    levels = [INDEX if name is None else column_name(str(name)) for name in frame.index.names]
    new = {name: at for at, name in enumerate(levels) if name not in frame}
    frame = frame.assign(**{name: frame.index.get_level_values(at) for name, at in new.items()})
    columns = {str(name): _json_values(each) for name, each in frame.reset_index(drop=True).items()}
    index = levels[0] if len(levels) == 1 and new else INDEX
    return Found(cells_of(columns, range(1, len(frame) + 1)), place="row", index=index)


def rows_of_table(
    path: StrPath, file: TextIO, keys: Collection[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each line's number and filled cells, from a CSV or xlsx file with one of these columns."""
    header = Header(keys)
    cells = _workbook_cells(path, header) if is_workbook(path) else _csv_cells(file.read(), header)
    return zip(cells.index.tolist(), records_in(cells), strict=True)


def as_text_in_csv(value: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def refuse_repeats(numbered_ids: Iterable[tuple[int, str]], place: str = "line") -> None:
    seen: dict[str, int] = {}
    for number, name in numbered_ids:
        if name in seen:
            first = f"{place} {seen[name]}"
            raise ValueError(
                f"{place} {number}: duplicate id {name!r:.80}, as on {first}; keep one"
            )
        seen[name] = number
