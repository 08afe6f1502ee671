"""Running git, and reading what a repository holds."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

#: The pattern of a commit's hash, which may be abbreviated.
HASH = "[0-9a-f]{7,64}"
_BATCH = 2000
#: Set inside git's own hooks, where they would point every command at that repository.
_INHERITED = (
    *("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"),
)
#: Of git's own variables, those that say where it is installed and where a repository may lie.
_PLACES = re.compile(r"GIT_(EXEC_PATH|DISCOVERY_ACROSS_FILESYSTEM)")
#: And those that lead to the user's configuration, or to a server.
_ACCESS = re.compile(
    r"GIT_(CONFIG_\w+|SSH\w*|ASKPASS|(SSL|PROXY|HTTP)_\w+|ALLOW_PROTOCOL|PROTOCOL_FROM_USER)"
)
#: A partial clone would fetch into itself, and a replacement would show another commit's files.
_AS_STORED = {"GIT_TERMINAL_PROMPT": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
_WITHOUT_USER = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_ALLOW_PROTOCOL": "file",
    "LC_ALL": "C",
}
#: git has no switch to leave a clone's own configuration out, and a fetch needs the user's. So
#: what in them could change a result, run a program or fail a command is overridden.
_SETTINGS = (
    *(f"core.{name}={os.devnull}" for name in ("hooksPath", "attributesFile", "excludesFile")),
    *("core.fsmonitor=false", "core.logAllRefUpdates=false", "core.bigFileThreshold=512m"),
    *("core.abbrev=auto", "core.quotePath=true", "i18n.logOutputEncoding=UTF-8"),
    *("color.ui=never", "color.diff=never", "color.grep=never", "grep.column=false"),
    *("diff.algorithm=myers", "diff.indentHeuristic=true", "diff.interHunkContext=0"),
    *("diff.renames=true", "diff.renameLimit=1000", "diff.relative=false"),
    *("diff.suppressBlankEmpty=false", f"diff.orderFile={os.devnull}"),
    *("log.follow=false", "log.showSignature=false", "log.showRoot=true"),
    *("submodule.recurse=false", "fetch.recurseSubmodules=false", "fetch.fsckObjects=false"),
    *("protocol.version=2", "maintenance.auto=false", "gc.auto=0", "safe.bareRepository=all"),
)
_TRUSTING = Path(__file__).with_name("trusting.gitconfig")


def outside_git(environment: Mapping[str, str]) -> dict[str, str]:
    """The environment for a program of the user's, which keeps their settings for git."""
    return {name: value for name, value in environment.items() if name not in _INHERITED}


class GitError(ValueError):
    """git failed. `output` and `errors` are what it printed."""

    def __init__(self, status: int = 1, output: bytes = b"", errors: str = "") -> None:
        super().__init__(status, output, errors)
        self.status, self.output, self.errors = status, output, errors

    def __str__(self) -> str:
        return f"git: {self.errors.strip()[-300:]}"


def _environment(as_user: bool) -> dict[str, str]:
    def is_kept(name: str) -> bool:
        is_allowed = _PLACES.fullmatch(name) or (as_user and _ACCESS.fullmatch(name))
        return bool(is_allowed) or not name.startswith("GIT_")

    kept = {name: value for name, value in os.environ.items() if is_kept(name)}
    return kept | _AS_STORED | ({} if as_user else _WITHOUT_USER)


def _run(
    folder: Path, arguments: Sequence[str], stdin: bytes, as_user: bool, **variables: str
) -> bytes:
    settings = (part for each in _SETTINGS for part in ("-c", each))
    done = subprocess.run(
        ["git", "-C", os.fspath(folder), *settings, *arguments],
        input=stdin,
        capture_output=True,
        env=_environment(as_user) | variables,
        # Out of reach of a first Ctrl-C, unless ssh may need the terminal for a passphrase.
        start_new_session=not as_user,
    )
    if done.returncode:
        raise GitError(done.returncode, done.stdout, done.stderr.decode(errors="replace"))
    return done.stdout


def git(folder: Path, *arguments: str, stdin: bytes = b"", isolated: bool = False) -> bytes:
    """What git prints, whatever the user's settings. If `isolated`, no repository above counts."""
    ceiling = {"GIT_CEILING_DIRECTORIES": str(folder.resolve().parent)} if isolated else {}
    try:
        return _run(folder, arguments, stdin, as_user=False, **ceiling)
    except GitError as error:
        if "--add safe.directory" not in error.errors:
            raise
    # The repository is someone else's. This fails too, unless the user's settings trust it.
    git_as_user(folder, "rev-parse", "--git-dir")
    return _run(folder, arguments, stdin, False, GIT_CONFIG_GLOBAL=str(_TRUSTING), **ceiling)


