"""Does a verdict on a few repositories hold, and how often is "no worse and cheaper" false?

Run: python benchmarks/scope.py [TRIALS]

A system finds a flaw when a normal sum is above zero. Its terms are the repository's difficulty,
the fix's difficulty, the system's own skill at that fix, the answer's noise, and shifts for the
whole run and for the reply on each tree. A reply may also be bad, and then finds nothing. The
repositories are fixed, while each study draws new flaws and new runs. The true recall follows from
the normal distribution function.
"""

import math
import sys
from dataclasses import replace
from statistics import mean
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scipy import optimize, special

from sota_bench.core.metrics import Array, Counts
from sota_bench.core.task import METRICS
from sota_bench.measure import inference, margin, power
from sota_bench.measure.comparison import Estimate, estimate
from sota_bench.measure.inference import DEFAULT_ALPHA, Sums, Variance
from sota_bench.measure.plan import ASSUMED_WITHIN_FIXES

RECALL = METRICS["recall"]
BASE, TRUE_DELTA, MARGIN = 0.3, 0.15, 0.15
#: The flaws of each repository, and how hard each is.
REPOSITORIES = {
    "1": [33],
    "1, large": [150],
    "2": [33, 12],
    "5": [33, 18, 12, 7, 4],
    "12": [20, 12, 7, 4] * 3,
}
DIFFICULTIES = np.resize([0, 0.6, -0.6, 0.3, -0.3], 12)


class System(NamedTuple):
    runs: int = 1
    #: The standard deviations of a whole run's shift, and of that of the reply on one tree.
    run_spread: float = 0
    tree_spread: float = 0
    #: The chance that the reply on a tree finds nothing.
    bad_replies: float = 0


def pairings(runs: int) -> dict[str, tuple[System, System]]:
    """Naive and the method, by what their runs do."""
    half_bad = System(runs, bad_replies=0.5)
    return {
        "Steady models": (System(runs),) * 2,
        "Runs and trees vary": (System(runs, 0.5, 0.5),) * 2,
        "1 reply in 5 is bad": (System(runs, bad_replies=0.2),) * 2,
        "Half are bad": (half_bad, half_bad),
        "A scanner; 1 in 5 is bad": (System(), System(runs, bad_replies=0.2)),
        "A scanner; half are bad": (System(), half_bad),
    }


WORLDS = {
    (repositories, runs, name): systems
    for repositories in ("1", "1, large", "2", "5")
    for runs in ((1, 3, 4, 5, 10) if repositories == "1, large" else (1, 3, 5))
    for name, systems in (pairings(runs) if runs > 1 else {"Scanners": (System(),) * 2}).items()
}


class Studies:
    """Draws studies of two systems on some repositories."""

    def __init__(self, repositories: str, systems: tuple[System, System]) -> None:
        sizes = REPOSITORIES[repositories]
        self.systems, self.rng = systems, np.random.default_rng(sizes)
        self.trees = np.repeat(np.arange(len(sizes)), sizes)

    def _skill(self, system: System, recall: float) -> float:
        spread = math.sqrt(2.5 + system.run_spread**2 + system.tree_spread**2)

        def excess(skill: float) -> float:
            found = special.ndtr((skill - DIFFICULTIES[self.trees]) / spread).mean()
            return float(found * (1 - system.bad_replies) - recall)

        return float(optimize.brentq(excess, -20, 20))

    def _found(self, system: System, ease: Array, fixes: Array) -> Array:
        rng, by_tree = self.rng, (system.runs, self.trees.max() + 1)
        total = ease + rng.normal(0, 0.5**0.5, len(fixes))[fixes]
        total = total + rng.normal(size=(system.runs, len(fixes)))
        total += rng.normal(0, system.run_spread, (system.runs, 1))
        total += rng.normal(0, system.tree_spread, by_tree)[:, self.trees]
        return ((total > 0) & (rng.random(by_tree) >= system.bad_replies)[:, self.trees]) * 1.0

    def draw(self, recalls: tuple[float, float], trials: int) -> list[tuple[Sums, ...]]:
        skills, size, studies = list(map(self._skill, self.systems, recalls)), len(self.trees), []
        for _ in range(trials):
            # One flaw in four shares the fix of the flaw before it.
            is_new = (self.rng.random(size) > 0.25) | (np.diff(self.trees, prepend=-1) > 0)
            fixes = np.cumsum(is_new) - 1
            ease, both = self.rng.normal(size=size)[fixes] - DIFFICULTIES[self.trees], []
            for system, skill in zip(self.systems, skills, strict=True):
                found = self._found(system, ease + skill, fixes)
                events = Counts({"tp": found, "fn": 1 - found}.__getitem__)
                rows = np.ones(size, int)
                both.append(Sums(events, system.runs, self.trees, rows, fixes, system.runs > 1))
            studies.append(tuple(both))
        return studies

    def costs(self, system: Sums) -> Array:
        """A reply's cost is log-normal, and is shared by the flaws of its tree."""
        sizes = np.bincount(self.trees)
        return (self.rng.lognormal(0, 0.3, (system.runs, len(sizes))) / sizes)[:, self.trees]


