"""The chance that `compare` finds a true delta. docs/power.md has the model and its check."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from scipy import special

from sota_bench.core.metrics import Array, Counts, Metric
from sota_bench.measure.inference import (
    MIN_DISCORDANT_PAIRS,
    MIN_GROUPS,
    MIN_RUNS,
    Sums,
    Variance,
    of_runs,
    of_unseen_runs,
    summed,
    t_critical,
)

_QUANTILES = special.ndtri((np.arange(25) + 0.5) / 25)
#: In smaller groups than this, too few units share one to show how alike they are.
_TELLING_GROUP = 1.5
SMALLEST_PILOT = 10
#: A pilot's variance between groups is taken at the bound that holds two times in three.
_CAUTION = special.ndtri(1 / 3)


@dataclass(frozen=True)
class Design:
    """The units that bear on a metric, and how often each system answers them.

    In the scope "these", its groups are fixes.
    """

    units: float
    rows: float
    groups: float
    #: Kish's number of groups: that of equal ones which would tell as much.
    effective_groups: float
    #: The size of each of the metric's denominators.
    trials: tuple[float, ...]
    span: float
    repeats: int = 1
    #: Whether the scope is "these", and the replies on a tree vary from run to run.
    varies: bool = False

    @property
    def size(self) -> float:
        """The size of one denominator that would give the same variance."""
        return len(self.trials) ** 2 / sum(1 / each for each in self.trials)

    @property
    def group_size(self) -> float:
        """That of the group in which a unit lies, on average."""
        return max(1, self.units / self.effective_groups)

    def with_larger_groups(self, times: float) -> "Design":
        trials = tuple(each * times for each in self.trials)
        return replace(self, units=self.units * times, rows=self.rows * times, trials=trials)

    def with_groups(self, groups: int) -> "Design":
        larger = self.with_larger_groups(times := groups / self.groups)
        return replace(larger, groups=groups, effective_groups=self.effective_groups * times)


@dataclass(frozen=True)
class Spread:
    """How the two systems' difference varies. For a rate, each is a share of the units."""

    #: The mean squared difference on a unit in one run: for a rate, how often they differ.
    discordance: float
    #: Of the differences on two units of one group. None if it is not known.
    correlation: float | None = None
    #: The part of `discordance` that changes from run to run. None if it is not known.
    noise: float | None = None
    #: In the scope "these", the variance that whole runs add to the delta of one run.
    between_runs: float = 0.0
    #: Naive's score, on which the allowance for varying replies depends.
    level: float = 0.3


def _chi_squared(df: float, z: Array) -> Array:
    """The quantile at a normal `z`, over the degrees of freedom, after Wilson and Hilferty."""
    return np.maximum(0, 1 - 2 / (9 * df) + z * math.sqrt(2 / (9 * df))) ** 3


def _weights(system: Sums, metric: Metric) -> Array:
    """How much of the metric's denominators each unit makes up, in the first run."""
    return np.asarray(system.by_run.sum_of(chain(*metric.trials))[0])


def design_of(system: Sums, metric: Metric) -> Design | None:
    """None if one of the metric's denominators is empty."""
    trials = tuple(float(system.by_run.sum_of(events)[0].sum()) for events in metric.trials)
    if not all(trials):
        return None
    sizes = system.in_groups(weights := _weights(system, metric))
    return Design(
        units=int(np.count_nonzero(weights)),
        rows=int(system.rows[weights != 0].sum()),
        groups=int(np.count_nonzero(sizes)),
        effective_groups=float(sizes.sum() ** 2 / (sizes**2).sum()),
        trials=trials,
        span=metric.span,
    )


def _influences(system: Sums, metric: Metric) -> Array:
    """For each run and unit, what that answer adds to the metric, to first order."""
    step = 1e-4 / system.runs
    nudged = Counts(lambda event: system.totals[event] + step * system.by_run[event])
    return (np.nan_to_num(metric.formula(nudged)) - metric.formula(system.totals)) / step


