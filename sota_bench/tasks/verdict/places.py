"""The locations at which a finding flags a row. docs/scanners.md gives the rule."""

import sys
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import Target, id_of
from sota_bench.core.task import Context
from sota_bench.core.units import Unit, is_pair
from sota_bench.formats.history.flaws import MOST_FILES
from sota_bench.source.files import is_test_or_doc
from sota_bench.source.fix_places import fix_places
from sota_bench.source.functions import functions
from sota_bench.source.places import Place, places_of
from sota_bench.storage.git import FilesAt
from sota_bench.tasks.trees import Files, from_commits, tree_of

_NEARBY = 10
#: The versions of the stored locations. Put a new one first when a fix would get other locations.
_VERSIONS = ("2", "1")


@lru_cache(maxsize=1024)
def _python_function(text: str, line: int) -> tuple[int, int] | None:
    with suppress(SyntaxError, ValueError, RecursionError):
        for function in functions(text):
            first = min(node.lineno for node in (function, *function.decorator_list))
            if first <= line <= function.lineno:
                return first, function.end_lineno or line
    return None


def _lines(row: BenchEntry) -> tuple[int, int]:
    if row.end_line:
        return row.line, row.end_line
    function = _python_function((row.source or {}).get(row.file, ""), row.line)
    return function or (max(row.line - _NEARBY, 1), row.line + _NEARBY)


def files_of(row: BenchEntry) -> list[str]:
    names = filter(None, (row.file, *(row.other_files or ())))
    return [name.replace("\\", "/").removeprefix("./") for name in names]


def own_places(row: BenchEntry) -> list[Place]:
    """The locations that the row names. A whole file starts at 0, to hold findings with no line."""
    if row.places:
        return places_of(row)
    whole = [Place(path, 0, sys.maxsize) for path in files_of(row)]
    # The lines are those of `file`, not of any other file that the row names.
    has_lines = row.file and row.known_line > 0
    return [Place(whole[0].path, *_lines(row)), *whole[1:]] if has_lines else whole


def _changed(trees: Sequence[Mapping[str, str]], own: Sequence[str]) -> list[tuple[str, str]]:
    """The paths on both twins of each file that the fix changes, but for tests and docs."""
    old, new = (tree.blob_ids if isinstance(tree, FilesAt) else tree for tree in trees)
    gone, added = ({one[p] for p in one.keys() - other} for one, other in ((old, new), (new, old)))
    moved = gone & added
    return [
        (path, path)
        for path in sorted({*old, *new} - {*own})
        if old.get(path) != new.get(path) and (old.get(path) or new.get(path)) not in moved
        if is_test_or_doc(own[0]) or not is_test_or_doc(path)
    ]


def _of_fix(trees: Sequence[Mapping[str, str]], asked: Mapping[str, Any]) -> Any:
    """Each twin's places, or None where the twins differ by much more than one fix."""
    old, new = asked["files"]
    changed = _changed(trees, (old, new))
    is_renamed = old not in trees[1] or new not in trees[0]
    own = [(old, new)] if is_renamed else dict.fromkeys([(old, old), (new, new)])
    entries = [[Place(*each) for each in side] for side in asked["entries"]]
    return fix_places(trees, [*own, *changed], entries) if len(changed) < MOST_FILES else None


def _of_commits(files: Files, target: Target) -> Any:
    return _of_fix([files(*each) for each in target.input["commits"]], target.input)


def _trees(twins: Unit) -> tuple[Hashable, ...]:
    return tuple(map(tree_of, twins))


def _takes_its_fix(unit: Unit) -> bool:
    """Whether these are twins in two trees, whose author has not listed their locations."""
    is_open = all(row.file and not row.places and row.other_files is None for row in unit)
    return is_pair(unit) and is_open and len(set(_trees(unit))) == 2


def places_of_fixes(
    wanted: Sequence[Unit], everything: Sequence[Unit], context: Context
) -> dict[str, list[Place] | None]:
    """For each twin that takes places from its fix: all its places, or None if it is not known."""
    sharing = Counter(map(_trees, filter(is_pair, everything)))
    pairs, commits, found = list(filter(_takes_its_fix, wanted)), {}, {}
    for number, twins in enumerate(pairs):
        asked: dict[str, Any] = {"files": [files_of(row)[0] for row in twins]}
        asked["entries"] = [list(map(list, own_places(row))) for row in twins]
        if sharing[_trees(twins)] > 1:  # the difference holds the fixes of other flaws too
            continue
        if all(row.source for row in twins):
            found[number] = _of_fix([row.source or {} for row in twins], asked)
        elif not any(row.source for row in twins):
            asked["commits"] = [[row.repo, row.commit_sha] for row in twins]
            commits[number] = Target(id_of(asked), asked)
    stored = from_commits("fixes", _VERSIONS, commits.values(), _of_commits, context)
    found |= {number: stored.get(target.target_id) for number, target in commits.items()}
    return {
        row.finding_id: places and [Place(*each) for each in places]
        for number, twins in enumerate(pairs)
        for row, places in zip(twins, found.get(number) or (None, None), strict=True)
    }
