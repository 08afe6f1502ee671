"""The tests behind "no worse, within a registered margin, and cheaper"."""

from dataclasses import dataclass, replace

import numpy as np

from sota_bench.core.metrics import Array, Counts, Metric, ratio
from sota_bench.measure.inference import Contrast, Sums, contrast

#: A share, so that a saving of the same proportion on small and large trees has no variance.
_COST_SHARE = ratio("Share of both systems' cost", "own", ("both",))


@dataclass(frozen=True)
class NonInferiority:
    """Whether the method loses less than a margin on the primary metric, and costs less.

    The p-values are two-sided like all others, and 1 where the estimate is on the wrong side.
    """

    margin: float
    #: The slice had been scored before it had this margin.
    after_the_fact: bool
    margin_p: float
    #: None unless both costs are known.
    cost_p: float | None
    #: Of one run.
    naive_cost: float | None
    method_cost: float | None
    #: The release file states one of the costs, since no journal measured it.
    cost_is_stated: bool
    #: Set on secondary comparisons.
    holm_p: float | None = None

    @property
    def p_value(self) -> float:
        """That of the whole claim. Both tests have to pass, so the two need no correction."""
        return max(self.margin_p, self.cost_p or 1)


def _p_above(found: Contrast | None, bound: float) -> float:
    return found.p_against(bound) if found and found.value > bound else 1.0


def margin_p(metric: Metric, naive: Sums, method: Sums, margin: float) -> float:
    """The p-value for the hypothesis that the method is worse by `margin`."""
    return _p_above(contrast(metric, (naive, method), (-metric.sign, metric.sign)), -margin)


def cost_p(systems: tuple[Sums, Sums], costs: tuple[Array, Array]) -> float:
    """The p-value for the hypothesis that the method costs as much as naive.

    Naive comes first. Each system's costs are an array of its runs by the units.
    """
    both = costs[0].mean(axis=0) + costs[1].mean(axis=0)
    if not (scale := both.mean()):  # a mean unit counts as one trial, whatever the currency
        return 1.0

    def as_events(system: Sums, own: Array) -> Sums:
        events = {"own": own / scale, "both": np.broadcast_to(both / scale, own.shape)}
        return replace(system, by_run=Counts(events.__getitem__))

    return _p_above(contrast(_COST_SHARE, list(map(as_events, systems, costs)), (1, -1)), 0)
