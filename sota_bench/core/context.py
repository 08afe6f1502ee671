"""The parts of a task's context: limits on the code that it runs, and other people's source."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Limits:
    """What patched code may use."""

    #: For one run of pytest.
    seconds: float = 900
    test_seconds: float = 60
    #: For each process.
    memory_mb: int = 4096
    sandbox: bool = True

    def __post_init__(self) -> None:
        if not all(0 < each < 1e9 for each in (self.seconds, self.test_seconds, self.memory_mb)):
            raise ValueError("time and memory limits must be numbers above 0")


class Sources(Protocol):
    """Other people's code, by repository and commit."""

    def files(self, repo: str, commit: str) -> Mapping[str, str]:
        """A commit's files by path. Raises `ValueError` if the commit is not available."""
