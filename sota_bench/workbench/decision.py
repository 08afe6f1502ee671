"""An audit's noise, its price and its limits, for the page that helps to choose a system.

Each function is about the release's primary slice, so give it `release.only(NAME)` for another.
Nothing here names the place or the text of an unmatched finding.
"""

import warnings
from collections.abc import Iterator

import pandas as pd

from sota_bench.measure import noise
from sota_bench.measure.wording import lead_sentence
from sota_bench.release.costs import cost_per_flaw
from sota_bench.release.results import Release, SliceResult
from sota_bench.release.sentences import verdict_of
from sota_bench.review.unmatched import UnmatchedReview, decisions_folder
from sota_bench.storage.registry import is_installed
from sota_bench.tasks.audit.task import AuditTask
from sota_bench.text.plurals import counted


def _result(release: Release) -> SliceResult:
    return release.slices[release.primary[0]]


def is_own_audit(release: Release) -> bool:
    """Whether the primary slice is an audit that the user has made. The page then comes first."""
    selection = _result(release).selection
    is_ours = is_installed(selection.slice.path, release.workspace)
    return isinstance(selection.task, AuditTask) and not is_ours


def verdict_notes(release: Release) -> list[str]:
    """How sure the primary verdict is, with its scope and margin. Then each other verdict."""
    result, (name, primary) = _result(release), release.primary
    _verdict, _size, *grounds = verdict_of(release, name, primary)  # the lead says the first two
    return grounds + [
        lead_sentence(comparison, result.naive_of(method), method, "")
        for method, comparison in result.comparisons.items()
        if method != primary
    ]


def pool(release: Release) -> pd.DataFrame:
    """The unmatched findings and their labels. Before any review, no run is read for it."""
    selection = _result(release).selection
    if any(decisions_folder(release.workspace, selection.slice.name).glob("*.jsonl")):
        try:
            review = UnmatchedReview(selection.slice.path, release.workspace, release.settings)
            return review.labelled_pool()
        except ValueError as error:
            warnings.warn(f"the review of unmatched findings is not used: {error}", stacklevel=2)
    return pd.DataFrame(columns=list(noise.POOL_COLUMNS)).astype(noise.POOL_COLUMNS)


def _on_flaws(release: Release) -> pd.DataFrame:
    return _result(release).answers.query("headline and ground_truth == 'vuln'")


def precision(release: Release, labelled: pd.DataFrame) -> pd.DataFrame:
    """`measure.noise.precision`, given the release's `pool`.

    `not_counted` are a run's other findings: past the cap, of another class, or repeated.
    """
    found, reported = noise.precision(_on_flaws(release), labelled), {}
    for system, answered in _result(release).systems.items():
        remarks = answered.table.query("headline and ground_truth == 'vuln'")["remarks"].dropna()
        reported[system] = sum(each.get("findings", 0) for each in remarks) / answered.repeats
    return found.assign(not_counted=(pd.Series(reported) - found["findings"]).clip(lower=0))


def prices(release: Release) -> pd.DataFrame:
    """Each system's recall, and what its mean run took, in all and for each known flaw found."""
    result, lines = _result(release), {}
    for system, answered in result.systems.items():
        lines[system] = {
            "recall": answered.scores.mean["recall"],
            "cost": result.costs.get(system),
            "cost_per_flaw": cost_per_flaw(result, system),
            "seconds": answered.origin.spending and answered.origin.spending.seconds,
        }
    return pd.DataFrame.from_dict(lines, orient="index", dtype=float).rename_axis("system")


def _which_is_noisier(release: Release, labelled: pd.DataFrame) -> Iterator[str]:
    answers = _on_flaws(release)
    found = noise.precision(answers, labelled)
    for pair in _result(release).naives.items():
        if (both := found.loc[list(pair)])["findings"].min() == 0:
            continue
        names, needed = " and ".join(pair), noise.labels_to_settle(answers, labelled, *pair)
        if needed == 0:
            worse, better = both.sort_values("low").index
            yield f"On these findings, {better} is more precise than {worse}."
        elif needed:
            more = counted(needed, "more label")
            yield f"It would take about {more} to tell which of {names} is more precise."
        elif both["precision"].notna().all():
            yield f"{names} seem about as precise, and more labels would hardly change that."


def noise_notes(release: Release, labelled: pd.DataFrame) -> Iterator[str]:
    """Which system is more precise, what would settle that, and how far the review has got."""
    name, found = release.primary[0], noise.precision(_on_flaws(release), labelled)
    yield from _which_is_noisier(release, labelled)
    places = labelled.query("not in_key").dropna(subset="place").drop_duplicates("place")
    if reviewed := places["reviewed"].sum():
        by_model = places["by_model"].sum()
        yield (
            f"The findings outside the known flaws point at {counted(len(places), 'place')}. "
            f"Reviewed: {reviewed}, and confirmed as flaws: {(places['real'] == 1).sum()}."
            + f" A model gave {by_model} of these labels."
            * bool(by_model)
        )
    if lacking := list(found.query("findings > 0 and precision.isna()").index):
        yield f"Too few findings of {', '.join(lacking)} have been reviewed for an estimate."
    is_open = (found["low"] < found["high"]).any() and not (reviewed and places["reviewed"].all())
    if is_open and not _result(release).selection.everything.is_derived:
        yield f"To narrow the intervals, run: sota-bench review {name} --unmatched"


def limits(release: Release) -> Iterator[str]:
    """What no audit on known flaws can say, and what this one's size and floors add to that."""
    result, answers = _result(release), _on_flaws(release)
    flaws, repositories = answers["finding_id"].nunique(), answers["group"].nunique()
    where = "one repository" if repositories == 1 else f"{repositories} repositories"
    yield (
        f"It rests on {counted(flaws, 'known flaw')} in {where}. It says nothing of flaws of other "
        "classes, of other code, or of a tool's other settings."
    )
    yield (
        "Known flaws are those that somebody noticed. A tool that helped to find them looks better "
        "here than it is, and one that already stops flaws before they are merged looks worse."
    )
    yield (
        "A finding counts if it has the place and the class of a flaw. Nobody checked whether its "
        "explanation is right, or would have led to a fix."
    )
    if floors := {name: each.mean["recall"] or 0 for name, each in result.floors.items()}:
        best = max(floors, key=floors.__getitem__)
        yield (
            f"Naming functions by a rule that reads no code for flaws ({best}) finds "
            f"{floors[best]:.0%} of them. A recall near that may be luck."
        )
    yield "The price leaves out the time that people spend on setting up and on reading findings."
