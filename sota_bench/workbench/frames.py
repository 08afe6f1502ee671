"""What a release has beside its answers, as DataFrames: intervals, verdicts, costs and history.

Each is empty where the release has no such data.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import wraps
from math import nan
from typing import Any, ParamSpec

import pandas as pd

from sota_bench.corpus.protocol import admission, recall_admission
from sota_bench.measure.scores import RepeatScores
from sota_bench.release import Release
from sota_bench.release.answers import SPENT
from sota_bench.release.costs import price_of_gain
from sota_bench.release.failures import failures_on
from sota_bench.release.results import SliceResult
from sota_bench.release.summary import versions
from sota_bench.runs.failures import CAUSES
from sota_bench.storage.pins import basis, facts, is_rule_based, last_revisions, order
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
    @wraps(records)
    def frame(*args: _P.args, **kwargs: _P.kwargs) -> pd.DataFrame:
        return pd.DataFrame(records(*args, **kwargs))

    return frame


def primary_metric(release: Release) -> str:
    """The name of the metric that decides on the primary slice."""
    return release.slices[release.primary[0]].primary_metric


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


def _repeated_rates(result: SliceResult) -> set[str]:
    """The rates that equal their synonym for every system."""
    means = [each.scores.mean for each in result.systems.values()]
    return {
        name
        for name, usual in _SYNONYMS.items()
        if all(mean.get(name) == mean.get(usual) for mean in means)
    }


@framed
def intervals(release: Release, metric_name: str | None = None) -> Records:
    """Each system's primary or named metric and its rates, with 95% intervals, and the floors'.

    A rate also has its median run, and how many rows or pairs were a hit in all runs or in any.
    """
    for name, result in release.slices.items():
        repeated = _repeated_rates(result)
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
                yield {
                    **{"slice": name, "system": system, "cause": cause.summary},
                    **{"whose": cause.whose, "share": each.share(cause)},
                    "remedy": cause.remedy if cause in each.counts else None,
                }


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
def answered_only(release: Release) -> Records:
    """The primary metric again, where some units were not answered by both systems."""
    for name, result in release.slices.items():
        for method, each in result.comparisons.items():
            if (
                each.primary
                and (view := each.answered_only)
                and view.n_units < each.primary.n_units
            ):
                keys = ("n_units", "delta", "low", "high", "verdict", "scope")
                found = {key: getattr(view, key) for key in keys}
                yield {"slice": name, "method": method, **found, "disagrees": each.views_disagree}


@framed
def mcnemar(release: Release) -> Records:
    """The exact test for each run, which takes units as independent."""
    for name, result in release.slices.items():
        for method, comparison in result.comparisons.items():
            for estimate in comparison.tested:
                key = {"slice": name, "method": method, "metric": metric_title(estimate.metric)}
                for run, test in enumerate(estimate.mcnemar, 1):
                    counts = {"method_only": test.c, "naive_only": test.b}
                    yield key | {"run": run, **counts, "p_value": test.p_value}


@framed
def history(release: Release, metric_name: str | None = None) -> Records:
    """Every pin's delta on its primary metric, or on the one that is named, oldest first.

    One `basis` means the same rows and scorer. Only the primary metric has a verdict.
    """
    standing = last_revisions(release.history)
    for name, pin in sorted(release.history.items(), key=lambda item: order(item[1])):
        known = facts(pin)
        metric = metric_name or known["primary_metric"]
        if metric != known["primary_metric"]:
            known |= {"verdict": None, "answered_only": None}
        low, high = known["interval"].get(metric, (None, None))
        delta = pin.delta.get(metric, nan)
        answered = (known.get("answered_only") or {}).get("delta")
        marks = {
            "revised since": name not in standing,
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
        }


@framed
def movements(release: Release) -> Records:
    """How far each method's delta has moved since the release before."""
    return (asdict(each) | {"metric": metric_title(each.metric)} for each in release.movements)


@framed
def protocol(release: Release) -> Records:
    """Each slice's registration, version and admission."""
    for name, result in release.slices.items():
        selection, naive = result.selection, result.systems[result.naive].scores.mean
        yield {
            "slice": name,
            "registered": getattr(selection.slice.registration, "registered", None),
            "version": selection.version,
            "metric": metric_title(result.primary_metric),
            "after_the_fact": selection.after_the_fact,
            "naive": naive[result.primary_metric],
            "admission": admission(naive, result.primary_metric),
            "naive_recall": None if result.primary_metric == "recall" else naive["recall"],
            "recall_admission": recall_admission(naive),
        }


@framed
def provenance(release: Release) -> Records:
    """The hashes and versions that reproduce the release."""
    settings = release.settings
    found = dict[str, Any]()
    for label, own in settings.by_label.items() if release.may_use_a_model else ():
        whose = f" of {label}" * settings.has_several_models
        found |= {f"model{whose}": own.model, f"training cutoff{whose}": own.model_cutoff}
    for name, result in release.slices.items():
        found[f"rows of {name}"] = result.selection.dataset_hash
        for system in result.selection.systems:
            each = result.systems[system.name]
            runs = f"{system.described}, {each.repeats} run(s)"
            found[f"{system.name} on {name}"] = f"{each.origin.fingerprint} ({runs})"
    found |= {f"pin {number}": f"baselines/{name}" for number, name in enumerate(release.pins, 1)}
    return ({"what": what, "value": value} for what, value in (found | versions()).items())
