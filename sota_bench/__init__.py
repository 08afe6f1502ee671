"""Does a method beat one plain call to the same model, by how much, and how surely?

>>> import sota_bench as sb
>>> sb.load_slice("authz_v1").primary_metric
'pair_correct'
"""

import pkgutil
from typing import TYPE_CHECKING, Any

from sota_bench.core.version import __version__

if TYPE_CHECKING:
    from sota_bench.api.measuring import compare, load_slice, score
    from sota_bench.api.planning import power
    from sota_bench.api.ranking import leaderboard
    from sota_bench.release import open_release, run_release, run_systems, save_release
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


_HOMES = {
    **dict.fromkeys(("compare", "load_slice", "score"), "api.measuring"),
    "power": "api.planning",
    "leaderboard": "api.ranking",
    **dict.fromkeys(("open_release", "run_release", "run_systems", "save_release"), "release"),
    **dict.fromkeys(("load_dataset", "validate_entry"), "schema"),
}


def __getattr__(name: str) -> Any:
    """Each name loads at first use, so that `--help` need not wait for pandas."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"sota_bench.{_HOMES.get(name, 'core.rows')}:{name}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
