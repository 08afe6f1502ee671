"""Answers to an audit that understand nothing."""

import heapq
import random
from collections.abc import Mapping
from functools import partial
from typing import Any

from sota_bench.core.context import Context
from sota_bench.core.findings import Finding
from sota_bench.core.functions import Section, sections
from sota_bench.core.source_files import AUTHORIZATION_WORDS, is_own_code, own_code
from sota_bench.core.targets import Target
from sota_bench.tasks.trees import Files, journalled

#: Raise it when the floors would name other lines, so that nothing stored is reused.
_VERSION = "1"
_DRAWS = 20


def _floor_answers(files: Mapping[str, str], cap: int) -> dict[str, list[list[tuple[str, int]]]]:
    """By floor, the path and line of each finding of each run."""
    everything = [
        (path, each) for path, code in files.items() if is_own_code(path) for each in sections(code)
    ]

    def words(text: str) -> int:
        return len(AUTHORIZATION_WORDS.findall(text.lower()))

    def wordiest_line(section: Section) -> int:
        counts = list(map(words, section.text.split("\n")))
        return section.line + counts.index(max(counts))

    def drawn(seed: int) -> list[tuple[str, int]]:
        chosen = random.Random(seed).sample(everything, min(cap, len(everything)))
        return [(path, each.line + each.text.rstrip().count("\n") // 2) for path, each in chosen]

    wordiest = heapq.nlargest(cap, everything, key=lambda each: words(each[1].text))
    return {
        "random-functions": list(map(drawn, range(_DRAWS))),
        "authorization-words": [[(path, wordiest_line(each)) for path, each in wordiest]],
    }


def _of_commit(cap: int, files: Files, target: Target) -> Any:
    return _floor_answers(own_code(files(target.input["repo"], target.input["commit"])), cap)


def floor_findings(
    targets: Mapping[str, Target], cap: int, context: Context
) -> dict[str, list[dict[str, list[Finding]]]]:
    """By floor, each run's findings by row. Empty if some tree is not at hand.

    Those of a commit are journalled, so that its source is read once.
    """
    trees = {each.target_id: each for each in targets.values()}
    found = {
        k: _floor_answers(t.input["files"], cap) for k, t in trees.items() if "files" in t.input
    }
    commits = {k: t for k, t in trees.items() if k not in found}
    found |= journalled("floors", f"{_VERSION}-{cap}", commits, partial(_of_commit, cap), context)
    if not trees or trees.keys() - found.keys():
        return {}
    return {
        floor: [
            {
                row: [Finding(*each) for each in found[t.target_id][floor][run]]
                for row, t in targets.items()
            }
            for run in range(len(runs))
        ]
        for floor, runs in next(iter(found.values())).items()
    }
