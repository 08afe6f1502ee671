"""A release's results and caveats, in plain sentences."""

from collections import defaultdict
from collections.abc import Iterator

from sota_bench.core.capabilities import Classifies
from sota_bench.corpus.protocol import stored_pins
from sota_bench.measure.wording import (
    amount_in_words,
    gap,
    lead_sentence,
    level_in_words,
    secondary_sentences,
    unanswered_sentence,
    verdict_sentences,
    with_scope,
)
from sota_bench.release.costs import cost_sentences
from sota_bench.release.lineups import other_models
from sota_bench.release.memory import CONTROL
from sota_bench.release.results import Movement, Release, SliceResult
from sota_bench.storage.pins import DeltaResult, facts, series
from sota_bench.storage.registry import is_installed, registered_slices
from sota_bench.text.plurals import counted
from sota_bench.text.titles import metric_title


def verdict_of(release: Release, name: str, method: str) -> list[str]:
    comparison = release.slices[name].comparisons[method]
    naive = release.slices[name].naive_of(method)
    sentences = verdict_sentences(comparison, naive, method, f" on {name}")
    return [*sentences, *cost_sentences(release.slices[name], method)]


def lead(release: Release) -> str:
    name, method = release.primary
    result = release.slices[name]
    return lead_sentence(result.comparisons[method], result.naive_of(method), method, f" on {name}")


def ranking(release: Release) -> str:
    """Who leads on the primary slice, and how many systems the evidence leaves in the running."""
    board = release.slices[name := release.primary[0]].leaderboard
    best, ranked = board.systems[0], [each for each in board.systems if each.rank_interval]
    if best.value is None:
        return f"{metric_title(board.metric)} is undefined for every system on {name}."
    rivals = sum(each.rank_interval[0] == 1 for each in ranked if each.rank_interval) - 1
    sureness = (
        f"but {counted(rivals, 'other')} could be first" if rivals else "and beats all others"
    )
    return (
        f"Of {len(ranked)} systems on {name}, {best.name} has the best score "
        f"({metric_title(board.metric)}: {level_in_words(board.metric, best.value)}), "
        f"{with_scope(sureness, board.scope)}."
    )


def headline(release: Release) -> str:
    return " ".join(verdict_of(release, *release.primary))


def _movement(each: Movement) -> str:
    opening = f"Since {each.since}, the delta of {each.method} on {each.slice}"
    if each.moved is None:
        return f"{opening} cannot be followed: {each.basis}."
    moved = amount_in_words(each.metric, each.moved, each.low, each.high)
    return f"{opening} has moved by {moved}; {each.basis}."


def _other_comparisons(release: Release) -> list[tuple[str, str]]:
    pairs = ((name, each) for name, result in release.slices.items() for each in result.comparisons)
    return [pair for pair in pairs if pair != release.primary]


def secondary(release: Release) -> list[str]:
    """The primary comparison's other metrics, every other comparison, and each movement."""
    name, method = release.primary
    return [
        *secondary_sentences(release.slices[name].comparisons[method]),
        *(" ".join(verdict_of(release, *each)) for each in _other_comparisons(release)),
        *map(_movement, release.movements),
    ]


def short_notes(release: Release) -> list[str]:
    """For the terminal: the primary result's contamination and movement, and the other verdicts."""
    why = release.slices[release.primary[0]].selection.contamination
    return [
        *[f"The primary result is possibly contaminated: {why}."] * bool(why),
        *(_movement(x) for x in release.movements if (x.slice, x.method) == release.primary),
        *(verdict_of(release, *each)[0] for each in _other_comparisons(release)),
    ]


def other_losses(release: Release) -> list[str]:
    """Where a method other than the primary one is worse than naive, on any tested metric."""
    return [
        f"{method} is worse on {metric_title(each.metric)}: {with_scope(gap(each), each.scope)}."
        for name, method in _other_comparisons(release)
        for each in release.slices[name].comparisons[method].tested
        if each.verdict == "worse"
    ]


def fairness_notes(result: SliceResult) -> Iterator[str]:
    """What the memory control found, what the sandbox blocked, and which runs are older."""
    selection, memory = result.selection, result.selection.memory
    if memory and memory.answered:
        named = f"{len(memory.recalled)} of the {memory.flaws} flaws"
        effect = " What it named counts for no system." if selection.recalled else ""
        yield f"asked with no code to read, the model named {named}.{effect}"
    has_agent = any(each.kind == "agent" for each in selection.systems)
    if has_agent and not memory and CONTROL in selection.task.strategies:
        yield "nobody checked which flaws the model remembers, since the release has no `provider`."
    if recalls := [
        f"{name} {each.scores.mean['recall']:.1%} and {each.with_recalled.mean['recall']:.1%}"
        for name, each in result.systems.items()
        if each.with_recalled
    ]:
        yield f"recall without and with the flaws that it named: {'; '.join(recalls)}."
    # The hosts' names stay in the journals: an agent chose them, and they could hold anything.
    if blocked := [
        f"{counted(sum(each.origin.blocked.values()), 'connection')} of {name}"
        for name, each in result.systems.items()
        if each.origin.blocked
    ]:
        yield f"the sandbox blocked {', and '.join(blocked)}. The journals name the hosts."
    by_conditions = defaultdict(list)
    for name, each in result.systems.items():
        if each.origin.made_with:
            by_conditions[each.origin.made_with].append(name)
    for conditions, names in by_conditions.items():
        yield (
            f"the stored answers of {', '.join(names)} were made with {conditions}. To ask again "
            "under today's conditions, move the system's folder out of runs/."
        )


