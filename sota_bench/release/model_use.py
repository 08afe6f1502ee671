"""Whether a model may be behind a system's answers, so that a training cutoff matters."""

import sys
from contextlib import suppress
from pathlib import Path

from sota_bench.formats.run_folder import run_files
from sota_bench.formats.scanner_output import is_sarif, is_scanner_json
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


def _is_scan(path: Path) -> bool:
    files = run_files(path)
    return all(is_sarif(file) or is_scanner_json(file, ["id", "finding_id"]) for file in files)


def _uses_no_model(system: BaseSystem, slice_name: str, workspace: Path) -> bool:
    if system.per_model is not None:
        return not system.per_model
    if not system.uses_a_model(False):
        return True
    with suppress(ValueError, OSError):  # the fault is reported when the system is run
        if isinstance(system, FunctionSystem):
            return all(map(_is_offline, system.imports))
        if isinstance(system, RecordedSystem):
            paths = (each.replace("{slice}", slice_name) for each in system.predictions)
            return all(_is_scan(workspace / path) for path in paths)
    return False


def may_use_a_model(selection: Selection, settings: ReleaseFile, workspace: Path) -> bool:
    """False only if the release names no model, and none of the slice's systems could use one."""
    if settings.model or settings.models or settings.model_cutoff:
        return True
    return not all(_uses_no_model(s, selection.slice.name, workspace) for s in selection.systems)
