"""Scoring predictions that are lists in memory."""

from collections.abc import Iterable, Sequence

from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.core.task import find_task, task_for
from sota_bench.grading import Grader
from sota_bench.measure.scores import (
    DEFAULT_VD_S_FPR_TARGET,
    RepeatScores,
    ScoreResult,
    score_run,
)

#: Raise this whenever the same answers would get another score, interval or verdict.
SCORER_VERSION = "5"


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
