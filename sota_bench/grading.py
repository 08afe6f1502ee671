"""Grading predictions into the table of answers, which has a line for each run and row.

A line holds some fields of its row, those of the prediction, and the events that the task counted
for it. Twins are on adjacent lines, with the vulnerable one first. No model takes part.
"""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sota_bench.core.capabilities import Classifies, ExplainsMisses, ListsFlaws
from sota_bench.core.metrics import EVENT_PREFIX, event_columns
from sota_bench.core.rows import (
    Answers,
    BenchEntry,
    Column,
    Prediction,
    as_column,
    column,
    is_live,
    is_set,
    names_in,
    where_scored,
    with_row_ids,
)
from sota_bench.core.table import ANSWER_COLUMNS, Events
from sota_bench.core.task import Context, Task, check_primary, find_task, task_for
from sota_bench.core.units import Unit, about, by_id
from sota_bench.measure.comparison import Comparison, holm_corrected, paired
from sota_bench.measure.confidence import UNTESTED
from sota_bench.measure.scores import RepeatScores, Unscored

_NUMBERS = ("predicted_cvss_score", "score")
_UNANSWERED = SimpleNamespace(**dict.fromkeys(ANSWER_COLUMNS))


def objects(values: Iterable[Any]) -> "pd.Series[Any]":
    """A column that holds the values as they are. pandas would convert texts and unpack tuples."""
    return pd.Series(as_column(values), dtype=object, copy=False)


class RecordedRun(Mapping[str, Any]):
    """By row, what the task read in a file. `failures` has an entry with an `error` for others.

    It is held as a Series, since a large dict is slow to build and to search.
    """

    def __init__(
        self, answers: "Mapping[str, Any] | pd.Series[Any]", failures: Mapping[str, Any]
    ) -> None:
        self.answers = as_series(answers) if isinstance(answers, Mapping) else answers
        self.failures = {name: each for name, each in failures.items() if name not in self}

    @cached_property
    def _by_id(self) -> dict[str, Any]:
        return dict(zip(self, self.answers.tolist(), strict=True))

    def __getitem__(self, name: str) -> Any:
        return self._by_id[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.answers.index.tolist())

    def __len__(self) -> int:
        return len(self.answers)


def as_series(run: Mapping[str, Any]) -> "pd.Series[Any]":
    """A run's answers, with the ids of their rows as the index."""
    if isinstance(run, RecordedRun):
        return run.answers
    return objects(run.values()).set_axis(objects(run))


def answers_to(ids: Column, run: Mapping[str, Any]) -> Column:
    """The run's answer for each of these rows, or None. Rows in the same order need no search."""
    found = as_series(run).reindex(pd.Index(ids, dtype=object, copy=False))
    return as_column(found.where(found.notna(), None).to_numpy())


