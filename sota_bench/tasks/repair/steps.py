"""What the steps share: choosing cases, and putting their work through the runner."""

from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any

from sota_bench.core.context import Limits
from sota_bench.core.digests import digest
from sota_bench.core.targets import Target
from sota_bench.runs.journal import Entry
from sota_bench.runs.runner import Calls, Job


def chosen(ids: Iterable[str], only: Collection[str], among: str) -> list[str]:
    ids = list(ids)
    if unknown := [name for name in only if name not in ids]:
        raise ValueError(f"{among} do not include {', '.join(unknown)}; check the ids after --only")
    return [name for name in ids if not only or name in only]


def call_key(name: str, limits: Limits, *inputs: str) -> str:
    return f"{name}@{digest([*map(float, astuple(limits)), *inputs])[:16]}"


def _call(work: Callable[..., Any], target: Target) -> Any:
    return work(**target.input)


def run_step(
    step: str,
    work: Callable[..., Any],
    calls: Mapping[str, dict[str, Any]],
    journal: Path,
    jobs: int,
    executor: Executor | None = None,
    call: bool = True,
) -> dict[str, Entry]:
    """The journal's entry for each call, by a key that names all that decides its result."""
    if jobs < 1:
        raise ValueError(f"--jobs must be 1 or more, not {jobs}")
    targets = {key: Target(key, arguments) for key, arguments in calls.items()}
    header = {"system": step, "slice": journal.absolute().parent.name, "repeat": 1}
    how = Calls(partial(_call, work), jobs=jobs, executor=executor)
    job = Job(journal, header, targets, lambda _: nullcontext(how))
    entries = (job.do() if call else job.read()).entries
    return {key: entries.get(key, {"error": f"{step} has not run on it"}) for key in calls}


def failure(entry: Entry) -> str:
    return str(entry.get("error", "")).removeprefix("ValueError: ")
