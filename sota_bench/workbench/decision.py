"""The tables of the page that helps to choose a system for an audit.

Each function is about the release's primary slice, so give it `release.only(NAME)` for another.
Nothing here has the file or the text of an unmatched finding.
"""

import warnings

import pandas as pd

from sota_bench.core.units import scored_rows
from sota_bench.measure import noise
from sota_bench.release.costs import cost_per_flaw
from sota_bench.release.results import Release
from sota_bench.review.unmatched import UnmatchedReview, decisions_folder
from sota_bench.slices.lineage import first_ids
from sota_bench.storage.registry import is_shipped
from sota_bench.tasks.audit.task import AuditTask, trees_of
from sota_bench.workbench.frames import Records, framed, primary_slice

#: Chooses the lines of the table of answers that are about a flaw that counts.
FLAWS = "headline and ground_truth == 'vuln'"


def is_own_audit(release: Release) -> bool:
    """Whether the slice is an audit that the user has made. The page then opens the report."""
    selection = primary_slice(release).selection
    return isinstance(selection.task, AuditTask) and not is_shipped(selection.slice.path)


def replaces_summary(release: Release) -> bool:
    """Whether the page replaces the report's usual opening, which then has nothing to add."""
    return is_own_audit(release) and len(release.slices) == 1


@framed
def flaws(release: Release) -> Records:
    """Whether each run of each system found each flaw in the trees that are scored.

    Unlike the table of answers, this has the flaws that do not count, such as older ones. A flaw
    has the id that it had before any review. A tool that several models share is listed once.
    """
    result = primary_slice(release)
    counted = {row.finding_id for row in result.selection.rows}
    trees = trees_of(scored_rows(result.selection.everything))
    rows = [row for tree in trees if any(r.finding_id in counted for r in tree) for row in tree]
    first = first_ids(result.selection.everything)
    shared = (each.name for each in result.selection.systems if each.per_model is False)
    names = result.answers["system"].replace({k: result.own_name(k) for k in shared})
    for (system, repeat), run in result.answers.groupby([names, "repeat"], sort=False):
        found = set(run["finding_id"][run["predicted_label"] == "vuln"])
        found.update(*(each.get("left_out_found", ()) for each in run["value"].dropna()))
        for row in (row for row in rows if row.ground_truth == "vuln"):
            yield {
                "system": system,
                "repeat": repeat,
                "flaw": first.get(row.finding_id, row.finding_id),
                "file": row.file,
                "class": ", ".join(row.cwe),
                "public": row.evidence_date,
                "counts": row.finding_id in counted,
                "found": row.finding_id in found,
            }


def pool(release: Release) -> pd.DataFrame:
    """The unmatched findings and their labels. Before any review, no run is read for it."""
    audit = primary_slice(release).selection.slice
    if any(decisions_folder(release.workspace, audit.name).glob("*.jsonl")):
        try:
            return UnmatchedReview(audit.path, release.workspace, release.settings).labelled_pool()
        except ValueError as error:
            warnings.warn(f"the review of unmatched findings is not used: {error}", stacklevel=2)
    return pd.DataFrame(columns=list(noise.POOL_COLUMNS)).astype(noise.POOL_COLUMNS)


def precision(release: Release, labelled: pd.DataFrame) -> pd.DataFrame:
    """`measure.noise.precision`, given the release's `pool`.

    `not_counted` are a run's other findings: past the limit, of another class, or repeated.
    """
    result, reported = primary_slice(release), {}
    for system, answered in result.systems.items():
        remarks = answered.table.query(FLAWS)["remarks"].dropna()
        reported[system] = sum(each.get("findings", 0) for each in remarks) / answered.repeats
    found = noise.precision(result.answers.query(FLAWS), labelled)
    return found.assign(not_counted=(pd.Series(reported) - found["findings"]).clip(lower=0))


def prices(release: Release) -> pd.DataFrame:
    """Each system's recall, and what its mean run took, in all and for each known flaw found."""
    result = primary_slice(release)
    lines = {
        system: {
            "recall": answered.scores.mean["recall"],
            "cost": result.costs.get(system),
            "cost_per_flaw": cost_per_flaw(result, system),
            "seconds": answered.origin.spending and answered.origin.spending.seconds,
        }
        for system, answered in result.systems.items()
    }
    return pd.DataFrame.from_dict(lines, orient="index", dtype=float).rename_axis("system")
