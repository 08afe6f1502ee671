"""Does the 95% interval hold the truth, and how often does a method win that should not?

Run: python benchmarks/intervals.py [TRIALS]

A system gets a pair right when a normal sum is above zero. Its terms are the group's difficulty,
the pair's difficulty, the answer's noise, a shift for the whole run and, for the method, an effect
that differs by group. Group sizes are log-normal. The true delta follows from the normal
distribution function.
"""

import math
import random
import sys
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import NormalDist, mean
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from sota_bench.core.metrics import Counts
from sota_bench.core.task import METRICS
from sota_bench.measure import comparison, inference
from sota_bench.measure.comparison import Estimate, chance_of
from sota_bench.measure.inference import Sums, Variance

METRIC = "pair_correct"
TRUE_DELTA = 0.15
EFFECT_SPREAD = 1.0


class World(NamedTuple):
    groups: int
    repeats: int = 1
    #: The standard deviation of a whole run's shift. 0.25 is about 5 points of score.
    run_spread: float = 0
    #: One more group of this many pairs.
    dominant: int = 0


WORLDS = [
    *(World(groups, repeats) for groups in (8, 26) for repeats in (1, 3)),
    World(200),
    World(8, 3, 0.25),
    *(World(26, repeats, 0.25) for repeats in (2, 3, 5)),
    *(World(26, repeats, 1) for repeats in (2, 3)),
    World(8, dominant=500),
    World(50, dominant=500),
]


def system(groups: list[int], runs: list[list[float]]) -> Sums:
    """From each pair's group, and for each run whether it got each pair right."""
    right = np.array(runs, dtype=float)
    events = {METRIC: right, "pairs": np.ones_like(right)}
    return Sums(Counts(events.__getitem__), len(runs), np.array(groups), np.full(len(groups), 2))


def sizes(world: World, rng: random.Random) -> list[int]:
    drawn = [math.ceil(rng.lognormvariate(2.2, 0.8)) for _ in range(world.groups)]
    return drawn + [world.dominant] * bool(world.dominant)


def study(world: World, delta: float, rng: random.Random) -> list[Sums]:
    """Naive gets half of the pairs right, and the method `delta` more."""
    shift = NormalDist().inv_cdf(0.5 + delta) * math.sqrt(
        3 + EFFECT_SPREAD**2 + world.run_spread**2
    )
    groups, skills = [], []
    for group, size in enumerate(sizes(world, rng)):
        difficulty, effect = rng.gauss(), rng.gauss(shift, EFFECT_SPREAD)
        for _ in range(size):
            groups.append(group)
            naive = difficulty + rng.gauss()
            skills.append((naive, naive + effect))

    def run(side: Iterable[float]) -> list[float]:
        own = rng.gauss(0, world.run_spread)
        return [skill + own + rng.gauss() > 0 for skill in side]

    sides = zip(*skills, strict=True)
    return [system(groups, [run(side) for _ in range(world.repeats)]) for side in sides]


def estimate(systems: list[Sums]) -> Estimate:
    found = comparison.estimate(METRIC, METRICS[METRIC], *systems)
    assert found is not None
    return found


def both_ways(systems: list[Sums]) -> tuple[Estimate, Estimate]:
    """As it is, and as it would be if variation between runs were ignored."""
    if not (found := estimate(systems)).run_share:
        return found, found
    with patch.object(inference, "of_runs", return_value=Variance(0, 1)):
        return found, estimate(systems)


def guess_wins(world: World, rng: random.Random) -> bool:
    """Whether a coin toss is called better than flagging everything, and above chance."""
    groups = [group for group, size in enumerate(sizes(world, rng)) for _ in range(size)]
    tosses = [rng.choices((1.0, 0.0), (1, 3), k=len(groups)) for _ in range(world.repeats)]
    systems = [system(groups, [[0] * len(groups)]), system(groups, tosses)]
    coin = system(groups, [[1 / 4] * len(groups)])
    floor = chance_of({"coin-toss": coin}, METRICS[METRIC], *systems).blind
    assert floor is not None
    return floor.method_beats and estimate(systems).verdict == "better"


def simulate(world: World, trials: int) -> dict[str, float]:
    rng = random.Random(str(tuple(world)))
    equal = [estimate(study(world, 0, rng)) for _ in range(trials)]
    apart, without = zip(
        *(both_ways(study(world, TRUE_DELTA, rng)) for _ in range(trials)), strict=True
    )
    return {
        "Coverage": mean(each.low <= TRUE_DELTA <= each.high for each in apart),
        "False verdicts": mean(each.verdict in ("better", "worse") for each in equal),
        "Wins of a coin": mean(guess_wins(world, rng) for _ in range(trials)),
        "Power": mean(each.verdict == "better" for each in apart),
        "Coverage, runs ignored": mean(each.low <= TRUE_DELTA <= each.high for each in without),
        "Power, runs ignored": mean(each.verdict == "better" for each in without),
        "False verdicts of McNemar": mean(each.mcnemar[0].p_value < 0.05 for each in equal),
    }


def main(trials: int = 2000) -> int:
    missed = False
    with ProcessPoolExecutor() as pool:
        for world, found in zip(
            WORLDS, pool.map(partial(simulate, trials=trials), WORLDS), strict=True
        ):
            if world is WORLDS[0]:
                print("| Groups | Repeats | Runs vary by |", " | ".join(found), "|")
            groups = f"{world.groups}" + f", and one of {world.dominant}" * bool(world.dominant)
            figures = " | ".join(f"{value:.1%}" for value in found.values())
            print(f"| {groups} | {world.repeats} | {world.run_spread:g} | {figures} |", flush=True)
            false = max(found["False verdicts"], found["Wins of a coin"])
            missed |= found["Coverage"] < 0.93 or false > 0.06
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
