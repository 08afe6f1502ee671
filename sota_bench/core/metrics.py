"""Metrics as functions of counted events.

A task turns each unit into a tally of events. Whatever it defines on those tallies gets
intervals, tests and repeats with no further code.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

Tally = tuple[tuple[str, float], ...]
Counts = defaultdict[str, float]
#: Values by name. None means undefined.
Metrics = dict[str, float | None]


def total(tallies: Iterable[Tally]) -> Counts:
    counts: Counts = defaultdict(float)
    for tally, times in Counter(tallies).items():
        for event, amount in tally:
            counts[event] += amount * times
    return counts


def mean_tally(tallies: Sequence[Tally]) -> Tally:
    return tuple([(event, count / len(tallies)) for event, count in total(tallies).items()])


def without(whole: Counts, part: Iterable[tuple[str, float]]) -> Counts:
    rest = whole.copy()
    for event, count in part:
        # Rounding lets a denominator that is used up come to exactly zero.
        rest[event] = round(rest[event] - count, 9)
    return rest


def amount(counts: Counts, events: Iterable[str]) -> float:
    return sum([counts[event] for event in events])


@dataclass(frozen=True)
class Metric:
    """A function of the events that were counted over all units. None where it is undefined."""

    title: str
    value: Callable[[Counts], float | None]
    #: The events that a unit scores for this metric. Two systems are discordant where they differ.
    hits: tuple[str, ...]
    #: The events of each denominator.
    trials: tuple[tuple[str, ...], ...]
    lower_is_better: bool = False
    model_judged: bool = False
    #: The widest that a difference between two systems can be.
    span: float = 1
    #: Each row, pair or case is simply a hit or a miss, whatever the system.
    is_rate: bool = False
    #: It gets a verdict even where it is not primary, and so shares Holm's correction.
    tested: bool = False
    #: What it counts, for sentences.
    unit: str = "unit"


def ratio(
    title: str, hit: str, trials: tuple[str, ...], *, needs: str = "", **options: Any
) -> Metric:
    """The share of `trials` that were a `hit`. `options` are further fields of `Metric`.

    It is undefined unless some unit has the event that it `needs`.

    >>> accuracy = ratio("Accuracy", "right", ("rows",))
    >>> accuracy.value(total([(("rows", 4), ("right", 3))]))
    0.75
    """

    def value(counts: Counts) -> float | None:
        size = amount(counts, trials)
        return counts[hit] / size if size and (not needs or counts[needs]) else None

    return replace(Metric(title, value, (hit,), (trials,), is_rate=True), **options)


def f_score(beta: int, tp: float, fp: float, fn: float) -> float | None:
    size = (1 + beta**2) * tp + beta**2 * fn + fp
    return (1 + beta**2) * tp / size if size else None
