"""Choosing the reader for each file of a system: a scan, an Inspect log, a journal or a table."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from sota_bench.core.capabilities import ListsFlaws, TakesScanners
from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import Target
from sota_bench.core.task import Context, Task, task_for
from sota_bench.core.units import scored_rows
from sota_bench.formats.inspect_log import MANIFESTS, is_inspect_log, read_logs
from sota_bench.formats.run_folder import repeats_in, run_files
from sota_bench.formats.scanner_files import scanner_runs
from sota_bench.formats.scanner_output import is_sarif, is_scanner_json
from sota_bench.formats.slices import columns_for
from sota_bench.grading import RecordedRun
from sota_bench.runs.journal import Entry, is_journal, read_journal
from sota_bench.runs.unanswered import unreadable
from sota_bench.slices.blinding import blind
from sota_bench.storage.files import StrPath
from sota_bench.storage.tables import ID_COLUMNS, is_parquet


def _logged(
    path: StrPath, entries: Mapping[str, Entry], targets: Mapping[str, Target], task: Task
) -> RecordedRun:
    """The run in a journal or an Inspect epoch. A failed call or unreadable reply is a failure."""
    answers, failures = dict[str, Any](), dict[str, Entry]()
    entries = {targets[k].target_id if k in targets else k: entry for k, entry in entries.items()}
    if strays := entries.keys() - {t.target_id for t in targets.values()}:
        warnings.warn(f"{len(strays)} answers in {path} are about no scored row", stacklevel=3)
    for name, target in targets.items():
        if "error" in (entry := entries.get(target.target_id, {})):
            failures[name] = entry
        elif "answer" in entry:
            try:
                answers[name] = task.read(name, entry["answer"])
            except ValueError as error:
                failures[name] = unreadable(entry["answer"], error)
    return RecordedRun(answers, failures)


def are_scans(source: Path, dataset: Sequence[BenchEntry]) -> bool:
    """Whether a file, or a folder's files, are a scanner's output and not predictions.

    The content is examined only for an audit, since verdicts in JSON may be under `findings` too.
    """
    if not isinstance(task := task_for(dataset), TakesScanners):
        return False
    ids = [*ID_COLUMNS, *(theirs for theirs, ours in columns_for(dataset).items() if ours == "id")]
    is_audit, files = isinstance(task, ListsFlaws), run_files(source)
    return any(is_sarif(file) or (is_audit and is_scanner_json(file, ids)) for file in files)


def read_files(
    source: Path,
    dataset: Sequence[BenchEntry],
    context: Context,
    cwe_map: StrPath | None,
    read_table: Callable[[Path], list[RecordedRun]],
) -> list[RecordedRun]:
    """The runs in a file or a folder. `read_table` takes each file that is of no other kind."""
    files, task, targets = run_files(source), task_for(dataset), cache(lambda: blind(dataset))
    if isinstance(task, TakesScanners) and are_scans(source, dataset):
        return scanner_runs(source, files, scored_rows(dataset), task, context, cwe_map)
    logs = [file for file in files if not is_parquet(file) and is_inspect_log(file)]
    known = {*targets(), *(each.target_id for each in targets().values())} if logs else set()
    epochs, found = read_logs(logs, known), {}
    for file in files:
        if file in epochs:
            found[file] = [_logged(file, each, targets(), task) for each in epochs[file]]
        elif file in logs or (logs and file.name in MANIFESTS):
            continue
        elif not is_parquet(file) and is_journal(file):
            found[file] = [_logged(file, read_journal(file).entries, targets(), task)]
        else:
            try:
                found[file] = read_table(file)
            except ValueError as error:
                hint = f"\nIf it holds no predictions, move it out of {source}."
                raise ValueError(f"{error}{hint * (len(files) > 1)}") from None
    return repeats_in(found, {row.finding_id for row in dataset})
