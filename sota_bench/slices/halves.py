"""Two halves of a slice's targets, of which neither holds both twins of a pair."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sota_bench.core.digests import digest
from sota_bench.core.rows import BenchEntry
from sota_bench.grading import units_of

HALVES = (1, 2)


def half_of(rows: Sequence[BenchEntry], target_ids: Mapping[str, str], half: int) -> set[str]:
    """The ids in one half, given each row's. Only the ids decide, so a half reveals no label."""
    if half not in HALVES:
        raise ValueError(f"half must be 1 or 2, not {half!r}")
    twins = defaultdict[str, set[str]](set)
    for unit in units_of(rows):
        for name in (own := {target_ids[row.finding_id] for row in unit}):
            twins[name] |= own - {name}
    sides: dict[str, int] = {}
    for start in sorted(twins):
        # Rows can share a target, which then has several twins.
        waiting = [(start, int(digest(start)[0], 16) % 2)]
        while waiting:
            name, side = waiting.pop()
            if name not in sides:
                sides[name] = side
                waiting += [(other, 1 - side) for other in sorted(twins[name])]
    return {name for name, side in sides.items() if HALVES[side] == half}
