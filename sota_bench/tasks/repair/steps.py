"""What the steps share: choosing cases, and putting their work through the runner."""

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import astuple
from pathlib import Path
from typing import Any, TypeVar

from sota_bench.core.context import Limits
from sota_bench.core.digests import digest
from sota_bench.core.targets import Target
from sota_bench.runs.journal import Entry
from sota_bench.runs.runner import Calls, Job

_T = TypeVar("_T")


def chosen(by_id: Mapping[str, _T], only: Collection[str], among: str) -> dict[str, _T]:
    if unknown := [name for name in only if name not in by_id]:
        raise ValueError(f"{among} do not include {', '.join(unknown)}; check the ids after --only")
    return {name: each for name, each in by_id.items() if not only or name in only}


def call_key(name: str, limits: Limits, *inputs: str) -> str:
    """The key of a result in a journal. `inputs` are all else that decides the result."""
    return f"{name}@{digest([*map(float, astuple(limits)), *inputs])[:16]}"


def _call(target: Target) -> Any:
    return target.input["work"]()


def run_step(
    step: str,
    calls: Mapping[str, Callable[[], Any]],
    journal: Path,
    jobs: int,
    executor: Executor | None = None,
    call: bool = True,
) -> dict[str, Entry]:
    """Make the calls whose keys the journal lacks, and return its entry for every key."""
    if jobs < 1:
        raise ValueError(f"--jobs must be 1 or more, not {jobs}")
    targets = {key: Target(key, {"work": work}) for key, work in calls.items()}
    header = {"system": step, "slice": journal.absolute().parent.name, "repeat": 1}
    how = Calls(_call, jobs=jobs, executor=executor)
    job = Job(journal, header, targets, lambda _: nullcontext(how))
    entries = (job.do() if call else job.read()).entries
    return {key: entries.get(key, {"error": f"{step} has not run on it"}) for key in calls}


def failure(entry: Entry) -> str:
    return str(entry.get("error", "")).removeprefix("ValueError: ")
