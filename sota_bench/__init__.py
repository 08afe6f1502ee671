"""Does a method beat one plain call to the same model, by how much, and how surely?"""

from sota_bench.schema import (
    CVSS_BANDS,
    GROUND_TRUTH_VALUES,
    PREDICTED_LABELS,
    VERTICALS,
    BenchEntry,
    Prediction,
    load_dataset,
    validate_entry,
)

__version__ = "0.2.0"

__all__ = [
    "CVSS_BANDS",
    "GROUND_TRUTH_VALUES",
    "PREDICTED_LABELS",
    "VERTICALS",
    "BenchEntry",
    "Prediction",
    "__version__",
    "load_dataset",
    "validate_entry",
]
