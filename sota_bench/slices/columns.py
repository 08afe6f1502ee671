"""A user's columns under our names, and what to tell a user whose layout is unknown."""

import json
import re
import shlex
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import chain, islice
from types import NoneType
from typing import Any, Self

import numpy as np
import pandas as pd

from sota_bench.core.cells import as_label, as_list, as_whole, cell_of, column_name
from sota_bench.core.rows import FIELD_TYPES, GROUND_TRUTH_VALUES, REQUIRED_FIELDS, checked_word
from sota_bench.findings import cwe_ids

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
#: The name of a first column that has none, as pandas and R write an index.
INDEX = ""
#: The id of a row that has none. A bare number could be taken for an id of the user's.
ROW_NUMBER = re.compile(r"row-\d+")
_HEAD, _MOST_NAMED = 1000, 40
#: JSON records with more keys than this between them are no table.
_MOST_KEYS = 2000
#: For suggestions only: nothing is read on a guess.
_USUAL = {
    "id": r"id|idx|index|key|uu?id|name|(?!commit|cve|cwe|pair|group|project|repo|run)\w+_id",
    "label": r"label|target|(is_?)?vul\w*|y|y_true|truth|gold|class|verdict",
    "code": r"code|func|function|source_code|snippet|contents?|text",
    "before": r"\w*before|before_\w+|(vul\w*|buggy)_(code|func\w*)",
    "after": r"\w*after|after_\w+|(fixed|patched)_(code|func\w*)",
    "group": r"project|repo|repository|app",
    "file": r"file_?(name|path)|path",
    "cwe": r"\w+",
    "prediction": r"\w*pred\w*|answer|verdict|output|result|label",
}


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


def cells_of(columns: Mapping[str, Sequence[Any]], numbers: Sequence[int]) -> pd.DataFrame:
    """A table that holds the values as they are, with the numbers of their lines as its index."""
    arrays = {name: np.fromiter(each, object, len(numbers)) for name, each in columns.items()}
    return pd.DataFrame(arrays, index=pd.Index(numbers, dtype=int), dtype=object)


def cells_of_records(records: Sequence[Mapping[str, Any]], numbers: Sequence[int]) -> pd.DataFrame:
    """A table with a column for each key of the records."""
    if len(names := dict.fromkeys(chain.from_iterable(records))) > _MOST_KEYS:
        raise ValueError(f"the records have {len(names):,} different keys; give them the same ones")
    return cells_of({name: [each.get(name) for each in records] for name in names}, numbers)


def records_in(cells: pd.DataFrame) -> list[dict[str, Any]]:
    """The filled cells of each line, by their columns' names."""
    names = cells.columns.tolist()
    return [
        {name: cell for name, cell in zip(names, line, strict=True) if cell is not None}
        for line in cells.to_numpy(object).tolist()
    ]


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


def _is_label(value: Any) -> bool:
    try:
        return bool(checked_word("label", as_label(value), GROUND_TRUTH_VALUES))
    except ValueError:
        return False


def _is_code(value: Any) -> bool:
    """Code is more than one word, unlike a count of lines, a flag or a commit's hash."""
    return isinstance(value, str) and not value.isalnum()


def _is_cwes(value: Any) -> bool:
    return all(map(cwe_ids, as_list(cell_of(value)) or [""]))


#: A familiar name is suggested only if at least half of the column's values are of the kind.
_KINDS: dict[str, Callable[[Any], bool]] = {
    "label": _is_label,
    "cwe": _is_cwes,
    **dict.fromkeys(("code", "before", "after"), _is_code),
}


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

    def guesses(self, ours: str) -> list[str]:
        free = (name for name in self.theirs if name in self.columns and not self.has(ours))
        familiar = (name for name in free if re.fullmatch(_USUAL[ours], column_name(name)))
        return [name for name in familiar if self._may_hold(name, ours)]

    def _may_hold(self, name: str, ours: str) -> bool:
        values = [each for each in self.values(name)[:_HEAD] if each is not None]
        if ours == "id":
            return len(set(map(str, values))) == len(values)
        return ours not in _KINDS or 0 < len(values) <= 2 * sum(map(_KINDS[ours], values))

    def advice(self, needed: str, *others: str) -> str:
        """The columns, and the line that names the needed one and others that look familiar."""
        pairs = {next(iter(self.guesses(needed)), "YOUR_COLUMN"): needed}
        for ours in others:
            pairs |= {name: ours for name in self.guesses(ours)[:1] if name not in pairs}
        named = ", ".join(f"{name:.40}" for name in self.theirs[:_MOST_NAMED])
        more = ", …" * (len(self.theirs) > _MOST_NAMED)
        return f"The columns are: {named or 'none'}{more}. Name yours, as in\n{spelled(pairs)}"

    def with_default_ids(self) -> Self:
        """For a table with no id column: its index holds the ids, or else its lines are counted."""
        is_theirs = self.is_theirs
        own = replace(self, cells=self.cells[is_theirs])
        index = list(map(as_whole, own.values(self.found.index)))
        if None in index:
            index = list(range(len(index)))
        elif self.found.index != INDEX or not all(str(each).isdecimal() for each in index):
            named = self.with_ids(list(map(str, index)))
            return replace(named, cells=named.cells.drop(columns=self.found.index))
        for name in self.guesses("id"):
            if len(set(map(str, own.values(name)))) == len(index):
                raise ValueError(f"no column is named id, but {name} may be. {self.advice('id')}")
        numbers = iter(index)
        return self.with_ids([f"row-{next(numbers)}" if each else None for each in is_theirs])


def spelled(columns: Columns) -> str:
    """A mapping as it is written in a command, in a release file and in Python."""
    flags = " ".join(f"--column {shlex.quote(f'{k}={v}')}" for k, v in columns.items())
    table = ", ".join(
        f'{k if re.fullmatch("[A-Za-z0-9_]+", k) else json.dumps(k)} = "{v}"'
        for k, v in columns.items()
    )
    return (
        f"  a command:       {flags}\n"
        f"  a release file:  columns = {{ {table} }}   (or a [columns] table)\n"
        f"  Python:          columns={json.dumps(dict(columns))}\n"
    )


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
    objects, head = dict(found.json or ()), None if columns else _HEAD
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
