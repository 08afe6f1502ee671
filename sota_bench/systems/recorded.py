"""Answers that were made elsewhere."""

from collections.abc import Sequence
from typing import Any

from sota_bench.core.capabilities import HasCaseFolders
from sota_bench.core.rows import BenchEntry
from sota_bench.core.task import Ask
from sota_bench.formats.cwe_map import read_cwe_map
from sota_bench.formats.predictions import read_answers
from sota_bench.formats.scanner_output import is_sarif
from sota_bench.runs.meter import Meter
from sota_bench.runs.system import Setup
from sota_bench.storage.settings import Texts
from sota_bench.systems.base import BaseSystem


class RecordedSystem(BaseSystem):
    #: Files or folders, a file for each repeat. "{slice}" stands for the slice's name.
    predictions: Texts
    #: For a scanner's files that name no CWEs.
    cwe_map: str | None = None

    @property
    def kind(self) -> str:
        return "recorded answers"

    def uses_a_model(self, is_model_named: bool) -> bool:
        """SARIF files count as a scanner does, which uses a model only if one is named."""
        return is_model_named or not all(map(is_sarif, self.predictions))

    def load(self, setup: Setup, meter: Meter | None) -> Ask:
        raise TypeError("recorded answers are read, not called")

    def recorded(self, rows: Sequence[BenchEntry], setup: Setup) -> list[dict[str, Any]]:
        """The answers of each repeat, by row."""
        runs: list[dict[str, Any]] = []
        cwe_map = read_cwe_map(self.cwe_map and setup.workspace / self.cwe_map)
        for name in self.predictions:
            path = setup.workspace / name.replace("{slice}", setup.slice)
            if isinstance(setup.task, HasCaseFolders):
                runs.append(setup.task.stored_answers(path))
            else:
                runs += read_answers(path, rows, setup, cwe_map)
        return runs
