"""How often the interval of a system's precision holds the truth, under awkward reviews.

Usage: python benchmarks/noise.py [TRIALS]
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from sota_bench.measure import noise

#: From the queue and the truth about each place, the places that get a label.
Reviewer = Callable[[list[str], pd.Series, np.random.Generator], list[str]]


def finishes(queue: list[str], truth: pd.Series, rng: np.random.Generator) -> list[str]:
    return queue


def stops_halfway(queue: list[str], truth: pd.Series, rng: np.random.Generator) -> list[str]:
    return queue[: len(queue) // 2]


def skips_real_ones(queue: list[str], truth: pd.Series, rng: np.random.Generator) -> list[str]:
    return [place for place in queue if not truth[place] or rng.random() < 0.5]


def gets_bored(queue: list[str], truth: pd.Series, rng: np.random.Generator) -> list[str]:
    """Stops after eight false alarms in a row."""
    is_dull = truth[queue].rolling(8).sum().eq(0).to_numpy()
    return queue[: is_dull.argmax() + 1] if is_dull.any() else queue


class Case(NamedTuple):
    places: int = 200
    repeats: int = 1
    reviewer: Reviewer = finishes
    #: The system that joins the release after the review, if any.
    late: str = ""


CASES = {
    "Few findings": Case(places=40),
    "Many findings": Case(),
    "Five repeats": Case(repeats=5),
    "Stopped halfway": Case(reviewer=stops_halfway),
    "Half of the real ones skipped": Case(reviewer=skips_real_ones),
    "Stopped after eight false alarms in a row": Case(reviewer=gets_bored),
    "A system added after the review": Case(late="b"),
}


def simulated(case: Case, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series]:
    """Two systems' answers and their pool, and whether each place is a real flaw.

    Real flaws are named more often than false alarms, by both systems and in more of their runs.
    """
    names = [f"{number:x}" for number in rng.integers(2**60, size=case.places)]
    truth = pd.Series(rng.random(case.places) < rng.uniform(0.02, 0.5), names)
    lines = []
    for system, on_false in (("a", 0.15), ("b", 0.6)):
        for repeat in range(1, case.repeats + 1):
            named = truth.index[rng.random(case.places) < np.where(truth, 0.8, on_false)]
            lines.append(pd.DataFrame({"system": system, "repeat": repeat, "place": named}))
    pool = pd.concat(lines, ignore_index=True).assign(reviewed=False, real=np.nan, in_key=False)
    counts = pool.groupby(["system", "repeat"]).size().reset_index(name="n_unmatched")
    return counts.assign(n_tp=3, n_stray=0), pool, truth


def labelled(pool: pd.DataFrame, truth: pd.Series, places: list[str]) -> pd.DataFrame:
    reviewed = pool["reviewed"] | pool["place"].isin(places)
    return pool.assign(reviewed=reviewed, real=pool["place"].map(truth * 1.0).where(reviewed))


def trial(case: Case, rng: np.random.Generator) -> pd.DataFrame:
    answers, pool, truth = simulated(case, rng)
    queue = noise.sample(pool[pool["system"] != case.late])
    found = noise.precision(answers, labelled(pool, truth, case.reviewer(queue, truth, rng)))
    real = pool["place"].map(truth).groupby(pool["system"]).sum() / case.repeats
    true = (found["known"] + real) / found["findings"]
    covered = true.between(found["low"] - 1e-9, found["high"] + 1e-9)
    error, width = found["precision"] - true, found["high"] - found["low"]
    figures = {"coverage": covered, "width": width, "has_estimate": error.notna(), "bias": error}
    return pd.DataFrame(figures)


def is_forecast_met(rng: np.random.Generator) -> bool | None:
    """Whether as many labels as were forecast, in the queue's order, separate the intervals."""
    answers, pool, truth = simulated(Case(), rng)
    pool = labelled(pool, truth, noise.sample(pool))
    if not (needed := noise.labels_to_settle(answers, pool, "a", "b")):
        return None
    while needed and (queue := noise.sample(pool)):
        done = set(pool["place"][pool["reviewed"]])
        more = [place for place in queue if place not in done][:needed]
        pool, needed = labelled(pool, truth, more), needed - len(more)
    return noise.labels_to_settle(answers, pool, "a", "b") == 0


def main(trials: int = 1000) -> None:
    rng = np.random.default_rng(0)
    for name, case in CASES.items():
        means = pd.concat(trial(case, rng) for _ in range(trials)).groupby("system").mean()
        print(f"{name}\n{means.round(3).to_string()}\n")
    met = [each for _ in range(trials // 5) if (each := is_forecast_met(rng)) is not None]
    print(f"The forecast of labels settled {sum(met)} of {len(met)} open comparisons.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
