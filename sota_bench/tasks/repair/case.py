"""What every kind of repair case offers, and what comes of grading a patch."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from sota_bench.core.context import Limits
from sota_bench.core.rows import PatchOutcome
from sota_bench.tasks.repair.patches import changes_of, diff_of
from sota_bench.tasks.repair.pytest_run import PLUGIN, Tested
from sota_bench.tasks.repair.trees import LINK, Changes, Tree
from sota_bench.tasks.repair.trust import is_trusted, shadows

#: Raise it when the same patch could be graded otherwise, so that stored patches are graded again.
GRADER_VERSION = 2
#: Part of every case's digest. Never raise it, or all stored answers would be paid for again.
DIGEST_VERSION = 1
_ADVISORY = re.compile(r"[A-Za-z]{2,}-\w+-[\w-]+")
_WITHHELD = "ADVISORY-ID-WITHHELD"


class Location(NamedTuple):
    file: str
    line: int | None = None


@dataclass(frozen=True)
class Evaluation:
    """`reason` and `log` may quote the security tests: never show them to a system."""

    outcome: PatchOutcome
    reason: str
    log: str = field(default="", repr=False)
    #: The tests and test configuration whose changes were undone.
    restored: list[str] = field(default_factory=list)
    #: How many required tests had each status. None if they were not run.
    baseline: dict[str, int] | None = None
    security: dict[str, int] | None = None
    seconds: float = field(default=0, compare=False)


class Hidden(NamedTuple):
    """The tests that no system sees."""

    security: Tested
    #: The fix's other tests, which only show that nothing else broke.
    guards: Tested
    #: The security tests that the flaw itself makes run out of time.
    hanging: Collection[str] = ()


class RepairCase(ABC):
    """A vulnerable tree, and the tests that tell whether a patch fixes it."""

    #: It may name the advisory, so it is not for a system's eyes.
    id: str
    #: The repository or app. Cases of one group are not independent.
    group: str
    #: Where the flaw is.
    hint: tuple[Location, ...]
    #: Of everything in the case that decides a grade.
    digest: str
    #: The version under which its grades are stored.
    _grader_version = GRADER_VERSION
    #: Of our own code that judges it, if it has no tests of its own.
    _judge_digest = ""
    #: Cases that run on the same packages and tests have the same one.
    _runtime: str
    _tree: Tree
    _tree_digest: str
    _fix: Changes
    _home: Path

    def view(self) -> dict[str, str]:
        """The vulnerable tree's text files by path, as a system may see them."""
        texts = {}
        for name, (data, mode) in self._tree.items():
            if mode != LINK and b"\0" not in data and self._blinded(name) == name:
                with suppress(UnicodeDecodeError):
                    texts[name] = self._blinded(data.decode())
        return texts

    def _shown(self, view: Mapping[str, str]) -> Collection[str]:
        """The files that go into a prompt."""
        return [place.file for place in self.hint if place.file in view]

    def _private(self) -> list[Path]:
        """The folders that hold its fix and its hidden tests."""
        return [self._home]

    def true_fix(self) -> str:
        """The real fix as a diff, without its changes to tests and their configuration."""
        return diff_of(self._fix, self._tree)

    def _blinded(self, text: str) -> str:
        if not _ADVISORY.fullmatch(self.id):
            return text
        pattern = self.id.replace("-", "[-_]")
        return re.sub(rf"{pattern}(?!\d)", _WITHHELD, text, flags=re.IGNORECASE)

    def _is_trusted(self, name: str) -> bool:
        return is_trusted(name, self._tree)

    def _admitted(self, patch: str) -> tuple[Changes, list[str]]:
        """The changes that a patch may make, and the names of the files that it may not change."""
        changes = changes_of(patch.replace(_WITHHELD, self.id), self._tree)
        restored = shadows(changes, self._tree, {PLUGIN, *self._importable()})
        restored.update(filter(self._is_trusted, changes))
        return {name: changes[name] for name in changes.keys() - restored}, sorted(restored)

    @abstractmethod
    def _importable(self) -> Collection[str]:
        """The top-level modules in the tests' environment."""

    @abstractmethod
    def _baseline(self, changes: Changes, limits: Limits) -> Tested:
        """The required baseline tests, run where nothing of the hidden ones can be reached."""

    @abstractmethod
    def _all_tests(self, changes: Changes, limits: Limits) -> tuple[Tested, Hidden | None]:
        """The baseline, and the hidden tests unless it used up the time or was tampered with."""

    def __deepcopy__(self, memo: Mapping[int, Any]) -> Self:
        return self  # the runner copies each target, and a tree can be large

    def __repr__(self) -> str:
        return f"<Case {self.id} of {self.group}>"


class Patch(NamedTuple):
    """A reply that holds a diff, and the case that it is for."""

    case: RepairCase
    text: str
