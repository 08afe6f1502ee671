"""What the decisions on one row come to, and the row that they make."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sota_bench.core.capabilities import ListsFlaws
from sota_bench.core.rows import BenchEntry
from sota_bench.core.task import find_task
from sota_bench.cvss import severity_band, vector_score
from sota_bench.review.locations import listed_places
from sota_bench.review.log import Decision, Entry
from sota_bench.source.places import Place, places_of

_PARTS = ("label", "cwe", "owasp", "vector", "places", "same_as")


def not_undone(entries: Sequence[Entry]) -> list[Entry]:
    undone = {each.undoes for each in entries}
    return [each for each in entries if each.decision and each.id not in undone]


def in_force(entries: Sequence[Entry]) -> list[Entry]:
    """Each reviewer's last decision, unless an adjudicator has overruled it."""
    latest: dict[str, Entry] = {}
    for each in not_undone(entries):
        latest = {name: said for name, said in latest.items() if said.id not in each.settles}
        if each.reviewer in latest or not each.is_note:
            latest[each.reviewer] = each
    return list(latest.values())


def undisputed_parts(entries: Sequence[Entry]) -> dict[str, Any]:
    """Each part on which no two decisions conflict. It is None if none of them gives it."""
    agreed = {}
    for part in _PARTS:
        said = [value for each in entries if (value := getattr(each.decision, part)) is not None]
        if len({frozenset(each) if isinstance(each, list) else each for each in said}) <= 1:
            agreed[part] = said[0] if said else None
    return agreed


def settled(entries: Sequence[Entry]) -> Decision | None:
    """What they agree on. None if there is no decision, or two of them conflict."""
    if not entries or len(agreed := undisputed_parts(entries)) < len(_PARTS):
        return None
    fixed = (each.decision.fixed_places for each in entries if each.decision)
    return Decision.model_construct(
        **agreed, fixed_places=next((each for each in fixed if each is not None), None)
    )


def is_note(new: Decision, own: Entry | None, entries: Sequence[Entry]) -> bool:
    """Whether an overruled reviewer gives another reason, and disputes nothing new."""
    if not (own and own.decision) or own in entries or own.decision.reason == new.reason:
        return False
    known = [each.decision for each in (own, *entries)]
    return new.label == own.decision.label and all(
        getattr(new, part) in (None, *(getattr(each, part) for each in known)) for part in _PARTS
    )


def _unless_alike(said: list[str] | None, present: list[str]) -> list[str]:
    return present if said is None or set(said) == set(present) else said


def _relocated(row: BenchEntry, places: list[str], fixed_places: list[str] | None) -> BenchEntry:
    """The row at new locations. Pages name it by `file` and `line`, so those stay within one."""
    # Locations that were not followed to the fixed commit could not be scored there.
    fixed_commit = None if fixed_places is None else row.fixed_commit
    row = replace(row, places=places, fixed_commit=fixed_commit, fixed_places=fixed_places)
    own, kept = Place(row.file, row.line, row.end_line or row.line), places_of(row)
    new = next(filter(own.overlaps, kept), kept[0])
    if own.path == new.path and new.first <= own.first and own.last <= new.last:
        return row
    return replace(row, file=new.path, line=new.first, end_line=new.last)


def decided(row: BenchEntry, decision: Decision) -> BenchEntry:
    """The row as a decision leaves it."""
    is_cleared = decision.label == "secure" != row.ground_truth
    if is_cleared and isinstance(find_task(row.task), ListsFlaws):
        # As a secure row it would compete for findings with the flaws that share its locations.
        decision = decision.model_copy(update={"label": "oos"})
    vector, band = row.expected_cvss_vector, row.expected_cvss_band
    if decision.label != row.ground_truth and decision.label == "secure":
        vector, band = None, "none"
    elif decision.label != row.ground_truth and band == "none":
        vector = band = None  # a new flaw's severity is unknown until somebody rates it
    if decision.vector not in (None, vector) and decision.label != "secure":
        vector, band = decision.vector, severity_band(vector_score(decision.vector))
    if decision.places and set(decision.places) != set(listed_places(row)):
        row = _relocated(row, decision.places, decision.fixed_places)
    return replace(
        row,
        ground_truth=decision.label,
        cwe=_unless_alike(decision.cwe, row.cwe),
        owasp_labels=_unless_alike(decision.owasp, row.owasp_labels),
        expected_cvss_vector=vector,
        expected_cvss_band=band,
    )
