"""Labelled rows as JSON objects, and their fields by name."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import chain, islice, repeat
from operator import attrgetter, itemgetter
from typing import Any

from sota_bench.core.rows import (
    BLANK_ROW,
    FIELD_TYPES,
    REQUIRED_FIELDS,
    BenchEntry,
    Fields,
    checked_fields,
    column_name,
    from_columns,
    on_line,
)
from sota_bench.core.task import TASKS

_UNHASHED = ("extra", "line_unknown")
_BATCH = 500


def _whole_columns(rows: Sequence[Any]) -> Fields:
    """The checked columns of JSON objects that have all required fields and no unknown one."""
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
    columns = {**dict(zip(REQUIRED_FIELDS, values, strict=True)), **optional}
    return checked_fields(columns, TASKS)


def validate_entry(d: dict[str, Any]) -> BenchEntry:
    """Build a row, refusing unknown or absent keys, wrong types and unknown words."""
    return from_columns(BenchEntry, _whole_columns([d]), 1)[0]


def sparse_row(**fields: Any) -> BenchEntry:
    """A row whose other required fields are blank."""
    return validate_entry(BLANK_ROW | fields)


def checked_records(numbered: Iterable[tuple[int, Any]]) -> tuple[Fields, list[int]]:
    """The columns of a file of whole JSON objects, and the numbers of their lines.

    They are checked in batches, since all the objects at once would take far more memory.
    """
    batches, numbers, remaining = list[Fields](), list[int](), iter(numbered)
    while batch := dict(islice(remaining, _BATCH)):
        numbers += batch
        try:
            batches.append(_whole_columns(list(batch.values())))
        except ValueError:
            for number, row in batch.items():
                with on_line(number):
                    validate_entry(row)
            raise

    def joined(name: str) -> list[Any]:
        parts = (each.get(name) or [None] * len(each["finding_id"]) for each in batches)
        return list(chain.from_iterable(parts))

    return {name: joined(name) for name in REQUIRED_FIELDS.union(*batches)}, numbers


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
