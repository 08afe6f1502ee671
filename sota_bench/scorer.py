"""Grading predictions into the table of answers, and scoring them. No model takes part."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from sota_bench.core.capabilities import Classifies, ListsFlaws
from sota_bench.core.context import Context
from sota_bench.core.rows import (
    PREDICTED_LABELS,
    BenchEntry,
    Prediction,
    column_reader,
    with_row_ids,
)
from sota_bench.core.table import event_columns, row_lines, with_answers, with_events
from sota_bench.core.task import Graded, Task, check_primary, find_task, task_for
from sota_bench.core.units import Answers, by_id, live_rows, scored_rows
from sota_bench.measure.comparison import Comparison, holm_corrected, paired
from sota_bench.measure.confidence import UNTESTED
from sota_bench.measure.scores import (
    DEFAULT_VD_S_FPR_TARGET,
    RepeatScores,
    ScoreResult,
    Unscored,
    score_run,
)
from sota_bench.source.remarks import explanation

#: Raise this whenever the same answers would get another score, interval or verdict.
SCORER_VERSION = "4"


def graded(
    task: Task, rows: Sequence[BenchEntry], answers: Mapping[str, Any], context: Context
) -> Graded:
    """The predictions for what `Task.read` gave, by row."""
    ready = with_row_ids({k: each for k, each in answers.items() if isinstance(each, Prediction)})
    if len(ready) == len(answers):
        return Graded(ready)
    others = {name: each for name, each in answers.items() if not isinstance(each, Prediction)}
    found = task.evaluate(rows, others, context)
    return Graded([*ready, *found.predictions], found.reasons)


def tasks_of(lines: pd.DataFrame) -> list[Task]:
    """Those that the rows name. A slice may mix verdicts on code with verdicts on records."""
    return list(map(find_task, dict.fromkeys(lines["task"].tolist()) or [None]))


def count_events(lines: pd.DataFrame) -> pd.DataFrame:
    """The lines with the events that each row's task counts for its answer."""
    if len(tasks := tasks_of(lines)) == 1:
        return with_events(lines, tasks[0].events(lines))
    parts = lines.groupby(lines["task"].fillna("").groupby(lines["unit"]).transform("first"))
    counted = pd.concat(with_events(own, find_task(str(k)).events(own)) for k, own in parts)
    return counted.fillna(dict.fromkeys(event_columns(counted), 0.0)).loc[lines.index]


def is_right(row: BenchEntry, answer: Prediction) -> bool:
    return find_task(row.task).is_right(row, answer)


def default_primary(rows: Sequence[BenchEntry]) -> str:
    """The primary metric of scored rows for which none is registered."""
    return task_for(rows).default_metric(rows)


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
        self.dataset = dataset if isinstance(dataset, list) else list(dataset)
        self.task, live = task or task_for(self.dataset), live_rows(self.dataset)
        self.rows = [row for row in live if row.ground_truth in PREDICTED_LABELS]
        self._ids = by_id(self.dataset, "dataset").keys()
        self.lines = row_lines(self.rows)
        tasks = tasks_of(self.lines)
        self.metrics = {k: metric for task in tasks for k, metric in task.metrics.items()}
        self._unscored = Unscored(len(self.dataset) - len(live), len(live) - len(self.rows))

    def table(self, runs: Sequence[Mapping[str, Prediction]]) -> pd.DataFrame:
        """One system's lines in the table of answers, from each run's predictions by row."""
        varies = isinstance(self.task, ListsFlaws) and any(run != runs[0] for run in runs[1:])
        return count_events(with_answers(self.lines, runs)).assign(varies=varies)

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
            if strays := len(run.keys() - self._ids) if len(run) > scored else 0:
                warn_of_strays(run, self.dataset)
            ignored = len(run) - strays - scored
            unscored.append(self._unscored._replace(ignored=ignored, strays=strays))
        has_remarks = table["remarks"].count() > 0
        why = explanation(self.dataset, list(map(with_row_ids, answers))) if has_remarks else []
        return RepeatScores(table, self.metrics, unscored, why)

    def floors(self, context: Context, key: Sequence[BenchEntry] = ()) -> dict[str, RepeatScores]:
        """Score the task's floors, as if each were one more system.

        `key` is the whole slice, if some of its rows are left out. Floors then get the same
        allowance for those rows as systems do.
        """
        left_out = [row for row in scored_rows(key) if row.finding_id not in self._ids]
        runs = self.task.floors(self.rows, replace(context, left_out=left_out))
        return {name: self.score(each) for name, each in runs.items()} | self.guesses

    @cached_property
    def guesses(self) -> dict[str, RepeatScores]:
        """The floors that follow from the labels alone, such as flagging every row."""
        guessed = self.task.guesses(self.lines) if isinstance(self.task, Classifies) else {}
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


