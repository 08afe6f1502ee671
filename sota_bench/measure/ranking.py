"""Many systems on the same rows: each one's score and rank, and the pairs that really differ."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations
from typing import Any, NamedTuple

from sota_bench.measure.comparison import Estimate, estimate
from sota_bench.measure.confidence import UNTESTED
from sota_bench.measure.inference import Scope, holm
from sota_bench.measure.scores import RepeatScores, values_of
from sota_bench.text.display import Tabular

#: Scores that agree to this many digits are tied: sums in another order can differ in the last.
_DIGITS = 12
_ERRORS = ("brier_score", "calibration_error", "vd_s")


@dataclass(frozen=True)
class Standing:
    """One system's line in the leaderboard. It has no rank where its score is undefined."""

    name: str
    value: float | None
    #: At 95%, for this system alone.
    interval: tuple[float, float] | None
    #: One more than the number of better scores, so tied systems share a rank.
    rank: int | None
    #: The best and the worst rank that the tests leave open. At 95%, for all systems at once.
    rank_interval: tuple[int, int] | None
    #: Of one run.
    cost: float | None
    #: No other system is as good for less, or better for as much. None without a cost.
    on_frontier: bool | None
    #: The rows that a mean run left unanswered, which count as wrong.
    unanswered: float | None


class Pair(NamedTuple):
    """`system` minus `other`, which ranks no higher. Only the verdict and its p are corrected."""

    system: str
    other: str
    delta: float
    low: float
    high: float
    p_value: float
    corrected_p: float
    differs: bool
    verdict: str
    scope: Scope


@dataclass(frozen=True)
class Leaderboard(Tabular):
    """`systems` are best first. `pairs` has each two of them once, if the metric has a test."""

    metric: str
    lower_is_better: bool
    systems: list[Standing]
    pairs: list[Pair]
    #: Whether the intervals and ranks are "general", or speak only of "these" groups.
    scope: Scope
    #: By name, what a system with no skill scores.
    floors: dict[str, float] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON values."""
        return asdict(self) | {"pairs": [pair._asdict() for pair in self.pairs]}

    def _records(self) -> list[dict[str, Any]]:
        return [
            {"system": each.name, "value": each.value}
            | dict(zip(("low", "high"), each.interval or (None, None), strict=True))
            | {"rank": each.rank}
            | dict(zip(("rank_low", "rank_high"), each.rank_interval or (None, None), strict=True))
            | {"cost": each.cost, "on_frontier": bool(each.on_frontier)}
            | {"unanswered": each.unanswered, "scope": self.scope}
            for each in self.systems
        ]


def check_rankable(systems: Mapping[str, RepeatScores], metric: str) -> None:
    """Raise unless there are two systems, and one has a score by this metric."""
    if len(systems) < 2:
        raise ValueError(f"a leaderboard needs two systems or more, and has {len(systems)}")
    metrics = next(iter(systems.values())).metrics
    known = [*(name for name, each in metrics.items() if each.trials), *UNTESTED]
    defined = [k for k in known if any(each.mean.get(k) is not None for each in systems.values())]
    if metric not in defined:
        why = "is undefined for all these systems" if metric in known else "cannot be ranked here"
        raise ValueError(f"{metric!r} {why}; choose from {', '.join(defined)}")


def _merits(systems: Mapping[str, RepeatScores], metric: str, sign: int) -> dict[str, float]:
    """The scores that are defined, best first, and signed so that more is better."""
    values = ((name, each.mean.get(metric)) for name, each in systems.items())
    merits = {name: round(sign * value, _DIGITS) for name, value in values if value is not None}
    return dict(sorted(merits.items(), key=lambda item: (-item[1], item[0])))


def _pairs(ranked: Mapping[str, RepeatScores], metric: str) -> list[Pair]:
    """The test of `compare` for each two systems, all in one family for Holm's correction."""
    tests: dict[tuple[str, str], Estimate] = {}
    for system, other in combinations(ranked, 2):
        ahead, behind = ranked[system], ranked[other]
        if found := estimate(metric, ahead.metrics[metric], behind.sums, ahead.sums):
            tests[system, other] = found
    pairs, corrected = [], holm([each.p_value for each in tests.values()])
    for (names, each), p in zip(tests.items(), corrected, strict=True):
        verdict = replace(each, holm_p=p).verdict
        figures = (each.delta, each.low, each.high, each.p_value, p)
        pairs.append(Pair(*names, *figures, verdict == "better", verdict, each.scope))
    return pairs


def _frontier(merits: Mapping[str, float], costs: Mapping[str, float]) -> dict[str, bool]:
    points = {name: (merits[name], -cost) for name, cost in costs.items() if name in merits}
    return {
        name: not any(
            other != own and other[0] >= own[0] and other[1] >= own[1] for other in points.values()
        )
        for name, own in points.items()
    }


def rank(
    systems: Mapping[str, RepeatScores],
    metric: str,
    costs: Mapping[str, float],
    floors: Mapping[str, RepeatScores],
) -> Leaderboard:
    """Rank systems that were scored on the same rows.

    A system's best rank is behind all that really beat it, and its worst is ahead of all that it
    really beats. So the ranks' intervals all hold unless one of the corrected tests errs.
    """
    for name, cost in costs.items():
        if name not in systems:
            raise ValueError(f"a cost is given for {name!r}; the systems are {', '.join(systems)}")
        if not 0 <= cost < math.inf:
            raise ValueError(f"the cost of {name} must be a number from 0 up, not {cost!r}")
    of_events = next(iter(systems.values())).metrics.get(metric)
    lower_is_better = of_events.lower_is_better if of_events else metric in _ERRORS
    merits = _merits(systems, metric, -1 if lower_is_better else 1)
    pairs = _pairs({k: systems[k] for k in merits}, metric) if of_events else []
    frontier = _frontier(merits, costs)
    wins = Counter(pair.system for pair in pairs if pair.differs)
    losses = Counter(pair.other for pair in pairs if pair.differs)

    def standing(name: str) -> Standing:
        scores, is_ranked = systems[name], name in merits
        return Standing(
            name,
            scores.mean.get(metric),
            scores.interval_of(metric),
            1 + sum(other > merits[name] for other in merits.values()) if is_ranked else None,
            (1 + losses[name], len(merits) - wins[name]) if is_ranked else None,
            costs.get(name),
            frontier.get(name),
            scores.mean["n_missing_predictions"],
        )

    standings = list(map(standing, {**merits, **systems}))
    scope = next(iter(systems.values())).scope
    return Leaderboard(metric, lower_is_better, standings, pairs, scope, values_of(floors, metric))
