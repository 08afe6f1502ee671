"""The order of review: what matters first, without a way to steer the result."""

import random
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence

from sota_bench.core.digests import digest
from sota_bench.core.rows import BenchEntry
from sota_bench.core.sensitivity import changes
from sota_bench.core.units import is_pair, units_of
from sota_bench.release.results import SliceResult

_BLOCK = 10


def _ranked(weights: dict[str, tuple[float, ...]], chance: Sequence[str]) -> list[str]:
    weighed = (name for name in chance if name in weights and weights[name][0] > 0)
    return sorted(weighed, key=weights.__getitem__, reverse=True)


def _lanes(result: SliceResult, chance: Sequence[str]) -> Iterator[list[str]]:
    rows = result.selection.eligible
    truth = {row.finding_id: row.ground_truth for row in rows}
    answers = [a for system in result.systems.values() for run in system.runs for a in run]
    asked = Counter(answer.finding_id for answer in answers)
    against = Counter(a.finding_id for a in answers if a.predicted_label != truth[a.finding_id])
    wrong = {name: against[name] / max(asked[name], 1) for name in truth}
    # Twins that systems reverse say more than a row they miss, as do twins with one label.
    doubt = {
        row.finding_id: sum(wrong[each.finding_id] for each in unit) / len(unit)
        + (len(unit) == 2 and not is_pair(unit))
        for unit in units_of(rows)
        for row in unit
    }
    yield _ranked({name: (doubt[name] - 0.5, wrong[name]) for name in truth}, chance)
    yield _ranked({name: (wrong[name] - 0.5, doubt[name]) for name in truth}, chance)

    moves: dict[int, dict[str, tuple[float, ...]]] = {1: {}, -1: {}}
    for method, comparison in result.comparisons.items():
        units, naive = comparison.naive._outcomes.units, result.systems[result.naive_of(method)]
        for change in changes(comparison, naive.runs, result.systems[method].runs):
            lane = moves[1 if change.shift > 0 else -1]
            for name in (row.finding_id for row in units[change.index]):
                lane[name] = max(lane.get(name, ()), (abs(change.shift), doubt[name]))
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
    """The labels follow each other as in a shuffle, so a place in the queue tells nothing.

    Each place goes to the weightiest row with its label. A twin waits until no other row is left.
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
