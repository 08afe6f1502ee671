"""One run of one system: the only way to the runner."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sota_bench.core.targets import Target
from sota_bench.runs.allowance import Allowance
from sota_bench.runs.errors import StopError
from sota_bench.runs.fingerprint import Fingerprint, watching
from sota_bench.runs.journal import Journal, Writer, appending, read_journal
from sota_bench.runs.keys import redacted
from sota_bench.runs.runner import Calls, run
from sota_bench.storage.files import write_atomically


class Earlier(NamedTuple):
    """Marks a run that was made under conditions that no longer hold. It is never continued."""

    #: How they differed, as it reads after "was made with".
    conditions: str
    #: The file that records which of today's fingerprints the run is used for.
    marker: Path
    fingerprint: str


@dataclass(frozen=True)
class Job:
    """The questions of one run, and the journal that holds its answers.

    `targets` are by row, and rows may share one. `header` names the system, slice and repeat.
    """

    journal: Path
    header: Mapping[str, Any]
    targets: Mapping[str, Target]
    calls: Callable[[], AbstractContextManager[Calls]]
    fingerprint: Fingerprint | None = None
    #: For messages, where the system's own name would not tell it from others.
    shown_as: str = ""
    #: Holds the system to a budget, given what the journal says that it took before.
    allowance: Callable[[Journal], Allowance] | None = None
    earlier: Earlier | None = None

    @property
    def title(self) -> str:
        return f"{self.shown_as or self.header['system']} on {self.header['slice']}"

    @property
    def distinct(self) -> list[Target]:
        return list({each.target_id: each for each in self.targets.values()}.values())

    def read(self) -> Journal:
        return read_journal(self.journal)

    def waiting(self, journal: Journal) -> list[Target]:
        if self.earlier:
            return []
        return [each for each in self.distinct if not journal.is_settled(each.target_id)]

    def _warn_of_upgrades(self, journal: Journal, programs: Mapping[str, str]) -> None:
        before = journal.header.get("programs", {})
        if changed := [name for name, now in programs.items() if before.get(name, now) != now]:
            warnings.warn(
                f"the program {', '.join(changed)} has changed since the run in {self.journal} "
                "began, and its answers are still used. For a new run, move that file away",
                stacklevel=3,
            )

    def _ask(self, waiting: list[Target], writer: Writer) -> None:
        title, earlier = f"{self.title}, run {self.header['repeat']}", writer.earlier
        # Targets that failed go last, so that they cannot keep the others from their turn.
        waiting.sort(key=lambda target: target.target_id in earlier.entries)
        with self.calls() as calls, watching(self.fingerprint, calls.jobs or 1) as after_each:
            allowance = self.allowance(earlier) if self.allowance else None
            is_system = self.fingerprint is not None
            run(calls, waiting, writer, title, after_each, is_system=is_system, allowance=allowance)

    def do(self) -> Journal:
        """Ask for what the journal lacks, and return it. The system is loaded only if needed."""
        if self.earlier:
            write_atomically(self.earlier.marker, self.earlier.fingerprint)
            return self.read()
        programs = self.fingerprint.programs if self.fingerprint else {}
        with appending(self.journal, {**self.header, "programs": programs}) as writer:
            self._warn_of_upgrades(writer.earlier, programs)
            if not (waiting := self.waiting(writer.earlier)):
                return writer.earlier
            try:
                self._ask(waiting, writer)
            except StopError as stop:  # it is printed, and does not pass the journal
                raise StopError(redacted(str(stop))) from None
        return self.read()
