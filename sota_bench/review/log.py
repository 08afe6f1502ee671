"""Decisions on disk. Each session appends to a file of its own, so git never has to merge one."""

import datetime
import getpass
import json
import os
import re
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AwareDatetime, Field, model_validator

from sota_bench.core.digests import slug
from sota_bench.core.records import validate_entry
from sota_bench.core.rows import GROUND_TRUTH_VALUES, as_list, checked_word
from sota_bench.cvss import vector_score
from sota_bench.source.places import parse_place
from sota_bench.storage.files import parse_json, reading
from sota_bench.storage.settings import Name, Settings, validated

Stamp = tuple[int, int, int] | None
_TICK = datetime.timedelta(microseconds=1)


def as_classes(text: str) -> list[str]:
    return as_list(re.sub(r"(?i)\bCWE[ :_]+(?=\d)", "CWE-", text))


def checked_cwe(text: str, digits: str = "[1-9][0-9]{0,3}") -> str:
    if not (number := re.fullmatch(f"(?:CWE-?)?0*({digits})", text, re.IGNORECASE)):
        raise ValueError(f"write a CWE as CWE-862, not {text!r:.40}")
    return f"CWE-{number[1]}"


def _logged_cwe(text: str) -> str:
    """Older logs hold any number."""
    return checked_cwe(text, r"\d+")


def _vector(text: str) -> str:
    vector_score(text)
    return text.strip()


def check_impact(label: str | None, vector: str | None) -> None:
    """Not a rule of `Decision`, since older logs hold such vectors."""
    if vector and not vector_score(vector) and label in ("vuln", "wontfix"):
        raise ValueError(
            "a flaw with no impact scores 0.0; rate its confidentiality, integrity or availability"
        )


Places = list[Annotated[str, AfterValidator(lambda text: str(parse_place(text)))]]
Label = Annotated[str, AfterValidator(lambda text: checked_word("it", text, GROUND_TRUTH_VALUES))]


class Decision(Settings):
    """What a reviewer says of a row. None leaves that part of the row as it is."""

    label: Label
    cwe: list[Annotated[str, AfterValidator(_logged_cwe)]] | None = None
    owasp: list[str] | None = None
    vector: Annotated[str, AfterValidator(_vector)] | None = None
    reason: str = Field("", max_length=20_000)
    #: From version 3: all the places of an audit's flaw, and where they are at its fixed commit.
    places: Places | None = None
    fixed_places: Places | None = None
    #: From version 3: the first id of the known flaw that an unmatched finding is a place of.
    same_as: str | None = None

    @model_validator(mode="after")
    def _is_a_flaw_if_known(self) -> Self:
        if self.same_as and self.label != "vuln":
            raise ValueError("a finding that is the same as a known flaw has the label vuln")
        return self


class Entry(Settings):
    """One line of a log: a decision, which may add its row, or the undoing of one."""

    format_version: Literal[1, 2, 3]
    id: str
    time: AwareDatetime
    reviewer: Name
    by: Literal["person", "model"]
    row: str
    #: From version 2: the slice's file as seen from the workspace, and the digest of its rows.
    slice: str | None = None
    slice_digest: str | None = None
    #: From version 2: the digest of what the row showed, and the label that it had.
    content: str | None = None
    was: str | None = None
    decision: Decision | None = None
    #: The reviewer had not been shown the row's label.
    blind: bool = False
    #: The ids of the entries that an adjudicator saw, and overrules.
    settles: list[str] = []
    #: From version 3: it only changes the reason of a decision that was overruled.
    is_note: bool = False
    adds: dict[str, Any] | None = None
    undoes: str | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.decision is None) == (self.undoes is None):
            raise ValueError("an entry holds either a decision or what it undoes")
        if self.adds is not None:
            validate_entry(self.adds)
        return self


class Reviewer:
    """Who decides in one session: by default, the login. A model's decisions are marked as such."""

    def __init__(self, name: str | None = None, is_model: bool = False) -> None:
        if is_model and not name:
            raise ValueError(
                "give the model a reviewer's name, or its decisions would replace yours"
            )
        self.name, self.is_model = name or getpass.getuser(), is_model
        self._session = secrets.token_hex(4)

    def _entry(self, row: str, after: Sequence[Entry], **content: Any) -> Entry:
        """A new entry, dated after the last of `after`, even if that one's clock was ahead."""
        times = [datetime.datetime.now(datetime.UTC), *(each.time + _TICK for each in after[-1:])]
        who = {"reviewer": self.name, "by": "model" if self.is_model else "person"}
        when = {"id": secrets.token_hex(8), "time": max(times)}
        return validated(Entry, {"format_version": 3, "row": row, **who, **when, **content})

    def _append(self, folder: Path, entries: Sequence[Entry]) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        lines = (each.model_dump(mode="json", exclude_defaults=True) for each in entries)
        text = "".join(json.dumps(line) + "\n" for line in lines).encode()
        path = folder / f"{slug(self.name)}-{self._session}.jsonl"
        with open(path, "a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            if file.read(1) in (b"", b"\n"):
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
                return path
        # A full disk cut the last line short. Text after it would make the file unreadable.
        self._session = secrets.token_hex(4)
        return self._append(folder, entries)


def _entries_in(path: Path) -> Iterator[Entry]:
    with reading(path) as file:
        for number, line in enumerate(file, 1):
            try:
                value = parse_json(line, number) if line.strip() else None
            except ValueError as error:
                if line.endswith("\n"):
                    raise ValueError(f"{error}; restore that line, or delete it") from None
                return  # it is being written, or a crash fell before the decision was confirmed
            if value is not None:
                yield validated(Entry, value, number)


def stamp(path: Path) -> Stamp:
    """What differs once a file has been written to."""
    try:
        found = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return found.st_mtime_ns, found.st_size, found.st_ino


class Logs:
    """The files in a slice's folder, and with `siblings` those of other slices.

    A slice that was renamed has left its decisions in one of those.
    """

    def __init__(self, folder: Path, siblings: bool) -> None:
        self._folder, self._siblings = folder, siblings
        self._files: dict[Path, tuple[Stamp, list[Entry]]] = {}

    def _read(self, path: Path) -> list[Entry]:
        if path.parent == self._folder:
            return list(_entries_in(path))
        try:
            return [each for each in _entries_in(path) if each.slice]
        except ValueError:
            return []  # that slice's own review reports it

    def refresh(self) -> bool:
        """Read the files that have changed. Gives whether there were any."""
        root, pattern = (self._folder.parent, "*/*") if self._siblings else (self._folder, "*")
        stamps = {path: stamp(path) for path in sorted(root.glob(f"{pattern}.jsonl"))}
        known = {path: held for path, held in self._files.items() if held[0] == stamps.get(path)}
        if len(known) == len(stamps) == len(self._files):
            return False
        self._files = {k: known.get(k) or (now, self._read(k)) for k, now in stamps.items()}
        return True

    def append(self, reviewer: Reviewer, entries: Sequence[Entry]) -> None:
        path = reviewer._append(self._folder, entries)
        self._files[path] = stamp(path), [*self._files.get(path, (None, []))[1], *entries]

    def entries(self, *, in_folder: bool = False) -> list[Entry]:
        """Everybody's, oldest first. A file that was copied counts once."""
        files = (v for k, v in self._files.items() if k.parent == self._folder or not in_folder)
        found = {each.id: each for _, entries in files for each in entries}
        return sorted(found.values(), key=lambda each: each.time)
