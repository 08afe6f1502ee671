"""A scanner: a shell command that prints its findings in a checkout of a target."""

import os
import re
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from queue import Empty, LifoQueue
from typing import Any, ClassVar, Literal

from sota_bench.core.capabilities import TakesScanners
from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import Target, require_inputs
from sota_bench.formats.cwe_map import CweMap, read_cwe_map
from sota_bench.formats.scanner_answers import answers_by_row, tree_target
from sota_bench.formats.scanner_fields import Scan
from sota_bench.formats.scanner_output import check_scan, read_scan
from sota_bench.runs.cluster import connected
from sota_bench.runs.commands import Finished, run_command
from sota_bench.runs.errors import StopError
from sota_bench.runs.fingerprint import Identity
from sota_bench.runs.meter import Meter
from sota_bench.runs.runner import Calls
from sota_bench.runs.system import Setup
from sota_bench.storage.checkout import Checkout, Version, version_of
from sota_bench.storage.git import FilesAt, has_commit, outside_git
from sota_bench.storage.history import check_out, copy_history
from sota_bench.storage.packs import LazyPack, unpacked
from sota_bench.storage.repositories import Repositories
from sota_bench.systems.base import Replies
from sota_bench.systems.command import ShellSystem

_NOT_INSTALLED = (126, 127)
_FAILURE = re.compile(r"ScanError: the (scanner|baseline command): (?:exit status (-?\d+))?")


class ScanError(ValueError):
    """The scanner gave no findings that can be read, which is not the same as finding nothing."""


def failed_step(error: str) -> tuple[str | None, int | None]:
    """From a journal's error: the command that failed, and its exit status or -1 for a time-out."""
    found = _FAILURE.match(error)
    return (found[1], int(found[2] or -1)) if found else (None, None)


def _failure(step: str, done: Finished, reason: str = "") -> ValueError:
    if done.status in _NOT_INSTALLED:
        return StopError(
            f"the {step} cannot be started ({done.exit_summary}); install it, and name files by "
            "their full paths, since it runs in the scanned tree"
        )
    return ScanError(f"the {step}: {done.exit_summary}{reason}")


