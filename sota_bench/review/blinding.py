"""What may be shown of a row before a blind decision, and which labels a reviewer has seen."""

from collections.abc import Callable, Collection, Hashable, Iterable
from pathlib import Path, PurePosixPath
from statistics import fmean
from typing import Literal

from sota_bench.core.digests import digest
from sota_bench.core.rows import BenchEntry
from sota_bench.review.code import carried, content_of
from sota_bench.review.log import Stamp, stamp
from sota_bench.review.state import State
from sota_bench.slices.validation import sharing
from sota_bench.storage.files import append_atomically, json_lines, reading
from sota_bench.storage.settings import Settings, validated

#: How far the share of flaws among the rows with one value may be from the slice's.
_MOST_SKEW = 0.25
_TRAITS: dict[str, Callable[[BenchEntry], Hashable]] = {
    "repo": lambda row: row.repo,
    "group": lambda row: row.group,
    "family": lambda row: row.family,
    "split": lambda row: row.split,
    "names": lambda row: tuple(sorted(carried(row))) or row.file,
    "suffix": lambda row: PurePosixPath(row.file).suffix,
    # Tables often give a line for flaws alone.
    "line": lambda row: row.line > 1,
}


def alias(finding_id: str) -> str:
    """What a blind reviewer sees in place of an id, which may tell the label."""
    return f"r-{digest(finding_id)[:12]}"


def _share(rows: Iterable[BenchEntry]) -> float:
    return fmean(row.ground_truth == "vuln" for row in rows)


def _tells(rows: Collection[BenchEntry], trait: Callable[[BenchEntry], Hashable]) -> bool:
    whole = _share(rows)
    shares = map(_share, sharing(rows, lambda row: (trait(row),)).values())
    return any(
        each != whole and (each in (0, 1) or abs(each - whole) > _MOST_SKEW) for each in shares
    )


class Mask:
    """A trait that goes with the label anywhere in the slice is hidden on all its rows.

    Hidden on some rows only, its absence would tell as much. With no rows, nothing is hidden.
    """

    def __init__(self, rows: Collection[BenchEntry] = ()) -> None:
        self.hidden = {name for name, trait in _TRAITS.items() if rows and _tells(rows, trait)}

    def paths(self, row: BenchEntry) -> dict[str, str]:
        """The row's files by the names under which they are shown."""
        paths = sorted(carried(row)) or [row.file]
        if "names" not in self.hidden:
            return {path: path for path in paths}
        paths.sort(key=lambda path: path != row.file)
        suffixes = (PurePosixPath(path).suffix * ("suffix" not in self.hidden) for path in paths)
        return {f"file-{n + 1}{suffix}": paths[n] for n, suffix in enumerate(suffixes)}

    def line(self, row: BenchEntry) -> int:
        return 0 if "line" in self.hidden else row.line

    def repo(self, row: BenchEntry) -> str:
        return "" if "repo" in self.hidden else row.repo


class _Sight(Settings):
    format_version: Literal[1]
    content: str


class Seen:
    """The rows whose label a reviewer was shown, in any tab or session."""

    def __init__(self, file: Path, reviewer: str) -> None:
        self._file, self._reviewer = file, reviewer
        self._stamp: Stamp = None
        self._contents = set[str]()

    def _now(self) -> set[str]:
        if (now := stamp(self._file)) and now != self._stamp:
            with reading(self._file) as lines:
                self._contents |= {validated(_Sight, x, n).content for n, x in json_lines(lines)}
            self._stamp = now
        return self._contents

    def add(self, row: BenchEntry) -> None:
        if (content := content_of(row)) not in self._now():
            line = _Sight(format_version=1, content=content).model_dump_json()
            append_atomically(self._file, line + "\n")
            self._contents.add(content)
            self._stamp = stamp(self._file)

    def covers(self, state: State, row: BenchEntry) -> bool:
        """Whether the reviewer has seen the label of this row or of its twin."""
        return any(
            content_of(each) in self._now() or state.has_decided(self._reviewer, each.finding_id)
            for each in (row, *state.stored.twins(row))
        )
