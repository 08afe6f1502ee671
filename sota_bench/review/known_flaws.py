"""An unmatched finding may be a known flaw at another location, which the flaw then gets.

The location is saved as a decision in the slice's own review, and `apply` adds it to the row.
"""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

from sota_bench.core.rows import BenchEntry
from sota_bench.review.adjudication import in_force, settled
from sota_bench.review.locations import listed_places, suggestions
from sota_bench.review.log import Entry
from sota_bench.review.state import State
from sota_bench.source.places import parse_place, places_of

_tree = attrgetter("repo", "commit_sha", "source", "vertical")


#: A known flaw's id, the parts of a decision on it, and the id that this decision's entry takes.
Change = tuple[str, dict[str, Any], str | None]


def _distance(finding: BenchEntry, flaw: BenchEntry) -> int:
    """0 in one of the flaw's own or suggested locations, 1 in the file of one, and 2 elsewhere."""
    suggested = (parse_place(each.value) for each in suggestions(flaw) if each.part == "places")
    near = [each for each in (*places_of(flaw), *suggested) if each.path == finding.file]
    return 2 - bool(near) - any(each.first <= finding.line <= each.last for each in near)


def known_flaws(state: State, finding: BenchEntry) -> dict[str, BenchEntry]:
    """The confirmed flaws of a finding's tree by their first ids, the nearest first.

    Decisions count whether or not they have been applied.
    """
    flaws = {}
    own = (row for row in state.rows.values() if _tree(row) == _tree(finding))
    for name in (row.finding_id for row in sorted(own, key=lambda row: _distance(finding, row))):
        if (flaw := state.decided(name)) and flaw.ground_truth == "vuln":
            flaws[state.stored.first.get(name, name)] = flaw
    return flaws


def first_id(state: State, finding: BenchEntry, given: str) -> str:
    """The first id of the known flaw that has this id now, or had it once."""
    name = state.stored.first.get(state.stored.latest.get(given, given), given)
    if name not in known_flaws(state, finding):
        raise ValueError(f"this finding's tree has no confirmed flaw {given!r:.80}")
    return name


def _with_places(
    state: State, reviewer: str, flaw_id: str, changed: list[str], added_by: str | None
) -> Iterator[Change]:
    """A flaw's decision with locations added or else removed. It keeps all else that was said.

    A decision that adds them takes the id of the finding's entry, `added_by`. An undo can then
    distinguish them from locations that the flaw had anyway.
    """
    if not (flaw := state.decided(name := state.stored.latest.get(flaw_id, flaw_id))):
        return
    present, entries = listed_places(flaw), state.in_force(name)
    places = [each for each in present if each not in changed] + (changed if added_by else [])
    if places and set(places) != set(present):
        own = next((each.decision for each in entries if each.reviewer == reviewer), None)
        parts = own.model_dump(exclude={"fixed_places"}) if own else {"label": flaw.ground_truth}
        others = (each for each in entries if each.reviewer != reviewer)
        settles = [each.id for each in others if each.decision and each.decision.places]
        yield name, parts | {"places": places, "settles": settles}, added_by


def _link(entries: Sequence[Entry]) -> tuple[str, list[str]] | None:
    """The flaw that the reviewers of a finding agree on, and the locations that it gets."""
    agreed = settled(in_force(entries))
    return (agreed.same_as, agreed.places or []) if agreed and agreed.same_as else None


def changes(state: State, entries: Sequence[Entry]) -> Iterator[Change]:
    """What the last of the entries on one finding changes. Save each before taking the next."""
    last, before, after = entries[-1], _link(entries[:-1]), _link(entries)
    was_added = not {each.id for each in entries}.isdisjoint(each.id for each in state.log)
    if before and before != after and was_added:
        yield from _with_places(state, last.reviewer, *before, added_by=None)
    if after and before != after:
        yield from _with_places(state, last.reviewer, *after, added_by=last.id)
