"""What the review widget shows of a row's code: a tab for each file, a search, and the fix."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from sota_bench.core.rows import BenchEntry
from sota_bench.review.code import Code, carried
from sota_bench.source.files import is_own_code
from sota_bench.source.places import Place, parse_place, places_of
from sota_bench.storage.git import FilesAt
from sota_bench.workbench.listing import split_lines, unified_diff

_CONTEXT, _MOST_HITS, _MOST_PATHS = 500, 1000, 12


class Listing:
    """A row's files, by tab. Any other path or location among the `files` is a tab too."""

    def __init__(self, row: BenchEntry, files: Mapping[str, str]) -> None:
        self.row, self._files = row, files
        #: What each tab shows and marks. The first is shown first.
        self.tabs = {str(x): x for x in places_of(row) if row.places and x.path in files}
        if carried(row) or not self.tabs:
            for path in sorted(carried(row) or [row.file], key=lambda x: (x != row.file, x)):
                marked = (row.line, row.end_line or row.line) if path == row.file else (0, 0)
                if files.get(path, "").strip():
                    self.tabs[path] = Place(path, *marked)

    def _place(self, tab: str) -> Place:
        place = self.tabs.get(tab) or (Place(tab, 0, 0) if tab in self._files else parse_place(tab))
        if place.path not in self._files:
            raise ValueError(f"there is no file {place.path!r:.200} to show")
        return place

    def part(self, tab: str, line: int = 0) -> dict[str, Any]:
        """A tab's file. A long one is cut to the lines around `line`, or around the marked ones."""
        path, first, last = self._place(tab)
        if "\0" in (text := self._files[path]) and tab not in self.tabs:
            raise ValueError(f"{path} is not a text file")
        lines = split_lines(text)
        start = max(0, min(line or first, len(lines)) - _CONTEXT)
        return {
            "tab": tab,
            "start": start + 1,
            "text": "".join(f"{each}\n" for each in lines[start : start + 2 * _CONTEXT]),
            "total": len(lines),
            "marked": [first, last],
        }

    def _hits(self, text: str) -> Iterator[tuple[str, int]]:
        tabs = {place.path: tab for tab, place in self.tabs.items()}
        for path, tab in tabs.items():
            lines = enumerate(split_lines(self._files[path]), 1)
            yield from ((tab, number) for number, line in lines if text in line.lower())
        if isinstance(self._files, FilesAt):
            others = [hit[:2] for hit in self._files.lines_with(text) if hit[0] not in tabs]
            yield from sorted(others, key=lambda hit: not is_own_code(hit[0]))

    def find(self, text: str) -> list[tuple[str, int]]:
        """The tab and the number of each line that holds a text, in any case.

        The row's own files come first, and then the rest of its tree.
        """
        return list(islice(self._hits(text.lower()), _MOST_HITS)) if text else []

    def paths(self, text: str) -> list[str]:
        """The shortest paths of the tree that hold each word of a text, in any case."""
        words = text.lower().split()
        fitting = (path for path in self._files if all(word in path.lower() for word in words))
        return sorted(fitting, key=len)[:_MOST_PATHS]


def _difference(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """A unified diff of two sets of files."""
    if len(before) == len(after) == 1:  # twins of one file, whatever its names
        after = dict(zip(before, after.values(), strict=True))
    paths = sorted(before.keys() | after.keys())
    return "".join(unified_diff(path, before.get(path, ""), after.get(path, "")) for path in paths)


def fix_of(row: BenchEntry, twin: BenchEntry | None, code: Code) -> dict[str, Any] | None:
    """The diff of the row's fix commits, or else the diff from the flawed twin to the fixed one.

    `side` says which side of the diff has the row's own line numbers: 0 the old, 1 the new.
    """
    if patch := code.fix(row):
        # The commit's parent need not be the row's tree, so its lines lead nowhere.
        return {"title": "The fix", "diff": patch, "side": None}
    if not twin:
        return None
    files = [code.files(row), code.files(twin)]
    if not (carried(row) and carried(twin)):  # of a whole tree, the row's own file
        files = [{row.file: each.get(row.file, "")} for each in files]
    title, side = {
        ("vuln", "secure"): ("The fix, from this row to its twin", 0),
        ("secure", "vuln"): ("The fix, from its twin to this row", 1),
    }.get((row.ground_truth, twin.ground_truth), ("From this row to its twin", 0))
    diff = _difference(*(files[::-1] if side else files))
    return {"title": title, "diff": diff, "side": side} if diff else None
