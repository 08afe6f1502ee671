"""How each row and twin pair came out for each system, and which of them matter most."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sota_bench.release.results import SliceResult
from sota_bench.workbench.palette import ROW_OUTCOMES, SPARE_COLOURS, TWIN_OUTCOMES, OutcomeStyle

#: How many units with each outcome of each system come before all others.
_SAMPLE = 10


@dataclass(frozen=True)
class Outcomes:
    """The outcomes of some items, which are all the rows that count, or all their twin pairs."""

    #: Each outcome that can occur: its name in the table of answers, and how it is shown.
    kinds: list[dict[str, Any]]
    #: For each system, an index into `kinds` by run and item.
    codes: list[NDArray[np.intp]]
    #: For each item, the number of its unit, which is a twin pair or a single row.
    units: NDArray[np.intp]

    def of(self, item: int) -> list[list[int]]:
        return [codes[:, item].tolist() for codes in self.codes]

    def share_right(self, system: int) -> Any:
        return np.array([kind["right"] for kind in self.kinds])[self.codes[system]].mean(axis=0)

    def gain(self, method: int, naive: int) -> Any:
        """For each item, in how much more of its runs the method was right."""
        return self.share_right(method) - self.share_right(naive)

    def shares(self) -> Any:
        """By system, kind and item, the share of the runs that had that outcome."""
        kinds = range(len(self.kinds))
        return np.array([[(codes == k).mean(axis=0) for k in kinds] for codes in self.codes])

    def summary(self, method: int, naive: int) -> dict[str, Any]:
        """What the page's bars show. The counts are summed over the runs."""
        counts = [np.bincount(each.ravel(), minlength=len(self.kinds)) for each in self.codes]
        return {
            "kinds": self.kinds,
            "counts": [each.tolist() for each in counts],
            "total": len(self.units),
            "gains": int((self.gain(method, naive) > 0).sum()),
            "losses": int((self.gain(method, naive) < 0).sum()),
        }


def _kind(number: int, name: str, right: bool) -> dict[str, Any]:
    colour = SPARE_COLOURS[right][number % len(SPARE_COLOURS[right])]
    spare = OutcomeStyle(name[:1].upper() + name[1:].replace("_", " "), colour, "")
    return {"name": name, "right": right, **ROW_OUTCOMES.get(name, spare)._asdict()}


def row_outcomes(result: SliceResult, lines: pd.DataFrame) -> Outcomes:
    """`lines` are those of any one run."""
    tables = [each.scores.answers[["outcome", "correct"]] for each in result.systems.values()]
    seen = pd.concat(tables).drop_duplicates().to_numpy().tolist()
    order = {name: at for at, name in enumerate(ROW_OUTCOMES)}
    seen.sort(key=lambda kind: (not kind[1], order.get(kind[0], -1), kind[0]))
    index = pd.MultiIndex.from_tuples(seen)
    codes = [index.get_indexer(pd.MultiIndex.from_frame(each)) for each in tables]
    kinds = [_kind(number, *kind) for number, kind in enumerate(seen)]
    return Outcomes(kinds, [x.reshape(-1, len(lines)) for x in codes], lines["unit"].factorize()[0])


def pair_outcomes(rows: Outcomes, lines: pd.DataFrame) -> Outcomes:
    """A pair's secure twin is on the line after its vulnerable one."""
    labels = lines["ground_truth"].to_numpy()
    flaws = np.flatnonzero((np.diff(rows.units) == 0) & (labels[1:] != labels[:-1]))
    wrong = np.array([not kind["right"] for kind in rows.kinds])
    silent = wrong & [kind["name"] == "unanswered" for kind in rows.kinds]
    twins = ((codes[:, flaws], codes[:, flaws + 1]) for codes in rows.codes)
    codes = [np.where(silent[a] | silent[b], 4, 2 * wrong[a] + wrong[b]) for a, b in twins]
    kinds = [
        {"name": style.words, "right": name == "correct", **style._asdict()}
        for name, style in TWIN_OUTCOMES.items()
    ]
    return Outcomes(kinds, codes, rows.units[flaws])


def _units_by_outcome(outcomes: Outcomes) -> Iterator[NDArray[np.intp]]:
    return (outcomes.units[shares > 0] for system in outcomes.shares() for shares in system)


def by_priority(rows: Outcomes, pairs: Outcomes, main: Outcomes, *compared: int) -> list[int]:
    """The units in the order in which a page takes them, until it is full.

    A few of every kind come first. Then come the method's gains and losses in the `main` view,
    other disagreements, errors, and the rest. Within each, the order is random, so nobody picks.
    """
    shares, units = rows.shares(), np.unique(rows.units)
    reasons = [
        main.units[main.gain(*compared) != 0],
        rows.units[rows.gain(*compared) != 0],
        rows.units[(shares != shares[0]).any(axis=(0, 1))],
        rows.units[rows.share_right(compared[0]) < 1],
    ]
    tiers = np.select([np.isin(units, each) for each in reasons], range(len(reasons)), len(reasons))
    order = np.lexsort((np.random.default_rng(0).random(len(units)), tiers))
    groups = [units[tiers == tier] for tier in np.unique(tiers)]
    groups += [*_units_by_outcome(pairs), *_units_by_outcome(rows)]
    samples = (order[np.isin(order, group)][:_SAMPLE].tolist() for group in groups)
    first = (unit for turn in zip_longest(*samples) for unit in turn if unit is not None)
    return list(dict.fromkeys([*first, *order.tolist()]))
