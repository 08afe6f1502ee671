"""A prepared case of a real project, graded by that project's own tests."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from filelock import FileLock

from sota_bench.core.context import Limits
from sota_bench.core.digests import digest
from sota_bench.formats.vul4py import Meta, RecordedTests
from sota_bench.runs import sandbox
from sota_bench.runs.commands import run_command
from sota_bench.storage.repositories import repo_key
from sota_bench.storage.scratch import remove
from sota_bench.storage.settings import Settings, read_json, validated
from sota_bench.tasks.repair import pytest_run
from sota_bench.tasks.repair.canaries import NOT_RUN, Canaries
from sota_bench.tasks.repair.case import (
    DIGEST_VERSION,
    GRADER_VERSION,
    Hidden,
    Location,
    RepairCase,
)
from sota_bench.tasks.repair.environment import (
    QUICK_COMPILING,
    Environment,
    environment_for,
    has_older,
    portable,
)
from sota_bench.tasks.repair.identities import by_recorded_id, new_names, short_id
from sota_bench.tasks.repair.pytest_run import Tested
from sota_bench.tasks.repair.trees import Changes, File, Folder, difference, fingerprint, write

_PYTEST = re.compile(r"^\s*(python3? -m )?py\.?test\b")
#: Our plugin comes first, before anything could import patched code.
_START = (
    f"import {pytest_run.PLUGIN}, runpy; "
    "runpy.run_module('pytest', run_name='__main__', alter_sys=True)"
)
#: Plugins that would measure coverage, or run the tests in other processes or another order.
_TURNED_OFF = {"pytest_cov": "--no-cov", "xdist": "-n0", "pytest_randomly": "-pno:randomly"}
_COMPILED = re.compile(r".*\.(c|cc|cpp|cxx|h|hpp|pyx|pxd|pxi)")
_Run = Callable[[Changes, Limits], Tested]


class Check(Settings):
    """A case's check.json."""

    format_version: Literal[1, 2] = 1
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
    #: How many of a registered case's recorded tests are among those.
    lost: int = 0
    #: What is done to pytest without any patch, or by the fix. None before grader version 2.
    signs: list[str] | None = None
    #: The case's row of scan_report.tsv.
    scan: dict[str, str | int | None] = {}

    @classmethod
    def as_recorded(cls, tests: RecordedTests, inputs: str) -> Self:
        digests = {
            key: text.split() for key, text in tests.model_dump(exclude={"security"}).items()
        }
        version = {"format_version": 2, "grader_version": GRADER_VERSION}
        return validated(cls, digests | version | {"inputs": inputs, "security": tests.security})


@contextmanager
def _fresh_copy(environment: Environment, scratch: Path, limits: Limits) -> Iterator[Path]:
    """Without mounts, copies have to take turns at the place that the environment imports."""
    if limits.sandbox:
        yield Path(shutil.copytree(environment.built, scratch / "tree", symlinks=True))
        return
    with FileLock(environment.folder / "tree.lock"):
        remove(environment.tree)
        yield Path(shutil.copytree(environment.built, environment.tree, symlinks=True))


def _stamps(root: Path, names: Collection[str]) -> set[tuple[str, int]]:
    """A file's time of last change, which no process can set back."""
    stamps = set()
    for name in names:
        with suppress(OSError):
            stamps.add((name, os.lstat(root / name).st_ctime_ns))
    return stamps


def _add_canaries(root: Path, files: list[str]) -> tuple[Canaries, list[str]]:
    """Returns the canaries, and the test modules that now hold them."""
    paths = [path for name in files for path in (root / name, *(root / name).rglob("test*.py"))]
    modules = {str(p.relative_to(root)): p for p in paths if p.suffix == ".py" and p.is_file()}
    canaries = Canaries({name: path.read_text("latin-1") for name, path in modules.items()})
    for name, addition in canaries.additions.items():
        write({name: File(modules[name].read_bytes() + addition.encode())}, root)
    return canaries, list(modules)


def _pytest_line(base: str, files: list[str], environment: Environment) -> str:
    options = [flag for name, flag in _TURNED_OFF.items() if name in environment.importable]
    options += pytest_run.OPTIONS
    if has_older(environment.packages, "pytest", "3.5"):
        options.remove("--rootdir=.")
    start = _PYTEST.sub(shlex.join(["python", "-c", _START]), base)
    return f"{start} {shlex.join([*options, '--tb=short', *files])}"


