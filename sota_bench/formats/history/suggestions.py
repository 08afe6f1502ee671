"""CWEs and locations that may belong to a draft. They count only once a reviewer accepts them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from sota_bench.core.flaw_classes import suggested_cwe
from sota_bench.findings import cwe_ids
from sota_bench.formats.history.advisories import Advisory, Words
from sota_bench.formats.history.flaws import Flaw
from sota_bench.formats.history.placing import Tree
from sota_bench.source.callers import CallGraph
from sota_bench.source.files import is_own_code, own_code
from sota_bench.source.places import Place
from sota_bench.storage.commits import History
from sota_bench.storage.git import FilesAt, git

#: For one draft, since a reviewer has to read them all.
_MOST_SUGGESTIONS = 10
#: Where more locations than this are equally likely, each is seldom right, so none is suggested.
_FEW = 5


def cwe_suggestion(history: History, advisory: Advisory) -> dict[str, Any]:
    """A draft's `suggested_cwe` and `suggested_cwe_from`. A stated CWE is never contradicted."""
    commits = [history.commits[sha] for sha in advisory.commits]
    subjects = [Words(f"commit {each.sha:.10}", each.subject) for each in commits]
    # Bodies come last, since they also speak of other things.
    bodies = [Words(f"commit {each.sha:.10}", each.message) for each in commits]
    for texts in (advisory.words, subjects, bodies):
        best = suggested_cwe("\n".join(each.text for each in texts))
        for source, text in texts:
            if stated := [cwe for cwe in cwe_ids(text) if cwe in advisory.cwes]:
                return {"suggested_cwe": stated, "suggested_cwe_from": source}
            if best and not advisory.cwes and suggested_cwe(text) == best:
                return {"suggested_cwe": [best], "suggested_cwe_from": f"the words of {source}"}
    return {}


def call_graph(files: FilesAt) -> CallGraph:
    """A clone may lack its largest files, and suggestions can do without those."""
    listing = ("rev-list", "--objects", "--no-walk", "--missing=print", files.commit, "--")
    lacking = set(re.findall(r"^\?(\w+)", git(files.folder, *listing).decode("latin-1"), re.M))
    paths = [p for p, blob in files.blob_ids.items() if is_own_code(p) and blob not in lacking]
    return CallGraph(own_code(files.read_all(paths)))


def _candidates(
    graph: CallGraph, tree: Tree, flaw: Flaw, drafted: Sequence[Place]
) -> Iterator[dict[Place, str]]:
    """Groups of equally likely locations with their reasons, the likeliest group first."""
    in_code = [place for place in drafted if place.path in graph.files]
    yield from (dict(graph.route_or_handler(place)) for place in in_code)
    for place in in_code if len(in_code) <= _FEW else ():
        entries = dict(graph.entry_points(place))
        if not any(entry.overlaps(other) for entry in entries for other in drafted):
            yield entries
    for fix in flaw.fixes:
        yield {p: edit.doubt for edit in fix.doubtful for p in tree.flawed(fix, edit)}


def place_suggestions(
    graph: CallGraph, tree: Tree, flaw: Flaw, drafted: Sequence[Place]
) -> dict[str, Any]:
    """A draft's `suggested_places`, if it has any: its entry points, and its doubtful changes."""
    suggested: dict[Place, str] = {}
    for group in _candidates(graph, tree, flaw, drafted):
        for place, reason in group.items() if len(group) <= _FEW else ():
            if not any(map(place.overlaps, [*drafted, *suggested])):
                suggested[place] = reason
    listed = [{"place": str(place), "reason": reason} for place, reason in suggested.items()]
    return {"suggested_places": listed[:_MOST_SUGGESTIONS]} if listed else {}
