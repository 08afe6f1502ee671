"""Places that may belong to a drafted flaw. They count only once a reviewer accepts them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from sota_bench.formats.history.flaws import Flaw
from sota_bench.formats.history.placing import Found, Tree, places
from sota_bench.source.callers import CallGraph
from sota_bench.source.files import is_own_code, own_code
from sota_bench.source.places import Place
from sota_bench.storage.git import FilesAt, git

#: Of each kind, for one draft. A reviewer has to read them all.
_MOST = 5


def _code_at_hand(files: FilesAt) -> dict[str, str]:
    """A clone may lack its largest files, and suggestions can do without those."""
    listing = ("rev-list", "--objects", "--no-walk", "--missing=print", files.commit, "--")
    lacking = set(re.findall(r"^\?(\w+)", git(files.folder, *listing).decode("latin-1"), re.M))
    paths = [p for p, blob in files.blob_ids.items() if is_own_code(p) and blob not in lacking]
    return own_code(dict(zip(paths, files.read_all(paths), strict=True)))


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
    graph, extras = CallGraph(_code_at_hand(tree.files)), {}
    for flaw, found in present.items():
        taken = places(found)
        entries = graph.entry_points(taken.copy())
        doubtful = ((p, edit.doubt) for *_, edit, some in tree.doubtful(flaw) for p in some)
        both = chain(_apart(entries, taken), _apart(doubtful, taken))
        listed = [{"place": str(place), "reason": reason} for place, reason in both]
        extras[flaw] = {"suggested_places": listed} if listed else {}
    return extras
