"""The metrics of confidences: ROC AUC, VD-S, PR-AUC, Brier score and calibration error.

These are not sums of events, so they cannot be a `Metric`, and they have no paired test. The last
three get intervals from each row's influence on them. docs/statistics.md gives the method.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from sota_bench.core.metrics import Array
from sota_bench.measure.inference import (
    DEFAULT_ALPHA,
    Numbers,
    Variance,
    between_runs,
    group_numbers,
    summed,
    t_critical,
    wilson,
)

WITH_INTERVALS = ("pr_auc", "brier_score", "calibration_error")
UNTESTED = (*WITH_INTERVALS, "roc_auc", "vd_s")
BINS = 10
#: A kind of row that makes up 3 in n is missing from one in twenty samples of n.
_UNSEEN = 3
#: An unanswered row is wrong at every threshold, so it gets a confidence beyond the scale.
_NEVER_FLAGGED, _ALWAYS_FLAGGED = -1.0, 2.0


class Curve(NamedTuple):
    """The true and false positives at each threshold, from the strictest that a system can meet."""

    thresholds: Array
    tp: Array
    fp: Array


class Forecasts:
    """The confidences of one run."""

    def __init__(self, run: pd.DataFrame) -> None:
        self.truths = (run["ground_truth"] == "vuln").to_numpy()
        wrong = np.where(self.truths, _NEVER_FLAGGED, _ALWAYS_FLAGGED)
        self.scores = np.where(run["predicted_label"].notna(), run["score"], wrong)
        clipped = self.scores.clip(0, 1)
        self.residuals = self.truths - clipped
        self.bins = np.minimum((clipped * BINS).astype(int), BINS - 1)
        #: For each bin, its share of the rows times how far its flaws exceed its confidence.
        self.gaps = np.bincount(self.bins, self.residuals, BINS) / len(run)

    @classmethod
    def of(cls, run: pd.DataFrame) -> "Forecasts | None":
        """None unless the run has an answer, and every answer has a confidence."""
        given = run["score"].count()
        return cls(run) if 0 < given == run["predicted_label"].count() else None

    @cached_property
    def curve(self) -> Curve | None:
        """None unless there are both vulnerable and secure rows."""
        if self.truths.all() or not self.truths.any():
            return None
        # scikit-learn's curves give rates, not counts, and it takes over a second to import.
        falling, step = np.unique(-self.scores, return_inverse=True)
        thresholds = np.append(np.inf, -falling)
        tp, fp = (np.bincount(step + 1, each).cumsum() for each in (self.truths, ~self.truths))
        possible = slice(np.count_nonzero(thresholds > 1) - 1, np.count_nonzero(thresholds >= 0))
        return Curve(thresholds[possible], tp[possible], fp[possible])

    @cached_property
    def values(self) -> dict[str, float]:
        """Those of the four that are defined."""
        found = {}
        if curve := self.curve:
            flaws, others = self.truths.sum(), (~self.truths).sum()
            tp, fp = curve.tp, curve.fp
            found["roc_auc"] = np.diff(fp) @ (tp[1:] + tp[:-1]) / (2 * flaws * others)
            found["pr_auc"] = np.diff(tp) @ (tp[1:] / (tp + fp)[1:]) / flaws
        found["brier_score"] = np.mean(self.residuals**2)
        found["calibration_error"] = np.abs(self.gaps).sum()
        return {name: float(value) for name, value in found.items()}

    def influences(self, name: str) -> Array:
        """How much each row moves one of the metrics in `WITH_INTERVALS`."""
        value = self.values[name]
        if name == "pr_auc" and self.curve:
            return self._on_pr_auc(self.curve, value)
        if name == "brier_score":
            return np.asarray(self.residuals**2 - value)
        return np.asarray(np.copysign(1, self.gaps)[self.bins] * self.residuals - value)

    def _on_pr_auc(self, curve: Curve, value: float) -> Array:
        """A flaw brings its own precision, and any row moves the precision of the flaws below."""
        new, tp = np.diff(curve.tp, prepend=0), curve.tp
        flagged = np.maximum(tp + curve.fp, 1)
        raised = np.cumsum((new * (flagged - tp) / flagged**2)[::-1])[::-1]
        lowered = np.cumsum((new * tp / flagged**2)[::-1])[::-1]
        at = np.searchsorted(-curve.thresholds, -self.scores)
        # The last place is that of the flaws which are never flagged.
        of_flaw, of_other = np.append(tp / flagged + raised, 0) - value, np.append(-lowered, 0)
        return np.asarray(np.where(self.truths, of_flaw[at], of_other[at]) / self.truths.mean())

    def inflation(self, groups: Numbers) -> float:
        """The most that chance adds to the calibration error: the mean size of each bin's noise."""
        of_bins = (self.residuals * (self.bins == n) - gap for n, gap in enumerate(self.gaps))
        return sum(math.sqrt(_jackknife(each, groups) * 2 / math.pi) for each in of_bins)


def _jackknife(influences: Array, clusters: Numbers) -> float:
    """The sum of the squared changes as each unit or group is left out."""
    changes = np.bincount(clusters, influences) / (len(clusters) - np.bincount(clusters))
    return float((changes**2).sum())


def _variance(name: str, runs: Sequence[Forecasts], ways: list[Numbers], df: float) -> Variance:
    """That of the runs' mean. `ways` has the unit of each row, and its group."""
    influences = np.array([run.influences(name) for run in runs])
    mean = influences.mean(axis=0)
    over_groups = Variance(max(_jackknife(mean, way) for way in ways), df)
    if len(runs) == 1:
        return over_groups
    noise = max(sum(_jackknife(each, way) for each in influences - mean) for way in ways)
    values = np.array([run.values[name] for run in runs])
    return summed(over_groups, between_runs(values, noise / (len(runs) - 1), df))


def intervals(answers: pd.DataFrame) -> dict[str, list[float]]:
    """The 95% bounds of one system's mean run, for those of `WITH_INTERVALS` that are defined."""
    tables = [run for _, run in answers.groupby("repeat")]
    if not tables or len(runs := list(filter(None, map(Forecasts.of, tables)))) < len(tables):
        return {}
    names, truths = [name for name in WITH_INTERVALS if name in runs[0].values], runs[0].truths
    units = pd.factorize(tables[0]["unit"])[0]
    groups = group_numbers(units, tables[0]["group"])[units]
    if len(sizes := np.bincount(groups)) < 2:
        return {name: [0.0, 1.0] for name in names}
    df, found = min(len(sizes) - 1, len(truths) ** 2 / (sizes**2).sum()), {}
    for name in names:
        value = float(np.mean([run.values[name] for run in runs]))
        variance, own_df = _variance(name, runs, [units, groups], df)
        t = t_critical(DEFAULT_ALPHA, own_df)
        size = int(truths.sum()) if name == "pr_auc" else len(truths)
        if name == "calibration_error":
            chance = float(np.mean([run.inflation(groups) for run in runs]))
            low, high = value - t * math.sqrt(variance) - chance, value + t * math.sqrt(variance)
        else:
            spread = value * (1 - value)
            effective = spread / variance if min(spread, variance) > 1e-15 else size
            low, high = wilson(value, effective, t)
        unseen = min(1, _UNSEEN / size)
        low, high = min(low, value * (1 - unseen)), max(high, value + (1 - value) * unseen)
        found[name] = [max(low, 0.0), min(high, 1.0)]
    return found
