"""What a task is, and how one is registered and found."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import pandas as pd

from sota_bench.core.context import Limits, Sources
from sota_bench.core.metrics import Metric
from sota_bench.core.rows import Answers, BenchEntry, Prediction, column
from sota_bench.core.table import Events, events_by_line, predictions_in
from sota_bench.core.targets import Target
from sota_bench.core.units import Runs, Unit

Ask = Callable[[Target], Any]
RowOf = Callable[[str], BenchEntry]
#: A way to ask any model: a function of a target, a `ModelAdapter` and its own settings.
Strategy = Callable[..., Any]
#: The events of a row or a twin pair, each with how often it happened.
Tally = tuple[tuple[str, float], ...]


@dataclass(frozen=True, kw_only=True)
class Context:
    """Where a slice is measured, and with which means."""

    workspace: Path = Path()
    slice: str = ""
    sources: Sources | None = None
    #: The folders that could give an answer away to a system.
    private: Sequence[Path] = ()
    limits: Limits = Limits()
    #: For grading that takes time: how much at once, and on which Dask cluster.
    jobs: int | None = None
    scheduler: str | None = None
    #: If false, nothing is run or fetched, and only stored results count.
    call: bool = False
    #: The hosts that a command may reach, if the task runs it in a sandbox.
    hosts: Sequence[str] = ()
    #: Called when such a command ends, with the target's id and the counts of blocked connections.
    record_session: Callable[[str, Mapping[str, int]], None] | None = None
    #: For floors: the known flaws that do not count, such as those before a cutoff.
    left_out: Sequence[BenchEntry] = ()

    def files(self, repo: str, commit: str) -> Mapping[str, str]:
        if self.sources is None:
            raise ValueError(f"the source of {repo} is not available here")
        return self.sources.files(repo, commit)


class Graded(NamedTuple):
    """One run's predictions, and by row why each came out as it did, where the task says."""

    predictions: list[Prediction]
    reasons: Mapping[str, str] = {}


class Assignment(NamedTuple):
    """What an agent is given: a prompt, and the files of the folder in which it works."""

    prompt: str
    files: Mapping[str, str]
    #: The folder is a repository of one commit, so that the agent can look over its own edits.
    tracked: bool = False
    #: Folders that hold this question's answer, in addition to the context's.
    private: Sequence[Path] = ()


class Task(Protocol):
    """One kind of question: what a system sees of a row, and what its reply earns.

    A subclass needs `name`, `metrics`, `target`, `read` and `is_right`. The other members have
    defaults. `sota_bench.core.capabilities` has what only some tasks can do.
    """

    #: What its rows have in their `task` field.
    name: str
    #: By name. The first is primary, unless the slice registers another.
    metrics: Mapping[str, Metric]
    #: The scores that tables show next to the primary metric.
    shown_metrics: Sequence[str] = ()
    #: The built-in ways to ask a model, by name.
    strategies: Mapping[str, Strategy] = {}
    #: A small target. The prompts that strategies and agents get for it go into fingerprints.
    example: Target = Target("", {})
    #: The text of the question, which goes into the fingerprints of all other systems.
    wording: str = ""
    #: The names of the `floors` that take no skill. A winner has to beat them.
    chance_floors: Collection[str] = ()

    # Asking

    def target(self, row: BenchEntry) -> Target:
        """All that a system may see of a row."""

    def question(self, row: BenchEntry, target: Target) -> Target:
        """What the runner asks about. A journal stores the reply under its id."""
        return target

    def show(self, question: Target, context: Context, with_source: bool) -> Target:
        """What a system receives when it is called. Source code is fetched only here."""
        return question

    def assignment(self, question: Target, context: Context) -> Assignment | None:
        """An agent's prompt and files for a question or the `example`, or None if it has none."""
        return None

    def hand_in(self, given: Assignment, withheld: Collection[str], folder: Path, said: Any) -> Any:
        """Make a reply from an agent's folder and its last message.

        `withheld` names the files of the assignment that were kept out of the folder.
        """
        return said

    # Grading

    def read(self, finding_id: str, reply: Any) -> Any:
        """A `Prediction`, or an answer for `evaluate`. Raises `ValueError` if there is none."""

    def evaluate(
        self, rows: Sequence[BenchEntry], answers: Mapping[str, Any], context: Context
    ) -> Graded:
        """Grade the answers that need more than their own row, or that take time.

        `rows` are all that the slice scores, including those that a release leaves out.
        """
        raise TypeError(f"the {self.name} task's read() must return a Prediction")

    def is_right(self, row: BenchEntry, answer: Prediction) -> bool:
        """Whether the answer is right for its row."""

    def outcome(self, row: BenchEntry, answer: Prediction) -> str:
        """A word or two for the `outcome` column of the table of answers."""
        return "right" if self.is_right(row, answer) else "wrong"

    def tally(self, unit: Unit, answers: Answers) -> Tally:
        """The events of a row or a pair, on which `metrics` are defined."""
        given = [(row, answers.get(row.finding_id)) for row in unit]
        right = sum(bool(answer and self.is_right(row, answer)) for row, answer in given)
        missing = [("unanswered", 1) for _, answer in given if answer is None]
        return (("rows", len(unit)), ("right", right), *missing)

    def events(self, answers: pd.DataFrame, row_of: RowOf) -> Events:
        """The events on each line of the table of answers. `row_of` gives a row by its id.

        By default, the `tally` of a row or a pair goes on its first line. A task with many rows
        can count whole columns here instead, which is faster.
        """
        rows, said, found = list(map(row_of, answers["finding_id"])), predictions_in(answers), {}
        for lines in answers.groupby(["repeat", "unit"]).indices.values():
            given = {each.finding_id: each for at in lines if (each := said[at])}
            counts = found[lines[0]] = Counter[str]()
            for event, times in self.tally(tuple(rows[at] for at in lines), given):
                counts.update({event: times})
        return events_by_line(found, len(answers))

    # Scoring

    def default_metric(self, rows: Sequence[BenchEntry]) -> str:
        """The primary metric of a slice that registers none."""
        return next(iter(self.metrics))

    def floors(self, rows: Sequence[BenchEntry], context: Context) -> dict[str, Runs]:
        """By name, runs that take no skill, or that show the most that skill can earn.

        `rows` are those that count. The slice's other rows are in `context.left_out`.
        """
        return {}


