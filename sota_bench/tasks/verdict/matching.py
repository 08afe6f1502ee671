"""The one rule by which findings flag a row, be it the vulnerable twin or the secure one."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from sota_bench.core.cwe import SAST_CLASSES, any_related
from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.core.severity import BAND_SCORES
from sota_bench.core.task import Context
from sota_bench.core.units import Unit, is_pair
from sota_bench.findings import Finding, cwe_ids
from sota_bench.grading import units_of
from sota_bench.source.places import Place, lies_in, why_missed
from sota_bench.source.remarks import nearest_miss
from sota_bench.tasks.trees import Listing, listings, paths_in, remarks_on, resolved, tree_of
from sota_bench.tasks.verdict.places import files_of, own_places, places_of_fixes


def in_files(row: BenchEntry, findings: Sequence[Finding]) -> list[Finding]:
    """The findings in the row's files. A row that names no file is about the whole tree."""
    paths = set(files_of(row))
    return [each for each in findings if each.path in paths or not paths]


def _is_of_class(finding: Finding, row: BenchEntry) -> bool:
    if row.other_files is not None and row.family in SAST_CLASSES:
        # Some advisories' own CWEs are not in the table of their class.
        return not SAST_CLASSES[row.family].union(cwe_ids(row.cwe)).isdisjoint(finding.cwes)
    return any_related(finding.cwes, row.cwe)


def highest_band(findings: Sequence[Finding]) -> str | None:
    bands = (each.severity for each in findings if each.severity in BAND_SCORES)
    return max(bands, key=BAND_SCORES.__getitem__, default=None)


def _at(places: Sequence[Place], findings: Sequence[Finding]) -> list[Finding]:
    return [each for each in findings if not places or lies_in(each, places)]


def row_prediction(
    row: BenchEntry,
    findings: Sequence[Finding],
    places: Sequence[Place] | None = None,
    on_twin: Collection[Finding] = (),
) -> Prediction:
    """Flag the row if any finding in its tree is at one of its locations and of its class.

    `on_twin` are the findings at its twin's locations. An identical finding counts here too.
    """
    there = _at(places or own_places(row), findings) + [f for f in findings if f in on_twin]
    matching = [each for each in there if _is_of_class(each, row)]
    shown = {*in_files(row, findings), *matching}
    has_lines = row.places or (row.file and row.line > 0)
    passed_on = tuple(each for each in findings if each in shown) if has_lines else None
    label = "vuln" if matching else "secure"
    return Prediction(row.finding_id, label, None, highest_band(matching), findings=passed_on)


def _on_unit(
    unit: Unit,
    answers: Mapping[str, Sequence[Finding]],
    of_fixes: Mapping[str, list[Place] | None],
    listed: Mapping[str, Listing],
    counted: set[Hashable],
) -> Iterator[Prediction]:
    names = [row.finding_id for row in unit if row.finding_id in answers]
    rows = {row.finding_id: row for row in unit}
    places = {name: of_fixes.get(name) or own_places(rows[name]) for name in names}
    known = {place.path for own in places.values() for place in own}
    found = {name: resolved(answers[name], listed.get(name), known) for name in names}
    twins = dict(zip(names, reversed(names), strict=True)) if names[1:] and is_pair(unit) else {}
    for name, other in twins.items():
        if name in listed and other in listed:
            found[name] = listed[name].files.resolved(found[name], listed[other].files)
    for name in names:
        row, findings, twin = rows[name], found[name], twins.get(name)
        on_twin = set(_at(places[twin], found[twin])) if twin else ()
        answer = row_prediction(row, findings, places[name], on_twin)
        remarks: dict[str, int] = {}
        if (tree := tree_of(row)) not in counted:  # rows that share a tree share its scan
            counted.add(tree)
            remarks |= getattr(answers[name], "remarks", {})
            remarks |= remarks_on(findings, listed.get(name), known)
        if row.ground_truth == "vuln" and of_fixes.get(name, ()) is None:
            remarks["own_lines"] = 1
        if (row.ground_truth, answer.predicted_label) == ("vuln", "secure"):
            causes = (why_missed(each, places[name], _is_of_class(each, row)) for each in findings)
            remarks |= nearest_miss(causes)
            remarks |= listed[name].remark_on(own_places(row)) if name in listed else {}
        yield replace(answer, remarks=remarks)


def scan_predictions(
    rows: Sequence[BenchEntry], answers: Mapping[str, Sequence[Finding]], context: Context
) -> list[Prediction]:
    """Grade a scanner. `answers` has, by row, all its findings in the row's tree."""
    units, counted = units_of(rows), set[Hashable]()
    with_findings = [unit for unit in units if any(answers.get(row.finding_id) for row in unit)]
    of_fixes = places_of_fixes(with_findings, units, context)
    wanted = (
        (row, paths_in(findings) | {place.path for place in own_places(row)})
        for row in rows
        if (findings := answers.get(row.finding_id))
    )
    listed = listings(wanted, context)
    return [each for unit in units for each in _on_unit(unit, answers, of_fixes, listed, counted)]
