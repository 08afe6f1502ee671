import json
import runpy
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made import FROZEN, ROOT, always, noisy, right_on, singles, twins
from scipy import stats
from statsmodels.api import OLS

from sota_bench.comparison import compare
from sota_bench.measure.wording import secondary_sentences, verdict_sentences
from sota_bench.scorer import SCORER_VERSION


def test_a_clear_gain_is_better_and_its_mirror_worse():
    rows = twins(60, groups=12)
    weak, strong = right_on(rows, range(10)), right_on(rows, range(40))
    assert compare(rows, weak, strong).verdict == "better"
    assert compare(rows, strong, weak).verdict == "worse"
    assert compare(rows, weak, strong).delta["pair_correct"] == pytest.approx(0.5)


def test_a_gain_in_one_group_is_no_evidence_for_the_others():
    grouped, loose, gains = twins(160, groups=8), twins(160), range(0, 160, 8)
    assert compare(loose, always(loose, "vuln"), right_on(loose, gains)).verdict == "better"
    result = compare(grouped, always(grouped, "vuln"), right_on(grouped, gains))
    assert result.verdict == "no detectable difference"
    assert result.significance["mcnemar_p"] < 0.001
    assert result.significance["significant"] == 0


def test_repeating_the_same_answers_adds_no_certainty():
    rows = twins(40, groups=8)
    naive, method = noisy(rows, 0.05, 1), noisy(rows, 0.2, 2)
    once, often = compare(rows, naive, method), compare(rows, [naive] * 5, [method] * 5)
    assert often.interval["pair_correct"] == pytest.approx(once.interval["pair_correct"])


@pytest.mark.parametrize("groups", [10, 5])
def test_too_little_evidence_is_underpowered_with_the_size_needed(groups):
    rows = twins(100, groups)
    result = compare(rows, always(rows, "vuln"), right_on(rows, range(5)))
    assert (result.verdict, result.significance["significant"]) == ("UNDERPOWERED", -1)
    assert "about 200 pairs" in " ".join(verdict_sentences(result, "naive", "method"))


def test_the_interval_is_the_cluster_jackknife_of_statsmodels():
    rng = np.random.default_rng(0)
    groups = np.arange(600) % 20
    gains = (rng.random(600) < rng.random(20)[groups]).astype(float)
    rows = twins(600, groups=20)
    found = compare(rows, always(rows, "vuln"), right_on(rows, set(np.flatnonzero(gains)))).primary
    fit = OLS(gains, np.ones(600)).fit(
        cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False}
    )
    # With equal groups, leaving one out scales its residual by G / (G - 1).
    margin = stats.t.isf(0.025, 19) * np.sqrt((fit.bse[0] * 20 / 19) ** 2 + 2 / 600**2)
    assert (found.low, found.high) == pytest.approx((gains.mean() - margin, gains.mean() + margin))


def test_the_answered_only_view_shows_a_win_that_is_the_others_silence():
    rows = twins(60, groups=10)
    perfect = right_on(rows, range(60))
    result = compare(rows, perfect[:60], perfect)
    assert (result.verdict, result.answered_only.delta) == ("better", 0)
    assert result.views_disagree
    assert not compare(rows, always(rows, "vuln"), perfect).views_disagree


def test_secondary_metrics_are_corrected_and_a_loss_is_told():
    rows = twins(60, groups=12)
    cautious = right_on(rows[:60], range(30)) + always(rows[60:], "secure")
    result = compare(rows, always(rows, "vuln"), cautious)
    assert result.primary.holm_p is None
    assert all(each.holm_p >= each.p_value for each in result.tested[1:])
    assert "method is worse on recall" in verdict_sentences(result, "naive", "method")[-1]
    assert secondary_sentences(result)[0].startswith(
        "Recall: worse. The difference is -50.0 points"
    )


def test_the_primary_metric_is_never_a_models_judgment():
    assert compare(singles(3, 3), [], []).primary_metric == "youden_j"
    with pytest.raises(ValueError, match="judged by a model"):
        compare(twins(3), [], [], primary_metric="cve_recall")
    with pytest.raises(ValueError, match="reward silence"):
        compare(twins(3), [], [], primary_metric="pair_both_cleared")


def test_significance_favours_the_winner_even_if_the_first_run_did_not():
    rows = twins(100, groups=10)
    naive, weak, strong = (right_on(rows, range(pairs)) for pairs in (30, 10, 90))
    result = compare(rows, [naive] * 3, [weak, *[strong] * 9])
    assert (result.verdict, result.significance["favored_method"]) == ("better", 1)


@given(st.integers(0, 10**6), st.integers(1, 15), st.integers(0, 7))
@pytest.mark.slow
def test_swapping_the_systems_mirrors_every_interval(seed, pairs, groups):
    rows = twins(pairs, groups or None, expected_cvss_band="high")
    one, other = noisy(rows, 0.1, seed)[1:], noisy(rows, 0.2, seed + 1)
    forward, backward = compare(rows, one, other), compare(rows, other, one)
    json.dumps(forward.to_dict(), allow_nan=False)
    for name, (low, high) in forward.interval.items():
        assert low <= forward.delta[name] <= high
        assert backward.interval[name] == pytest.approx([-high, -low])


@pytest.mark.parametrize("world", [(8, 1), (8, 3, 1)], ids=["unequal groups", "runs that vary"])
def test_intervals_hold(world):
    benchmark = runpy.run_path(str(ROOT / "benchmarks" / "intervals.py"))
    figures = benchmark["simulate"](benchmark["World"](*world), 150)
    assert figures["Coverage"] >= 0.93
    assert max(figures["False verdicts"], figures["Wins of a coin"]) <= 0.06
    assert figures["False verdicts of McNemar"] > 0.15


def golden():
    rows = twins(90, groups=9, expected_cvss_band="high") + singles(0, 120)[90:]
    runs = [[noisy(rows, skill, seed)[seed:] for seed in range(3)] for skill in (0.05, 0.15)]
    result = compare(rows, *runs)
    unsteady = compare(rows, runs[0], [noisy(rows, skill, 1) for skill in (0.05, 0.15, 0.3)])
    few = compare([replace(each, group="one") for each in rows], *runs)
    return {
        **{f"{name} low, one group": low for name, (low, _) in few.interval.items()},
        **{f"{name} low, runs differ": low for name, (low, _) in unsteady.interval.items()},
        "beats chance": result.beats_chance,
        "precision of the method, low": result.method.interval_of("precision")[0],
        **{f"{name} delta": value for name, value in result.delta.items()},
        **{f"{name} low": low for name, (low, _) in result.interval.items()},
        **{f"{each.metric} verdict": each.verdict for each in result.tested},
    }


@pytest.mark.parametrize("version", ["1", "2", "3", "4", SCORER_VERSION])
def test_results_change_only_with_the_scorer_version(version):
    """Version 2 changed only unsteady runs, 3 audits, 4 slices of few groups, and 5 precision."""
    stored = json.loads((FROZEN / f"scorer-{version}.json").read_text())
    # The metrics of other tasks used to be listed too, with no value.
    now = golden()
    assert {name: now.get(name) for name in stored} == pytest.approx(stored)