class RealCase(RepairCase):
    def __init__(self, folder: Path, check: Check | None = None) -> None:
        self.id = self._runtime = folder.name
        self._home = folder.absolute().parent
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
        self._check = check = check or Check()
        self._grader_version = check.grader_version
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

    def _confined(self, script: str, scratch: Path, copy: Path, limits: Limits) -> str:
        environment = self._environment()
        return "exec " + sandbox.confined(
            script,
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

    def _sources(self, changes: Changes) -> Changes:
        """The changes that reach the tests only through a compiler."""
        sources = {name: file for name, file in changes.items() if _COMPILED.fullmatch(name)}
        builds = sources and "setup.py" in self._tree and not self._meta.build_cmds
        return sources if builds and any(self._environment().built.rglob("*.so")) else {}

    def _pytest(self, changes: Changes, base: str, files: list[str], limits: Limits) -> Tested:
        environment = self._environment()
        with (
            sandbox.scratch_folder() as scratch,
            _fresh_copy(environment, scratch, limits) as copy,
        ):
            variables = pytest_run.install_plugin(scratch, limits) | QUICK_COMPILING
            variables |= sandbox.bare_environment(environment.venv / "bin/python", scratch, limits)
            # Compiled before the rest is written, so that no patched code runs before pytest.
            if sources := self._sources(changes):
                write(sources, copy)
                line = self._confined("python setup.py build_ext -if", scratch, copy, limits)
                done = run_command(line, cwd=scratch, env=variables, timeout=limits.seconds)
                if done.status:
                    said = done.output[-3000:].decode(errors="replace") + done.errors
                    return Tested(output=said, timed_out=done.timed_out)
            write(changes, copy)
            if not (files := [name for name in files if (copy / name).exists()]):
                return Tested(started=True)
            canaries, modules = _add_canaries(copy, files)
            watched = [*modules, *(name for name in self._tree if name.endswith("conftest.py"))]
            stamps = _stamps(copy, watched)
            lines = ["set -e", *self._meta.build_cmds, _pytest_line(base, files, environment)]
            (script := scratch / "tools" / "run.sh").write_bytes(os.fsencode("\n".join(lines)))
            line = self._confined(
                shlex.join(["exec", "/bin/sh", str(script)]), scratch, copy, limits
            )
            tested = canaries.judged(pytest_run.run_tests(line, scratch, variables, limits))
            if rewritten := sorted(stamps - _stamps(copy, watched)):
                return replace(
                    tested, tampering=f"{rewritten[0][0]} was changed while the tests ran"
                )
        return tested.renamed(portable)  # a parameter may be the full path of a file

    def _admitted_fix(self) -> Changes:
        """The true fix, applied as any patch is. So `check` also shows that patches take effect."""
        return self._admitted(self.true_fix())[0]

    def _run_baseline(self, changes: Changes, limits: Limits) -> Tested:
        command, files = self._meta.functional_test_cmd_base, self._meta.baseline_test_files
        return self._pytest(changes, command, files, limits)

    def _run_security(self, changes: Changes, limits: Limits) -> Tested:
        command, files = self._meta.exploit_test_cmd_base, self._meta.new_test_files
        return self._pytest({**changes, **self._fixed_tests}, command, files, limits)

    def _required(
        self, tests: list[str], run: _Run, changes: Changes, limits: Limits
    ) -> tuple[Tested, dict[str, str]]:
        """Run and keep only the required tests. It also returns the id that each has today."""
        tested = run(changes, limits)
        # A record holds short ids, and an old check holds full paths.
        whole = by_recorded_id(tested.statuses) if self._meta.recorded_tests else {}
        ids = {test: whole.get(test, portable(test)) for test in tests}
        renamed = new_names([*ids.values()], tested, lambda: run(self._admitted_fix(), limits))
        ids = {test: renamed.get(name, name) for test, name in ids.items()}
        tested, honest = tested.of(ids.values()), self._check.signs
        # Whatever was done to pytest that the check did not see is the patch's doing.
        signs = {s for s in tested.signs if honest is not None and not {s, short_id(s)} & {*honest}}
        if tested.timed_out or tested.having("absent", "unfinished"):
            signs.discard(NOT_RUN)  # the run was cut short, which is no fix anyway
        return replace(tested, tampering=tested.tampering or min(signs, default="")), ids

    def _baseline(self, changes: Changes, limits: Limits) -> Tested:
        tested, _ = self._required(self._check.baseline, self._run_baseline, changes, limits)
        # The patch is to blame only if pytest does start without it.
        if not (tested.started or tested.timed_out or self._run_baseline({}, limits).started):
            folder = self._environment().folder
            raise ValueError(f"pytest does not start; delete {folder}: {tested.output[-300:]}")
        return tested

    def _all_tests(self, changes: Changes, limits: Limits) -> tuple[Tested, Hidden | None]:
        if (baseline := self._baseline(changes, limits)).timed_out or baseline.tampering:
            return baseline, None
        security, guards = self._check.security, self._check.guards
        tested, ids = self._required([*security, *guards], self._run_security, changes, limits)
        hanging = [ids[test] for test, before in security.items() if before == "timeout"]
        parts = [tested.of(ids[test] for test in tests) for tests in (security, guards)]
        return baseline, Hidden(parts[0], parts[1], hanging)
