"""Comparing two systems whose predictions are lists in memory."""

from collections.abc import Iterable, Sequence

from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.core.task import Context
from sota_bench.grading import Grader, as_repeats
from sota_bench.measure.comparison import Comparison

Repeats = Sequence[Prediction] | Sequence[Sequence[Prediction]]


def compare(
    dataset: Iterable[BenchEntry],
    naive: Repeats,
    method: Repeats,
    *,
    primary_metric: str | None = None,
    context: Context | None = None,
) -> Comparison:
    """Method minus naive. Give each as a list of predictions, or as one such list per repeat.

    Args:
        dataset: The labelled rows.
        naive: The plain call's predictions.
        method: The method's predictions.
        primary_metric: The metric that decides. By default the task's.
        context: Where floors find the source. By default, the current folder's clones.

    Returns:
        Each metric's delta and interval, and the verdict.

    Example:
        >>> from sota_bench import Prediction, load_dataset
        >>> rows = load_dataset("decode_v1")
        >>> flag_all = [Prediction(row.finding_id, "vuln") for row in rows]
        >>> compare(rows, flag_all, flag_all).delta["recall"]
        0.0
    """
    grader = Grader(dataset)
    before, after = (grader.score(as_repeats(runs)) for runs in (naive, method))
    return grader.compare(before, after, primary_metric, context or Context())
