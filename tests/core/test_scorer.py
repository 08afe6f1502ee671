import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made import always, card_of, noisy, right_on, row, said, singles, twins
from sklearn import metrics

from sota_bench.scorer import score, score_repeats

HIGH = "CVSS:3.1/AV:N/AC:L/PR:L/UI:N/S:U/C:H/I:H/A:H"
VERSION_4 = "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N"


@pytest.mark.parametrize("seed", range(8))
def test_metrics_agree_with_scikit_learn(seed):
    rows = singles(40 + seed, 300)
    answers = noisy(rows, 0.15, seed)
    truth = [each.ground_truth == "vuln" for each in rows]
    flags, scores = [a.predicted_label == "vuln" for a in answers], [a.score for a in answers]
    fpr, tpr, _ = metrics.roc_curve(truth, scores, drop_intermediate=False)
    found = score(rows, answers, vd_s_fpr_target=0.05).to_dict()
    expected = {
        **dict(
            zip(("tn", "fp", "fn", "tp"), metrics.confusion_matrix(truth, flags).flat, strict=True)
        ),
        "recall": metrics.recall_score(truth, flags),
        "specificity": metrics.recall_score(truth, flags, pos_label=False),
        "precision": metrics.precision_score(truth, flags),
        "f1": metrics.f1_score(truth, flags),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, flags),
        "youden_j": metrics.balanced_accuracy_score(truth, flags, adjusted=True),
        "roc_auc": metrics.roc_auc_score(truth, scores),
        "vd_s": np.min(1 - tpr[fpr <= 0.05]),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_silence_never_pays():
    result = score(singles(10, 10), [said("v0", "vuln", score=1), said("s0", "secure", score=0)])
    assert (result.recall, result.specificity, result.n_missing_predictions) == (0.1, 0.1, 18)
    assert result.roc_auc == pytest.approx(0.01)


@pytest.mark.parametrize("label", ["vuln", "secure"])
def test_one_answer_for_both_twins_earns_nothing(label):
    assert score(twins(5), always(twins(5), label)).pair_correct == 0


def test_undefined_is_not_zero():
    result = score(twins(5), always(twins(5), "vuln"))
    assert result.vd_s is result.inflation_mae is result.roc_auc is result.cve_recall is None
    assert math.isnan(result.to_metrics_dict()["vd_s"])
    assert ">–<" in result._repr_html_()
    assert score([], []).recall is None


def test_each_twin_outcome_is_counted():
    labels = ["vuln secure"] * 4 + ["vuln vuln"] * 3 + ["secure secure"] * 2 + ["secure vuln"]
    rows = twins(10)
    answers = map(said, [each.finding_id for each in rows], " ".join(labels).split())
    result = score(rows[::-1], answers)
    assert (result.pair_correct, result.pair_both_flagged) == (0.4, 0.3)
    assert (result.pair_both_cleared, result.pair_reversed) == (0.2, 0.1)
    assert result.pairwise_accuracy == pytest.approx(0.7 * 0.6)
    assert (result.vuln_with_findings, result.benign_with_findings) == (0.7, 0.4)


def test_severity_errors_are_kept_apart_on_true_positives():
    rows = [row(name, expected_cvss_vector=HIGH, expected_cvss_band="high") for name in "abcde"]
    rows += [
        row("f", expected_cvss_vector=VERSION_4),
        row("g", "secure", expected_cvss_band="none"),
    ]
    answers = [said("a", "vuln", 8.8), said("b", "vuln", 9.8), said("c", "vuln", band="medium")]
    answers += [said("d", "vuln"), said("e", "secure", 1), said("f", "vuln", 9.3)]
    result = score(rows, [*answers, said("g", "vuln", 9)])
    assert (result.calibration_n, result.severity_coverage) == (4, 0.8)
    assert result.inflation_mae == pytest.approx(1 / 4)
    assert result.deflation_mae == pytest.approx(3.8 / 4)
    assert result.band_agreement == 0.5


def test_withheld_and_undecidable_rows_are_left_out_and_counted():
    rows = [row("old"), row("new", "secure", supersedes="old"), row("secret", embargo="until May")]
    rows += [row("off", excluded_from_scoring=True), row("unclear", "undecidable")]
    result = score(rows, always(rows, "secure"))
    assert (result.tn, result.fn, result.n_withheld, result.n_excluded_ground_truth) == (1, 0, 3, 1)


def test_a_repeated_id_is_refused_and_a_stray_one_warned_of():
    with pytest.raises(ValueError, match="duplicate finding_id 'v0'"):
        score(singles(1, 0), [said("v0", "vuln")] * 2)
    with pytest.warns(UserWarning, match="'stray'"):
        assert score(singles(1, 0), [said("stray", "vuln")]).n_unmatched_predictions == 1


def test_scores_by_a_list_field_count_a_row_for_each_item():
    rows = [row("a", cwe=["CWE-1", "CWE-2"]), row("b", cwe=["CWE-2"])]
    card = card_of(rows, [said("a", "vuln"), said("b", "secure")], by="cwe")
    assert (card["cwe.CWE-1.recall"], card["cwe.CWE-2.recall"]) == (1, 0.5)


def test_repeats_give_median_all_runs_and_any_run():
    rows = twins(10)
    found = score_repeats(rows, [right_on(rows, hit) for hit in ({0}, {0, 1}, {0, 2, 3, 4, 5, 6})])
    assert (found.median["pair_correct"], found.mean["pair_correct"]) == pytest.approx((0.2, 0.3))
    assert (found.all_runs["pair_correct"], found.any_run["pair_correct"]) == (1, 7)


@given(st.integers(0, 10**6), st.integers(1, 12))
def test_order_changes_nothing_and_silence_gains_nothing(seed, pairs):
    rows, rng = twins(pairs), random.Random(seed)
    answers = noisy(rows, 0.1, seed)
    whole = score(rows, answers).to_dict()
    shuffled = score(rng.sample(rows, len(rows)), rng.sample(answers, len(answers))).to_dict()
    assert shuffled == pytest.approx(whole)
    fewer = score(rows, rng.sample(answers, len(answers) - 1)).to_dict()
    for name in ("pair_correct", "recall", "specificity", "youden_j", "f1", "roc_auc"):
        assert fewer[name] <= whole[name]
