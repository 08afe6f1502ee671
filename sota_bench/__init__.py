"""Does a method beat one plain call to the same model, by how much, and how surely?

>>> import sota_bench as sb
>>> sb.load_slice("authz_v1").primary_metric
'pair_correct'
"""

import pkgutil
from typing import TYPE_CHECKING, Any

from sota_bench.api.rows import load_dataset
from sota_bench.core.registry import Registry
from sota_bench.core.rows import (
    CVSS_BANDS,
    GROUND_TRUTH_VALUES,
    PREDICTED_LABELS,
    VERTICALS,
    BenchEntry,
    Prediction,
    validate_entry,
)
from sota_bench.core.version import __version__

if TYPE_CHECKING:
    from sota_bench.api.measuring import compare, load_slice, score
    from sota_bench.api.planning import power
    from sota_bench.api.ranking import leaderboard
    from sota_bench.release import open_release, run_release, run_systems, save_release

__all__ = [
    "CVSS_BANDS",
    "GROUND_TRUTH_VALUES",
    "PREDICTED_LABELS",
    "VERTICALS",
    "BenchEntry",
    "Prediction",
    "__version__",
    "compare",
    "leaderboard",
    "load_dataset",
    "load_slice",
    "open_release",
    "power",
    "run_release",
    "run_systems",
    "save_release",
    "score",
    "validate_entry",
]


def _register_builtin_tasks() -> None:
    import sota_bench.tasks.builtin  # noqa: F401


# Importing any module of the package runs this file, so every entry point finds the tasks.
Registry.register_builtins = _register_builtin_tasks


def __getattr__(name: str) -> Any:
    """The functions that need other packages load at first use."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    homes = {"leaderboard": "api.ranking", "power": "api.planning"}
    homes |= dict.fromkeys(
        ("open_release", "run_release", "run_systems", "save_release"), "release"
    )
    return pkgutil.resolve_name(f"sota_bench.{homes.get(name, 'api.measuring')}:{name}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