def score(
    dataset: Iterable[BenchEntry],
    predictions: Iterable[Prediction],
    *,
    vd_s_fpr_target: float = DEFAULT_VD_S_FPR_TARGET,
) -> ScoreResult:
    """Score one run. A row without a prediction counts as wrong.

    Args:
        dataset: The labelled rows.
        predictions: At most one for each row.
        vd_s_fpr_target: The false positive rate at which VD-S is taken.

    Returns:
        Every metric, with None where it is undefined.

    Example:
        >>> from sota_bench import Prediction, load_dataset
        >>> rows = load_dataset("decode_v1")
        >>> flag_all = [Prediction(row.finding_id, "vuln") for row in rows]
        >>> score(rows, flag_all).recall
        1.0
    """
    if not 0 <= vd_s_fpr_target <= 1:
        raise ValueError(f"vd_s_fpr_target must be from 0 to 1, not {vd_s_fpr_target!r}")
    found = Grader(dataset).score([predictions])
    return score_run(found.answers, found.metrics, found.unscored[0], vd_s_fpr_target)


def scorer_fn(dataset: Iterable[BenchEntry], predictions: Iterable[Prediction]) -> dict[str, float]:
    """`score` as the flat map that `run_delta` takes."""
    return score(dataset, predictions).to_metrics_dict()


def rows_by(rows: Iterable[BenchEntry], by: str) -> dict[Any, list[BenchEntry]]:
    """By a field, or one of the user's own columns. With a list, a row counts for each item."""
    rows = list(rows)
    parts = defaultdict(list)
    for row, value in zip(rows, map(column_reader(rows, by), rows), strict=True):
        for key in (set(value) or [None]) if isinstance(value, list) else [value]:
            parts[key].append(row)
    return dict(sorted(parts.items(), key=lambda item: str(item[0])))


def score_by(
    dataset: Iterable[BenchEntry], predictions: Iterable[Prediction], by: str
) -> dict[Any, ScoreResult]:
    """Score each value of a row field apart. With a list field, a row counts for each item.

    Args:
        dataset: The labelled rows.
        predictions: At most one for each row.
        by: The field, such as "family" or "cwe", or one of your own columns.

    Returns:
        The result for each value.

    Example:
        >>> from sota_bench import Prediction, load_dataset
        >>> rows = load_dataset("decode_v1")
        >>> flag_all = [Prediction(row.finding_id, "vuln") for row in rows]
        >>> score_by(rows, flag_all, "ground_truth")["secure"].fp_rate
        1.0
    """
    dataset = list(dataset)
    warn_of_strays(answers := by_id(list(predictions), "predictions"), dataset)
    return {
        key: score(rows, [answers[row.finding_id] for row in rows if row.finding_id in answers])
        for key, rows in rows_by(scored_rows(dataset), by).items()
    }


def score_repeats(
    dataset: Iterable[BenchEntry], runs: Iterable[Iterable[Prediction]]
) -> RepeatScores:
    """Score one or more runs of the same system on the same rows.

    Args:
        dataset: The labelled rows.
        runs: The predictions of each run.

    Returns:
        Each run's result, with their means and medians.

    Example:
        >>> from sota_bench import Prediction, load_dataset
        >>> rows = load_dataset("decode_v1")
        >>> flag_all = [Prediction(row.finding_id, "vuln") for row in rows]
        >>> score_repeats(rows, [flag_all, []]).mean["recall"]
        0.5
    """
    return Grader(dataset).score(runs)
