"""What `sota-bench score` prints: one run's metrics, its floors, and its scores by a column."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sota_bench.api.measuring import Predictions, Study
from sota_bench.core.capabilities import Classifies
from sota_bench.core.metrics import Metrics
from sota_bench.core.records import column_reader
from sota_bench.core.rows import BenchEntry
from sota_bench.core.task import Task
from sota_bench.grading import Grader
from sota_bench.measure.scores import RepeatScores, values_of

_WITH_INTERVAL = ("fp_rate", "fnr", "pair_correct", "fix_rate")
_BY_CLASS = (
    *("tp", "fp", "tn", "fn", "recall", "precision", "specificity", "f1", "balanced_accuracy"),
    *_WITH_INTERVAL,
)


def _values(
    scores: RepeatScores, task: Task, names: Iterable[str], with_bounds: Iterable[str]
) -> Metrics:
    """The named metrics, and the 95% bounds of some. Those that the task lacks are left out."""
    # Every result has a classifier's fields, which other tasks leave undefined.
    classifies = isinstance(task, Classifies)
    known = {
        name: value
        for name, value in scores.mean.items()
        if value is not None or name in scores.metrics or classifies
    }
    found = {name: known[name] for name in names if name in known}
    for name in filter(known.__contains__, with_bounds):
        found[f"{name}_low"], found[f"{name}_high"] = scores.interval_of(name) or (None, None)
    return found


def _rows_by(rows: Sequence[BenchEntry], by: str) -> dict[Any, list[BenchEntry]]:
    """By a field, or one of the user's own columns. With a list, a row counts for each item."""
    parts = defaultdict(list)
    for row, value in zip(rows, map(column_reader(rows, by), rows), strict=True):
        for key in (set(value) or [None]) if isinstance(value, list) else [value]:
            parts[key].append(row)
    return dict(sorted(parts.items(), key=lambda item: str(item[0])))


def scorecard(
    study: Study, predictions: Predictions, by: str = "family"
) -> tuple[Metrics, RepeatScores]:
    """One run's metrics as a flat mapping, and the scores from which they come.

    Some metrics come with 95% bounds. Keys such as `floor.coin-toss` give a floor's primary metric,
    and keys such as `family.policy_drift.recall` break the metrics down by the field `by`.
    """
    run, grader, metric = study.one_run(predictions), study.grader, study.primary_metric
    scores = grader.score_answers([run])
    card = _values(scores, grader.task, scores.mean, [*_WITH_INTERVAL, *scores.interval])
    floors = values_of(grader.floors(study.context), metric)
    card |= {f"floor.{name}": value for name, value in floors.items()}
    for value, rows in _rows_by(grader.rows, by).items():
        if value not in (None, ""):
            part = Grader(rows)
            own = part.scores_of(part.table([run]))
            found = _values(own, grader.task, [*_BY_CLASS, metric], _WITH_INTERVAL)
            card |= {f"{by}.{value}.{name}": each for name, each in found.items()}
    return card, scores
