"""A measured release as a Parquet file, from which its notebooks take the table of answers.

The notebooks then grade nothing. They read the slices again, and all else follows from the table.
"""

import datetime
import json
import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ConfigDict, TypeAdapter

from sota_bench.core.metrics import event_columns
from sota_bench.findings import Finding
from sota_bench.formats.slices import open_slice
from sota_bench.grading import objects
from sota_bench.release.answers import Answered, Origin
from sota_bench.release.bill import Bill
from sota_bench.release.file import read_release
from sota_bench.release.results import Movement, Release, SliceResult, corrected
from sota_bench.release.selection import Memory, select
from sota_bench.storage.pins import DeltaResult

#: The environment variable that names the file to the notebooks' kernels.
MEASURED = "SOTA_BENCH_MEASURED"
#: The fields of a prediction that hold more than a word or a number. They are stored as JSON.
_NESTED = [
    *("judged", "findings", "counted", "finding_names", "decisions", "evidence"),
    *("value", "reply", "remarks"),
]
_OF_SELECTION = ("given", "dataset_hash", "contamination", "after_the_fact")
_KEYS = ["slice", "role", "system"]


@dataclass(frozen=True)
class _SliceFacts:
    #: As the release file writes it.
    given: str
    dataset_hash: str
    memory: Memory | None
    contamination: str | None
    after_the_fact: bool
    origins: dict[str, Origin]
    caveats: list[str]


@dataclass(frozen=True)
class _Facts:
    """All of a release except its table. It is stored in the Parquet file's metadata."""

    __pydantic_config__ = ConfigDict(ser_json_inf_nan="constants")

    file: Path
    workspace: Path
    date: datetime.date
    repos: dict[str, str]
    slices: dict[str, _SliceFacts]
    primary: tuple[str, str]
    not_run: dict[str, str]
    pins: list[str]
    history: dict[str, DeltaResult]
    movements: list[Movement]
    bill: Bill
    labels_to_overturn: int | None


def _tables(result: SliceResult) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for name, each in result.systems.items():
        yield "system", name, each.table
        if each.table_with_recalled is not None:
            yield "with recalled", name, each.table_with_recalled
    for name, floor in result.floors.items():
        if name not in result.selection.grader.guesses:  # those are quicker to count than to read
            yield "floor", name, floor.answers


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    encode = json.JSONEncoder(default=asdict).encode
    used = (name for name in _NESTED if table[name].notna().any())
    texts = {name: table[name].map(encode, na_action="ignore").astype(object) for name in used}
    return table.astype(dict.fromkeys(event_columns(table), float)).assign(**texts)


def _decoded(name: str, text: str) -> Any:
    """JSON has turned the tuples of a prediction into lists, and its findings into objects."""
    value = json.loads(text)
    if name == "findings":
        return tuple(Finding(**each | {"cwes": tuple(each["cwes"])}) for each in value)
    return tuple(value) if isinstance(value, list) and name != "value" else value


def _nested(flat: pd.DataFrame) -> pd.DataFrame:
    table = flat.drop(columns=_KEYS).reset_index(drop=True)
    for name in _NESTED:
        if table[name].notna().any():
            table[name] = objects(text and _decoded(name, text) for text in table[name])
    # Joining the tables has left gaps where one of them lacks a column.
    never = [name for name in event_columns(table) if table[name].isna().all()]
    flags = [name for name in ("headline", "correct") if table[name].notna().all()]
    return table.drop(columns=never).astype(dict.fromkeys(flags, bool))


def _read(file: str) -> pd.DataFrame:
    """The table with its texts as Python objects, and None for a gap, as they were graded."""
    table = pd.read_parquet(file)
    for name, column in table.select_dtypes(["object", "string"]).items():
        codes, texts = pd.factorize(column)
        table[name] = objects(np.append(texts.to_numpy(object), [None])[codes])
    return table


def hand_over(release: Release, release_file: Path, file: Path) -> None:
    """Write the release, which was measured from `release_file`, to `file`."""
    table = pd.concat(
        _flat(lines).assign(slice=name, role=role, system=system)
        for name, result in release.slices.items()
        for role, system, lines in _tables(result)
    )
    slices = {
        name: _SliceFacts(
            each.selection.given,
            each.selection.dataset_hash,
            each.selection.memory,
            each.selection.contamination,
            each.selection.after_the_fact,
            {system: answered.origin for system, answered in each.systems.items()},
            each.floor_caveats,
        )
        for name, each in release.slices.items()
    }
    facts = _Facts(
        file=release_file.resolve(),
        workspace=release.workspace.resolve(),
        date=release.settings.date,
        repos=release.settings.repos,
        slices=slices,
        primary=release.primary,
        not_run=release.not_run,
        pins=list(release.pins),
        history=release.history,
        movements=release.movements,
        bill=release.bill,
        labels_to_overturn=release.labels_to_overturn,
    )
    table.attrs["facts"] = TypeAdapter(_Facts).dump_json(facts).decode()
    table.to_parquet(file, index=False)


@cache
def taken_over(file: str, release_file: Path, workspace: Path) -> Release | None:
    """The release in a file from `hand_over`, or None if that holds another release."""
    table = _read(file)
    facts = TypeAdapter(_Facts).validate_json(table.attrs.pop("facts"))
    if (facts.file, facts.workspace) != (release_file.resolve(), workspace.resolve()):
        return None
    settings = read_release(release_file)
    settings = settings.model_copy(update={"date": facts.date, "repos": facts.repos})
    parts = {tuple(map(str, key)): lines for key, lines in table.groupby(_KEYS, sort=False)}
    results = {}
    for name, known in facts.slices.items():
        with warnings.catch_warnings(action="ignore"):  # the release has given them already
            rows = open_slice(known.given, workspace, settings.columns)
        selection = select(rows, settings, settings.systems_on(known.given), known.memory)
        selection = selection.amended(**{key: getattr(known, key) for key in _OF_SELECTION})
        own = {key[1:]: _nested(lines) for key, lines in parts.items() if key[0] == name}
        systems = {
            k: Answered(selection, own["system", k], origin, own.get(("with recalled", k)))
            for k, origin in known.origins.items()
        }
        floors = {
            k: selection.grader.scores_of(v) for (role, k), v in own.items() if role == "floor"
        } | selection.grader.guesses
        results[name] = SliceResult.of(selection, systems, floors, known.caveats, settings)
    return Release(
        settings=settings,
        workspace=workspace,
        slices=corrected(results, facts.primary),
        primary=facts.primary,
        not_run=facts.not_run,
        pins={name: facts.history[name] for name in facts.pins},
        history=facts.history,
        movements=facts.movements,
        bill=facts.bill,
        labels_to_overturn=facts.labels_to_overturn,
    )
