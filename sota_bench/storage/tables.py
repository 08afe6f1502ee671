"""A user's table under our column names, from CSV, xlsx, Parquet, JSON, JSONL or a DataFrame.

Its cells are a DataFrame of plain Python values, with None where a cell is blank. Their index holds
the number of each record's line in the file, for messages.
"""

import csv
import os
import re
import warnings
from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import partial
from itertools import chain, islice
from pathlib import Path
from types import NoneType
from typing import Any, Self, TextIO, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from sota_bench.core.rows import FIELD_TYPES, REQUIRED_FIELDS, column_name
from sota_bench.storage.decoding import INDEX, frame_columns, parquet_frame, records_of, sheets_of
from sota_bench.storage.files import StrPath, json_lines, parse_json, reading

Table: TypeAlias = "StrPath | pd.DataFrame | pd.Series[Any]"
_TITLE_LINES = 20
#: A cell may hold a whole file of code.
_LONGEST_CELL = 16 << 20
_LABEL_COLUMNS = {"label", "ground_truth", "prediction", "predicted_label", "flagged"}
#: An invisible mark before code that a spreadsheet would run. A tab could be the code's own.
CODE_GUARD = "\N{WORD JOINER}"
#: The columns that hold code before and after its fix.
SIDES = ("before", "after")
_CODE = ("code", *SIDES)
_HINTS = (*_CODE, *_LABEL_COLUMNS, "prediction_before", "prediction_after")
_JSON = re.compile(r"\s*(\{|\[\s*([{\]]|$))")
_SURE = 1000
_OPENS_CELL = re.compile(r'(^|[,;\t|]) *"')
_Where = TypeVar("_Where")
#: For each of the user's column names, our name for it.
Columns = Mapping[str, str]

#: Names of ours that mean the same as a shorter one.
SHORT = {
    "finding_id": "id",
    "target_id": "id",
    "ground_truth": "label",
    "pair_id": "pair",
    "source": "code",
    "predicted_label": "prediction",
    "flagged": "prediction",
}
#: Those that can say which row a prediction is about. The first that is filled counts.
ID_COLUMNS = ("finding_id", "target_id", "id")
SLICE_COLUMNS = frozenset({"id", "label", "pair", "code", "before", "after", *FIELD_TYPES})
PREDICTION_COLUMNS = frozenset(
    {
        *("id", "prediction", "prediction_before", "prediction_after", "repeat", "score", "reply"),
        *("severity", "predicted_cvss_score", "predicted_cvss_band", "predicted_cvss_vector"),
        *("findings", "decisions", "evidence", "patch_outcome", "error", "extra"),
    }
)
_OURS = sorted(SLICE_COLUMNS | PREDICTION_COLUMNS)
_in_force = ContextVar[Columns]("columns")
#: How many records are looked at to tell what a table holds.
HEAD = 1000
#: JSON records with more keys than this between them are no table.
_MOST_KEYS = 2000


def cells_of(
    columns: Mapping[str, Sequence[Any]], numbers: "Sequence[int] | pd.Index"
) -> pd.DataFrame:
    """A table that holds the values as they are, with the numbers of their lines as its index."""
    arrays = {name: np.fromiter(each, object, len(numbers)) for name, each in columns.items()}
    return pd.DataFrame(arrays, index=pd.Index(numbers, dtype=int), dtype=object, copy=False)


def cells_of_records(records: Sequence[Mapping[str, Any]], numbers: Sequence[int]) -> pd.DataFrame:
    """A table with a column for each key of the records."""
    if len(names := dict.fromkeys(chain.from_iterable(records))) > _MOST_KEYS:
        raise ValueError(f"the records have {len(names):,} different keys; give them the same ones")
    return cells_of({name: [each.get(name) for each in records] for name in names}, numbers)


