"""Tests and intervals: those of the textbooks, and a jackknife that allows for groups and repeats.

docs/statistics.md gives the method and its checks.
A metric is a function of sums, so leaving out a group is a subtraction.
"""

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy  # which loads `special` only when a command needs it
from numpy.typing import NDArray

from sota_bench.core.metrics import EVENT_PREFIX, Array, Counts, Metric

Numbers = NDArray[np.intp]
#: What a result speaks of: such code in general, or only the repositories that were measured.
Scope = Literal["general", "these"]
MIN_DISCORDANT_PAIRS = 10
MIN_GROUPS = 6
#: With few groups, the runs that a system needs if its replies vary, and those it gets by default.
MIN_RUNS, DEFAULT_RUNS = 3, 5
DEFAULT_ALPHA = 0.05
#: A p-value too small for a float is given as this, since zero would claim certainty.
_SMALLEST_P = sys.float_info.min
#: The level of the F test that a system's runs differ by more than its single answers explain.
_RUNS_ALPHA = 0.05


def t_critical(alpha: float, df: float) -> float:
    """The value of Student's t whose two tails hold `alpha`."""
    return float(scipy.special.stdtrit(df, 1 - alpha / 2))


def t_two_sided(t: float, df: float) -> float:
    """The two-sided p-value of Student's t."""
    return max(2 * float(scipy.special.stdtr(df, -abs(t))), _SMALLEST_P)


def wilson(rate: float, n: float, z: float) -> tuple[float, float]:
    """Wilson's interval for a rate. Unlike SciPy's, it takes an effective size for `n`."""
    pull = z * z / n
    centre = (rate + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * rate * (1 - rate) + pull * pull / 4) / (1 + pull)
    return centre - margin if rate > 0 else 0.0, centre + margin if rate < 1 else 1.0


@dataclass(frozen=True)
class McNemarResult:
    b: int
    c: int
    n_discordant: int
    p_value: float
    favored: str


