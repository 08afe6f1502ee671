"""What a scan costs beyond the scanner, against a bare `git checkout` between the same commits.

Run: python benchmarks/scan.py

Exits 1 if a median is over 1.5 times the checkout's, plus 50 ms. The two are timed in turns.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from sota_bench.storage.git import git
from sota_bench.storage.repositories import Repositories
from sota_bench.systems.scanner import Scanner
from sota_bench.targets import Target

FILES, TURNS = 2000, 30
NO_OP = """echo '{"findings": []}'"""


def commit(folder: Path, changed: int, version: int) -> str:
    for n in range(0, FILES, FILES // changed):
        file = folder / f"package{n // 200}" / f"part{n // 20}" / f"module{n}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"value_{n}_{line} = {version * line}\n" for line in range(200)))
    git(folder, "add", "--all")
    git(folder, "-c", "user.name=a", "-c", "user.email=a@example.invalid", "commit", "-qm", "a")
    return git(folder, "rev-parse", "HEAD").decode().strip()


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1000


def measure(folder: Path, changed: int) -> tuple[float, float]:
    git(folder, "init", "--quiet")
    commits = [commit(folder, FILES, 1), commit(folder, changed, 2)]
    git(folder, "gc", "--quiet")
    time.sleep(1)  # or git would distrust its index, and read every file again
    git(folder, "status")
    bare, ours = [], []
    with Scanner(NO_OP, repositories=Repositories({"a/b": folder})).calls(1, None) as calls:
        for each in commits * (TURNS // 2):
            checkout = ["git", "-C", folder, "checkout", "--quiet", "--detach", each]
            bare.append(milliseconds(partial(subprocess.run, checkout, check=True)))
            target = Target(each, {"repo": "a/b", "commit": each})
            ours.append(milliseconds(partial(calls.ask, target)))
    return median(bare), median(ours)


def main() -> int:
    print("| Files that differ | git checkout | Scan | Limit | Share of the limit |")
    shares = []
    for changed in (5, 200, FILES):
        with TemporaryDirectory() as folder:
            bare, ours = measure(Path(folder), changed)
        shares.append(ours / (limit := 1.5 * bare + 50))
        print(f"| {changed} | {bare:.0f} ms | {ours:.0f} ms | {limit:.0f} ms | {shares[-1]:.2f} |")
    return int(max(shares) > 1)


if __name__ == "__main__":
    sys.exit(main())
