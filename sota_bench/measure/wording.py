"""A comparison in plain sentences, for a reader who has never seen this tool."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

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
from sota_bench.text.titles import THESE, is_share, metric_title

_OPENINGS = {
    "better": "{method} is better than {naive}{where}",
    "worse": "{method} is worse than {naive}{where}",
    "no detectable difference": "There is no detectable difference between {method} and {naive}"
    "{where}",
    "UNDERPOWERED": "UNDERPOWERED: too little evidence to tell whether {method} or {naive} is "
    "better{where}",
}
#: What a score means, for the metrics that are most often primary.
_SCORES = {
    "pair_correct": "gets both the flawed and the fixed version right in {level} of {size}",
    "recall": "finds {level} of {size}",
    "specificity": "raises no false alarm on {level} of {size}",
    "fix_rate": "fixes {level} of {size}",
}
NARROW_SCOPE = (
    f"The data comes from fewer than {MIN_GROUPS} repositories or other groups, so the result "
    "holds only for these."
)
#: By `Comparison.margin_shortfall`.
_MARGIN_SHORTFALLS = {
    "undefined": "The metric is undefined on these rows",
    "after the fact": "The margin was not registered before these answers were scored",
    "untestable": "There is too little data, or there are too few runs, for a test",
    "worse": "The test shows that it is worse",
    "margin": "The interval allows a greater loss",
    "chance": "It does not beat chance",
    "no cost": "The whole cost of both systems is not known",
    "cost": "Its cost is not clearly lower",
    "correction": "After the correction for multiple tests, the evidence is too weak",
}


def with_scope(text: str, scope: str) -> str:
    """A verdict or a label, followed by its scope unless that is general."""
    return f"{text} {THESE}" if scope == "these" else text


def level_in_words(metric: str, value: float) -> str:
    return f"{value:.1%}" if is_share(metric) else f"{value:.2f}"


def size_in_words(metric: str, change: float) -> str:
    """A change with no sign: in percentage points for a share, and otherwise as it is."""
    return f"{100 * change:.1f} points" if is_share(metric) else f"{change:.3g}"


def amount_in_words(metric: str, change: float, low: float | None, high: float | None) -> str:
    """A change with its sign, and its interval if it has one."""
    scale, digits, unit = (100, 1, " points") if is_share(metric) else (1, 2, "")
    shown = [f"{scale * each:+.{digits}f}" for each in (change, low, high) if each is not None]
    return f"{shown[0]}{unit}" + (f" (95% interval {shown[1]} to {shown[2]})" if shown[2:] else "")


def gap(estimate: Estimate) -> str:
    return amount_in_words(estimate.metric, estimate.delta, estimate.low, estimate.high)


def _within_a_sentence(metric: str) -> str:
    """A metric's title in lower case, unless it starts with a name such as F2 or Youden's."""
    title = metric_title(metric)
    is_a_word = title.split()[0].isalpha() and title[1:2].islower()
    return title[0].lower() + title[1:] if is_a_word else title


def shortfall(estimate: Estimate) -> str:
    """Why there is no verdict, and what would give one."""
    size = counted(estimate.units_needed or MIN_DISCORDANT_PAIRS * estimate.n_units, estimate.unit)
    differing = counted(estimate.n_discordant, estimate.unit)
    clusters = "groups" if estimate.scope == "general" else "fixes"
    sentences = {
        "discordance": f"The two differ on {differing}, and a verdict needs {MIN_DISCORDANT_PAIRS}."
        f" At this rate, that takes {'about' if estimate.n_discordant else 'more than'} {size}.",
        "clusters": f"A verdict needs {MIN_GROUPS} {clusters} or more, and these "
        f"{estimate.unit}s come from {estimate.n_clusters}.",
        "repeats": f"A verdict needs {MIN_RUNS} runs or more, since the answers of a model or an "
        f"agent vary from run to run. Give it {DEFAULT_RUNS} runs.",
        "dominance": f"The largest {clusters} dominate, so the {estimate.n_clusters:,} {clusters} "
        f"tell only as much as {estimate.effective_groups or 0:.1f} of equal size. Add rows of "
        f"other {clusters}.",
        "runs": "Most of the uncertainty comes from runs that differ, so it takes more repeats to "
        "tell.",
    }
    if estimate.n_clusters == estimate.n_units:  # nothing is grouped, and there are too few rows
        del sentences["clusters"]
    return " ".join(sentences[name] for name in estimate.shortfalls if name in sentences)


def _groups_are_repositories(comparison: Comparison) -> bool:
    answers = comparison.naive.answers
    sources = set(zip(answers["repo"].tolist(), answers["group"].tolist(), strict=True))
    repositories = {repo for repo, group in sources if repo and group}
    return len(repositories) == len(sources) == len({group for _, group in sources})


def _opening(comparison: Comparison, naive: str, method: str, where: str) -> str:
    if comparison.scope == "these":
        scope = "on these repositories" if _groups_are_repositories(comparison) else THESE
        where = f" {scope}" + (where and f" ({where.removeprefix(' on ')})")
    test = comparison.non_inferiority
    if test and comparison.no_worse_and_cheaper and comparison.verdict != "better":
        margin = f"the registered margin of {size_in_words(comparison.primary_metric, test.margin)}"
        return f"{method} is no worse than {naive}{where}, within {margin}, and cheaper."
    if (estimate := comparison.primary) and estimate.is_negligible:
        most = size_in_words(estimate.metric, max(-estimate.low, estimate.high, 0.001))
        return f"There is no difference larger than {most} between {method} and {naive}{where}."
    opening = _OPENINGS[comparison.verdict].format(naive=naive, method=method, where=where)
    if comparison.beats_chance is False:
        winner = "" if comparison.verdict == "better" else f"{naive} "
        opening += f", but {winner}does not beat chance"
    return f"{opening}."


def _score_sentences(comparison: Comparison, naive: str, method: str) -> Iterator[str]:
    metric = comparison.primary_metric
    if (estimate := comparison.primary) is None:
        yield f"{metric_title(metric)} is undefined on these rows."
        return
    own, other = (level_in_words(metric, each) for each in (estimate.method, estimate.naive))
    scores = _SCORES.get(metric, "scores {level} ({title}) on {size}").format(
        level=own, title=_within_a_sentence(metric), size=counted(estimate.n_units, estimate.unit)
    )
    yield f"{method} {scores}, against {other} for {naive}."
    yield f"The difference is {gap(estimate)}."


def _evidence_sentences(comparison: Comparison, estimate: Estimate) -> Iterator[str]:
    if comparison.verdict == "UNDERPOWERED":
        if comparison.no_worse_and_cheaper:
            yield "There is too little evidence to tell whether either is better (UNDERPOWERED)."
        yield shortfall(estimate)
    else:
        luck = "is unlikely to" if comparison.verdict in ("better", "worse") else "could"
        corrected = ", corrected for multiple tests" if estimate.holm_p else ""
        p_value = estimate.holm_p or estimate.p_value
        yield f"Luck alone {luck} explain it (p = {p_value:.2g}{corrected})."
    if MIN_GROUPS <= estimate.n_groups < estimate.n_units:
        kind = "repositories" if _groups_are_repositories(comparison) else "groups"
        yield f"The {estimate.unit}s come from {estimate.n_groups:,} {kind}."
    if (runs := comparison.method.sums.runs) > 1:
        yield f"The score is the mean of {runs} runs."
    if estimate.run_share and comparison.verdict != "UNDERPOWERED":
        yield f"Differences between runs make up {estimate.run_share:.0%} of the variance."


def margin_sentences(comparison: Comparison, method: str) -> Iterator[str]:
    """Whether the method is cheaper and no worse, if the slice registers a margin."""
    if not (test := comparison.non_inferiority):
        return
    margin = size_in_words(comparison.primary_metric, test.margin)
    if why := comparison.margin_shortfall:
        yield f"It is not shown that {method} is both cheaper and less than {margin} worse."
        yield f"{_MARGIN_SHORTFALLS[why]}."
        return
    basis = "by the release file's `costs`" if test.cost_is_stated else "as measured"
    yield f"The interval rules out that {method} is worse by {margin} or more."
    yield f"A run of it costs {test.method_cost:,.4g} against {test.naive_cost:,.4g}, {basis}."


def _scope_sentences(comparison: Comparison, naive: str, method: str) -> Iterator[str]:
    if comparison.scope == "general":
        return
    yield NARROW_SCOPE
    sides = {naive: comparison.naive.sums, method: comparison.method.sums}
    if once := [name for name, each in sides.items() if each.runs == 1 and not each.varies]:
        yield f"{' and '.join(once)} ran only once, so any variation between runs is not counted."


def _chance_sentence(comparison: Comparison, naive: str, method: str) -> Iterator[str]:
    if floor := comparison.chance.blind:
        level = level_in_words(comparison.primary_metric, floor.value)
        winner = method if comparison.verdict == "better" else naive
        short = f", and {winner} is not clearly above that" * (comparison.beats_chance is False)
        yield f"Chance alone ({floor.name}) scores {level}{short}."


def _other_floor_sentences(comparison: Comparison, naive: str, method: str) -> Iterator[str]:
    if floor := comparison.chance.twin_matching:
        level = level_in_words(comparison.primary_metric, floor.value)
        yield f"A system that sees both versions of a pair can score {level} just by matching them."
        is_better = comparison.verdict == "better"
        if comparison.beats_chance and not (floor.method_beats if is_better else floor.naive_beats):
            yield f"{method if is_better else naive} is not clearly above that."
    if perfect := comparison.chance.perfect:
        yield f"On this metric, a rule with no skill ({perfect}) gets a perfect score."


def floors_sentence(floors: Mapping[str, float | None], metric: str) -> str:
    listed = ", ".join(
        f"{name} {cell_text(value)}" + " (if it sees both twins)" * (name == TWIN_MATCHING)
        for name, value in floors.items()
    )
    return listed and f"With no skill, {metric} is: {listed}."


def _secondary(comparison: Comparison) -> list[Estimate]:
    return [each for each in comparison.tested if each is not comparison.primary]


def _could_be_luck(estimate: Estimate) -> str:
    """Why an interval that misses zero gave no verdict, where that is so."""
    if estimate.verdict != "no detectable difference" or estimate.p_value >= DEFAULT_ALPHA:
        return ""
    return f" Since several tests were made, luck could explain that (p = {estimate.holm_p:.2g})."


def secondary_sentences(comparison: Comparison) -> list[str]:
    """The verdict on each other metric that is tested."""
    return [
        f"{metric_title(each.metric)}: {with_scope(each.verdict, each.scope)}. "
        f"The difference is {gap(each)}.{_could_be_luck(each)}"
        for each in _secondary(comparison)
    ]


def _loss_sentences(comparison: Comparison, method: str) -> Iterator[str]:
    """A correction guards against false wins. It is no reason to leave out a loss."""
    for each in _secondary(comparison):
        if replace(each, holm_p=None).verdict == "worse":
            yield (
                f"{method} {'is' if each.verdict == 'worse' else 'may be'} worse on "
                f"{_within_a_sentence(each.metric)}, with a difference of {gap(each)}."
                + _could_be_luck(each)
            )


def verdict_sentences(
    comparison: Comparison, naive: str, method: str, where: str = ""
) -> list[str]:
    """The verdict, the scores, how sure it is, what chance would score, and any loss."""
    return [
        _opening(comparison, naive, method, where),
        *_score_sentences(comparison, naive, method),
        *(_evidence_sentences(comparison, comparison.primary) if comparison.primary else ()),
        *margin_sentences(comparison, method),
        *_scope_sentences(comparison, naive, method),
        *_chance_sentence(comparison, naive, method),
        *_other_floor_sentences(comparison, naive, method),
        *_loss_sentences(comparison, method),
    ]


def lead_sentence(comparison: Comparison, naive: str, method: str, where: str) -> str:
    """What opens a report: the verdict, the scores, and only the gravest reservations."""
    opening = _opening(comparison, naive, method, where).replace("UNDERPOWERED:", "There is", 1)
    sentences = [opening, *_score_sentences(comparison, naive, method)]
    if comparison.beats_chance is False:
        sentences += _chance_sentence(comparison, naive, method)
    if lost := [each.metric for each in _secondary(comparison) if each.verdict == "worse"]:
        sentences.append(f"{method} is worse on {' and '.join(map(_within_a_sentence, lost))}.")
    return " ".join(sentences)


def unanswered_sentence(comparison: Comparison) -> str | None:
    """A warning if the result is another on the rows that both systems answered."""
    if not comparison.views_disagree:
        return None
    if (other := comparison.answered_only) is None:
        return "The two systems answered no row in common. Unanswered rows count as wrong."
    return (
        "The result depends on counting unanswered rows as wrong. On the "
        f"{counted(other.n_units, other.unit)} that both answered, the difference is {gap(other)}, "
        f"and the verdict is: {with_scope(other.verdict, other.scope)}."
    )


def scope_methods(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """For a paper: how a verdict on few groups and a margin were tested, if there was either."""
    if any(each.scope == "these" for each in comparisons):
        yield (
            "On a slice with fewer groups, the result holds only for those groups. There the "
            "jackknife left out fixes in place of groups, and any excess variance of runs was "
            "added with no F test. In an audit, so was an allowance for runs that agree by luck."
        )
    if any(each.non_inferiority for each in comparisons):
        yield (
            "A method was called no worse and cheaper only if its interval ruled out a loss of the "
            "registered margin, and the same test showed its cost to be lower."
        )
