import pytest
from hypothesis import given
from hypothesis import strategies as st
from made import always, said, singles
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from sota_bench import stats
from sota_bench.comparison import compare
from sota_bench.core.records import sparse_row
from sota_bench.measure.inference import holm, t_critical, t_two_sided
from sota_bench.replies.predictions import patch_prediction
from sota_bench.stats import paired_significance


@given(st.integers(0, 900), st.integers(1, 100) | st.integers(700, 1000))
def test_mcnemar_agrees_with_statsmodels(b, c):
    expected = mcnemar([[0, b], [c, 0]], exact=True).pvalue
    assert stats.mcnemar_exact(b, c).p_value == pytest.approx(expected, rel=1e-8, abs=1e-300)


@pytest.mark.parametrize(("b", "c", "p"), [(900, 1100, 8.457e-06), (100, 1000, 2.327e-187)])
def test_mcnemar_on_large_counts(b, c, p):
    assert stats.mcnemar_exact(b, c).p_value == pytest.approx(p, rel=1e-3, abs=0)


def test_a_p_value_is_never_a_false_zero():
    assert 0 < stats.mcnemar_exact(0, 10**6).p_value < 1e-300


@given(st.integers(0, 300), st.integers(0, 300))
def test_wilson_agrees_with_statsmodels(k, more):
    n = max(1, k + more)
    expected = proportion_confint(k, n, method="wilson")
    assert stats.wilson_ci(k, n) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("p_values", [[0.2], [0.04, 0.001, 0.03, 0.03, 0.6], [0.9, 0, 0.5, 0.011]])
@pytest.mark.slow
def test_holm_agrees_with_statsmodels(p_values):
    assert holm(p_values) == pytest.approx(list(multipletests(p_values, method="holm")[1]))


@pytest.mark.parametrize(("df", "t"), [(1, 12.706), (5, 2.571), (7, 2.365), (30, 2.042)])
def test_students_t_is_that_of_the_printed_tables(df, t):
    assert t_critical(0.05, df) == pytest.approx(t, abs=5e-4)
    assert t_two_sided(-t, df) == pytest.approx(0.05, abs=1e-4)


def test_the_significance_block_of_ten_one_sided_rows():
    rows = singles(10, 10)
    perfect = [said(each.finding_id, each.ground_truth) for each in rows]
    verdict = stats.paired_significance(rows, always(rows, "secure"), perfect)
    assert (verdict.significant, verdict.p_value) == (True, 0.001953125)
    assert compare(rows, always(rows, "secure"), perfect).significance == {
        **dict.fromkeys(("powered", "significant", "favored_method"), 1.0),
        **{"n_scored": 20, "n_discordant": 10, "mcnemar_p": 0.001953125, "alpha": 0.05},
    }
    fewer = stats.paired_significance(rows[1:], always(rows[1:], "secure"), perfect[1:])
    assert fewer.significant is None
    assert fewer.summary.startswith("UNDERPOWERED")


def test_on_repairs_the_test_of_rows_agrees_with_compare():
    rows = [sparse_row(finding_id=str(n), ground_truth="vuln", task="repair") for n in range(20)]
    naive, method = (
        [patch_prediction(row.finding_id, outcome) for row in rows]
        for outcome in ("still_vulnerable", "fixed")
    )
    verdict, found = (
        paired_significance(rows, naive, method),
        compare(rows, naive, method).significance,
    )
    assert (verdict.p_value, verdict.n_discordant) == (found["mcnemar_p"], found["n_discordant"])
    assert (found["favored_method"], found["significant"]) == (1, 1)
