"""summary.json: a release's numbers, for programs."""

import platform
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from sota_bench.core.version import __version__
from sota_bench.corpus.protocol import admission, recall_admission
from sota_bench.release.failures import failure_notes, failures_on, leading_failures
from sota_bench.release.results import Release, SliceResult
from sota_bench.release.sentences import caveats, headline, secondary
from sota_bench.release.trend import trend
from sota_bench.scorer import SCORER_VERSION

SUMMARY_VERSION = 1


def versions() -> dict[str, str]:
    packages = ("altair", "cvss", "pandas", "papermill", "scikit-learn")
    ours = {"sota_bench": __version__, "scorer": SCORER_VERSION}
    return ours | {"python": platform.python_version()} | {name: version(name) for name in packages}


def _slice_summary(result: SliceResult) -> dict[str, Any]:
    selection, naive = result.selection, result.systems[result.naive].scores.mean
    failures = failures_on(result)
    return {
        "dataset_hash": selection.dataset_hash,
        "version": selection.version,
        "after_the_fact": selection.after_the_fact,
        "admission": admission(naive, result.primary_metric),
        "recall_admission": recall_admission(naive),
        "naive": result.naive,
        "rows": len(selection.rows),
        "left_out": selection.left_out,
        "contamination": selection.contamination,
        "recalled": sorted(selection.memory.recalled) if selection.memory else None,
        "primary_metric": result.primary_metric,
        "systems": {
            name: {"fingerprint": each.origin.fingerprint, "repeats": each.repeats}
            | {"spending": each.origin.spending and asdict(each.origin.spending)}
            | {key: getattr(each.scores, key) for key in ("mean", "median", "all_runs", "any_run")}
            | {"interval": each.scores.interval, "failures": failures[name].to_dict()}
            | {"with_recalled": each.with_recalled and each.with_recalled.mean}
            | {"made_with": each.origin.made_with}
            | {"blocked_connections": sum(each.origin.blocked.values())}
            for name, each in result.systems.items()
        },
        "leaderboard": result.leaderboard.to_dict() if result.is_ranked else None,
        "floors": {name: scores.mean for name, scores in result.floors.items()},
        "comparisons": {name: each.to_dict() for name, each in result.comparisons.items()},
    }


def _model_summary(label: str, release: Release) -> dict[str, Any]:
    own, slices = release.settings.by_label[label], {}
    for name, result in release.slices.items():
        if methods := [each for each in result.comparisons if result.models[each] == label]:
            scores = result.systems[naive := result.naive_of(methods[0])].scores.mean
            admitted = admission(scores, result.primary_metric)
            slices[name] = {"naive": naive, "methods": methods, "admission": admitted}
    cutoff = own.model_cutoff and own.model_cutoff.isoformat()
    return {"model": own.model, "model_cutoff": cutoff, "slices": slices}


def summary(release: Release) -> dict[str, Any]:
    settings, (name, method) = release.settings, release.primary
    models = {
        label: _model_summary(label, release) for label in settings.by_label if settings.models
    }
    return {
        "format_version": SUMMARY_VERSION,
        "label": settings.label,
        "date": settings.date.isoformat(),
        "model": settings.model,
        "model_cutoff": settings.model_cutoff and settings.model_cutoff.isoformat(),
        **({"models": models} if models else {}),
        "naive": release.slices[name].naive_of(method),
        "primary": {"slice": name, "method": method},
        "leading_failures": leading_failures(release),
        "verdict": release.slices[name].comparisons[method].verdict,
        "scope": release.slices[name].comparisons[method].scope,
        "no_worse_and_cheaper": release.slices[name].comparisons[method].no_worse_and_cheaper,
        "headline": headline(release),
        "trend": trend(release),
        "secondary": secondary(release),
        "labels_to_overturn": release.labels_to_overturn,
        "caveats": caveats(release),
        "failure_notes": failure_notes(release),
        "slices": {name: _slice_summary(result) for name, result in release.slices.items()},
        "bill": asdict(release.bill),
        "not_run": release.not_run,
        "movements": list(map(asdict, release.movements)),
        "pins": list(release.pins),
        "versions": versions(),
    }
