"""Finding the cases of a workspace or a slice, and the rows that stand for them."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from sota_bench.core.records import sparse_row
from sota_bench.core.rows import BenchEntry
from sota_bench.core.units import scored_rows
from sota_bench.formats import read_slice
from sota_bench.formats.slices import split_task
from sota_bench.storage.files import StrPath
from sota_bench.storage.registry import slice_at
from sota_bench.storage.settings import read_json
from sota_bench.tasks.repair.app_case import app_cases
from sota_bench.tasks.repair.case import RepairCase
from sota_bench.tasks.repair.real_case import Check, RealCase
from sota_bench.tasks.repair.records import records_file
from sota_bench.tasks.repair.steps import chosen


def case_folders(workspace: Path) -> dict[str, Path]:
    files = sorted(workspace.glob("*/meta.json"))
    if not files:
        raise ValueError(f"{workspace} has no cases; run sota-bench repair prepare first")
    return {file.parent.name: file.parent for file in files}


def _checked_cases(folder: Path) -> list[RealCase]:
    cases = []
    for name, place in case_folders(folder).items():
        if not (place / "check.json").exists():
            warnings.warn(f"{name} is skipped; run sota-bench repair check first", stacklevel=3)
        elif (check := read_json(place / "check.json", Check)).status == "OK":
            if (case := RealCase(place))._inputs != check.inputs:
                raise ValueError(f"{name} has changed; run sota-bench repair check again")
            case._require(check)
            cases.append(case)
    return cases


def _cases_of(path: Path, rows: Sequence[BenchEntry], folder: Path) -> list[RealCase]:
    """A recorded case counts only if it was made from its record."""
    origins = {row.finding_id: row.source_digest for row in rows}
    recorded = records_file(path).exists()
    cases = [
        case
        for case in (_checked_cases(folder) if folder.is_dir() or not recorded else [])
        if case.id in origins and (origins[case.id] == case._meta.prepared_from or not recorded)
    ]
    if recorded and not cases:
        raise ValueError(f"{folder} is not prepared; run sota-bench repair prepare {path.stem}")
    return cases


def cases_and_rows(
    path: Path, rows: Sequence[BenchEntry], workspace: Path
) -> tuple[list[RepairCase], list[BenchEntry]]:
    """From a folder of cases or a slice's file. A row without a checked case is not scored."""
    cases: Sequence[RepairCase]
    if path.is_dir():
        cases = _checked_cases(path)
        rows = [sparse_row(finding_id=c.id, ground_truth="vuln", group=c.group) for c in cases]
    elif any(row.task == "repair" for row in rows):
        cases = _cases_of(path, scored_rows(rows), workspace / "workspaces")
    else:
        cases = app_cases(path, rows)
    if not (by_id := {case.id: case for case in cases}):
        raise ValueError(f"no case of {path} has passed sota-bench repair check")
    return list(cases), [
        replace(
            row,
            task="repair",
            pair_id=None,
            source=None,
            source_digest=case.digest if (case := by_id.get(row.finding_id)) else None,
            excluded_from_scoring=None if case else True,
        )
        for row in rows
        if row.ground_truth == "vuln" or row.embargo
    ]


def load_cases(source: StrPath = "workspaces", only: Collection[str] = ()) -> list[RepairCase]:
    """The cases of a workspace that passed their check, or those of a slice such as authz_v1."""
    name, _ = split_task(source)
    if path := slice_at(name):
        found, _ = cases_and_rows(path, read_slice(path), Path())
    else:
        case_folders(Path(name))
        found, _ = cases_and_rows(Path(name), [], Path())
    cases = {case.id: case for case in found}
    return [cases[name] for name in chosen(cases, only, f"the usable cases of {source}")]
