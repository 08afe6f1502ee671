"""Reading a slice: from a name, a file or a DataFrame to its rows, and the mistakes in them."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import chain
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd

from sota_bench.core.capabilities import Classifies, HasCaseFolders, OpensSlices, TakesSettings
from sota_bench.core.records import checked_records, row_record, user_columns
from sota_bench.core.rows import (
    BLANK_ROW,
    FIELD_TYPES,
    NOT_GIVEN,
    REQUIRED_FIELDS,
    BenchEntry,
    Fields,
    Rows,
    as_label,
    as_list,
    as_truth,
    as_whole,
    checked_fields,
    column,
    column_name,
    names_in,
    on_line,
    where_scored,
)
from sota_bench.core.task import TASKS, Task, all_tasks, find_task, task_for
from sota_bench.core.units import DRAFT, is_draft, of_split, scored_rows
from sota_bench.formats.advice import advice_on_labels, explained, with_default_ids
from sota_bench.formats.code_columns import code_columns, with_sources
from sota_bench.formats.known_flaws import advice_on_known_flaws, as_audit_rows, lists_known_flaws
from sota_bench.grading import objects
from sota_bench.storage.decoding import INDEX
from sota_bench.storage.files import StrPath
from sota_bench.storage.registry import SliceFile, find_slice, slice_at
from sota_bench.storage.tables import (
    SIDES,
    SLICE_COLUMNS,
    Columns,
    Found,
    Layout,
    Table,
    cells_of,
    columns_in_force,
    laid_out,
    name_of,
    open_table,
    records_in,
    refuse_repeats,
    using_columns,
)
from sota_bench.text.display import Tabular, html_table
from sota_bench.text.plurals import counted

_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d.*")
_SHORT_NAMES = {"id": "finding_id", "label": "ground_truth", "pair": "pair_id"}
_DATE_FIELDS = ("evidence_date", "verified_at")
#: The fields that take any text as it is.
_TEXT_FIELDS = {name for name, kinds in FIELD_TYPES.items() if {*kinds} <= {str, NoneType}} - {
    *_DATE_FIELDS
}
#: What people type for "none" or "as above".
_PLACEHOLDERS = {*filter(None, NOT_GIVEN), "none", "None", "#N/A", "?"}
_PLACEHOLDERS |= {'"', "''", "〃", "ditto", "same"}
_LIKE = {
    "group": r"(groups?|grp|cluster|app(lication)?|project|repo(sitory)?)(_?(id|name|no|url))?",
    "pair_id": r"(pairs?|twins?)(_?(id|name|no|number))?",
}
_TOO_SURE = "so the interval may be far too narrow"
_LEFT_OUT = "pair_correct leaves them out"
#: That of a list of rows, or of a part of a slice such as `rows[:10]`.
NO_FILE = SliceFile("the rows", Path(), None)
#: The rows of a file, and the numbers of their lines.
_Read = tuple["Slice", Iterable[int]]


class Slice(Rows, Tabular):
    """A list of rows that knows its name, its registration and its task."""

    def __init__(
        self,
        rows: Iterable[BenchEntry] | Fields = (),
        file: SliceFile = NO_FILE,
        task: Task | None = None,
        left_out: Mapping[int, str] | None = None,
    ) -> None:
        super().__init__(rows)
        self.file, self.task = file, task or task_for(self)
        #: The id of each record of the file that gave no row, by its number there.
        self.left_out = left_out or {}
        #: Whether the task made these rows, which are then not those of the file.
        self.is_derived = False

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def primary_metric(self) -> str:
        """The registered metric, or else the task's default for these rows."""
        return self.file.primary_metric(self)

    @cached_property
    def mistakes(self) -> list[str]:
        """Those in its groups and twins, as the rows were when this was first asked for."""
        return check_grouping(self)

    def of_split(self, split: str | None) -> "Slice":
        """The scored rows of one split, or with None a copy of all rows."""
        rows = (self.columns or self) if split is None else of_split(self, split)
        part = Slice(rows, self.file, self.task, self.left_out)
        part.is_derived = self.is_derived
        return part

    def _records(self) -> list[dict[str, Any]]:
        records = list(map(row_record, self))
        for record in records:
            record |= user_columns(FIELD_TYPES, record.pop("extra", None))
        return records

    def _repr_html_(self) -> str:
        frame = Slice(self[:5]).to_frame().drop(columns="source", errors="ignore")
        return f"<p>{len(self):,} rows, of which the first:</p>{html_table(frame)}"


