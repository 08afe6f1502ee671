"""An audit's noise and price, for the page that helps to choose a system.

Each function is about the release's primary slice, so give it `release.only(NAME)` for another.
Nothing here has the file or the text of an unmatched finding.
"""

import warnings

import pandas as pd

from sota_bench.measure import noise
from sota_bench.release.costs import cost_per_flaw
from sota_bench.release.results import Release
from sota_bench.review.unmatched import UnmatchedReview, decisions_folder
from sota_bench.storage.registry import is_shipped
from sota_bench.tasks.audit.task import AuditTask

#: Chooses the lines of the table of answers that are about a flaw that counts.
FLAWS = "headline and ground_truth == 'vuln'"


def is_own_audit(release: Release) -> bool:
    """Whether the slice is an audit that the user has made. The page then opens the report."""
    selection = release.slices[release.primary[0]].selection
    return isinstance(selection.task, AuditTask) and not is_shipped(selection.slice.path)


def replaces_summary(release: Release) -> bool:
    """Whether the page stands in for the report's usual opening, which then has nothing to add."""
    return is_own_audit(release) and len(release.slices) == 1


def pool(release: Release) -> pd.DataFrame:
    """The unmatched findings and their labels. Before any review, no run is read for it."""
    audit = release.slices[release.primary[0]].selection.slice
    if any(decisions_folder(release.workspace, audit.name).glob("*.jsonl")):
        try:
            return UnmatchedReview(audit.path, release.workspace, release.settings).labelled_pool()
        except ValueError as error:
            warnings.warn(f"the review of unmatched findings is not used: {error}", stacklevel=2)
    return pd.DataFrame(columns=list(noise.POOL_COLUMNS)).astype(noise.POOL_COLUMNS)


def precision(release: Release, labelled: pd.DataFrame) -> pd.DataFrame:
    """`measure.noise.precision`, given the release's `pool`.

    `not_counted` are a run's other findings: past the cap, of another class, or repeated.
    """
    result, reported = release.slices[release.primary[0]], {}
    for system, answered in result.systems.items():
        remarks = answered.table.query(FLAWS)["remarks"].dropna()
        reported[system] = sum(each.get("findings", 0) for each in remarks) / answered.repeats
    found = noise.precision(result.answers.query(FLAWS), labelled)
    return found.assign(not_counted=(pd.Series(reported) - found["findings"]).clip(lower=0))


def prices(release: Release) -> pd.DataFrame:
    """Each system's recall, and what its mean run took, in all and for each known flaw found."""
    result = release.slices[release.primary[0]]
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


def noise_and_price(release: Release) -> pd.DataFrame:
    """The page's numbers for tables/, if it opens the report."""
    if not is_own_audit(release):
        return pd.DataFrame()
    return precision(release, pool(release)).join(prices(release)).reset_index()
