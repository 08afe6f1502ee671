"""An unmatched finding may be a known flaw at another location, which the flaw then gets.

The location is saved as a decision in the slice's own review, and `apply` adds it to the row.
"""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from sota_bench.core.rows import BenchEntry
from sota_bench.review.adjudication import decided, in_force, settled
from sota_bench.review.log import Entry
from sota_bench.review.places import listed_places, suggestions
from sota_bench.review.state import State
from sota_bench.source.places import parse_place, places_of

_tree = attrgetter("repo", "commit_sha", "source", "vertical")


class Change(NamedTuple):
    """A decision on a known flaw, which follows from one on a finding."""

    flaw: str
    parts: dict[str, Any]
    settles: list[str]
    #: The id of the finding's entry, which a decision that adds its place takes too. An undo can
    #: then tell that place from one that the flaw had anyway.
    id: str | None


def _distance(finding: BenchEntry, flaw: BenchEntry) -> int:
    """0 in one of the flaw's own or suggested places, 1 in the file of one, and 2 elsewhere."""
    suggested = (parse_place(each.value) for each in suggestions(flaw) if each.part == "places")
    near = [each for each in (*places_of(flaw), *suggested) if each.path == finding.file]
    return 2 - bool(near) - any(each.first <= finding.line <= each.last for each in near)


def _as_decided(state: State, name: str) -> BenchEntry | None:
    """A row as its decisions would leave it, unless it is disputed or gone."""
    if name not in state.rows or state.is_disputed(name):
        return None
    agreed = settled(state.standing(name))
    return decided(state.rows[name], agreed) if agreed else state.rows[name]


def known_flaws(state: State, finding: BenchEntry) -> dict[str, BenchEntry]:
    """The confirmed flaws of a finding's tree by their first ids, the nearest first.

    Decisions count whether or not they have been applied.
    """
    flaws = {}
    own = (row for row in state.rows.values() if _tree(row) == _tree(finding))
    for name in (row.finding_id for row in sorted(own, key=lambda row: _distance(finding, row))):
        if (flaw := _as_decided(state, name)) and flaw.ground_truth == "vuln":
            flaws[state.stored.first.get(name, name)] = flaw
    return flaws


def first_id(key: State, finding: BenchEntry, given: str) -> str:
    """The first id of the known flaw that has this id now, or had it once."""
    name = key.stored.first.get(key.stored.latest.get(given, given), given)
    if name not in known_flaws(key, finding):
        raise ValueError(f"this finding's tree has no confirmed flaw {given!r:.80}")
    return name


def _with_places(
    key: State, reviewer: str, flaw_id: str, changed: list[str], added_by: str | None
) -> Iterator[Change]:
    """A flaw's decision with places added or else removed. It keeps all else that was said."""
    if not (flaw := _as_decided(key, name := key.stored.latest.get(flaw_id, flaw_id))):
        return
    present, standing = listed_places(flaw), key.standing(name)
    places = [each for each in present if each not in changed] + (changed if added_by else [])
    if places and set(places) != set(present):
        own = next((each.decision for each in standing if each.reviewer == reviewer), None)
        parts = own.model_dump(exclude={"fixed_places"}) if own else {"label": flaw.ground_truth}
        others = (each for each in standing if each.reviewer != reviewer)
        settles = [each.id for each in others if each.decision and each.decision.places]
        yield Change(name, parts | {"places": places}, settles, added_by)


def _link(entries: Sequence[Entry]) -> tuple[str, list[str]] | None:
    """The flaw that the reviewers of a finding agree on, and the places that it gets."""
    agreed = settled(in_force(entries))
    return (agreed.same_as, agreed.places or []) if agreed and agreed.same_as else None


def changes(key: State, entries: Sequence[Entry]) -> Iterator[Change]:
    """What the last of the entries on one finding changes. Save each before taking the next."""
    last, before, after = entries[-1], _link(entries[:-1]), _link(entries)
    was_added = not {each.id for each in entries}.isdisjoint(each.id for each in key.log)
    if before and before != after and was_added:
        yield from _with_places(key, last.reviewer, *before, added_by=None)
    if after and before != after:
        yield from _with_places(key, last.reviewer, *after, added_by=last.id)