def mcnemar_exact(b: int, c: int) -> McNemarResult:
    """McNemar's two-sided exact test.

    Args:
        b: The units that only naive got right.
        c: The units that only the method got right.

    Returns:
        The p-value, and which side is favoured.

    Example:
        >>> mcnemar_exact(0, 6).p_value
        0.03125
    """
    if min(b, c) < 0:
        raise ValueError(f"counts cannot be negative: b={b}, c={c}")
    if b == c:
        return McNemarResult(b, c, b + c, 1.0, "tie")
    tail = float(scipy.special.betainc(max(b, c), min(b, c) + 1, 0.5))  # of a fair coin's binomial
    p_value = min(max(2 * tail, _SMALLEST_P), 1.0)
    return McNemarResult(b, c, b + c, p_value, "method" if c > b else "naive")


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given.

    Args:
        p_values: Those of one family of tests.

    Returns:
        The adjusted values.

    Example:
        >>> holm([0.04, 0.01])
        [0.04, 0.02]
    """
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = floor = max(floor, min(1.0, p_values[index] * (len(p_values) - rank)))
    return adjusted


def group_numbers(units: Numbers, groups: "pd.Series[str]") -> Numbers:
    """Number each unit's group from 0, given the unit and the group of each line.

    A unit has the group of its first line. One that names no group is a group of its own.
    """
    first_lines = np.full(units.max(initial=-1) + 1, len(units))
    np.minimum.at(first_lines, units, np.arange(len(units)))
    named, names = pd.factorize(groups.to_numpy()[first_lines])
    return np.where(named < 0, len(names) + np.cumsum(named < 0) - 1, named)


def _ranks(numbers: "pd.Series[int]") -> Numbers:
    """The same numbers counted from 0, with no gaps."""
    values = numbers.to_numpy(int)
    return np.asarray(np.cumsum(np.bincount(values) > 0)[values] - 1)


def _less(whole: Counts, part: Counts) -> Counts:
    # Rounding lets a denominator that is used up come to exactly zero.
    return Counts(lambda event: np.round(whole[event] - part[event], 9))


@dataclass(frozen=True, eq=False)
class Sums:
    """One system's events, summed by run, unit and group. Repeats are averaged within a unit."""

    #: For each event, an array of runs by units.
    by_run: Counts
    runs: int
    #: For each unit, the number of its group and how many rows it has.
    groups: Numbers
    rows: Numbers
    #: For each unit, the number of its fix. If None, each unit has a fix of its own.
    fixes: Numbers | None = None
    #: Whether one reply answers a whole tree, and may be another in the next run.
    varies: bool = False
    #: It is "these" if `groups` holds the fixes.
    scope: Scope = "general"

    @classmethod
    def of(cls, answers: pd.DataFrame) -> Self:
        """From one system's lines in the table of answers."""
        run, unit = _ranks(answers["repeat"]), _ranks(answers["unit"])
        runs, units = int(run.max(initial=0)) + 1, int(unit.max(initial=-1)) + 1
        cell, never = run * units + unit, np.zeros((runs, units))

        def by_run(event: str) -> Array:
            if (column := answers.get(EVENT_PREFIX + event)) is None:
                return never
            sums = np.bincount(cell, column.to_numpy(), never.size)
            return np.asarray(sums, dtype=float).reshape(never.shape)

        rows = np.bincount(unit, minlength=units) // runs
        groups = group_numbers(unit, answers["group"])
        fixes = group_numbers(unit, answers["fix"]) if "fix" in answers else None
        varies = "varies" in answers and bool(answers["varies"].any())
        return cls(Counts(by_run), runs, groups, rows, fixes, varies)

    @cached_property
    def by_fix(self) -> "Sums":
        """The same system with its units grouped by their fixes, for the scope "these"."""
        fixes = np.arange(len(self.groups)) if self.fixes is None else self.fixes
        return replace(self, groups=fixes, scope="these")

    @property
    def in_scope(self) -> "Sums":
        """The system as it is tested: by group if there are enough groups, and otherwise by fix."""
        return self if self.groups.max(initial=0) + 1 >= MIN_GROUPS else self.by_fix

    def only(self, units: NDArray[np.bool_]) -> "Sums":
        """The same system on some of the units."""
        groups = pd.factorize(self.groups[units])[0]
        fixes = None if self.fixes is None else pd.factorize(self.fixes[units])[0]
        by_run = Counts(lambda event: self.by_run[event][:, units])
        return Sums(by_run, self.runs, groups, self.rows[units], fixes, self.varies)

    def averaged(self) -> "Sums":
        """The mean of the runs, as a single run."""
        by_run = Counts(lambda event: self.by_unit[event][np.newaxis])
        return replace(self, by_run=by_run, runs=1, varies=False)

    def in_groups(self, by_unit: Array) -> Array:
        """Sum a value of each unit by group."""
        return np.asarray(np.bincount(self.groups, by_unit), dtype=float)

    @cached_property
    def by_unit(self) -> Counts:
        if self.runs == 1:  # a view, which saves a copy of every event
            return Counts(lambda event: self.by_run[event][0])
        return Counts(lambda event: self.by_run[event].mean(axis=0))

    @cached_property
    def by_group(self) -> Counts:
        return Counts(lambda event: self.in_groups(self.by_unit[event]))

    @cached_property
    def run_totals(self) -> Counts:
        return Counts(lambda event: self.by_run[event].sum(axis=1, keepdims=True))

    @cached_property
    def totals(self) -> Counts:
        """Those of the mean run."""
        return Counts(lambda event: self.run_totals[event].mean())

    @property
    def without_each_unit(self) -> Counts:
        """Not kept, since it would be as large as the events themselves."""
        return _less(self.totals, self.by_unit)

    @cached_property
    def without_each_group(self) -> Counts:
        return _less(self.totals, self.by_group)


