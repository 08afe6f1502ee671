"""A comparison in plain sentences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sota_bench.core.task import METRICS
from sota_bench.measure.comparison import TWIN_MATCHING, Comparison, Estimate
from sota_bench.measure.inference import (
    DEFAULT_ALPHA,
    DEFAULT_RUNS,
    MIN_DISCORDANT_PAIRS,
    MIN_GROUPS,
    MIN_RUNS,
)
from sota_bench.text.display import cell_text
from sota_bench.text.plurals import counted
from sota_bench.text.titles import is_share, metric_title

_OPENINGS = {
    "better": "{method} is better than {naive}{where}",
    "worse": "{method} is worse than {naive}{where}",
    "no detectable difference": "No detectable difference between {method} and {naive}{where}",
    "UNDERPOWERED": "UNDERPOWERED: too little evidence to tell {method} from {naive}{where}",
}
#: What follows a verdict or an interval whose scope is "these".
THESE = "on these repositories"
NARROW_SCOPE = (
    f"With fewer than {MIN_GROUPS} groups, this speaks of these repositories alone, and not of "
    "other code."
)
#: By `Comparison.margin_shortfall`.
_MARGIN_SHORTFALLS = {
    "undefined": "the metric is undefined on these rows",
    "after the fact": "the margin was not registered before these answers were scored",
    "untestable": "there are too few groups, fixes or runs for a test",
    "worse": "it is worse",
    "margin": "the interval allows a greater loss",
    "chance": "it does not beat chance",
    "no cost": "the whole cost of both systems is not known",
    "cost": "its cost is not clearly lower",
    "correction": "the evidence does not survive the correction for multiple tests",
}


def with_scope(text: str, scope: str) -> str:
    """A verdict or a label, followed by its scope unless that is general."""
    return f"{text} {THESE}" if scope == "these" else text


def _units(estimate: Estimate) -> str:
    return METRICS[estimate.metric].unit


def level_in_words(metric: str, value: float) -> str:
    return f"{value:.1%}" if is_share(metric) else f"{value:.2f}"


def amount_in_words(metric: str, change: float, low: float | None, high: float | None) -> str:
    """A change and its interval: in percentage points for a share, else as it is."""
    scale, digits, unit = (100, 1, " points") if is_share(metric) else (1, 2, "")
    shown = [f"{scale * each:+.{digits}f}" for each in (change, low, high) if each is not None]
    return f"{shown[0]}{unit}" + (f" (95% interval {shown[1]} to {shown[2]})" if shown[2:] else "")


def gap(estimate: Estimate) -> str:
    return amount_in_words(estimate.metric, estimate.delta, estimate.low, estimate.high)


def levels(estimate: Estimate) -> str:
    both = (level_in_words(estimate.metric, each) for each in (estimate.method, estimate.naive))
    return " against ".join(both)


def shortfall(estimate: Estimate) -> str:
    """Why there is no verdict, and what would give one."""
    size = estimate.units_needed or MIN_DISCORDANT_PAIRS * estimate.n_units
    takes = f"{'about' if estimate.n_discordant else 'over'} {counted(size, _units(estimate))}"
    clusters = "groups" if estimate.scope == "general" else "fixes"
    sentences = {
        "discordance": f"The two differ on {counted(estimate.n_discordant, _units(estimate))}; "
        f"a verdict needs {MIN_DISCORDANT_PAIRS}, which takes {takes} at this rate.",
        "clusters": f"A verdict needs {MIN_GROUPS} groups."
        if estimate.scope == "general"
        else f"A verdict needs the flaws of {MIN_GROUPS} separate fixes.",
        "repeats": "One reply answers for a whole tree, so a verdict on a model or an agent needs "
        f"{MIN_RUNS} runs or more; give it {DEFAULT_RUNS}.",
        "dominance": f"The largest {clusters} dominate: the {estimate.n_clusters:,} tell as much "
        f"as {estimate.effective_groups or 0:.1f} of equal size. Add rows of other {clusters}.",
        "runs": "Whole runs differ so much that it takes more repeats to tell, not more rows."
        if estimate.scope == "general"
        else "Most of the uncertainty is in how whole runs vary, so it takes more repeats to tell.",
    }
    return " ".join(sentences[name] for name in estimate.shortfalls)


def _size(metric: str, change: float) -> str:
    return f"{max(100 * change, 0.1):.1f} points" if is_share(metric) else f"{change:.2g}"


def _opening(comparison: Comparison, naive: str, method: str, where: str) -> str:
    if comparison.scope == "these":
        where = f" {THESE}" + (where and f" ({where.removeprefix(' on ')})")
    test = comparison.non_inferiority
    if test and comparison.no_worse_and_cheaper and comparison.verdict != "better":
        within = f"within the registered margin of {_size(comparison.primary_metric, test.margin)}"
        return f"{method} is no worse than {naive}{where}, {within}, and cheaper"
    if (estimate := comparison.primary) and estimate.is_negligible:
        most = _size(estimate.metric, max(-estimate.low, estimate.high))
        return f"No difference larger than {most} between {method} and {naive}{where}"
    opening = _OPENINGS[comparison.verdict].format(naive=naive, method=method, where=where)
    if comparison.beats_chance is False:
        winner = "" if comparison.verdict == "better" else f"{naive} "
        opening += f", but {winner}does not beat chance"
    return opening


def _chance_sentences(comparison: Comparison, naive: str, method: str) -> Iterator[str]:
    chance, metric = comparison.chance, comparison.primary_metric
    if floor := chance.blind:
        yield f"Chance gives {level_in_words(metric, floor.value)} ({floor.name})."
    if floor := chance.twin_matching:
        won = {"better": (method, floor.method_beats), "worse": (naive, floor.naive_beats)}
        winner, beats = won.get(comparison.verdict, ("", True))
        short = f", which {winner} does not beat" * bool(comparison.beats_chance and not beats)
        level = level_in_words(metric, floor.value)
        yield f"A system that sees both twins can get {level} by matching them{short}."
    if chance.perfect:
        yield f"By this metric {chance.perfect} is perfect, with no skill."


def _scope_sentences(comparison: Comparison, naive: str, method: str) -> Iterator[str]:
    if comparison.scope == "general":
        return
    yield NARROW_SCOPE
    sides = {naive: comparison.naive.sums, method: comparison.method.sums}
    if once := [name for name, each in sides.items() if each.runs == 1 and not each.varies]:
        yield f"The one run of {' and of '.join(once)} is judged as it stands."


def margin_sentences(comparison: Comparison, method: str) -> Iterator[str]:
    if not (test := comparison.non_inferiority):
        return
    margin = _size(comparison.primary_metric, test.margin)
    claim = f"no worse, within the margin of {margin}, and cheaper"
    if why := comparison.margin_shortfall:
        yield f"It is not shown that {method} is {claim}: {_MARGIN_SHORTFALLS[why]}."
        return
    basis = "by the release file's `costs`" if test.cost_is_stated else "as measured"
    costs = f"{test.method_cost:,.4g} against {test.naive_cost:,.4g} for a run"
    yield f"The interval rules out a loss of {margin}, and {method} costs less {basis}: {costs}."


def floors_sentence(floors: Mapping[str, float | None], metric: str) -> str:
    listed = ", ".join(
        f"{name} {cell_text(value)}" + " (if it sees both twins)" * (name == TWIN_MATCHING)
        for name, value in floors.items()
    )
    return listed and f"With no skill, {metric} is: {listed}."


def verdict_sentences(
    comparison: Comparison, naive: str, method: str, where: str = ""
) -> list[str]:
    """The verdict; by how much; how surely; against which floor; at what loss."""
    opening = _opening(comparison, naive, method, where) + "."
    title = metric_title(comparison.primary_metric)
    if (estimate := comparison.primary) is None:
        return [opening, f"{title} is undefined on these rows."]
    size = f"{counted(estimate.n_units, _units(estimate))} in {counted(estimate.n_groups, 'group')}"
    if (repeats := len(comparison.method.results)) > 1:
        size += f", averaged over {repeats} runs"
    sureness = f"p = {estimate.p_value:.2g}."
    if estimate.holm_p is not None:
        sureness = f"Holm-corrected p = {estimate.holm_p:.2g}."
    if comparison.verdict == "UNDERPOWERED":
        sureness = shortfall(estimate)
        if comparison.no_worse_and_cheaper:
            sureness = f"Whether either is better is UNDERPOWERED. {sureness}"
    elif estimate.run_share and estimate.scope == "these":
        sureness += f" How whole runs vary is {estimate.run_share:.0%} of the variance."
    elif estimate.run_share:
        sureness += f" Whole runs differ, which is {estimate.run_share:.0%} of the variance."
    how_much = f"{title}: {levels(estimate)}, a difference of {gap(estimate)} on {size}."
    return [
        opening,
        how_much,
        sureness,
        *margin_sentences(comparison, method),
        *_scope_sentences(comparison, naive, method),
        *_chance_sentences(comparison, naive, method),
        *_loss_sentences(comparison),
    ]


def _told(estimate: Estimate) -> str:
    """Its one verdict, and why that may not follow from its interval."""
    said = f"{with_scope(estimate.verdict, estimate.scope)}, {gap(estimate)}"
    if estimate.verdict == "no detectable difference" and estimate.p_value < DEFAULT_ALPHA:
        said += f", once corrected for multiple tests (Holm p = {estimate.holm_p:.2g})"
    return said


def secondary_sentences(comparison: Comparison) -> list[str]:
    """Wins, losses and draws alike."""
    others = (each for each in comparison.tested if each is not comparison.primary)
    return [f"{metric_title(each.metric)}: {_told(each)}." for each in others]


def _possible_losses(comparison: Comparison) -> list[Estimate]:
    """A correction guards against false claims of a win. It is no reason to leave out a loss."""
    others = (each for each in comparison.tested if each is not comparison.primary)
    return [each for each in others if replace(each, holm_p=None).verdict == "worse"]


def _loss_sentences(comparison: Comparison) -> list[str]:
    return [
        f"It {'loses' if each.verdict == 'worse' else 'scores less'} on "
        f"{_within_a_sentence(each.metric)}: {_told(each)}."
        for each in _possible_losses(comparison)
    ]


def _within_a_sentence(metric: str) -> str:
    title = metric_title(metric)
    return (
        title[0].lower() + title[1:]
        if title.split()[0].isalpha() and title[1:2].islower()
        else title
    )


def lead_sentence(comparison: Comparison, naive: str, method: str, where: str) -> str:
    """The verdict, its size and any loss, in one sentence."""
    opening = _opening(comparison, naive, method, where)
    opening = opening.replace("UNDERPOWERED: too", "There is too", 1)
    if comparison.beats_chance is False and (floor := comparison.chance.blind):
        opening += f" ({level_in_words(comparison.primary_metric, floor.value)})"
    if (estimate := comparison.primary) is None:
        return f"{opening}."
    lost = [each.metric for each in _possible_losses(comparison) if each.verdict == "worse"]
    joint = "and" if comparison.beats_chance is False else "but"
    but = f", {joint} it loses on {' and '.join(map(_within_a_sentence, lost))}" if lost else ""
    size = f"{_within_a_sentence(estimate.metric)} {levels(estimate)}, {gap(estimate)}"
    return f"{opening}: {size}{but}."


def unanswered_sentence(comparison: Comparison) -> str | None:
    if not comparison.views_disagree:
        return None
    if (other := comparison.answered_only) is None:
        return "No unit was answered by both systems; unanswered rows count as wrong."
    return (
        "The result depends on counting unanswered rows as wrong. On the "
        f"{counted(other.n_units, _units(other))} that both answered: "
        f"{with_scope(other.verdict, other.scope)}, {gap(other)}."
    )


def scope_methods(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """For a paper: how a verdict on few groups and a margin were tested, if there was either."""
    if any(each.scope == "these" for each in comparisons):
        yield (
            "On a slice with fewer groups, the result holds for its repositories alone: the "
            "jackknife left out fixes in place of groups, any excess variance of runs was added "
            "with no F test, and so was an allowance for a few whole-tree replies that agree by "
            "luck."
        )
    if any(each.non_inferiority for each in comparisons):
        yield (
            "A method was called no worse and cheaper only if its interval ruled out a loss of the "
            "registered margin, and the same test showed its cost to be lower."
        )
