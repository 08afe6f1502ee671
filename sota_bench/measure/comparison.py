"""The paired delta: method minus naive on the same units, with its interval and verdict."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from sota_bench.core.metrics import Metric, Metrics
from sota_bench.measure.inference import (
    DEFAULT_ALPHA,
    MIN_DISCORDANT_PAIRS,
    MIN_GROUPS,
    MIN_RUNS,
    Contrast,
    McNemarResult,
    Scope,
    Sums,
    contrast,
    count_relevant,
    effective_groups,
    holm,
    mcnemar_exact,
)
from sota_bench.measure.margin import NonInferiority
from sota_bench.measure.scores import RepeatScores
from sota_bench.text.display import Tabular

#: An interval within this of zero says enough, however seldom the systems differ.
NEGLIGIBLE = 0.02
#: The floor of a system that can see both twins, and flags one of each at random.
TWIN_MATCHING = "twin-matching"
_PERFECT = 1 - 1e-9


@dataclass(frozen=True)
class Estimate:
    """One metric's delta and 95% interval. `mcnemar` has a test for each repeat."""

    metric: str
    naive: float
    method: float
    delta: float
    low: float
    high: float
    p_value: float
    n_units: int
    n_discordant: int
    n_groups: int
    mcnemar: tuple[McNemarResult, ...]
    scope: Scope
    #: The groups, or in the scope "these" the fixes, that are taken as independent.
    n_clusters: int
    #: In the scope "these", the fewest runs of a system whose replies vary. Otherwise None.
    varying_runs: int | None
    #: Set on secondary results, whose verdict it decides.
    holm_p: float | None = None
    #: The number of equal clusters that would tell as much.
    effective_groups: float | None = None
    #: The share of the variance that comes from whole runs that differ.
    run_share: float = 0.0
    lower_is_better: bool = False
    #: What `n_units` counts, such as "flaw" or "pair".
    unit: str = "row"

    @property
    def is_negligible(self) -> bool:
        """Whether the interval holds zero, and rules out all but a tiny difference."""
        is_narrow = -NEGLIGIBLE <= self.low <= 0 <= self.high <= NEGLIGIBLE
        return is_narrow and self.is_testable

    @property
    def is_testable(self) -> bool:
        """Whether there are enough clusters and runs for the interval to be trusted."""
        return self.n_clusters >= MIN_GROUPS and (self.varying_runs or MIN_RUNS) >= MIN_RUNS

    @property
    def shortfalls(self) -> list[str]:
        """What keeps it from a verdict, by the names that `wording.shortfall` explains."""
        # The interval allows for the last two, so they only keep it from being called a draw.
        is_open = self.p_value >= DEFAULT_ALPHA and self.is_testable
        found = {
            "discordance": self.n_discordant < MIN_DISCORDANT_PAIRS,
            "clusters": self.n_clusters < MIN_GROUPS,
            "repeats": (self.varying_runs or MIN_RUNS) < MIN_RUNS,
            "dominance": is_open
            and (self.effective_groups or math.inf) < min(MIN_GROUPS, self.n_clusters / 2),
            "runs": is_open and self.run_share > 1 / 2,
        }
        return [name for name, holds in found.items() if holds and not self.is_negligible]

    @property
    def verdict(self) -> str:
        """One of better, worse, no detectable difference and UNDERPOWERED."""
        if self.shortfalls:
            return "UNDERPOWERED"
        if (self.holm_p or self.p_value) >= DEFAULT_ALPHA:
            return "no detectable difference"
        return "worse" if (self.delta > 0) == self.lower_is_better else "better"

    @property
    def units_needed(self) -> int | None:
        """How many units would give enough discordant ones, at the rate seen here."""
        if not self.n_discordant:
            return None
        return math.ceil(self.n_units * MIN_DISCORDANT_PAIRS / self.n_discordant)

    def to_dict(self) -> dict[str, Any]:
        tests = [asdict(test) for test in self.mcnemar]
        derived = {"verdict": self.verdict, "units_needed": self.units_needed}
        own = {k: value for k, value in vars(self).items() if k not in ("lower_is_better", "unit")}
        return own | derived | {"mcnemar": tests}


