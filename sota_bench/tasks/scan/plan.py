"""Which trees a case needs scanned, and what makes one scanner differ from another."""

import os
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import Target
from sota_bench.formats.case_files import AdvisoryCase
from sota_bench.formats.sast_cases import is_pair, safe_row, vulnerable_row
from sota_bench.formats.scanner_answers import tree_target
from sota_bench.runs.fingerprint import Identity, hashes_of, watched_files, words_of
from sota_bench.storage.git import FilesAt, git
from sota_bench.storage.repositories import MissingCommitError, is_same_commit
from sota_bench.systems.scans import Scanner


def _before_last_change(clone: Path, commit: str, paths: Sequence[str]) -> str:
    """The commit before these paths last changed, as a baseline for scanning the baseline itself.

    With an empty diff, a scanner could tell that it is on the safe side.
    """
    from_root = (f":(top,literal){path}" for path in paths)
    change = git(clone, "rev-list", "-1", "--first-parent", commit, "--", *from_root).decode()
    parents = git(clone, "rev-parse", f"{change.strip() or commit}^@").decode().split()
    return parents[0] if parents else commit


def sides_of(case: AdvisoryCase, scanner: Scanner) -> list[tuple[BenchEntry, Target]]:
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


def identity_of(scanner: Scanner, watch: Sequence[str]) -> Identity:
    commands = [scanner.command, scanner.baseline_command or ""]
    limits = [float(scanner.timeout), float(scanner.baseline_timeout or scanner.timeout)]
    return Identity(
        [list(map(os.path.expandvars, commands)), scanner.format, limits],
        hashes_of(watched_files(watch, Path(), descend=True)),
        [each for command in commands for each in _named(command)],
        names_count=False,
    )