def columns_for(dataset: Sequence[BenchEntry]) -> dict[str, str]:
    """Our names for the user's columns, in the answers to these rows."""
    return {**(dataset.file.columns if isinstance(dataset, Slice) else {}), **columns_in_force()}


def refuse_only_drafts(dataset: Sequence[BenchEntry]) -> None:
    has_drafts = DRAFT in column(dataset, "verified_state") and any(map(is_draft, dataset))
    if has_drafts and not scored_rows(dataset):
        name = getattr(dataset, "name", "SLICE")
        raise ValueError(
            f"{name} has no confirmed row, and drafts are not scored; confirm them with "
            f"`sota-bench review {name}`, and then run that again with --apply"
        )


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
    rows: Sequence[BenchEntry] = stored
    if isinstance(task, OpensSlices):
        task, rows = task.open(file.path, stored, workspace)
    elif stored.task.name != task.name:
        raise ValueError(f"{file.path} cannot be used for the {task.name} task")
    if file.registration and file.name != stored.name:  # the registered metric is another task's
        metric = {"primary_metric": task.default_metric(scored_rows(rows))}
        file = replace(file, registration=file.registration.model_copy(update=metric))
    opened = stored if rows is stored else Slice(rows, left_out=stored.left_out)
    opened.file, opened.task, opened.is_derived = file, task, rows is not stored
    return opened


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
            rows, numbers = _read_rows(found, file)
        except ValueError as error:
            raise explained(error, found) from None
        if len(set(ids := column(rows, "finding_id"))) < len(ids):
            refuse_repeats(zip(numbers, ids, strict=True), found.place)
    warn_of_grouping(rows)
    rows.task = _with_settings(rows.task, file)
    return rows


def _read_rows(found: Found, file: SliceFile) -> _Read:
    """If a JSON file's first row has most required fields, all its rows must have them all.

    Any other file is read as a table, in which most columns are optional.
    """
    if found.json and (first := next(found.json, None)):
        values = chain([first], found.json)
        named = REQUIRED_FIELDS & first[1].keys() if isinstance(first[1], dict) else ()
        if 2 * len(named) > len(REQUIRED_FIELDS):
            columns, numbers = checked_records(values)
            return Slice(columns, file), numbers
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
            f"{advice_on_labels(layout)}{advice_on_known_flaws(layout)}"
        )
    for number, value in layout.objects.items():
        if not isinstance(value, dict):
            raise ValueError(f"line {number}: a row must be a JSON object, not {value!r:.80}")
    if layout.theirs and not layout.has("id"):
        layout = with_default_ids(layout)
    fields = _fields(layout)
    _require(fields, "finding_id", "id")
    if code:
        fields, left_out = with_sources(fields, layout, code)
    _require(fields, "ground_truth", "label")
    columns = _checked(_filled_columns(fields), fields.index)
    return Slice(columns, file, left_out=left_out), fields.index


def _checked(columns: Fields, numbers: Iterable[int]) -> Fields:
    try:
        return checked_fields(columns, TASKS)
    except ValueError:
        for at, number in enumerate(numbers):
            with on_line(number):
                checked_fields({name: [each[at]] for name, each in columns.items()}, TASKS)
        raise


def _require(fields: pd.DataFrame, name: str, short: str) -> None:
    if len(lacking := fields.index[fields[name].isna()] if name in fields else fields.index):
        raise ValueError(f"line {lacking[0]}: the row has no {name} or {short}")


def _fields(layout: Layout) -> pd.DataFrame:
    """The table with our columns under their full names, and their values of the right types."""
    numbers = layout.cells.index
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


def _converted(values: list[Any], convert: Callable[[Any], Any], numbers: pd.Index) -> list[Any]:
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


def _some(rows: pd.DataFrame) -> str:
    return f"{counted(len(rows), 'row')}, such as {rows['finding_id'].iloc[0]!r:.60}"


def _spelling(name: str) -> str:
    """A name without its case, its punctuation, and the ".0" that pandas adds to a number."""
    return " ".join(re.findall(r"\d+|[^\W\d_]+", name.casefold().removesuffix(".0"))) or name


