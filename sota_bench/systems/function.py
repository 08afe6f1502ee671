"""The user's own Python code as a system, from a module or from a notebook's cell."""

import asyncio
import inspect
import pkgutil
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

from pydantic import InstanceOf, model_validator

from sota_bench.core.targets import Target
from sota_bench.core.task import Ask
from sota_bench.runs import modules
from sota_bench.runs.fingerprint import Identity
from sota_bench.runs.meter import Meter
from sota_bench.runs.models.adapter import ModelAdapter
from sota_bench.runs.models.conversation import over_models
from sota_bench.runs.runner import Calls
from sota_bench.runs.system import Setup
from sota_bench.systems.base import BaseSystem
from sota_bench.systems.cell_source import CellFunction, import_path
from sota_bench.systems.plain_call import room_for, with_plain_call


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for all calls, since an async client belongs to the loop that first used it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def _awaited(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    if inspect.iscoroutine(answer := function(*arguments, **keywords)):
        return asyncio.run_coroutine_threadsafe(answer, _event_loop()).result()
    return answer


def _send_prompt(adapter: ModelAdapter, meter: Meter, target: Target) -> str:
    meter.writer.keep_prompt(target.target_id, target.prompt)
    return adapter.run(target.prompt)


class FunctionSystem(BaseSystem):
    #: "module:name" of a function of a `Target`, or of a `ModelAdapter` or its class.
    python: str
    #: For code from a cell, whose `python` names the module as which it would be saved. Another
    #: process, such as a report's, gets only the source, which is enough to find stored answers.
    cell: InstanceOf[CellFunction] | str = ""

    @model_validator(mode="after")
    def _names_a_member(self) -> Self:
        if not all(self.python.partition(":")):
            raise ValueError(f'write python as "module:name", not {self.python!r}')
        return self

    @property
    def kind(self) -> str:
        return "reference detector" if self.is_rule_based else "code"

    @property
    def described(self) -> str:
        name = self.python.partition(":")[2]
        return f"{name}, defined in a notebook or script" if self.cell else self.python

    @property
    def is_rule_based(self) -> bool:
        return self.python.startswith("sota_bench.reference")

    @property
    def _module(self) -> tuple[str, str]:
        """The name of its module, and the source if that is a cell's."""
        source = self.cell if isinstance(self.cell, str) else self.cell.source
        return self.python.partition(":")[0], source

    @property
    def imports(self) -> list[tuple[str, ...]]:
        return modules.imports_of(*self._module)

    def files(self, workspace: Path) -> list[tuple[str, str]]:
        """The name and hash of each module that it depends on."""
        if self.cell:
            return modules.source_hashes(*self._module, workspace)
        return modules.module_hashes(self.python, workspace)

    def identity(self, setup: Setup) -> Identity:
        files, uses_provider = self.files(setup.workspace), not self.is_rule_based
        room = uses_provider and room_for(setup.task.strategies.get("naive"), setup)
        return self.identity_of(
            self.python, setup, files=files, uses_provider=uses_provider, plain_call_room=room
        )

    def _shown(self, question: Target, setup: Setup) -> Target:
        """A row at a commit is fetched only if the function reads the target's prompt or code."""
        shown = super()._shown(question, setup)
        if not shown.input.get("commit"):
            return shown
        return shown.fetching(partial(setup.task.show, question, setup, True))

    def load(self, setup: Setup, meter: Meter) -> Ask:
        with modules.loading(f"{self.name}: cannot load {self.python}"):
            cell = self.cell
            found = pkgutil.resolve_name(self.python) if isinstance(cell, str) else cell.function
            if isinstance(found, type):
                found = found(**self.settings)
            elif self.settings:
                found = partial(found, **self.settings)
        if isinstance(found, ModelAdapter):
            return partial(_send_prompt, found, meter)
        if not callable(found):
            raise ValueError(f"{self.name}: {self.python} is no function and no ModelAdapter")
        if setup.provider and modules.takes_model(found) and "model" not in self.settings:
            function = with_plain_call(partial(_awaited, found), setup)
            return over_models(function, setup.provider, meter, model=setup.model)
        model = inspect.signature(found).parameters["model"] if modules.takes_model(found) else None
        if model and model.default is model.empty:
            raise ValueError(f"{self.name} takes a `model`, so the release needs a `provider`")
        return partial(_awaited, found)

    @contextmanager
    def calls(self, setup: Setup, meter: Meter) -> Iterator[Calls]:
        cell = self.cell if isinstance(self.cell, CellFunction) else None
        if self.cell and not cell:
            raise ValueError(f"{self.name} was defined in a notebook, and can only be run there")
        if cell and cell.unhashable:
            warnings.warn(
                f"{self.name} uses an object whose content cannot be compared "
                f"({', '.join(cell.unhashable)}), so a change to it starts no new run. Keep what "
                "decides the answers, such as the model's name, in the function or in a plain "
                "constant",
                stacklevel=1,
            )
        with cell.running() if cell else nullcontext(), super().calls(setup, meter) as calls:
            yield calls


def table_of(code: Any, workspace: Path) -> dict[str, Any]:
    """The keys of a system for a function, a `ModelAdapter` or its class."""
    name = getattr(code, "__name__", type(code).__name__)
    table: dict[str, Any] = {"name": name, "python": import_path(code)}
    if not table["python"]:
        member = name if name.isidentifier() else "function"
        table |= {"python": f"notebook_{member}:{member}", "cell": CellFunction(member, code)}
    modules.refuse_edited(FunctionSystem(**table).files(workspace))
    return table
