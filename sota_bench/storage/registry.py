"""Finding slices by name: those registered in a workspace, then those that ship with us."""

import datetime
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field

from sota_bench.core.rows import BenchEntry
from sota_bench.core.task import check_primary
from sota_bench.core.units import scored_rows
from sota_bench.scorer import default_primary
from sota_bench.storage.files import StrPath, write_atomically
from sota_bench.storage.layout import EMBEDDED as EMBEDDED
from sota_bench.storage.settings import Settings, read_toml, validated
from sota_bench.storage.tables import SLICE_COLUMNS, Columns, checked_columns, columns_in_force

SUFFIX = ".slice.toml"
_ROW_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".pq")


class Registration(Settings):
    """What is fixed about a slice before anything is run on it."""

    format_version: Literal[1]
    registered: datetime.date
    primary_metric: Annotated[str, AfterValidator(check_primary)]
    description: str = ""
    credit: str = ""
    #: Report on this split alone, because the others were seen while systems were developed.
    headline_split: str | None = None
    #: The loss on the primary metric within which a cheaper method counts as no worse.
    margin: float | None = Field(default=None, gt=0, lt=1)
    #: The answers existed before the metric was chosen.
    after_the_fact: bool = False
    #: The slice that this one restates under other names.
    minted_from: str | None = None
    #: The drift generator made the rows from this.
    drift_seed: int | None = None
    #: For audits: how many findings count for each tree.
    cap: int | None = Field(default=None, ge=1, le=1000)
    #: For audits: the rows are all the flaws there are, so any other finding is false.
    complete_key: bool = False
    #: Our name for each of the file's columns. None if it was registered before code was read.
    columns: Annotated[dict[str, str], AfterValidator(checked_columns)] | None = None

    @classmethod
    def today(cls, primary_metric: str, **others: Any) -> Self:
        today = datetime.date.today()
        given = {"format_version": 1, "registered": today, "primary_metric": primary_metric}
        columns = {k: ours for k, ours in columns_in_force().items() if ours in SLICE_COLUMNS}
        return validated(cls, given | {"columns": columns} | others)


@dataclass(frozen=True)
class SliceFile:
    name: str
    path: Path
    registration: Registration | None
    #: The mapping under which its rows were read. It holds for their predictions too.
    columns: Columns = field(default_factory=dict, compare=False)

    @property
    def settings(self) -> dict[str, Any]:
        return self.registration.model_dump() if self.registration else {}

    def primary_metric(self, rows: Sequence[BenchEntry]) -> str:
        """The registered one, or else the default for these rows."""
        if self.registration:
            return self.registration.primary_metric
        return default_primary(scored_rows(rows))


def slice_file(path: Path) -> SliceFile:
    file = path.with_name(path.stem + SUFFIX)
    return SliceFile(path.stem, path, read_toml(file, Registration) if file.is_file() else None)


def registered_slices(workspace: Path) -> dict[str, SliceFile]:
    found = {}
    for root in (EMBEDDED, workspace):
        for pattern in (f"*{SUFFIX}", f"imported/*{SUFFIX}"):
            for file in sorted((root / "datasets").glob(pattern)):
                name = file.name.removesuffix(SUFFIX)
                rows = [file.with_name(name + suffix) for suffix in _ROW_SUFFIXES]
                found[name] = slice_file(next(filter(Path.exists, rows), rows[0]))
    return found


def find_slice(dataset: StrPath, workspace: Path = Path()) -> SliceFile:
    """The slice at a path, or with a registered name."""
    if (workspace / dataset).is_file():
        return slice_file(workspace / dataset)
    registered = registered_slices(workspace)
    if str(dataset) not in registered:
        known = ", ".join(registered)
        raise ValueError(f"{dataset} is neither a file nor a registered slice ({known})")
    return registered[str(dataset)]


def slice_at(dataset: StrPath, workspace: Path = Path()) -> Path | None:
    """As `find_slice`, but only the rows' file, and None if there is no such slice."""
    is_slice = (workspace / dataset).is_file() or str(dataset) in registered_slices(workspace)
    return find_slice(dataset, workspace).path if is_slice else None


def is_shipped(path: Path) -> bool:
    """Whether a slice's file comes with the package."""
    return path.resolve().parent == EMBEDDED.resolve() / "datasets"


def is_installed(path: Path, workspace: Path) -> bool:
    """Whether a slice's file is ours, and not this workspace's to change."""
    return is_shipped(path) and workspace.resolve() != EMBEDDED.resolve()


def app_folder(name: str, beside: Path) -> Path:
    for datasets in (beside, EMBEDDED / "datasets"):
        if name.isidentifier() and (datasets / "apps" / name).is_dir():
            return datasets / "apps" / name
    raise ValueError(f"no app named {name} in {beside / 'apps'} or among the embedded ones")


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)


def register(rows_file: Path, registration: Registration) -> None:
    """Write a slice's registration next to its rows, unless it has one."""
    file = rows_file.with_name(rows_file.stem + SUFFIX)
    if not file.exists():
        given = registration.model_dump(exclude_defaults=True)
        write_atomically(file, "".join(f"{key} = {_toml(value)}\n" for key, value in given.items()))


def minted_id(parent: str, seed: int) -> str:
    return f"{parent}~{seed}"


def parent_id(minted: str) -> str:
    return minted.rpartition("~")[0]
