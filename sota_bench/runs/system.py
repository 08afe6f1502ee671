"""What a system is, and the kinds that a release file can name."""

import os
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Protocol, TypeVar

from pydantic import BaseModel, PlainValidator, RootModel

from sota_bench.core.context import Context
from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import Target
from sota_bench.core.task import Task
from sota_bench.runs.allowance import Allowance
from sota_bench.runs.fingerprint import Fingerprint, Identity
from sota_bench.runs.job import Job
from sota_bench.runs.keys import note_key, note_settings
from sota_bench.runs.models.provider import Provider
from sota_bench.runs.runner import Calls
from sota_bench.runs.spending import Budget, BudgetLimits
from sota_bench.storage.repositories import Repositories
from sota_bench.storage.settings import validated

#: Rows, and the reply to the target that they share.
Replies = Iterable[tuple[Sequence[BenchEntry], Any]]


@dataclass(frozen=True, kw_only=True)
class Setup(Context):
    """All that a system may use on one slice."""

    task: Task
    model: str
    budget: Budget
    provider: Provider | None = None
    sources: Repositories = field(default_factory=Repositories)

    @property
    def variables(self) -> dict[str, str]:
        """For the environment of a command."""
        return {
            "SOTA_BENCH_MODEL": self.model,
            "SOTA_BENCH_WORKSPACE": str(self.workspace.resolve()),
        }


class System(Protocol):
    """Something that answers targets. `BaseSystem` has a default for all but `load`."""

    @property
    def name(self) -> str: ...

    @property
    def kind(self) -> str:
        """A word or two for pins and reports."""

    @property
    def described(self) -> str:
        """For a report. It must hold no secret."""

    @property
    def is_called(self) -> bool:
        """False if its answers are `recorded`."""

    @property
    def is_rule_based(self) -> bool:
        """Whether it is a yardstick that never uses a model."""

    @property
    def per_model(self) -> bool | None:
        """Whether a release of several models runs it for each, where the file says."""

    @property
    def needs_provider(self) -> bool: ...

    @property
    def needs_source(self) -> bool:
        """Whether a row's commit has to be fetched for it."""

    @property
    def other_models(self) -> list[str]:
        """Those that it calls beside the release's own."""

    def uses_a_model(self, is_model_named: bool) -> bool:
        """Whether a training cutoff bears on its answers."""

    def check(self, setup: Setup) -> None:
        """Raise `ValueError` if it cannot do the task."""

    def identity(self, setup: Setup) -> Identity:
        """What its fingerprint is taken of."""

    def question(self, row: BenchEntry, target: Target, setup: Setup) -> Target:
        """What it is asked about a row."""

    def calls(self, setup: Setup) -> AbstractContextManager[Calls]:
        """How the runner calls it."""

    def rehearse(self, question: Target, setup: Setup, *, longest: bool) -> list[str]:
        """The prompts that it would send, if it `needs_provider`."""

    def read(self, replies: Replies, setup: Setup) -> dict[str, Any]:
        """By row, what the task reads of its replies."""

    def recorded(self, rows: Sequence[BenchEntry], setup: Setup) -> list[dict[str, Any]]:
        """As `read`, for each repeat of a system that is not called."""


#: By the key that names the kind in a release file. Ours load at first use.
_KINDS: dict[str, type[BaseModel] | str] = {
    "strategy": "sota_bench.systems.strategy:StrategySystem",
    "python": "sota_bench.systems.function:FunctionSystem",
    "command": "sota_bench.systems.command:CommandSystem",
    "agent": "sota_bench.systems.agent:AgentSystem",
    "scanner": "sota_bench.systems.scanner:ScannerSystem",
    "predictions": "sota_bench.systems.recorded:RecordedSystem",
}
_S = TypeVar("_S", bound=BaseModel)


def register_system(key: str) -> Callable[[type[_S]], type[_S]]:
    """A class decorator. A system whose table has `key` is then of that class."""

    def register(kind: type[_S]) -> type[_S]:
        _KINDS[key] = kind
        return kind

    return register


def _system(given: Any) -> Any:
    if isinstance(given, BaseModel):
        return given
    table = {"strategy": given} if isinstance(given, str) else given
    if not isinstance(table, dict):
        raise ValueError("a system is a table, or the name of a strategy")
    table = {key: value for key, value in table.items() if value or key not in _KINDS}
    if len(keys := table.keys() & _KINDS.keys()) != 1:
        raise ValueError(f"give exactly one of {', '.join(f'`{key}`' for key in _KINDS)}")
    kind = _KINDS[keys.pop()]
    return (pkgutil.resolve_name(kind) if isinstance(kind, str) else kind).model_validate(table)


NamedSystem = Annotated[System, PlainValidator(_system)]


def system_from(table: Mapping[str, Any]) -> System:
    """From the keys that a release file gives a system."""
    return validated(RootModel[NamedSystem], dict(table)).root


def job_of(
    system: System,
    setup: Setup,
    questions: Mapping[str, Target],
    fingerprint: Fingerprint,
    journal: Path,
    repeat: int = 1,
) -> Job:
    header = {"system": system.name, "slice": setup.slice, "model": setup.model, "repeat": repeat}
    # The order of the ids tells nothing about labels.
    in_order = dict(sorted(questions.items(), key=lambda item: item[1].target_id))
    if provider := setup.provider:  # a function or a command can print the model's key too
        note_settings(provider.options)
        if provider.key_env:
            note_key(provider.key_env, os.environ.get(provider.key_env, ""))
    # A system need not derive from `BaseSystem`, which has this key.
    declared = getattr(system, "max_usage", BudgetLimits()).model_dump(exclude_none=True)
    allowance = partial(
        Allowance, setup.budget, system.name, setup.model, declared, system.uses_a_model(False)
    )
    calls = partial(system.calls, setup)
    return Job(journal, header, in_order, calls, fingerprint, allowance=allowance)
