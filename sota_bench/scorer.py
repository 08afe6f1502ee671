"""Scoring predictions that are lists in memory."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sota_bench.core.records import column_reader
from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.core.task import find_task, task_for
from sota_bench.core.units import by_id, scored_rows
from sota_bench.grading import Grader, warn_of_strays
from sota_bench.measure.scores import (
    DEFAULT_VD_S_FPR_TARGET,
    RepeatScores,
    ScoreResult,
    score_run,
)

#: Raise this whenever the same answers would get another score, interval or verdict.
SCORER_VERSION = "4"


def is_right(row: BenchEntry, answer: Prediction) -> bool:
    return find_task(row.task).is_right(row, answer)


def default_primary(rows: Sequence[BenchEntry]) -> str:
    """The primary metric of scored rows for which none is registered."""
    return task_for(rows).default_metric(rows)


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
