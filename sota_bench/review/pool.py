"""The findings that match no known flaw of an audit, pooled over all systems for review.

Findings in the same function or block become one row.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from sota_bench.core.capabilities import ListsFlaws
from sota_bench.core.digests import digest
from sota_bench.core.records import sparse_row
from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.core.units import DRAFT, is_draft, live_rows, scored_rows
from sota_bench.findings import Finding
from sota_bench.release.jobs import Work
from sota_bench.release.lineups import SEPARATOR
from sota_bench.release.selection import Selection
from sota_bench.runs.modules import importing_from
from sota_bench.slices.lineage import first_ids
from sota_bench.source.outline import outline
from sota_bench.source.places import Place, places_of
from sota_bench.systems.base import BaseSystem
from sota_bench.systems.recorded import RecordedSystem

#: How the id of a row for unmatched findings starts.
PREFIX = "unmatched-"


class Pool(NamedTuple):
    """A row for each location by its id, and a line for each finding, for `measure.noise`."""

    rows: dict[str, BenchEntry]
    lines: pd.DataFrame


def _answers(system: BaseSystem, selection: Selection, work: Work) -> Sequence[Mapping[str, Any]]:
    """The stored answers of each of its runs."""
    with importing_from(work.workspace), warnings.catch_warnings(action="ignore"):
        if isinstance(system, RecordedSystem):
            return system.recorded(selection.everything, work.setup(selection, system))
        return [run.answers(run.job.read()) for run in work.repeats(system, selection)]


def _before_review(rows: Sequence[BenchEntry]) -> list[BenchEntry]:
    """The scored rows with their first locations. A promoted finding had none."""
    first, by_id = first_ids(rows), {row.finding_id: row for row in rows}
    pairs = ((row, by_id[first.get(row.finding_id, row.finding_id)]) for row in scored_rows(rows))
    return [
        replace(row, places=[] if old.finding_id.startswith(PREFIX) else old.places)
        for row, old in pairs
    ]


def _findings(
    selection: Selection, work: Work
) -> Iterator[tuple[dict[str, Any], BenchEntry, Finding]]:
    """Each unmatched finding with its line of the pool, and a row of its tree.

    A finding stays in the pool when a review adds its location to a known flaw. Otherwise the
    sample would lose such findings while the rest kept theirs, and the estimate would be too low.
    """
    if not isinstance(task := selection.task, ListsFlaws):
        raise ValueError(f"{selection.slice.name} is no audit, so it has no unmatched findings")
    flaws, originals = scored_rows(selection.everything), _before_review(selection.everything)
    eligible = {row.finding_id for row in selection.eligible}
    trees = {selection.targets[row.finding_id].target_id for row in selection.rows}
    asked = {name for name in eligible if selection.targets[name].target_id in trees}
    for system in selection.systems:
        setup = work.setup(selection, system)
        for repeat, run in enumerate(_answers(system, selection, work), 1):
            given = {k: v for k, v in run.items() if k in asked and not isinstance(v, Prediction)}
            now = list(task.unmatched(flaws, given, setup))
            before = task.unmatched(originals, given, setup) if originals != flaws else ()
            line = {"system": system.name, "repeat": repeat}
            yield from ((line | {"in_key": False}, row, each) for row, each in now)
            still = {(row.finding_id, each) for row, each in now}
            for row, each in before:
                if (row.finding_id, each) not in still:
                    yield line | {"in_key": True}, row, each


def _place(finding: Finding, files: Mapping[str, str]) -> Place | None:
    """The function or block that it points at, if the tree has its line."""
    path, line = finding.path or "", finding.middle or 0
    if path not in files or not 0 < line <= (code := outline(path, files[path])).whole.last:
        return None
    return Place(path, *code.around(line)[:2])


def _id(tree: BenchEntry, place: Place) -> str:
    return PREFIX + digest([tree.repo, tree.commit_sha, tree.source, tree.vertical, place])[:12]


def _without_names(text: str, systems: Sequence[BaseSystem]) -> str:
    names = {part for system in systems for part in system.name.split(SEPARATOR)}
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{pattern})(?!\w)", "[name]", text, flags=re.IGNORECASE)


def _row(
    tree: BenchEntry, place: Place, found: Sequence[Finding], systems: Sequence[BaseSystem]
) -> BenchEntry:
    """The row that a reviewer sees. It does not reveal which system reported the findings."""
    said = sorted({(each.line, _without_names(each.message, systems)) for each in found})
    return sparse_row(
        **{name: getattr(tree, name) for name in ("task", "vertical", "repo", "commit_sha")},
        **{name: getattr(tree, name) for name in ("source", "group", "split")},
        finding_id=_id(tree, place),
        ground_truth="undecidable",
        verified_state=DRAFT,
        file=place.path,
        line=place.first,
        end_line=place.last,
        places=[str(place)],
        cwe=sorted({cwe for each in found for cwe in each.cwes[:1]}),
        # Not in `fp_killer` or `notes`, which the leak check looks for: a scanner's message is
        # also in its rules, and any text may name a public advisory.
        realized_outcome="\n".join(f"Line {line}: {text or 'no message'}" for line, text in said),
    )


def pooled(selection: Selection, work: Work) -> Pool:
    """The unmatched findings of the stored runs. No system is called."""
    drafts = list(filter(is_draft, live_rows(selection.everything)))
    trees, found, lines = {}, defaultdict(list), []
    for line, row, finding in _findings(selection, work):
        own = (each for each in drafts if each.commit_sha == row.commit_sha)
        if any(place.holds(finding) for each in own for place in places_of(each)):
            continue  # a published flaw, which the slice's own review offers
        if (tree := row.finding_id) not in trees:
            trees[tree] = row, row.source or work.setup(selection).files(row.repo, row.commit_sha)
        if place := _place(finding, trees[tree][1]):
            found[tree, place].append(finding)
        lines.append(line | {"place": place and _id(row, place)})
    rows = (_row(trees[tree][0], at, each, selection.systems) for (tree, at), each in found.items())
    columns = ["system", "repeat", "place", "in_key"]
    return Pool({row.finding_id: row for row in rows}, pd.DataFrame(lines, columns=columns))
