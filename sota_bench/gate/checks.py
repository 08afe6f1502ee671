"""Checking a system's answers against limits."""

from sota_bench.api.measuring import Study
from sota_bench.core.table import runs_in
from sota_bench.gate.regression import regressions
from sota_bench.gate.result import Check, GateResult
from sota_bench.gate.thresholds import Limit, Thresholds, read_limits
from sota_bench.measure.scores import RepeatScores
from sota_bench.measure.wording import NARROW_SCOPE
from sota_bench.storage.files import StrPath
from sota_bench.storage.tables import Columns, Table, name_of


def judged(limit: Limit, scores: RepeatScores, by_interval: bool) -> Check:
    if (found := scores.mean.get(limit.metric)) is None:
        why = "is undefined on these rows and answers; give thresholds that suit the slice"
        return Check(limit.name, False, f"{limit.label} {why}")
    detail = f"{limit.label} is {found:.4g}"
    if (
        by_interval
        and limit.metric in scores.metrics
        and (bounds := scores.interval_of(limit.metric))
    ):
        found = bounds[limit.is_most]
        detail += f", with a 95% {'upper' if limit.is_most else 'lower'} bound of {found:.4g}"
    elif by_interval:
        raise ValueError(f"{limit.label} has no interval; judge it in a gate without --by-interval")
    allowed = f"{'at most' if limit.is_most else 'at least'} {limit.value:g}"
    return Check(limit.name, limit.allows(found), f"{detail}; it must be {allowed}")


def gate(
    dataset: Table,
    predictions: Table,
    thresholds: Thresholds = None,
    *,
    split: str | None = None,
    by_interval: bool = False,
    against: "Table | None" = None,
    workspace: StrPath = ".",
    columns: Columns | None = None,
) -> GateResult:
    """Judge a file of predictions, or a folder of repeats. An undefined metric fails.

    Args:
        dataset: A registered slice, a file of rows, or a DataFrame.
        predictions: A file, a folder of repeats, or a DataFrame.
        thresholds: A file or a mapping of limits, such as `{"min_recall": 0.9}`.
        split: Only the rows of this split.
        by_interval: Whether to judge the worse end of each 95% interval.
        against: A pin or earlier predictions. The gate fails if these are significantly worse.
        workspace: The folder with the slice and its runs.
        columns: Our name for each of yours, such as `{"func": "code", "target": "label"}`.

    Returns:
        Each check, and a `status` of "pass" or "fail".

    Example:
        >>> from pathlib import Path
        >>> _ = Path("rows.json").write_text('{"a": "vuln", "b": "vuln"}')
        >>> _ = Path("said.json").write_text('{"a": "vuln", "b": "secure"}')
        >>> gate("rows.json", "said.json", {"min_recall": 0.9}).status
        'fail'
    """
    limits, study = read_limits(thresholds), Study(dataset, split, workspace, columns)
    rows, scores = study.grader.rows, study.score(predictions)
    checks, notes = [judged(limit, scores, by_interval) for limit in limits], []
    if missing := scores.mean["n_missing_predictions"]:
        notes.append(f"{missing:g} of {len(rows)} rows are unanswered, and count as wrong.")
    if by_interval and scores.scope == "these":
        notes.append(NARROW_SCOPE)
    if against is not None and name_of(against):
        checks += regressions(against, study, runs_in(scores.answers), notes)
    title = f"{name_of(predictions)} on {name_of(dataset)}" + (f", {split} split" if split else "")
    named = {limit.label: scores.mean.get(limit.metric) for limit in limits}
    return GateResult(title, checks, named | scores.mean, dict(limits), notes)
