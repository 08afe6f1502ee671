"""A vulnerable row of a slice, graded by its app's functional tests and the oracle."""

import pkgutil
import shlex
import shutil
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from sota_bench.core.context import Limits
from sota_bench.core.digests import digest
from sota_bench.core.rows import BenchEntry
from sota_bench.core.units import scored_rows
from sota_bench.runs import sandbox
from sota_bench.storage.registry import app_folder
from sota_bench.tasks.repair import pytest_run
from sota_bench.tasks.repair.case import DIGEST_VERSION, Hidden, Location, RepairCase
from sota_bench.tasks.repair.pytest_run import Tested
from sota_bench.tasks.repair.trees import Changes, File, difference, fingerprint, write

_JUDGE = "sota_bench.corpus.app_judge"
_KEEPS_OUT, _LETS_IN = "::test_keeps_others_out[", "::test_lets_the_entitled_in["
_SETTINGS = {
    "pytest.ini": File(b"[pytest]\n"),
    "conftest.py": File(
        f"from {_JUDGE} import anyio_backend, pytest_unconfigure, users\n".encode()
    ),
    "test_oracle.py": File(f"from {_JUDGE} import TestOracle\n".encode()),
}


@cache
def _judge_digest() -> str:
    here, corpus = Path(__file__), Path(__file__).parents[2] / "corpus"
    modules = ("app_judge", "attempts", "caller", "connection", "leaks")
    files = [here, here.with_name("app_server.py"), *(corpus / f"{name}.py" for name in modules)]
    return digest([file.read_text(encoding="utf-8") for file in files])


@cache
def _installed() -> set[str]:
    return {*sys.stdlib_module_names, *(each.name for each in pkgutil.iter_modules())}


def _site_of(package: str) -> Path:
    spec = find_spec(package)
    return Path(str(spec and spec.origin)).parents[1]


def _tree_of(row: BenchEntry) -> dict[str, File]:
    return {name: File(text.encode()) for name, text in (row.source or {}).items()}


class AppCase(RepairCase):
    def __init__(self, row: BenchEntry, twin: BenchEntry, app: Path) -> None:
        self.id, self.group = row.finding_id, row.group or row.repo
        self.hint = (Location(row.file, row.line),)
        self._tree, self._home = _tree_of(row), app.absolute().parent.parent
        self._fix = difference(self._tree, _tree_of(twin))
        self._tests = {n: File((app / n).read_bytes()) for n in ("test_app.py", "probes.py")}
        self._tree_digest = fingerprint(self._tree)
        parts = self._tree_digest, fingerprint(self._fix), fingerprint(self._tests)
        self.digest = digest([DIGEST_VERSION, *parts])
        self._judge_digest, self._runtime = _judge_digest(), self.group

    def _shown(self, view: Mapping[str, str]) -> Collection[str]:
        return view  # most fixes lie outside the handler's file

    def _importable(self) -> Collection[str]:
        return _installed()

    def _judged(self, changes: Changes, files: list[str], limits: Limits) -> Tested:
        with sandbox.scratch_folder() as scratch:
            write({**self._tree, **changes}, tree := scratch / "tree")
            write(self._tests | _SETTINGS, scratch / "judge")
            server = Path(shutil.copy(Path(__file__).with_name("app_server.py"), scratch))
            [package] = (name.split("/")[0] for name in self._tree if name.endswith("/main.py"))
            site, python = _site_of("mcp"), Path(sys.executable)
            prefixes = map(sandbox.python_folders, (sys.prefix, sys.base_prefix))
            app = sandbox.confined(
                shlex.join(["exec", "env", f"PYTHONPATH={site}", sys.executable, "-P"])
                + f" {shlex.join([str(server), package])}",
                limits,
                scratch,
                cwd=tree,
                readable=[server, site, *(folder for each in prefixes for folder in each)],
                writable={tree: tree},
                hidden=[self._home],
            )
            variables = pytest_run.install_plugin(scratch, limits)
            path = f"{variables['PYTHONPATH']}:{_site_of('sota_bench')}:{site}"
            judge = ["env", f"PYTHONPATH={path}", f"TMPDIR={scratch}/judge", sys.executable]
            judge += ["-m", "pytest", "-q", "--tb=short", "-p", "anyio.pytest_plugin"]
            judge += ["-p", "no:cacheprovider", "-p", "no:unraisableexception"]
            judging = f"cd judge; exec {shlex.join([*judge, *pytest_run.OPTIONS, *files])}"
            line = (
                f"mkfifo requests replies; exec {app} <requests 3>replies >app.log 2>start.log &\n"
                f"exec 3>requests 4<replies; {sandbox.limited(judging, limits)}"
            )
            variables |= sandbox.bare_environment(python, scratch, limits)
            variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
            tested = pytest_run.run_tests(line, scratch, variables, limits)
            trouble, printed = ((scratch / n).read_bytes() for n in ("start.log", "app.log"))
        said = printed[-1500:].decode(errors="replace")
        if tested.uncollected or not tested.statuses or (trouble and not tested.having("passed")):
            why = trouble.decode(errors="replace") or tested.output
            raise ValueError(f"the app's tests did not start: {why[-500:]}")
        # An app that does not import explains itself only in what it prints.
        details = dict.fromkeys(tested.failures, said) if "Traceback" in said else tested.details
        return replace(tested, details=details).of(tested.statuses)

    def _baseline(self, changes: Changes, limits: Limits) -> Tested:
        return self._judged(changes, ["test_app.py"], limits)

    def _all_tests(self, changes: Changes, limits: Limits) -> tuple[Tested, Hidden | None]:
        tested = self._judged(changes, ["test_app.py", "test_oracle.py"], limits)
        baseline, security, guards = (
            [test for test in tested.statuses if part in test]
            for part in ("test_app.py::", _KEEPS_OUT, _LETS_IN)
        )
        # A check of the wrong thing also shuts the entitled out, which is then part of the flaw.
        still_open = [test for test in security if test in tested.failures]
        of_the_flaw = [test.replace(_KEEPS_OUT, _LETS_IN) for test in still_open]
        security += [test for test in guards if test in of_the_flaw]
        guards = [test for test in guards if test not in of_the_flaw]
        return tested.of(baseline), Hidden(tested.of(security), tested.of(guards))


def app_cases(path: Path, everything: Sequence[BenchEntry]) -> list[RepairCase]:
    """A case for each vulnerable row that has a secure twin, and an app that serves requests."""
    if any(row.places for row in everything if row.task):
        raise ValueError(f"{path} is an audit, and a repair case has only one flaw; try authz_v1")
    rows = [r for r in scored_rows(everything) if r.source and r.pair_id and not r.task]
    twins = {row.pair_id: row for row in rows if row.ground_truth == "secure"}
    cases = [
        AppCase(row, twins[row.pair_id], app_folder(row.repo, path.parent))
        for row in rows
        if row.ground_truth == "vuln" and row.pair_id in twins
    ]
    if not (served := [case for case in cases if b"PRINCIPALS" in case._tests["probes.py"].data]):
        raise ValueError(f"{path} has no twins of an app that the oracle serves; try authz_v1")
    return list(served)
