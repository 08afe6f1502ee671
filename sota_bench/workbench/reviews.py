"""Reviews as DataFrames. Each function takes what `open_reviews` gives."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from sota_bench.core.units import scored_rows
from sota_bench.measure.agreement import krippendorff_alpha
from sota_bench.release.measure import regraded
from sota_bench.review import Review
from sota_bench.review.adjudication import not_undone
from sota_bench.review.state import State
from sota_bench.slices.lineage import REVIEWED
from sota_bench.text.titles import metric_title
from sota_bench.workbench.frames import Records, framed


def _begun(reviews: Sequence[Review]) -> Iterator[tuple[Review, State]]:
    """A slice that nobody has reviewed is not read."""
    return ((review, review._now()) for review in reviews if review._log)


def _first_labels(state: State) -> dict[str, dict[str, str]]:
    """By reviewer and row. Deciding shows the label, so a later try is not independent."""
    labels: dict[str, dict[str, str]] = defaultdict(dict)
    for name in state.reviewed():
        standing = {each.reviewer for each in not_undone(state.entries[name]) if not each.settles}
        for each in state.entries[name]:
            if each.decision and each.reviewer in standing:
                labels[each.reviewer].setdefault(name, each.decision.label)
    return dict(sorted(labels.items()))


@framed
def progress(reviews: Sequence[Review]) -> Records:
    """How many rows each reviewer has decided, and how many of those blind."""
    for review, state in _begun(reviews):
        said = defaultdict(list)
        for name in state.reviewed():
            for each in not_undone(state.entries[name]):
                said[each.reviewer, each.by].append((name, each.blind))
        for (reviewer, by), rows in sorted(said.items()):
            key = {"slice": review.slice.name, "reviewer": reviewer, "by": by}
            counts = {"decided": len(dict(rows)), "blind": sum(blind for _, blind in rows)}
            yield key | counts | {"of": len(state.rows)}


@framed
def agreement(reviews: Sequence[Review]) -> Records:
    """Cohen's kappa for each two reviewers, and Krippendorff's alpha for all, on first labels."""
    for review, state in _begun(reviews):
        labels = _first_labels(state)
        pairs = [(a, b, sorted(labels[a].keys() & labels[b])) for a, b in combinations(labels, 2)]
        if not (shared := {name for *_, names in pairs for name in names}):
            continue
        from sklearn.metrics import cohen_kappa_score

        key = {"slice": review.slice.name}
        for first, second, names in (pair for pair in pairs if pair[2]):
            with warnings.catch_warnings(action="ignore"):  # undefined where all labels are one
                kappa = cohen_kappa_score(*([labels[w][n] for n in names] for w in (first, second)))
            found = {"rows": len(names), "measure": "Cohen's kappa", "value": kappa}
            yield key | {"reviewers": f"{first}, {second}"} | found
        alpha = krippendorff_alpha(
            [each[n] for each in labels.values() if n in each] for n in shared
        )
        found = {"rows": len(shared), "measure": "Krippendorff's alpha", "value": alpha}
        yield key | {"reviewers": "all"} | found


@framed
def disputes(reviews: Sequence[Review]) -> Records:
    """What each reviewer said of the rows that wait for adjudication."""
    for review, state in _begun(reviews):
        for name in filter(state.is_disputed, state.reviewed()):
            for each in state.standing(name):
                key = {"slice": review.slice.name, "row": name, "reviewer": each.reviewer}
                yield key | (each.decision.model_dump() if each.decision else {})


@framed
def corrections(reviews: Sequence[Review]) -> Records:
    """The rows that review has made, or would make if it were applied now."""
    for review in reviews:
        plan, now = review._plan(), review._now()
        before = {row.finding_id: row.ground_truth for row in now.stored.rows}
        applied = [row for row in now.rows.values() if row.verified_state == REVIEWED]
        held = [replace(now.rows[k], supersedes=None, notes=why) for k, why in plan.held.items()]
        for state, rows in (("applied", applied), ("pending", plan.rows), ("held back", held)):
            for row in rows:
                yield {
                    "slice": review.slice.name,
                    "state": state,
                    "row": row.supersedes or row.finding_id,
                    "was": before.get(row.supersedes or ""),
                    "label": row.ground_truth,
                    "notes": row.notes,
                }


@framed
def effect(reviews: Sequence[Review]) -> Records:
    """The primary delta before review, and after every undisputed decision, applied or not."""
    for review in reviews:
        stored = review._now().stored.rows
        original = [row for row in stored if row.verified_state != REVIEWED]
        if not (review.release and review._result and (review._log or original != stored)):
            continue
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
                found = {key: getattr(each.primary, key, None) for key in ("delta", "low", "high")}
                key = {"slice": review.slice.name, "method": method, "stage": stage}
                metric = metric_title(each.primary_metric)
                yield key | {
                    "metric": metric,
                    **found,
                    "verdict": each.verdict,
                    "scope": each.scope,
                }
