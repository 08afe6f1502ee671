"""Labelled rows and predictions, under the names that sota_bench 0.1 published."""

from sota_bench.api.rows import load_dataset
from sota_bench.core.records import validate_entry
from sota_bench.core.rows import (
    CVSS_BANDS,
    GROUND_TRUTH_VALUES,
    PREDICTED_LABELS,
    VERTICALS,
    BenchEntry,
    Prediction,
)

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
