"""Reading a release file and its slices, and refusing what the protocol forbids."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from sota_bench.core.digests import slug
from sota_bench.corpus import ledger, protocol, vault
from sota_bench.formats import read_slice
from sota_bench.formats.slices import open_slice
from sota_bench.release.from_python import release_table
from sota_bench.release.model_use import may_use_a_model
from sota_bench.release.selection import Selection, select, with_drafts
from sota_bench.release.settings import ReleaseFile
from sota_bench.runs.keys import redacted
from sota_bench.storage.files import StrPath, write_atomically
from sota_bench.storage.layout import GIVEN_RELEASES, ignore_runs
from sota_bench.storage.pins import DeltaResult
from sota_bench.storage.registry import EMBEDDED, find_slice
from sota_bench.storage.settings import read_json, read_toml, validated
from sota_bench.storage.tables import checked_columns, using_columns
from sota_bench.systems.cell_source import CellFunction


@dataclass(frozen=True)
class ReleaseTable:
    """A release that is given by its keys, and not as a file."""

    table: dict[str, Any]
    workspace: Path


#: A release file, or its keys. None means the default release.
Given: TypeAlias = StrPath | Mapping[str, Any] | ReleaseTable | None


def _from_dict(given: Mapping[str, Any], workspace: StrPath | None) -> ReleaseTable:
    """Write the dict's DataFrames as files, so that they can be read like any others."""
    is_inside = Path.cwd().name == "notebooks" and Path("..", "release.toml").exists()
    (folder := Path(workspace or (".." if is_inside else "."))).mkdir(parents=True, exist_ok=True)
    table, files = release_table(given, folder, GIVEN_RELEASES)
    for name, content in files.items():
        ignore_runs(folder)
        write_atomically(folder / name, content)
    return ReleaseTable(table, folder)


def located(file: Given, workspace: StrPath | None) -> tuple[Path | ReleaseTable, Path]:
    """The release and its workspace. With no file, the default in the current folder."""
    if isinstance(file, Mapping):
        file = _from_dict(file, workspace)
    if isinstance(file, ReleaseTable):
        return file, file.workspace
    if file and not Path(file).exists() and Path.cwd().name == "notebooks":
        file = Path("..", file)  # JupyterLab starts a kernel in its notebook's folder
    folder = Path(file).parent if file else Path()
    if folder.match(GIVEN_RELEASES.as_posix()):
        folder = folder.parent.parent
    return Path(file or EMBEDDED / "release.toml"), Path(workspace or folder)


def as_file(release: Path | ReleaseTable, label: str) -> Path:
    """A file from which the report's notebooks can open the release."""
    if isinstance(release, Path):
        return release

    def as_text(value: Any) -> str:
        return value.source if isinstance(value, CellFunction) else str(value)

    file = release.workspace / GIVEN_RELEASES / f"{slug(label)}.json"
    ignore_runs(release.workspace)
    text = json.dumps(release.table, indent=2, default=as_text)
    write_atomically(file, redacted(text) + "\n")
    return file


def read_release(
    file: Path | ReleaseTable,
    *,
    budget: Mapping[str, float] | None = None,
    repos: Mapping[str, StrPath] | None = None,
    sample: int | None = None,
) -> ReleaseFile:
    """Read and check a release. Call this within `importing_from`, so that plugins are found."""
    if isinstance(file, ReleaseTable):
        settings, where = validated(ReleaseFile, file.table), ""
    else:
        read = read_json if file.suffix == ".json" else read_toml
        settings, where = read(file, ReleaseFile), f" (in {file})"
    given: dict[str, Any] = {name: getattr(settings, name) for name in settings.model_fields_set}
    given["budget"] = settings.budget.model_dump() | dict(budget or {})
    # The first match counts.
    clones = {name: str(Path(path).absolute()) for name, path in (repos or {}).items()}
    given["repos"] = clones | settings.repos | clones
    given["sample"] = settings.sample if sample is None else sample
    try:
        given["columns"] = checked_columns(settings.columns)
    except ValueError as error:
        raise ValueError(f"columns: {error}{where}") from None
    return validated(ReleaseFile, given)


def refuse_leaks(workspace: Path, selections: Iterable[Selection], *reports: Path) -> None:
    rows = [row for selection in selections for row in selection.everything]
    if leaks := vault.leaks(workspace, rows, reports):
        raise ValueError("\n  ".join(["the embargo is broken, so nothing is released:", *leaks]))


def selections_of(
    settings: ReleaseFile, workspace: Path, pins: Mapping[str, DeltaResult], *, drafts: bool = False
) -> dict[str, Selection]:
    """The rows that count, by the file's name for each slice. `drafts` allows unreviewed audits."""
    found = {given: open_slice(given, workspace, settings.columns) for given in settings.slices}
    if len({each.name for each in found.values()}) < len(settings.slices):
        raise ValueError("two slices of the release file have the same name")
    selections = {}
    for given, each in found.items():
        if (path := each.file.path).is_file():
            with using_columns(settings.columns):
                stored = read_slice(path) if each.is_derived else each
            for breach in ledger.breaches(find_slice(path), stored):
                raise ValueError(breach)
        after_the_fact = protocol.scored_unregistered(each.file, pins)
        selection = select(
            with_drafts(each) if drafts else each, settings, settings.systems_on(given)
        )
        if selection.contamination and not may_use_a_model(selection, settings, workspace):
            selection = replace(selection, contamination=None)
        selections[given] = replace(selection, given=given, after_the_fact=after_the_fact)
    refuse_leaks(workspace, selections.values())
    return selections