def records_in(cells: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """The filled cells of each line, by their columns' names."""
    names = cells.columns.tolist()
    for line in map(np.ndarray.tolist, cells.to_numpy(object)):
        yield {name: cell for name, cell in zip(names, line, strict=True) if cell is not None}


@dataclass(frozen=True)
class Found:
    """What a user's file or DataFrame holds: a table of cells, or else numbered JSON values."""

    cells: pd.DataFrame = field(default_factory=pd.DataFrame)
    json: Iterator[tuple[int, Any]] | None = None
    #: The word for a record in messages: "line", "row" or "item".
    place: str = "line"
    #: The column that holds a DataFrame's index.
    index: str = INDEX
    name: str = ""
    is_text: bool = False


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
        return _in_frame(parquet_frame(path), label)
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
        return Found(_csv_cells(chain(head, file), header), is_text=True)
    head.append(after := file.readline())
    if not (start := line.lstrip()).startswith("[") and (
        suffix == ".jsonl" or (start.startswith("{") and _is_record(line, ids, after))
    ):
        return Found(json=json_lines(chain(head, file)))
    items = records_of(
        parse_json("".join(head) + file.read()), {*ids, *_LABEL_COLUMNS}, ids[0], label
    )
    return Found(json=enumerate(items, 1), place="item")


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


def _csv_lines(lines: Iterator[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    """The header and each row after it, with the number of the line on which it starts.

    `pandas.read_csv` tells no line numbers, and lets a stray quote swallow the rows after it.
    """
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    number = 1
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


def _csv_cells(lines: Iterator[str], header: Header) -> pd.DataFrame:
    return _under_header(_csv_lines(lines, header), header)


def _under_header(
    rows: Iterator[tuple[int, list[str]]], header: Header, *, ragged: bool = False
) -> pd.DataFrame:
    """The cells of the named columns, in the rows that are not empty. The first is the header."""
    number, titles = next(rows)
    names, width = list(map(column_name, titles)), len(titles)
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise ValueError(f"line {number}: two columns are named {repeated[0]}")
    numbers, texts = array("q"), list[str]()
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
    table = pd.DataFrame(cells, np.array(numbers), names, dtype=object, copy=False)
    kept = [at for at, name in enumerate(names) if name or (header.hints and not at)]
    return table.take(np.flatnonzero(~is_blank.all(axis=1))).take(kept, axis="columns")


def _workbook_cells(path: StrPath, header: Header) -> pd.DataFrame:
    """The cells under the likeliest header on any sheet."""
    with sheets_of(path) as sheets:
        tops = ((list(islice(sheet, _TITLE_LINES)), sheet) for sheet in sheets)
        at, lines = header.best(
            ((at, chain(top[at:], rest)), cells)
            for top, rest in tops
            for at, cells in enumerate(top)
        )
        return _under_header(enumerate(lines, at + 1), header, ragged=True)


def _in_frame(table: "pd.DataFrame | pd.Series[Any]", label: str) -> Found:
    columns, index = frame_columns(table, label)
    return Found(cells_of(columns, range(1, len(table) + 1)), place="row", index=index)


def rows_of_table(
    path: StrPath, file: TextIO, keys: Collection[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each line's number and filled cells, from a CSV or xlsx file with one of these columns."""
    header = Header(keys)
    cells = _workbook_cells(path, header) if is_workbook(path) else _csv_cells(file, header)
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


def checked_columns(columns: Columns) -> dict[str, str]:
    """The mapping in one spelling. Refuses a name that is not ours."""
    checked = {}
    for theirs, given in columns.items():
        name = column_name(str(given))
        if (ours := SHORT.get(name, name)) not in _OURS:
            if column_name(str(theirs)) in (*_OURS, *SHORT):
                hint = f"your name comes first, as in {given}={theirs}"
            elif close := get_close_matches(ours, _OURS, 1):
                hint = f"did you mean {close[0]}?"
            else:
                hint = "the usual ones are id, label, code, before, after, pair, group, prediction"
            raise ValueError(f"{theirs}={given}: no column of ours is named {given!r}; {hint}")
        checked[column_name(str(theirs))] = ours
    return checked


def columns_in_force() -> dict[str, str]:
    return dict(_in_force.get({}))


@contextmanager
def using_columns(columns: Columns | None) -> Iterator[None]:
    """Read slices and predictions under this mapping too, however deep in a command they are read.

    An outer mapping, such as the command line's, wins over an inner one.
    """
    token = _in_force.set(checked_columns(columns or {}) | columns_in_force())
    try:
        yield
    finally:
        _in_force.reset(token)


def is_whole(record: Any) -> bool:
    """Whether it is a row as we store it, such as a correction that a review appended."""
    return isinstance(record, dict) and record.keys() >= REQUIRED_FIELDS


@dataclass(frozen=True)
class Layout:
    """A user's table, with the columns that a mapping names under our names."""

    found: Found
    cells: pd.DataFrame
    #: By its number, each value of a JSON file. It tells a null from a key that is absent.
    objects: Mapping[int, Any]
    #: The user's columns as they were found, and as they are now named.
    theirs: Sequence[str]
    columns: Collection[str]
    #: Those of our names that the mapping gave.
    mapped: Collection[str]

    @property
    def is_theirs(self) -> list[bool]:
        """For each line, whether it is the user's own, and no whole row that a review appended."""
        return [not is_whole(self.objects.get(number)) for number in self.cells.index]

    def has(self, ours: str) -> bool:
        return any(SHORT.get(name, name) == ours for name in self.columns)

    def values(self, name: str) -> list[Any]:
        """A column's cells, which are all None if there is no such column."""
        return self.cells[name].tolist() if name in self.cells else [None] * len(self.cells)

    def is_text(self, name: str) -> bool:
        """Whether a column holds nothing but texts and blanks, as all of CSV and xlsx do."""
        return self.found.is_text or {str, NoneType}.issuperset(map(type, self.values(name)))

    def with_ids(self, ids: Sequence[Any]) -> Self:
        column = pd.Series(ids, self.cells.index, dtype=object)
        return replace(self, cells=self.cells.assign(id=column))


def _new_names(theirs: Sequence[str], columns: Columns) -> dict[str, str]:
    """A column that is set aside, or whose name another takes, becomes one of the user's own."""
    given = {name: ours for name in theirs if (ours := columns.get(column_name(name)))}
    taken = {ours: name for name, ours in given.items() if ours != "extra"}
    for name, ours in given.items():
        if taken.get(ours, name) != name:
            raise ValueError(f"both {name} and {taken[ours]} are given as {ours}; name one")
    aside = [name for name in theirs if SHORT.get(name, name) in taken]
    aside += [name for name, ours in given.items() if ours == "extra"]
    return {name: f"their_{name}" for name in aside} | {name: ours for ours, name in taken.items()}


def laid_out(found: Found, columns: Columns, known: Collection[str]) -> Layout:
    """Apply a mapping. It serves slices and predictions, and each takes the part that it knows."""
    columns = {theirs: ours for theirs, ours in columns.items() if ours in known}
    objects, head = dict(found.json or ()), None if columns else HEAD
    own = {n: each for n, each in objects.items() if isinstance(each, dict) and not is_whole(each)}
    if found.json:
        keys = list(chain.from_iterable(islice(own.values(), head)))
    else:
        keys = [str(k) for k, cells in found.cells.iloc[:head].items() if cells.notna().any()]
    theirs = [name for name in dict.fromkeys(keys) if name != INDEX]
    if names := _new_names(theirs, columns):
        objects |= {n: {names.get(k, k): v for k, v in each.items()} for n, each in own.items()}
    if found.json:
        records = [each if isinstance(each, dict) else {} for each in objects.values()]
        cells = cells_of_records(records, list(objects))
    else:
        # A column that has nothing in it is replaced by one that takes its name.
        empty = [name for name in names.values() if name in found.cells and name not in names]
        cells = found.cells.drop(columns=empty).rename(columns=names)
    found = replace(found, index=names.get(found.index, found.index))
    renamed = {names.get(name, name) for name in theirs}
    layout = Layout(found, cells, objects, theirs, renamed, set(names.values()))
    for name, ours in columns.items():
        if theirs and ours not in ("extra", "id", "label", "prediction") and not layout.has(ours):
            warnings.warn(f"{found.name} has no column {name} to read as {ours}", stacklevel=2)
    return layout
