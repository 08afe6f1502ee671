"""An equivalent slice whose text no model can have memorized."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tqdm.auto import tqdm

from sota_bench.core.records import row_record
from sota_bench.core.rows import BenchEntry
from sota_bench.core.units import scored_rows
from sota_bench.corpus.cases import locate
from sota_bench.corpus.disguise import disguiser
from sota_bench.corpus.verification import verify_rows
from sota_bench.formats import read_slice
from sota_bench.slices.validation import sharing
from sota_bench.source.functions import function_at
from sota_bench.storage.files import StrPath, jsonl_text, write_atomically
from sota_bench.storage.registry import Registration, app_folder, find_slice, minted_id, register
from sota_bench.tasks.drift.suite import generate


def _minted_app(rows: list[BenchEntry], datasets: Path, seed: int) -> Iterator[BenchEntry]:
    files = {file for row in rows for file in (row.source or {}).items()}
    app = app_folder(rows[0].repo, datasets)
    clients = [file.read_text(encoding="utf-8") for file in app.glob("*.py")]
    disguised = disguiser(files, clients, seed)
    for row in rows:
        before = row.source or {}
        source = dict(sorted(map(disguised, before.items())))
        file, line = locate(source, function_at(before[row.file], row.line).name)
        name = minted_id(row.finding_id, seed)
        yield replace(row, finding_id=name, source=source, file=file, line=line, supersedes=None)


def minted_rows(rows: list[BenchEntry], datasets: Path, seed: int) -> list[BenchEntry]:
    if placed := [row.finding_id for row in rows if row.places and row.source]:
        raise ValueError(
            f"an audit cannot be minted, since the locations of {placed[0]} would not move with "
            "its code; try authz_v1"
        )
    by_app = sharing(rows, lambda row: row.file in (row.source or {}) and row.repo)
    if not by_app:
        raise ValueError("minting needs rows with source code and an app's probes; there are none")
    if skipped := len(rows) - sum(map(len, by_app.values())):
        warnings.warn(f"{skipped} rows without source or an app are left out", stacklevel=2)
    shown = tqdm(by_app.values(), desc="Minting", unit="app", disable=None, leave=False)
    return [new for part in shown for new in _minted_app(part, datasets, seed)]


def mint(dataset: StrPath, seed: int, workspace: StrPath = ".") -> Path:
    """Disguise a slice, prove it again, and register it in the workspace. Returns its file."""
    parent = find_slice(dataset, Path(workspace))
    known = parent.registration or Registration.today("pair_correct")
    if is_generated := known.drift_seed is not None:
        rows = generate(seed, minted=True)
    else:
        rows = minted_rows(scored_rows(read_slice(parent.path)), parent.path.parent, seed)
    if failed := verify_rows(rows, parent.path.parent).failed:
        name, why = next(iter(failed.items()))
        raise ValueError(f"nothing was written: {len(failed)} rows are not proven. {name}: {why}")
    path = Path(workspace, "datasets", f"{parent.name}-mint-{seed}.jsonl")
    text = jsonl_text(map(row_record, rows))
    if path.exists() and path.read_text(encoding="utf-8") != text:
        raise ValueError(f"{path} was already minted from other rows; choose another seed")
    write_atomically(path, text)
    inherited = known.model_dump(include={"primary_metric", "headline_split", "credit"})
    inherited |= {"drift_seed": seed if is_generated else None}
    register(path, Registration.today(**inherited, minted_from=parent.name))
    return path
