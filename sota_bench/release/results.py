"""What measuring a release gives."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from sota_bench.core.metrics import event_columns
from sota_bench.measure.comparison import TWIN_MATCHING, Comparison, holm_corrected, paired
from sota_bench.measure.ranking import Leaderboard, rank
from sota_bench.measure.scores import RepeatScores
from sota_bench.release.answers import Answered, answers_frame, floor_frames
from sota_bench.release.bill import Bill
from sota_bench.release.lineups import SEPARATOR
from sota_bench.release.margin import with_margin
from sota_bench.release.model_use import may_use_a_model
from sota_bench.release.selection import Selection
from sota_bench.release.settings import ReleaseFile
from sota_bench.storage.pins import DeltaResult
from sota_bench.text.display import Tabular

_MANY_SYSTEMS = 5


@dataclass(frozen=True)
class SliceResult:
    selection: Selection
    primary_metric: str
    systems: dict[str, Answered]
    floors: dict[str, RepeatScores]
    comparisons: dict[str, Comparison]
    #: By system, the model whose answers it gives, if that is named.
    models: dict[str, str | None]
    #: By method, its plain call.
    naives: dict[str, str]
    #: By system, what one run cost, where that is measured or the release file says.
    costs: dict[str, float]
    #: The weaknesses of the slice that the floors' scores reveal.
    floor_caveats: list[str]

    @classmethod
    def of(
        cls,
        selection: Selection,
        systems: dict[str, Answered],
        floors: dict[str, RepeatScores],
        floor_caveats: list[str],
        settings: ReleaseFile,
    ) -> Self:
        """Compare each method with its model's plain call. No p-value is corrected yet."""
        first, metric = next(iter(systems)), selection.slice.primary_metric(selection.rows)
        naives, models, costs = settings.naives_of(systems), {}, {}
        for name, answered in systems.items():
            own, plain = settings.of_system(name), settings.own_name(name)
            is_reference = settings.fixed_reference and name == first == plain
            model = own.label if settings.models and own.model else own.model
            models[name] = None if is_reference else model
            measured = answered.origin.spending.cost if answered.origin.spending else None
            if (cost := own.costs.get(plain) if measured is None else measured) is not None:
                costs[name] = cost
        chance = {k: each for k, each in floors.items() if k in selection.task.chance_floors}
        blind = {name: each for name, each in chance.items() if name != TWIN_MATCHING}
        matching = {s.name for s in selection.systems if s.can_match_twins}
        comparisons, primary = {}, selection.grader.primary_metric(metric)
        for method, naive in naives.items():
            bar = chance if matching & {method, naive} else blind
            found = paired(systems[naive].scores, systems[method].scores, primary, bar)
            both = [(systems[name], costs.get(name)) for name in (naive, method)]
            comparisons[method] = with_margin(found, selection, *both)
        facts = models, naives, costs, floor_caveats
        return cls(selection, metric, systems, floors, comparisons, *facts)

    def only(self, systems: Collection[str]) -> Self:
        """With these systems and their plain calls, or with all if none of them is a method."""
        comparisons = {name: each for name, each in self.comparisons.items() if name in systems}
        names = {*systems, *map(self.naive_of, comparisons)}
        if not comparisons or names >= self.systems.keys():
            return self
        listed = [each for each in self.selection.systems if each.name in names]
        return replace(
            self,
            selection=self.selection.amended(systems=listed),
            systems={name: each for name, each in self.systems.items() if name in names},
            comparisons=comparisons,
            costs={name: cost for name, cost in self.costs.items() if name in names},
        )

    @cached_property
    def answers(self) -> pd.DataFrame:
        return answers_frame(self.systems, self.models)

    @property
    def naive(self) -> str:
        return next(iter(self.systems))

    def naive_of(self, method: str) -> str:
        """The plain call that a method is compared with."""
        return self.naives.get(method, self.naive)

    def own_name(self, system: str) -> str:
        """A system's name without its model's."""
        return system.removeprefix(f"{self.models[system]}{SEPARATOR}")

    @cached_property
    def leaderboard(self) -> Leaderboard:
        return self.ranked_by(self.primary_metric)

    @property
    def is_ranked(self) -> bool:
        """Whether the slice gets a leaderboard. For two systems, their comparison says it all."""
        return len(self.systems) > 2

    @property
    def has_many_systems(self) -> bool:
        """Whether the ranking says more than the primary comparison does."""
        return len(self.systems) >= _MANY_SYSTEMS

    def ranked_by(self, metric: str) -> Leaderboard:
        """A method that all models share is ranked once, under its own name."""
        shared = {each.name for each in self.selection.systems if each.per_model is False}
        times = Counter(map(self.own_name, shared))
        names = {k: self.own_name(k) if times[self.own_name(k)] > 1 else k for k in self.systems}
        scores = {names[name]: each.scores for name, each in self.systems.items()}
        costs = {names[name]: cost for name, cost in self.costs.items()}
        return rank(scores, metric, costs, self.floors)


