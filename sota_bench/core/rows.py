"""Labelled rows and predictions: what they hold, how people write it, and what is refused."""

import re
from collections import UserList, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, dataclass, field, fields
from datetime import date
from functools import cached_property, partial
from itertools import chain, compress, repeat
from operator import attrgetter
from types import NoneType
from typing import Any, Literal, Self, TypeVar, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from sota_bench.core.flaw_classes import CLASSES, checked_class
from sota_bench.findings import Finding

VERTICALS = frozenset(CLASSES)
GROUND_TRUTH_VALUES = frozenset({"vuln", "secure", "oos", "wontfix", "undecidable"})
CVSS_BANDS = frozenset({"none", "low", "medium", "high", "critical"})
PREDICTED_LABELS = frozenset({"vuln", "secure"})

PatchOutcome = Literal[
    "fixed",
    "did_not_apply",
    "broke_baseline",
    "still_vulnerable",
    "tampered",
    "timed_out",
    "harness_error",
]
PATCH_OUTCOMES: tuple[PatchOutcome, ...] = get_args(PatchOutcome)

_SYNONYMS = {
    "vulnerable": "vuln",
    "not vulnerable": "secure",
    "safe": "secure",
    "benign": "secure",
    "moderate": "medium",
    "out of scope": "oos",
    "won't fix": "wontfix",
    "won’t fix": "wontfix",
}
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_DECIMALS = re.compile(r"(\.0+|,00?)?(e\+?0+)?$")
#: How pandas, R and people write that there is no value.
NOT_GIVEN = (None, "", "n/a", "N/A", "NA", "null", "NULL", "-", "nan", "NaN", "<NA>")


@dataclass(frozen=True, slots=True)
class BenchEntry:
    """One labelled row of a slice. docs/formats.md describes each field."""

    finding_id: str
    vertical: str
    repo: str
    commit_sha: str
    file: str
    line: int
    ground_truth: str
    variant: str
    owasp_labels: list[str]
    cwe: list[str]
    fp_killer: str
    expected_cvss_band: str | None
    expected_cvss_vector: str | None
    realized_outcome: str
    public_url: str | None
    notes: str
    evidence_date: str | None = None
    added_in_corpus_version: str | None = None
    supersedes: str | None = None
    verified_state: str | None = None
    verified_public: bool | None = None
    verified_at: str | None = None
    embargo: str | bool | None = None
    excluded_from_scoring: bool | None = None
    pair_id: str | None = None
    group: str | None = None
    family: str | None = None
    split: str | None = None
    source: dict[str, str] | None = field(default=None, repr=False)
    source_digest: str | None = None
    end_line: int | None = None
    other_files: list[str] | None = None
    task: str | None = None
    changed_paths: list[str] | None = None
    expected_findings: list[str] | None = None
    expected_decisions: list[str] | None = None
    required_evidence: list[str] | None = None
    places: list[str] | None = None
    fix_commits: list[str] | None = None
    fixed_commit: str | None = None
    fixed_places: list[str] | None = None
    #: The user's other columns. They are not hashed, and no system sees them.
    extra: dict[str, Any] | None = field(default=None, repr=False)
    #: The row came with code and no line in it. Its `line` is then 1 only as a placeholder, which
    #: hashes and target ids are made from. This field is not hashed.
    line_unknown: bool | None = None

    @property
    def known_line(self) -> int:
        """The line that the row's author gave, or 0 if the row is about its whole file."""
        return 0 if self.line_unknown and self.line == 1 else self.line


