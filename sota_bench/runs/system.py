"""What a system may use, and how a kind of system is registered."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from pydantic import BaseModel

from sota_bench.core.task import Context, Task
from sota_bench.runs.budget import Budget
from sota_bench.runs.models.provider import Provider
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


#: The subclasses of `BaseSystem`, by the key that names each kind in a release file.
SYSTEM_KINDS: dict[str, type[BaseModel]] = {}
_S = TypeVar("_S", bound=BaseModel)


def register_system(key: str) -> Callable[[type[_S]], type[_S]]:
    """A class decorator. A system whose table has `key` is then of that class."""

    def register(kind: type[_S]) -> type[_S]:
        SYSTEM_KINDS[key] = kind
        return kind

    return register