def corrected(results: dict[str, SliceResult], primary: tuple[str, str]) -> dict[str, SliceResult]:
    """With Holm's correction over all tests but the primary one, given by its slice and method."""
    family = [each for result in results.values() for each in result.comparisons.values()]
    updated = iter(holm_corrected(family, results[primary[0]].comparisons[primary[1]]))
    return {
        name: replace(result, comparisons={method: next(updated) for method in result.comparisons})
        for name, result in results.items()
    }


@dataclass(frozen=True)
class Movement:
    """How far a method's delta has moved since the release before. None where it cannot be told."""

    slice: str
    method: str
    since: str
    metric: str
    moved: float | None
    low: float | None
    high: float | None
    basis: str


@dataclass(frozen=True, repr=False)
class Release(Tabular):
    """A measured release. Read it through `answers()` and `sota_bench.workbench.frames`."""

    settings: ReleaseFile
    workspace: Path
    slices: dict[str, SliceResult]
    #: The slice and method of the primary comparison.
    primary: tuple[str, str]
    #: Each registered slice that did not run, and why.
    not_run: dict[str, str]
    #: This release's pins, and all pins with these among them, by their path under baselines/.
    pins: dict[str, DeltaResult]
    history: dict[str, DeltaResult]
    movements: list[Movement]
    bill: Bill
    #: The fewest wrong labels that were found to overturn the primary verdict, if labels can.
    labels_to_overturn: int | None

    def __repr__(self) -> str:
        return f"<Release {self.settings.label} on {', '.join(self.slices)}>"

    @cached_property
    def may_use_a_model(self) -> bool:
        """If not, as when scanners are compared, nothing is said of plain calls or cutoffs."""
        selections = (each.selection for each in self.slices.values())
        return any(may_use_a_model(each, self.settings, self.workspace) for each in selections)

    def only(self, slice_name: str | None = None, systems: Collection[str] = ()) -> "Release":
        """This release as if it had one slice, by default the primary one. No verdict changes.

        If `systems` names any methods, only those are kept, with their plain calls.
        """
        if (name := slice_name or self.primary[0]) not in self.slices:
            raise ValueError(f"no slice is named {name!r}; choose from {', '.join(self.slices)}")
        result = self.slices[name].only(systems)
        is_primary = name == self.primary[0] and self.primary[1] in result.comparisons
        method = self.primary[1] if is_primary else next(iter(result.comparisons))
        moved = [each for each in self.movements if each.slice == name]
        return replace(self, slices={name: result}, primary=(name, method), movements=moved)

    def answers(self, *, floors: bool = False) -> pd.DataFrame:
        """Every answer: a line for each slice, system, repeat and row.

        docs/python.md lists the columns. Each score of a report can be had from this table.

        Args:
            floors: Add each floor as one more system, with `floor` true on its lines.
        """
        parts, graded = [], []
        for result in self.slices.values():
            parts.append(result.answers)
            parts += floor_frames(result.floors, result.answers) if floors else []
            graded += [each.table for each in result.systems.values()]
            graded += [each.answers for each in result.floors.values()]
        table = pd.concat(parts, ignore_index=True)
        if table["correct"].dtype == object:  # some lines have shares of scans, or are a floor's
            table["correct"] = table["correct"].astype(float)
        return table.fillna({event: 0 for each in graded for event in event_columns(each)})

    def _records(self) -> list[dict[str, Any]]:
        return [
            {"slice": name, "method": method, "metric": estimate.metric}
            | {"naive": estimate.naive, "with_method": estimate.method}
            | {key: getattr(estimate, key) for key in ("delta", "low", "high", "p_value", "holm_p")}
            | {"verdict": estimate.verdict, "scope": estimate.scope}
            for name, result in self.slices.items()
            for method, comparison in result.comparisons.items()
            for estimate in comparison.tested
        ]
