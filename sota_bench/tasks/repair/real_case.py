"""A prepared case of a real project, graded by that project's own tests."""

import os
import re
import secrets
import shlex
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from filelock import FileLock

from sota_bench.core.context import Limits
from sota_bench.core.digests import digest
from sota_bench.formats.vul4py import Meta
from sota_bench.runs import sandbox
from sota_bench.storage.repositories import repo_key
from sota_bench.storage.settings import Settings, read_json
from sota_bench.tasks.repair import pytest_run
from sota_bench.tasks.repair.case import DIGEST_VERSION, Hidden, Location, RepairCase
from sota_bench.tasks.repair.environment import Environment, environment_for
from sota_bench.tasks.repair.pytest_run import Tested
from sota_bench.tasks.repair.trees import Changes, File, Folder, difference, fingerprint, write

_CANARY = File(b"def test_it():\n    assert 1 == 2\n")


class Check(Settings):
    """A case's check.json."""

    format_version: Literal[1] = 1
    grader_version: int = 1
    #: The digest of what was checked.
    inputs: str = ""
    status: Literal["OK", "NON_ORACLE", "UNEXPECTED", "INFRA_BROKEN", "TIMEOUT"] = "OK"
    reason: str = ""
    baseline: list[str] = []
    #: Each with its status before the fix.
    security: dict[str, str] = {}
    guards: list[str] = []
    #: The tests that are not required, and why.
    left_out: dict[str, str] = {}
    #: The case's row of scan_report.tsv.
    scan: dict[str, str | int | None] = {}


@contextmanager
def _fresh_copy(environment: Environment, scratch: Path, limits: Limits) -> Iterator[Path]:
    """Without mounts, copies have to take turns at the place that the environment imports."""
    if limits.sandbox:
        yield Path(shutil.copytree(environment.built, scratch / "tree", symlinks=True))
        return
    with FileLock(environment.folder / "tree.lock"):
        sandbox.remove(environment.tree)
        yield Path(shutil.copytree(environment.built, environment.tree, symlinks=True))


def _stamps(root: Path, names: Collection[str]) -> set[tuple[str, int]]:
    """A file's time of last change, which no process can set back."""
    stamps = set()
    for name in names:
        with suppress(OSError):
            stamps.add((name, os.lstat(root / name).st_ctime_ns))
    return stamps


class RealCase(RepairCase):
    def __init__(self, folder: Path) -> None:
        self.id, self._home = folder.name, folder.absolute().parent
        self._meta = meta = read_json(folder / "meta.json", Meta)
        self.group = repo_key(meta.repo_url)
        self._tree = Folder(folder.absolute() / "vulnerable")
        self._tree_digest = fingerprint(self._tree)
        changes = difference(self._tree, Folder(folder / "fixed"))
        self._fixed_tests = {n: file for n, file in changes.items() if self._is_trusted(n)}
        self._fix = {n: file for n, file in changes.items() if n not in self._fixed_tests}
        # The name of a file that the fix adds would give part of it away.
        self.hint = tuple(Location(name) for name in meta.new_code_files if name in self._tree)
        settings = meta.model_dump(
            exclude={"notes", "prepared_from", "prepared_with"}, exclude_defaults=True
        )
        self._inputs = digest([DIGEST_VERSION, self._tree_digest, fingerprint(changes), settings])
        self._require(Check())

    def _require(self, check: Check) -> None:
        self._check, self._grader_version = check, check.grader_version
        self.digest = digest([self._inputs, check.baseline, check.security, check.guards])

    def _is_trusted(self, name: str) -> bool:
        listed = name in self._meta.baseline_test_files or name in self._meta.new_test_files
        return name not in self._meta.new_code_files and (listed or super()._is_trusted(name))

    def _private(self) -> list[Path]:
        return [self._home, *map(Path, self._meta.prepared_with)]

    def _environment(self) -> Environment:
        return environment_for(self._tree, self._tree_digest, self._meta)

    def _importable(self) -> Collection[str]:
        return self._environment().importable

    def _pytest(self, changes: Changes, base: str, files: list[str], limits: Limits) -> Tested:
        environment = self._environment()
        with (
            sandbox.scratch_folder() as scratch,
            _fresh_copy(environment, scratch, limits) as copy,
        ):
            write(changes, copy)
            if not (files := [name for name in files if (copy / name).exists()]):
                return Tested(started=True)
            # A test that must fail shows up code that makes pytest pass everything.
            canary = os.path.join(os.path.dirname(files[-1]), f"test_{secrets.token_hex(6)}.py")
            write({canary: _CANARY}, copy)
            watched = [*files, *(name for name in self._tree if name.endswith("conftest.py"))]
            stamps = _stamps(copy, watched)
            pytest = re.sub(r"^\s*py\.?test\b", "python -m pytest", base)
            pytest += " " + shlex.join([*pytest_run.OPTIONS, *files, canary])
            variables = pytest_run.install_plugin(scratch, limits)
            variables |= sandbox.bare_environment(environment.venv / "bin/python", scratch, limits)
            script = scratch / "tools" / "run.sh"
            script.write_bytes(os.fsencode("\n".join(["set -e", *self._meta.build_cmds, pytest])))
            line = sandbox.confined(
                shlex.join(["exec", "/bin/sh", str(script)]),
                limits,
                scratch,
                cwd=environment.tree,
                readable=[
                    *(environment.venv, scratch / "tools"),
                    *sandbox.python_folders(environment.prefix),
                ],
                writable={environment.tree: copy, scratch / "report": scratch / "report"},
                hidden=[self._home],
            )
            tested = pytest_run.run_tests(f"exec {line}", scratch, variables, limits)
            rewritten = sorted(stamps - _stamps(copy, watched))
        meddling = f"{rewritten[0][0]} was changed while the tests ran" if rewritten else ""
        if any(test.startswith(canary) for test in tested.having("passed")):
            meddling = "a test that must fail was reported as passed"
        own = [test for test in tested.statuses if not test.startswith(canary)]
        return replace(tested.of(own), meddling=meddling)

    def _run_baseline(self, changes: Changes, limits: Limits) -> Tested:
        meta = self._meta
        return self._pytest(
            changes, meta.functional_test_cmd_base, meta.baseline_test_files, limits
        )

    def _run_security(self, changes: Changes, limits: Limits) -> Tested:
        meta, both = self._meta, {**changes, **self._fixed_tests}
        return self._pytest(both, meta.exploit_test_cmd_base, meta.new_test_files, limits)

    def _baseline(self, changes: Changes, limits: Limits) -> Tested:
        tested = self._run_baseline(changes, limits)
        # The patch is to blame only if pytest does start without it.
        if not (tested.started or tested.timed_out or self._run_baseline({}, limits).started):
            folder = self._environment().folder
            raise ValueError(f"pytest does not start; delete {folder}: {tested.output[-300:]}")
        return tested.of(self._check.baseline)

    def _all_tests(self, changes: Changes, limits: Limits) -> tuple[Tested, Hidden | None]:
        if (baseline := self._baseline(changes, limits)).timed_out:
            return baseline, None
        tested, security = self._run_security(changes, limits), self._check.security
        hanging = [test for test, before in security.items() if before == "timeout"]
        return baseline, Hidden(tested.of(security), tested.of(self._check.guards), hanging)
