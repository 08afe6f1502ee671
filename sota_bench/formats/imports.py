"""Storing outside data in a workspace."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from sota_bench.core.records import row_record
from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.replies.predictions import prediction_record
from sota_bench.storage.files import jsonl_text, write_atomically
from sota_bench.storage.layout import imported_file
from sota_bench.storage.registry import Registration, register

_UNHASHED = ("extra", "line_unknown", "reply", "remarks")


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
    workspace: Path,
    name: str,
    rows: Iterable[BenchEntry],
    registration: Registration,
    files: Mapping[Path, str],
    *,
    may_grow: bool = False,
) -> None:
    """Register the rows as a slice, and write the other files. Nothing else is overwritten."""
    rows_file = imported_file(workspace, name)
    texts = {rows_file: jsonl_text(map(row_record, rows)), **files}
    for file, text in texts.items():
        if not file.exists() or (before := file.read_text(encoding="utf-8")) == text:
            continue
        old, new = _hashed_lines(before), _hashed_lines(text)
        if old != new and not (may_grow and set(old) <= set(new)):
            raise ValueError(f"{file} holds another import; use a new folder as the workspace")
    for file, text in texts.items():
        write_atomically(file, text)
    register(rows_file, registration)