@dataclass(frozen=True)
class Floor:
    """A score that takes no skill. A system beats it if their difference's interval misses zero."""

    name: str
    value: float
    naive_beats: bool
    method_beats: bool


@dataclass(frozen=True)
class Chance:
    """The floors of a comparison, on its primary metric."""

    #: The best that a system can do which sees one row at a time.
    blind: Floor | None = None
    #: Set where that is more.
    twin_matching: Floor | None = None
    #: A floor with a perfect score. It cannot be beaten, and tells against the metric.
    perfect: str | None = None


def chance_of(floors: Mapping[str, Sums], metric: Metric, naive: Sums, method: Sums) -> Chance:
    """Test both systems against the best floor. Of floors with equal scores, the last is named."""
    scores = {name: metric.value(each.totals) for name, each in floors.items()}
    values = {name: value for name, value in scores.items() if value is not None}
    sign = metric.sign
    merits = {name: round(sign * value, 9) for name, value in values.items()}

    def floor(name: str) -> Floor:
        mean = floors[name].averaged()
        gaps = (contrast(metric, (mean, each), (-1, 1)) for each in (naive, method))
        beats = [gap is not None and min(sign * gap.low, sign * gap.high) > 0 for gap in gaps]
        return Floor(name, round(values[name], 12), *beats)

    perfect = [name for name, merit in merits.items() if merit > _PERFECT and metric.span <= 2]
    blind = [name for name in reversed(merits) if name not in (TWIN_MATCHING, *perfect)]
    if (best := max(blind, key=merits.__getitem__, default=None)) is None:
        return Chance(perfect=next(iter(perfect), None))
    matching_pays = TWIN_MATCHING not in perfect and merits.get(TWIN_MATCHING, -2) > merits[best]
    twin_matching = floor(TWIN_MATCHING) if matching_pays else None
    return Chance(floor(best), twin_matching, next(iter(perfect), None))


