"""A scan of a tree as the answer to its rows, whether we ran the scanner or were given its file."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from sota_bench.core.capabilities import TakesScanners
from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import Target, id_of
from sota_bench.findings import finding_from
from sota_bench.formats.cwe_map import CweMap, with_cwes
from sota_bench.formats.scanner_output import warn_if_no_cwe, warn_of_remarks
from sota_bench.source.remarks import Reported
from sota_bench.storage.repositories import repo_key


def tree_target(row: BenchEntry, baseline: str | None = None) -> Target:
    """The row's whole tree. Rows that share a tree get the same target."""
    if row.source:
        seen: dict[str, Any] = {"files": dict(sorted(row.source.items()))}
        return Target(id_of(seen), seen)
    if not row.commit_sha:
        raise ValueError(f"{row.finding_id} has no source or commit to show to a scanner")
    seen = {"repo": row.repo, "commit": row.commit_sha}
    seen |= {"baseline": baseline} if baseline else {}
    return Target(id_of(seen | {"repo": repo_key(row.repo)}), seen)


def answers_by_row(
    scans: Iterable[tuple[Sequence[BenchEntry], Mapping[str, Any]]],
    task: TakesScanners,
    cwe_map: CweMap,
    where: str,
) -> dict[str, Any]:
    """What the task reads of each scan, and a warning for all that the scanner remarked.

    Each scan is a result of `Scan.to_dict`, and comes with the rows of its tree.
    """
    answers, found = dict[str, Any](), []
    counts, examples = Counter[str](), dict[str, str]()
    for rows, scan in scans:
        found.append(findings := with_cwes(map(finding_from, scan.get("findings", ())), cwe_map))
        remarks = Counter(scan.get("remarks", {}), no_cwe=sum(not each.cwes for each in findings))
        reported = Reported(findings, dict(+remarks))
        answers |= {row.finding_id: task.read_findings(row, reported) for row in rows}
        counts, examples = counts + remarks, scan.get("examples", {}) | examples
    warn_of_remarks(counts, examples, where)
    warn_if_no_cwe(list(chain(*found)), where)
    return answers
