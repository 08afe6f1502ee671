"""One scanner on a folder of cases."""

import math
import os
import shutil
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import Target
from sota_bench.core.task import Context
from sota_bench.formats.case_files import AdvisoryCase
from sota_bench.formats.cwe_map import CweMap
from sota_bench.formats.sast_cases import NAME, is_pair, safe_row, vulnerable_row
from sota_bench.formats.scanner_answers import answers_by_row, tree_target
from sota_bench.runs.fingerprint import Fingerprint, Identity, hashes_of, watched_files, words_of
from sota_bench.runs.runner import Job
from sota_bench.slices.validation import sharing
from sota_bench.storage.files import json_text, jsonl_text, write_atomically
from sota_bench.storage.git import FilesAt, git
from sota_bench.storage.layout import run_file, run_numbers, slice_folder
from sota_bench.storage.repositories import MissingCommitError, is_same_commit
from sota_bench.systems.scanner import Scanner
from sota_bench.tasks.scan.results import case_record, graded, totals
from sota_bench.tasks.verdict.task import VerdictTask

RESULTS_VERSION = 1


def _before_last_change(clone: Path, commit: str, paths: Sequence[str]) -> str:
    """The commit before these paths last changed, as a baseline for scanning the baseline itself.

    With an empty diff, a scanner could tell that it is on the safe side.
    """
    from_root = (f":(top,literal){path}" for path in paths)
    change = git(clone, "rev-list", "-1", "--first-parent", commit, "--", *from_root).decode()
    parents = git(clone, "rev-parse", f"{change.strip() or commit}^@").decode().split()
    return parents[0] if parents else commit


def _sides_of(case: AdvisoryCase, scanner: Scanner) -> list[tuple[BenchEntry, Target]]:
    """The vulnerable side, then the safe side if the two are a pair, each with its tree."""
    vulnerable, safe, trees = vulnerable_row(case), safe_row(case), {}
    history = bool(scanner.baseline_command)
    baseline = safe_baseline = case.timeline.baseline_commit if history else None
    for commit in (vulnerable.commit_sha, safe.commit_sha):
        with suppress(MissingCommitError):  # that side's scan fails, and counts as wrong
            clone = scanner.repositories.holding(case.repository, commit, history=history)
            trees[commit] = FilesAt(clone, commit)
            if baseline and is_same_commit(commit, baseline):
                safe_baseline = _before_last_change(clone, commit, case.paths)
    flawed = trees.get(vulnerable.commit_sha)
    if case.paths and flawed is not None and not any(path in flawed for path in case.paths):
        warnings.warn(f"{case.id}: no expected path is a file at vulnerableHead", stacklevel=2)
    sides = [(vulnerable, tree_target(vulnerable, baseline))]
    if is_pair(case, list(trees.values())):
        sides.append((safe, tree_target(safe, safe_baseline)))
    return sides


def _named(command: str) -> Iterator[tuple[str, Path]]:
    """The programs and files that a command names by full paths, since it runs elsewhere."""
    for word in words_of(command):
        name = os.path.expanduser(os.path.expandvars(word))
        if (path := Path(name if "/" in name else shutil.which(name) or "")).is_absolute():
            yield word, path


def _identity_of(scanner: Scanner, watch: Sequence[str]) -> Identity:
    commands = [scanner.command, scanner.baseline_command or ""]
    limits = [float(scanner.timeout), float(scanner.baseline_timeout or scanner.timeout)]
    return Identity(
        [list(map(os.path.expandvars, commands)), scanner.format, limits],
        hashes_of(watched_files(watch, Path(), descend=True)),
        [each for command in commands for each in _named(command)],
        names_count=False,
    )


def _check(scanner: Scanner, output: Path) -> None:
    """Refuse bad arguments before the scans, which may take hours."""
    if not scanner.command.strip():
        raise ValueError("the scanner's command is empty")
    for seconds in (scanner.timeout, scanner.baseline_timeout):
        if seconds is not None and not 0 < seconds < math.inf:
            raise ValueError(f"a time-out is a number of seconds above 0, not {seconds:g}")
    if output.exists() and not output.is_file():
        raise ValueError(f"{output} is not a regular file; name a file for the results")
    output.parent.mkdir(parents=True, exist_ok=True)


def scan(
    scanner: Scanner,
    cases: Sequence[AdvisoryCase],
    output: Path,
    *,
    cwe_map: CweMap | None = None,
    watch: Sequence[str] = (),
    fresh: bool = False,
    jobs: int = 1,
    executor: Executor | None = None,
) -> dict[str, Any]:
    """Scan both sides of each case, `jobs` at a time. Return what is written to `output`.

    The journal goes under runs/, and the predictions next to `output`.
    """
    _check(scanner, output)
    folder = slice_folder(Path(), "scan")
    fingerprint = Fingerprint(_identity_of(scanner, watch), folder)
    repeat = max(max(run_numbers(folder, fingerprint.value), default=0) + fresh, 1)
    journal = run_file(folder, fingerprint.value, repeat)
    progress = tqdm(cases, "Finding the source", unit="case", disable=None, leave=False)
    planned = [side for case in progress for side in _sides_of(case, scanner)]
    rows, targets = [row for row, _ in planned], {row.finding_id: each for row, each in planned}
    header = {"system": "scanner", "slice": NAME, "repeat": repeat}
    job = Job(journal, header, targets, lambda _: scanner.calls(jobs, executor), fingerprint)
    reused = len(job.distinct) - len(job.waiting(job.read()))

    stored = job.do().entries
    entries = {name: stored[target.target_id] for name, target in targets.items()}
    answered = (row for row in rows if "answer" in entries[row.finding_id])
    trees = sharing(answered, lambda row: targets[row.finding_id].target_id).values()
    scans = ((tree, entries[tree[0].finding_id]["answer"]) for tree in trees)
    answers = answers_by_row(scans, VerdictTask(), cwe_map or {}, "the scanner")
    sides = graded(rows, entries, answers, Context(sources=scanner.repositories))

    pairs, with_baseline = sharing(rows, lambda row: row.pair_id), bool(scanner.baseline_command)
    records = [
        case_record(case, [sides[row.finding_id] for row in pairs[case.id]], with_baseline)
        for case in cases
    ]
    predictions = output.with_name(f"{output.stem}.predictions.jsonl")
    results = {
        "formatVersion": RESULTS_VERSION,
        "runAt": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "scannerCommand": scanner.command,
        "journal": str(journal),
        "predictions": str(predictions),
        "scans": len(job.distinct),
        "scansReused": reused,
        **totals([*sides.values()], records),
    }
    write_atomically(predictions, jsonl_text(side.line for side in sides.values()))
    write_atomically(output, json_text(results))
    return results
