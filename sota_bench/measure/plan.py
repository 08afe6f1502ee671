"""What a slice can detect, and what a given delta needs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from sota_bench.core.metrics import Metric
from sota_bench.measure.comparison import unit_name
from sota_bench.measure.inference import (
    DEFAULT_ALPHA,
    DEFAULT_RUNS,
    MIN_DISCORDANT_PAIRS,
    MIN_GROUPS,
    MIN_RUNS,
    Scope,
    Sums,
)
from sota_bench.measure.power import Design, Spread, chance, design_of, smallest, spread_of
from sota_bench.measure.scores import RepeatScores
from sota_bench.measure.wording import NARROW_SCOPE, size_in_words
from sota_bench.text.display import Tabular
from sota_bench.text.plurals import counted
from sota_bench.text.titles import metric_title

DEFAULT_DELTA = 0.1
DEFAULT_POWER = 0.8
#: What a plan assumes if there is no pilot.
ASSUMED = Spread(discordance=0.3, correlation=0.1)
#: The flaws of one fix are more alike than those of one repository.
ASSUMED_WITHIN_FIXES = 0.5
_STEPS = 1000
_MOST = 10**7
#: As many as a release file may ask for.
_MOST_REPEATS = 100


@dataclass(frozen=True)
class Plan(Tabular):
    """What a design can detect. docs/power.md defines each field; None means that none would do."""

    metric: str
    scope: Scope
    detectable_delta: float | None
    delta: float
    power: float
    groups_needed: int | None
    rows_needed: int | None
    rows_needed_in_same_groups: int | None
    repeats_needed: int | None
    #: False if no number would. None if it takes a pilot with two runs to tell.
    repeats_would_do: bool | None
    #: In the scope "these": the flaws or pairs that `delta` needs, and with how many runs.
    units_needed: int | None
    repeats_with_units: int | None
    #: In the scope "these": whether it is planned for replies that vary from run to run.
    replies_vary: bool
    target_power: float
    alpha: float
    n_groups: int
    n_rows: int
    repeats: int
    pilot_rows: int
    #: The most that a method can gain on naive, as the pilot found it.
    headroom: float | None
    discordance: float
    correlation: float
    run_noise: float | None
    #: Which of `discordance` and `correlation` no pilot measured.
    assumed: list[str]
    #: What `units_needed` counts, such as "flaw" or "pair".
    unit: str

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON values."""
        return asdict(self)

    def _records(self) -> list[dict[str, Any]]:
        return [{"quantity": name, "value": value} for name, value in self.to_dict().items()]

    def in_words(self, delta: float) -> str:
        return size_in_words(self.metric, delta)

    def _detects(self) -> Iterator[str]:
        yield (
            f"The metric is {metric_title(self.metric)}, on {self.n_rows:,} rows in "
            f"{counted(self.n_groups, 'group')}, with {counted(self.repeats, 'run')}."
        )
        sure = f"is found with a chance of {self.target_power:.0%}"
        if self.detectable_delta is not None:
            yield f"A gain of {self.in_words(self.detectable_delta)} {sure}."
            return
        needs = f"{MIN_DISCORDANT_PAIRS} {self.unit}s on which the systems differ, from at least "
        needs += f"{MIN_GROUPS} {self._clusters}"
        if self.replies_vary and self.repeats < MIN_RUNS:
            needs = f"{MIN_RUNS} runs or more of a model or an agent"
        yield f"No gain {sure}. A verdict needs {needs}."

    @property
    def _clusters(self) -> str:
        return "groups" if self.scope == "general" else "fixes"

    def _needs(self) -> Iterator[str]:
        odds = f"{self.power:.0%}" if self.power < 0.99 else "over 99%"
        yield (
            f"A gain of {self.in_words(self.delta)} is found with a chance of {odds}. "
            f"For {self.target_power:.0%}, it takes:"
        )
        if self.units_needed:
            runs = f", with {self.repeats_with_units} runs of each system"
            size = counted(self.units_needed, self.unit)
            yield f"  - {size} from the same groups{runs * (self.repeats_with_units != 1)}."
        elif self.groups_needed:
            yield f"  - {self.groups_needed:,} groups like these ({self.rows_needed:,} rows)."
        else:
            yield f"  - {_MOST:,} {self._clusters} would not do."
        if self.power >= self.target_power:
            return
        if self.scope == "general" and (rows := self.rows_needed_in_same_groups):
            yield f"  - Or {rows:,} rows in the same groups."
        elif self.scope == "general" and (self.correlation or self.n_groups < MIN_GROUPS):
            yield "  - No number of rows in the same groups would do."
        if self.repeats_needed:
            yield f"  - Or {self.repeats_needed} runs of each system."
        elif self.repeats_would_do is None:
            yield "  - To tell whether repeats would do, give a pilot with 2 runs of each system."
        elif self.repeats_would_do:
            yield f"  - Or over {_MOST_REPEATS} runs of each system."
        else:
            yield f"  - No number of repeats{' alone' * self.replies_vary} would do."

    def _basis(self) -> Iterator[str]:
        facts = {"discordance": f"the systems differ on {self.discordance:.0%} of the {self.unit}s"}
        if self.correlation or (self.scope == "general" and self.n_groups * 2 < self.n_rows):
            facts["correlation"] = (
                f"the correlation within {self._clusters} is {self.correlation:.2f}"
            )
        if seen := [text for name, text in facts.items() if name not in self.assumed]:
            yield f"In a pilot on {self.pilot_rows:,} rows, {', and '.join(seen)}."
        if assumed := [text for name, text in facts.items() if name in self.assumed]:
            yield f"Assumed, not measured: {', and '.join(assumed)}."
        if self.run_noise is None and (self.replies_vary or self.repeats > 1):
            yield "Runs are assumed to be alike. To measure that, give a pilot with 2 runs."
        wanted = max(self.delta, self.detectable_delta or 0)
        if self.headroom is not None and self.headroom < wanted:
            yield f"In the pilot, naive leaves only {self.in_words(self.headroom)} to gain."
        if self.scope == "these":
            yield NARROW_SCOPE
            if self.unit == "flaw" and self.repeats == 1 and not self.replies_vary:
                yield f"For an audit by a model or an agent, plan with --repeats {DEFAULT_RUNS}."

    def __str__(self) -> str:
        return "\n".join([" ".join(self._detects()), *self._needs(), *self._basis()])


