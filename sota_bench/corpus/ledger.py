"""A registered slice's versions: the rows that each added, so that any loss or edit shows."""

import datetime
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from filelock import FileLock

from sota_bench.core.digests import digest
from sota_bench.core.records import row_record
from sota_bench.core.rows import BenchEntry
from sota_bench.formats import read_slice
from sota_bench.slices.validation import problems_in
from sota_bench.storage.files import append_atomically, json_lines, jsonl_text, reading
from sota_bench.storage.registry import SUFFIX, SliceFile, is_installed, slice_file
from sota_bench.storage.settings import Settings, validated

_LEDGER = ".ledger.jsonl"


class Version(Settings):
    format_version: Literal[1]
    date: datetime.date
    primary_metric: str
    headline_split: str | None
    #: The digest of each new row, by id.
    added: dict[str, str]


def _file(found: SliceFile) -> Path:
    return found.path.with_name(found.name + _LEDGER)


def versions(found: SliceFile) -> list[Version]:
    if not _file(found).exists():
        return []
    with reading(_file(found)) as file:
        return [validated(Version, value, line) for line, value in json_lines(file)]


def _digests(rows: Sequence[BenchEntry]) -> dict[str, str]:
    """The user's own columns are not hashed, so they may be edited."""
    shown = (row for row in rows if not row.embargo)
    return {row.finding_id: digest(row_record(row, extra=False))[:16] for row in shown}


def breaches(found: SliceFile, rows: Sequence[BenchEntry]) -> Iterator[str]:
    """How the slice, or its registration, departs from what was recorded."""
    if not (recorded := versions(found)):
        return
    now = _digests(rows)
    before = {name: value for version in recorded for name, value in version.added.items()}
    removed = [name for name in before if name not in now]
    edited = [name for name, value in before.items() if now.get(name, value) != value]
    if removed and found.path != (grown := found.path.with_suffix(".jsonl")) and grown.exists():
        yield f"{grown} has replaced {found.path}; use the new file"
    for what, names in (("removed", removed), ("edited", edited)):
        if names:
            yield (
                f"{found.name} may only grow, but {len(names)} rows were {what} "
                f"({', '.join(names[:5])}); restore them, and supersede them with new rows"
            )
    for key in ("primary_metric", "headline_split"):
        if getattr(found.registration, key, None) != (fixed := getattr(recorded[0], key)):
            yield f"{found.name} was registered with {key} = {fixed!r}; restore its {SUFFIX}"


def _unrecorded(recorded: list[Version], rows: Sequence[BenchEntry]) -> list[BenchEntry]:
    known = {name for version in recorded for name in version.added}
    return [row for row in rows if row.finding_id not in known and not row.embargo]


def version_of(found: SliceFile, rows: Sequence[BenchEntry]) -> int | None:
    if not found.registration:
        return None
    return len(recorded := versions(found)) + bool(_unrecorded(recorded, rows))


def record(found: SliceFile, rows: Sequence[BenchEntry]) -> None:
    """Make the rows that the ledger lacks its next version."""
    if found.registration and (added := _digests(_unrecorded(versions(found), rows))):
        fixed = found.registration.model_dump(include={"primary_metric", "headline_split"})
        version = Version(format_version=1, date=datetime.date.today(), added=added, **fixed)
        append_atomically(_file(found), version.model_dump_json() + "\n")


def _growable(found: SliceFile, workspace: Path) -> SliceFile:
    """An installed slice grows as a copy in the workspace, and a spreadsheet as a JSONL copy."""
    if not is_installed(found.path, workspace) and found.path.suffix == ".jsonl":
        return found
    folder = workspace / "datasets" if is_installed(found.path, workspace) else found.path.parent
    copy = folder / f"{found.name}.jsonl"
    if copy.exists():
        raise ValueError(f"{copy} has replaced {found.path}; use the new file")
    append_atomically(copy, jsonl_text(map(row_record, read_slice(found.path))))
    for name in (found.name + SUFFIX, found.name + _LEDGER):
        if found.path.with_name(name).exists() and not (folder / name).exists():
            shutil.copyfile(found.path.with_name(name), folder / name)
    return slice_file(copy)


def append_rows(found: SliceFile, new: Sequence[BenchEntry], workspace: Path) -> SliceFile:
    """The one way in which a slice changes. Returns the slice that now holds the rows."""
    found = _growable(found, workspace)
    with FileLock(found.path.with_name(f".{found.name}.lock")):
        rows = read_slice(found.path) if found.path.exists() else []
        problems = list(breaches(found, rows))
        taken = {row.finding_id for row in rows}
        superseded = {row.supersedes for row in rows} - {None}
        problems += [
            f"{found.name} already has {row.finding_id}, or a correction of the same row"
            for row in new
            if row.finding_id in taken or row.supersedes in superseded
        ]
        known = set(problems_in(rows))
        problems += [each for each in problems_in([*rows, *new]) if each not in known]
        if problems:
            raise ValueError(f"nothing was added: {problems[0]}")
        record(found, rows)
        append_atomically(found.path, jsonl_text(map(row_record, new)))
        record(found, [*rows, *new])
    return found
