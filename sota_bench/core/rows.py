"""Labelled rows and predictions: what they hold, and what is refused."""

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, dataclass, field, fields, make_dataclass
from datetime import date
from functools import cache
from itertools import chain, islice, repeat
from operator import attrgetter, itemgetter
from types import NoneType
from typing import Any, Literal, NoReturn, TypeVar, get_args, get_origin

from sota_bench.core.cells import column_name
from sota_bench.core.flaw_classes import CLASSES, checked_class
from sota_bench.core.registry import TASKS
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
    "task": lambda name, value: checked_word(name, value, TASKS),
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
_UNHASHED = ("extra", "line_unknown")
_BATCH = 500


class _NoItems(list[str]):
    """The empty list that rows share. Lists of their own would make a comparison a fifth slower."""

    def _refuse(self, *items: Any) -> NoReturn:
        raise TypeError("a row cannot be changed; make another with dataclasses.replace")

    append = extend = insert = __setitem__ = __iadd__ = _refuse


_NO_ITEMS = _NoItems()


def _checked_column(name: str, column: Sequence[Any]) -> Iterable[Any]:
    allowed, found = FIELD_TYPES[name], set(map(type, column))
    if _NoItems in found:
        return _checked_column(name, [[] if type(each) is _NoItems else each for each in column])
    parts: Iterable[Any] = ()
    if found == {list}:
        parts = chain.from_iterable(column)
    elif list in found:
        parts = (part for each in column if type(each) is list for part in each)
    elif dict in found and name != "extra":
        parts = (part for each in column if type(each) is dict for part in each.values())
    if not found.issubset(allowed) or not {str}.issuperset(map(type, parts)):
        expected = " or ".join(_TYPE_NAMES[each] for each in allowed)
        raise ValueError(f"{name} must be {expected}, not {column[0]!r:.80}")
    # Equal texts share one object, which keeps a million rows in memory.
    if found == {list}:
        items = list(map(tuple, column))
        return map(list, map(dict(zip(items, items, strict=True)).__getitem__, items))
    if str not in found or name in ("finding_id", "pair_id"):
        return column
    distinct = dict(zip(column, column, strict=True))
    if clean := _CLEANERS.get(name):
        distinct = {value: None if value is None else clean(name, value) for value in distinct}
    return map(distinct.__getitem__, column)


def _blank_field(name: str) -> Any:
    if (blank := BLANK_ROW.get(name)) == []:
        return field(default_factory=lambda: _NO_ITEMS, init=False)
    return field(default=blank, init=False)


@cache
def _unfrozen(names: tuple[str, ...], given: tuple[str, ...]) -> type:
    """A class with these fields, which takes only the given ones and leaves the others blank."""
    blank = [(name, Any, _blank_field(name)) for name in names if name not in given]
    return make_dataclass("Unfrozen", [*given, *blank], slots=True)


def _from_columns(kind: type[_Record], columns: Mapping[str, Iterable[Any]]) -> list[_Record]:
    """Build rows or predictions from a column of checked values for each field that they set.

    A frozen dataclass is several times as slow to fill, so each object is frozen once it is filled.
    """
    records: list[_Record] = list(map(_unfrozen(kind.__slots__, tuple(columns)), *columns.values()))
    for record in records:
        record.__class__ = kind
    return records


def _entries(columns: Mapping[str, Sequence[Any]]) -> list[BenchEntry]:
    checked = {k: _checked_column(k, columns[k]) for k in FIELD_TYPES if k in columns}
    return _from_columns(BenchEntry, checked)


def entries_from_columns(
    columns: Mapping[str, Sequence[Any]], numbers: Sequence[int]
) -> list[BenchEntry]:
    """Check and build the rows on these lines. A field that has no column is left blank."""
    try:
        return _entries(columns)
    except ValueError:
        for at, number in enumerate(numbers):
            with on_line(number):
                _entries({name: [column[at]] for name, column in columns.items()})
        raise


