"""Reading a release file and its slices, and refusing what the protocol forbids."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from sota_bench.corpus import ledger, protocol, vault
from sota_bench.formats import read_slice
from sota_bench.formats.slices import open_slice
from sota_bench.release.selection import Selection, select, with_drafts
from sota_bench.release.settings import ReleaseFile
from sota_bench.slices.columns import checked_columns, using_columns
from sota_bench.storage.files import StrPath
from sota_bench.storage.pins import DeltaResult
from sota_bench.storage.registry import EMBEDDED, find_slice
from sota_bench.storage.settings import read_toml, validated


def located(file: StrPath | None, workspace: StrPath | None) -> tuple[Path, Path]:
    """The release file and its workspace. With no file, the default in the current folder."""
    if file and not Path(file).exists() and Path.cwd().name == "notebooks":
        file = Path("..", file)  # JupyterLab starts a kernel in its notebook's folder
    folder = Path(workspace or (Path(file).parent if file else "."))
    return Path(file or EMBEDDED / "release.toml"), folder


def read_release(
    file: Path,
    *,
    budget: Mapping[str, float] | None = None,
    repos: Mapping[str, StrPath] | None = None,
    sample: int | None = None,
) -> ReleaseFile:
    """Call it within `importing_from` the workspace, where its plugins may lie."""
    settings = read_toml(file, ReleaseFile)
    given: dict[str, Any] = {name: getattr(settings, name) for name in settings.model_fields_set}
    given["budget"] = settings.budget.model_dump() | dict(budget or {})
    # The first match counts.
    clones = {name: str(Path(path).absolute()) for name, path in (repos or {}).items()}
    given["repos"] = clones | settings.repos | clones
    given["sample"] = settings.sample if sample is None else sample
    try:
        given["columns"] = checked_columns(settings.columns)
    except ValueError as error:
        raise ValueError(f"columns: {error} (in {file})") from None
    return validated(ReleaseFile, given)


def refuse_leaks(workspace: Path, selections: Iterable[Selection], *reports: Path) -> None:
    rows = [row for selection in selections for row in selection.everything]
    if leaks := vault.leaks(workspace, rows, reports):
        raise ValueError("\n  ".join(["the embargo is broken, so nothing is released:", *leaks]))


def selections_of(
    settings: ReleaseFile, workspace: Path, pins: Mapping[str, DeltaResult], *, drafts: bool = False
) -> dict[str, Selection]:
    """By each slice as the file writes it. With `drafts`, a slice may have only those."""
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
        selections[given] = replace(selection, given=given, after_the_fact=after_the_fact)
    refuse_leaks(workspace, selections.values())
    return selections