_Entry = TypeVar("_Entry")


class Registry(Mapping[str, _Entry]):
    """A mapping that has the built-in entries before it is searched, listed or added to."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}

    @property
    def entries(self) -> dict[str, _Entry]:
        # Our tasks register as a plugin does, from a layer above this one.
        import sota_bench.tasks.builtin  # noqa: F401

        return self._entries

    def __getitem__(self, name: str) -> _Entry:
        return self._entries[name] if name in self._entries else self.entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


TASKS = Registry[Task]()
#: The metrics of all tasks, for when only a name is known, as in a pin or a column's title.
METRICS = Registry[Metric]()
_T = TypeVar("_T", bound=Task)


def register_task(kind: type[_T]) -> type[_T]:
    """A class decorator that lets rows name a new task.

    Tasks may give their own metrics the same name. Pins and registrations store only that name,
    so such metrics have to agree on which way is better, and on whether they can be primary.
    """
    task = kind()
    for other in (each for each in all_tasks() if each.name != task.name):
        for name in task.metrics.keys() & other.metrics.keys():
            new, old = task.metrics[name], other.metrics[name]
            if (new.sign, new.can_be_primary) != (old.sign, old.can_be_primary):
                raise ValueError(
                    f"the {other.name} task has a metric named {name} that differs in "
                    "`lower_is_better` or `can_be_primary`; give yours another name"
                )
    METRICS.entries.update(task.metrics)
    TASKS.entries[task.name] = task
    return kind


def find_task(name: str | None) -> Task:
    """The task of this name. A row that names none asks for a verdict."""
    return TASKS[name or "verdict"]


def all_tasks() -> list[Task]:
    return list(TASKS.values())


def task_for(rows: Sequence[BenchEntry]) -> Task:
    """The task that a slice was opened with, or else the first that its rows name."""
    return getattr(rows, "task", None) or find_task(next(filter(None, column(rows, "task")), None))


def check_primary(name: str) -> str:
    """Return a metric's name, or raise `ValueError` if that metric may not decide a verdict."""
    if name in METRICS and METRICS[name].can_be_primary:
        return name
    why = "is unknown here"
    if name in METRICS:
        why = "was judged by a model" if METRICS[name].model_judged else "can reward silence"
    allowed = ", ".join(key for key, metric in METRICS.items() if metric.can_be_primary)
    raise ValueError(f"{name!r} {why}, so it cannot be primary; choose from {allowed}")
