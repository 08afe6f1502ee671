"""Whether a model may be behind a system's answers, so that a training cutoff matters."""

import sys
from pathlib import Path

from sota_bench.formats.readers import are_scans
from sota_bench.formats.slices import Slice
from sota_bench.release.selection import Selection
from sota_bench.release.settings import ReleaseFile
from sota_bench.systems.base import BaseSystem
from sota_bench.systems.function import FunctionSystem
from sota_bench.systems.recorded import RecordedSystem

#: Code that imports nothing but these has no usual way to call a model.
_OFFLINE = {
    *sys.stdlib_module_names - {"asyncio", "http", "importlib", "socket", "subprocess", "urllib"},
    *("numpy", "pandas", "sota_bench.findings", "sota_bench.reference", "sota_bench.targets"),
    *("sota_bench.core", "sota_bench.Target"),
}


def _is_offline(name: tuple[str, ...]) -> bool:
    return name[0] in _OFFLINE or ".".join(name[:2]) in _OFFLINE


def _uses_no_model(system: BaseSystem, rows: Slice, workspace: Path) -> bool:
    if system.per_model is not None:
        return not system.per_model
    try:
        if isinstance(system, RecordedSystem):
            return all(are_scans(path, rows) for path in system.paths(workspace, rows.name))
        if isinstance(system, FunctionSystem) and not system.is_rule_based:
            return all(map(_is_offline, system.imports))
    except (ValueError, OSError):  # the error is reported when the system is run
        return False
    return not system.uses_a_model(False)


def may_use_a_model(selection: Selection, settings: ReleaseFile, workspace: Path) -> bool:
    """Whether the release names a model, or one of the slice's systems could use one."""
    if all(system.is_rule_based for system in selection.systems):
        return bool(settings.model_cutoff)
    if settings.model or settings.models or settings.model_cutoff:
        return True
    return not all(_uses_no_model(s, selection.everything, workspace) for s in selection.systems)
