"""One system's raw answers on one slice: a header, then each prompt, model call and answer."""

import json
import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from sota_bench.runs.failures import cause_of
from sota_bench.runs.keys import note_environment, redacted, redacted_json
from sota_bench.storage.files import json_lines, reading, write_atomically
from sota_bench.storage.layout import ignore_journal

JOURNAL_VERSION = 4
Entry = dict[str, Any]


@dataclass
class Journal:
    """By target: its last entry, and the model calls that were made for it."""

    header: Entry = field(default_factory=dict)
    entries: dict[str, Entry] = field(default_factory=dict)
    calls: defaultdict[str, list[Entry]] = field(default_factory=lambda: defaultdict(list))
    #: What the system said that it took, each time that it was asked. None if it failed unheard.
    reported: defaultdict[str, list[Entry | None]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def is_settled(self, target_id: str) -> bool:
        entry = self.entries.get(target_id, {})
        cause = cause_of(entry)
        return "answer" in entry or bool(entry.get("final") or (cause and cause.is_final))


def reported_in(entry: Entry) -> Entry | None:
    """The `usage` that a system gave with its answer or its failure."""
    match entry:
        case {"answer": {"usage": dict(usage)}} | {"usage": dict(usage)}:
            return usage
    return None


def session_entry(
    target_id: str, model: str, name: str, usage: Entry, blocked: Mapping[str, int]
) -> Entry:
    """An agent's running totals, and its counts of blocked connections, as a line of a journal."""
    entry = {"call_for": target_id, "model": model, "request": "", "session": name, "reply": usage}
    return entry | ({"blocked": blocked} if blocked else {})


def is_journal(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.search(rb'"journal_version" *:', file.readline(4096)))


def read_journal(path: Path) -> Journal:
    """A last line that a crash cut short is not an entry."""
    journal = Journal()
    if not path.exists():
        return journal
    with reading(path) as file:
        for number, entry in json_lines(line for line in file if line.endswith("\n")):
            match entry:
                case {"seconds": seconds} if not isinstance(seconds, int | float):
                    raise ValueError(f"line {number}: seconds is not a number")
                case {"target_id": str(target_id)}:
                    journal.entries[target_id] = entry
                    if (usage := reported_in(entry)) is not None or "error" in entry:
                        journal.reported[target_id].append(usage)
                case {
                    "call_for": str(target_id),
                    "model": str(),
                    "request": str(),
                    "reply": dict(),
                }:
                    journal.calls[target_id].append(entry)
                case {"prompt_for": str(), "prompt": str()}:
                    pass  # these can hold whole trees, and only a report's reader needs them
                case {"journal_version": version}:
                    if version not in range(1, JOURNAL_VERSION + 1):
                        raise ValueError(f"journal version {version!r} needs a newer sota_bench")
                    journal.header = entry
                case _:
                    raise ValueError(f"line {number}: not a journal entry")
    return journal


class Writer:
    """Appends from any thread. Each entry reaches the file at once."""

    def __init__(self, file: BinaryIO, earlier: Journal) -> None:
        self.earlier, self.path = earlier, Path(file.name)
        self._file, self._lock = file, threading.Lock()
        note_environment()

    def append(self, entry: Entry) -> None:
        if redacted(line := json.dumps(entry)) != line:
            # Value by value, since a key of digits could also match a number.
            line = json.dumps(redacted_json(json.loads(line)))
        with self._lock:
            self._file.write(line.encode() + b"\n")
            self._file.flush()

    def keep_prompt(self, target_id: str, prompt: str) -> None:
        """Record a prompt that is about to be sent."""
        self.append({"prompt_for": target_id, "prompt": prompt})


@contextmanager
def appending(path: Path, header: Mapping[str, Any]) -> Iterator[Writer]:
    """Become the journal's one writer."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path.with_name(f".{path.name}.lock")).acquire(blocking=False)
    except Timeout:
        raise ValueError(f"another process is writing {path}; wait for it to end") from None
    with lock:
        ignore_journal(path)
        if not path.exists():
            write_atomically(
                path, json.dumps({"journal_version": JOURNAL_VERSION, **header}) + "\n"
            )
        earlier = read_journal(path)
        with path.open("r+b") as file:
            file.seek(file.read().rfind(b"\n") + 1)
            file.truncate()
            yield Writer(file, earlier)
