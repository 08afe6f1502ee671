import runpy

import numpy as np
import pytest
from made import FROZEN, ROOT, always, noisy, release_file, row, said, singles, twins
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

import sota_bench as sb
from sota_bench.loop import DeltaResult, delta_vs_baseline, load_baseline
from sota_bench.measure import confidence
from sota_bench.scorer import score_repeats
from sota_bench.workbench.calibration import errors


def forecasts(rows, answers):
    return confidence.Forecasts.of(score_repeats(rows, [answers]).answers)


def intervals(rows, *runs):
    return score_repeats(rows, runs).interval


def unrounded(rows, seed):
    rng = np.random.default_rng(seed)
    logits = rng.normal([each.ground_truth == "vuln" for each in rows], 1.5) - 0.5
    scores = (1 / (1 + np.exp(-logits))).tolist()
    return [said(r.finding_id, "vuln", score=s) for r, s in zip(rows, scores, strict=True)]


@pytest.mark.parametrize("skill", [-0.1, 0.15, None])
def test_accuracy_and_mcc_are_scikit_learns(skill):
    rows = singles(30, 70)
    answers = always(rows, "vuln") if skill is None else noisy(rows, skill, 0)
    truth, flags = [r.ground_truth for r in rows], [a.predicted_label for a in answers]
    found = sb.score(rows, answers)
    assert found.accuracy == pytest.approx(metrics.accuracy_score(truth, flags))
    assert found.mcc == pytest.approx(metrics.matthews_corrcoef(truth, flags))


@pytest.mark.parametrize("has_ties", [True, False])
def test_pr_auc_and_brier_score_are_scikit_learns(has_ties):
    rows = singles(60, 140)
    answers = noisy(rows, 0.15, 1) if has_ties else unrounded(rows, 1)
    truth, scores = [r.ground_truth == "vuln" for r in rows], [a.score for a in answers]
    found = forecasts(rows, answers).values
    assert found["pr_auc"] == pytest.approx(metrics.average_precision_score(truth, scores))
    assert found["brier_score"] == pytest.approx(metrics.brier_score_loss(truth, scores))


def test_calibration_error_is_the_mean_gap_of_scikit_learns_curve():
    answers = unrounded(rows := singles(150, 350), 2)
    truth, scores = [r.ground_truth == "vuln" for r in rows], [a.score for a in answers]
    shares, means = calibration_curve(truth, scores, n_bins=10)
    expected = np.average(abs(shares - means), weights=np.histogram(scores, 10, (0, 1))[0])
    assert forecasts(rows, answers).values["calibration_error"] == pytest.approx(expected)


def test_silence_is_the_worst_confidence_and_a_missing_score_undefines():
    rows, sure = singles(2, 2), [said("v0", "vuln", score=1), said("s0", "secure", score=0)]
    expected = {"roc_auc": 0.25, "pr_auc": 0.25, "brier_score": 0.5, "calibration_error": 0.5}
    assert forecasts(rows, sure).values == expected
    assert forecasts(rows, [*sure, said("v1", "vuln")]) is forecasts(rows, []) is None
    assert "pr_auc" not in forecasts(rows[:2], sure).values


@pytest.mark.parametrize(
    ("name", "measure"),
    [("brier_score", metrics.brier_score_loss), ("pr_auc", metrics.average_precision_score)],
)
def test_the_interval_is_as_wide_as_leaving_each_group_out(name, measure):
    rows = twins(400, groups=10)
    groups = np.array([int(each.group[1:]) for each in rows])
    truth = np.array([each.ground_truth == "vuln" for each in rows])
    noise = np.random.default_rng(3).normal(size=len(rows))
    scores = 1 / (1 + np.exp(-noise - (truth - 0.5) * groups / 3))
    answers = [
        said(r.finding_id, "vuln", score=s) for r, s in zip(rows, scores.tolist(), strict=True)
    ]
    left = np.array([measure(truth[groups != g], scores[groups != g]) for g in range(10)])
    margin = stats.t.isf(0.025, 9) * np.linalg.norm(left - measure(truth, scores))
    low, high = intervals(rows, answers)[name]
    assert (high - low) / 2 == pytest.approx(margin, rel=0.05)
    assert intervals(rows, *[answers] * 3)[name] == pytest.approx([low, high])
    loose = intervals(twins(400), answers)[name]
    assert low < loose[0] < loose[1] < high


def test_one_fix_or_a_few_perfect_answers_prove_little():
    def bounds(rows):
        right = [said(r.finding_id, "vuln", score=int(r.ground_truth == "vuln")) for r in rows]
        return intervals(rows, right)

    assert bounds(twins(20, groups=1, fix_commits=["a" * 40]))["brier_score"] == [0, 1]
    found = bounds(twins(10))
    assert min(found["brier_score"][1], found["calibration_error"][1]) > 0.1
    assert found["pr_auc"][0] < 0.8


def test_the_intervals_hold_the_truth():
    coverage = runpy.run_path(str(ROOT / "benchmarks" / "calibration.py"))["coverage"]
    assert min(coverage(10, 15, 1, trials=100, population=20_000).values()) >= 0.9


def test_a_release_has_lines_for_the_systems_with_confidences(tmp_path):
    rows = twins(40, groups=8)
    file = release_file(tmp_path, rows, always(rows, "vuln"), answers := noisy(rows, 0.1, 0))
    found = errors(sb.open_release(file)).set_index("metric")
    assert set(found["system"]) == {"method"}
    assert found["value"]["Brier score"] == forecasts(rows, answers).values["brier_score"]
    assert found.eval("low < value < high").tolist() == [True] * 3


@pytest.mark.parametrize("name", ["accuracy", "mcc"])
def test_accuracy_and_mcc_can_decide(name):
    rows = twins(60, groups=12)
    found = sb.compare(rows, always(rows, "vuln"), noisy(rows, 0.3, 0), primary_metric=name)
    assert (found.primary.metric, found.verdict) == (name, "better")
    assert found.primary.method == getattr(sb.score(rows, noisy(rows, 0.3, 0)), name)


@pytest.mark.parametrize(
    ("rows", "name", "why"),
    [
        (twins(3), "pr_auc", "has no paired test"),
        (twins(3), "brier_score", "has no paired test"),
        (singles(3, 0), "mcc", "both vulnerable and secure"),
        ([row("a", task="repair")], "accuracy", "its own is fix_rate"),
    ],
)
def test_a_metric_that_cannot_decide_is_refused(rows, name, why):
    with pytest.raises(ValueError, match=why):
        sb.compare(rows, [], [], primary_metric=name)


def test_a_pin_from_before_these_metrics_can_be_followed():
    pin = load_baseline(min(FROZEN.glob("workspace-3/baselines/*/*.json")))
    zeros = dict.fromkeys(sb.score([], []).to_dict(), 0.0)
    now = DeltaResult("next", "", zeros, zeros, zeros, pin.dataset_hash, pin.scorer_version)
    moved = delta_vs_baseline(now, pin)
    assert moved["recall"] == -pin.delta["recall"] and np.isnan(moved["mcc"])


def test_a_score_has_them_with_their_intervals():
    answers = noisy(rows := twins(40, groups=8), 0.1, 0)
    found, expected = sb.score(rows, answers), forecasts(rows, answers).values
    assert {name: found.to_dict()[name] for name in expected} == expected
    assert all(low < expected[name] < high for name, (low, high) in found.interval.items())
    assert found.interval.keys() == set(confidence.WITH_INTERVALS)
    unsure = sb.score(rows, always(rows, "vuln"))
    assert (unsure.brier_score, unsure.interval) == (None, {})
