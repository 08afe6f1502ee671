"""Whether two CWEs name the same kind of flaw. docs/metrics.md gives the rule and its checks."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from sota_bench.findings import cwe_ids


def _lines(file: str) -> list[str]:
    lines = Path(__file__).with_name(file).read_text("ascii").splitlines()
    return [line for line in lines if not line.startswith("#")]


@cache
def weakness_names() -> dict[str, str]:
    return dict(f"CWE-{line}".split(" ", 1) for line in _lines("cwe_names.txt"))


@cache
def _parents() -> dict[str, set[str]]:
    parents = defaultdict(set)
    for line in _lines("cwe_tree.txt"):
        parent, *children = (f"CWE-{number}" for number in line.split())
        for child in children:
            parents[child].add(parent)
    return dict(parents)


def ancestors(cwe: str) -> set[str]:
    return {each for parent in _parents().get(cwe, ()) for each in (parent, *ancestors(parent))}


def is_pillar(cwe: str) -> bool:
    """Whether it is one of the few CWEs at the top of the tree, or lies outside the tree."""
    return cwe not in _parents()


@cache
def related(found: str, known: str) -> bool:
    """Whether `found` is `known`, or its descendant, ancestor or sibling.

    A pillar is too vague to count as the ancestor, or as the parent that siblings share.
    """
    if found == known or known in ancestors(found):
        return True
    parents = _parents()
    shared = parents.get(found, set()) & parents.get(known, set())
    return not all(map(is_pillar, shared | ({found} & ancestors(known))))


def any_related(found: Iterable[str], known: list[str]) -> bool:
    """Whether any found CWE is related to a known one. If none is known, anything counts."""
    keys = cwe_ids(known)
    return not keys or any(related(each, key) for each in found for key in keys)


#: The published table of the SAST Benchmark (anshumanbh/sast-benchmark): each class's CWEs.
SAST_CLASSES = {
    name: frozenset(f"CWE-{number}" for number in numbers)
    for name, numbers in {
        "abuse": (20, 129, 190, 345, 369, 400, 502, 674, 755),
        "authbypass": (287, 289, 306),
        "brokenauthz": (20, 269, 284, 285, 696, 841, 862, 863),
        "codeexec": (20, 94, 95, 96, 829),
        "commandinjection": (20, 77, 78, 184, 367, 426, 441),
        "csrf": (352,),
        "pathtraversal": (22, 23, 36, 59),
        "sandboxescape": (22, 59, 265, 269, 693),
        "secretdisclosure": (116, 200, 522),
        "sqlinjection": (89,),
        "ssrf": (918,),
        "xss": (79,),
    }.items()
}
