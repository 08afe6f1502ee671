"""Compare two systems from three CSV files, against pandas reading and joining the same files.

Run: python benchmarks/compare.py
"""

import contextlib
import io
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from types import FrameType

import numpy as np
import pandas as pd

import sota_bench as sb

ROWS = 100_000
TRIES = 7
MOST_RATIO, MOST_GROWTH, MOST_MODULES = 15, 12, 15


def write_tables(folder: Path, rows: int) -> list[Path]:
    """The labels of twins in 500 groups, and the predictions of two systems in other orders."""
    rng, number = np.random.default_rng(0), pd.Series(range(rows))
    pair, is_flaw = number // 2, number % 2 == 0
    labels = {
        "id": number.map("finding-{:07}".format),
        "label": np.where(is_flaw, "vuln", "secure"),
        "pair": pair.map("pair-{}".format),
        "group": (pair % 500).map("service-{}".format),
    }
    files = [folder / f"{name}-{rows}.csv" for name in ("labels", "naive", "method")]
    pd.DataFrame(labels).to_csv(files[0], index=False)
    for file, accuracy in zip(files[1:], (0.7, 0.72), strict=True):
        said = np.where(is_flaw == (rng.random(rows) < accuracy), "vuln", "secure")
        answers = pd.DataFrame({"id": labels["id"], "prediction": said})
        answers.sample(frac=1, random_state=rng).to_csv(file, index=False)
    return files


def read_and_join(labels: Path, naive: Path, method: Path) -> pd.DataFrame:
    joined = pd.read_csv(labels).merge(pd.read_csv(naive), on="id", how="left")
    return joined.merge(pd.read_csv(method), on="id", how="left")


def cpu_seconds(job: Callable[..., object], files: list[Path]) -> float:
    start = time.process_time()
    job(*files)
    return time.process_time() - start


def modules_run_by(job: Callable[[], object]) -> list[str]:
    """Our modules in which any function runs. The job runs once before, to finish its imports."""
    names = set[str]()

    def note(frame: FrameType, event: str, argument: object) -> None:
        names.add(frame.f_globals.get("__name__", ""))

    with contextlib.redirect_stdout(io.StringIO()):
        job()
        sys.setprofile(note)
        try:
            job()
        finally:
            sys.setprofile(None)
    return sorted(name for name in names if name.split(".")[0] == "sota_bench")


def peak_gib(files: list[Path]) -> float:
    """The most memory that a new process needs for the comparison."""
    return float(subprocess.check_output([sys.executable, __file__, *map(str, files)]))


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        # A new process inherits our own peak, so each size is measured before the next is written.
        sizes = (write_tables(Path(folder), rows) for rows in (200, ROWS, 10 * ROWS))
        (tiny, idle), (small, memory), (large, tenfold_memory) = (
            (files, peak_gib(files)) for files in sizes
        )
        in_call = modules_run_by(partial(sb.compare, *tiny))
        jobs = (read_and_join, sb.compare)
        tries = [[cpu_seconds(job, small) for job in jobs] for _ in range(TRIES)]
        bare, ours = map(median, zip(*tries, strict=True))
        tenfold = median(cpu_seconds(sb.compare, large) for _ in range(3))
        from sota_bench.cli import main as command  # a call from Python does not load it

        in_command = modules_run_by(partial(command, ["compare", *map(str, tiny)]))
    growth = (tenfold / ours, (tenfold_memory - idle) / (memory - idle))
    print(f"{ROWS:,} rows: {ours:.2f} s of CPU, {ours / bare:.1f} times pandas ({bare:.2f} s)")
    print(
        f"{10 * ROWS:,} rows: {growth[0]:.1f} times as long, and {growth[1]:.1f} times the memory "
        f"beyond the imports ({tenfold_memory:.2f} GiB at the peak)"
    )
    print(f"The call runs {len(in_call)} of our modules: {', '.join(in_call)}")
    print(f"The command runs {len(in_command)}")
    is_met = ours <= MOST_RATIO * bare and max(growth) <= MOST_GROWTH
    return 0 if is_met and len(in_call) <= MOST_MODULES else 1


if __name__ == "__main__":
    if sys.argv[1:]:
        sb.compare(*sys.argv[1:])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(peak / (2**30 if sys.platform == "darwin" else 2**20))
    else:
        sys.exit(main())