def by_unit(rows: Sequence[BenchEntry]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows' positions in the order of their units, and each one's unit. Pairs come first."""
    units, pairs = pd.factorize(names_in(rows, "pair_id"))
    if len(crowded := pairs[np.bincount(units[units >= 0], minlength=len(pairs)) > 2]):
        raise ValueError(
            f"pair_id {crowded[0]!r} is on more than two scored rows; "
            "give it to two twins, and tie further rows to them with `group`"
        )
    units[units < 0] = len(pairs) + np.arange(np.count_nonzero(units < 0))
    is_secure = column(rows, "ground_truth") != "vuln"
    order = np.argsort(2 * units + is_secure, kind="stable")
    return order, units[order]


def units_of(rows: Sequence[BenchEntry]) -> list[Unit]:
    order, units = by_unit(rows)
    ordered = as_column(rows)[order].tolist()
    starts = np.flatnonzero(np.diff(units, prepend=-1)).tolist()
    return [tuple(ordered[start:end]) for start, end in pairwise([*starts, len(ordered)])]


def has_pairs(rows: Sequence[BenchEntry]) -> bool:
    """Whether any two twins have different labels."""
    labels: dict[str, str] = {}
    twins = zip(column(rows, "pair_id"), column(rows, "ground_truth"), strict=True)
    return any(labels.setdefault(pair, label) != label for pair, label in twins if pair)


def _fixes(rows: Sequence[BenchEntry]) -> Column:
    """For each row, a commit that names its fix. Rows that a shared commit links get the same."""
    linked: dict[str, set[str]] = {}
    commits, has_fix = names_in(rows, "fix_commits"), is_set(rows, "fix_commits")
    for own in commits[has_fix]:
        joined = set(own).union(*(linked.get(commit, ()) for commit in own))
        linked |= dict.fromkeys(joined, joined)
    commits[has_fix] = [min(linked[own[0]]) for own in commits[has_fix]]
    return commits


def row_lines(rows: Sequence[BenchEntry]) -> pd.DataFrame:
    """A line for each row, as yet without an answer."""
    order, units = by_unit(rows)
    fields = {name: column(rows, name) for name in ("finding_id", "ground_truth", "task", "repo")}
    fields |= {"group": names_in(rows, "group"), "fix": _fixes(rows)}
    # Whether a right answer also has to name findings, decisions or evidence.
    expects_grounds = is_set(rows, "expected_decisions") | is_set(rows, "required_evidence")
    expects_grounds |= pd.notna(column(rows, "expected_findings"))
    lines = pd.DataFrame({name: objects(each[order]) for name, each in fields.items()}, copy=False)
    return lines.assign(expects_grounds=expects_grounds[order], unit=units)


def with_answers(lines: pd.DataFrame, runs: Sequence[Mapping[str, Prediction]]) -> pd.DataFrame:
    """The rows' lines once for each run, with its predictions, which are given by their ids."""
    answers = np.concatenate([answers_to(lines["finding_id"].to_numpy(), run) for run in runs])
    # Many rows may share one prediction, whose fields are then read only once.
    kinds, identities = pd.factorize(np.fromiter(map(id, answers), np.uintp))
    distinct = np.empty(len(identities), object)
    distinct[kinds] = answers
    distinct[pd.isna(distinct)] = _UNANSWERED
    blank = objects(np.full(len(kinds), None))  # the fields that no answer has share it
    said = pd.DataFrame(dict.fromkeys(ANSWER_COLUMNS, blank), copy=False)
    for name in ANSWER_COLUMNS:
        values = np.fromiter(map(attrgetter(name), distinct), float if name in _NUMBERS else object)
        if name in _NUMBERS or pd.notna(values).any():
            said[name] = pd.Series(values[kinds], dtype=values.dtype, copy=False)
    repeats = np.repeat(np.arange(1, len(runs) + 1), len(lines))
    rows = pd.concat([lines] * len(runs), ignore_index=True).assign(repeat=repeats)
    return pd.concat([rows, said], axis=1)


def with_events(lines: pd.DataFrame, events: Events) -> pd.DataFrame:
    """The lines with these events in place of any that they had.

    An event that never happened gets no column, and counts as zero.
    """
    columns = {EVENT_PREFIX + name: each for name, each in events.items() if each.any()}
    counted = pd.DataFrame(columns, index=lines.index, copy=False)
    return pd.concat([lines.drop(columns=event_columns(lines)), counted], axis=1)


def graded(
    task: Task, rows: Sequence[BenchEntry], answers: Mapping[str, Any], context: Context
) -> tuple[Answers, Mapping[str, str]]:
    """By row, the prediction for what `Task.read` gave, and its reason if the task gives one."""
    if {Prediction}.issuperset(map(type, as_series(answers).to_numpy())):
        return answers, {}
    others = {name: each for name, each in answers.items() if type(each) is not Prediction}
    found = task.evaluate(where_scored(rows), others, context)
    ready = {name: each for name, each in answers.items() if name not in others}
    return ready | by_id(found.predictions, "predictions"), found.reasons


def as_repeats(runs: Iterable[Any]) -> list[Any]:
    """The runs in a list that holds either several runs or the predictions of one."""
    runs = list(runs)
    return runs if runs and not isinstance(runs[0], Prediction) else [runs]


def warn_of_strays(answers: Mapping[str, Any], dataset: Sequence[BenchEntry]) -> None:
    if strays := answers.keys() - by_id(dataset, "dataset").keys():
        warnings.warn(
            f"{len(strays)} of the predictions name no row of the slice, such as {min(strays)!r}",
            stacklevel=4,
        )


class Grader:
    """Grades any number of systems on the same rows."""

    def __init__(self, dataset: Iterable[BenchEntry], task: Task | None = None) -> None:
        self.dataset = dataset if isinstance(dataset, Sequence) else list(dataset)
        if len(set(column(self.dataset, "finding_id"))) < len(self.dataset):
            by_id(self.dataset, "dataset")  # names the repeated id
        self.task, live = task or task_for(self.dataset), int(is_live(self.dataset).sum())
        #: Those that are scored.
        self.rows = where_scored(self.dataset)
        self.lines = row_lines(self.rows)
        # A slice may mix verdicts on code with verdicts on records.
        self._tasks = list(map(find_task, dict.fromkeys(column(self.rows, "task")) or [None]))
        self.metrics = {k: metric for each in self._tasks for k, metric in each.metrics.items()}
        self._unscored = Unscored(len(self.dataset) - live, live - len(self.rows))

    @cached_property
    def _by_id(self) -> dict[str, BenchEntry]:
        return by_id(self.dataset, "dataset")

    def row(self, finding_id: str) -> BenchEntry:
        return self._by_id[finding_id]

    def count_events(self, lines: pd.DataFrame) -> pd.DataFrame:
        """The lines with the events that each row's task counts for its answer."""
        if len(self._tasks) == 1:
            return with_events(lines, self._tasks[0].events(lines, self.row))
        parts = lines.groupby(lines["task"].fillna("").groupby(lines["unit"]).transform("first"))
        counted = pd.concat(
            with_events(own, find_task(str(name)).events(own, self.row)) for name, own in parts
        )
        counts = counted[event_columns(counted)].astype(float).fillna(0)
        return counted.assign(**counts).loc[lines.index]

    def table(self, runs: Sequence[Answers]) -> pd.DataFrame:
        """One system's lines in the table of answers, from each run's predictions by row."""
        varies = isinstance(self.task, ListsFlaws) and any(run != runs[0] for run in runs[1:])
        return self.count_events(with_answers(self.lines, runs)).assign(varies=varies)

    def scores_of(self, lines: pd.DataFrame, why: Sequence[str] = ()) -> RepeatScores:
        """Score lines that are graded already."""
        unscored = [self._unscored] * max(lines["repeat"].nunique(), 1)
        return RepeatScores(lines, self.metrics, unscored, list(why))

    def score(self, runs: Iterable[Iterable[Prediction]]) -> RepeatScores:
        """Grade and score one system's runs. A row without a prediction counts as wrong."""
        return self.score_answers([by_id(list(run), "predictions") for run in runs])

    def score_answers(self, answers: Sequence[Answers]) -> RepeatScores:
        """As `score`, with each run's predictions by the ids of their rows."""
        if not answers:
            raise ValueError("give at least one run")
        table, unscored = self.table(answers), []
        for number, run in enumerate(answers, 1):
            scored = int(table["predicted_label"][table["repeat"] == number].count())
            if strays := len(run.keys() - self._by_id.keys()) if len(run) > scored else 0:
                warn_of_strays(run, self.dataset)
            ignored = len(run) - strays - scored
            unscored.append(self._unscored._replace(ignored=ignored, strays=strays))
        return RepeatScores(table, self.metrics, unscored, self.explanation(answers))

    def explanation(self, runs: Sequence[Answers]) -> list[str]:
        """Why a system's findings on the rows earned less than they might, if the task can tell."""
        has_remarks = any(each.remarks for run in runs for each in as_series(run).to_numpy())
        if not (has_remarks and isinstance(self.task, ExplainsMisses)):
            return []
        return self.task.explanation(self.rows, about(self.rows, list(map(with_row_ids, runs))))

    def floors(self, context: Context, key: Sequence[BenchEntry] = ()) -> dict[str, RepeatScores]:
        """Score the task's floors, as if each were one more system.

        `key` is the whole slice, if some of its rows are left out. Floors then get the same
        allowance for those rows as systems do.
        """
        left_out = [row for row in where_scored(key) if row.finding_id not in self._by_id]
        runs = self.task.floors(self.rows, replace(context, left_out=left_out))
        return {name: self.score(each) for name, each in runs.items()} | self.guesses

    @cached_property
    def guesses(self) -> dict[str, RepeatScores]:
        """The floors that follow from the labels alone, such as flagging every row."""
        if not isinstance(self.task, Classifies):
            return {}
        guessed = self.task.guesses(self.lines, self.row)
        return {name: self.scores_of(lines) for name, lines in guessed.items()}

    def primary_metric(self, name: str | None = None) -> str:
        """The metric that decides: this one if it can do so on these rows, or the task's own."""
        if not name:
            return check_primary(self.task.default_metric(self.rows))
        if name in UNTESTED and name not in self.metrics:
            raise ValueError(
                f"{name!r} rests on confidences and has no paired test, so it cannot be primary; "
                "`score` gives it for each system. Choose a metric of the answers, such as mcc"
            )
        if check_primary(name) not in self.metrics:
            own = self.primary_metric()
            raise ValueError(f"the task of these rows has no metric {name!r}; its own is {own}")
        if name == "mcc" and self.lines["ground_truth"].nunique() == 1:
            raise ValueError("mcc needs both vulnerable and secure rows; choose accuracy")
        return name

    def compare(
        self, naive: RepeatScores, method: RepeatScores, metric: str | None, context: Context
    ) -> Comparison:
        """Method minus naive, and how each compares with the floors that take no skill."""
        floors = self.floors(context) if self.task.chance_floors else {}
        chance = {name: each for name, each in floors.items() if name in self.task.chance_floors}
        comparison = paired(naive, method, self.primary_metric(metric), chance)
        return holm_corrected([comparison], comparison)[0]
