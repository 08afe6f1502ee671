"""Labelled rows and predictions, under the names that sota_bench 0.1 published."""

import os

from sota_bench.core.records import checked_records, validate_entry
from sota_bench.core.rows import (
    CVSS_BANDS,
    GROUND_TRUTH_VALUES,
    PREDICTED_LABELS,
    VERTICALS,
    BenchEntry,
    Prediction,
    Rows,
)
from sota_bench.storage.files import StrPath, json_lines, reading
from sota_bench.storage.registry import slice_at

__all__ = [
    "CVSS_BANDS",
    "GROUND_TRUTH_VALUES",
    "PREDICTED_LABELS",
    "VERTICALS",
    "BenchEntry",
    "Prediction",
    "load_dataset",
    "validate_entry",
]


def load_dataset(path: StrPath) -> list[BenchEntry]:
    """Read a JSONL slice of whole rows, in file order. `load_slice` also takes tables.

    Args:
        path: The file, or a registered slice's name.

    Returns:
        The rows. An error starts with its line's number.

    Example:
        >>> len(load_dataset("decode_v1"))
        40
    """
    if not os.path.exists(path):
        path = slice_at(path) or path
    with reading(path) as file:
        return list(Rows(checked_records(json_lines(file))[0]))
