"""The sentences of the page that helps to choose a system. Each is about the primary slice."""

from collections.abc import Iterator

import pandas as pd

from sota_bench.core.flaw_classes import flaw_class
from sota_bench.measure import noise
from sota_bench.measure.wording import lead_sentence, margin_sentences, shortfall
from sota_bench.release.costs import flaws_found
from sota_bench.release.results import Release
from sota_bench.text.plurals import counted
from sota_bench.workbench.decision import FLAWS
from sota_bench.workbench.frames import primary_slice


def on_verdicts(release: Release) -> Iterator[str]:
    """Why the primary comparison has no verdict, how it fares by a margin, and each other one."""
    result, primary = primary_slice(release), release.primary[1]
    comparison = result.comparisons[primary]
    is_open = comparison.verdict == "UNDERPOWERED" and not comparison.no_worse_and_cheaper
    if is_open and comparison.primary:
        yield shortfall(comparison.primary)
    yield from margin_sentences(comparison, primary)
    for method, other in result.comparisons.items():
        if method != primary:
            yield lead_sentence(other, result.naive_of(method), method, "")
            yield from margin_sentences(other, method)


def on_floors(release: Release) -> Iterator[str]:
    """How many flaws the highest floor finds, and which systems find no more."""
    if (result := primary_slice(release)).floors:
        floor = max(map(flaws_found, result.floors.values()))
        yield (
            "For comparison, a simple rule that names likely functions, with no search for flaws, "
            f"finds {round(floor, 1):g}."
        )
        if below := [k for k, each in result.systems.items() if flaws_found(each.scores) <= floor]:
            yield f"That is at least as many as {' or '.join(below)} found."


def _which_is_noisier(release: Release, found: pd.DataFrame, pool: pd.DataFrame) -> Iterator[str]:
    result = primary_slice(release)
    for pair in result.naives.items():
        if (both := found.loc[list(pair)])["precision"].isna().any():
            continue
        names = " and ".join(pair)
        needed = noise.labels_to_settle(result.answers.query(FLAWS), pool, *pair)
        if needed == 0:
            worse, better = both.sort_values("low").index
            yield f"Of these findings, a larger share is real for {better} than for {worse}."
        elif needed:
            more = counted(needed, "more label")
            yield f"It would take about {more} to tell which of {names} is more precise."
        else:
            yield f"{names} seem about as precise, and more labels would hardly change that."


def on_noise(release: Release, found: pd.DataFrame, pool: pd.DataFrame) -> Iterator[str]:
    """Which system is more precise, and how far the review has got. `found` is their precision."""
    yield from _which_is_noisier(release, found, pool)
    places = pool.query("not in_key").dropna(subset="place").drop_duplicates("place")
    if reviewed := places["reviewed"].sum():
        yield (
            f"The findings outside the known flaws point at {counted(len(places), 'location')}. "
            f"A review without the systems' names has decided {reviewed} of them, drawn at random, "
            f"and confirmed {(places['real'] == 1).sum()} as flaws."
        )
    if by_model := places["by_model"].sum():
        yield f"A model gave {by_model} of these labels."
    if lacking := ", ".join(found.query("findings > 0 and precision.isna()").index):
        yield (
            "A finding outside the known flaws may be real too, and too few of those have been "
            f"reviewed to estimate the precision of {lacking}."
        )
    name, is_finished = release.primary[0], reviewed and places["reviewed"].all()
    if pool["in_key"].any() and not places["reviewed"].all():
        yield (
            "Some findings turned out to be known flaws seen from another location. Those that "
            "nobody has reviewed may hold more of these, which would raise a system's recall."
        )
    can_review = not (is_finished or release.slices[name].selection.everything.is_derived)
    if can_review and (found["low"] < found["high"]).any():
        yield f"To narrow the intervals, run: sota-bench review {name} --unmatched"


def on_costs(release: Release) -> Iterator[str]:
    """Whose cost is not known, or not whole."""
    result = primary_slice(release)
    if unpriced := ", ".join(name for name in result.systems if name not in result.costs):
        yield f"No cost is known for {unpriced}. The release file can give one, under “costs”."
    for name, each in result.systems.items():
        calls = each.origin.spending and each.origin.spending.unstated
        if calls and name in result.costs:
            yield f"The cost of {name} leaves out {counted(calls, 'call')} of unknown size."


def on_limits(release: Release, cap: int) -> Iterator[str]:
    """What this audit cannot say. `cap` is its limit on findings."""
    result = primary_slice(release)
    flaws = [row for row in result.selection.rows if row.ground_truth == "vuln"]
    count = len({row.group for row in flaws})
    where = "one repository" if count == 1 else f"{count} repositories"
    is_narrow = result.comparisons[release.primary[1]].scope == "these"
    other = "other code" if is_narrow else "code of another kind"
    yield (
        f"It rests on {counted(len(flaws), 'known flaw')} in {where}. It says nothing of {other}, "
        "of other classes of flaw, or of a tool's other settings."
    )
    if left_out := result.selection.left_out:
        counts = "; ".join(f"{count} {why}" for why, count in left_out.items())
        yield f"These rows are left out: {counts}."
    yield (
        f"Only a system's first {cap} findings on each repository count. It gets no credit for "
        "later ones, and their precision is not known."
    )
    if unclassed := sum(not (row.cwe or flaw_class(row.vertical).roots) for row in flaws):
        yield f"No class is known for {unclassed} of the flaws, so any finding there counts."
