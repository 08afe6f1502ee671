"""Reading a slice: from a name, a file or a DataFrame to its checked rows."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from types import NoneType
from typing import Any

import pandas as pd

from sota_bench.core.capabilities import HasCaseFolders, OpensSlices, TakesSettings
from sota_bench.core.cells import as_label, as_list, as_truth, as_whole
from sota_bench.core.registry import TASKS
from sota_bench.core.rows import (
    BLANK_ROW,
    FIELD_TYPES,
    REQUIRED_FIELDS,
    BenchEntry,
    entries_from_columns,
    numbered_entries,
    row_record,
    user_columns,
)
from sota_bench.core.task import Task, all_tasks, find_task, task_for
from sota_bench.core.units import of_split, scored_rows
from sota_bench.formats.code_columns import SIDES, code_columns, with_sources
from sota_bench.formats.known_flaws import advice_on_known_flaws, as_audit_rows, lists_known_flaws
from sota_bench.formats.tables import Table, name_of, open_table, refuse_repeats
from sota_bench.slices.columns import (
    INDEX,
    SLICE_COLUMNS,
    Columns,
    Found,
    Layout,
    cells_of,
    columns_in_force,
    laid_out,
    records_in,
    using_columns,
)
from sota_bench.slices.grouping_checks import warn_of_grouping
from sota_bench.storage.files import StrPath
from sota_bench.storage.registry import SliceFile, find_slice, slice_at
from sota_bench.text.display import Tabular, html_table

_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d.*")
_SHORT_NAMES = {"id": "finding_id", "label": "ground_truth", "pair": "pair_id"}
_DATE_FIELDS = ("evidence_date", "verified_at")
#: The fields that take any text as it is.
_TEXT_FIELDS = {name for name, kinds in FIELD_TYPES.items() if {*kinds} <= {str, NoneType}} - {
    *_DATE_FIELDS
}
#: The rows of a file, the numbers of their lines, and the ids of the records that gave no row.
_Read = tuple[list[BenchEntry], Sequence[int], dict[int, str]]


def _with_own_columns(record: dict[str, Any]) -> dict[str, Any]:
    own = record.pop("extra", None)
    return record | user_columns(FIELD_TYPES, own)


class Slice(list[BenchEntry], Tabular):
    """A list of rows that knows its name, its registration and its task."""

    def __init__(
        self,
        rows: Iterable[BenchEntry],
        file: SliceFile,
        task: Task,
        *,
        is_derived: bool = False,
        left_out: Mapping[int, str] | None = None,
    ) -> None:
        super().__init__(rows)
        self.file, self.task = file, task
        #: The task made these rows, which are not those of the file.
        self.is_derived = is_derived
        #: The id of each record of the file that gave no row, by its number there.
        self.left_out = left_out or {}

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def primary_metric(self) -> str:
        """The registered metric, or else the task's default for these rows."""
        return self.file.primary_metric(self)

    def of_split(self, split: str | None) -> "Slice":
        """The scored rows of one split, or with None all rows."""
        rows = of_split(self, split)
        return Slice(rows, self.file, self.task, is_derived=self.is_derived, left_out=self.left_out)

    def _records(self) -> list[dict[str, Any]]:
        return [_with_own_columns(row_record(row)) for row in self]

    def _repr_html_(self) -> str:
        frame = self.to_frame().drop(columns="source", errors="ignore")
        return f"<p>{len(self):,} rows, of which the first:</p>{html_table(frame.head())}"


def _with_settings(task: Task, file: SliceFile) -> Task:
    """The task with the settings that the slice registers, if it takes any."""
    return task.registered(file.settings) if isinstance(task, TakesSettings) else task


def open_slice(dataset: Table, workspace: Path = Path(), columns: Columns | None = None) -> Slice:
    """Open a DataFrame, a file, a registered name or a folder of cases, ready for its task.

    A file or a name may end in `:TASK`, to use its rows for another task.
    """
    with using_columns(columns):
        if not isinstance(dataset, str | os.PathLike):
            return read_slice(dataset)
        name, wanted = split_task(dataset)
        stored = _stored(name, workspace)
    file, task = stored.file, stored.task
    if wanted not in (None, task.name):
        task = _with_settings(find_task(wanted), file)
        file = replace(file, name=f"{file.name}:{task.name}")
    rows: list[BenchEntry] = stored
    if isinstance(task, OpensSlices):
        task, rows = task.open(file.path, stored, workspace)
    elif stored.task.name != task.name:
        raise ValueError(f"{file.path} cannot be used for the {task.name} task")
    if file.registration and file.name != stored.name:  # the registered metric is another task's
        metric = {"primary_metric": task.default_metric(scored_rows(rows))}
        file = replace(file, registration=file.registration.model_copy(update=metric))
    return Slice(rows, file, task, is_derived=rows is not stored, left_out=stored.left_out)


