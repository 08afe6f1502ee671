"""A test of the gate itself: the answer key has to pass, and spoiled copies of it to fail."""

from bisect import bisect_left
from functools import partial
from pathlib import Path

from sota_bench.core.capabilities import HasAnswerKey, InjectedError
from sota_bench.core.digests import digest
from sota_bench.core.units import of_split, scored_rows
from sota_bench.formats.slices import open_slice
from sota_bench.gate.checks import judged
from sota_bench.gate.result import Check, GateResult
from sota_bench.gate.thresholds import Limit, Thresholds, read_limits
from sota_bench.grading import Grader
from sota_bench.storage.files import StrPath
from sota_bench.storage.tables import Columns, Table, name_of

_NO_RESULT = "These answers come from the answer key. They are no detector's result."


def _tripped(limit: Limit, task: HasAnswerKey, grader: Grader, by_interval: bool) -> Check:
    rows = grader.rows
    name, keys = f"errors_fail_{limit.name}", list(map(task.key, rows))

    def fails(error: InjectedError, count: int) -> bool:
        answers = [*filter(None, map(error, keys[:count])), *keys[count:]]
        scores = grader.score([answers])
        is_defined = scores.mean.get(limit.metric) is not None
        return is_defined and not judged(limit, scores, by_interval).passed

    for what, error in task.injected_errors.items():
        if fails(error, len(rows)):
            count = bisect_left(range(len(rows)), True, key=partial(fails, error))
            return Check(name, True, f"it fails with {count} of {len(rows)} answers {what}")
    return Check(name, False, "no injected error makes it fail, so it guards nothing")


def self_test(
    dataset: Table,
    thresholds: Thresholds = None,
    *,
    split: str | None = None,
    by_interval: bool = False,
    workspace: StrPath = ".",
    columns: Columns | None = None,
) -> GateResult:
    """Show that a perfect system can pass each threshold on a slice, and a bad one cannot.

    Args:
        dataset: A registered slice, a file of rows, or a DataFrame.
        thresholds: As for `gate`, like the other parameters.

    Returns:
        The checks. They are no detector's result.

    Example:
        >>> self_test("decode_v1", {"min_recall": 0.9}).status
        'pass'
    """
    limits, everything = read_limits(thresholds), open_slice(dataset, Path(workspace), columns)
    if not isinstance(task := everything.task, HasAnswerKey):
        raise ValueError(f"the {task.name} task has no answer key")
    rows = sorted(scored_rows(of_split(everything, split)), key=lambda row: digest(row.finding_id))
    grader = Grader(rows, everything.task)
    perfect, checks = grader.score([map(task.key, rows)]), []
    for limit in limits:
        checks.append(judged(limit, perfect, by_interval)._replace(name=f"key_passes_{limit.name}"))
        if checks[-1].passed:
            checks.append(_tripped(limit, task, grader, by_interval))
    title = f"self-test on {name_of(dataset)}, no detector's result"
    return GateResult(title, checks, {}, dict(limits), [_NO_RESULT])
