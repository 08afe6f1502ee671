"""Prepares code for the viewer that the row explorer and the review widget share.

The viewer itself is assets/viewer.js. It takes an excerpt of a file or a unified diff.
"""

import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sota_bench.core.units import Unit
from sota_bench.source.places import Place, places_of

_ASSETS = Path(__file__).with_name("assets")
VIEWER_SCRIPT = "\n".join((_ASSETS / name).read_text("utf-8") for name in ("dom.js", "viewer.js"))
VIEWER_STYLE = (_ASSETS / "viewer.css").read_text("utf-8")

#: In characters: the longest file that is kept whole, and the longest excerpt.
_WHOLE, _LONGEST = 24_000, 48_000
#: In characters, the room for a row's files that hold neither a location nor a change.
_OTHERS = 48_000
_CONTEXT_LINES, _MOST_FILES = 60, 40


class Excerpt(NamedTuple):
    """A file, or the part of a long file that is worth showing."""

    text: str
    first_line: int = 1
    is_whole: bool = True
    #: Whether it has every line in which the twins' files differ.
    has_changes: bool = True
    #: The unified diff of the twins' excerpts. Only one of the two holds it.
    diff: str = ""


def _common_start(one: list[str], other: list[str]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _around(lines: list[str], places: Sequence[Place], changed: int) -> Excerpt:
    line = min(places[0].first - 1 if places else changed, len(lines) - 1)
    start = max(0, line - _CONTEXT_LINES)
    if sum(map(len, lines[start:line])) > _WHOLE // 2:
        start = line
    return Excerpt("\n".join(lines[start:])[:_WHOLE], start + 1, False, False)


def excerpts(texts: Sequence[str], places: Sequence[Sequence[Place]]) -> list[Excerpt]:
    """Shorten each twin's version of one file, keeping its `places` and the lines that differ.

    Both lose the same lines at each end, so that the excerpts can still be compared. If that
    leaves too much, each is cut to the lines around its first location.
    """
    if max(map(len, texts)) <= _WHOLE:
        return list(map(Excerpt, texts))
    files = [text.split("\n") for text in texts]
    head = _common_start(files[0], files[-1])
    tail = _common_start(files[0][head:][::-1], files[-1][head:][::-1])
    spans = [(head, tail)] if texts[0] != texts[-1] else []
    for lines, own in zip(files, places, strict=True):
        spans += [
            (each.first - 1, len(lines) - each.last) for each in own if each.first <= len(lines)
        ]
    before, after = (
        max(0, min((span[end] for span in spans), default=0) - _CONTEXT_LINES) for end in (0, 1)
    )
    parts = ["\n".join(lines[before : len(lines) - after]) for lines in files]
    if max(map(len, parts)) <= _LONGEST:
        return [Excerpt(part, before + 1, not (before or after)) for part in parts]
    changed = head if texts[0] != texts[-1] else 0
    return [_around(lines, own, changed) for lines, own in zip(files, places, strict=True)]


def split_lines(text: str) -> list[str]:
    """Split a file as git and editors do. `str.splitlines` also splits at form feeds."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def unified_diff(path: str, before: str, after: str) -> str:
    """The difference between two versions of a file in git's format, or "" if there is none."""
    lines = list(difflib.unified_diff(split_lines(before), split_lines(after), n=5, lineterm=""))
    return "\n".join([f"diff --git a/{path} b/{path}", *lines, ""]) if lines else ""


def shown_files(unit: Unit, trees: Sequence[Mapping[str, str]]) -> list[dict[str, Excerpt]]:
    """From each row's tree: the files of its locations, those that the twins change, and others."""
    places = list(map(places_of, unit))
    named = [*(each.path for own in places for each in own), *(row.file for row in unit)]
    paths = sorted({path for tree in trees for path, text in tree.items() if text.strip()})
    changed = [path for path in paths if trees[0].get(path) != trees[-1].get(path)]
    found, room = [dict[str, Excerpt]() for _ in unit], _OTHERS
    for path in list(dict.fromkeys([*named, *changed, *paths]))[:_MOST_FILES]:
        holders = [index for index, tree in enumerate(trees) if path in tree]
        texts = [trees[index][path] for index in holders]
        if not texts or (len(texts[0]) > room and path not in (*named, *changed)):
            continue
        room -= len(texts[0])
        here = [[each for each in places[index] if each.path == path] for index in holders]
        for index, excerpt in zip(holders, excerpts(texts, here), strict=True):
            found[index][path] = excerpt
        if path in changed and (last := found[holders[-1]][path]).has_changes:
            sides = (files.get(path, Excerpt("")).text for files in found)
            found[holders[-1]][path] = last._replace(diff=unified_diff(path, *sides))
    return found