def slice_caveats(result: SliceResult) -> Iterator[str]:
    selection, registration = result.selection, result.selection.slice.registration
    yield from selection.notes
    yield from fairness_notes(result)
    yield from result.floor_caveats
    if not registration:
        yield "not registered, so its metric was not fixed before the run."
    elif selection.after_the_fact:
        yield "analysed after the fact: the answers existed before the metric was chosen."
    yield from selection.everything.mistakes
    missing = ", ".join(
        f"{name} {round(count, 1):g}"
        for name, each in result.systems.items()
        if (count := each.scores.mean["n_missing_predictions"])
    )
    if missing:
        rows = len(selection.rows)
        yield f"unanswered rows count as wrong. Of {rows}, in the mean run: {missing}."
    for name, each in result.systems.items():
        yield from (f"{name}: {why}" for why in each.scores.explanation)
        if each.origin.spending and (calls := each.origin.spending.truncated):
            yield (
                f"{name}: the server seems to have truncated {calls} prompts, as it counted fewer "
                "tokens than they have words. Raise its context, and set `context_tokens`."
            )
    for method, comparison in result.comparisons.items():
        if sentence := unanswered_sentence(comparison):
            yield f"{method}: {sentence}"
    if registration and registration.credit:
        yield registration.credit


def _not_run(release: Release) -> dict[str, str]:
    """The slices that did not run. Ours are listed only if the release uses one of them."""
    registered = registered_slices(release.workspace)
    ours = {k for k, each in registered.items() if is_installed(each.path, release.workspace)}
    if ours & {*release.slices, *release.settings.slices}:
        return release.not_run
    return {name: why for name, why in release.not_run.items() if name not in ours}


def _is_only_regraded(pin: DeltaResult, others: list[DeltaResult]) -> bool:
    """Whether the label's earlier pins differ from this one only in their scorer's version."""

    def measured(each: DeltaResult) -> list[object]:
        return [each.dataset_hash, *map(facts(each).get, ("runs", "primary_metric"))]

    earlier = [
        each
        for each in others
        if (each.model_label, series(each)) == (pin.model_label, series(pin))
    ]
    return bool(earlier) and all(
        each.scorer_version != pin.scorer_version and measured(each) == measured(pin)
        for each in earlier
    )


def general_caveats(release: Release) -> list[str]:
    """The caveats that concern the whole release, and not one slice."""
    result, found = release.slices[release.primary[0]], []
    has_verdict = result.comparisons[release.primary[1]].verdict != "UNDERPOWERED"
    if labels := release.labels_to_overturn:
        rows, effect = len(result.selection.rows), "overturn the" if has_verdict else "give a"
        found.append(f"Changing as few as {labels} of the {rows} labels would {effect} verdict.")
    elif has_verdict and isinstance(result.selection.task, Classifies):
        found.append("A search found no change of labels that would overturn the verdict.")
    systems = {system.name: system for system in release.settings.systems}.values()
    if names := [system.name for system in systems if system.is_rule_based]:
        found.append(f"Rule-based reference detectors, not models: {', '.join(names)}.")
    if release.settings.fixed_reference and release.may_use_a_model:
        found.append(
            f"{release.settings.naive.name} is a fixed reference, not a plain call to the same "
            "model, so the gain only tracks the raw score and says nothing of a method."
        )
    for system in systems:
        for other in other_models(system):
            found.append(
                f"{system.name} also uses {other}, so part of any gain may be that model's."
            )
    stored = stored_pins(release.workspace)
    others = [pin for name, pin in stored.items() if name not in release.pins]
    for pin in release.pins.values():
        if (revision := facts(pin)["revision"]) > 1 and not _is_only_regraded(pin, others):
            found.append(
                f"{pin.dataset_fingerprint}: this is result {revision} of {facts(pin)['method']} "
                "under this label. The earlier ones stay pinned, and are listed in the history."
            )
    found += release.bill.sentences
    by_reason = defaultdict(list)
    for name, why in _not_run(release).items():
        by_reason[why].append(name)
    return found + [f"{', '.join(names)} did not run: {why}." for why, names in by_reason.items()]


def caveats(release: Release) -> list[str]:
    return general_caveats(release) + [
        f"{name}: {caveat}"
        for name, result in release.slices.items()
        for caveat in slice_caveats(result)
    ]
