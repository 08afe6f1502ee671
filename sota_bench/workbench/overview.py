"""What opens a report: the primary gains, published ones, and notes on them."""

from sota_bench.measure.wording import NARROW_SCOPE
from sota_bench.release import Release
from sota_bench.release.methods import methods_paragraph as methods_paragraph
from sota_bench.release.sentences import fairness_notes, general_caveats
from sota_bench.storage.pins import facts, is_rule_based, last_revisions
from sota_bench.text.titles import metric_title
from sota_bench.workbench.frames import Records, framed


@framed
def gains(release: Release) -> Records:
    """Each method's gain on its slice's primary metric: the primary one, then the largest."""
    for name in dict.fromkeys([release.primary[0], *release.slices]):
        comparisons = release.slices[name].comparisons
        found = {method: each.primary for method, each in comparisons.items() if each.primary}
        for method in sorted(found, key=lambda k: ((name, k) != release.primary, -found[k].delta)):
            each = found[method]
            yield {
                "slice": name,
                "method": method,
                "metric": metric_title(each.metric),
                "with_method": each.method,
                **{key: getattr(each, key) for key in ("naive", "delta", "low", "high", "verdict")},
                "scope": each.scope,
                "beats_chance": comparisons[method].beats_chance,
                "label": "★ " * ((name, method) == release.primary)
                + f"{name} · " * (len(release.slices) > 1)
                + method,
            }


@framed
def published(release: Release) -> Records:
    """For a release of reference detectors alone: the pinned gains of models over a plain call."""
    pins = last_revisions(release.history) if all(map(is_rule_based, release.pins.values())) else {}
    for pin in sorted(
        pins.values(), key=lambda pin: (pin.model_label, not facts(pin).get("is_primary"))
    ):
        known = facts(pin)
        if known.get("credit") and not (is_rule_based(pin) or known.get("fixed_reference")):
            metric, method = known["primary_metric"], known["method"]
            model = known["model"] or pin.model_label
            levels = pin.method_metrics[metric], pin.naive_metrics[metric]
            yield {
                **{"slice": pin.dataset_fingerprint, "method": method},
                **{"metric": metric_title(metric), "with_method": levels[0], "naive": levels[1]},
                "delta": pin.delta[metric],
                **dict(zip(("low", "high"), known["interval"][metric], strict=True)),
                "verdict": known["verdict"],
                "scope": known["scope"],
                "beats_chance": known.get("beats_chance"),
                "label": f"Published: {model} · {method}",
                "credit": f"{model}: {known['credit']}",
            }


def notes(release: Release) -> list[str]:
    """What a reader should know of the opening picture, and hold against the whole release."""
    found, others = [], published(release)
    if len(gains(release)) + len(others) > 1:
        found.append("★ is the primary result. Others are corrected, so a grey line may miss zero.")
    if len(others):
        found.append("No model ran here. The lines marked “Published” are real models.")
        found += others["credit"].unique().tolist()
    selection = release.slices[release.primary[0]].selection
    leading = [*selection.slips, *fairness_notes(release.slices[release.primary[0]])]
    found = [f"{selection.slice.name}: {note}" for note in leading] + found
    if release.slices[release.primary[0]].comparisons[release.primary[1]].scope == "these":
        found.append(NARROW_SCOPE)
    if why := selection.contamination:
        found.append(f"The primary result is possibly contaminated: {why}.")
    return found + general_caveats(release)
