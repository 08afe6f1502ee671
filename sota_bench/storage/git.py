"""Running git, and reading what a repository holds."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

_BATCH = 2000
#: Set inside git's own hooks, where they would point every command at that repository.
_INHERITED = (
    *("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"),
)
#: A partial clone would fetch into itself, and a replacement would show another commit's files.
_AS_STORED = {"GIT_TERMINAL_PROMPT": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}


def outside_git(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in _INHERITED}


class GitError(ValueError):
    """git failed. `output` and `errors` are what it printed."""

    def __init__(self, status: int = 1, output: bytes = b"", errors: str = "") -> None:
        super().__init__(status, output, errors)
        self.status, self.output, self.errors = status, output, errors

    def __str__(self) -> str:
        return f"git: {self.errors.strip()[-300:]}"


def git(folder: Path, *arguments: str, stdin: bytes = b"", isolated: bool = False) -> bytes:
    """What git prints. If `isolated`, it knows no user's settings and no repository above."""
    environment = outside_git(os.environ) | _AS_STORED
    if isolated:
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(folder.resolve().parent),
        }
    command = ["git", "-C", os.fspath(folder), *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, env=environment)
    if done.returncode:
        raise GitError(done.returncode, done.stdout, done.stderr.decode(errors="replace"))
    return done.stdout


def blobs(clone: Path, names: Sequence[bytes]) -> Iterator[bytes]:
    """The contents of git's objects, in order."""
    for start in range(0, len(names), _BATCH):
        batch = names[start : start + _BATCH]
        try:
            stream = BytesIO(git(clone, "cat-file", "--batch", "--buffer", stdin=b"\n".join(batch)))
        except ValueError as error:
            raise ValueError(f"{clone} lacks some files; use a full clone ({error})") from None
        for name in batch:
            if not (size := stream.readline().split()[-1]).isdigit():
                raise ValueError(f"{clone} lacks the blob {name.decode()}; use a full clone")
            yield stream.read(int(size) + 1)[:-1]


def has_commit(folder: Path, commit: str) -> bool:
    asked = git(folder, "cat-file", "--batch-check", stdin=f"{commit}^{{commit}}\n".encode())
    return re.fullmatch(rb"\w+ commit \d+\n", asked) is not None


def lineage_problem(folder: Path, older: str, newer: str) -> str | None:
    try:
        git(folder, "merge-base", "--is-ancestor", "--end-of-options", older, newer)
    except ValueError:
        is_shallow = git(folder, "rev-parse", "--is-shallow-repository").startswith(b"true")
        remedy = f" in the shallow clone {folder}; run git fetch --unshallow" if is_shallow else ""
        return f"{older} is not an ancestor of {newer}{remedy}"
    return None


class FilesAt(Mapping[str, str]):
    """A commit's regular files by path, each read when it is asked for."""

    def __init__(self, folder: Path, commit: str) -> None:
        self.folder, self.commit = folder, commit

    @cached_property
    def blob_ids(self) -> dict[str, str]:
        listing = git(self.folder, "ls-tree", "-rz", "--full-tree", self.commit)
        entries = re.findall(
            r"(?:^|\0)100\d+ blob (\w+)\t([^\0]+)", listing.decode(errors="replace")
        )
        return {path: blob for blob, path in entries}

    def __getitem__(self, path: str) -> str:
        return git(self.folder, "cat-file", "blob", self.blob_ids[path]).decode(errors="replace")

    def __contains__(self, path: Any) -> bool:
        return path in self.blob_ids

    def __iter__(self) -> Iterator[str]:
        return iter(self.blob_ids)

    def __len__(self) -> int:
        return len(self.blob_ids)

    def read_all(self, paths: Iterable[str]) -> Iterator[str]:
        """Many files at the price of a few calls."""
        names = [self.blob_ids[path].encode() for path in paths]
        return (content.decode(errors="replace") for content in blobs(self.folder, names))

    def lines_with(self, text: str) -> Iterator[tuple[str, int, str]]:
        """Path, number and text of each line that holds `text`, in any case."""
        try:
            found = git(
                self.folder, "grep", "-FIinz", "--full-name", "-e", text, self.commit, "--", ":/"
            )
        except ValueError:  # git fails when nothing matches
            return
        for line in found.decode(errors="replace").split("\n")[:-1]:
            place, number, content = line.split("\0", 2)
            yield place.partition(":")[2], int(number), content