def count_relevant(metric: Metric, counts: Iterable[Counts]) -> int:
    """How many units or groups are in a denominator of the metric, for any of the systems."""
    events = [event for each in metric.trials for event in each]
    return int(np.count_nonzero(sum(each.sum_of(events) for each in counts)))


def effective_groups(metric: Metric, systems: Sequence[Sums]) -> float:
    """Kish's effective number of groups: how many equal groups would tell as much."""
    sizes = (np.sum([s.by_group.sum_of(each) for s in systems], axis=0) for each in metric.trials)
    return min(float(each.sum() ** 2 / ((each**2).sum() or 1)) for each in sizes)


class Variance(NamedTuple):
    value: float
    df: float


def between_runs(values: Array, noise: float, df: float, scope: Scope = "general") -> Variance:
    """The variance that whole runs add to their mean, as when a provider has a bad day.

    `noise` is the variance that a run's value would have if only single answers and groups varied,
    on `df` degrees of freedom. Runs that differ no more than that add nothing, and cost no power.
    In the scope "these", nothing else counts how a tree's replies vary, so any excess is added.
    """
    spread, runs = round(float(np.var(values, ddof=1)), 15), len(values)
    critical_f = scipy.special.fdtri(runs - 1, max(df, 1) * (runs - 1), 1 - _RUNS_ALPHA)
    is_real = spread > noise * (max(critical_f, 1) if scope == "general" else 1)
    return Variance((spread - noise) / runs if is_real else 0.0, runs - 1)


def summed(first: Variance, *others: Variance) -> Variance:
    """The sum of variances. Its degrees of freedom are their harmonic mean, weighted by size."""
    if not (added := [each for each in others if each.value]):
        return first
    value = math.fsum(each.value for each in (first, *added))
    return Variance(value, value / math.fsum(each.value / each.df for each in (first, *added)))


def of_runs(metric: Metric, system: Sums, df: float) -> Variance:
    """What one system's runs add. It is nothing if the metric is undefined in a run."""
    values = metric.formula(system.run_totals)
    if system.runs == 1 or np.isnan(values).any() or np.ptp(values) == 0:
        return Variance(0.0, system.runs - 1)
    of_units = np.nan_to_num(values - metric.formula(_less(system.run_totals, system.by_run)))
    of_groups = np.array([system.in_groups(run) for run in of_units])
    noise = max(float(each.var(axis=0, ddof=1).sum()) for each in (of_units, of_groups))
    return between_runs(values.ravel(), noise, df, system.scope)


def of_unseen_runs(score: float, runs: int) -> float:
    """The variance that allows for a few runs which agree by luck.

    It is about the squared change in a score from 0 to 1 if one run had scored nothing. Very few
    runs may all have been bad, so one of those is imagined as perfect if that changes more.
    """
    return (max(score, 1 - score) / runs if runs < DEFAULT_RUNS else score / (runs - 1)) ** 2


def _allowance(metric: Metric, system: Sums) -> float:
    """More trees do not shrink it, since one run can fail on all of them at once."""
    if system.scope == "general" or not system.varies:
        return 0.0
    hits, trials = map(system.totals.sum_of, (metric.hits, metric.trials[0]))
    return of_unseen_runs(float(hits / trials), system.runs)


def _signed_sum(metric: Metric, counts: Iterable[Counts], signs: Sequence[int]) -> Array:
    terms = (sign * metric.formula(each) for sign, each in zip(signs, counts, strict=True))
    return np.asarray(sum(terms))


def _jackknife(metric: Metric, systems: Sequence[Sums], signs: Sequence[int]) -> float:
    """The sum of the squared changes as each group is left out. NaN if one cannot be left out."""
    value = _signed_sum(metric, (each.totals for each in systems), signs)
    by_group = _signed_sum(metric, (each.without_each_group for each in systems), signs)
    by_unit = _signed_sum(metric, (each.without_each_unit for each in systems), signs)
    # Few groups can agree by luck, so they never count for more than independent units would.
    return float(np.max([((each - value) ** 2).sum() for each in (by_group, by_unit)]))