def _mistakes_in_groups(rows: pd.DataFrame) -> Iterator[str]:
    names = rows["group"].dropna().unique()
    if len(names) and len(blank := rows[rows["group"].isna()]):
        yield (
            f"`group` is blank on {_some(blank)}, as merged cells are exported. Each counts as a "
            f"group of its own, {_TOO_SURE}; fill it in on every row."
        )
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(_spelling(name), name)) != name:
            yield f"{other!r:.60} and {name!r:.60} count as two groups; if one, spell them alike."
            break
    for field in _LIKE:
        if found := _PLACEHOLDERS.intersection(rows[field].tolist()):
            yield f"{min(found)!r} under `{field}` is read as a name, which ties its rows together."


def _misnamed_columns(rows: pd.DataFrame) -> Iterator[str]:
    """Find a column that seems to hold the groups or the pairs under another name."""
    for field in (each for each in _LIKE if rows[each].isna().all()):
        own = pd.DataFrame([each or {} for each in rows["extra"]], dtype=object)
        units = rows["pair_id"].combine_first(rows["finding_id"])
        for name, values in (dict(own.items()) | {"repo": rows["repo"]}).items():
            if not re.fullmatch(_LIKE[field], column_name(str(name))):
                continue
            by_unit = values[values.notna() & values.astype(bool)].astype(str).groupby(units).last()
            if 1 < by_unit.nunique() < len(by_unit):
                yield (
                    f"rows that share `{name}` have no `{field}`, and are taken as independent, "
                    f"{_TOO_SURE}. To tie them, copy it to a column `{field}`."
                )
                break


def _mistakes_in_twins(rows: pd.DataFrame, dataset: Sequence[BenchEntry]) -> Iterator[str]:
    if not (is_paired := rows["pair_id"].notna()).any():
        return
    pairs = pd.factorize((paired := rows[is_paired])["pair_id"])[0]
    sizes = np.bincount(pairs)[pairs]
    twins = paired[sizes == 2].take(np.argsort(pairs[sizes == 2], kind="stable"))
    ones, others = twins[::2], twins[1::2].set_axis(twins.index[::2])
    has_groups = ones["group"].notna() & others["group"].notna()
    if len(apart := ones[has_groups & (ones["group"] != others["group"])]):
        yield f"the twin is in another group for {_some(apart)}; give both the same group."
    lone, alike = paired[sizes == 1], ones[ones["ground_truth"] == others["ground_truth"]]
    # A twin that is set aside, or a label that a review has corrected, is no mistake.
    times = Counter(column(dataset, "pair_id") if len(lone) + len(alike) else ())
    if len(lone := lone[lone["pair_id"].map(times) == 1]):
        yield f"no other row has the `pair_id` of {_some(lone)}. {_LEFT_OUT}; give both twins one."
    if len(alike := alike[alike["pair_id"].map(times) == 2]):
        yield f"the twin has the same label for {_some(alike)}. {_LEFT_OUT}; check the `pair_id`."
    if len(single := rows[~is_paired & (rows["ground_truth"] == "vuln")]):
        yield f"there is a flaw but no `pair_id` on {_some(single)}. {_LEFT_OUT}."


def check_grouping(dataset: Sequence[BenchEntry]) -> list[str]:
    """Find mistakes that the schema allows, but that change a slice's groups, twins or metric.

    Returns a sentence for each kind of mistake, with a row that shows it and the remedy.
    """
    scored = where_scored(dataset)
    fields = ("finding_id", "ground_truth", "repo", "extra")
    rows = pd.DataFrame(
        {name: objects(column(scored, name)) for name in fields}
        | {name: objects(names_in(scored, name)) for name in _LIKE},
        copy=False,
    )
    found = [*_mistakes_in_groups(rows), *_misnamed_columns(rows)]
    if isinstance(task_for(dataset), Classifies):
        found += _mistakes_in_twins(rows, dataset)
        found += {
            "vuln": ["no row is secure, so false alarms are not measured."],
            "secure": ["no row is vulnerable, so missed flaws are not measured."],
        }.get(" ".join(rows["ground_truth"].unique()), [])
    return found


def warn_of_grouping(rows: Slice) -> None:
    for mistake in rows.mistakes:
        warnings.warn(f"{rows.name}: {mistake}", stacklevel=1)  # so that each is shown once
