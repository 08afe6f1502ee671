"""The methods paragraph of a paper, filled in with one release's facts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from sota_bench.core.version import __version__
from sota_bench.measure.inference import DEFAULT_ALPHA, MIN_DISCORDANT_PAIRS, MIN_GROUPS
from sota_bench.measure.wording import scope_methods
from sota_bench.release.results import Release, SliceResult
from sota_bench.release.settings import ReleaseFile
from sota_bench.scorer import SCORER_VERSION
from sota_bench.text.plurals import counted
from sota_bench.text.titles import metric_title


def _listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def _model(settings: ReleaseFile) -> Iterator[str]:
    if settings.model:
        cutoff = f"is {settings.model_cutoff}" if settings.model_cutoff else "was not given"
        yield f"The training cutoff of the model {settings.model} {cutoff}."
    if provider := settings.provider:
        # Other options may hold headers or keys.
        sampling = ("temperature", "top_p", "top_k", "seed", "reasoning_effort")
        given = [f"{key} {provider.options[key]}" for key in sampling if key in provider.options]
        limits = _listed([f"at most {provider.max_output_tokens:,} output tokens", *given])
        yield f"It was called through the provider {provider.name}, with {limits}."


def _rows(result: SliceResult) -> Iterator[str]:
    selection, scores = result.selection, result.systems[result.naive].scores
    registration, units = selection.slice.registration, scores.sums.groups
    identity = [f"version {selection.version}"] * bool(selection.version)
    identity.append(f"content hash {selection.dataset_hash.removeprefix('sha256:')[:12]}")
    size = counted(len(selection.rows), "scored row")
    if pairs := scores.mean["n_pairs"]:
        size += f", with {counted(pairs, 'pair')} of vulnerable and secure twins"
    groups = len(set(units))
    size += f", in {counted(groups, 'group')}" if groups < len(units) else ", and no groups"
    yield f"The slice {selection.slice.name} ({', '.join(identity)}) has {size}."
    if selection.left_out:
        counts = "; ".join(f"{count:,} {why}" for why, count in selection.left_out.items())
        yield f"Rows left out: {counts}."
    if selection.contamination:
        yield f"It may be contaminated: {selection.contamination}."
    chosen = "was not registered before the run"
    if registration and selection.after_the_fact:
        chosen = "was chosen after the answers existed"
    elif registration:
        chosen = f"was registered on {registration.registered}"
    yield f"Its primary metric, “{metric_title(result.primary_metric)}”, {chosen}."
    if registration and registration.credit:
        yield registration.credit.rstrip(".") + "."


def _systems(result: SliceResult) -> Iterator[str]:
    systems = {system.name: system for system in result.selection.systems}

    def named(name: str) -> str:
        system, answered = systems[name], result.systems[name]
        facts = [f"rule-based {system.kind}" if system.is_rule_based else system.kind]
        facts += answered.origin.spending.models if answered.origin.spending else []
        facts.append(counted(answered.repeats, "run"))
        if missing := answered.scores.mean["n_missing_predictions"]:
            facts.append(f"{round(missing, 1):,g} of the rows unanswered in the mean run")
        return f"{name} ({', '.join(facts)})"

    methods = defaultdict(list)
    for method in result.comparisons:
        methods[result.naive_of(method)].append(named(method))
    for naive, each in methods.items():
        yield f"We compared {_listed(each)} with the baseline {named(naive)}."


def _statistics(release: Release) -> Iterator[str]:
    results = release.slices.values()
    yield "Both systems of a comparison were scored on the same rows."
    yield "An unanswered row counted as wrong."
    if any(each.repeats > 1 for result in results for each in result.systems.values()):
        yield (
            "Repeated runs were averaged within each pair or row. Where a system's runs differed "
            "by more than the noise of single answers (F test, 0.05), the excess variance of their "
            "mean was added, with the variance-weighted harmonic mean of the degrees of freedom."
        )
    yield (
        "A delta is the method's value minus the baseline's. Its 95% interval and two-sided "
        "p-value come from a leave-one-group-out jackknife, whose variance was never taken below "
        "that of independent pairs or rows and had 2/n² added for n of those, with Student's t on "
        "the groups less one, or on Kish's effective number of groups where that was smaller."
    )
    yield (
        f"No general win was called with under {MIN_GROUPS} groups, and none at all where the "
        f"systems differed on under {MIN_DISCORDANT_PAIRS} pairs or rows."
    )
    yield from scope_methods([each for result in results for each in result.comparisons.values()])
    if any(each.chance.blind for result in results for each in result.comparisons.values()):
        yield "A winner was compared with the best no-skill baseline by the same test."
    name, method = release.primary
    yield (
        f"The primary comparison, {method} against {release.slices[name].naive_of(method)} on "
        f"{name}, was tested at the {DEFAULT_ALPHA:g} level."
    )
    tested = [e for result in results for each in result.comparisons.values() for e in each.tested]
    if (secondary := sum(each.holm_p is not None for each in tested)) > 1:
        yield f"The {secondary} other tests shared a Holm correction; intervals are uncorrected."
    if release.settings.fixed_reference and release.may_use_a_model:
        yield "The baseline is a fixed reference, not a plain call to the same model."


def methods_paragraph(release: Release) -> str:
    """Say how a release was measured, in plain text that is not escaped for any markup."""
    settings = release.settings
    sentences = [
        f"We measured the release {settings.label} of {settings.date} with sota_bench "
        f"{__version__} (scorer version {SCORER_VERSION}).",
        *(sentence for each in settings.by_label.values() for sentence in _model(each)),
    ]
    for result in release.slices.values():
        sentences += [*_rows(result), *_systems(result)]
    return " ".join(" ".join([*sentences, *_statistics(release)]).split())
