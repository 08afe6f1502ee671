"""A row's code and its fix as lines of plain text, which the page draws."""

import difflib
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import groupby, islice
from typing import Any

from pygments.lexers import TextLexer, find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, String

from sota_bench.core.places import Place, places_of
from sota_bench.core.rows import BenchEntry
from sota_bench.review.blinding import Mask
from sota_bench.review.code import Code, carried

_CONTEXT, _MOST_HITS = 500, 1000
_KINDS = {
    "comment": (Comment,),
    "keyword": (Keyword, Operator.Word),
    "string": (String, Number),
    "name": (Name.Function, Name.Class, Name.Decorator),
}
_SIGNS = {" ": "same", "+": "added", "-": "removed"}
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


def _split(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


@lru_cache(maxsize=64)
def _lexer(suffix: str) -> Any:
    return (find_lexer_class_for_filename(f"file.{suffix}") or TextLexer)()


@lru_cache(maxsize=1024)
def _kind(token: Any) -> str:
    return next((kind for kind, tops in _KINDS.items() if any(token in top for top in tops)), "")


@lru_cache(maxsize=256)
def _highlighted(text: str, suffix: str) -> list[list[tuple[str, str]]]:
    """Each line as pieces of a kind and a text."""
    lines: list[list[tuple[str, str]]] = [[]]
    tokens = _lexer(suffix).get_tokens_unprocessed(text + "\n")
    for kind, run in groupby(tokens, lambda token: _kind(token[1])):
        for index, piece in enumerate("".join(token[2] for token in run).split("\n")):
            lines += [[]] if index else []
            lines[-1] += [(kind, piece)] if piece else []
    plain = text.split("\n")
    # Some lexers drop what they do not understand.
    is_whole = ["".join(piece for _, piece in line) for line in lines[:-1]] == plain
    return lines[:-1] if is_whole else [[("", line)] for line in plain]


class Listing:
    """A row's files by tab. With a `mask`, as they may be seen before a blind decision."""

    def __init__(self, row: BenchEntry, files: Mapping[str, str], mask: Mask | None) -> None:
        self._files = files
        paths = (mask or Mask()).paths(row)
        places = [each for each in places_of(row) if each.path in files]
        line = mask.line(row) if mask else row.line
        #: What each tab shows and marks. The first is shown first.
        self.tabs = {str(each): each for each in places if row.places and not mask}
        if carried(row) or not self.tabs:
            last = line if mask else row.end_line or line
            for name, path in sorted(paths.items(), key=lambda item: item[1] != row.file):
                if files.get(path, "").strip():
                    self.tabs[name] = Place(path, *((line, last) if path == row.file else (0, 0)))

    def part(self, tab: str, line: int = 0) -> dict[str, Any]:
        """Of a long file, the part around a line, or else around what is marked."""
        path, first, last = self.tabs[tab]
        lines = _split(self._files[path])
        start = max(0, min(line or first, len(lines)) - _CONTEXT)
        shown = "\n".join(lines[start : start + 2 * _CONTEXT])
        return {
            "tab": tab,
            "start": start + 1,
            "lines": _highlighted(shown, tab.rpartition(".")[2].partition(":")[0]),
            "total": len(lines),
            "marked": [first, last],
        }

    def _hits(self, text: str) -> Iterator[tuple[str, int]]:
        tabs = {place.path: tab for tab, place in self.tabs.items()}
        for path, tab in tabs.items():
            lines = enumerate(_split(self._files[path]), 1)
            yield from ((tab, number) for number, line in lines if text in line.lower())

    def find(self, text: str) -> list[tuple[str, int]]:
        """The tab and the number of each line that holds a text, in any case."""
        return list(islice(self._hits(text.lower()), _MOST_HITS)) if text else []


def _difference(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """A unified diff of two sets of files."""
    if len(before) == len(after) == 1:  # twins of one file, whatever its names
        after = dict(zip(before, after.values(), strict=True))
    lines = []
    for path in sorted(before.keys() | after.keys()):
        old, new = (_split(side.get(path, "")) for side in (before, after))
        if old != new:
            lines.append(f"diff --git a/{path} b/{path}")
            lines += difflib.unified_diff(old, new, n=5, lineterm="")
    return "\n".join(lines)


def _patch_lines(patch: str, side: str) -> Iterator[tuple[str, str, str, int]]:
    """The kind, text, file and number of each line. `side` is the sign of the row's own lines."""
    path, number = "", None
    for line in patch.removesuffix("\n").split("\n") if patch else ():
        if line.startswith("diff --git "):
            path, number = line.rpartition(" b/")[2], None
            yield "file", path, path, 0
        elif hunk := _HUNK.match(line):
            if number is not None:
                yield "gap", "…", path, 0
            number = int(hunk[1 if side == "-" else 2])
        elif number is not None and line[:1] in (" ", "+", "-"):
            is_own = line[0] in (" ", side)
            yield _SIGNS[line[0]], line, path, number * is_own
            number += is_own
        elif not path or (number is not None and not line.startswith("\\")):
            path, number = "", None  # a commit's date or message
            yield "message", line, path, 0


def fix_of(row: BenchEntry, twin: BenchEntry | None, code: Code) -> dict[str, Any] | None:
    """The row's fix commits, or else how its twin differs, from the flaw to its fix."""
    if patch := code.fix(row):
        # The commit's parent need not be the row's tree, so its lines lead nowhere.
        return {"title": "The fix", "lines": list(_patch_lines(patch, "-")), "is_linked": False}
    if not twin:
        return None
    files = [code.files(row), code.files(twin)]
    if not (carried(row) and carried(twin)):  # of a whole tree, the row's own file
        files = [{row.file: each.get(row.file, "")} for each in files]
    title, side = {
        ("vuln", "secure"): ("The fix, from this row to its twin", "-"),
        ("secure", "vuln"): ("The fix, from its twin to this row", "+"),
    }.get((row.ground_truth, twin.ground_truth), ("From this row to its twin", "-"))
    lines = list(_patch_lines(_difference(*(files if side == "-" else files[::-1])), side))
    return {"title": title, "lines": lines, "is_linked": True} if lines else None
