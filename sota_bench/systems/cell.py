"""A Python object as a system, such as a function that is defined in a notebook's cell."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import InstanceOf

from sota_bench.runs.meter import Meter
from sota_bench.runs.modules import imports_of, refuse_edited, source_hashes
from sota_bench.runs.runner import Calls
from sota_bench.runs.system import Setup
from sota_bench.systems.cell_source import CellFunction, import_path
from sota_bench.systems.function import FunctionSystem


class CellSystem(FunctionSystem):
    """`python` names the module as which it would be saved, so that saving it loses no run."""

    #: Another process, such as a report's, gets only the source. That finds the stored answers.
    cell: InstanceOf[CellFunction] | str

    @property
    def described(self) -> str:
        return f"{self.python.partition(':')[2]}, defined in a notebook or script"

    @property
    def _module(self) -> tuple[str, str]:
        """The name and the source of the module that it would be saved as."""
        source = self.cell if isinstance(self.cell, str) else self.cell.source
        return self.python.partition(":")[0], source

    @property
    def imports(self) -> list[tuple[str, ...]]:
        return imports_of(*self._module)

    def files(self, workspace: Path) -> list[tuple[str, str]]:
        return source_hashes(*self._module, workspace)

    @property
    def _live(self) -> CellFunction:
        if isinstance(self.cell, str):
            raise ValueError(f"{self.name} was defined in a notebook, and can only be run there")
        return self.cell

    def _resolved(self) -> Any:
        return self._live.function

    @contextmanager
    def calls(self, setup: Setup, meter: Meter) -> Iterator[Calls]:
        if kinds := ", ".join(self._live.unhashable):
            warnings.warn(
                f"{self.name} uses an object whose content cannot be compared ({kinds}), so a "
                "change to it starts no new run. Keep what decides the answers, such as the "
                "model's name, in the function or in a plain constant",
                stacklevel=1,
            )
        with self._live.running(), super().calls(setup, meter) as calls:
            yield calls


def table_of(code: Any, workspace: Path) -> dict[str, Any]:
    """The keys of a system for a function, a `ModelAdapter` or its class."""
    name = getattr(code, "__name__", type(code).__name__)
    if path := import_path(code):
        system = FunctionSystem(name=name, python=path)
    else:
        member = name if name.isidentifier() else "function"
        python, cell = f"notebook_{member}:{member}", CellFunction(member, code)
        system = CellSystem(name=name, python=python, cell=cell)
    refuse_edited(system.files(workspace))
    return {key: getattr(system, key) for key in system.model_fields_set}
