"""How much sooner does the review queue find planted wrong labels than random order?

Run: python benchmarks/review_queue.py FOLDER_OF_THE_PRIMEVUL_STUDY

5% of the labels are made wrong in two ways: by exchanging the labels of twins, which leaves nothing
amiss in the slice itself, and by flipping single rows, which leaves twins with one label.
A wrong label counts as found at its row or its twin, since a decision shows how the two differ.
"""

import random
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import mean, stdev

from sota_bench import BenchEntry
from sota_bench.formats.primevul_runs import NAME, import_primevul_runs
from sota_bench.release import Release, open_release
from sota_bench.release.measure import regraded
from sota_bench.review.queue import queue

SHARE, SEEDS = 0.05, 30
OTHER = {"vuln": "secure", "secure": "vuln"}


def planted(rows: list[BenchEntry], by: str, seed: int) -> set[str]:
    keys = sorted({getattr(row, by) for row in rows})
    chosen = set(random.Random(seed).sample(keys, round(SHARE * len(keys))))
    return {row.finding_id for row in rows if getattr(row, by) in chosen}


def figures(order: list[str], wrong: set[str], pairs: dict[str, str | None]) -> list[float]:
    met = {pairs[name] or name: place for place, name in reversed(list(enumerate(order, 1)))}
    places = sorted(met[pairs[name] or name] for name in wrong)
    found_in = [mean(place <= len(order) * part for place in places) for part in (0.1, 0.25)]
    return [*(100 * share for share in found_in), places[(len(places) - 1) // 2]]


def trial(release: Release, by: str, seed: int) -> dict[str, list[float]]:
    rows = release.slices[NAME].selection.rows
    wrong = planted(rows, by, seed)
    spoiled = [
        replace(row, ground_truth=OTHER[row.ground_truth]) if row.finding_id in wrong else row
        for row in rows
    ]
    results = {"queue": regraded(release, NAME, spoiled), "random": None}
    pairs = {row.finding_id: row.pair_id for row in rows}
    return {k: figures(queue(spoiled, v, str(seed)), wrong, pairs) for k, v in results.items()}


def main(study: str) -> None:
    print("| Planted | Order | % found in the first 10% | in the first 25% | Rows to find half |")
    with tempfile.TemporaryDirectory() as workspace:
        import_primevul_runs(study, workspace)
        release = open_release(Path(workspace, f"{NAME}.toml"))
        for how, by in (("Twins exchanged", "pair_id"), ("Single rows flipped", "finding_id")):
            trials = [trial(release, by, seed) for seed in range(SEEDS)]
            for order in ("queue", "random"):
                columns = zip(*(each[order] for each in trials), strict=True)
                cells = (f"{mean(column):.0f} ± {stdev(column):.0f}" for column in columns)
                print(f"| {how} | {order} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