def _with_runs(metric: Metric, systems: Sequence[Sums], over_groups: float) -> Variance | None:
    """The whole variance, or None if there are too few groups to estimate it."""
    groups = count_relevant(metric, (each.by_group for each in systems))
    df = min(groups - 1.0, effective_groups(metric, systems))
    if df < 1 - 1e-9 or math.isnan(over_groups):
        return None
    seen = (of_runs(metric, each, df) for each in systems)
    # Two systems are seldom misjudged by such luck at once, so only the larger allowance counts.
    unseen = max(_allowance(metric, each) for each in systems)
    return summed(Variance(over_groups, df), *seen, Variance(unseen, math.inf))


@dataclass(frozen=True)
class Contrast:
    """A signed sum of the systems' values, with its 95% interval and its test against zero."""

    value: float
    low: float
    high: float
    scope: Scope
    #: None if there are too few groups or fixes to estimate it.
    variance: Variance | None = None
    #: The share of its variance that comes from whole runs that differ.
    run_share: float = 0.0

    def p_against(self, null: float) -> float:
        """The two-sided p-value for the hypothesis that the true value is `null`."""
        if self.variance is None:
            return 1.0
        return t_two_sided((self.value - null) / math.sqrt(self.variance.value), self.variance.df)

    @property
    def p_value(self) -> float:
        return self.p_against(0)


def contrast(metric: Metric, systems: Sequence[Sums], signs: Sequence[int]) -> Contrast | None:
    """Estimate a signed sum of systems that answered the same units.

    The signs (-1, 1) give the second system minus the first. None if the metric is undefined.
    """
    value = float(_signed_sum(metric, (each.totals for each in systems), signs))
    if math.isnan(value):
        return None
    systems, bound = [each.in_scope for each in systems], metric.span * max(len(signs) / 2, 1)
    # One imagined disagreement each way: agreeing on a few units does not prove equality.
    smallest = min(float(s.totals.sum_of(each)) for s in systems for each in metric.trials)
    # A plugin's metric may be defined even where it has no trials.
    over_groups = _jackknife(metric, systems, signs) + 2 / smallest**2 if smallest else math.nan
    if (variance := _with_runs(metric, systems, over_groups)) is None:
        return Contrast(value, -bound, bound, systems[0].scope)
    margin = t_critical(DEFAULT_ALPHA, variance.df) * math.sqrt(variance.value)
    low, high = max(value - margin, -bound), min(value + margin, bound)
    return Contrast(value, low, high, systems[0].scope, variance, 1 - over_groups / variance.value)


def _rate_interval(metric: Metric, system: Sums, rate: float) -> tuple[float, float]:
    """Wilson's interval, on the effective size if units share groups or are repeated."""
    size = float(system.totals.sum_of(metric.trials[0]))
    if system.runs == 1 and system.groups.max() + 1 == len(system.groups):
        return wilson(rate, size, t_critical(DEFAULT_ALPHA, math.inf))
    if (variance := _with_runs(metric, [system], _jackknife(metric, [system], [1]))) is None:
        return 0.0, 1.0
    effective = min(size, rate * (1 - rate) / variance.value) if variance.value > 1e-15 else size
    return wilson(rate, effective, t_critical(DEFAULT_ALPHA, variance.df))


def interval(metric: Metric, system: Sums) -> tuple[float, float] | None:
    """The 95% interval of one system's value. None if that is undefined, or is a plain total."""
    if not metric.trials or (value := metric.value(system.totals)) is None:
        return None
    tested = system.in_scope
    # Wilson's interval narrows towards a rate of 0 or 1, and the allowance for replies must not.
    if (metric.is_rate or metric.is_proportion) and not (tested.varies and tested.scope == "these"):
        return _rate_interval(metric, tested, value)
    lowest, highest = (-1, 1) if metric.span == 2 else (0, metric.span)
    found = contrast(metric, [system], [1])
    return (max(found.low, lowest), min(found.high, highest)) if found else None
