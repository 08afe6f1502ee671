"""Adding drafts to a slice of the workspace, which review may have grown since."""

import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from sota_bench.core.records import row_record
from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import DEFAULT_CAP
from sota_bench.core.units import is_draft, live_rows, scored_rows
from sota_bench.formats.slices import read_slice
from sota_bench.storage.files import append_atomically, jsonl_text
from sota_bench.storage.layout import imported_file
from sota_bench.storage.registry import SUFFIX, Registration, register, slice_at, slice_file


def rows_so_far(workspace: Path, name: str, vertical: str) -> list[BenchEntry]:
    file = imported_file(workspace, name)
    if (other := slice_at(name, workspace)) and other.resolve() != file.resolve():
        raise ValueError(f"{other} has the name {name}; choose another with --name")
    rows = list(read_slice(file)) if file.exists() else []
    if any((row.task, row.vertical) != ("audit", vertical) for row in rows):
        raise ValueError(f"{file} is no audit of the class {vertical}; choose another --name")
    return rows


def store_drafts(workspace: Path, name: str, new: Sequence[BenchEntry]) -> None:
    """Append the drafts. Until a row is confirmed, `cap` grows to fit the tree with most flaws."""
    if not new:
        return
    (file := imported_file(workspace, name)).parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_name(f".{name}.lock")):
        stored = read_slice(file) if file.exists() else list[BenchEntry]()
        if {row.finding_id for row in stored} & {row.finding_id for row in new}:
            raise ValueError(f"another import has changed {file} meanwhile; import again")
        flaws = [r for r in live_rows([*stored, *new]) if is_draft(r) or r.ground_truth == "vuln"]
        most = max(Counter(row.repo for row in flaws).values())
        before = slice_file(file).registration
        cap = max(DEFAULT_CAP, -(-most // 5) * 5)
        description = "Flaws that the repositories' own histories fix, each at one commit."
        registration = Registration.today("recall", description=description, cap=cap)
        if before and most > (before.cap or DEFAULT_CAP):
            if scored_rows(stored):
                advice = f"raise the limit on findings (`cap`) in {name}{SUFFIX} to fit them all"
                warnings.warn(f"a tree has {most} flaws and drafts; {advice}", stacklevel=2)
            else:
                registration = before.model_copy(update={"cap": cap})
                file.with_name(name + SUFFIX).unlink()
        append_atomically(file, jsonl_text(map(row_record, new)))
        register(file, registration)