def _check(name: str, value: float | None, low: float, high: float, hint: str = "") -> None:
    if value is not None and not low <= value <= high:
        raise ValueError(f"{name} must be from {low:g} to {high:g}, not {value:g}{hint}")


def _pilot(
    systems: Sequence[Sums], metric: Metric, scope: Scope
) -> tuple[Spread | None, int, float | None]:
    """Its spread, its rows, and what naive leaves to gain."""
    if not systems:
        return None, 0, None
    # A pilot was not asked about the units that a system has answered in none of its runs.
    of_naive, of_method = ((each.by_run["unanswered"] == 0).any(axis=0) for each in systems)
    naive, method = (each.only(of_naive & of_method) for each in systems)
    if scope == "these":
        naive, method = naive.by_fix, method.by_fix
    if (spread := spread_of(naive, method, metric)) is None:
        return None, 0, None
    value = metric.value(naive.totals) or 0
    return spread, int(naive.rows.sum()), value if metric.lower_is_better else 1 - value


def _needs(
    design: Design, spread: Spread, delta: float, power: float, alpha: float, scope: Scope
) -> dict[str, Any]:
    def suffices(design: Design, spread: Spread = spread) -> bool:
        return chance(design, spread, delta, alpha) >= power

    def groups_for(repeats: int) -> int | None:
        rerun = replace(design, repeats=repeats)
        return smallest(lambda n: suffices(rerun.with_groups(n)), MIN_GROUPS, _MOST)

    runs = design.repeats
    # No number of flaws makes up for too few replies. So take the fewest runs with which the flaws
    # needed are at most twice what any number of runs would need.
    if design.varies:
        most = max(2 * (groups_for(_MOST_REPEATS) or _MOST), math.ceil(design.groups))
        larger = design.with_groups(most)
        runs = smallest(lambda n: suffices(replace(larger, repeats=n)), runs, _MOST_REPEATS) or runs
    groups = groups_for(runs)
    rows_needed = groups and math.ceil(groups * design.rows / design.groups)
    fixes, rows = (groups, rows_needed) if scope == "these" else (None, None)
    if scope == "general" and design.groups < design.units:
        least = math.ceil(design.groups * design.rows / design.units)
        rows = smallest(
            lambda n: suffices(design.with_larger_groups(n / design.rows)), least, _MOST
        )
    repeats = smallest(lambda n: suffices(replace(design, repeats=n)), 1, _MOST_REPEATS)
    # Where the noise of runs is not known, it is at most all that groups do not share.
    hope = spread if spread.noise is not None else replace(spread, noise=1)
    would_do: bool | None = suffices(replace(design, repeats=_MOST), hope)
    if would_do and spread.noise is None and not repeats:
        would_do = None
    return {
        "groups_needed": groups if scope == "general" else None,
        "rows_needed": rows_needed,
        "units_needed": fixes and math.ceil(fixes * design.units / design.groups),
        "repeats_with_units": fixes and runs,
        "rows_needed_in_same_groups": rows,
        "repeats_needed": repeats,
        "repeats_would_do": would_do,
    }


