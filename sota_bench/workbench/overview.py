"""What opens and ends a report: the primary gains, notes on them, and how to reproduce them."""

from collections.abc import Iterator
from typing import Any

from sota_bench.corpus.protocol import admission, recall_admission
from sota_bench.measure.wording import NARROW_SCOPE, shortfall
from sota_bench.release import Release
from sota_bench.release.methods import methods_paragraph as methods_paragraph
from sota_bench.release.sentences import fairness_notes
from sota_bench.release.sentences import general_caveats as general_caveats
from sota_bench.release.summary import versions
from sota_bench.text.titles import metric_title
from sota_bench.workbench.frames import Records, framed, primary_slice


@framed
def gains(release: Release) -> Records:
    """Each method's gain on its slice's primary metric: the primary one, then the largest."""
    for name in dict.fromkeys([release.primary[0], *release.slices]):
        comparisons = release.slices[name].comparisons
        found = {method: each.primary for method, each in comparisons.items() if each.primary}
        for method in sorted(found, key=lambda k: ((name, k) != release.primary, -found[k].delta)):
            each, floor = found[method], comparisons[method].chance.blind
            label = f"{name} · {method}" if len(release.slices) > 1 else method
            yield {
                "slice": name,
                "method": method,
                "metric": metric_title(each.metric),
                "with_method": each.method,
                **{key: getattr(each, key) for key in ("naive", "delta", "low", "high", "verdict")},
                "scope": each.scope,
                "beats_chance": floor.method_beats if floor else None,
                "label": f"★ {label}" if (name, method) == release.primary else label,
            }


def limits(release: Release) -> Iterator[str]:
    """Why the primary comparison has no verdict, or only a narrow one."""
    comparison = primary_slice(release).comparisons[release.primary[1]]
    if comparison.primary and comparison.verdict == "UNDERPOWERED":
        yield shortfall(comparison.primary)
    if comparison.scope == "these":
        yield NARROW_SCOPE


def warnings(release: Release) -> Iterator[str]:
    """What may have made the primary comparison unfair."""
    result = primary_slice(release)
    for note in (*result.selection.everything.mistakes, *fairness_notes(result)):
        yield f"{release.primary[0]}: {note}"
    if why := result.selection.contamination:
        yield f"The primary result is possibly contaminated: {why}."


@framed
def protocol(release: Release) -> Records:
    """Each slice's registration, version and headroom check."""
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
