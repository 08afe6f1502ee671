"""Checks on a release's slices, as DataFrames: can they be won by a shortcut, or by memory?"""

import numpy as np
import pandas as pd

from sota_bench.core.table import ANSWER_COLUMNS
from sota_bench.corpus.shortcuts import picks, shortcut_picks
from sota_bench.grading import Grader
from sota_bench.measure.comparison import paired
from sota_bench.measure.scores import RepeatScores
from sota_bench.release.results import Release, SliceResult
from sota_bench.slices.lineage import first_ids, latest_ids
from sota_bench.storage.registry import parent_id
from sota_bench.text.titles import metric_title
from sota_bench.workbench.frames import Records, framed


def _picks_of_systems(result: SliceResult) -> Records:
    """A system picks the twin that it suspects more, over all its runs."""
    lines = (grader := result.selection.grader).lines
    has_source = lines["finding_id"].map(lambda name: bool(grader.row(name).source))
    is_flaw = lines["ground_truth"] == "vuln"
    usable = has_source.groupby(lines["unit"]).transform("all")
    # A pair's secure twin is on the line after its vulnerable one.
    is_pair = is_flaw & ~is_flaw.shift(-1, fill_value=True) & lines["unit"].duplicated(keep="last")
    flaws = np.flatnonzero(is_pair & usable)
    for system, answered in result.systems.items() if len(flaws) else ():
        answers = answered.scores.answers
        of_labels = answers["predicted_label"].map({"vuln": 1.0, "secure": 0.0})
        suspicion = answers["score"].fillna(of_labels).fillna(0.5)
        means = suspicion.to_numpy(float).reshape(answered.repeats, -1).mean(axis=0)
        yield picks(system, means[flaws] - means[flaws + 1])


@framed
def shortcuts(release: Release) -> Records:
    """How often each shortcut, and each system, ranks the vulnerable twin above the secure one.

    `pairs` says how many pairs that is of, and whether they are a sample.
    """
    for name, result in release.slices.items():
        found = [("shortcut", each) for each in shortcut_picks(result.selection.everything)]
        found += [("system", each) for each in _picks_of_systems(result)]
        for kind, record in found:
            yield {"slice": name, "picker": record["picker"], "kind": kind} | record


def _scores_on(grader: Grader, answers: pd.DataFrame) -> RepeatScores:
    """Score the answers to the grader's rows, which are found by their ids."""
    runs = answers[["repeat"]].drop_duplicates().merge(grader.lines, how="cross")
    said = answers[["repeat", "finding_id", *ANSWER_COLUMNS]]
    lines = runs.merge(said, how="left", on=["repeat", "finding_id"])
    return grader.scores_of(grader.count_events(lines))


@framed
def memorization(release: Release) -> Records:
    """Each system's score on a slice minus its score on a minted copy in the same release."""
    for name, minted in release.slices.items():
        registration = minted.selection.slice.registration
        if not (registration and (original := release.slices.get(registration.minted_from or ""))):
            continue
        # Review may have corrected either slice since it was minted.
        first = first_ids(minted.selection.everything)
        latest = latest_ids(original.selection.everything)
        names = (row.finding_id for row in minted.selection.eligible)
        parents = {name: parent_id(first.get(name, name)) for name in names}
        parents = {name: latest.get(parent, parent) for name, parent in parents.items()}
        restated_ids = set(parents.values())
        rows = [row for row in original.selection.rows if row.finding_id in restated_ids]
        grader, metric = Grader(rows), original.primary_metric
        for system, answered in minted.systems.items():
            restated = answered.table.assign(finding_id=answered.table["finding_id"].map(parents))
            tables = restated, original.systems[system].table
            before, after = (_scores_on(grader, table) for table in tables)
            if gap := paired(before, after, grader.primary_metric(metric), {}).primary:
                yield {
                    "slice": name,
                    "system": system,
                    "metric": metric_title(gap.metric),
                    "original": gap.method,
                    "minted": gap.naive,
                    "gap": gap.delta,
                    "low": gap.low,
                    "high": gap.high,
                }
