"""Answers that were made elsewhere."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from sota_bench.core.capabilities import HasCaseFolders
from sota_bench.core.rows import BenchEntry
from sota_bench.core.task import Ask
from sota_bench.formats.predictions import read_answers
from sota_bench.runs.meter import Meter
from sota_bench.runs.system import Setup
from sota_bench.storage.settings import Texts
from sota_bench.systems.base import BaseSystem


class RecordedSystem(BaseSystem):
    #: Files or folders, a file for each repeat. "{slice}" stands for the slice's name.
    predictions: Texts
    #: For a scanner's files that name no CWEs.
    cwe_map: str | None = None

    kind: ClassVar[str] = "recorded answers"

    def uses_a_model(self, is_model_named: bool) -> bool:
        """Without a named model, only the files can tell. `may_use_a_model` reads them."""
        return is_model_named

    def paths(self, workspace: Path, slice_name: str) -> list[Path]:
        return [workspace / name.replace("{slice}", slice_name) for name in self.predictions]

    def load(self, setup: Setup, meter: Meter) -> Ask:
        raise TypeError("recorded answers are read, not called")

    def recorded(self, rows: Sequence[BenchEntry], setup: Setup) -> list[Mapping[str, Any]]:
        """The answers of each repeat, by row."""
        runs: list[Mapping[str, Any]] = []
        cwe_map = self.cwe_map and setup.workspace / self.cwe_map
        for path in self.paths(setup.workspace, setup.slice):
            if isinstance(setup.task, HasCaseFolders):
                runs.append(setup.task.stored_answers(path))
            else:
                runs += read_answers(path, rows, setup, cwe_map)
        return runs