def judged(study: tuple[Sums, ...]) -> Estimate:
    found = estimate("recall", RECALL, *study)
    assert found is not None
    return found


def planned(pilot: tuple[Sums, ...], delta: float) -> float:
    """The chance of finding `delta`, as `power` gives it from this pilot."""
    naive, method = (each.by_fix for each in pilot)
    design, spread = power.design_of(naive, RECALL), power.spread_of(naive, method, RECALL)
    assert design and spread
    if method.varies:
        design = replace(design, repeats=method.runs, varies=True)
    if spread.correlation is None:
        spread = replace(spread, correlation=ASSUMED_WITHIN_FIXES)
    return power.chance(design, spread, delta, DEFAULT_ALPHA)


def false_verdicts(studies: list[tuple[Sums, ...]]) -> float:
    return mean(judged(each).verdict in ("better", "worse") for each in studies)


def simulate(repositories: str, systems: tuple[System, System], trials: int) -> dict[str, float]:
    studies = Studies(repositories, systems)
    equal = studies.draw((BASE, BASE), trials)
    apart = list(map(judged, studies.draw((BASE, BASE + TRUE_DELTA), trials)))
    far_apart = studies.draw((0.1, 0.45), trials // 4)
    steady = [tuple(replace(s, varies=False) for s in each) for each in equal[:500]]
    with patch.object(inference, "of_runs", return_value=Variance(0, 1)):
        ignored = false_verdicts(steady)
    return {
        "Coverage": mean(each.low <= TRUE_DELTA <= each.high for each in apart),
        "False verdicts": false_verdicts(equal),
        "Power, 15 points": mean(each.verdict == "better" for each in apart),
        "Power, 35 points": mean(judged(each).verdict == "better" for each in far_apart),
        "As planned": mean(planned(each, 0.35) for each in far_apart[:200]),
        "False verdicts, runs ignored": ignored,
    }


def simulate_margin(
    repositories: str, systems: tuple[System, System], trials: int
) -> dict[str, float]:
    """Each test alone, at the edge of its claim. The whole claim passes no more often than that."""
    studies = Studies(repositories, systems)
    equal, worse = (studies.draw((0.45, 0.45 - loss), trials) for loss in (0, MARGIN))

    def within(study: tuple[Sums, ...]) -> bool:
        return margin.margin_p(RECALL, *study, MARGIN) < DEFAULT_ALPHA

    def cheaper(study: tuple[Sums, ...], price: float) -> bool:
        naive, method = study
        costs = studies.costs(naive), price * studies.costs(method)
        return margin.cost_p((naive, method), costs) < DEFAULT_ALPHA

    return {
        "False “no worse”": mean(map(within, worse)),
        "False “cheaper”": mean(cheaper(each, 1) for each in equal),
        "Power": mean(within(each) and cheaper(each, 1 / 4) for each in equal),
    }


def main(trials: int = 2000) -> int:
    margin_worlds = {
        (repositories, runs, name): pairings(runs)[name]
        for repositories, runs in (("1", 5), ("2", 5), ("5", 5), ("12", 5), ("5", 10))
        for name in ("Steady models", "Runs and trees vary", "Half are bad")
    }
    missed = False
    for worlds, simulated in ((WORLDS, simulate), (margin_worlds, simulate_margin)):
        for number, (names, systems) in enumerate(worlds.items()):
            found = simulated(names[0], systems, trials)
            if not number:
                print("\n| Repositories | Runs | Systems |", " | ".join(found), "|")
            cells = [*map(str, names), *(f"{value:.1%}" for value in found.values())]
            print(f"| {' | '.join(cells)} |", flush=True)
            false = [v for k, v in found.items() if k.startswith("False") and "ignored" not in k]
            missed |= found.get("Coverage", 1) < 0.93 or max(false) > 0.06
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
