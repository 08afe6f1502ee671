"""What whole runs add to a variance, as when a provider has a bad day. See docs/statistics.md."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sota_bench.core.distributions import f_tail
from sota_bench.core.metrics import Counts, Metric, Tally, without

#: The level of the test that a system's runs differ by more than its single answers explain.
_LEVEL = 0.05
#: By group and by the number of the tally in each run, how many units there are.
Cells = Mapping[tuple[str | None, tuple[int, ...]], int]


class Variance(NamedTuple):
    value: float
    df: float


def _spread(values: Sequence[float]) -> float:
    mean = sum(values) / len(values)
    return sum([(each - mean) ** 2 for each in values]) / (len(values) - 1)


def between_runs(values: Sequence[float], noise: float, df: float) -> Variance:
    """The part of the variance of the runs' mean that the jackknife over groups cannot see.

    `noise` is the variance that a run's value would have if only single answers and groups varied,
    on `df` degrees of freedom. Runs that differ no more than that add nothing, and cost no power.
    """
    spread, runs = round(_spread(values), 15), len(values)
    is_real = spread > noise and f_tail(noise / spread, runs - 1, max(df, 1) * (runs - 1)) < _LEVEL
    return Variance((spread - noise) / runs if is_real else 0.0, runs - 1)


def summed(parts: Iterable[Variance]) -> Variance:
    """The degrees of freedom are a harmonic mean, in which each part weighs as its variance."""
    first, *others = parts
    if not (added := [each for each in others if each.value]):
        return first
    value = math.fsum(each.value for each in (first, *added))
    return Variance(value, value / math.fsum(each.value / each.df for each in (first, *added)))


def _noise(influences: Sequence[Mapping[int, float]], cells: Cells) -> float:
    """Over groups, but never less than over units."""
    groups: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(influences))
    of_units = alone = 0.0
    for (group, numbers), times in cells.items():
        own = [run[number] for run, number in zip(influences, numbers, strict=True)]
        of_units += (spread := times * _spread(own))
        if group:
            groups[group] = [x + times * y for x, y in zip(groups[group], own, strict=True)]
        else:
            alone += spread
    return max(of_units, alone + math.fsum(map(_spread, groups.values())))


def of_one_system(
    metric: Metric, totals: Sequence[Counts], tallies: Sequence[Tally], cells: Cells, df: float
) -> Variance:
    """As `between_runs`, from each run's counts. Nothing, if the metric is undefined in a run."""
    values = [value for value in map(metric.value, totals) if value is not None]
    if len(values) < len(totals) or len(set(values)) == 1:
        return Variance(0.0, len(totals) - 1)
    influences = []
    for run, (value, counts) in enumerate(zip(values, totals, strict=True)):
        used = {numbers[run] for _, numbers in cells}
        left = {n: metric.value(without(counts, tallies[n])) for n in used}
        influences.append({n: 0.0 if rest is None else value - rest for n, rest in left.items()})
    return between_runs(values, _noise(influences, cells), df)
