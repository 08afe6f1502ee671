"""Planning a comparison before paying for it."""

import warnings

from sota_bench.api.measuring import Predictions, Rows, Study
from sota_bench.core.capabilities import ListsFlaws
from sota_bench.formats.predictions import Repos
from sota_bench.measure.plan import DEFAULT_DELTA, DEFAULT_POWER, Plan, plan
from sota_bench.measure.power import SMALLEST_PILOT
from sota_bench.storage.files import StrPath
from sota_bench.storage.tables import Columns


def power(
    dataset: Rows,
    naive: "Predictions | None" = None,
    method: "Predictions | None" = None,
    *,
    delta: float = DEFAULT_DELTA,
    primary_metric: str | None = None,
    repeats: int | None = None,
    target_power: float = DEFAULT_POWER,
    discordance: float | None = None,
    correlation: float | None = None,
    split: str | None = None,
    workspace: StrPath = ".",
    columns: Columns | None = None,
    repos: Repos | None = None,
    cwe_map: StrPath | None = None,
) -> Plan:
    """Which delta `compare` can detect on a slice, and what a given delta needs.

    Args:
        dataset: The labelled rows, in any form that `load_slice` takes.
        naive: The plain call's answers in a pilot, as for `compare`. They may cover only some rows.
        method: The method's answers in that pilot.
        delta: The true gain to plan for, as a fraction: 0.1 is 10 points.
        primary_metric: The metric that decides. By default the one that the slice registers.
        repeats: The runs of each system to plan for. By default the pilot's, or one.
        target_power: The wanted chance of the verdict "better".
        discordance: How often the systems differ on a flaw or pair, in place of the pilot's value.
        correlation: The correlation of their differences within a group, likewise.
        split: Plan for this split alone.
        workspace: The folder with the slice, and with the key of ids from `emit`.
        columns: Our name for each of your columns, in the rows and in the predictions.
        repos: Your clones by OWNER/NAME, in addition to those that the workspace remembers.
        cwe_map: A table of CWEs by rule, for a scanner's files that name none.

    Returns:
        The plan, with `detectable_delta`, `groups_needed`, `rows_needed` and `repeats_needed`.
        With fewer than six groups, `units_needed` takes the place of `groups_needed`.
        `print` gives it in sentences, with all that was assumed.

    Example:
        >>> found = power("authz_v1", delta=0.1)
        >>> found.groups_needed > found.n_groups, found.assumed
        (True, ['discordance', 'correlation'])
    """
    if (naive is None) != (method is None):
        raise ValueError(
            "a pilot is the answers of both naive and the method; give both or neither"
        )
    study = Study(dataset, split, workspace, columns, repos, cwe_map)
    metric = study.grader.primary_metric(primary_metric or study.primary_metric)
    pilot = [study.score(each) for each in (naive, method) if each is not None]
    varying = min((each.sums.runs for each in pilot if each.sums.varies), default=None)
    if repeats and isinstance(study.grader.task, ListsFlaws) and (varying or repeats > 1):
        varying = repeats
    found = plan(
        study.grader.score([[]]),
        metric,
        pilot,
        delta=delta,
        repeats=min((each.sums.runs for each in pilot), default=1) if repeats is None else repeats,
        power=target_power,
        discordance=discordance,
        correlation=correlation,
        varying_runs=varying,
    )
    if found is None:
        raise ValueError(
            f"{metric} is undefined on the rows of {study.rows.name}; choose another metric"
        )
    if pilot and not found.pilot_rows:
        warnings.warn(
            f"the pilot is not used: both systems must have answered {SMALLEST_PILOT} of the same "
            f"pairs or single rows, on which {metric} is defined",
            stacklevel=2,
        )
    return found
