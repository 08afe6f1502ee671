"""One system's scores: those of each run, and their means."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sota_bench.core.metrics import Metric, Metrics
from sota_bench.measure import confidence, inference
from sota_bench.measure.inference import Scope, Sums
from sota_bench.text.display import Tabular

DEFAULT_VD_S_FPR_TARGET = 0.005
_OF_CONFIDENCES = (
    *("roc_auc", "score_coverage", "positive_mean_score", "negative_mean_score"),
    *confidence.WITH_INTERVALS,
)


class Unscored(NamedTuple):
    """How many rows and predictions of one run have no line in the table."""

    #: Rows that are embargoed, superseded or excluded.
    withheld: int = 0
    #: Rows whose label is neither vulnerable nor secure.
    unlabelled: int = 0
    #: Predictions about those two kinds of row, and about no row at all.
    ignored: int = 0
    strays: int = 0


@dataclass(frozen=True)
class ScoreResult(Tabular):
    """One run's metrics, which docs/metrics.md defines. None means undefined.

    The fields are those that every task has. The task's own metrics are attributes too.
    """

    tp: int
    fp: int
    tn: int
    fn: int
    recall: float | None
    precision: float | None
    specificity: float | None
    fp_rate: float | None
    youden_j: float | None
    vd_s: float | None
    vd_s_fpr_target: float
    vd_s_achieved_fpr: float | None
    pairwise_accuracy: float | None
    pairwise_total: int
    pairwise_correct: int
    inflation_mae: float | None
    deflation_mae: float | None
    signed_mean_error: float | None
    calibration_n: int
    n_entries: int
    n_predictions: int
    n_matched: int
    n_unmatched_predictions: int
    n_missing_predictions: int
    n_excluded_ground_truth: int
    #: The other metrics, by name.
    others: Metrics = field(default_factory=dict, kw_only=True, hash=False)

    def __getattr__(self, name: str) -> Any:
        if name not in (others := vars(self).get("others", {})):
            raise AttributeError(f"this task has no metric {name!r}")
        return others[name]

    @property
    def interval(self) -> dict[str, list[float]]:
        """The 95% bounds of PR-AUC, Brier score and calibration error, where they are defined."""
        return confidence.intervals(self._answers)

    def to_dict(self) -> Metrics:
        """Every metric by name, with None where it is undefined."""
        return {name: getattr(self, name) for name in _COMMON} | self.others

    def to_metrics_dict(self) -> dict[str, float]:
        """Every metric as a float, with NaN where it is undefined."""
        return {k: math.nan if v is None else float(v) for k, v in self.to_dict().items()}

    def _records(self) -> list[dict[str, Any]]:
        return [{"metric": name, "value": value} for name, value in self.to_dict().items()]


_COMMON = [f.name for f in fields(ScoreResult) if f.name not in ("vd_s_fpr_target", "others")]
#: All that a result may hold in addition to its task's own metrics.
GENERAL_SCORES = (*_COMMON, "n_withheld", "n_pairs", "n_groups", *_OF_CONFIDENCES)


def _of_confidences(run: pd.DataFrame, forecasts: confidence.Forecasts | None) -> Metrics:
    means = run.groupby("ground_truth")["score"].mean().dropna().to_dict()
    return dict.fromkeys(_OF_CONFIDENCES) | {
        "score_coverage": int(run["score"].count()) / len(run) if len(run) else None,
        "positive_mean_score": means.get("vuln"),
        "negative_mean_score": means.get("secure"),
        **(forecasts.values if forecasts else {}),
    }


def _vd_s(
    tp: int, fp: int, tn: int, fn: int, curve: confidence.Curve | None, cap: float
) -> Metrics:
    """The share of flaws missed at the best threshold whose false positive rate is within `cap`."""
    if not (negatives := tn + fp):
        return {}
    found, alarms = (curve.tp, curve.fp) if curve else ([tp], [fp])
    allowed = (point for point in zip(found, alarms, strict=True) if point[1] / negatives <= cap)
    best = max(allowed, key=lambda point: point[0], default=None)
    return {
        "vd_s": float(1 - best[0] / (tp + fn)) if best and tp + fn else None,
        "vd_s_achieved_fpr": float((best[1] if best else fp) / negatives),
    }


def score_run(
    run: pd.DataFrame,
    metrics: Mapping[str, Metric],
    unscored: Unscored,
    fpr_cap: float = DEFAULT_VD_S_FPR_TARGET,
) -> ScoreResult:
    """Score one run of one system, from its lines in the table of answers."""
    sums, has_scores = Sums.of(run), run["score"].count() > 0
    counts = sums.totals
    tp, fp, tn, fn, rated, pairs, unanswered = (
        round(float(counts[event]))
        for event in ("tp", "fp", "tn", "fn", "rated", "pairs", "unanswered")
    )
    matched = int(run["predicted_label"].count()) + unscored.ignored
    severity_error = float(counts["inflation"] - counts["deflation"])
    forecasts = confidence.Forecasts.of(run) if has_scores else None
    values: dict[str, Any] = dict.fromkeys(_COMMON) | {
        "n_withheld": unscored.withheld,
        "n_pairs": pairs,
        "n_groups": len(np.unique(sums.groups)),
        **{name: metric.value(counts) for name, metric in metrics.items()},
        **{"tp": tp, "fp": fp, "tn": tn, "fn": fn},
        **_vd_s(tp, fp, tn, fn, forecasts.curve if forecasts else None, fpr_cap),
        "pairwise_total": (tp + fn) * (tn + fp),
        "pairwise_correct": tp * tn,
        "signed_mean_error": severity_error / rated if rated else None,
        "calibration_n": rated,
        "n_entries": len(run) + unscored.withheld + unscored.unlabelled,
        "n_predictions": matched + unscored.strays,
        "n_matched": matched,
        "n_unmatched_predictions": unscored.strays,
        "n_missing_predictions": unanswered,
        "n_excluded_ground_truth": unscored.unlabelled,
    }
    if has_scores or "fp_rate" in metrics:  # a task that classifies always lists these
        values |= _of_confidences(run, forecasts)
    common = {name: values.pop(name) for name in _COMMON}
    result = ScoreResult(**common, vd_s_fpr_target=fpr_cap, others=values)
    vars(result)["_answers"] = run  # not a field, so that `asdict` gives only numbers
    return result


@dataclass(frozen=True, eq=False)
class RepeatScores(Tabular):
    """The scores of one system over one or more runs."""

    #: Its lines in the table of answers.
    answers: pd.DataFrame = field(repr=False)
    metrics: Mapping[str, Metric] = field(repr=False)
    #: One for each run.
    unscored: Sequence[Unscored] = field(repr=False)
    #: Why its answers earned less than they might, where the task can tell.
    explanation: list[str] = field(default_factory=list)

    @cached_property
    def sums(self) -> Sums:
        return Sums.of(self.answers)

    @property
    def scope(self) -> Scope:
        """Whether its intervals are "general", or speak only of "these" repositories."""
        return self.sums.in_scope.scope

    @cached_property
    def results(self) -> list[ScoreResult]:
        """The scores of each run."""
        repeat = self.answers["repeat"]
        return [
            score_run(self.answers[repeat == number], self.metrics, unscored)
            for number, unscored in enumerate(self.unscored, 1)
        ]

    def _across_runs(self, average: Callable[[Any], float]) -> Metrics:
        runs = [result.to_dict() for result in self.results]
        columns = {name: [run.get(name) for run in runs] for each in runs for name in each}
        return {name: None if None in each else average(each) for name, each in columns.items()}

    @cached_property
    def mean(self) -> Metrics:
        """A metric of events is taken on those of all runs together, and any other is averaged."""
        pooled = {name: metric.value(self.sums.totals) for name, metric in self.metrics.items()}
        return self._across_runs(statistics.mean) | pooled

    @cached_property
    def median(self) -> Metrics:
        return self._across_runs(statistics.median)

    def _units_hit(self, over_runs: Callable[[Any], Any]) -> dict[str, int]:
        return {
            name: round(over_runs(self.sums.by_run.sum_of(metric.hits)).sum())
            for name, metric in self.metrics.items()
            if metric.is_rate and self.mean[name] is not None
        }

    @property
    def all_runs(self) -> dict[str, int]:
        """For each rate, how many units were a hit in every run."""
        return self._units_hit(lambda hits: hits.min(axis=0))

    @property
    def any_run(self) -> dict[str, int]:
        """For each rate, how many units were a hit in at least one run."""
        return self._units_hit(lambda hits: hits.max(axis=0))

    @cached_property
    def interval(self) -> dict[str, list[float]]:
        """The 95% bounds of the mean PR-AUC, Brier score and calibration error."""
        return confidence.intervals(self.answers)

    def interval_of(self, name: str) -> tuple[float, float] | None:
        """The 95% interval of any metric, or None if it has none here."""
        if name in self.metrics:
            return inference.interval(self.metrics[name], self.sums)
        bounds = self.interval.get(name) if name in confidence.WITH_INTERVALS else None
        return (bounds[0], bounds[1]) if bounds else None

    def _records(self) -> list[dict[str, Any]]:
        columns = {name: getattr(self, name) for name in ("mean", "median", "all_runs", "any_run")}
        return [
            {"metric": name} | {column: values.get(name) for column, values in columns.items()}
            for name in self.mean
        ]


def values_of(systems: Mapping[str, RepeatScores], metric: str) -> dict[str, float]:
    """One metric of each system or floor for which it is defined."""
    means = {name: each.mean.get(metric) for name, each in systems.items()}
    return {name: value for name, value in means.items() if value is not None}