@dataclass(frozen=True, slots=True)
class Prediction:
    """One system's answer for one row."""

    finding_id: str
    predicted_label: str
    predicted_cvss_score: float | None = None
    predicted_cvss_band: str | None = None
    #: The system's confidence, from 0 to 1, that the row is vulnerable.
    score: float | None = None
    #: From a model's judgments in an outside study: how many findings the row's twin lacks, and
    #: how many of those are the known flaw.
    judged: tuple[int, int] | None = None
    #: The locations that it names, if it names any.
    findings: tuple[Finding, ...] | None = None
    #: For several scans of a whole app: the share of them that flagged this row, and this row's
    #: part of the findings that are on no row.
    counted: tuple[float, float] | None = None
    #: These three are the grounds of the verdict, for rows that expect some.
    finding_names: tuple[str, ...] | None = None
    decisions: tuple[str, ...] | None = None
    evidence: tuple[str, ...] | None = None
    patch_outcome: str | None = None
    #: Any JSON value that another task keeps.
    value: Any = field(default=None, hash=False)
    #: What a recorded system wrote, for people to read. It is neither graded nor hashed.
    reply: str | None = field(default=None, compare=False, repr=False)
    #: Counts that explain a score, as `source.remarks` words them. Neither graded nor hashed.
    remarks: Mapping[str, int] | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.finding_id, str):
            raise ValueError(f"finding_id must be text, not {self.finding_id!r}")
        label = checked_word("predicted_label", self.predicted_label, PREDICTED_LABELS)
        object.__setattr__(self, "predicted_label", label)
        if self.predicted_cvss_band is not None:
            band = checked_word("predicted_cvss_band", self.predicted_cvss_band, CVSS_BANDS)
            object.__setattr__(self, "predicted_cvss_band", band)
        _check_range("predicted_cvss_score", self.predicted_cvss_score, 10)
        _check_range("score", self.score, 1)
        if self.findings is not None:
            object.__setattr__(self, "findings", tuple(self.findings))
        if self.patch_outcome is not None:
            outcome = checked_word("patch_outcome", self.patch_outcome, PATCH_OUTCOMES)
            object.__setattr__(self, "patch_outcome", outcome)
        match self.counted:
            case None:
                pass
            case [int() | float() as share, int() | float() as strays] if (
                0 <= share <= 1 and 0 <= strays < 1e12
            ):
                object.__setattr__(self, "counted", (share, strays))
            case _:
                raise ValueError(f"counted must be a share and a count, not {self.counted!r:.80}")
        match self.judged:
            case None:
                pass
            case [int(own), int(known)] if 0 <= known <= own:
                object.__setattr__(self, "judged", (own, known))
            case _:
                raise ValueError(f"judged must be two counts, larger first, not {self.judged!r}")


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def cell_of(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def as_list(cell: str) -> list[str]:
    return re.findall(r"[^\s,;|\[\]\"']+", cell)


def as_number(name: str, value: Any) -> float:
    """A small number, so a comma in it can only be a decimal comma."""
    try:
        return float(str(value).replace(",", "."))
    except ValueError:
        raise ValueError(f"{name} must be a number, not {value!r:.80}") from None


def _truth_in(value: Any) -> bool | None:
    word = str(value).strip().lower()
    return _TRUTH.get(_DECIMALS.sub("", word) if word[:1].isdecimal() else word)


def as_truth(name: str, value: Any) -> bool:
    if (truth := _truth_in(value)) is None:
        raise ValueError(f"{name} must be true or false, not {value!r:.80}")
    return truth


def as_label(value: Any) -> Any:
    """Yes, true and 1 are vulnerable. Words are left for the schema to judge."""
    truth = _truth_in(value)
    return value if truth is None else "vuln" if truth else "secure"


def as_whole(value: Any) -> Any:
    """pandas writes 10 as 10.0 when its column has a gap."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def checked_word(name: str, value: object, allowed: Collection[str]) -> str:
    if isinstance(value, str):
        if value in allowed:
            return value
        typed = value.strip().lower()
        if (word := _SYNONYMS.get(typed, typed)) in allowed:
            return word
    raise ValueError(f"{name} must be one of {', '.join(sorted(allowed))}, not {value!r:.80}")


def _check_range(name: str, value: Any, top: int) -> None:
    if value is not None and not (hasattr(value, "__float__") and 0 <= value <= top):
        raise ValueError(f"{name} must be a number from 0 to {top}, not {value!r:.80}")


def _iso_date(name: str, value: str) -> str:
    try:
        date.fromisoformat(value)
    except ValueError:
        raise ValueError(f"{name} must be a date as YYYY-MM-DD, not {value!r:.80}") from None
    return value


_CLEANERS: dict[str, Callable[[str, str], str]] = {
    "vertical": checked_class,
    "ground_truth": lambda name, value: checked_word(name, value, GROUND_TRUTH_VALUES),
    "expected_cvss_band": lambda name, value: checked_word(name, value, CVSS_BANDS),
    "evidence_date": _iso_date,
    "verified_at": _iso_date,
}
_TYPE_NAMES = {
    str: "text",
    int: "a whole number",
    bool: "true or false",
    list: "a list of texts",
    dict: "an object of texts",
    NoneType: "null",
}


def _json_types(annotation: Any) -> tuple[type, ...]:
    options = [annotation] if get_origin(annotation) is list else get_args(annotation)
    return tuple(get_origin(option) or option for option in options or [annotation])


FIELD_TYPES = {each.name: _json_types(each.type) for each in fields(BenchEntry)}
REQUIRED_FIELDS = frozenset(each.name for each in fields(BenchEntry) if each.default is MISSING)
_BLANKS: dict[type, Any] = {str: "", int: 0, list: []}
#: What a required field holds if a table has no value for it.
BLANK_ROW = {
    k: None if len(FIELD_TYPES[k]) > 1 else _BLANKS[FIELD_TYPES[k][0]] for k in REQUIRED_FIELDS
} | {"vertical": "other"}
_Record = TypeVar("_Record", BenchEntry, Prediction)

#: A value, or a truth, for each row.
Column = NDArray[np.object_]
Mask = NDArray[np.bool_]
#: By field, the value of each row.
Fields = Mapping[str, Sequence[Any] | Column]
#: By row, its prediction.
Answers = Mapping[str, Prediction]


def _checked_field(
    name: str, values: Sequence[Any] | Column, tasks: Collection[str]
) -> Sequence[Any] | Column:
    allowed, found = FIELD_TYPES[name], set(map(type, values))
    parts: Iterable[Any] = ()
    if list in found:
        parts = chain.from_iterable(each for each in values if type(each) is list)
    elif dict in found and name != "extra":
        parts = chain.from_iterable(each.values() for each in values if type(each) is dict)
    if not found.issubset(allowed) or not {str}.issuperset(map(type, parts)):
        expected = " or ".join(_TYPE_NAMES[each] for each in allowed)
        raise ValueError(f"{name} must be {expected}, not {values[0]!r:.80}")
    if str not in found or name in ("finding_id", "pair_id"):
        return values
    # Equal texts share one object, which keeps a million rows in memory.
    distinct = dict(zip(values, values, strict=True))
    if clean := partial(checked_word, allowed=tasks) if name == "task" else _CLEANERS.get(name):
        distinct = {value: None if value is None else clean(name, value) for value in distinct}
    return list(map(distinct.__getitem__, values))


def checked_fields(columns: Fields, tasks: Collection[str]) -> Fields:
    """Check a column of values for each field, and give words their standard spelling.

    A message quotes a column's first value, so check single rows to find the one that is wrong.
    """
    return {k: _checked_field(k, columns[k], tasks) for k in FIELD_TYPES if k in columns}


def as_column(values: Iterable[Any]) -> Column:
    """An array that holds the values as they are. `np.array` would unpack lists and tuples."""
    return values if isinstance(values, np.ndarray) else np.fromiter(values, object)


def _blanks(name: str, size: int) -> Column:
    if (blank := BLANK_ROW.get(name)) == []:  # each row gets a list of its own
        return np.fromiter(map(list, repeat(())), object, size)
    return np.full(size, blank, object)


def from_columns(
    kind: type[_Record], columns: Mapping[str, Iterable[Any]], size: int
) -> list[_Record]:
    """Build rows or predictions from checked columns. A field that has no column is left blank.

    Filling one field at a time is more than twice as fast as a frozen dataclass's constructor.
    """
    records = list(map(object.__new__, repeat(kind, size)))
    for name in kind.__slots__:
        values = columns[name] if name in columns else _blanks(name, size)
        deque(map(getattr(kind, name).__set__, records, values), maxlen=0)
    return records


@contextmanager
def on_line(number: int) -> Iterator[None]:
    """Add the number of a file's line to any complaint about its content."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"line {number}: {error}") from None


def with_row_ids(answers: Mapping[str, Prediction]) -> list[Prediction]:
    """Each row's prediction under that row's id. In the mapping, rows may share one object."""
    columns = {name: map(attrgetter(name), answers.values()) for name in Prediction.__slots__}
    return from_columns(Prediction, {**columns, "finding_id": answers}, len(answers))


class Rows(UserList[BenchEntry]):
    """A list of rows, or the checked columns of a file, from which it builds them at first use.

    Scoring reads only a few fields, through `column`, and so never builds a large table's rows.
    """

    def __init__(self, rows: Iterable[BenchEntry] | Fields = ()) -> None:
        self._columns: dict[str, Column] = {}
        if isinstance(rows, Mapping):
            self._columns = {name: as_column(each) for name, each in rows.items()}
        else:
            self.data = list(rows)

    @cached_property
    def _built(self) -> list[BenchEntry]:
        return from_columns(BenchEntry, self._columns, len(self._columns["finding_id"]))

    @cached_property
    def data(self) -> list[BenchEntry]:  # type: ignore[override]
        return list(self._built)

    @property
    def is_built(self) -> bool:
        """Whether it holds its rows as objects."""
        return "data" in vars(self)

    @property
    def columns(self) -> Mapping[str, Column]:
        """The columns that it was made from, unless somebody has changed the list since."""
        if self._columns and self.is_built and self.data != self._built:
            self._columns = {}
        return self._columns

    def __len__(self) -> int:
        return len(self.data if self.is_built else self._columns["finding_id"])

    def __iter__(self) -> Iterator[BenchEntry]:
        return iter(self.data)

    def __copy__(self) -> Self:
        self.data  # noqa: B018  (a `UserList` can only be copied once it has its data)
        return super().__copy__()


def column(rows: Sequence[BenchEntry], name: str) -> Column:
    """One field of every row. The array may be shared, so copy it before changing it."""
    if isinstance(rows, Rows) and (columns := rows.columns):
        return columns[name] if name in columns else _blanks(name, len(rows))
    return as_column(map(attrgetter(name), rows))


def is_set(rows: Sequence[BenchEntry], name: str) -> Mask:
    """For each row, whether a field is neither missing, empty nor false."""
    return column(rows, name).astype(bool)


def names_in(rows: Sequence[BenchEntry], name: str) -> Column:
    """A field such as `group`, with None in place of an empty text."""
    values = column(rows, name).copy()
    values[~values.astype(bool)] = None
    return values


def where(rows: Sequence[BenchEntry], kept: Mask) -> Sequence[BenchEntry]:
    """The rows for which `kept` is true. No row is built for this, and none is built again."""
    if kept.all():
        return rows
    if isinstance(rows, Rows) and not rows.is_built:
        return Rows({name: each[kept] for name, each in rows.columns.items()})
    return list(compress(rows, kept))


def is_live(rows: Sequence[BenchEntry]) -> Mask:
    """For each row, whether it is neither embargoed, superseded nor excluded."""
    withheld = is_set(rows, "embargo") | is_set(rows, "excluded_from_scoring")
    if superseded := set(column(rows, "supersedes")) - {None}:
        withheld |= [name in superseded for name in column(rows, "finding_id")]
    return ~withheld


def is_scored(rows: Sequence[BenchEntry]) -> Mask:
    """For each row, whether it is live, and labelled as vulnerable or secure."""
    return is_live(rows) & np.isin(column(rows, "ground_truth"), list(PREDICTED_LABELS))


def where_scored(rows: Sequence[BenchEntry]) -> Sequence[BenchEntry]:
    """The scored rows. Those of a table are still not built."""
    return where(rows, is_scored(rows))
