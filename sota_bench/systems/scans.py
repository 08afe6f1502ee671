"""Running a program that prints findings in a checkout of a target."""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import KW_ONLY, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from sota_bench.core.targets import Target
from sota_bench.formats.scanner_fields import Scan
from sota_bench.formats.scanner_output import check_scan, read_scan
from sota_bench.runs.commands import Finished, run_command
from sota_bench.runs.errors import StopError
from sota_bench.runs.runner import Calls
from sota_bench.storage.checkout import Checkout, Version, version_of
from sota_bench.storage.git import FilesAt, has_commit, outside_git
from sota_bench.storage.history import check_out, copy_history
from sota_bench.storage.packs import LazyPack, unpacked
from sota_bench.storage.repositories import Repositories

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


@dataclass(eq=False)
class Scanner:
    """A scanner's command, which is called with a target and returns the scan of its tree.

    Inside `with`, checkouts are reused from call to call. Otherwise each call removes its own.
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

    def __post_init__(self) -> None:
        self._idle: list[Checkout] = []
        self._busy: set[Checkout] = set()
        self._changed, self._reusing = threading.Condition(), False

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def __enter__(self) -> Self:
        self._reusing = True
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._reusing = False
            try:
                # Calls that the runner dropped are being killed.
                self._changed.wait_for(lambda: not self._busy, timeout=5)
            finally:
                for tree in (*self._idle, *self._busy):
                    tree.remove()
                self._idle.clear()

    @contextmanager
    def _tree(self) -> Iterator[Checkout]:
        with self._changed:
            self._busy.add(tree := self._idle.pop() if self._idle else Checkout())
        try:
            yield tree
        finally:
            with self._changed:
                if self._reusing:
                    self._idle.append(tree)
                else:
                    tree.remove()
                self._busy.remove(tree)
                self._changed.notify_all()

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

    def packed(self, target: Target) -> Target:
        """Pack the commit into the target, since another machine cannot read the user's clone."""
        seen = target.input
        clone = self.repositories.clone_of(seen["repo"]) if "commit" in seen else None
        if not (clone and has_commit(clone, seen["commit"])):
            return target
        pack = LazyPack(clone, seen["commit"], bool(self.baseline_command))
        return Target(target.target_id, seen | {"pack": pack})

    @contextmanager
    def calls(self, jobs: int, executor: Executor | None) -> Iterator[Calls]:
        with self:
            yield Calls(lambda _: self, jobs, None, executor, self.packed if executor else None)

    def __call__(self, target: Target) -> dict[str, Any]:
        with self._tree() as tree:
            root, version = self._prepare(tree, target.input)
            done = self._run("scan", root, target.input)
            if done.timed_out:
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
