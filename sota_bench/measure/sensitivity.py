"""How a comparison would change if some labels were wrong."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from sota_bench.core.metrics import Array, Counts, Metric
from sota_bench.measure.comparison import Comparison, estimate
from sota_bench.measure.inference import Numbers, Sums

#: Counts the events of some lines again, after their `ground_truth` has changed.
Recount = Callable[[pd.DataFrame], pd.DataFrame]
#: The ways to relabel a unit: which of its lines, counted from 0, get the other label.
_WAYS = ((0,), (1,), (0, 1))


class Relabelling:
    """A comparison's systems as they would have scored under each way to relabel the units."""

    def __init__(self, comparison: Comparison, recount: Recount) -> None:
        self._comparison, self._name = comparison, comparison.primary_metric
        self._metric: Metric = comparison.naive.metrics[self._name]
        systems = (comparison.naive, comparison.method)
        self._now = [each.sums for each in systems]
        self._flipped = [
            [Sums.of(recount(_flipped(each.answers, way))) for way in _WAYS] for each in systems
        ]

    def _with_each_unit(self, now: Sums, flipped: Sums) -> Array:
        """The metric if one unit were relabelled, for each unit in turn."""
        exchanged = Counts(lambda e: now.without_each_unit[e] + flipped.by_unit[e])
        return self._metric.formula(exchanged)

    def changes(self) -> pd.DataFrame:
        """A line for each way to relabel one unit, in the order of the units.

        `unit` is the unit's position, `labels` how many of its labels change, and `shift` what
        that adds to the primary delta.
        """
        delta = self._comparison.primary.delta if self._comparison.primary else math.nan
        rows, found = self._now[0].rows, []
        for way, lines in enumerate(_WAYS):
            naive, method = (
                self._with_each_unit(now, flipped[way])
                for now, flipped in zip(self._now, self._flipped, strict=True)
            )
            columns = {"unit": np.arange(len(rows)), "way": way, "labels": len(lines)}
            changes = pd.DataFrame(columns | {"shift": np.round(method - naive - delta, 9)})
            found.append(changes[rows > max(lines)])
        return pd.concat(found).dropna().sort_values(["unit", "way"], ignore_index=True)

    def _overturns(self, made: pd.DataFrame) -> bool:
        ways = np.full(len(self._now[0].rows), -1)
        ways[made["unit"]] = made["way"]
        naive, method = map(_mixed, self._now, self._flipped, [ways] * 2)
        found = estimate(self._name, self._metric, naive, method)
        return (found.verdict if found else "UNDERPOWERED") != self._comparison.verdict

    def _plans(self) -> Iterator[pd.DataFrame]:
        """The most telling changes first: spread over the groups, or packed into the largest."""
        comparison, possible = self._comparison, self.changes()
        groups = comparison.naive.answers.groupby("unit")["group"].first().fillna("")
        possible["group"] = groups.to_numpy()[possible["unit"]]
        possible["group_size"] = possible["group"].map(groups.value_counts())
        possible["effect"] = possible["shift"].abs() / possible["labels"]
        decided = comparison.primary if comparison.verdict in ("better", "worse") else None
        for direction in [-decided.delta] if decided else [1, -1]:
            helpful = possible[possible["shift"] * direction > 0]
            packed = helpful.sort_values(["group_size", "group"], ascending=[False, True])
            # Breaking up pairs moves the delta least, but can leave too few for any verdict.
            for candidates in (helpful, packed, helpful[helpful["labels"] == 1]):
                best = candidates.sort_values("effect", ascending=False, kind="stable")
                yield best.drop_duplicates("unit")

    def fewest_to_overturn(self) -> int | None:
        """The fewest changed labels with which a greedy search gets another verdict."""
        fewest = math.inf
        for plan in filter(self._overturns, self._plans()):
            costs = [0, *plan["labels"].cumsum()]
            low, high = 0, len(plan)
            # A bisection, given up as soon as it cannot beat an earlier plan.
            while low < high and costs[low] < fewest:
                middle = (low + high) // 2
                low, high = (low, middle) if self._overturns(plan[:middle]) else (middle + 1, high)
            fewest = min(fewest, costs[low] or math.inf)
        return None if math.isinf(fewest) else int(fewest)


def _flipped(answers: pd.DataFrame, lines: tuple[int, ...]) -> pd.DataFrame:
    is_flipped = answers.groupby(["repeat", "unit"]).cumcount().isin(lines)
    is_flaw = (answers["ground_truth"] == "vuln") != is_flipped
    labels = np.array(["secure", "vuln"], object)[is_flaw.to_numpy(int)]
    return answers.assign(ground_truth=pd.Series(labels, answers.index, object))


def _mixed(now: Sums, flipped: list[Sums], ways: Numbers) -> Sums:
    """Each unit as it is relabelled in its way, or as it is now where its way is -1."""
    by_run = Counts(lambda event: np.choose(ways + 1, [s.by_run[event] for s in (now, *flipped)]))
    return replace(now, by_run=by_run)
