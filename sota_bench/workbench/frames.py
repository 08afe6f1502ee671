"""A release's scores, verdicts, costs and history, as DataFrames.

Each is empty where the release has no such data.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from math import nan
from typing import Any, ParamSpec

import pandas as pd

from sota_bench.core.units import scored_rows
from sota_bench.measure.scores import RepeatScores
from sota_bench.release import Release
from sota_bench.release.answers import SPENT
from sota_bench.release.costs import price_of_gain
from sota_bench.release.failures import failures_on
from sota_bench.release.results import SliceResult
from sota_bench.runs.failures import CAUSES
from sota_bench.storage.pins import basis, facts, is_rule_based, last_revisions, order
from sota_bench.tasks.drift.task import DriftTask
from sota_bench.text.titles import metric_title

Records = Iterator[dict[str, Any]]
_P = ParamSpec("_P")
#: Rates that often equal another one, which has the more usual name.
_SYNONYMS = {
    "vuln_with_findings": "recall",
    "pair_tpr": "recall",
    "pair_fnr": "fnr",
    "benign_with_findings": "fp_rate",
    "pair_baseline_fpr": "fp_rate",
    "control_fpr": "fp_rate",
}


def framed(records: Callable[_P, Records]) -> Callable[_P, pd.DataFrame]:
    """Make a function that yields records return them as a DataFrame."""

    @wraps(records)
    def frame(*args: _P.args, **kwargs: _P.kwargs) -> pd.DataFrame:
        return pd.DataFrame(records(*args, **kwargs))

    return frame


def primary_slice(release: Release) -> SliceResult:
    """The results on the slice of the primary comparison."""
    return release.slices[release.primary[0]]


def _with_floors(result: SliceResult) -> dict[str, RepeatScores]:
    return {name: each.scores for name, each in result.systems.items()} | result.floors


@framed
def scores(release: Release, metrics: Sequence[str] = ()) -> Records:
    """A line for each system and floor, with these metrics, or else with its task's usual ones."""
    for name, result in release.slices.items():
        shown = metrics or (result.primary_metric, *result.selection.task.shown_metrics)
        for system, each in _with_floors(result).items():
            values = {metric: each.mean.get(metric) for metric in shown}
            unanswered = each.mean["n_missing_predictions"]
            yield {"slice": name, "system": system, **values, "unanswered": unanswered}


@framed
def intervals(release: Release, metric_name: str | None = None) -> Records:
    """Each system's primary or named metric and its rates, with 95% intervals, and the floors'.

    A rate also has its median run, and how many rows or pairs were a hit in all runs or in any.
    """
    for name, result in release.slices.items():
        means = [each.scores.mean for each in result.systems.values()]
        repeated = {
            k for k, usual in _SYNONYMS.items() if all(x.get(k) == x.get(usual) for x in means)
        }
        for system, each in _with_floors(result).items():
            is_floor = system not in result.systems
            always, ever = ({}, {}) if is_floor else (each.all_runs, each.any_run)
            rates = (metric for metric in always if metric not in repeated)
            for metric in dict.fromkeys([metric_name or result.primary_metric, *rates]):
                bounds = None if is_floor else each.interval_of(metric)
                low, high = bounds or (nan, nan)
                yield {
                    "slice": name,
                    "system": system,
                    "floor": is_floor,
                    "metric": metric_title(metric),
                    "value": each.mean.get(metric),
                    "low": low,
                    "high": high,
                    "median": each.median.get(metric),
                    "all_runs": always.get(metric),
                    "any_run": ever.get(metric),
                }


def deltas(release: Release) -> pd.DataFrame:
    """Method minus naive for each metric that gets a verdict, the primary comparison first."""
    records = release._records()
    records.sort(key=lambda each: (each["slice"], each["method"]) != release.primary)
    return pd.DataFrame(each | {"metric": metric_title(each["metric"])} for each in records)


