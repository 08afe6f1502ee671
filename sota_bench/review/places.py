"""A flaw's places as a reviewer changes them, and what an import suggests for them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple

from sota_bench.core.rows import BenchEntry, as_list, cell_of
from sota_bench.source.places import Place, parse_place, places_of
from sota_bench.storage.git import FilesAt, git

#: The keys of a row's `extra` that hold suggestions. They count for nothing until accepted.
_SUGGESTED = ("suggested_places", "suggested_cwe", "suggested_cwe_from")


class Suggestion(NamedTuple):
    #: The part of a decision that it is for: "places" or "cwe".
    part: str
    value: str
    reason: str


def suggestions(row: BenchEntry) -> Iterator[Suggestion]:
    """What is suggested for an audit's flaw, and the row does not have yet."""
    places, cwe, origin = map((row.extra or {}).get, _SUGGESTED)
    if classes := [each for each in as_list(cell_of(cwe or "")) if each not in row.cwe]:
        yield Suggestion("cwe", ", ".join(classes), f"from {origin}" if origin else "")
    for each in places if isinstance(places, list) else ():
        match each:
            case {"place": str(place), "reason": str(reason)} if place not in listed_places(row):
                yield Suggestion("places", place, reason)


def own_columns(row: BenchEntry) -> dict[str, Any]:
    """The row's `extra`, without the suggestions for an audit's flaw."""
    ours = _SUGGESTED if row.task == "audit" else ()
    return {name: value for name, value in (row.extra or {}).items() if name not in ours}


def listed_places(row: BenchEntry) -> list[str]:
    return list(map(str, places_of(row)))


def read_places(text: str) -> list[str]:
    """The places in a cell or a field, which a semicolon, a comma or a new line separates."""
    lines = re.sub(r"(:\d+(?:-\d+)?)\s*[;,]", "\\1\n", text).splitlines()
    return [str(parse_place(line.strip())) for line in lines if line.strip()]


def check_places(places: Iterable[Place], files: Mapping[str, str]) -> None:
    """Raise unless the tree has all their lines."""
    for place in places:
        if place.path not in files:
            raise ValueError(f"the audited tree has no file {place.path!r:.200}")
        if place.last > (length := files[place.path].removesuffix("\n").count("\n") + 1):
            raise ValueError(f"{place} goes beyond the {length} lines of its file")


def _moved_lines(place: Place, before: str, after: str) -> list[int]:
    """The indexes of its lines in a later version of its file."""
    lines, start, end = list[int](), place.first - 1, place.last
    matcher = SequenceMatcher(None, before.split("\n"), after.split("\n"))
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if shared := range(max(old_start, start), min(old_end, end)):
            kept = (line + new_start - old_start for line in shared)
            lines += kept if tag == "equal" else range(new_start, new_end)
    return lines


def _moved(places: Iterable[Place], before: FilesAt, after: FilesAt) -> Iterator[Place]:
    """The places at a later commit, without those whose lines were all deleted."""
    options = ("-r", "-M", "-z", "--name-status", "--diff-filter=R", before.commit, after.commit)
    fields = git(after.folder, "diff-tree", *options).decode(errors="replace").split("\0")
    renamed = dict(zip(fields[1::3], fields[2::3], strict=True))
    for place in places:
        path = renamed.get(place.path, place.path)
        lines = _moved_lines(place, before.get(place.path, ""), after.get(path, ""))
        if lines and path in after:
            yield Place(path, lines[0] + 1, lines[-1] + 1)


def fixed_places(row: BenchEntry, places: Sequence[Place], clone: Path) -> list[str]:
    """The row's `fixed_places` once it has these places, so that a paired audit stays true."""
    trees = FilesAt(clone, row.commit_sha), FilesAt(clone, row.fixed_commit or "")
    present = places_of(row)
    added = _moved((each for each in places if each not in present), *trees)
    removed = list(_moved((each for each in present if each not in places), *trees))

    def is_removed(place: Place) -> bool:
        middle = (place.first + place.last) // 2
        return any(p.path == place.path and p.first <= middle <= p.last for p in removed)

    kept = [each for each in map(parse_place, row.fixed_places or ()) if not is_removed(each)]
    return list(dict.fromkeys(map(str, [*kept, *added])))
