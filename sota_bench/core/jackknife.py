"""Intervals that respect groups and repeats. docs/statistics.md gives the method and its checks."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain

from sota_bench.core.distributions import t_critical, t_two_sided
from sota_bench.core.metrics import Counts, Metric, Tally, amount, without
from sota_bench.core.run_variation import Variance, of_one_system, summed
from sota_bench.core.stats import DEFAULT_ALPHA, _wilson, wilson_ci
from sota_bench.core.units import Outcomes

#: One unit's tallies: for each system, one for each repeat.
History = tuple[tuple[Tally, ...], ...]
#: The same in one row, with a number for each tally. Numbers are quicker to count.
_Numbers = tuple[int, ...]
#: A unit or group as each system's counts, and how many are just like it.
_Kind = tuple[list[Counts], int]


@dataclass(frozen=True)
class Contrast:
    value: float
    low: float
    high: float
    p_value: float
    #: The share of its variance that comes from whole runs that differ.
    run_share: float = 0.0


class _Watched(defaultdict[str, float]):
    """Holds those of some counts that have been read."""

    def __init__(self, whole: Counts) -> None:
        self._whole = whole

    def __missing__(self, event: str) -> float:
        return self.setdefault(event, self._whole.get(event, 0.0))


def events_read(metric: Metric, counts: Counts) -> set[str]:
    """The events on which a metric depends at these counts. All of them, if that cannot be told."""
    watched = _Watched(counts)
    with suppress(ArithmeticError, ValueError):
        # It may read counts in another way than by name, and then gives another value.
        if metric.value(watched) == metric.value(counts):
            return set(chain(watched, metric.hits, *metric.trials))
    return set(counts)


def _less(tally: Tally, events: set[str]) -> Tally:
    return tuple([each for each in tally if each[0] not in events])


class Sample:
    """The same units as several systems answered them, with repeats averaged within a unit."""

    def __init__(self, *systems: Outcomes) -> None:
        numbers: dict[Tally, int] = {}
        runs = (run for system in systems for run in system.runs)
        self._runs = [[numbers.setdefault(each, len(numbers)) for each in run] for run in runs]
        self._tallies = list(numbers)
        groups = (unit[0].group for system in systems[:1] for unit in system.units)
        self._group_names = [sys.intern(str(name)) if name else None for name in groups]
        ends = list(accumulate(len(system.runs) for system in systems))
        #: Which of the runs are each system's.
        self._systems = list(map(slice, [0, *ends], ends))
        self.repeated = len(self._runs) > len(systems)
        #: Set by `on`: the sample that this was made from, and the events that only that one has.
        self._whole: Sample | None = None
        self._dropped: set[str] = set()

    def _with(self, tallies: list[Tally], runs: list[list[int]]) -> "Sample":
        other = Sample()
        other._tallies, other._runs, other.repeated = tallies, runs, self.repeated
        other._group_names, other._systems = self._group_names, self._systems
        return other

    def on(self, metric: Metric) -> "Sample":
        """With only the events that one metric reads, which leaves far fewer kinds of unit."""
        kept = set(chain(*(events_read(metric, each) for each in self.totals)))
        dropped = set(chain(*self.totals)) - kept
        if not dropped or None in map(metric.value, self.totals):
            return self
        numbers: dict[Tally, int] = {}
        parts = (_less(tally, dropped) for tally in self._tallies)
        renumbered = [numbers.setdefault(part, len(numbers)) for part in parts].__getitem__
        narrow = self._with(list(numbers), [list(map(renumbered, run)) for run in self._runs])
        narrow._whole, narrow._dropped = self, dropped
        return narrow

    def changed(self, histories: Mapping[int, History]) -> "Sample":
        """With other tallies for the units at these places."""
        numbers = {tally: number for number, tally in enumerate(self._tallies)}
        runs, cells = list(map(list, self._runs)), self._cells.copy()
        known: dict[History, _Numbers] = {}
        for index, history in histories.items():
            if (new := known.get(history)) is None:
                parts = (_less(tally, self._dropped) for tally in chain(*history))
                new = known[history] = tuple(numbers.setdefault(p, len(numbers)) for p in parts)
            group = self._group_names[index]
            cells[group, tuple([run[index] for run in runs])] -= 1
            cells[group, new] += 1
            for run, number in zip(runs, new, strict=True):
                run[index] = number
        other = self._with(list(numbers), runs)
        other._cells = +cells
        return other

    def _counts(self, numbers: Iterable[tuple[int, int]], runs: int = 1) -> Counts:
        """From how often each tally comes up in so many runs."""
        counts: Counts = defaultdict(float)
        for number, times in numbers:
            for event, count in self._tallies[number]:
                counts[event] += count * times
        return defaultdict(float, {event: count / runs for event, count in counts.items()})

    def _mean_counts(self, runs: Sequence[Iterable[tuple[int, int]]]) -> list[Counts]:
        return [self._counts(chain(*own), len(own)) for own in map(runs.__getitem__, self._systems)]

    def _kinds(self, alike: Mapping[frozenset[tuple[_Numbers, int]], int]) -> list[_Kind]:
        runs = range(len(self._runs))
        return [
            (self._mean_counts([[(each[run], n) for each, n in members] for run in runs]), times)
            for members, times in alike.items()
        ]

    @cached_property
    def totals(self) -> list[Counts]:
        return self._mean_counts([Counter(run).items() for run in self._runs])

    @cached_property
    def _cells(self) -> Counter[tuple[str | None, _Numbers]]:
        return Counter(zip(self._group_names, zip(*self._runs, strict=True), strict=True))

    @cached_property
    def _alike(self) -> Counter[_Numbers]:
        alike = Counter[_Numbers]()
        for (_, numbers), times in self._cells.items():
            alike[numbers] += times
        return alike

    @cached_property
    def histories(self) -> Counter[History]:
        found = Counter[History]()
        for numbers, times in self._alike.items():
            tallies = tuple(map(self._tallies.__getitem__, numbers))
            found[tuple(map(tallies.__getitem__, self._systems))] += times
        return found

    @cached_property
    def units(self) -> list[_Kind]:
        return self._kinds({frozenset([(each, 1)]): n for each, n in self._alike.items()})

    @cached_property
    def groups(self) -> list[_Kind]:
        """A unit that names no group is a group of its own."""
        members, alike = defaultdict(list), Counter[frozenset[tuple[_Numbers, int]]]()
        for (group, numbers), times in self._cells.items():
            if group:
                members[group].append((numbers, times))
            else:
                alike[frozenset([(numbers, 1)])] += times
        alike.update(map(frozenset, members.values()))
        return self._kinds(alike)

    @property
    def grouped(self) -> bool:
        return sum(times for _, times in self.groups) < len(self._group_names)

    def size(self, metric: Metric, kinds: Sequence[_Kind]) -> int:
        """How many of these units or groups bear on the metric."""
        events = list(chain.from_iterable(metric.trials))
        return sum(n for counts, n in kinds if any(amount(each, events) for each in counts))

    def _variance(
        self, statistic: Callable[[Sequence[Counts]], float | None], value: float
    ) -> float:
        variances = []
        for kinds in (self.groups, self.units):
            squares = []
            for counts, times in kinds:
                left = statistic(rest := list(map(without, self.totals, map(dict.items, counts))))
                if self._whole and not self._dropped.isdisjoint(chain(*rest)):
                    # Without these units, the metric reads an event that it did not read before.
                    return self._whole._variance(statistic, value)
                squares.append(math.inf if left is None else times * (left - value) ** 2)
            variances.append(math.fsum(squares))
        # Few groups can agree by luck, so they never count for more than independent units would.
        return max(variances)

    def effective_groups(self, metric: Metric) -> float:
        """Kish's number: that of equal groups which would tell as much."""
        effective = []
        for events in metric.trials:
            sizes = [(sum(amount(c, events) for c in counts), n) for counts, n in self.groups]
            whole = math.fsum(size * n for size, n in sizes)
            effective.append(whole**2 / math.fsum(size**2 * n for size, n in sizes))
        return min(effective)

    def _between_runs(self, metric: Metric, df: float) -> Iterator[Variance]:
        for own in self._systems:
            if len(runs := self._runs[own]) > 1:
                cells = Counter[tuple[str | None, _Numbers]]()
                for (group, numbers), times in self._cells.items():
                    cells[group, numbers[own]] += times
                totals = [self._counts(Counter(run).items()) for run in runs]
                yield of_one_system(metric, totals, self._tallies, cells, df)

    def _with_runs(self, metric: Metric, over_groups: float) -> Variance | None:
        """The whole variance. None if nothing can be said. A few large groups lower its df."""
        df = min(self.size(metric, self.groups) - 1.0, self.effective_groups(metric))
        if df < 1 - 1e-9 or math.isinf(over_groups):
            return None
        return summed([Variance(over_groups, df), *self._between_runs(metric, df)])

    def _around(self, metric: Metric, signs: Sequence[int]) -> Contrast | None:
        """A signed sum, with an interval that no bound has cut."""

        def statistic(counts: Sequence[Counts]) -> float | None:
            result = 0.0
            for sign, each in zip(signs, counts, strict=True):
                if (term := metric.value(each)) is None:
                    return None
                result += sign * term
            return result

        if (value := statistic(self.totals)) is None:
            return None
        # One imagined disagreement each way: agreeing on a few units does not prove equality.
        smallest = min(amount(each, events) for each in self.totals for events in metric.trials)
        over_groups = self._variance(statistic, value) + 2 / smallest**2
        if (variance := self._with_runs(metric, over_groups)) is None:
            return Contrast(value, -math.inf, math.inf, 1.0)
        error = math.sqrt(variance.value)
        margin = t_critical(DEFAULT_ALPHA, variance.df) * error
        p_value = t_two_sided(value / error, variance.df)
        return Contrast(
            value, value - margin, value + margin, p_value, 1 - over_groups / variance.value
        )

    def contrast(self, metric: Metric, signs: Sequence[int]) -> Contrast | None:
        """The signed sum of the systems' values: (-1, 1) is the second minus the first."""
        if (found := self.on(metric)._around(metric, signs)) is None:
            return None
        bound = metric.span * len(signs) / 2
        return replace(found, low=max(found.low, -bound), high=min(found.high, bound))

    def rate_interval(self, metric: Metric) -> tuple[float, float] | None:
        """Wilson's interval for one system's rate, on the effective size where rows are tied."""
        [counts] = self.totals
        if (rate := metric.value(counts)) is None:
            return None
        size = amount(counts, metric.trials[0])
        narrow = self.on(metric)
        if not (narrow.grouped or self.repeated):
            return wilson_ci(round(rate * size), round(size))
        over_groups = narrow._variance(lambda each: metric.value(each[0]), rate)
        if (found := narrow._with_runs(metric, over_groups)) is None:
            return 0.0, 1.0
        effective = min(size, rate * (1 - rate) / found.value) if found.value > 1e-15 else size
        return _wilson(rate, effective, t_critical(DEFAULT_ALPHA, found.df))

    def interval(self, metric: Metric) -> tuple[float, float] | None:
        """One system's interval for any metric."""
        if metric.is_rate:
            return self.rate_interval(metric)
        if (found := self.on(metric)._around(metric, (1,))) is None:
            return None
        lowest, highest = (-1, 1) if metric.span == 2 else (0, metric.span)
        return max(found.low, lowest), min(found.high, highest)