@dataclass(frozen=True)
class Comparison(Tabular):
    """Two systems on the same rows.

    `estimates` lacks the metrics that are undefined for either. `answered_only` is the primary
    metric again, on the units that both answered in every repeat. `chance` compares both with
    what takes no skill. `non_inferiority` is set in a release whose slice registers a margin.
    """

    primary_metric: str
    naive: RepeatScores
    method: RepeatScores
    estimates: dict[str, Estimate]
    answered_only: Estimate | None
    chance: Chance = field(default_factory=Chance)
    non_inferiority: NonInferiority | None = None

    @property
    def primary(self) -> Estimate | None:
        return self.estimates.get(self.primary_metric)

    @property
    def verdict(self) -> str:
        return self.primary.verdict if self.primary else "UNDERPOWERED"

    @property
    def scope(self) -> Scope:
        """Whether the verdict is "general", or speaks only of "these" repositories."""
        return self.naive.scope

    @property
    def margin_shortfall(self) -> str | None:
        """The first thing that keeps it from "no worse and cheaper", as `wording` names it."""
        if not ((test := self.non_inferiority) and (primary := self.primary)):
            return "undefined"
        found = {
            "after the fact": test.after_the_fact,
            "untestable": not primary.is_testable,
            "worse": self.verdict == "worse",
            "margin": test.margin_p >= DEFAULT_ALPHA,
            # Any system is no worse than one that finds nothing.
            "chance": self.chance.blind and not self.chance.blind.method_beats,
            "no cost": test.cost_p is None,
            "cost": test.p_value >= DEFAULT_ALPHA,
            "correction": (test.holm_p or 0) >= DEFAULT_ALPHA,
        }
        return next((name for name, holds in found.items() if holds), None)

    @property
    def no_worse_and_cheaper(self) -> bool | None:
        """Whether the method is within the margin and costs less. None if there is no margin."""
        return self.margin_shortfall is None if self.non_inferiority else None

    @property
    def beats_chance(self) -> bool | None:
        """Whether the winner does. None without a winner, or without a floor."""
        if (floor := self.chance.blind) is None:
            return None
        return {"better": floor.method_beats, "worse": floor.naive_beats}.get(self.verdict)

    @property
    def tested(self) -> list[Estimate]:
        """The estimates that get a verdict, primary first."""
        names = dict.fromkeys(
            (self.primary_metric, *(k for k in self.estimates if self.naive.metrics[k].tested))
        )
        return [self.estimates[name] for name in names if name in self.estimates]

    @property
    def views_disagree(self) -> bool:
        """Whether the sign or the verdict depends on counting unanswered units as wrong."""
        if not (self.primary and self.answered_only):
            return self.primary is not None
        whole, part = self.primary, self.answered_only
        is_narrower = whole.scope != part.scope and part.verdict != "UNDERPOWERED"
        return is_narrower or whole.verdict != part.verdict or whole.delta * part.delta < 0

    @property
    def delta(self) -> Metrics:
        pairs = (
            (name, value, self.method.mean.get(name)) for name, value in self.naive.mean.items()
        )
        return {k: None if a is None or b is None else b - a for k, a, b in pairs}

    @property
    def interval(self) -> dict[str, list[float]]:
        return {name: [each.low, each.high] for name, each in self.estimates.items()}

    @property
    def significance(self) -> dict[str, float]:
        """A pin's block of that name: exact McNemar on the first repeat.

        Where groups, repeats or a correction would make that test mislead, the verdict decides.
        """
        if (primary := self.primary) is None:
            return significance_block(mcnemar_exact(0, 0), 0, None, "tie")
        test, significant = primary.mcnemar[0], None
        gain = -primary.delta if primary.lower_is_better else primary.delta
        favored = "method" if gain > 0 else "naive" if gain < 0 else "tie"
        if self.verdict != "UNDERPOWERED":
            repeated = self.naive.sums.runs + self.method.sums.runs > 2
            misleads = repeated or primary.n_groups < primary.n_units or favored != test.favored
            significant = test.p_value < DEFAULT_ALPHA
            if misleads or primary.holm_p:
                significant = self.verdict in ("better", "worse")
        return significance_block(test, primary.n_units, significant, favored)

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON values."""
        return {
            "primary_metric": self.primary_metric,
            "verdict": self.verdict,
            "scope": self.scope,
            "no_worse_and_cheaper": self.no_worse_and_cheaper,
            "non_inferiority": self.non_inferiority and asdict(self.non_inferiority),
            "beats_chance": self.beats_chance,
            "chance": asdict(self.chance),
            "delta": self.delta,
            "interval": self.interval,
            "significance": self.significance,
            "naive_metrics": self.naive.mean,
            "method_metrics": self.method.mean,
            "tested": [estimate.to_dict() for estimate in self.tested],
            "answered_only": self.answered_only.to_dict() if self.answered_only else None,
            "views_disagree": self.views_disagree,
        }

    def _pinned(self) -> dict[str, Any]:
        """What a pin's `details` hold beyond the keys that every pin has."""
        everything = self.to_dict()
        kept = ("primary_metric", "verdict", "scope", "interval", "tested", "answered_only")
        further = ("beats_chance", "chance", "no_worse_and_cheaper", "non_inferiority")
        return {key: everything[key] for key in (*kept, *further)}

    def _records(self) -> list[dict[str, Any]]:
        verdicts = {estimate.metric: estimate.verdict for estimate in self.tested}
        columns = ("metric", "naive", "method", "delta", "low", "high", "p_value", "holm_p")
        return [
            {column: getattr(estimate, column) for column in columns}
            | {"verdict": verdicts.get(name, ""), "scope": estimate.scope}
            for name, estimate in self.estimates.items()
        ]


def significance_block(
    test: McNemarResult, n_scored: int, significant: bool | None, favored: str
) -> dict[str, float]:
    """A test as the numbers that a pin stores. `significant` is None if it is underpowered."""
    return {
        "powered": float(significant is not None),
        "n_scored": float(n_scored),
        "n_discordant": float(test.n_discordant),
        "mcnemar_p": test.p_value,
        "significant": -1.0 if significant is None else float(significant),
        "favored_method": {"method": 1.0, "naive": -1.0, "tie": 0.0}[favored],
        "alpha": DEFAULT_ALPHA,
    }


def unit_name(metric: Metric, system: Sums) -> str:
    """What a sentence calls the units that the metric counts."""
    if metric.unit != "unit":
        return metric.unit
    if metric.trials == (("tp", "fn"),):
        return "flaw"
    if metric.trials == (("tn", "fp"),):
        return "secure row"
    return {(1,): "row", (2,): "pair"}.get(tuple(np.unique(system.rows)), "test case")


