"""The SAST Benchmark's cases as rows: the vulnerable commit, and its twin on the safe side."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

from tqdm.auto import tqdm

from sota_bench.core.records import sparse_row
from sota_bench.core.rows import BenchEntry
from sota_bench.findings import cwe_ids
from sota_bench.formats.case_files import AdvisoryCase, read_cases
from sota_bench.formats.imports import store_import
from sota_bench.storage.files import StrPath
from sota_bench.storage.git import FilesAt
from sota_bench.storage.repositories import Repositories, UnavailableError, is_same_commit

NAME = "sast-cases"
_CREDIT = "Cases in the format of the SAST Benchmark (anshumanbh/sast-benchmark)."


def vulnerable_row(case: AdvisoryCase) -> BenchEntry:
    advisory, flaw = case.advisory, case.expected_outcome.vulnerability_class
    vector = advisory.cvss.vector_string if advisory and advisory.cvss else None
    introduced = min(each.authored_at for each in case.timeline.introducing_commits)
    return sparse_row(
        finding_id=f"{case.id}-vuln",
        vertical="authz" if flaw in ("brokenauthz", "authbypass") else "other",
        repo=case.repository,
        commit_sha=case.timeline.vulnerable_head,
        file=next(iter(case.paths), ""),
        ground_truth="vuln",
        variant="vulnerable",
        cwe=list(cwe_ids(advisory.cwe_ids)) if advisory else [],
        expected_cvss_band=advisory.severity if advisory and not vector else None,
        expected_cvss_vector=vector,
        realized_outcome="published advisory",
        public_url=case.advisory_url,
        evidence_date=introduced.date().isoformat(),
        pair_id=case.id,
        group=case.repository,
        family=flaw,
        other_files=case.paths[1:],
    )


def safe_row(case: AdvisoryCase) -> BenchEntry:
    return replace(
        vulnerable_row(case),
        finding_id=f"{case.id}-safe",
        commit_sha=case.safe_commit,
        ground_truth="secure",
        variant="fix" if case.timeline.fix_commit else "baseline",
        expected_cvss_band=None,
        expected_cvss_vector=None,
    )


def is_pair(case: AdvisoryCase, trees: Sequence[FilesAt]) -> bool:
    """Where the safe side lacks the files, even a scanner that flags everything would clear it."""
    if is_same_commit(case.safe_commit, case.timeline.vulnerable_head):
        return False
    return not case.paths or any(all(path in tree for tree in trees) for path in case.paths)


def import_sast_cases(
    path: StrPath,
    workspace: StrPath = ".",
    repositories: Repositories | None = None,
    *,
    only: Sequence[str] = (),
) -> list[BenchEntry]:
    """Register the cases, or `only` those with these ids, as a slice. Return its rows.

    Whether a case has a twin depends on its source. If that cannot be fetched, it gets none.
    """
    repositories, rows = repositories or Repositories(), []
    unavailable: dict[str, str] = {}
    for case in tqdm(read_cases(path, only), "Finding twins", disable=None, leave=False):
        rows.append(vulnerable_row(case))
        if case.repository in unavailable:
            continue
        sides = (case.timeline.vulnerable_head, case.safe_commit)
        try:
            trees = [repositories.files(case.repository, each) for each in sides]
        except UnavailableError as error:
            unavailable[case.repository] = str(error)
        else:
            rows += [safe_row(case)] * is_pair(case, trees)
    description = "Real advisories at their vulnerable commits, with twins on the safe side."
    if unavailable:
        lacking = f"Cases of {', '.join(unavailable)} have no safe side"
        description += f" {lacking}, as their source was not available."
        reason = next(iter(unavailable.values()))
        warnings.warn(f"{lacking}, so their false positives go uncounted: {reason}", stacklevel=2)
    store_import(workspace, NAME, rows, description=description, credit=_CREDIT)
    return rows
