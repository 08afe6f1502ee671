"""What importers share: reading a table row by row, and storing what they made of it."""

import datetime
import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import tomlkit
from tqdm.auto import tqdm

from sota_bench.core.records import row_record
from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.replies.predictions import prediction_record
from sota_bench.scorer import default_primary
from sota_bench.storage.files import StrPath, jsonl_text, reading, write_atomically
from sota_bench.storage.layout import imported_file
from sota_bench.storage.registry import Registration, register
from sota_bench.storage.tables import refuse_repeats, rows_of_table

_T = TypeVar("_T")
_UNHASHED = ("extra", "line_unknown", "reply", "remarks")


def read_rows(
    path: StrPath,
    keys: Collection[str],
    read: Callable[[Mapping[str, str]], _T],
    id_of: Callable[[_T], Any] | None = None,
) -> list[_T]:
    """What `read` gives for each row of a table whose header has one of the `keys`.

    All rows that it refuses are named in one error. With `id_of`, no two may have the same id.
    """
    found, problems = {}, []
    with reading(path) as file:
        rows = list(rows_of_table(path, file, keys))
        for number, cells in tqdm(rows, "Reading rows", delay=1, disable=None, leave=False):
            try:
                found[number] = read(cells)
            except ValueError as error:
                problems.append(f"line {number}: {error}")
        if problems:
            heading = [f"{len(problems)} rows cannot be used:"] if problems[1:] else []
            raise ValueError("\n  ".join([*heading, *problems]))
        if not found:
            raise ValueError("the table has no row under its header")
        if id_of:
            refuse_repeats((number, id_of(each)) for number, each in found.items())
    return list(found.values())


def as_date(column: str, cell: str) -> str:
    try:
        return datetime.datetime.fromisoformat(cell).date().isoformat()
    except ValueError:
        raise ValueError(f"write {column} as YYYY-MM-DD, not {cell!r:.80}") from None


def prediction_line(prediction: Prediction) -> dict[str, Any]:
    """A prediction as JSON: its graded fields, and those that are only for people to read."""
    others = {"reply": prediction.reply, "remarks": prediction.remarks}
    return prediction_record(prediction) | {key: each for key, each in others.items() if each}


def predictions_text(predictions: Iterable[Prediction]) -> str:
    return jsonl_text(map(prediction_line, predictions))


def _hashed_lines(text: str) -> list[str]:
    """A file's lines, without the parts that are not hashed, which older imports lack."""
    lines = []
    for line in text.split("\n"):
        with suppress(ValueError, AttributeError):
            line = json.dumps({k: v for k, v in json.loads(line).items() if k not in _UNHASHED})
        lines.append(line)
    return lines


def store_import(
    workspace: StrPath,
    name: str,
    rows: Sequence[BenchEntry],
    *,
    metric: str | None = None,
    runs: Mapping[str, Iterable[Prediction]] = {},
    releases: Mapping[str, Mapping[str, Any]] = {},
    may_grow: bool = False,
    **registered: Any,
) -> None:
    """Register the rows as a slice. Another import of that name is never overwritten.

    `runs` go to runs/NAME/KEY.jsonl, and the settings in `releases` to KEY.toml unless it exists.
    The other keywords are fields of the slice's `Registration`.
    """
    registration = Registration.today(metric or default_primary(rows), **registered)
    rows_file = imported_file(Path(workspace), name)
    texts = {rows_file: jsonl_text(map(row_record, rows))}
    for key, predictions in runs.items():
        texts[Path(workspace, "runs", name, f"{key}.jsonl")] = predictions_text(predictions)
    for file, text in texts.items():
        if not file.exists() or (before := file.read_text(encoding="utf-8")) == text:
            continue
        old, new = _hashed_lines(before), _hashed_lines(text)
        if old != new and not (may_grow and set(old) <= set(new)):
            raise ValueError(f"{file} holds another import; use a new folder as the workspace")
    for file, text in texts.items():
        write_atomically(file, text)
    register(rows_file, registration)
    for key, settings in releases.items():
        if not (file := Path(workspace, f"{key}.toml")).exists():
            heading = f"# Written by `sota-bench import {name}`.\n"
            write_atomically(file, heading + tomlkit.dumps({"slices": [name], **settings}))
