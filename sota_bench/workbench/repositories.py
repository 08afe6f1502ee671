"""A release's audits of whole trees, as DataFrames."""

from collections.abc import Iterator

from sota_bench.core.units import scored_rows
from sota_bench.release.results import Release, SliceResult
from sota_bench.slices.lineage import first_ids
from sota_bench.tasks.audit.task import AuditTask, trees_of
from sota_bench.workbench.frames import Records, framed


def _audits(release: Release) -> Iterator[tuple[str, SliceResult, AuditTask]]:
    for name, result in release.slices.items():
        if isinstance(task := result.selection.task, AuditTask):
            yield name, result, task


@framed
def flaws(release: Release) -> Records:
    """Whether each run of each system found each flaw of the headline trees.

    Unlike the table of answers, this has the flaws that do not count, such as older ones. A flaw
    has the id that it had before any review. A tool that several models share stands once.
    """
    for name, result, task in _audits(release):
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
                    **{"slice": name, "system": system, "repeat": repeat, "cap": task.cap},
                    "flaw": first.get(row.finding_id, row.finding_id),
                    **{"repo": row.repo, "file": row.file, "cwe": ", ".join(row.cwe)},
                    "public": row.evidence_date,
                    "counts": row.finding_id in counted,
                    "found": row.finding_id in found,
                }


@framed
def with_and_without_recalled(release: Release) -> Records:
    """Each system's recall on the flaws that count, and with those that the model recalled."""
    for name, result, _ in _audits(release):
        for system, each in result.systems.items():
            if each.with_recalled:
                for which, scores in (
                    ("Those that count", each.scores),
                    ("All", each.with_recalled),
                ):
                    found = {"n_flaws": scores.mean["n_flaws"], "recall": scores.mean["recall"]}
                    yield {"slice": name, "system": system, "which_flaws": which} | found