def spread_of(naive: Sums, method: Sums, metric: Metric) -> Spread | None:
    """What a pilot shows. None if the metric is undefined on it, or it is too small."""
    design = design_of(naive, metric)
    first, second = metric.value(naive.totals), metric.value(method.totals)
    if design is None or first is None or second is None or design.units < SMALLEST_PILOT:
        return None
    sides = [_influences(each, metric) for each in (naive, method)]
    gains = sides[1].mean(axis=0) - sides[0].mean(axis=0)
    apart = float((gains**2).sum()) * design.units / (design.units - 1)
    one_run, noise = apart, 0.0
    for side in sides:
        if len(side) > 1:
            own = float(side.var(axis=0, ddof=1).sum())
            one_run, noise = one_run + own * (1 - 1 / len(side)), noise + own
    scale = design.size / design.span**2
    found = Spread(min(1, one_run * scale + ((second - first) / design.span) ** 2), level=first)
    if naive.scope == "these":
        added = (of_runs(metric, each, design.groups).value * each.runs for each in (naive, method))
        found = replace(found, between_runs=sum(added))
    if min(naive.runs, method.runs) > 1:
        found = replace(found, noise=noise * scale)
    if (
        found.discordance * design.units < MIN_DISCORDANT_PAIRS
        or design.groups < MIN_GROUPS
        or design.group_size < _TELLING_GROUP
        or one_run * scale < 1e-9
    ):
        return found
    shares = naive.in_groups(_weights(naive, metric)) / sum(design.trials)
    together = float((naive.in_groups(gains) ** 2 / (1 - shares)).sum())
    # Few groups often look more alike than they are, and a plan from them would then fall short.
    together /= float(_chi_squared(max(design.effective_groups - 1, 2), _CAUTION))
    correlation = (together - apart) / (one_run * (design.group_size - 1))
    return replace(found, correlation=min(1, max(0, correlation)))


def _allowance(design: Design, level: float, delta: float) -> float:
    """The variance that the test adds for runs which may agree by luck."""
    if not design.varies:
        return 0.0
    scores = (level, min(level + delta, 1))
    return max(of_unseen_runs(each, design.repeats) for each in scores)


def chance(design: Design, spread: Spread, delta: float, alpha: float) -> float:
    """The chance of the verdict "better", if the method truly gains `delta`."""
    df = min(design.groups - 1, design.effective_groups)
    if design.groups < MIN_GROUPS or design.units < MIN_DISCORDANT_PAIRS:
        return 0.0
    if design.varies and design.repeats < MIN_RUNS:
        return 0.0
    share = delta / design.span
    discordance = max(spread.discordance, share)  # no gain without differing that often
    one_run = discordance - share**2
    shared = one_run * (spread.correlation or 0)
    noise = min(spread.noise or 0, one_run - shared)
    scale = design.span**2 / design.size
    apart = (one_run - noise * (1 - 1 / design.repeats)) * scale
    together = apart + shared * (design.group_size - 1) * scale

    # The jackknife's variance is a little high, varies as chi-squared, and has two floors.
    spare = max(design.effective_groups - 1, 0.5)
    seen = together * (1 + 1 / spare) * _chi_squared(spare, _QUANTILES)
    runs = Variance(spread.between_runs / design.repeats, max(design.repeats - 1, 1))
    unseen = Variance(_allowance(design, spread.level, delta), math.inf)
    df = summed(Variance(together + 1e-18, max(df, 1)), runs, unseen).df
    added = runs.value + unseen.value + 2 / min(design.trials) ** 2
    margins = t_critical(alpha, df) * np.sqrt(np.maximum(seen, apart) + added)
    significant = special.ndtr((delta - margins) / math.sqrt(together + runs.value + 1e-18)).mean()

    if design.varies:  # a unit is discordant if the systems differ on it in the mean run
        discordance += noise * (1 - 1 / design.repeats)
    # A binomial tail, on fewer and larger trials where groups vary together.
    clumping = 1 + (spread.correlation or 0) * (design.group_size - 1)
    least = MIN_DISCORDANT_PAIRS - 0.5
    shape = least / clumping + 0.5, (design.units - least) / clumping + 0.5
    return float(min(significant, special.betainc(*shape, min(discordance, 1))))


def smallest(suffices: Callable[[int], bool], low: int, most: int) -> int | None:
    """The least whole number from `low` to `most` that suffices."""
    if not suffices(most):
        return None
    while low < most:
        middle = (low + most) // 2
        low, most = (low, middle) if suffices(middle) else (middle + 1, most)
    return low
