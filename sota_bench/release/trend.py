"""What became of a method's gain over the releases, in words."""

from sota_bench.measure.wording import amount_in_words, level_in_words, with_scope
from sota_bench.release.results import Release
from sota_bench.storage.pins import (
    DeltaResult,
    basis,
    facts,
    follow_in_time,
    is_rule_based,
    last_revisions,
    order,
    series,
)

_VERDICTS = {
    "better": "the method is ahead",
    "worse": "the method is behind",
    "no detectable difference": "there is no detectable difference",
    "UNDERPOWERED": "there is too little evidence for a verdict",
}


def _kind(pin: DeltaResult) -> tuple[object, ...]:
    """Results follow one another only if they agree in all of this."""
    known = facts(pin)
    reference = known["naive"] if known.get("fixed_reference") else None
    return series(pin), is_rule_based(pin), known["primary_metric"], reference


def _named(pin: DeltaResult, other: DeltaResult) -> str:
    date = facts(pin)["date"]
    if pin.model_label == other.model_label:
        return str(date)
    return f"{pin.model_label} ({date})" if date else pin.model_label


def _change(before: str, after: str, rose: bool) -> str:
    if before == after:
        return f"stayed at {after}"
    return f"{'rose' if rose else 'fell'} from {before} to {after}"


def _primary_pin(release: Release) -> DeltaResult:
    """A pin's own `is_primary` cannot tell, since a stored pin is reused as it was written."""
    (name, method), settings = release.primary, release.settings
    wanted = settings.of_system(method).label, name, settings.own_name(method)
    return next(pin for pin in release.pins.values() if (pin.model_label, *series(pin)) == wanted)


def trend(release: Release) -> str | None:
    """The primary method's first and last result, or None unless it has two."""
    own = _primary_pin(release)
    known, pins = facts(own), last_revisions(release.history).values()
    metric = known["primary_metric"]
    alike = (pin for pin in pins if _kind(pin) == _kind(own) and metric in facts(pin)["interval"])
    if not follow_in_time(found := sorted(alike, key=order)):
        return None
    first, last = found[0], found[-1]
    old, new = first.naive_metrics[metric], last.naive_metrics[metric]
    level = _change(level_in_words(metric, old), level_in_words(metric, new), new > old)
    old, new = first.delta[metric], last.delta[metric]
    before, after = (amount_in_words(metric, each, None, None) for each in (old, new))
    gain = _change(before, after, new > old)
    is_plain_call = not (known.get("fixed_reference") or is_rule_based(own))
    now = with_scope(_VERDICTS[facts(last)["verdict"]], facts(last)["scope"])
    changed = " The rows or the scorer changed in between." * (len(set(map(basis, found))) > 1)
    return (
        f"Over {len(found)} releases, from {_named(first, last)} to {_named(last, first)}, "
        f"{'the plain call' if is_plain_call else known['naive']} {level}, and the gain of "
        f"{known['method']} {gain}. In the last, {now}.{changed}"
    )
