"""What some tasks can do beyond `Task`.

A task has a capability if it has all the members of that protocol. Callers ask with `isinstance`,
which is slow for a protocol, so they do not ask once for each row.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import pandas as pd

from sota_bench.core.metrics import Metrics
from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.core.targets import Target
from sota_bench.core.task import Ask, Context, RowOf, Task
from sota_bench.findings import Finding

#: Makes a right answer wrong, or returns None to leave it out.
InjectedError = Callable[[Prediction], Prediction | None]


@runtime_checkable
class TakesSettings(Protocol):
    """A slice's registration can change how the task asks and grades."""

    def registered(self, registration: Mapping[str, Any]) -> Task:
        """A copy of the task with these settings."""


@runtime_checkable
class OpensSlices(Protocol):
    """The task has work to do when a slice is opened, such as deriving rows from the file's."""

    def open(
        self, path: Path, rows: Sequence[BenchEntry], workspace: Path
    ) -> tuple[Task, Sequence[BenchEntry]]:
        """The task for this slice, and the rows to use. Raises `ValueError` if they do not fit."""


@runtime_checkable
class ChecksRows(Protocol):
    """The task adds its own checks to the validation of a slice."""

    def problems(self, rows: Sequence[BenchEntry]) -> Iterable[str]:
        """A sentence for each fault that the schema of a row does not catch."""


@runtime_checkable
class LabelsByRule(Protocol):
    """Rules decide a row's true label, so verifying it runs no code."""

    def label_by_rule(self, row: BenchEntry) -> tuple[Any, str]:
        """The row's true label, and the reason for it."""


@runtime_checkable
class Classifies(Protocol):
    """An answer is a label, vulnerable or secure.

    So a system can guess, and the effect of correcting a row's label can be computed.
    """

    def guesses(self, rows: pd.DataFrame, row_of: RowOf) -> dict[str, pd.DataFrame]:
        """For each way of guessing, the rows' lines with their expected events. Each is a floor."""


@runtime_checkable
class ListsFlaws(Protocol):
    """Each row is one known flaw of a source tree, and one reply answers all rows of that tree.

    Reports do not quote the replies, since a finding may be a flaw that nobody has disclosed.
    """

    def unshown(self, rows: Sequence[BenchEntry]) -> list[BenchEntry]:
        """The rows that nobody could get right from the files that `Task.show` gives."""

    def unmatched(
        self, rows: Sequence[BenchEntry], answers: Mapping[str, Any], context: Context
    ) -> Iterable[tuple[BenchEntry, Finding]]:
        """The findings that match no row, each with the first row of its tree."""


@runtime_checkable
class TakesScanners(Protocol):
    """A scanner's findings can answer the task."""

    def read_findings(self, row: BenchEntry, findings: Sequence[Finding]) -> Any:
        """As `Task.read`, but from all that a scanner found in the row's tree."""


@runtime_checkable
class ExplainsMisses(Protocol):
    """Grading leaves `remarks` on predictions, which tell why findings earned nothing."""

    def explanation(self, rows: Sequence[BenchEntry], runs: list[list[Prediction]]) -> list[str]:
        """Sentences for the report on one system's runs."""


@runtime_checkable
class HasCaseFolders(Protocol):
    """Each row is a case with a folder of its own, and so is each recorded answer."""

    def owns(self, folder: Path) -> bool:
        """Whether the folder holds cases of this task."""

    def identity(self, row: BenchEntry, target: Target) -> Target:
        """A target whose id changes whenever the case changes in a way that affects grading."""

    def stored_answers(self, path: Path) -> dict[str, Any]:
        """The recorded answers in a folder, by row."""


@runtime_checkable
class RunsCode(Protocol):
    """Grading runs the answer's code in a sandbox. That is slow, so `sota-bench run` skips it."""

    def prepare(self, context: Context) -> None:
        """Raise an error, before any call is paid for, if this machine cannot grade."""

    def command(
        self, line: str, variables: Mapping[str, str], seconds: float | None, context: Context
    ) -> Ask:
        """A function that answers a question by running a shell command in the sandbox."""


@runtime_checkable
class HasCaveats(Protocol):
    """The scores of the floors can reveal a weakness of the slice."""

    def caveats(self, floors: Mapping[str, Metrics]) -> Iterable[str]:
        """Sentences for the report, given each floor's scores."""


@runtime_checkable
class HasAnswerKey(Protocol):
    """A gate can test itself: the key has to pass, and the key with errors has to fail."""

    @property
    def injected_errors(self) -> Mapping[str, InjectedError]:
        """The errors to try, by name."""

    def key(self, row: BenchEntry) -> Prediction:
        """The perfect answer."""