def split_task(dataset: StrPath) -> tuple[str, str | None]:
    """The slice and the task of `NAME:TASK`."""
    name, _, task = str(dataset).rpartition(":")
    return (name, task) if name and task in TASKS else (str(dataset), None)


def _stored(name: str, workspace: Path) -> Slice:
    folder = workspace / name
    if folder.is_dir() and not slice_at(name, workspace):
        for task in all_tasks():
            if isinstance(task, HasCaseFolders) and task.owns(folder):
                return Slice([], SliceFile(folder.resolve().name, folder, None), task)
    return read_slice(find_slice(name, workspace).path)


def read_slice(dataset: Table) -> Slice:
    """The rows of a registered slice, a JSONL, JSON, CSV, xlsx or Parquet file, or a DataFrame.

    Ids may not repeat.
    """
    if isinstance(dataset, str | os.PathLike):
        file = find_slice(dataset)
        dataset = file.path
    else:
        file = SliceFile(name_of(dataset), Path(), None)
    registered = file.registration and file.registration.columns
    file = replace(file, columns=(registered or {}) | columns_in_force())
    with open_table(dataset, ("finding_id", "id"), "label", file.columns) as found:
        try:
            rows, numbers, left_out = _read_rows(found, file)
        except ValueError as error:
            raise _explained(error, found) from None
        if len({row.finding_id for row in rows}) < len(rows):
            refuse_repeats(zip(numbers, (row.finding_id for row in rows), strict=True), found.place)
    warn_of_grouping(rows, file.name)
    return Slice(rows, file, _with_settings(task_for(rows), file), left_out=left_out)


def _explained(error: ValueError, found: Found) -> ValueError:
    """Add advice if a column of the user's may have one of our names and another meaning."""
    text = re.sub("^line", found.place, str(error))
    if clash := re.match(r"\w+ \d+: (source|task|vertical|line) must be", text):
        text += f"; if it is a column of your own, add --column {clash[1]}=extra"
        text += ", and if it is the code, --column source=code" * (clash[1] == "source")
    return ValueError(text)


def _read_rows(found: Found, file: SliceFile) -> _Read:
    """If a JSON file's first row has most required fields, all its rows must have them all.

    Any other file is read as a table, in which most columns are optional.
    """
    if found.json and (first := next(found.json, None)):
        values = chain([first], found.json)
        named = REQUIRED_FIELDS & first[1].keys() if isinstance(first[1], dict) else ()
        if 2 * len(named) > len(REQUIRED_FIELDS):
            numbers = list[int]()

            def noted() -> Iterable[tuple[int, Any]]:
                for each in values:
                    numbers.append(each[0])
                    yield each

            return numbered_entries(noted()), numbers, {}
        found = replace(found, json=values)
    elif not len(found.cells):
        raise ValueError("the slice has no rows")
    return _rows_of_table(laid_out(found, file.columns, SLICE_COLUMNS), file)


def _rows_of_table(layout: Layout, file: SliceFile) -> _Read:
    is_labelled = any(None not in layout.values(name) for name in ("label", "ground_truth"))
    if not is_labelled and lists_known_flaws(layout):
        layout = as_audit_rows(layout)
    has_code = "code" in layout.cells or all(side in layout.columns for side in SIDES)
    code, left_out = code_columns(layout, file) if has_code else (), dict[int, str]()
    if code != SIDES and layout.theirs and not layout.has("label"):
        raise ValueError(
            "no column is named label or ground_truth, and no two before and after. "
            f"{_advice_on_labels(layout)}{advice_on_known_flaws(layout)}"
        )
    for number, value in layout.objects.items():
        if not isinstance(value, dict):
            raise ValueError(f"line {number}: a row must be a JSON object, not {value!r:.80}")
    if layout.theirs and not layout.has("id"):
        layout = layout.with_default_ids()
    fields = _fields(layout)
    _require(fields, "finding_id", "id")
    if code:
        fields, left_out = with_sources(fields, layout, code)
    _require(fields, "ground_truth", "label")
    numbers = fields.index.tolist()
    return entries_from_columns(_filled_columns(fields), numbers), numbers, left_out


