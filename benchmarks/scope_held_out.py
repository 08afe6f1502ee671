"""Does the verdict on a few repositories hold in studies that its allowance was not tuned on?

Run: python benchmarks/scope_held_out.py [TRIALS]

These studies share no generator with scope.py. Each fix has a chance of being found, which is drawn
from a beta distribution around the system's recall, and apart for each system. A failure may then
wipe out a whole run, or a reply on one tree.
"""

import sys
from collections.abc import Iterator
from itertools import product
from statistics import mean
from typing import NamedTuple

import numpy as np
import pandas as pd

from sota_bench.core.metrics import Counts
from sota_bench.core.task import METRICS
from sota_bench.measure.comparison import Estimate, estimate
from sota_bench.measure.inference import Numbers, Sums

TRUE_DELTA = 0.1
#: The flaws of each tree.
TREES = {
    "14": [14],
    "90 and 3": [90, 3],
    "60, 4, 2, 1 and 1": [60, 4, 2, 1, 1],
    "5 of 40": [40] * 5,
}


class Kind(NamedTuple):
    #: The method's recall. Naive has the same, or `TRUE_DELTA` less.
    recall: float = 0.5
    flaws_per_fix: float = 1.2
    #: The runs of naive and of the method. A system with one run is a scanner, and never fails.
    runs: tuple[int, int] = (5, 5)
    #: The chance that a run of the method finds nothing on any tree, and that one reply does.
    failed_runs: float = 0
    failed_replies: float = 0


KINDS = {
    "Two scanners, recall 12%": Kind(0.12, runs=(1, 1)),
    "Two scanners, recall 90%": Kind(0.9, runs=(1, 1)),
    "Two scanners, 4 flaws to a fix": Kind(flaws_per_fix=4, runs=(1, 1)),
    "Two models, recall 12%": Kind(0.12),
    "Two models, recall 90%": Kind(0.9),
    "Two models, 4 flaws to a fix": Kind(flaws_per_fix=4),
    "1 reply in 3 fails, recall 60%": Kind(0.6, runs=(1, 5), failed_replies=1 / 3),
    "1 run in 10 fails, recall 80%": Kind(0.8, failed_runs=0.1),
    "1 run in 3 fails, recall 60%": Kind(0.6, failed_runs=1 / 3),
    "1 run in 3 fails, against a scanner": Kind(0.6, runs=(1, 5), failed_runs=1 / 3),
    "1 run in 3 fails, 3 runs": Kind(0.6, runs=(3, 3), failed_runs=1 / 3),
    "1 run in 3 fails, 10 runs": Kind(0.6, runs=(10, 10), failed_runs=1 / 3),
    # The allowance was changed once for the lines above. These were added after that.
    "1 run in 5 fails, recall 75%, 4 runs": Kind(0.75, runs=(4, 4), failed_runs=0.2),
    "2 runs in 5 fail, recall 55%": Kind(0.55, runs=(1, 5), failed_runs=0.4),
    "1 run in 4 fails, 7 runs, 3 flaws to a fix": Kind(0.7, 3, runs=(1, 7), failed_runs=0.25),
}


def studies(sizes: list[int], kind: Kind, delta: float, trials: int) -> Iterator[Estimate]:
    rng, trees = np.random.default_rng(sizes), np.repeat(np.arange(len(sizes)), sizes)

    def system(
        fixes: Numbers, recall: float, runs: int, failed_runs: float = 0, failed_replies: float = 0
    ) -> Sums:
        usual = recall / (1 - failed_runs) / (1 - failed_replies)
        chances = rng.beta(usual, 1 - usual, len(trees))[fixes]
        found = rng.random((runs, len(trees))) < chances
        found &= rng.random((runs, 1)) >= failed_runs
        found &= (rng.random((runs, len(sizes))) >= failed_replies)[:, trees]
        events = Counts({"tp": 1.0 * found, "fn": 1.0 - found}.__getitem__)
        return Sums(events, runs, trees, np.ones_like(trees), fixes, runs > 1)

    for _ in range(trials):
        is_new = rng.random(len(trees)) < 1 / kind.flaws_per_fix
        fixes = np.cumsum(is_new | (np.diff(trees, prepend=-1) > 0)) - 1
        naive = system(fixes, kind.recall - delta, kind.runs[0])
        method = system(fixes, kind.recall, kind.runs[1], kind.failed_runs, kind.failed_replies)
        yield estimate("recall", METRICS["recall"], naive, method)


def simulate(sizes: list[int], kind: Kind, trials: int) -> dict[str, float]:
    apart = list(studies(sizes, kind, TRUE_DELTA, trials))
    verdicts = [each.verdict for each in studies(sizes, kind, 0, trials)]
    return {
        "Coverage": mean(each.low <= TRUE_DELTA <= each.high for each in apart),
        "False verdicts": mean(each in ("better", "worse") for each in verdicts),
        "False wins": mean(each == "better" for each in verdicts),
    }


def main(trials: int = 1000) -> int:
    found = pd.DataFrame(
        {(k, t): simulate(TREES[t], KINDS[k], trials) for k, t in product(KINDS, TREES)}
    ).T
    print(found.to_string(float_format="{:.1%}".format))
    return int(found["Coverage"].min() < 0.93 or found["False verdicts"].max() > 0.06)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
