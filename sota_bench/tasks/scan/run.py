"""One scanner on a folder of cases."""

import math
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from sota_bench.core.context import Context
from sota_bench.formats.case_files import read_cases
from sota_bench.formats.cwe_map import read_cwe_map
from sota_bench.formats.sast_cases import NAME
from sota_bench.formats.scanner_answers import answers_by_row
from sota_bench.formats.scanner_output import FORMATS
from sota_bench.runs.fingerprint import Fingerprint
from sota_bench.runs.job import Job
from sota_bench.storage.files import StrPath, json_text, jsonl_text, write_atomically
from sota_bench.storage.layout import run_file, run_numbers, slice_folder
from sota_bench.storage.repositories import Repositories
from sota_bench.systems.scans import Scanner
from sota_bench.tasks.scan.plan import identity_of, sides_of
from sota_bench.tasks.scan.results import case_record, graded, totals
from sota_bench.tasks.verdict.task import VerdictTask

RESULTS_VERSION = 1


def _check(scanner: Scanner, jobs: int, output: Path) -> None:
    """Before hours of scanning, not after."""
    if not scanner.command.strip():
        raise ValueError("the scanner's command is empty")
    if scanner.format not in FORMATS:
        raise ValueError(f"the format is one of {', '.join(FORMATS)}, not {scanner.format!r}")
    for seconds in (scanner.timeout, scanner.baseline_timeout):
        if seconds is not None and not 0 < seconds < math.inf:
            raise ValueError(f"a time-out is a number of seconds above 0, not {seconds:g}")
    if jobs < 1:
        raise ValueError(f"jobs must be 1 or more, not {jobs}")
    if output.exists() and not output.is_file():
        raise ValueError(f"{output} is not a regular file; name a file for the results")
    output.parent.mkdir(parents=True, exist_ok=True)


def scan(
    command: str,
    cases: StrPath = "cases",
    *,
    repositories: Repositories | None = None,
    only: Sequence[str] = (),
    format: str = "auto",
    timeout: float = 300,
    baseline_command: str | None = None,
    baseline_timeout: float | None = None,
    cwe_map: StrPath | None = None,
    watch: Sequence[str] = (),
    fresh: bool = False,
    jobs: int = 1,
    executor: Executor | None = None,
    output: StrPath = "results.json",
    workspace: StrPath = ".",
) -> dict[str, Any]:
    """Scan both sides of each case, `jobs` at a time. Gives what it writes to `output`.

    The journal goes under the workspace's runs/, and the predictions beside `output`.
    """
    scanner = Scanner(
        command,
        format=format,
        timeout=timeout,
        baseline_command=baseline_command,
        baseline_timeout=baseline_timeout,
        repositories=repositories or Repositories(),
    )
    _check(scanner, jobs, output := Path(output))
    chosen, mapping = read_cases(cases, only), read_cwe_map(cwe_map)
    folder = slice_folder(Path(workspace), "scan")
    fingerprint = Fingerprint(identity_of(scanner, watch), folder)
    repeat = max(max(run_numbers(folder, fingerprint.value), default=0) + fresh, 1)
    journal = run_file(folder, fingerprint.value, repeat)
    progress = tqdm(chosen, "Finding the source", unit="case", disable=None, leave=False)
    planned = [sides_of(case, scanner) for case in progress]
    targets = {side.target.target_id: side.target for side in chain(*planned)}
    header = {"system": "scanner", "slice": NAME, "repeat": repeat}
    job = Job(journal, header, targets, partial(scanner.calls, jobs, executor), fingerprint)
    reused = len(targets) - len(job.waiting(job.read()))
    entries = job.do().entries
    rows = defaultdict(list)
    for row, target in chain(*planned):
        rows[target.target_id].append(row)
    scans = ((rows[name], entries[name]["answer"]) for name in rows if "answer" in entries[name])
    found = answers_by_row(scans, VerdictTask(), mapping, "the scanner")
    context = Context(workspace=Path(workspace), sources=scanner.repositories)
    sides = graded(planned, entries, found, context)
    by_case = [
        case_record(*each, bool(baseline_command)) for each in zip(chosen, sides, strict=True)
    ]
    predictions = output.with_name(f"{output.stem}.predictions.jsonl")
    results = {
        "formatVersion": RESULTS_VERSION,
        "runAt": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "scannerCommand": command,
        "journal": str(journal),
        "predictions": str(predictions),
        "scans": len(targets),
        "scansReused": reused,
        **totals(list(chain(*sides)), by_case),
    }
    write_atomically(predictions, jsonl_text(side.line for side in chain(*sides)))
    write_atomically(output, json_text(results))
    return results
