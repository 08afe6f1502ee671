"""What may be shown of a row before a blind decision, and which labels a reviewer has seen."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from statistics import fmean
from typing import NamedTuple

from sota_bench.core.digests import digest
from sota_bench.core.records import sparse_row
from sota_bench.core.rows import BenchEntry
from sota_bench.review.code import carried, content_of
from sota_bench.review.log import Stamp, stamp
from sota_bench.review.state import State
from sota_bench.slices.validation import sharing
from sota_bench.storage.files import append_atomically, jsonl_text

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

    def __init__(self, rows: Collection[BenchEntry]) -> None:
        self.hidden = {name for name, trait in _TRAITS.items() if rows and _tells(rows, trait)}

    def masked(self, row: BenchEntry, files: Mapping[str, str]) -> BenchEntry:
        """A new row with only what a blind reviewer may see of this one, which has these files."""
        paths = sorted(carried(row) or [row.file], key=lambda path: (path != row.file, path))
        names = {path: path for path in paths}
        for number, path in enumerate(paths, 1) if "names" in self.hidden else ():
            suffix = "" if "suffix" in self.hidden else PurePosixPath(path).suffix
            names[path] = f"file-{number}{suffix}"
        return replace(
            sparse_row(finding_id=alias(row.finding_id), ground_truth="undecidable"),
            repo="" if "repo" in self.hidden else row.repo,
            file=names[paths[0]],
            line=0 if "line" in self.hidden else row.line,
            source={name: files[path] for path, name in names.items() if path in files},
        )


@lru_cache(maxsize=4)
def _digests_in(file: Path, version: Stamp) -> set[str]:
    return set(re.findall("[0-9a-f]{16}", file.read_text("utf-8"))) if version else set()


class Seen(NamedTuple):
    """The rows whose label a reviewer was shown, in any tab or session, by their digests."""

    file: Path
    reviewer: str

    def _has(self, row: BenchEntry) -> bool:
        return content_of(row) in _digests_in(self.file, stamp(self.file))

    def add(self, row: BenchEntry) -> None:
        if not self._has(row):
            line = {"format_version": 1, "content": content_of(row)}
            append_atomically(self.file, jsonl_text([line]))

    def covers(self, state: State, row: BenchEntry) -> bool:
        """Whether the reviewer has seen the label of this row or of its twin."""
        rows = row, *state.stored.twins(row)
        return any(self._has(x) or state.has_decided(self.reviewer, x.finding_id) for x in rows)
