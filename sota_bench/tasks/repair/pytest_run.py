"""Running pytest, and learning what became of each test without believing its exit status."""

import json
import secrets
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from itertools import takewhile
from pathlib import Path
from typing import Self

from sota_bench.core.context import Limits
from sota_bench.runs.commands import run_command

PLUGIN = "_sota_bench_report"
OPTIONS = ("-p", PLUGIN, "--rootdir=.", "--maxfail=0", "--continue-on-collection-errors")
#: A test's status is the last of these that was reported for it.
_STATUSES = ("absent", "unfinished", "passed", "skipped", "error", "failed", "timeout")
_MOST_REPORT = 64 << 20


@dataclass(frozen=True)
class Tested:
    statuses: Mapping[str, str] = field(default_factory=dict)
    details: Mapping[str, str] = field(default_factory=dict)
    #: The files that could not be imported, and why.
    uncollected: Mapping[str, str] = field(default_factory=dict)
    output: str = ""
    started: bool = False
    timed_out: bool = False
    #: How the patched code interfered with the run, if it was seen to.
    tampering: str = ""
    #: The changes that were made to pytest. Honest plugins and tests make many of them.
    signs: frozenset[str] = frozenset()

    def of(self, tests: Iterable[str]) -> Self:
        """The run with exactly these tests. Those that the time limit cut off have timed out."""
        cut = dict.fromkeys(("absent", "unfinished"), "timeout") if self.timed_out else {}
        statuses = {test: self.statuses.get(test, "absent") for test in tests}
        return replace(self, statuses={test: cut.get(s, s) for test, s in statuses.items()})

    def renamed(self, name: Callable[[str], str]) -> Self:
        statuses = {name(test): status for test, status in self.statuses.items()}
        details = {name(test): detail for test, detail in self.details.items()}
        return replace(self, statuses=statuses, details=details)

    def having(self, *statuses: str) -> list[str]:
        return [test for test, status in self.statuses.items() if status in statuses]

    @property
    def failures(self) -> dict[str, str]:
        return {test: status for test, status in self.statuses.items() if status != "passed"}

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(self.statuses.values()))

    @property
    def log(self) -> str:
        lines = [", ".join(f"{n} {status}" for status, n in self.counts.items()) or "no test ran"]
        for test, status in list(self.failures.items())[:4]:
            lines += [f"{status}: {test[:300]}", self.details.get(test, "")]
        if not self.statuses or self.having("absent", "unfinished"):
            lines.append(self.output)
        return "\n".join(filter(None, [self.tampering, *lines]))


def install_plugin(scratch: Path, limits: Limits) -> dict[str, str]:
    """Copy it to `scratch/tools`, and return the variables that make it write `scratch/report`."""
    (tools := scratch / "tools").mkdir()
    shutil.copy(Path(__file__).with_name("report_plugin.py"), tools / f"{PLUGIN}.py")
    (scratch / "report").write_text(secrets.token_hex())  # the key, which the plugin takes out
    return {
        "PYTHONPATH": str(tools),
        "SOTA_BENCH_REPORT": str(scratch / "report"),
        "SOTA_BENCH_TEST_SECONDS": str(limits.test_seconds),
    }


def _is_signed(number: int, line: bytes, key: bytes) -> bool:
    signature, _, text = line.partition(b" ")
    return signature == blake2b(b"%d %s" % (number, text), key=key).hexdigest().encode()


def _read(written: bytes, key: bytes) -> Tested:
    """A line that is added, moved, changed or copied from another run has the wrong signature."""
    *lines, _cut_short = written.split(b"\n")
    signed = list(takewhile(lambda each: _is_signed(*each, key), enumerate(lines)))
    statuses: dict[str, str] = {}
    details, uncollected, signs = {}, {}, set()
    for _, line in signed:
        test, status, detail = json.loads(line.partition(b" ")[2])
        if status == "sign":
            signs.add(test)
        elif status == "uncollected":
            uncollected[test] = detail
        elif status in _STATUSES[_STATUSES.index(statuses.get(test, "absent")) :]:
            statuses[test], details[test] = status, detail
    tampering = "the report of the tests was forged" * (len(signed) < len(lines))
    found = Tested(statuses, details, uncollected, started=bool(lines), tampering=tampering)
    return replace(found, signs=frozenset(signs))


def run_tests(line: str, scratch: Path, environment: Mapping[str, str], limits: Limits) -> Tested:
    # Opened first, since the tests could take away the right to read it.
    with (scratch / "report").open("rb", buffering=0) as report:
        key = report.read()
        command = ["/bin/sh", "-s"]  # a line with many files is too long for one argument
        done = run_command(
            command, stdin=line.encode(), cwd=scratch, env=environment, timeout=limits.seconds
        )
        report.seek(0)
        tested = _read(report.read(_MOST_REPORT), key)
    if done.errors and not tested.started:
        raise ValueError(f"the sandbox did not start: {done.exit_summary}")
    output = done.output[-3000:].decode(errors="replace")
    return replace(tested, output=output, timed_out=done.timed_out)
