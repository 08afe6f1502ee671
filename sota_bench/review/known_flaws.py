"""An unmatched finding that is a known flaw seen from another place adds that place to the flaw.

The place is saved as a decision in the slice's own review, whose `apply` puts it in the key.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import TYPE_CHECKING

from sota_bench.core.rows import BenchEntry
from sota_bench.review.adjudication import decided, in_force, settled
from sota_bench.review.log import Decision, Entry, Reviewer
from sota_bench.review.places import listed_places, suggestions
from sota_bench.review.state import State
from sota_bench.source.places import parse_place, places_of

if TYPE_CHECKING:
    from sota_bench.review.review import Review

_tree = attrgetter("repo", "commit_sha", "source", "vertical")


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


def known_flaws(key: "Review", finding: BenchEntry) -> dict[str, BenchEntry]:
    """The confirmed flaws of a finding's tree by their first ids, the nearest first.

    Decisions count whether or not they have been applied.
    """
    state, flaws = key._now(), {}
    own = (row for row in state.rows.values() if _tree(row) == _tree(finding))
    for name in (row.finding_id for row in sorted(own, key=lambda row: _distance(finding, row))):
        if (flaw := _as_decided(state, name)) and flaw.ground_truth == "vuln":
            flaws[state.stored.first.get(name, name)] = flaw
    return flaws


def first_id(key: "Review", finding: BenchEntry, given: str) -> str:
    """The first id of the known flaw that has this id now, or had it once."""
    stored = key._now().stored
    name = stored.first.get(stored.latest.get(given, given), given)
    if name not in known_flaws(key, finding):
        raise ValueError(f"this finding's tree has no confirmed flaw {given!r:.80}")
    return name


def _change_places(
    key: "Review", reviewer: Reviewer, flaw_id: str, changed: list[str], *, added_by: Entry | None
) -> None:
    """Decide a flaw again, with places added or else removed, and keep all else that was said."""
    name = (state := key._now()).stored.latest.get(flaw_id, flaw_id)
    if not (flaw := _as_decided(state, name)):
        return
    present, standing = listed_places(flaw), state.standing(name)
    places = [each for each in present if each not in changed] + (changed if added_by else [])
    if not places or set(places) == set(present):
        return
    own = next((each.decision for each in standing if each.reviewer == reviewer.name), None)
    parts = (own or Decision(label=flaw.ground_truth, reason="")).model_dump(exclude={"fixed_places"})
    others = (each for each in standing if each.reviewer != reviewer.name)
    settles = [each.id for each in others if each.decision and each.decision.places]
    entry = key._decision(reviewer, state, name, False, settles, **parts | {"places": places})
    key._save(reviewer, state, [entry.model_copy(update={"id": (added_by or entry).id})])


def _link(entries: Sequence[Entry]) -> tuple[str, list[str]] | None:
    """The flaw that the reviewers of a finding agree on, and the places that it gets."""
    agreed = settled(in_force(entries))
    return (agreed.same_as, agreed.places or []) if agreed and agreed.same_as else None


def follow(key: "Review", reviewer: Reviewer, entries: Sequence[Entry]) -> None:
    """Bring the known flaws in line with the last of the entries on one finding.

    The decision on the flaw takes that entry's id. An undo can then tell a place that was added
    for this finding from one that the flaw had anyway.
    """
    if (before := _link(entries[:-1])) == (after := _link(entries)):
        return
    written = {each.id for each in key._now().log}
    if before and written.intersection(each.id for each in entries):
        _change_places(key, reviewer, *before, added_by=None)
    if after:
        _change_places(key, reviewer, *after, added_by=entries[-1])
