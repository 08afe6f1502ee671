"""What opens a report: the primary gains, published ones, and notes on them."""

from sota_bench.measure.wording import NARROW_SCOPE, shortfall
from sota_bench.release import Release
from sota_bench.release.methods import methods_paragraph as methods_paragraph
from sota_bench.release.sentences import fairness_notes, lead, ranking
from sota_bench.release.sentences import general_caveats as general_caveats
from sota_bench.release.trend import trend
from sota_bench.storage.pins import facts, is_rule_based, last_revisions
from sota_bench.text.titles import METRIC_TOOLTIPS, metric_title
from sota_bench.workbench.frames import Records, framed


def opening(release: Release) -> list[str | None]:
    """The sentences that open the report, with None for each that does not apply."""
    has_many = release.slices[release.primary[0]].has_many_systems
    return [ranking(release) if has_many else None, lead(release), trend(release)]


def explanation(release: Release) -> list[str]:
    """How to read the opening's chart of gains."""
    metrics = dict.fromkeys(each.primary_metric for each in release.slices.values())
    meanings = ((metric_title(k), METRIC_TOOLTIPS[k]) for k in metrics if k in METRIC_TOOLTIPS)
    found = [f"{title}: {text[0].lower()}{text[1:]}." for title, text in meanings]
    lines = gains(release)
    if len(lines) > 1 and not release.slices[release.primary[0]].has_many_systems:
        found.append("★ is the primary result. The others are corrected for multiple tests.")
        if len(lines.query("verdict == 'no detectable difference' and low * high > 0")):
            found[-1] += " That is why a grey line can miss zero."
    return found


@framed
def gains(release: Release) -> Records:
    """Each method's gain on its slice's primary metric: the primary one, then the largest."""
    for name in dict.fromkeys([release.primary[0], *release.slices]):
        comparisons = release.slices[name].comparisons
        found = {method: each.primary for method, each in comparisons.items() if each.primary}
        for method in sorted(found, key=lambda k: ((name, k) != release.primary, -found[k].delta)):
            each, floor = found[method], comparisons[method].chance.blind
            yield {
                "slice": name,
                "method": method,
                "metric": metric_title(each.metric),
                "with_method": each.method,
                **{key: getattr(each, key) for key in ("naive", "delta", "low", "high", "verdict")},
                "scope": each.scope,
                "beats_chance": floor.method_beats if floor else None,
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
                "beats_chance": (known.get("chance", {}).get("blind") or {}).get("method_beats"),
                "label": f"{model} · {method}",
                "credit": f"{model}: {known['credit']}",
            }


def warnings(release: Release) -> list[str]:
    """What a reader should know before believing the primary result."""
    result = release.slices[release.primary[0]]
    selection = result.selection
    leading = [*selection.slips, *fairness_notes(result)]
    found = [f"{selection.slice.name}: {note}" for note in leading]
    comparison = result.comparisons[release.primary[1]]
    if comparison.primary and comparison.verdict == "UNDERPOWERED":
        found.append(shortfall(comparison.primary))
    if comparison.scope == "these":
        found.append(NARROW_SCOPE)
    if why := selection.contamination:
        found.append(f"The primary result is possibly contaminated: {why}.")
    return found
