"""What a task may use in addition to its rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from sota_bench.core.rows import BenchEntry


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


@dataclass(frozen=True, kw_only=True)
class Context:
    """Where a slice is measured, and with which means."""

    workspace: Path = Path()
    slice: str = ""
    sources: Sources | None = None
    #: The folders that could give an answer away to a system.
    private: Sequence[Path] = ()
    limits: Limits = Limits()
    #: For grading that takes time: how much at once, and on which Dask cluster.
    jobs: int | None = None
    scheduler: str | None = None
    #: If false, nothing is run or fetched, and only stored results count.
    call: bool = False
    #: The hosts that a command may reach, if the task runs it in a sandbox.
    hosts: Sequence[str] = ()
    #: Called when such a command ends, with the target's id and the counts of blocked connections.
    record_session: Callable[[str, Mapping[str, int]], None] | None = None
    #: For floors: the known flaws that do not count, such as those before a cutoff.
    left_out: Sequence[BenchEntry] = ()

    def files(self, repo: str, commit: str) -> Mapping[str, str]:
        if self.sources is None:
            raise ValueError(f"the source of {repo} is not available here")
        return self.sources.files(repo, commit)