def plan(
    unanswered: RepeatScores,
    metric_name: str,
    pilot: Sequence[RepeatScores] = (),
    *,
    delta: float = DEFAULT_DELTA,
    repeats: int = 1,
    power: float = DEFAULT_POWER,
    alpha: float = DEFAULT_ALPHA,
    discordance: float | None = None,
    correlation: float | None = None,
    varying_runs: int | None = None,
) -> Plan | None:
    """Plan a comparison. None if the metric is undefined on the rows.

    `unanswered` are the scores of an empty run, which show the rows' units and groups. `pilot` has
    naive's scores and then the method's. `varying_runs` is set if one reply of a system answers a
    whole tree and may be another next time. In the scope "these", it takes the place of `repeats`.
    """
    metric = unanswered.metrics[metric_name]
    _check("delta", delta, 0.0001, metric.span, "; give it as a fraction, 0.1 for 10 points")
    _check("power", power, 0.5, 0.99)
    _check("repeats", repeats, 1, _MOST_REPEATS)
    _check("discordance", discordance, 0, 1)
    _check("correlation", correlation, 0, 1)
    tested = unanswered.sums.in_scope
    by_group, found = design_of(unanswered.sums, metric), design_of(tested, metric)
    if by_group is None or found is None:
        return None
    scope, design, usual = tested.scope, replace(found, repeats=repeats), ASSUMED
    if scope == "these":
        usual = replace(ASSUMED, correlation=ASSUMED_WITHIN_FIXES)
        if varying_runs:
            design = replace(found, repeats=varying_runs, varies=True)
    seen, pilot_rows, headroom = _pilot([each.sums for each in pilot], metric, scope)
    spread, assumed = seen or usual, []
    for name, given in (("discordance", discordance), ("correlation", correlation)):
        if given is not None or getattr(seen, name, None) is None:
            assumed.append(name)
            value = getattr(usual, name) if given is None else given
            spread = replace(spread, **{name: value})
    if design.groups == design.units:
        spread, assumed = replace(spread, correlation=0), [a for a in assumed if a != "correlation"]
    step = metric.span / _STEPS
    steps = smallest(lambda n: chance(design, spread, n * step, alpha) >= power, 1, _STEPS)
    return Plan(
        metric_name,
        scope,
        steps and round(steps * step, 6),
        delta,
        chance(design, spread, delta, alpha),
        **_needs(design, spread, delta, power, alpha, scope),
        replies_vary=design.varies,
        target_power=power,
        alpha=alpha,
        n_groups=round(by_group.groups),
        n_rows=round(design.rows),
        repeats=design.repeats,
        pilot_rows=pilot_rows,
        headroom=headroom,
        discordance=spread.discordance,
        correlation=spread.correlation or 0.0,
        run_noise=spread.noise,
        assumed=assumed,
        unit=unit_name(metric, tested),
    )
