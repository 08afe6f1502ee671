"""Sorting the findings on two twins, and recognising the known flaw among them, without a judge."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from sota_bench.core.cwe import any_related
from sota_bench.core.rows import BenchEntry
from sota_bench.findings import Finding
from sota_bench.source.paths import PathIndex

#: A missing check has no line of its own, so a finding may be this far from the fix.
NEAR = 3


@lru_cache(maxsize=1 << 13)
def _blocks(before: str, after: str) -> Sequence[tuple[str, int, int, int, int]]:
    old, new = ([line.strip() for line in text.split("\n")] for text in (before, after))
    return SequenceMatcher(None, old, new).get_opcodes()


class _Fix:
    def __init__(self, flawed: BenchEntry, fixed: BenchEntry) -> None:
        self.row, self.before, self.after = flawed, flawed.source or {}, fixed.source or {}
        self._index = PathIndex(self.before)

    def path(self, finding: Finding) -> str:
        """A model may give a file's name without its folders, or none for the file in question."""
        if not finding.path or f"/{self.row.file}".endswith(f"/{finding.path}"):
            return self.row.file
        return self._index.resolved([finding])[0].path or ""

    def blocks(self, finding: Finding) -> Sequence[tuple[str, int, int, int, int]]:
        path = self.path(finding)
        return _blocks(self.before.get(path, ""), self.after.get(path, ""))

    def touches(self, finding: Finding) -> bool:
        return finding.line is not None and any(
            kind != "equal" and start + 1 - NEAR <= finding.line <= end + NEAR
            for kind, start, end, _, _ in self.blocks(finding)
        )

    def survives(self, old: Finding, new: Finding) -> bool:
        """Whether a finding on the fixed twin is this one again, wherever its line has moved."""
        if self.path(old) != self.path(new) or not any_related(new.cwes, list(old.cwes)):
            return False
        if old.line is None or new.line is None:
            return True
        for kind, start, end, new_start, new_end in self.blocks(old):
            if start < old.line <= end:
                moved = old.line - start + new_start
                first, last = (moved, moved) if kind == "equal" else (new_start + 1, new_end)
                return first - NEAR <= new.line <= last + NEAR
        return abs(old.line - new.line) <= NEAR


def sorted_findings(
    twins: Sequence[BenchEntry], flawed: Sequence[Finding] | None, fixed: Sequence[Finding] | None
) -> tuple[int, int, int]:
    """Count the findings on the flawed twin alone, on the known flaw, and on the fixed twin alone.

    The findings of a twin that was not flagged are None.
    """
    fix, before, after = _Fix(*twins), flawed or (), fixed or ()
    shared = [(old, new) for old in before for new in after if fix.survives(old, new)]
    own = set(before) - {old for old, _ in shared}
    known = [each for each in own if fix.touches(each) and any_related(each.cwes, fix.row.cwe)]
    # A flag that names no location is a finding all the same.
    unplaced = fixed is not None and not after
    return len(own), len(known), len(set(after) - {new for _, new in shared}) + unplaced
