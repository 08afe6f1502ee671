"""What `import history` costs on a generated history of 10,000 commits, against `git log -p`.

Run: python benchmarks/history.py

Exits 1 if the command's median CPU time, with Python's start, is over 5 times git's.
"""

import json
import os
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from sota_bench.storage.git import git

COMMITS, FILES, FUNCTIONS, TURNS, LIMIT = 10_000, 300, 30, 5, 5


def source(file: int, versions: list[int], fixed: set[tuple[int, int]]) -> str:
    return "\n\n".join(
        f"def show_{file}_{n}(user, key):\n    record = load('table_{file}_{n}', key)\n"
        + f"    require_owner(user, record, {n})\n" * ((file, n) in fixed)
        + f"    log('read', key, {n})\n    fields = visible(record)\n"
        + f"    return render(fields, version={version})\n"
        for n, version in enumerate(versions)
    )


def stream(fixes: int) -> Iterator[str]:
    """For `git fast-import`. Files come in over time, and every 50th commit renames one."""
    rng, fixed = random.Random(0), set[tuple[int, int]]()
    paths, versions = dict[int, str](), dict[int, list[int]]()
    for n in range(COMMITS):
        message, moved = f"Change {n}", ""
        if n % (COMMITS // FILES) == 0 and len(paths) < FILES:
            file = len(paths)
            paths[file], versions[file] = f"app/part{file // 20}/view{file}.py", [0] * FUNCTIONS
        else:
            file, function = rng.randrange(len(paths)), rng.randrange(FUNCTIONS)
            if n % (COMMITS // fixes) == 7:
                message = f"Check the owner (CVE-2099-{10_000 + n})"
                fixed.add((file, function))
            elif n % 50 == 1:
                moved, paths[file] = f"D {paths[file]}\n", f"app/part{file // 20}/view{file}_{n}.py"
            else:
                versions[file][function] = n
        text = source(file, versions[file], fixed)
        yield (
            f"commit refs/heads/main\ncommitter a <a@example.invalid> {10**9 + n * 3600} +0000\n"
            f"data {len(message)}\n{message}\n{moved}"
            f"M 100644 inline {paths[file]}\ndata {len(text)}\n{text}\n"
        )


def timed(command: list[str], folder: str) -> tuple[float, bytes]:
    """The CPU time of a command and of all that it starts."""
    before = os.times()
    printed = subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout
    after = os.times()
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system, printed


def measure(clone: str, fixes: int) -> tuple[int, float, float]:
    git(Path(clone), "init", "--quiet", "--bare", "--initial-branch=main")
    git(Path(clone), "fast-import", "--quiet", stdin="".join(stream(fixes)).encode())
    git(Path(clone), "repack", "-adfq")  # as a server packs a clone
    ours = [sys.executable, "-m", "sota_bench", "import", "history", clone, "--repo=a/b", "--json"]
    logs, imports = [], []
    for _ in range(TURNS):
        logs.append(timed(["git", "log", "-p"], clone)[0])
        with TemporaryDirectory() as workspace:
            seconds, printed = timed(ours, workspace)
        imports.append(seconds)
    return json.loads(printed)["flaws"], median(logs), median(imports)


def main() -> int:
    print("| Fixes | Flaws at the chosen commit | git log -p | import history | Ratio |")
    ratios = []
    for fixes in (20, 200):
        with TemporaryDirectory() as clone:
            flaws, log, ours = measure(clone, fixes)
        ratios.append(ours / log)
        print(f"| {fixes} | {flaws} | {log:.2f} s | {ours:.2f} s | {ratios[-1]:.1f} |", flush=True)
    return int(max(ratios) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
