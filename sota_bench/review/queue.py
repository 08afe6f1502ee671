"""The order of review: what matters first, without a way to steer the result."""

import random
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from sota_bench.core.digests import digest
from sota_bench.core.rows import BenchEntry
from sota_bench.measure.sensitivity import Relabelling
from sota_bench.release.results import SliceResult

_BLOCK = 10


def _ranked(weights: dict[str, tuple[float, ...]], chance: Sequence[str]) -> list[str]:
    weighed = (name for name in chance if name in weights and weights[name][0] > 0)
    return sorted(weighed, key=weights.__getitem__, reverse=True)


def _lanes(result: SliceResult, chance: Sequence[str]) -> Iterator[list[str]]:
    lines = pd.concat(each.table for each in result.systems.values())
    is_wrong = (lines["predicted_label"] != lines["ground_truth"])[lines["predicted_label"].notna()]
    answered = lines["finding_id"][lines["predicted_label"].notna()]
    rows = result.selection.eligible_grader.lines.set_index("finding_id")
    shares = is_wrong.groupby(answered.to_numpy()).mean().reindex(rows.index, fill_value=0)
    # Twins that systems reverse say more than a row they miss, as do twins with one label.
    is_alike = rows.duplicated(["unit", "ground_truth"], keep=False)
    doubts = shares.groupby(rows["unit"]).transform("mean") + is_alike
    doubt, wrong = (dict(zip(rows.index, each, strict=True)) for each in (doubts, shares))
    yield _ranked({name: (doubt[name] - 0.5, wrong[name]) for name in wrong}, chance)
    yield _ranked({name: (wrong[name] - 0.5, doubt[name]) for name in wrong}, chance)

    moves: dict[int, dict[str, tuple[float, ...]]] = {1: {}, -1: {}}
    for comparison in result.comparisons.values():
        first_run = comparison.naive.answers.query("repeat == 1")
        units = first_run.groupby("unit")["finding_id"].agg(list).tolist()
        changes = Relabelling(comparison, result.selection.grader.count_events).changes()
        for unit, shift in zip(changes["unit"], changes["shift"], strict=True):
            lane = moves[1 if shift > 0 else -1]
            for name in units[unit]:
                lane[name] = max(lane.get(name, ()), (abs(shift), doubt[name]))
    yield from (_ranked(lane, chance) for lane in moves.values())


def _by_weight(chance: list[str], result: SliceResult | None, seed: str) -> list[str]:
    """Take a row from each lane in turn, one lane being random, and shuffle every ten."""
    lanes = list(map(iter, [*(_lanes(result, chance) if result else ()), chance]))
    taken: dict[str, None] = {}
    while len(taken) < len(chance):
        for lane in lanes:
            if (name := next((each for each in lane if each not in taken), None)) is not None:
                taken[name] = None
    order, rng = list(taken), random.Random(seed)
    blocks = (order[start : start + _BLOCK] for start in range(0, len(order), _BLOCK))
    return [name for block in blocks for name in rng.sample(block, len(block))]


def queue(open_rows: Iterable[BenchEntry], result: SliceResult | None, seed: str) -> list[str]:
    """The labels follow each other as in a shuffle, so a position in the queue tells nothing.

    Each position goes to the highest-ranked row with its label. Second twins come last.
    """
    rows = {row.finding_id: row for row in open_rows}
    chance = sorted(rows, key=lambda name: digest([seed, name]))
    fresh, twins = (defaultdict[str, deque[BenchEntry]](deque) for _ in range(2))
    for name in _by_weight(chance, result, seed):
        fresh[rows[name].ground_truth].append(rows[name])
    order, begun = [], set()
    for label in (rows[name].ground_truth for name in chance):
        while fresh[label] and fresh[label][0].pair_id in begun:
            twins[label].append(fresh[label].popleft())
        row = (fresh[label] or twins[label]).popleft()
        order.append(row.finding_id)
        if row.pair_id:
            begun.add(row.pair_id)
    return order
