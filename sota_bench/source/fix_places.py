"""Where a flaw is on both of its twins: its entry point, and all that its fix changes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby

from sota_bench.source.outline import LONGEST, Outline, outline
from sota_bench.source.places import Place
from sota_bench.source.syntax import Span


def _span_at(code: Outline, line: int) -> Span:
    """The innermost function, or else the block or statement. A whole class would be too much."""
    if (function := code.function_at(line)) and function.size <= LONGEST:
        return function
    span = code.around(line)
    has_others = any(span.first <= each.last and each.first <= span.last for each in code.functions)
    return Span(line, line) if has_others and not function else span


def _covered(code: Outline, start: int, end: int) -> set[int]:
    """Around the lines after `start`, up to `end`. A missing check lies between two lines."""
    found = set[int]()
    for line in range(start + 1, end + 1) or (start, start + 1):
        if line not in found and 1 <= line <= code.whole.last:
            found.update(_span_at(code, line).lines, [line])
    return found


def _lines(
    paths: Sequence[str], texts: Sequence[str], own: Sequence[set[int]]
) -> tuple[set[int], set[int]]:
    """`own` are each side's lines to begin with."""
    old, new = own[0].copy(), own[1].copy()
    ours, theirs = ([line.rstrip() for line in text.split("\n")] for text in texts)
    before, after = map(outline, paths, texts)
    blocks = SequenceMatcher(None, ours, theirs).get_opcodes()
    for kind, start, end, new_start, new_end in blocks:
        if kind != "equal":
            old |= _covered(before, start, end)
            new |= _covered(after, new_start, new_end)
    # A line that the fix left alone counts on both twins or on neither, wherever it has moved.
    for kind, start, end, new_start, _ in blocks:
        for line in range(start + 1, end + 1) if kind == "equal" else ():
            if line in old or line - start + new_start in new:
                old.add(line)
                new.add(line - start + new_start)
    return old, new


def _ranges(path: str, lines: Iterable[int]) -> Iterator[Place]:
    for _, run in groupby(enumerate(sorted(lines)), lambda each: each[1] - each[0]):
        numbers = [line for _, line in run]
        yield Place(path, numbers[0], numbers[-1])


def fix_places(
    trees: Sequence[Mapping[str, str]],
    files: Iterable[tuple[str, str]],
    entries: Sequence[Sequence[Place]],
) -> tuple[list[Place], list[Place]]:
    """The places on the flawed twin and on the fixed one.

    Args:
        trees: The source of each twin.
        files: The paths on each twin of the files to compare. A twin may lack its file.
        entries: The entry points of each twin.
    """
    found = list(entries[0]), list(entries[1])
    for paths in files:
        texts = [tree.get(path, "") for tree, path in zip(trees, paths, strict=True)]
        own = [
            {
                line
                for place in places
                if place.path == path
                for line in range(place.first, min(place.last, text.count("\n") + 1) + 1)
            }
            for places, path, text in zip(entries, paths, texts, strict=True)
        ]
        for places, path, lines in zip(found, paths, _lines(paths, texts, own), strict=True):
            places += _ranges(path, lines)
    return found
