"""Exact tests and intervals for independent rows. `comparison` adds groups and repeats."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from sota_bench.core.rows import PREDICTED_LABELS, BenchEntry, Prediction
from sota_bench.core.units import by_id, live_rows
from sota_bench.measure.inference import (
    DEFAULT_ALPHA,
    MIN_DISCORDANT_PAIRS,
    mcnemar_exact,
    wilson,
)
from sota_bench.scorer import is_right as default_correct

WILSON_Z_95 = 1.959963984540054

CorrectFn = Callable[[BenchEntry, Prediction], bool]


@dataclass(frozen=True)
class PairedTable:
    both_correct: int
    naive_only_correct: int
    method_only_correct: int
    both_wrong: int
    n_excluded_ground_truth: int
    n_missing_naive: int
    n_missing_method: int

    @property
    def n_discordant(self) -> int:
        return self.naive_only_correct + self.method_only_correct

    @property
    def n_scored(self) -> int:
        return self.both_correct + self.n_discordant + self.both_wrong


@dataclass(frozen=True)
class PowerVerdict:
    is_powered: bool
    n_discordant: int
    n_scored: int
    min_discordant: int
    reason: str


@dataclass(frozen=True)
class SignificanceVerdict:
    powered: bool
    p_value: float
    significant: bool | None
    favored: str
    n_discordant: int
    n_scored: int
    alpha: float
    summary: str


def wilson_ci(k: int, n: int, *, z: float = WILSON_Z_95) -> tuple[float, float]:
    """Wilson's interval for `k` successes in `n` independent trials.

    Args:
        k: The successes.
        n: The trials.
        z: The normal quantile, by default that of 95%.

    Returns:
        The lower and the upper bound.

    Example:
        >>> [round(bound, 2) for bound in wilson_ci(8, 10)]
        [0.49, 0.94]
    """
    if not 0 <= k <= n:
        raise ValueError(f"k must be from 0 to n: k={k}, n={n}")
    return wilson(k / n, n, z) if n else (0.0, 1.0)


def confusion_cis(tp: int, fp: int, tn: int, fn: int) -> dict[str, tuple[float, float]]:
    """Wilson intervals for the rates of a confusion matrix of independent rows."""
    return {
        "recall": wilson_ci(tp, tp + fn),
        "precision": wilson_ci(tp, tp + fp),
        "specificity": wilson_ci(tn, tn + fp),
        "fp_rate": wilson_ci(fp, tn + fp),
    }


def paired_correctness(
    dataset: Iterable[BenchEntry],
    naive_predictions: Iterable[Prediction],
    method_predictions: Iterable[Prediction],
    *,
    correct_fn: CorrectFn | None = None,
) -> PairedTable:
    """Who got each row right. An unanswered row counts as wrong, and is counted apart too."""
    live = live_rows(list(by_id(list(dataset), "dataset").values()))
    rows = [row for row in live if row.ground_truth in PREDICTED_LABELS]
    correct = correct_fn or default_correct
    right, missing = [], []
    for predictions in (naive_predictions, method_predictions):
        answers = by_id(list(predictions), "predictions")
        given = [(row, answers.get(row.finding_id)) for row in rows]
        right.append([bool(answer and correct(row, answer)) for row, answer in given])
        missing.append(sum(answer is None for _, answer in given))
    cells = Counter(zip(*right, strict=True))
    table = (cells[naive, method] for method in (True, False) for naive in (True, False))
    both, method_only, naive_only, neither = table
    return PairedTable(both, naive_only, method_only, neither, len(live) - len(rows), *missing)


def assess_power(table: PairedTable, *, min_discordant: int = MIN_DISCORDANT_PAIRS) -> PowerVerdict:
    found = table.n_discordant
    reason = f"{found} of {table.n_scored} rows are discordant; a verdict needs {min_discordant}"
    return PowerVerdict(found >= min_discordant, found, table.n_scored, min_discordant, reason)


def paired_significance(
    dataset: Iterable[BenchEntry],
    naive_predictions: Iterable[Prediction],
    method_predictions: Iterable[Prediction],
    *,
    correct_fn: CorrectFn | None = None,
    min_discordant: int = MIN_DISCORDANT_PAIRS,
    alpha: float = DEFAULT_ALPHA,
) -> SignificanceVerdict:
    """Exact McNemar on rows taken as independent.

    Args:
        dataset: The labelled rows.
        naive_predictions: One run of the plain call.
        method_predictions: One run of the method.
        correct_fn: Whether an answer is right. By default the row's task decides.
        min_discordant: With fewer rows on which they differ, there is no verdict.
        alpha: The level of the test.

    Returns:
        The test. `compare` also allows for twins, groups and repeats.

    Example:
        >>> from sota_bench import Prediction, load_dataset
        >>> rows = load_dataset("decode_v1")
        >>> flag_all = [Prediction(row.finding_id, "vuln") for row in rows]
        >>> paired_significance(rows, [], flag_all).favored
        'method'
    """
    table = paired_correctness(
        dataset, naive_predictions, method_predictions, correct_fn=correct_fn
    )
    power = assess_power(table, min_discordant=min_discordant)
    test = mcnemar_exact(table.naive_only_correct, table.method_only_correct)
    significant, summary = None, f"UNDERPOWERED: {power.reason}"
    if power.is_powered:
        significant = test.p_value < alpha
        finding = f"{test.favored} is favoured" if significant else "no detectable difference"
        summary = f"{finding} (exact McNemar p = {test.p_value:.3g})"
    counts = test.n_discordant, table.n_scored
    return SignificanceVerdict(
        power.is_powered, test.p_value, significant, test.favored, *counts, alpha, summary
    )
