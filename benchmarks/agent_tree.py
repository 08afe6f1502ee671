"""Handing an agent a tree of 5,000 files, against `git archive | tar x`.

Run: python benchmarks/agent_tree.py

Exits 1 if the median is over twice as long. The two are timed in turns, each from nothing to a
folder and back. Ours is a whole session: the sandbox with its closed network, the journal, and a
command that makes one request through the proxy, is refused, and answers.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from sota_bench.core.targets import Target
from sota_bench.core.task import find_task
from sota_bench.runs.budget import Budget, BudgetLimits
from sota_bench.runs.hosts import blocked_in
from sota_bench.runs.journal import appending, read_journal
from sota_bench.runs.system import Setup
from sota_bench.storage.git import git
from sota_bench.storage.repositories import Repositories
from sota_bench.systems.kinds import system_from

FILES, TURNS = 5000, 15
LAST = f"package24/part249/module{FILES - 1}.py"
#: The sandbox's own loopback, where nothing listens.
FETCH = "curl -sf http://127.0.0.1:9"


def repository(folder: Path) -> str:
    for n in range(FILES):
        file = folder / f"package{n // 200}" / f"part{n // 20}" / f"module{n}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"value_{n}_{line} = {line}\n" for line in range(200)))
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "-c", "user.name=a", "-c", "user.email=a@example.invalid", "commit", "-qm", "a")
    git(folder, "gc", "--quiet")
    return git(folder, "rev-parse", "HEAD").decode().strip()


def unpack(clone: Path, commit: str) -> None:
    line = 'to=$(mktemp -d) && git archive "$0" | tar x -C "$to" && rm -r "$to"'
    subprocess.run(["sh", "-c", line, commit], cwd=clone, check=True)


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1000


def measure(folder: Path) -> tuple[float, float]:
    commit = repository(clone := folder / "clone")
    agent = system_from({"name": "a", "agent": f"test -f {LAST} && ! {FETCH} && echo []"})
    setup = Setup(
        workspace=folder,
        task=find_task("audit"),
        model="m",
        budget=Budget(BudgetLimits(), {}),
        sources=Repositories({"a/b": clone}),
    )
    target = Target("t", {"repo": "a/b", "commit": commit, "vertical": "authz", "cap": 25})
    bare, ours = [], []
    with appending(folder / "run-1.jsonl", {}) as writer, agent.start(setup, writer) as calls:
        for _ in range(TURNS):
            bare.append(milliseconds(partial(unpack, clone, commit)))
            ours.append(milliseconds(partial(calls.ask, target)))
    if blocked_in(read_journal(folder / "run-1.jsonl")).total() != TURNS:
        sys.exit("not every session's request reached the proxy; is curl installed?")
    return median(bare), median(ours)


def main() -> int:
    with TemporaryDirectory() as folder:
        bare, ours = measure(Path(folder))
    print("| Files | git archive and tar | A session | Ratio | Limit |")
    print(f"| {FILES} | {bare:.0f} ms | {ours:.0f} ms | {ours / bare:.2f} | 2 |")
    return int(ours > 2 * bare)


if __name__ == "__main__":
    sys.exit(main())