@contextmanager
def on_line(number: int) -> Iterator[None]:
    """Add the number of a file's line to any complaint about its content."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"line {number}: {error}") from None


def _whole_entries(rows: Sequence[Any]) -> list[BenchEntry]:
    """Check and build rows from JSON objects that have all required fields and no unknown one."""
    if not all(map(isinstance, rows, repeat(dict))):
        raise ValueError(f"a row must be a JSON object, not {rows[0]!r:.80}")
    present = set().union(*rows)
    if unknown := present - FIELD_TYPES.keys():
        raise ValueError(f"unknown field {', '.join(sorted(map(repr, unknown)))}")
    try:
        values = zip(*map(itemgetter(*REQUIRED_FIELDS), rows), strict=True)
    except KeyError:
        missing = ", ".join(sorted(REQUIRED_FIELDS - rows[0].keys()))
        raise ValueError(f"missing required field {missing}") from None
    optional = {name: [row.get(name) for row in rows] for name in present - REQUIRED_FIELDS}
    return _entries({**dict(zip(REQUIRED_FIELDS, values, strict=True)), **optional})


def validate_entry(d: dict[str, Any]) -> BenchEntry:
    """Build a row, refusing unknown or absent keys, wrong types and unknown words."""
    return _whole_entries([d])[0]


def sparse_row(**fields: Any) -> BenchEntry:
    """A row whose other required fields are blank."""
    return validate_entry(BLANK_ROW | fields)


def numbered_entries(numbered: Iterable[tuple[int, Any]]) -> list[BenchEntry]:
    """The rows of a file of whole JSON objects, each of which is given with its line's number."""
    entries: list[BenchEntry] = []
    remaining = iter(numbered)
    while batch := list(islice(remaining, _BATCH)):
        try:
            entries += _whole_entries([row for _, row in batch])
        except ValueError:
            for number, row in batch:
                with on_line(number):
                    validate_entry(row)
            raise
    return entries


def with_row_ids(answers: Mapping[str, Prediction]) -> list[Prediction]:
    """Each row's prediction under that row's id. In the mapping, rows may share one object."""
    columns = {name: map(attrgetter(name), answers.values()) for name in Prediction.__slots__}
    return _from_columns(Prediction, {**columns, "finding_id": answers})


def row_record(entry: BenchEntry, *, extra: bool = True) -> dict[str, Any]:
    """The JSON object of a row, without the optional fields that it leaves unset.

    Without `extra`, it has only the fields that are hashed.
    """
    values = (
        (name, getattr(entry, name)) for name in FIELD_TYPES if extra or name not in _UNHASHED
    )
    return {name: value for name, value in values if value is not None or name in REQUIRED_FIELDS}


def user_columns(ours: Container[str], theirs: Mapping[str, Any] | None) -> dict[str, Any]:
    """The user's columns, with `their_` before any name that one of ours has."""
    return {f"their_{k}" if k in ours else k: value for k, value in (theirs or {}).items()}


def column_reader(rows: Iterable[BenchEntry], name: str) -> Callable[[BenchEntry], Any]:
    """A function that gives a row's value in a field, or in one of the user's own columns."""
    ours = [each for each in FIELD_TYPES if each not in ("source", "extra")]
    if name in ours:
        return attrgetter(name)
    theirs = dict.fromkeys(key for row in rows for key in row.extra or ())
    key = name if name in theirs else column_name(name)
    if key in theirs:
        return lambda row: _as_class((row.extra or {}).get(key))
    if key in ours:
        return attrgetter(key)
    raise ValueError(f"rows have no field {name!r}; choose from {', '.join([*theirs, *ours])}")


def _as_class(value: Any) -> Any:
    """A value, or a list of values, that can be a key."""
    if isinstance(value, list):
        return [str(each) if isinstance(each, list | dict) else each for each in value]
    return str(value) if isinstance(value, dict) else value
