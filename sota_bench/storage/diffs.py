"""What commits change: their files, and the lines in those."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sota_bench.storage.git import git, git_on_files

#: The full hashes of an older and a newer commit.
Pairs = Iterable[tuple[str, str]]
_HUNK = rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@"


class Change(NamedTuple):
    """One path of a diff. `status` is git's letter, and the blobs are ids."""

    status: str
    old_path: str
    new_path: str
    old_blob: str
    new_blob: str
    modes: tuple[str, ...]

    @property
    def is_file(self) -> bool:
        """Whether it is a regular file on each side that has it, and no link or submodule."""
        return all(mode.startswith(("100", "000")) for mode in self.modes)

    @property
    def is_edit(self) -> bool:
        """Whether it changes or deletes lines that were there before."""
        return self.status != "A" and self.old_blob != self.new_blob


class Hunk(NamedTuple):
    """An empty range starts at the line that follows the gap."""

    removed: range
    added: range


def _lines(start: bytes, count: bytes | None) -> range:
    first = int(start) + (count == b"0")
    return range(first, first + int(count or 1))


def _diff(clone: Path, pairs: Pairs, like: Iterable[str], *options: str) -> bytes:
    """Only files with the endings of those in `like` are read, since a clone may lack pictures."""
    endings = {PurePosixPath(path).suffix or PurePosixPath(path).name for path in like}
    paths = [f":(top)*{glob.escape(each)}" for each in sorted(endings)] or [":/"]
    stdin = "".join(f"{new} {old}\n" for old, new in pairs).encode()
    arguments = ("diff-tree", "--stdin", "-r", "-M", *options, "--", *paths)
    return git_on_files(clone, *arguments, stdin=stdin)


def changes(
    clone: Path, pairs: Pairs, like: Iterable[str], *options: str
) -> defaultdict[str, list[Change]]:
    """The changes of each pair, by its newer commit. With no `like`, all files are compared."""
    parts = iter(_diff(clone, pairs, like, "-z", *options).decode(errors="replace").split("\0"))
    found, sha = defaultdict(list), ""
    for part in parts:
        if not part.startswith(":"):
            sha = part
            continue
        *modes, old, new, status = part[1:].split()
        path = next(parts)
        now = next(parts) if status[0] == "R" else path
        found[sha].append(Change(status[0], path, now, old, new, tuple(modes)))
    return found


def renamed_between(clone: Path, old: str, new: str, like: Iterable[str]) -> dict[str, str]:
    """Each renamed file's new path, by its old one."""
    renamed = changes(clone, [(old, new)], like, "--diff-filter=R")[new]
    return {each.old_path: each.new_path for each in renamed}


def hunks(clone: Path, pairs: Pairs, like: Iterable[str]) -> dict[tuple[str, str], list[Hunk]]:
    """By the old and the new blob. Changes of white space are left out."""
    patch = _diff(clone, pairs, like, "-aU0", "-w", "--full-index", "--diff-filter=MRD")
    found: dict[tuple[str, str], list[Hunk]] = {}
    for mark in re.finditer(rb"^(?:index (\w+)\.\.(\w+)|%b)" % _HUNK, patch, re.MULTILINE):
        if mark[1]:
            own = found[mark[1].decode(), mark[2].decode()] = []
        else:
            own.append(Hunk(_lines(mark[3], mark[4]), _lines(mark[5], mark[6])))
    return found


def hunks_between(clone: Path, change: Change) -> list[tuple[int, int, int, int]]:
    """As git heads each hunk: the start and the length in the old file, and in the new."""
    plain = ("--no-ext-diff", "--no-textconv")
    patch = git(clone, "diff", "-U0", *plain, change.old_blob, change.new_blob)
    heads = re.findall(b"^" + _HUNK, patch, re.MULTILINE)
    return [(int(a), int(b or 1), int(c), int(d or 1)) for a, b, c, d in heads]
