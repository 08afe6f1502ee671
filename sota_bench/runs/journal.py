"""One system's raw answers on one slice: a header line, then a line for each call."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sota_bench._files import json_lines, reading, write_atomically

JOURNAL_VERSION = 1
Entry = dict[str, Any]


def is_journal(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.search(rb'"journal_version" *:', file.readline(4096)))


def read_journal(path: Path) -> dict[str, Entry]:
    """The last entry for each target. A last line that a crash cut short is not an entry."""
    entries: dict[str, Entry] = {}
    if not path.exists():
        return entries
    with reading(path) as file:
        for number, entry in json_lines(line for line in file if line.endswith("\n")):
            match entry:
                case {"target_id": str(target_id)}:
                    entries[target_id] = entry
                case {"journal_version": version}:
                    if version != JOURNAL_VERSION:
                        raise ValueError(f"journal version {version!r} needs a newer sota_bench")
                case _:
                    raise ValueError(f"line {number}: not a journal entry")
    return entries


@contextmanager
def appending(path: Path, header: Mapping[str, Any]) -> Iterator[Callable[[Entry], None]]:
    """Become the journal's one writer. Each entry reaches the file at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path.with_name(f".{path.name}.lock")).acquire(blocking=False)
    except Timeout:
        raise ValueError(f"another process is writing {path}; wait for it to end") from None
    with lock:
        if not path.exists():
            write_atomically(
                path, json.dumps({"journal_version": JOURNAL_VERSION, **header}) + "\n"
            )
        with path.open("r+b") as file:
            file.seek(file.read().rfind(b"\n") + 1)
            file.truncate()

            def append(entry: Entry) -> None:
                file.write(json.dumps(entry).encode() + b"\n")
                file.flush()

            yield append