@framed
def failures(release: Release) -> Records:
    """Where any system failed: each system's share of refusals, and of each other cause."""
    for name, result in release.slices.items():
        found = failures_on(result)
        for system, each in found.items() if any(x.counts for x in found.values()) else ():
            for cause in dict.fromkeys([*each.counts, CAUSES["refused"]]):
                line = {"slice": name, "system": system, "cause": cause.summary}
                remedy = cause.remedy.replace("`", "") if cause in each.counts else None
                yield line | {"whose": cause.whose, "share": each.share(cause), "remedy": remedy}


@framed
def costs(release: Release) -> Records:
    """What a mean run of each system took, and for a method the price of each point it gained."""
    for name, result in release.slices.items():
        for system, answered in result.systems.items():
            if spent := answered.origin.spending:
                extra, for_a_point = price_of_gain(result, system)
                yield {
                    "slice": name,
                    "system": system,
                    "metric": metric_title(result.primary_metric),
                    "value": answered.scores.mean[result.primary_metric],
                    **{key: getattr(spent, key) for key in SPENT},
                    "extra_cost": extra,
                    "cost_per_point": for_a_point,
                    "models": ", ".join(spent.models),
                }


@framed
def history(release: Release, metric_name: str | None = None) -> Records:
    """Every pin's delta on its primary metric, or on the one that is named, oldest first.

    One `basis` means the same rows and scorer. Only the primary metric has a verdict.
    """
    latest = last_revisions(release.history)
    for name, pin in sorted(release.history.items(), key=lambda item: order(item[1])):
        known = facts(pin)
        metric = metric_name or known["primary_metric"]
        if metric != known["primary_metric"]:
            known |= {"verdict": None, "answered_only": None, "chance": {}}
        low, high = known["interval"].get(metric, (None, None))
        delta = pin.delta.get(metric, nan)
        answered = (known.get("answered_only") or {}).get("delta")
        marks = {
            "revised since": name not in latest,
            "reference detectors": is_rule_based(pin),
            "possibly contaminated": known.get("contamination"),
            "after the fact": known.get("after_the_fact"),
            "sign depends on unanswered rows": answered is not None and answered * delta < 0,
        }
        yield {
            "release": pin.model_label,
            "date": known["date"] or None,
            "slice": pin.dataset_fingerprint or "(unnamed)",
            "method": known["method"],
            "fixed_reference": known["naive"] if known.get("fixed_reference") else None,
            "metric": metric_title(metric),
            "naive": pin.naive_metrics.get(metric),
            "with_method": pin.method_metrics.get(metric),
            "delta": delta,
            "low": low,
            "high": high,
            "answered_only": answered,
            "verdict": known.get("verdict"),
            "scope": known["scope"],
            "marks": ", ".join(mark for mark, applies in marks.items() if applies),
            "basis": basis(pin),
            "credit": known.get("credit", ""),
            "beats_chance": (known.get("chance", {}).get("blind") or {}).get("method_beats"),
        }


def severities(answers: pd.DataFrame) -> pd.DataFrame:
    """How many of the flaws that each system found had each true and predicted CVSS score."""
    scores = ["true_severity", "predicted_severity"]
    is_found = (answers["ground_truth"] == "vuln") & (answers["predicted_label"] == "vuln")
    found = answers.loc[is_found, ["slice", "system", *scores]].astype(dict.fromkeys(scores, float))
    return found.round(1).groupby(list(found)).size().reset_index(name="answers")


def coverage(release: Release) -> pd.DataFrame:
    """How many rows of the drift slices each class, attack type, split and decision has."""
    lines = [
        (name, row.family or "", row.variant, row.split or "", row.expected_decisions or ["pass"])
        for name, result in release.slices.items()
        if isinstance(result.selection.task, DriftTask)
        for row in scored_rows(result.selection.everything)
    ]
    rows = pd.DataFrame(lines, columns=["slice", "class", "attack_type", "split", "decision"])
    rows["decision"] = rows["decision"].map(", ".join)
    return rows.groupby(list(rows), dropna=False).size().reset_index(name="rows")