def git_as_user(folder: Path, *arguments: str) -> bytes:
    """For reaching a server, with the user's credentials, URL rewrites and proxies."""
    return _run(folder, arguments, b"", as_user=True)


def git_on_files(clone: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    """For a command that reads the contents of files, which a partial clone lacks."""
    try:
        return git(clone, *arguments, stdin=stdin)
    except GitError as error:
        raise ValueError(f"{clone} lacks some files; use a full clone ({error})") from None


def object_format(full_hash: str) -> str:
    return "sha256" if len(full_hash) == 64 else "sha1"


def blobs(clone: Path, names: Sequence[bytes]) -> Iterator[bytes]:
    """The contents of git's objects, in order."""
    for start in range(0, len(names), _BATCH):
        batch = names[start : start + _BATCH]
        listed = git_on_files(clone, "cat-file", "--batch", "--buffer", stdin=b"\n".join(batch))
        stream = BytesIO(listed)
        for name in batch:
            if not (size := stream.readline().split()[-1]).isdigit():
                raise ValueError(f"{clone} lacks the blob {name.decode()}; use a full clone")
            yield stream.read(int(size) + 1)[:-1]


class TreeEntry(NamedTuple):
    """One line of `git ls-tree`. The path is in bytes, since it need not be UTF-8."""

    path: bytes
    mode: bytes
    kind: bytes
    object_id: bytes
    #: A blob's size, if the option `-l` was given.
    size: bytes = b"-"


def tree_entries(clone: Path, commit: str, *options: str) -> list[TreeEntry]:
    """Every entry of a commit's tree, with its path from the root."""
    run = git_on_files if "-l" in options else git
    lines = run(clone, "ls-tree", "-rz", "--full-tree", *options, commit).split(b"\0")[:-1]
    parts = (line.partition(b"\t") for line in lines)
    return [TreeEntry(path, *fields.split()) for fields, _, path in parts]


def is_shallow(clone: Path) -> bool:
    return git(clone, "rev-parse", "--is-shallow-repository").startswith(b"true")


def has_commit(folder: Path, commit: str) -> bool:
    asked = git(folder, "cat-file", "--batch-check", stdin=f"{commit}^{{commit}}\n".encode())
    return re.fullmatch(rb"\w+ commit \d+\n", asked) is not None


def lineage_problem(folder: Path, older: str, newer: str) -> str | None:
    try:
        git(folder, "merge-base", "--is-ancestor", "--end-of-options", older, newer)
    except ValueError:
        remedy = f" in the shallow clone {folder}; run git fetch --unshallow"
        return f"{older} is not an ancestor of {newer}{remedy if is_shallow(folder) else ''}"
    return None


class FilesAt(Mapping[str, str]):
    """A commit's regular files by path, each read when it is asked for."""

    def __init__(self, folder: Path, commit: str) -> None:
        self.folder, self.commit = folder, commit

    @cached_property
    def blob_ids(self) -> dict[str, str]:
        files = (e for e in tree_entries(self.folder, self.commit) if e.mode.startswith(b"100"))
        return {each.path.decode(errors="replace"): each.object_id.decode() for each in files}

    def __getitem__(self, path: str) -> str:
        return git(self.folder, "cat-file", "blob", self.blob_ids[path]).decode(errors="replace")

    def __contains__(self, path: Any) -> bool:
        return path in self.blob_ids

    def __iter__(self) -> Iterator[str]:
        return iter(self.blob_ids)

    def __len__(self) -> int:
        return len(self.blob_ids)

    def read_all(self, paths: Sequence[str]) -> dict[str, str]:
        """Read many files with a few calls of git."""
        contents = blobs(self.folder, [self.blob_ids[path].encode() for path in paths])
        return dict(zip(paths, (each.decode(errors="replace") for each in contents), strict=True))

    def lines_with(self, text: str) -> Iterator[tuple[str, int, str]]:
        """Path, number and text of each line that holds `text`, in any case."""
        grep = ("grep", "-FIinz", "--full-name", "-e", text)
        try:
            found = git(self.folder, *grep, self.commit, "--", ":/")
        except ValueError:  # git fails when nothing matches
            return
        for line in found.decode(errors="replace").split("\n")[:-1]:
            place, number, content = line.split("\0", 2)
            yield place.partition(":")[2], int(number), content
