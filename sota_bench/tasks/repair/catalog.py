"""Finding the cases of a workspace or a slice, and the patches that are stored for them."""

import warnings
from collections.abc import Collection, Sequence
from pathlib import Path

from sota_bench.core.rows import BenchEntry
from sota_bench.core.units import scored_rows
from sota_bench.formats.slices import read_slice, split_task
from sota_bench.storage.files import StrPath
from sota_bench.storage.registry import slice_at
from sota_bench.storage.settings import read_json
from sota_bench.tasks.repair.app_case import app_cases
from sota_bench.tasks.repair.case import RepairCase
from sota_bench.tasks.repair.patches import read_patch
from sota_bench.tasks.repair.real_case import Check, RealCase
from sota_bench.tasks.repair.records import records_file
from sota_bench.tasks.repair.steps import chosen


def case_folders(workspace: Path) -> dict[str, Path]:
    files = sorted(workspace.glob("*/meta.json"))
    if not files:
        raise ValueError(f"{workspace} has no cases; run sota-bench repair prepare first")
    return {file.parent.name: file.parent for file in files}


def _checked_cases(workspace: Path) -> list[RealCase]:
    cases = []
    for name, folder in case_folders(workspace).items():
        if not (folder / "check.json").exists():
            warnings.warn(f"{name} is skipped; run sota-bench repair check first", stacklevel=3)
        elif (check := read_json(folder / "check.json", Check)).status == "OK":
            if (case := RealCase(folder, check))._inputs != check.inputs:
                raise ValueError(f"{name} has changed; run sota-bench repair check again")
            cases.append(case)
    return cases


def _cases_of_rows(path: Path, rows: Sequence[BenchEntry], workspace: Path) -> list[RealCase]:
    origins = {row.finding_id: row.source_digest for row in scored_rows(rows)}
    if not records_file(path).exists():
        return [case for case in _checked_cases(workspace) if case.id in origins]
    # A recorded case counts only if it was made from its record.
    checked = _checked_cases(workspace) if workspace.is_dir() else []
    if not (cases := [c for c in checked if origins.get(c.id) == c._meta.prepared_from]):
        raise ValueError(f"{workspace} is not prepared; run sota-bench repair prepare {path.stem}")
    return cases


def find_cases(path: Path, rows: Sequence[BenchEntry], workspace: Path) -> Sequence[RepairCase]:
    """The usable cases of a slice's file and its rows, or of a folder of cases."""
    cases: Sequence[RepairCase]
    if not path.is_file():
        cases = _checked_cases(path)
    elif any(row.task == "repair" for row in rows):
        cases = _cases_of_rows(path, rows, workspace / "workspaces")
    else:
        cases = app_cases(path, rows)
    if not cases:
        raise ValueError(f"no case of {path} has passed sota-bench repair check")
    return cases


def load_cases(source: StrPath = "workspaces", only: Collection[str] = ()) -> list[RepairCase]:
    """The cases of a workspace that passed their check, or those of a slice such as authz_v1."""
    name, _ = split_task(source)
    path = slice_at(name)
    cases = find_cases(path or Path(name), read_slice(path) if path else [], Path())
    by_id = {case.id: case for case in cases}
    return list(chosen(by_id, only, f"the usable cases of {source}").values())


def patches_under(folder: Path, ids: Collection[str]) -> dict[str, str]:
    """The text of each ID/patch.diff in the folder."""
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder; put patches in {folder / 'ID' / 'patch.diff'}")
    files = {name: folder / name / "patch.diff" for name in ids}
    patches = {name: read_patch(file) for name, file in files.items() if file.is_file()}
    if missing := len(ids) - len(patches):
        counted = f"{missing} of {len(ids)} cases, which count as not fixed"
        warnings.warn(f"{folder} has no patch.diff for {counted}", stacklevel=2)
    return patches
