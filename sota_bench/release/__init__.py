"""A release: one model, its naive use and its methods, measured on registered slices."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sota_bench.release.measure import open_release
    from sota_bench.release.results import Release
    from sota_bench.release.run_table import run_systems
    from sota_bench.release.saving import save_release
    from sota_bench.release.workspace import init_workspace
    from sota_bench.workbench.publish import run_release

__all__ = [
    "Release",
    "init_workspace",
    "open_release",
    "run_release",
    "run_systems",
    "save_release",
]
_HOMES = {
    "Release": "release.results",
    "init_workspace": "release.workspace",
    "open_release": "release.measure",
    "run_release": "workbench.publish",
    "run_systems": "release.run_table",
    "save_release": "release.saving",
}


def __getattr__(name: str) -> Any:
    """Each name loads at first use, so that `sota-bench init` need not wait for pandas."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"sota_bench.{_HOMES[name]}:{name}")