def estimate(name: str, metric: Metric, naive: Sums, method: Sums) -> Estimate | None:
    """One metric's delta, interval and tests. None if the metric is undefined for a system."""
    both = (naive, method)
    if not metric.trials or (delta := contrast(metric, both, (-1, 1))) is None:
        return None
    before, after = (each.by_run.sum_of(metric.hits) for each in both)
    gains = (metric.sign * (ours - theirs) for theirs, ours in zip(before, after, strict=False))
    is_discordant = ~np.isclose(before.mean(axis=0), after.mean(axis=0), rtol=1e-9, atol=0)
    tested = [each.in_scope for each in both]
    varying = [each.runs for each in both if each.varies and delta.scope == "these"]
    return Estimate(
        metric=name,
        naive=float(metric.formula(naive.totals)),
        method=float(metric.formula(method.totals)),
        delta=delta.value,
        low=delta.low,
        high=delta.high,
        p_value=delta.p_value,
        n_units=count_relevant(metric, (each.by_unit for each in both)),
        n_discordant=int(is_discordant.sum()),
        n_groups=count_relevant(metric, (each.by_group for each in both)),
        mcnemar=tuple(mcnemar_exact(int((g < 0).sum()), int((g > 0).sum())) for g in gains),
        scope=delta.scope,
        n_clusters=count_relevant(metric, (each.by_group for each in tested)),
        varying_runs=min(varying, default=None),
        effective_groups=effective_groups(metric, tested),
        run_share=delta.run_share,
        lower_is_better=metric.lower_is_better,
        unit=unit_name(metric, naive),
    )


def paired(
    naive: RepeatScores, method: RepeatScores, primary: str, floors: Mapping[str, RepeatScores]
) -> Comparison:
    """Compare two systems that were scored on the same rows.

    `floors` are those that take no skill. The p-values are not yet corrected for multiple tests.
    """
    metrics, both = naive.metrics, (naive.sums, method.sums)
    estimates = {k: found for k, each in metrics.items() if (found := estimate(k, each, *both))}
    is_answered = naive.sums.by_unit["unanswered"] + method.sums.by_unit["unanswered"] == 0
    answered_only = estimates.get(primary)
    if not is_answered.all():
        answered_only = estimate(primary, metrics[primary], *(s.only(is_answered) for s in both))
    chance = chance_of({k: each.sums for k, each in floors.items()}, metrics[primary], *both)
    return Comparison(primary, naive, method, estimates, answered_only, chance)


def change_of_delta(metric: str, systems: Sequence[RepeatScores]) -> Contrast | None:
    """How far a delta has moved. `systems` are the earlier naive and method, and then the later."""
    return contrast(systems[0].metrics[metric], [each.sums for each in systems], (1, -1, -1, 1))


def holm_corrected(family: Sequence[Comparison], primary: Comparison | None) -> list[Comparison]:
    """Holm-correct every tested estimate but the primary metric of the `primary` comparison.

    The other comparisons' tests of a margin are a family of their own, so they change no verdict.
    """
    margins = [e.non_inferiority for e in family if e.non_inferiority and e is not primary]
    margin_ps = dict(zip(map(id, margins), holm([each.p_value for each in margins]), strict=True))
    secondary = [
        estimate
        for each in family
        for estimate in each.tested
        if not (each is primary and estimate is each.primary)
    ]
    adjusted = holm([estimate.p_value for estimate in secondary])
    updated = {id(e): replace(e, holm_p=p) for e, p in zip(secondary, adjusted, strict=True)}
    corrected = []
    for each in family:
        estimates = {name: updated.get(id(e), e) for name, e in each.estimates.items()}
        whole, part = estimates.get(each.primary_metric), each.answered_only
        if whole and whole.holm_p and part:  # the second view pays the same price as the first
            part = replace(part, holm_p=min(1.0, part.p_value * (whole.holm_p / whole.p_value)))
        if margin := each.non_inferiority:
            margin = replace(margin, holm_p=margin_ps.get(id(margin)))
        corrected.append(
            replace(each, estimates=estimates, answered_only=part, non_inferiority=margin)
        )
    return corrected
