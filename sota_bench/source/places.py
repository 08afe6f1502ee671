"""Where a flaw is: ranges of lines, written as `path:first-last`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sota_bench.core.rows import BenchEntry
from sota_bench.findings import Finding
from sota_bench.source.outline import LONGEST

_PLACE = re.compile(r"(.+):([1-9]\d{0,8})(?:-([1-9]\d{0,8}))?")


class Place(NamedTuple):
    path: str
    first: int
    last: int

    def __str__(self) -> str:
        return f"{self.path}:{self.first}-{self.last}"

    def overlaps(self, other: "Place") -> bool:
        """A place whose `last` is below its `first` has no lines."""
        return self.path == other.path and max(self.first, other.first) <= min(
            self.last, other.last
        )

    def holds(self, finding: Finding) -> bool:
        """A path from the machine's root counts by its ending."""
        path = finding.path or ""
        is_there = path == self.path or (path.startswith("/") and path.endswith(f"/{self.path}"))
        return is_there and self.first <= (finding.line or 0) <= self.last


def parse_place(text: str) -> Place:
    if not (found := _PLACE.fullmatch(text)) or int(found[3] or found[2]) < int(found[2]):
        raise ValueError(
            f"write a location as path:first-last, such as app.py:10-24, not {text!r:.80}"
        )
    path = found[1].replace("\\", "/").removeprefix("./")
    return Place(path, int(found[2]), int(found[3] or found[2]))


def places_of(row: BenchEntry) -> list[Place]:
    """A row's `places`, or else its own lines, or else all of its code."""
    if row.places is not None:
        return list(map(parse_place, row.places))
    if row.line_unknown and not row.known_line and (code := (row.source or {}).get(row.file)):
        return [Place(row.file, 1, code.removesuffix("\n").count("\n") + 1)]
    return [Place(row.file, row.line, row.end_line or row.line)] if row.file and row.line else []


def _lines_in(finding: Finding, places: Sequence[Place]) -> int:
    first, last = finding.line or 0, finding.end_line or finding.line or 0
    own = (place for place in places if place.path == finding.path)
    return sum(max(min(last, place.last) - max(first, place.first) + 1, 0) for place in own)


def lies_in(finding: Finding, places: Sequence[Place]) -> bool:
    """Whether a finding, whose path has been resolved, lies in one of the locations.

    A range needs its middle and half of its lines there, so it has no more chances than one line.
    A location of one line does not say where its flaw ends, so a range may also start on it.
    """
    middle = finding.middle or 0
    has_middle = any(p.path == finding.path and p.first <= middle <= p.last for p in places)
    if not (finding.line and finding.end_line):
        return has_middle
    size = finding.end_line - finding.line + 1
    if size <= LONGEST and Place(finding.path or "", finding.line, finding.line) in places:
        return True
    return has_middle and 2 * _lines_in(finding, places) >= size


def why_missed(finding: Finding, places: Sequence[Place], is_of_class: bool) -> str | None:
    """Why a finding did not match a known flaw, if it came near."""
    if not places or lies_in(finding, places):
        return None if is_of_class else "other_cwe" if finding.cwes else "no_cwe"
    if is_of_class and _lines_in(finding, places):
        return "wide_range"
    if is_of_class and any(place.path == finding.path for place in places):
        return "other_line" if finding.line else "no_line"
    return None
