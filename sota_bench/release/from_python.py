"""Turns a release that is given as a dict into the table that a release file would hold."""

import datetime
import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sota_bench.core.digests import slug
from sota_bench.core.records import row_record
from sota_bench.formats.slices import Slice, open_slice
from sota_bench.runs.keys import note_settings
from sota_bench.runs.models.adapter import ModelAdapter
from sota_bench.storage.files import jsonl_text
from sota_bench.systems.function import table_of


def _is_code(value: Any) -> bool:
    return callable(value) or isinstance(value, ModelAdapter)


@dataclass
class _Converter:
    """Gives the values of a release the types that TOML has."""

    workspace: Path
    folder: Path
    #: The content of a file in `folder` for each DataFrame.
    files: dict[Path, bytes]

    def plain(self, value: Any, key: str) -> Any:
        """`key` says where the value is, for a message."""
        match value:
            case np.generic():
                return value.item()
            case datetime.datetime():
                return value.date()
            case None | str() | int() | float() | datetime.date():
                return value
            case os.PathLike():
                return Path(value).as_posix()
            case Mapping():
                note_settings({str(name): each for name, each in value.items()})
                return {name: self.plain(each, f"{key}.{name}") for name, each in value.items()}
            case list() | tuple():
                return [self.plain(each, key) for each in value]
            case pd.DataFrame() | pd.Series() if key.endswith(".predictions"):
                return self.answers(value, key)
        kind = type(value).__name__
        raise ValueError(f"{key} cannot be a {kind}; give what a release file would, such as text")

    def answers(self, table: "pd.DataFrame | pd.Series[Any]", key: str) -> str:
        """The path of a Parquet file, which is read just as the DataFrame itself would be."""
        frame = table.to_frame("prediction") if isinstance(table, pd.Series) else table
        try:
            content = frame.to_parquet()
        except (ValueError, TypeError, NotImplementedError) as error:  # pyarrow's kinds
            raise ValueError(f"{key}: give each column one name and one type ({error})") from None
        path = self.folder / "answers" / f"{hashlib.sha256(content).hexdigest()[:12]}.parquet"
        self.files[path] = content
        return path.as_posix()

    def system(self, given: Any, key: str) -> Any:
        table = {"python": given} if _is_code(given) else given
        if isinstance(table, pd.DataFrame | pd.Series):
            raise ValueError(f"{key}: answers need a name; write dict(name=…, predictions=frame)")
        if not isinstance(table, Mapping):
            return self.plain(table, key)
        if not _is_code(code := table.get("python")):
            return self.plain(_without_none(table), key)
        others = self.plain(_without_none({**table, "python": None}), key)
        system = table_of(code, self.workspace) | others
        if system["name"] in ("<lambda>", "partial"):
            raise ValueError(f"{key}: a function has no name; write dict(name=…, python=function)")
        return system

    def lineup(self, given: Any) -> Any:
        """The release's own table, or one under `on`."""
        if not isinstance(given, Mapping):
            return self.plain(given, "on")
        table = {}
        for key, value in _without_none(given).items():
            if key == "naive":
                table[key] = self.system(value, key)
            elif key == "methods":
                listed = value if isinstance(value, list | tuple) else [value]
                table[key] = [self.system(each, key) for each in listed]
            elif key == "on" and isinstance(value, Mapping):
                table[key] = {name: self.lineup(each) for name, each in value.items()}
            else:
                table[key] = self.plain(value, key)
        return table


def _without_none(table: Mapping[str, Any]) -> dict[str, Any]:
    """TOML has no None, so such a key counts as left out."""
    return {key: value for key, value in table.items() if value is not None}


def _rows_file(name: str, rows: Any, columns: Any) -> bytes:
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
    return jsonl_text(map(row_record, checked)).encode()


def release_table(
    given: Mapping[str, Any], workspace: Path, folder: Path
) -> tuple[dict[str, Any], dict[Path, bytes]]:
    """The table, and the content of a file in `folder` for each DataFrame. Nothing is written."""
    slices, files = given.get("slices"), dict[Path, bytes]()
    convert = _Converter(workspace, folder, files)
    listed = slices if isinstance(slices, list | tuple) else [slices]
    if any(isinstance(each, pd.DataFrame | Slice) for each in (slices, *listed)):
        raise ValueError('slices: give each DataFrame a name, as in slices={"mine": frame}')
    if not isinstance(slices, Mapping):
        return convert.lineup(given), files
    paths = {}
    for name, rows in slices.items():
        if isinstance(rows, str | os.PathLike):
            paths[name] = convert.plain(rows, "slices")
        else:
            files[path := folder / f"{name}.jsonl"] = _rows_file(name, rows, given.get("columns"))
            paths[name] = path.as_posix()
    table = convert.lineup({**given, "slices": list(paths.values())})
    if isinstance(lineups := table.get("on"), dict):
        table["on"] = {paths.get(name, name): each for name, each in lineups.items()}
    if isinstance(primary := table.get("primary"), dict) and "slice" in primary:
        primary["slice"] = paths.get(str(primary["slice"]), primary["slice"])
    return table, files