def _advice_on_labels(layout: Layout) -> str:
    """Twins need no label, since the code before a fix is the flawed side."""
    others = ("id", "group", "file", "cwe")
    if all(layout.has(side) or layout.guesses(side) for side in SIDES):
        missing = [side for side in SIDES if not layout.has(side)]
        return layout.advice(*missing, "label", *others)
    return layout.advice("label", "code", *others)


def _require(fields: pd.DataFrame, name: str, short: str) -> None:
    if len(lacking := fields.index[fields[name].isna()] if name in fields else fields.index):
        raise ValueError(f"line {lacking[0]}: the row has no {name} or {short}")


def _fields(layout: Layout) -> pd.DataFrame:
    """The table with our columns under their full names, and their values of the right types."""
    numbers = layout.cells.index.tolist()
    columns = {name: layout.values(name) for name in layout.cells.columns if name != INDEX}
    columns |= {name: _plain(each) for name, each in columns.items() if not layout.is_text(name)}
    for short, name in _SHORT_NAMES.items():
        if (given := columns.pop(short, None)) is None:
            continue
        if full := columns.get(name):  # where a line has both, the short one is the user's own
            columns[short] = [None if b is None else a for a, b in zip(given, full, strict=True)]
            given = [a if b is None else None for a, b in zip(given, full, strict=True)]
        if short == "label" and given != (given := _converted(given, as_label, numbers)):
            warnings.warn("a label of 1, yes or true is read as vulnerable", stacklevel=2)
        if full:
            given = [a if b is None else b for a, b in zip(given, full, strict=True)]
        columns[name] = given
    if any(not isinstance(each, dict | None) for each in columns.get("extra", ())):
        extra = columns["extra"]
        columns["their_extra"] = [None if isinstance(each, dict) else each for each in extra]
        columns["extra"] = [each if isinstance(each, dict) else None for each in extra]
    for name, values in columns.items():
        if name in FIELD_TYPES and (name not in _TEXT_FIELDS or not layout.found.is_text):
            columns[name] = _converted(values, partial(_typed, name), numbers)
    return cells_of(columns, numbers)


def _plain(values: list[Any]) -> list[Any]:
    """Python writes NaN into JSON for no value, and pandas writes 10 as 10.0."""
    return [as_whole(each) if each == each else None for each in values]


def _converted(values: list[Any], convert: Callable[[Any], Any], numbers: list[int]) -> list[Any]:
    """Convert a column's values. Each distinct one is converted only once."""
    is_hashable = {list, dict}.isdisjoint(map(type, values))
    once = lru_cache(None, typed=True)(convert) if is_hashable else convert
    converted: list[Any] = []
    try:
        converted.extend(map(once, values))
    except ValueError as error:
        raise ValueError(f"line {numbers[len(converted)]}: {error}") from None
    return converted


def _typed(name: str, value: Any) -> Any:
    """A cell's text or number as the type that its field has."""
    if type(value) not in (str, int):
        return value
    cell, kinds = str(value), FIELD_TYPES[name]
    if list in kinds:
        return as_list(cell)
    if int in kinds and cell.removesuffix(".0").isdecimal():
        return int(cell.removesuffix(".0"))
    if name in _DATE_FIELDS and (day := _MOMENT.fullmatch(cell)):
        return day[1]
    if name == "embargo":  # any other text is the embargo's reason
        return cell.lower() not in ("false", "no", "0") and cell
    return as_truth(name, cell) if bool in kinds else cell


def _filled_columns(fields: pd.DataFrame) -> dict[str, list[Any]]:
    """Our columns with blanks in the required ones' gaps, and the user's own under `extra`."""
    columns = {name: fields[name].tolist() for name in fields.columns if name in FIELD_TYPES}
    for name in columns.keys() & REQUIRED_FIELDS:
        columns[name] = [BLANK_ROW[name] if each is None else each for each in columns[name]]
    if not (own := fields.drop(columns=list(columns))).empty:
        both = zip(columns.get("extra", [None] * len(own)), records_in(own), strict=True)
        columns["extra"] = [(given or {}) | more if more else given for given, more in both]
    return columns
