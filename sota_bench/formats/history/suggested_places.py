"""Places that may belong to a drafted flaw. They count only once a reviewer accepts them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from sota_bench.formats.history.flaws import Flaw
from sota_bench.formats.history.placing import Found, Tree, places
from sota_bench.source.callers import CallGraph
from sota_bench.source.files import own_code
from sota_bench.source.places import Place

#: Of each kind, for one draft. A reviewer has to read them all.
_MOST = 5


def _apart(
    suggested: Iterator[tuple[Place, str]], taken: list[Place]
) -> Iterator[tuple[Place, str]]:
    """The first few that overlap no place so far."""
    most = len(taken) + _MOST
    for place, reason in suggested:
        if not any(map(place.overlaps, taken)):
            taken.append(place)
            yield place, reason
        if len(taken) == most:
            return


def suggested_places(
    tree: Tree, present: Mapping[Flaw, Sequence[Found]]
) -> dict[Flaw, dict[str, Any]]:
    """For each draft's `extra`, the entry points that reach it and its fix's doubtful changes."""
    graph, extras = CallGraph(own_code(tree.files)), {}
    for flaw, found in present.items():
        taken = places(found)
        entries = graph.entry_points(taken.copy())
        doubtful = ((p, edit.doubt) for *_, edit, some in tree.doubtful(flaw) for p in some)
        both = chain(_apart(entries, taken), _apart(doubtful, taken))
        listed = [{"place": str(place), "reason": reason} for place, reason in both]
        extras[flaw] = {"suggested_places": listed} if listed else {}
    return extras
