"""Inputs that would get a confident wrong verdict from a plain paired test."""

import json
import random
from dataclasses import replace

import pytest
from made import always, noisy, right_on, said, singles, twins

import sota_bench as sb
from sota_bench.core.task import METRICS
from sota_bench.measure.inference import contrast
from sota_bench.measure.wording import lead_sentence, verdict_sentences
from sota_bench.scorer import score_repeats


def words(result):
    return " ".join(verdict_sentences(result, "naive", "method"))


def tossed(rows, seed):
    rng = random.Random(seed)
    return [said(row.finding_id, rng.choice(("vuln", "secure"))) for row in rows]


def test_a_coin_toss_that_wins_is_said_not_to_beat_chance():
    rows = twins(64, groups=8)
    result = sb.compare(rows, always(rows, "vuln"), tossed(rows, 1))
    assert (result.verdict, result.beats_chance) == ("better", False)
    assert words(result).startswith("method is better than naive, but does not beat chance.")
    assert "Chance alone (coin-toss) scores 25.0%, and method is not clearly" in words(result)
    assert "(coin-toss) scores 25.0%" in lead_sentence(result, "naive", "method", "")
    assert json.loads(json.dumps(result.to_dict()))["chance"]["blind"]["value"] == 0.25
    mirrored = sb.compare(rows, tossed(rows, 1), always(rows, "vuln"))
    assert "worse than naive, but naive does not beat chance" in words(mirrored)


@pytest.mark.parametrize(("right", "is_short"), [(110, True), (170, False)])
def test_a_winner_is_compared_with_matching_twins(right, is_short):
    rows = twins(200)
    result = sb.compare(rows, always(rows, "vuln"), right_on(rows, range(right)))
    assert result.beats_chance and "can score 50.0% just by matching them" in words(result)
    assert ("them. method is not clearly above that" in words(result)) == is_short


@pytest.mark.parametrize(
    ("metric", "floor", "value"),
    [("accuracy", "flag-none", 0.9), ("youden_j", "coin-toss", 0), ("f1", "flag-all", 2 / 11)],
)
def test_chance_is_the_best_guess_by_the_metric(metric, floor, value):
    rows = singles(40, 360)
    result = sb.compare(rows, always(rows, "vuln"), tossed(rows, 0), primary_metric=metric)
    assert (result.chance.blind.name, result.chance.blind.value) == (floor, pytest.approx(value))
    assert not result.chance.blind.method_beats and result.chance.twin_matching is None


def test_runs_that_differ_widen_the_interval():
    rows = twins(200, groups=20)
    right, wrong = right_on(rows, range(200)), always(rows, "vuln")
    result = sb.compare(rows, [right, wrong], [right, wrong, right])
    assert (result.verdict, result.interval["pair_correct"]) == ("UNDERPOWERED", [-1, 1])
    assert result.primary.p_value > 0.5 and "more repeats" in words(result)
    low, high = result.method.interval_of("pair_correct")
    assert low < 0.1 and high > 0.95


def test_a_gain_that_is_larger_than_the_runs_differ_stands():
    rows = twins(400, groups=20)
    naive, method = ([right_on(rows, range(n + k)) for k in (0, 20, 40)] for n in (20, 340))
    result = sb.compare(rows, naive, method)
    assert result.verdict == "better" and "Differences between runs" in words(result)


def test_the_noise_of_single_answers_is_seldom_taken_for_runs_that_differ():
    rows, metric = twins(60, groups=12), METRICS["pair_correct"]
    systems = (
        score_repeats(rows, [noisy(rows, 0.1, 3 * k + n) for n in range(3)]) for k in range(40)
    )
    assert sum(contrast(metric, [each.sums], (1,)).run_share > 0 for each in systems) <= 4


def test_runs_that_differ_widen_the_intervals_of_confidences():
    rows = singles(200, 200)
    steady, unsteady = (
        [noisy(rows, skill, n) for n, skill in enumerate(skills)]
        for skills in ((0.2,) * 3, (0, 0.2, 0.4))
    )
    widths = [
        high - low
        for runs in (steady, unsteady)
        for low, high in [score_repeats(rows, runs).interval["brier_score"]]
    ]
    assert widths[1] > 5 * widths[0]


def dominated(large):
    rows = [row for n in range(large) for row in twins(500, start=500 * n)]
    rows = [replace(row, group=f"large-{int(row.pair_id[1:]) // 500}") for row in rows]
    return rows + twins(50, groups=50, start=5000)


@pytest.mark.parametrize("large", [1, 3])
def test_a_draw_that_large_groups_dominate_is_underpowered(large):
    rows = dominated(large)
    result = sb.compare(rows, always(rows, "vuln"), right_on(rows, range(5000, 5050)))
    assert result.verdict == "UNDERPOWERED" and "largest groups dominate" in words(result)


def test_a_win_in_every_group_stands_though_one_dominates():
    rows = dominated(1)
    assert sb.compare(rows, always(rows, "vuln"), right_on(rows, range(5050))).verdict == "better"


def test_the_same_answers_on_many_pairs_bound_the_difference():
    rows = twins(2000, groups=100)
    result = sb.compare(rows, right_on(rows, range(900)), right_on(rows, range(900)))
    assert result.verdict == "no detectable difference"
    assert words(result).startswith(
        "There is no difference larger than 0.1 points between method and naive."
    )
    few = rows[:60]
    assert sb.compare(few, always(few, "vuln"), always(few, "vuln")).verdict == "UNDERPOWERED"


@pytest.mark.parametrize(
    ("rows", "metric", "unmeasured"),
    [(singles(60, 0), "recall", "false alarms"), (singles(0, 60), "specificity", "missed flaws")],
)
def test_a_slice_of_one_label_is_decided_by_its_rate(rows, metric, unmeasured):
    naive, method = (always(rows[:n], rows[0].ground_truth) for n in (20, 50))
    with pytest.warns(UserWarning, match=f"{unmeasured} are not measured"):
        result = sb.compare(rows, naive, method)
    assert (result.primary_metric, result.verdict, result.beats_chance) == (metric, "better", True)
    assert result.significance["n_scored"] == 60
    assert result.significance["mcnemar_p"] == pytest.approx(2 / 2**30)
    assert "gets a perfect score" in words(result)
