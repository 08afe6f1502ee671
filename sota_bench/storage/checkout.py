"""A folder that holds exactly one version of some source, and changes to another cheaply.

Files are written from their blobs, so no hook, filter or attribute has a say, and the index of
what the folder holds is in memory, so nothing on disk leads to the clone.
"""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, Self

from sota_bench.storage.git import FilesAt, TreeEntry, blobs, tree_entries
from sota_bench.storage.scratch import Scratch

_FOLDER, _FILE, _PROGRAM, _LINK = b"040000", b"100644", b"100755", b"120000"
_POINTER = re.compile(rb"version https://\S+/spec/v1\r?\n(ext-.*\n)*oid sha256:")
#: The three lines of a Git LFS pointer take this much, and LFS allows no more than a kilobyte.
_POINTER_SIZES = range(120, 1024)
_stamp = attrgetter("st_ino", "st_mode", "st_size", "st_mtime_ns", "st_ctime_ns")


class Version(NamedTuple):
    """The files and folders of one tree."""

    #: Each path's git mode and a key of its content, parents first.
    entries: dict[bytes, tuple[bytes, bytes]]
    read: Callable[[Sequence[bytes]], Iterable[bytes]]
    #: The paths of the "submodules" and of the "lfs" pointers, if any. Their content is missing.
    gaps: dict[str, list[str]]


def _inline(files: Mapping[str, str]) -> Iterator[TreeEntry]:
    """As git would list them, with each file's content in place of its id."""
    for name, text in files.items():
        path, content = Path(name), text.encode(errors="replace")
        yield from (TreeEntry(bytes(each), _FOLDER, b"tree", b"") for each in path.parents[-2::-1])
        yield TreeEntry(bytes(path), _FILE, b"blob", content, b"%d" % len(content))


def version_of(files: Mapping[str, str]) -> Version:
    """A commit's `FilesAt`, or texts by path."""
    read: Callable[[Sequence[bytes]], Iterable[bytes]]
    if isinstance(files, FilesAt):
        read = partial(blobs, files.folder)
        listed = tree_entries(files.folder, files.commit, "-t", "-l")
    else:
        read, listed = iter, list(_inline(files))
    small = [each for each in listed if each.size.isdigit() and int(each.size) in _POINTER_SIZES]
    contents = zip(small, read([each.object_id for each in small]), strict=True)
    pointers = [each for each, content in contents if _POINTER.match(content)]
    modules = [each for each in listed if each.kind == b"commit"]
    gaps = {
        kind: [each.path.decode(errors="replace") for each in some]
        for kind, some in (("submodules", modules), ("lfs", pointers))
        if some
    }
    # A submodule becomes an empty folder.
    entries = {
        e.path: (e.mode, e.object_id) if e.kind == b"blob" else (_FOLDER, b"") for e in listed
    }
    return Version(entries, read, gaps)


def _create(path: bytes, mode: bytes, content: bytes) -> None:
    if mode == _LINK:
        os.symlink(content, path)
        return
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
    descriptor = os.open(path, flags, 0o755 if mode == _PROGRAM else 0o644)
    try:
        while content:
            content = content[os.write(descriptor, content) :]
    finally:
        os.close(descriptor)


class Checkout:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._home: Scratch | None = None
        self._root = b""
        self._held: dict[bytes, tuple[tuple[bytes, bytes], tuple[int, ...]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def remove(self) -> None:
        self._held = {}
        if self._home:
            self._home.remove()

    def _move(self, wanted: Mapping[bytes, tuple[bytes, bytes]]) -> set[bytes]:
        """Take what can be kept to a new address, which no scanner's cache has seen."""
        home = Scratch()
        root = bytes(home.path) + b"/tree/"
        os.mkdir(root)
        try:
            kept = set(self._sweep(self._root, root, wanted)) if self._held else set()
        except OSError:  # the scanner locked or removed a folder
            home.remove()
            self.remove()
            return self._move(wanted)
        self.remove()
        self._home, self._root = home, root
        return kept

    def _sweep(
        self, old: bytes, root: bytes, wanted: Mapping[bytes, tuple[bytes, bytes]]
    ) -> Iterator[bytes]:
        """Delete all that is not both wanted and as we left it, and name the rest."""
        if os.lstat(old[:-1]).st_mode != (folder_mode := os.lstat(root).st_mode):
            raise NotADirectoryError
        os.rename(old, root)
        folders = [b""]
        for folder in folders:
            for found in list(os.scandir(root + folder)):
                path, status = folder + found.name, found.stat(follow_symlinks=False)
                entry = wanted.get(path)
                if self._held.get(path) == (entry, _stamp(status)) and entry != (_FOLDER, b""):
                    yield path
                elif entry == (_FOLDER, b"") and status.st_mode == folder_mode:
                    folders.append(path + b"/")
                    yield path
                elif found.is_dir(follow_symlinks=False):
                    shutil.rmtree(found.path)
                else:
                    os.unlink(found.path)

    def show(self, version: Version) -> Path:
        """Make the folder hold this version and nothing else, whatever was done to it."""
        entries = version.entries
        kept = self._move(entries)
        root, missing = self._root, [path for path in entries if path not in kept]
        for path in missing:
            if not {b"", b".", b"..", b".git"}.isdisjoint(path.lower().split(b"/")):
                raise ValueError(f"the source path {os.fsdecode(path)!r} leads out of its tree")
            # Folders come before any link is made, so that nothing is written through one.
            if entries[path][0] == _FOLDER:
                os.mkdir(root + path)
        files = [path for path in missing if entries[path][0] != _FOLDER]
        for path, content in zip(files, version.read([entries[p][1] for p in files]), strict=True):
            _create(root + path, entries[path][0], content)
        # One time for all, or the newest files would be those that the fix changed. It is in the
        # past, so that any write shows.
        past, held = (time.time_ns() - 10**10,) * 2, {}
        for path, entry in entries.items():
            os.utime(root + path, ns=past, follow_symlinks=False)
            held[path] = entry, _stamp(os.lstat(root + path))
        self._held = held
        return Path(os.fsdecode(root))
