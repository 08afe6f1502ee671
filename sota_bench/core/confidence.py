"""PR-AUC, Brier score and calibration error, with intervals that respect groups.

These are no sums of a few kinds of event, so they cannot be a `Metric`. Each comes with every
row's influence on it, from which the jackknife follows in one pass. See docs/statistics.md.
"""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, compress
from statistics import fmean
from typing import NamedTuple

from sota_bench.core.distributions import t_critical
from sota_bench.core.run_variation import Variance, between_runs, summed
from sota_bench.core.stats import DEFAULT_ALPHA, _wilson
from sota_bench.core.units import Answers, Unit, groups_of

TITLES = {
    "pr_auc": "PR-AUC",
    "brier_score": "Brier score",
    "calibration_error": "Calibration error",
}
#: All metrics that rest on confidences. None has a paired test.
UNTESTED = (*TITLES, "roc_auc", "vd_s")
BINS = 10
#: A kind of row that makes up 3 in n is missing from one in twenty samples of n.
_UNSEEN = 3


@dataclass(frozen=True)
class Forecasts:
    """One run's confidences. An unanswered row has an infinite one, on the wrong side."""

    units: Sequence[Unit]
    truths: list[bool]
    scores: list[float]

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A release is pickled for its notebooks, which need none of the cached lists."""
        return Forecasts, (self.units, self.truths, self.scores)

    @cached_property
    def clipped(self) -> list[float]:
        return [0.0 if each < 0 else 1.0 if each > 1 else each for each in self.scores]

    @cached_property
    def residuals(self) -> list[float]:
        return [truth - score for truth, score in zip(self.truths, self.clipped, strict=True)]

    @cached_property
    def bins(self) -> list[int]:
        return [int(each * BINS) if each < 1 else BINS - 1 for each in self.clipped]

    @cached_property
    def gaps(self) -> list[float]:
        """For each bin, its share of the rows times how far its flaws exceed its confidence."""
        sums = [0.0] * BINS
        for index, residual in zip(self.bins, self.residuals, strict=True):
            sums[index] += residual
        return [each / len(self.scores) for each in sums]

    @cached_property
    def curve(self) -> tuple[list[float], list[int], list[int], list[int]]:
        """The thresholds from the top; at each, the new flaws, all flaws and all rows flagged."""
        rows, flaws = Counter(self.scores), Counter(compress(self.scores, self.truths))
        thresholds = sorted(rows.keys() - {-math.inf}, reverse=True)
        new = [flaws.get(each, 0) for each in thresholds]
        flagged = accumulate(map(rows.__getitem__, thresholds))
        return thresholds, new, list(accumulate(new)), list(flagged)

    @cached_property
    def values(self) -> dict[str, float]:
        """Those of the three that are defined."""
        found = {}
        if 0 < (flaws := sum(self.truths)) < len(self.truths):
            steps = zip(*self.curve[1:], strict=True)
            found["pr_auc"] = math.fsum([new * hits / rows for new, hits, rows in steps]) / flaws
        found["brier_score"] = fmean([each * each for each in self.residuals])
        return found | {"calibration_error": math.fsum(map(abs, self.gaps))}


def forecasts_of(units: Sequence[Unit], answers: Answers) -> Forecasts | None:
    """None unless there is an answer, and every answer has a confidence."""
    truths, scores = [], []
    for unit in units:
        for row in unit:
            is_vuln, answer = row.ground_truth == "vuln", answers.get(row.finding_id)
            score = answer.score if answer else -math.inf if is_vuln else math.inf
            if score is None:
                return None
            truths.append(is_vuln)
            scores.append(score)
    return Forecasts(units, truths, scores) if any(map(math.isfinite, scores)) else None


def _on_pr_auc(run: Forecasts) -> list[float]:
    """A flaw brings its own precision, and any row moves the precision of the flaws below it."""
    value, scale = run.values["pr_auc"], len(run.truths) / sum(run.truths)
    of_flaw, of_other, raised, lowered = {-math.inf: -value}, {}, 0.0, 0.0
    for score, new, hits, rows in reversed(list(zip(*run.curve, strict=True))):
        raised += new * (rows - hits) / rows**2
        lowered += new * hits / rows**2
        of_flaw[score], of_other[score] = hits / rows + raised - value, -lowered
    given = zip(run.truths, run.scores, strict=True)
    return [scale * (of_flaw if truth else of_other)[score] for truth, score in given]


def _on_brier_score(run: Forecasts) -> list[float]:
    value = run.values["brier_score"]
    return [each * each - value for each in run.residuals]


def _on_calibration_error(run: Forecasts) -> list[float]:
    value, signs = run.values["calibration_error"], [math.copysign(1, gap) for gap in run.gaps]
    return [signs[b] * each - value for b, each in zip(run.bins, run.residuals, strict=True)]


_INFLUENCES: dict[str, Callable[[Forecasts], list[float]]] = {
    "pr_auc": _on_pr_auc,
    "brier_score": _on_brier_score,
    "calibration_error": _on_calibration_error,
}


class _Clusters(NamedTuple):
    """The number of each row's unit or group, and how many rows each of those has."""

    of_row: list[int]
    sizes: list[int]

    def variance(self, influences: Iterable[float]) -> float:
        """The sum of the squared changes as each cluster is left out."""
        sums, rows = [0.0] * len(self.sizes), len(self.of_row)
        for index, each in zip(self.of_row, influences, strict=True):
            sums[index] += each
        return sum([(s / (rows - n)) ** 2 for s, n in zip(sums, self.sizes, strict=True)])


