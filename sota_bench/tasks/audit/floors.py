"""The findings of an audit's floors, from the source or from what a release stored."""

from collections.abc import Iterable, Mapping
from typing import Any

from sota_bench.core.targets import Target
from sota_bench.core.task import Context
from sota_bench.findings import Finding
from sota_bench.source.files import own_code
from sota_bench.tasks.audit.guesses import guessed_places
from sota_bench.tasks.audit.matching import most_findings
from sota_bench.tasks.trees import Files, from_commits

#: Put a new one first when the floors would name other lines. The oldest has fewer floors.
_VERSIONS = ("3", "2", "1")
#: What the floor `authorization-words` is called in an audit of another class.
CLASS_WORDS = "class-words"


def _guessed(files: Files, target: Target) -> Any:
    seen = target.input
    tree = seen.get("files") or files(seen["repo"], seen["commit"])
    most = most_findings(seen["cap"])
    return guessed_places(own_code(tree), most, target.target_id, seen["vertical"])


def _of_commits(commits: Mapping[str, Target], cap: int, context: Context) -> dict[str, Any]:
    versions = [f"{each}-{cap}" for each in _VERSIONS]
    return from_commits("floors", versions, commits.values(), _guessed, context)


def floor_findings(
    targets: Iterable[Target], cap: int, context: Context
) -> dict[str, list[dict[str, list[Finding]]]]:
    """By floor, each run's findings by target id. Empty if some tree is not available."""
    trees = {each.target_id: each for each in targets}
    found = {k: _guessed(context.files, t) for k, t in trees.items() if "files" in t.input}
    found |= _of_commits({k: t for k, t in trees.items() if k not in found}, cap, context)
    if not trees or trees.keys() - found.keys():
        return {}
    is_authz = all(each.input["vertical"] == "authz" for each in trees.values())
    names = {} if is_authz else {"authorization-words": CLASS_WORDS}
    return {
        names.get(floor, floor): [
            {tree: [Finding(*each) for each in found[tree][floor][run]] for tree in trees}
            for run in range(len(runs))
        ]
        for floor, runs in min(found.values(), key=len).items()
    }
