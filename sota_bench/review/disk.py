"""The files of a review: the slice wherever `apply` has continued it, and the logs about it."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sota_bench.formats import read_slice
from sota_bench.review.log import Entry, Logs, Stamp, stamp
from sota_bench.review.state import State, Stored
from sota_bench.storage.registry import EMBEDDED, SliceFile, is_installed, slice_file
from sota_bench.text.plurals import counted


class Disk:
    """Reads a review's files. `state` is what it read last."""

    def __init__(self, named: SliceFile, workspace: Path, logs: Logs) -> None:
        self.named, self.logs = named, logs
        self.root, self.path = workspace.resolve(), named.path.resolve()
        installed = is_installed(self.path, self.root)
        folder = self.root / "datasets" if installed else self.path.parent
        #: The file in which `apply` puts the slice's next version.
        self.successor = folder / f"{named.name}.jsonl"
        #: The slice's name in a log.
        self.key = Path(
            os.path.relpath(self.successor if installed else self.path, self.root)
        ).as_posix()
        self.state: State | None = None
        self._stamps: list[Stamp] = []

    def read(self) -> Stored:
        """The named file, or the one that continues it."""
        if not self.path.exists():
            raise ValueError(f"{self.path} is gone; open the review again under its new name")
        rows = read_slice(self.path)
        if self.successor != self.path and self.successor.exists():
            with suppress(ValueError):  # some other file of that name
                later = read_slice(self.successor)
                ours, theirs = ([replace(r, extra=None) for r in each] for each in (rows, later))
                if ours == theirs[: len(ours)]:
                    return Stored(slice_file(self.successor), list(later))
        return Stored(self.named, list(rows))

    def _is_gone(self, key: str) -> bool:
        paths = (root / key for root in (self.root, EMBEDDED))
        return not any(path.exists() or path.with_suffix(".jsonl").exists() for path in paths)

    def _own_entries(self, stored: Stored) -> list[Entry]:
        """Those on this file, on the table that it continues, or on it under an earlier name."""
        entries, by_slice = self.logs.entries(), defaultdict(list)
        for each in entries:
            by_slice[each.slice].append(each)
        grown = Path(self.key).with_suffix(stored.file.path.suffix)
        own = {
            key
            for key, said in by_slice.items()
            if key in (None, self.key)
            or grown == Path(key).with_suffix(".jsonl")
            or (self._is_gone(key) and stored.is_subject_of(said))
        }
        return [each for each in entries if each.slice in own]

    def now(self, read: Callable[[], Stored]) -> State:
        """Only what has changed is read again."""
        stamps = [stamp(self.path), stamp(self.successor)]
        stored = self.state.stored if self.state and stamps == self._stamps else read()
        if self.logs.refresh() or not (self.state and self.state.stored is stored):
            self.state = State(stored, self._own_entries(stored))
        self._stamps = stamps
        return self.state

    def notices(self, state: State) -> Iterator[str]:
        """Sentences on why some decisions do not count."""
        if count := len(state.changed_since()):
            yield (
                f"{counted(count, 'row')} changed after a decision, by an edit or by being read "
                "with other columns. Those decisions do not count; decide again."
            )
        if state.stored.file.path.resolve() != self.successor and self.successor.exists():
            yield (
                f"{self.successor} does not continue {self.path.name}, so nothing can be "
                "applied. Review that file instead, or move it away."
            )
        own = {each.slice for each in state.log}
        for key in {each.slice for each in self.logs.entries(in_folder=True)} - own:
            if key and self._is_gone(key):
                yield f"Decisions on {key}, which is gone, do not fit these rows, and do not count."
