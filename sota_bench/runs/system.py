"""What the runner needs of a system, and how a kind of system is registered."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from pydantic import BaseModel

from sota_bench.core.targets import Target
from sota_bench.core.task import Context, Task
from sota_bench.runs.allowance import Allowance
from sota_bench.runs.fingerprint import Fingerprint, Identity
from sota_bench.runs.job import Job
from sota_bench.runs.keys import note_key, note_settings
from sota_bench.runs.models.provider import Provider
from sota_bench.runs.runner import Calls
from sota_bench.runs.spending import Budget, BudgetLimits
from sota_bench.storage.repositories import Repositories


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
    """Something that answers targets, as the runner sees it. `BaseSystem` implements it."""

    @property
    def name(self) -> str: ...

    @property
    def max_usage(self) -> BudgetLimits:
        """The most that one target may take, as far as the user has declared it."""

    @property
    def reads_prompt(self) -> bool:
        """Whether the wording of the task's question can change its answers."""

    def uses_a_model(self, is_model_named: bool) -> bool:
        """Whether a model gives its answers, so that a training cutoff and a budget apply."""

    def identity(self, setup: Setup) -> Identity:
        """The facts and files from which its fingerprint is computed."""

    def calls(self, setup: Setup) -> AbstractContextManager[Calls]:
        """How the runner calls it."""


#: The subclasses of `BaseSystem`, by the key that names each kind in a release file.
SYSTEM_KINDS: dict[str, type[BaseModel]] = {}
_S = TypeVar("_S", bound=BaseModel)


def register_system(key: str) -> Callable[[type[_S]], type[_S]]:
    """A class decorator. A system whose table has `key` is then of that class."""

    def register(kind: type[_S]) -> type[_S]:
        SYSTEM_KINDS[key] = kind
        return kind

    return register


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
    declared = system.max_usage.model_dump(exclude_none=True)
    allowance = partial(
        Allowance, setup.budget, system.name, setup.model, declared, system.uses_a_model(False)
    )
    calls = partial(system.calls, setup)
    return Job(journal, header, in_order, calls, fingerprint, allowance=allowance)
