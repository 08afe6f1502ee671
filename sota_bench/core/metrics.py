"""A metric is a function of the sums of events, such as true positives.

A task counts the events on each line of the table of answers. Any metric that it defines on their
sums then gets intervals, tests and repeats with no further code.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
#: Values by name. None means undefined.
Metrics = dict[str, float | None]
#: In the table of answers, an event's column is its name after this.
EVENT_PREFIX = "n_"
#: The events of a confusion matrix, by the true class.
POSITIVES, NEGATIVES = ("tp", "fn"), ("tn", "fp")


def event_columns(columns: Iterable[Any]) -> list[str]:
    return [name for name in columns if name.startswith(EVENT_PREFIX)]


class Counts(dict[str, Array]):
    """The sums of each event, by its name. They are computed when a metric first asks for them.

    Each is an array, so that one call can evaluate a metric with every group left out in turn.
    """

    def __init__(self, compute: Callable[[str], Array]) -> None:
        self._compute = compute

    def __missing__(self, event: str) -> Array:
        return self.setdefault(event, self._compute(event))

    def sum_of(self, events: Iterable[str]) -> Array:
        first, *others = map(self.__getitem__, events)
        return sum(others, first)


def divided(part: Array, whole: Array) -> Array:
    """`part / whole`, which is NaN where `whole` is zero."""
    return part / np.where(whole == 0, np.nan, whole)


@dataclass(frozen=True)
class Metric:
    """A function of event sums, with what its intervals and tests need to know about it."""

    title: str
    #: Gives NaN where the metric is undefined.
    formula: Callable[[Counts], Array]
    #: The events by which a unit scores. Two systems are discordant on a unit where these differ.
    hits: tuple[str, ...] = ()
    #: The events of each denominator. A plain total has none, and so gets no interval or test.
    trials: tuple[tuple[str, ...], ...] = ()
    lower_is_better: bool = False
    model_judged: bool = False
    #: False if leaving a row unanswered could improve it, or if a model judged it.
    can_be_primary: bool = True
    #: The largest possible difference between two systems.
    span: float = 1
    #: Whether each row, pair or case is simply a hit or a miss.
    is_rate: bool = False
    #: Whether it gets a verdict even where it is not primary, and so shares Holm's correction.
    tested: bool = False
    #: What it counts, for sentences.
    unit: str = "unit"
    #: Whether it is a share of its trials without being a rate. It then gets Wilson's interval too.
    is_proportion: bool = False

    def value(self, totals: Counts) -> float | None:
        """The metric for one set of sums, or None if it is undefined for them."""
        found = float(self.formula(totals))
        return None if np.isnan(found) else found

    @property
    def sign(self) -> int:
        """1 if more is better, and -1 if less is."""
        return -1 if self.lower_is_better else 1


def ratio(
    title: str, hit: str, trials: tuple[str, ...], *, needs: str = "", **options: Any
) -> Metric:
    """Define a metric as the share of some events that were a hit.

    Args:
        title: Its name in tables and charts.
        hit: The event in the numerator.
        trials: The events that are added up in the denominator.
        needs: An event without which the metric is undefined.
        options: Further fields of `Metric`, such as `lower_is_better`.

    Returns:
        The metric, for a task's `metrics`.

    Example:
        >>> ratio("Accuracy", "right", ("rows",)).value(Counts({"right": 3, "rows": 4}.get))
        0.75
    """

    def formula(counts: Counts) -> Array:
        share = divided(counts[hit], counts.sum_of(trials))
        return np.where(counts[needs] == 0, np.nan, share) if needs else share

    return replace(Metric(title, formula, (hit,), (trials,), is_rate=True), **options)


def total(title: str, *events: str) -> Metric:
    """Define a plain count of events, which is shown next to the rates and has no interval."""
    return Metric(title, lambda counts: np.round(counts.sum_of(events), 9), can_be_primary=False)


def f_score(beta: int, tp: Array, fp: Array, fn: Array) -> Array:
    return divided((1 + beta**2) * tp, (1 + beta**2) * tp + beta**2 * fn + fp)


def _class_rates(counts: Counts) -> tuple[Array, Array]:
    """The true positive rate and the true negative rate."""
    recall = divided(counts["tp"], counts.sum_of(POSITIVES))
    return recall, divided(counts["tn"], counts.sum_of(NEGATIVES))


def youden_j(counts: Counts) -> Array:
    recall, specificity = _class_rates(counts)
    return recall + specificity - 1


def balanced_accuracy(counts: Counts) -> Array:
    recall, specificity = _class_rates(counts)
    return (recall + specificity) / 2


def pairwise_accuracy(counts: Counts) -> Array:
    recall, specificity = _class_rates(counts)
    return recall * specificity


def precision(counts: Counts) -> Array:
    """Undefined where the key is incomplete, since a finding outside it may be right."""
    share = divided(counts["tp"], counts.sum_of(("tp", "fp", "stray")))
    return np.where(counts["incomplete"] == 0, share, np.nan)


def f1(counts: Counts) -> Array:
    return f_score(1, counts["tp"], counts["fp"] + counts["stray"], counts["fn"])


def accuracy(counts: Counts) -> Array:
    return divided(counts["tp"] + counts["tn"], counts.sum_of((*POSITIVES, *NEGATIVES)))


def mcc(counts: Counts) -> Array:
    """0 for a system that gives every row one label, as is usual."""
    tp, fp, tn, fn = (counts[event] for event in ("tp", "fp", "tn", "fn"))
    classes = (tp + fn) * (tn + fp)
    mcc = divided(tp * tn - fp * fn, np.sqrt(classes * (tp + fp) * (tn + fn)))
    return np.where(classes == 0, np.nan, np.nan_to_num(mcc))


def f_of_findings(beta: int, counts: Counts) -> Array:
    """As RealVuln counts: a failed scan misses every flaw, and raises no alarm."""
    score = f_score(beta, counts["tp"], counts["secure_flagged"] + counts["stray"], counts["fn"])
    return np.where(counts["counted"] == 0, np.nan, score)


def dice(shared: str, sizes: tuple[str, str], counts: Counts) -> Array:
    """The F1 of two sets, from the events that count their overlap and their sizes."""
    return divided(2 * counts[shared], counts.sum_of(sizes))
