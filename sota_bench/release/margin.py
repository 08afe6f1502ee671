"""Tests whether a method is "no worse and cheaper", by the margin that its slice registers."""

from dataclasses import replace

import numpy as np

from sota_bench.core.metrics import Array
from sota_bench.measure.comparison import Comparison
from sota_bench.measure.margin import NonInferiority, cost_p, margin_p
from sota_bench.release.answers import Answered
from sota_bench.release.selection import Selection

#: A system, and what one run of it cost, if that is known.
Priced = tuple[Answered, float | None]


def _is_measured(system: Answered) -> bool:
    return system.origin.spending is not None and system.origin.spending.cost is not None


def _unit_costs(system: Answered, cost: float) -> Array:
    """The cost of each run on each unit. One that is only stated is spread evenly."""
    lines = system.scores.answers
    by_unit = lines.groupby(["repeat", "unit"])["cost"].sum().unstack().to_numpy(float)
    return by_unit if _is_measured(system) else np.full_like(by_unit, cost / by_unit.shape[1])


def with_margin(
    found: Comparison, selection: Selection, naive: Priced, method: Priced
) -> Comparison:
    """The comparison with its test for "no worse and cheaper", if the slice has a margin."""
    if not (margin := selection.slice.settings.get("margin")):
        return found
    (theirs, their_cost), (ours, our_cost) = naive, method
    sums, p_of_cost = (found.naive.sums, found.method.sums), None
    # A call of unknown size could undo the saving.
    has_gap = _is_measured(ours) and ours.origin.spending and ours.origin.spending.unstated
    if their_cost is not None and our_cost is not None and not has_gap:
        p_of_cost = cost_p(sums, (_unit_costs(theirs, their_cost), _unit_costs(ours, our_cost)))
    test = NonInferiority(
        margin=margin,
        after_the_fact=selection.after_the_fact or ours.origin.predates_margin,
        margin_p=margin_p(found.naive.metrics[found.primary_metric], *sums, margin),
        cost_p=p_of_cost,
        naive_cost=their_cost,
        method_cost=our_cost,
        cost_is_stated=p_of_cost is not None and not (_is_measured(theirs) and _is_measured(ours)),
    )
    return replace(found, non_inferiority=test)
