"""The jackknife on sums has to agree with scoring the rows again without each group."""

import math

import numpy as np
import pandas as pd
import pytest
from made import noisy, singles, twins
from scipy import stats

from sota_bench.comparison import compare
from sota_bench.core.task import METRICS
from sota_bench.core.units import about
from sota_bench.measure.inference import Sums, interval
from sota_bench.scorer import score_repeats

ROWS = twins(21, groups=7, expected_cvss_band="high")
RUNS = [[noisy(ROWS, skill, seed)] for skill, seed in ((0.05, 1), (0.2, 4))]


def delta_without(name, field=None, value=None):
    rows = [row for row in ROWS if field is None or getattr(row, field) != value]
    naive, method = (score_repeats(rows, about(rows, runs)).mean[name] for runs in RUNS)
    return method - naive


@pytest.mark.parametrize("name", ["pair_correct", "youden_j", "balanced_accuracy"])
def test_the_interval_is_that_of_leaving_each_group_out(name):
    delta = delta_without(name)
    variance = max(
        sum((delta_without(name, field, each) - delta) ** 2 for each in values)
        for field in ("group", "pair_id")
        for values in [{getattr(row, field) for row in ROWS}]
    )
    margin = stats.t.isf(0.025, 6) * math.sqrt(variance + 2 / 21**2)
    assert compare(ROWS, *RUNS).interval[name] == pytest.approx([delta - margin, delta + margin])


def audited(rng, trees, flaws, recall, false_findings):
    """Trees that differ in recall and in noise. A tree's false findings are shared by its rows."""
    found = rng.random((trees, flaws)) < rng.beta(6 * recall, 6 * (1 - recall), (trees, 1))
    strays = rng.poisson(rng.gamma(3, false_findings / 3, trees)).repeat(flaws) / flaws
    units = np.arange(trees * flaws)
    events = {"n_tp": found.ravel(), "n_fn": ~found.ravel(), "n_stray": strays}
    return Sums.of(pd.DataFrame({"repeat": 1, "unit": units, "group": units // flaws, **events}))


@pytest.mark.parametrize(
    ("trees", "flaws", "recall", "false_findings", "widest"),
    [(8, 5, 0.3, 10, 0.3), (6, 20, 0.05, 30, 0.2), (20, 3, 0.5, 2, 0.3), (12, 5, 0.8, 0.5, 0.35)],
)
def test_precision_has_an_interval_that_holds_and_is_narrow_if_findings_are_many(
    trees, flaws, recall, false_findings, widest
):
    rng, truth = np.random.default_rng(0), flaws * recall / (flaws * recall + false_findings)
    studies = (audited(rng, trees, flaws, recall, false_findings) for _ in range(300))
    low, high = np.array([interval(METRICS["precision"], each) for each in studies]).T
    assert np.mean((low <= truth) & (truth <= high)) >= 0.93
    assert np.mean(high - low) < widest


def test_the_precision_of_independent_rows_has_wilsons_interval():
    rows = singles(30, 70)
    scores = score_repeats(rows, [noisy(rows, 0.2, 0)])
    right, flagged = scores.mean["tp"], scores.mean["tp"] + scores.mean["fp"]
    expected = stats.binomtest(round(right), round(flagged)).proportion_ci(method="wilson")
    assert scores.interval_of("precision") == pytest.approx(tuple(expected))