def _clusters(units: Sequence[Unit], keys: Iterable[Hashable]) -> _Clusters:
    numbers: dict[Hashable, int] = {}
    named = zip(units, keys, strict=True)
    of_row = [numbers.setdefault(key, len(numbers)) for unit, key in named for _ in unit]
    return _Clusters(of_row, list(Counter(of_row).values()))


def _inflation(run: Forecasts, groups: _Clusters) -> float:
    """The most that chance adds to the calibration error: the mean size of each bin's noise."""
    sums: list[defaultdict[int, float]] = [defaultdict(float) for _ in range(BINS)]
    for group, index, residual in zip(groups.of_row, run.bins, run.residuals, strict=True):
        sums[index][group] += residual
    sizes, rows, found = groups.sizes, len(run.scores), 0.0
    absent = sum([(size / (rows - size)) ** 2 for size in sizes])
    for gap, each in zip(run.gaps, sums, strict=True):
        # (s - n gap)² over all groups, visiting only those that have a row in this bin.
        present = (s * (s - 2 * sizes[g] * gap) / (rows - sizes[g]) ** 2 for g, s in each.items())
        found += math.sqrt(max(0, sum(present) + gap**2 * absent) * 2 / math.pi)
    return found


def _variance(name: str, runs: list[Forecasts], ways: list[_Clusters], df: float) -> Variance:
    """That of the runs' mean."""
    influences = list(map(_INFLUENCES[name], runs))
    means = [total / len(runs) for total in map(sum, zip(*influences, strict=True))]
    over_groups = Variance(max(way.variance(means) for way in ways), df)
    if len(runs) == 1:
        return over_groups
    own = [list(map(operator.sub, each, means)) for each in influences]
    noise = max(sum(map(way.variance, own)) for way in ways) / (len(runs) - 1)
    return summed([over_groups, between_runs([run.values[name] for run in runs], noise, df)])


def intervals(runs: Sequence[Forecasts | None]) -> dict[str, list[float]]:
    """The 95% bounds of each metric's mean over runs on the same units."""
    if len(given := [run for run in runs if run]) < len(runs):
        return {}
    units, truths = given[0].units, given[0].truths
    groups = _clusters(units, groups_of(units))
    if len(groups.sizes) < 2:
        return {name: [0.0, 1.0] for name in given[0].values}
    ways = [groups]
    if len(groups.sizes) < len(units):
        ways.append(_clusters(units, range(len(units))))
    df = min(len(groups.sizes) - 1, len(truths) ** 2 / sum([n * n for n in groups.sizes]))
    found = {}
    for name in given[0].values:
        value = fmean(run.values[name] for run in given)
        variance, own_df = _variance(name, given, ways, df)
        t = t_critical(DEFAULT_ALPHA, own_df)
        size = sum(truths) if name == "pr_auc" else len(truths)
        if name == "calibration_error":
            margin, chance = t * math.sqrt(variance), fmean(_inflation(r, groups) for r in given)
            low, high = value - margin - chance, value + margin
        else:
            spread = value * (1 - value)
            effective = spread / variance if min(spread, variance) > 1e-15 else size
            low, high = _wilson(value, effective, t)
        unseen = min(1, _UNSEEN / size)
        low, high = min(low, value * (1 - unseen)), max(high, value + (1 - value) * unseen)
        found[name] = [max(low, 0.0), min(high, 1.0)]
    return found
