"""A shell command that prints its findings in the current folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from sota_bench.core.capabilities import TakesScanners
from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import Target, require_inputs
from sota_bench.formats.cwe_map import CweMap, read_cwe_map
from sota_bench.formats.scanner_answers import answers_by_row, tree_target
from sota_bench.runs.cluster import connected
from sota_bench.runs.fingerprint import Identity
from sota_bench.runs.meter import Meter
from sota_bench.runs.runner import Calls
from sota_bench.runs.system import Setup
from sota_bench.systems.base import Replies
from sota_bench.systems.command import ShellSystem
from sota_bench.systems.scans import Scanner


def _scanned_task(setup: Setup) -> TakesScanners:
    if not isinstance(setup.task, TakesScanners):
        raise ValueError(f"a scanner cannot do the {setup.task.name} task")
    return setup.task


class ScannerSystem(ShellSystem):
    scanner: str
    format: Literal["auto", "sarif", "simple", "semgrep", "gitlab"] = "auto"
    cwe_map: str | None = None

    @property
    def needs_source(self) -> bool:
        return True

    @property
    def reads_prompt(self) -> bool:
        return False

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
