"""Reviews as DataFrames. Each function takes what `open_reviews` returns."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from itertools import combinations

import pandas as pd

from sota_bench.core.units import scored_rows
from sota_bench.measure.agreement import krippendorff_alpha
from sota_bench.release.measure import regraded
from sota_bench.review import Review
from sota_bench.review.adjudication import not_undone
from sota_bench.review.corrections import subject_of
from sota_bench.slices.lineage import REVIEWED
from sota_bench.text.titles import metric_title
from sota_bench.workbench.frames import Records


def _for_all(records: Callable[[Review], Records]) -> Callable[[Sequence[Review]], pd.DataFrame]:
    """Make a function of one review return one table for several, with a column `slice`."""

    @wraps(records)
    def table(reviews: Sequence[Review]) -> pd.DataFrame:
        return pd.DataFrame({"slice": x.slice.name} | line for x in reviews for line in records(x))

    return table


@_for_all
def progress(review: Review) -> Records:
    """How many rows each reviewer has decided, and how many of those blind."""
    if not review.log:  # a slice that nobody has reviewed is not read
        return
    state, said = review.now(), defaultdict(list)
    for name in state.reviewed():
        for each in not_undone(state.entries[name]):
            said[each.reviewer, each.by].append((name, each.blind))
    for (reviewer, by), rows in sorted(said.items()):
        counts = {"decided": len(dict(rows)), "blind": sum(blind for _, blind in rows)}
        yield {"reviewer": reviewer, "by": by, **counts, "of": len(state.rows)}


def _first_labels(review: Review) -> pd.DataFrame:
    """By row and reviewer. Deciding shows the label, so a later try is not independent."""
    state, labels = review.now(), defaultdict[str, dict[str, str]](dict)
    for name in state.reviewed():
        reviewers = {each.reviewer for each in not_undone(state.entries[name]) if not each.settles}
        for each in state.entries[name]:
            if each.decision and each.reviewer in reviewers:
                labels[each.reviewer].setdefault(name, each.decision.label)
    return pd.DataFrame(labels).sort_index(axis="columns")


@_for_all
def agreement(review: Review) -> Records:
    """Cohen's kappa for each two reviewers, and Krippendorff's alpha for all, on first labels."""
    if (labels := _first_labels(review).dropna(thresh=2)).empty:
        return
    from sklearn.metrics import cohen_kappa_score

    for first, second in combinations(labels.columns, 2):
        if len(both := labels[[first, second]].dropna()):
            with warnings.catch_warnings(action="ignore"):  # undefined where all labels are one
                kappa = cohen_kappa_score(both[first], both[second])
            names = f"{first}, {second}"
            yield {
                "reviewers": names,
                "rows": len(both),
                "measure": "Cohen's kappa",
                "value": kappa,
            }
    alpha = krippendorff_alpha(list(filter(pd.notna, row)) for row in labels.to_numpy())
    yield {
        "reviewers": "all",
        "rows": len(labels),
        "measure": "Krippendorff's alpha",
        "value": alpha,
    }


@_for_all
def disputes(review: Review) -> Records:
    """What each reviewer said of the rows that wait for adjudication."""
    for name in filter((state := review.now()).is_disputed, state.reviewed()):
        for each in state.in_force(name):
            yield {"row": name, "reviewer": each.reviewer, **dict(each.decision or {})}


@_for_all
def corrections(review: Review) -> Records:
    """The rows that review has made, or would make if it were applied now."""
    plan, now = review.plan(), review.now()
    applied = [row for row in now.rows.values() if row.verified_state == REVIEWED]
    held = [replace(now.rows[k], supersedes=None, notes=why) for k, why in plan.held.items()]
    for state, rows in (("applied", applied), ("pending", plan.rows), ("held back", held)):
        for row in rows:
            old = now.stored.by_id.get(row.supersedes or "")
            labels = {"was": old and old.ground_truth, "label": row.ground_truth}
            yield {"state": state, "row": subject_of(row), **labels, "notes": row.notes}


@_for_all
def effect(review: Review) -> Records:
    """The primary gain before review, and after every undisputed decision, applied or not."""
    stored = review.now().stored.rows
    original = [row for row in stored if row.verified_state != REVIEWED]
    if not (review.release and review.result and (review.log or original != stored)):
        return
    # Nobody has been asked about a proposed row yet, so it would only count as unanswered.
    reviewed = [*stored, *(row for row in review.pending() if row.supersedes)]
    for stage, rows in (("before review", original), ("after review", reviewed)):
        if not scored_rows(rows):  # all were drafts
            continue
        try:
            comparisons = regraded(review.release, review.slice.name, rows).comparisons
        except ValueError as error:
            warnings.warn(f"no delta {stage}: {error}", stacklevel=2)
            continue
        for method, each in comparisons.items():
            line = {"method": method, "stage": stage, "metric": metric_title(each.primary_metric)}
            gain = {key: getattr(each.primary, key, None) for key in ("delta", "low", "high")}
            yield line | gain | {"verdict": each.verdict, "scope": each.scope}
