"""Where two versions of a tree differ, and taking over some of those differences."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from sota_bench.corpus.sources import Source
from sota_bench.source.outline import outline
from sota_bench.source.places import Place


def _hunks(old: Source, new: Source) -> Iterator[tuple[Place, Place]]:
    """The lines of each change on both sides. Where a side has none, `last` is `first` - 1."""
    for path, text in old.items():
        if text != (other := new.get(path, "")):
            matcher = SequenceMatcher(None, text.split("\n"), other.split("\n"), autojunk=False)
            for kind, start, end, other_start, other_end in matcher.get_opcodes():
                if kind != "equal":
                    yield Place(path, start + 1, end), Place(path, other_start + 1, other_end)


def place_at(source: Source, path: str, line: int) -> tuple[str | None, Place]:
    """The innermost function that holds a line, with its name, or else the line alone."""
    if function := outline(path, source[path]).function_at(line):
        return function.name, Place(path, function.first, function.last)
    return None, Place(path, line, line)


def changed_places(source: Source, other: Source) -> set[Place]:
    """The functions of `source`, and its lines outside any function, that differ in `other`."""
    found = set()
    for (path, first, last), theirs in _hunks(source, other):
        found |= {place_at(source, path, line)[1] for line in range(first, last + 1)}
        # Lines that only the other side has belong to the adjacent function of the same name.
        names = {place_at(other, path, n)[0] for n in range(theirs.first, theirs.last + 1)}
        adjacent = (place_at(source, path, line) for line in (first - 1, last + 1))
        found |= {place for name, place in adjacent if name and name in names}
    return found


def partly_changed(
    old: Source, new: Source, old_places: Sequence[Place], new_places: Sequence[Place]
) -> dict[str, str]:
    """`old` with only those changes toward `new` that touch one of the places."""
    files = {path: text.split("\n") for path, text in old.items()}
    for ours, theirs in reversed(list(_hunks(old, new))):
        if any(map(ours.overlaps, old_places)) or any(map(theirs.overlaps, new_places)):
            lines = new.get(ours.path, "").split("\n")[theirs.first - 1 : theirs.last]
            files[ours.path][ours.first - 1 : ours.last] = lines
    return {path: "\n".join(lines) for path, lines in files.items()}