@dataclass(frozen=True)
class Scanner:
    """A scanner's command, which is called with a target and returns the scan of its tree.

    The baseline command runs first, at the target's `baseline`, or else on the scanned tree.
    """

    command: str
    _: KW_ONLY
    format: str = "auto"
    timeout: float = 300
    baseline_command: str | None = None
    baseline_timeout: float | None = None
    repositories: Repositories = field(default_factory=Repositories)
    env: Mapping[str, str] = field(default_factory=dict)

    def _run(self, phase: str, root: Path, seen: Mapping[str, Any]) -> Finished:
        told = {"BENCHMARK_PHASE": phase, "GIT_CEILING_DIRECTORIES": str(root.parent)}
        if "commit" in seen:
            # On the safe side too, where any other value would give the side away.
            told["BENCHMARK_VULNERABLE_HEAD"] = seen["commit"]
            told["BENCHMARK_REPOSITORY"] = seen["repo"]
            if self.baseline_command:
                told["BENCHMARK_BASELINE_COMMIT"] = seen.get("baseline", seen["commit"])
        env = outside_git(os.environ) | {"PWD": str(root), "OLDPWD": str(root), **self.env, **told}
        if phase == "scan":
            return run_command(self.command, cwd=root, timeout=self.timeout, env=env)
        timeout = self.baseline_timeout or self.timeout
        return run_command(str(self.baseline_command), cwd=root, timeout=timeout, env=env)

    def _run_baseline(self, root: Path, seen: Mapping[str, Any]) -> None:
        if self.baseline_command and (done := self._run("baseline", root, seen)).status:
            raise _failure("baseline command", done)

    def _prepare(self, tree: Checkout, seen: Mapping[str, Any]) -> tuple[Path, Version]:
        if "files" in seen:
            root = tree.show(version := version_of(seen["files"]))
            self._run_baseline(root, seen)
            return root, version
        commit, history = seen["commit"], bool(self.baseline_command)
        source: AbstractContextManager[Path]
        if "pack" in seen:
            source = unpacked(seen["pack"])
        else:
            source = nullcontext(self.repositories.holding(seen["repo"], commit, history=history))
        with source as clone:
            version = version_of(FilesAt(clone, commit))
            if not history:
                return tree.show(version), version
            root = tree.show(version_of({}))
            copy_history(clone, commit, root)
        check_out(root, seen.get("baseline", commit))
        self._run_baseline(root, seen)
        check_out(root, commit)
        return root, version

    def _packed(self, target: Target) -> Target:
        """Pack the commit into the target, since another machine cannot read the user's clone."""
        seen = target.input
        clone = self.repositories.clone_of(seen["repo"]) if "commit" in seen else None
        if not (clone and has_commit(clone, seen["commit"])):
            return target
        pack = LazyPack(clone, seen["commit"], bool(self.baseline_command))
        return Target(target.target_id, seen | {"pack": pack})

    @contextmanager
    def calls(self, jobs: int, executor: Executor | None) -> Iterator[Calls]:
        """How the runner calls it. On this machine, checkouts are reused from call to call."""
        if executor:
            yield Calls(self, jobs, executor=executor, pack=self._packed)
            return
        idle = LifoQueue[Checkout]()

        def ask(target: Target) -> dict[str, Any]:
            tree = idle.get()
            try:
                return self._scan(target, tree)
            finally:
                idle.put(tree)

        with ExitStack() as trees:
            for _ in range(jobs):
                idle.put(trees.enter_context(Checkout()))
            try:
                yield Calls(ask, jobs)
            finally:
                with suppress(Empty):  # calls that the runner dropped are being killed
                    for _ in range(jobs):
                        idle.get(timeout=5)

    def __call__(self, target: Target) -> dict[str, Any]:
        with Checkout() as tree:
            return self._scan(target, tree)

    def _scan(self, target: Target, tree: Checkout) -> dict[str, Any]:
        root, version = self._prepare(tree, target.input)
        if (done := self._run("scan", root, target.input)).timed_out:
            raise _failure("scanner", done)
        scan = Scan()
        try:
            check_scan(scan := read_scan(done.output, root, self.format))
        except ValueError as error:
            failure = _failure("scanner", done, f"; {error}")
            if not scan.usage:
                raise failure from None
            # It was billed all the same, and a command reports that in this way.
            return {"error": f"ScanError: {failure}", "usage": scan.usage}
        for kind, paths in version.gaps.items():
            scan.note(kind, paths[0], len(paths))
        return scan.to_dict() | {"exit_code": done.status, "seconds": round(done.seconds, 3)}


def _scanned_task(setup: Setup) -> TakesScanners:
    if not isinstance(setup.task, TakesScanners):
        raise ValueError(f"a scanner cannot do the {setup.task.name} task")
    return setup.task


class ScannerSystem(ShellSystem):
    scanner: str
    format: Literal["auto", "sarif", "simple", "semgrep", "gitlab"] = "auto"
    cwe_map: str | None = None

    needs_source: ClassVar[bool] = True
    reads_prompt: ClassVar[bool] = False

    def uses_a_model(self, is_model_named: bool) -> bool:
        return is_model_named

    def _cwe_map(self, setup: Setup) -> CweMap:
        return read_cwe_map(self.cwe_map and setup.workspace / self.cwe_map)

    def check(self, setup: Setup) -> None:
        _scanned_task(setup)
        self._cwe_map(setup)  # a wrong one is found before the scans

    def identity(self, setup: Setup) -> Identity:
        what, chosen = [self.kind, self.scanner], self.format != "auto" and self.format
        return self.identity_of(what, setup, command=self.scanner, format=chosen)

    def question(self, row: BenchEntry, target: Target, setup: Setup) -> Target:
        require_inputs([row])
        return tree_target(row)

    def load(self, setup: Setup, meter: Meter) -> Scanner:
        return Scanner(
            self.scanner,
            format=self.format,
            timeout=self.timeout or Scanner.timeout,
            repositories=setup.sources,
            env=setup.variables,
        )

    @contextmanager
    def calls(self, setup: Setup, meter: Meter) -> Iterator[Calls]:
        with (
            connected(setup.scheduler, self.concurrency, os.cpu_count()) as (executor, jobs),
            self.load(setup, meter).calls(jobs, executor) as calls,
        ):
            yield calls

    def read(self, replies: Replies, setup: Setup) -> dict[str, Any]:
        where = f"{self.name} on {setup.slice}"
        return answers_by_row(replies, _scanned_task(setup), self._cwe_map(setup), where)
