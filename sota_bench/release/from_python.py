"""Turns a release that is given as a dict into the table that a release file would hold."""

import datetime
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sota_bench.core.digests import slug
from sota_bench.core.rows import row_record
from sota_bench.formats.slices import Slice, open_slice
from sota_bench.runs.keys import note_settings
from sota_bench.runs.models.adapter import ModelAdapter
from sota_bench.storage.files import jsonl_text
from sota_bench.systems.cell import table_of


def _is_code(value: Any) -> bool:
    return callable(value) or isinstance(value, ModelAdapter)


def _plain(value: Any, key: str) -> Any:
    """The value with the types that TOML has. `key` says where it stands, for a message."""
    match value:
        case np.generic():
            return value.item()
        case None | str() | int() | float():
            return value
        case datetime.datetime():
            return value.date()
        case datetime.date():
            return value
        case os.PathLike():
            return Path(value).as_posix()
        case Mapping():
            note_settings({str(name): each for name, each in value.items()})
            return {name: _plain(each, f"{key}.{name}") for name, each in value.items()}
        case list() | tuple():
            return [_plain(each, key) for each in value]
    raise ValueError(
        f"{key} cannot be a {type(value).__name__}; give what a release file would, such as a text"
    )


def _system(given: Any, key: str, workspace: Path) -> Any:
    table = {"python": given} if _is_code(given) else given
    if not isinstance(table, Mapping):
        return _plain(table, key)
    if not _is_code(code := table.get("python")):
        return _plain(_without_none(table), key)
    others = _plain(_without_none({**table, "python": None}), key)
    system = table_of(code, workspace) | others
    if system["name"] in ("<lambda>", "partial"):
        raise ValueError(f"{key}: a function has no name; write dict(name=…, python=function)")
    return system


def _without_none(table: Mapping[str, Any]) -> dict[str, Any]:
    """TOML has no None, so such a key counts as left out."""
    return {key: value for key, value in table.items() if value is not None}


def _with_systems(given: Any, workspace: Path) -> Any:
    """The release's table, or one under `on`, with a table in place of each function."""
    if not isinstance(given, Mapping):
        return _plain(given, "on")
    table = {}
    for key, value in _without_none(given).items():
        if key == "naive":
            table[key] = _system(value, key, workspace)
        elif key == "methods":
            listed = value if isinstance(value, list | tuple) else [value]
            table[key] = [_system(each, key, workspace) for each in listed]
        elif key == "on" and isinstance(value, Mapping):
            table[key] = {name: _with_systems(each, workspace) for name, each in value.items()}
        else:
            table[key] = _plain(value, key)
    return table


def _rows_text(name: str, rows: Any, columns: Any) -> str:
    if not (isinstance(name, str) and name and slug(name) == name):
        raise ValueError(f"slices: rename {name!r}; use only letters, digits, - and _")
    if not isinstance(rows, pd.DataFrame | Slice):
        raise ValueError(f"slices: {name} is no DataFrame, registered name or path")
    try:
        checked = rows if isinstance(rows, Slice) else open_slice(rows, columns=columns)
    except ValueError as error:
        raise ValueError(f"slices: {name}: {error}") from None
    if any(row.embargo for row in checked):
        raise ValueError(
            f"slices: {name} has embargoed rows, which must not be copied to the workspace; "
            "leave them out"
        )
    return jsonl_text(map(row_record, checked))


def release_table(
    given: Mapping[str, Any], workspace: Path, folder: Path
) -> tuple[dict[str, Any], dict[Path, str]]:
    """The table, and the text of a file in `folder` for each DataFrame. Nothing is written."""
    slices, files = given.get("slices"), dict[Path, str]()
    listed = slices if isinstance(slices, list | tuple) else [slices]
    if any(isinstance(each, pd.DataFrame | Slice) for each in (slices, *listed)):
        raise ValueError('slices: give each DataFrame a name, as in slices={"mine": frame}')
    if not isinstance(slices, Mapping):
        return _with_systems(given, workspace), files
    paths = {}
    for name, rows in slices.items():
        if isinstance(rows, str | os.PathLike):
            paths[name] = _plain(rows, "slices")
        else:
            files[path := folder / f"{name}.jsonl"] = _rows_text(name, rows, given.get("columns"))
            paths[name] = path.as_posix()
    table = _with_systems({**given, "slices": list(paths.values())}, workspace)
    if isinstance(lineups := table.get("on"), dict):
        table["on"] = {paths.get(name, name): each for name, each in lineups.items()}
    if isinstance(primary := table.get("primary"), dict) and "slice" in primary:
        primary["slice"] = paths.get(str(primary["slice"]), primary["slice"])
    return table, files
