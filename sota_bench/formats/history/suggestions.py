"""CWEs and locations that may belong to a draft. They count only once a reviewer accepts them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from sota_bench.core.flaw_classes import flaw_class, suggested_cwe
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


def _texts(history: History, advisory: Advisory) -> Iterator[list[Words]]:
    """The texts by kind. Commits' bodies come last, since they also speak of other things."""
    yield advisory.words
    commits = [history.commits[sha] for sha in advisory.commits]
    yield [Words(f"commit {each.sha:.10}", each.subject) for each in commits]
    yield [Words(f"commit {each.sha:.10}", each.message) for each in commits]


def _suggested(history: History, advisory: Advisory) -> Iterator[tuple[list[str], str]]:
    """CWEs with their source, the best first. A stated CWE is never contradicted."""
    for texts in _texts(history, advisory):
        best = suggested_cwe("\n".join(each.text for each in texts))
        for source, text in texts:
            if stated := [cwe for cwe in cwe_ids(text) if cwe in advisory.cwes]:
                yield stated, source
            elif best and not advisory.cwes and suggested_cwe(text) == best:
                yield [best], f"the words of {source}"


def cwe_suggestion(history: History, advisory: Advisory) -> dict[str, Any]:
    """A draft's `suggested_cwe` and `suggested_cwe_from`, if there is a suggestion."""
    found = next(_suggested(history, advisory), None)
    return {"suggested_cwe": found[0], "suggested_cwe_from": found[1]} if found else {}


def may_be_of(vertical: str, history: History, advisory: Advisory) -> bool:
    """Whether nothing suggests that the flaw is of another class."""
    cwes = cwe_suggestion(history, advisory).get("suggested_cwe")
    return not cwes or any(map(flaw_class(vertical).overlaps, cwes))


def call_graph(files: FilesAt) -> CallGraph:
    """A clone may lack its largest files, and suggestions can do without those."""
    listing = ("rev-list", "--objects", "--no-walk", "--missing=print", files.commit, "--")
    lacking = set(re.findall(r"^\?(\w+)", git(files.folder, *listing).decode("latin-1"), re.M))
    paths = [p for p, blob in files.blob_ids.items() if is_own_code(p) and blob not in lacking]
    return CallGraph(own_code(dict(zip(paths, files.read_all(paths), strict=True))))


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
        yield {p: edit.doubt for *_, edit, some in tree.found_of(fix, fix.doubtful) for p in some}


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
