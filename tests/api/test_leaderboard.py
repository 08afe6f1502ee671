"""Ranking many systems."""

import pandas as pd
import pytest
from made import always, noisy, right_on, singles, twins, write_jsonl

from sota_bench import compare, load_slice, score
from sota_bench.api.ranking import leaderboard
from sota_bench.formats.primevul_runs import import_primevul_runs
from sota_bench.measure.inference import holm
from sota_bench.stats import wilson_ci

ROWS = twins(60)


def systems(**right):
    return {name: right_on(ROWS, range(pairs)) for name, pairs in right.items()}


def places(board):
    return [(each.name, each.rank, each.rank_interval) for each in board.systems]


def test_a_rank_is_open_among_the_systems_that_cannot_be_told_apart():
    board = leaderboard(ROWS, systems(last=0, tied=30, close=27, also=30, best=60))
    assert places(board) == [
        ("best", 1, (1, 1)),
        ("also", 2, (2, 4)),
        ("tied", 2, (2, 4)),
        ("close", 4, (2, 4)),
        ("last", 5, (5, 5)),
    ]
    assert board.systems[1].interval == wilson_ci(30, 60)
    assert "Best rank" in board._repr_html_()


def test_pairs_are_the_tests_of_compare_under_one_correction():
    rows = twins(60, groups=12)
    runs = {str(n): [noisy(rows, n / 10, seed=n + 9 * r) for r in range(2)] for n in (0, 4, 5)}
    board = leaderboard(rows, runs)
    for pair in board.pairs:
        alone = compare(rows, runs[pair.other], runs[pair.system]).primary
        assert pair[2:6] == (alone.delta, alone.low, alone.high, alone.p_value)
    assert [pair.corrected_p for pair in board.pairs] == holm([p.p_value for p in board.pairs])
    assert {pair.differs for pair in board.pairs} == {True, False}


def test_a_pair_that_compare_calls_underpowered_does_not_differ():
    board = leaderboard(ROWS, [right_on(ROWS, range(9)), always(ROWS, "vuln")])
    [pair] = board.pairs
    assert (pair.verdict, pair.differs, pair.corrected_p < 0.05) == ("UNDERPOWERED", False, True)
    assert places(board) == [("system 1", 1, (1, 2)), ("system 2", 2, (1, 2))]


def test_the_lowest_comes_first_where_lower_is_better():
    costs = {"noisy": 2, "quiet": 1}
    board = leaderboard(ROWS, systems(noisy=5, quiet=55), metric="fp_rate", costs=costs)
    assert places(board) == [("quiet", 1, (1, 1)), ("noisy", 2, (2, 2))]
    assert board.pairs[0].delta == pytest.approx(-50 / 60)
    assert [each.on_frontier for each in board.systems] == [True, False]


def test_the_frontier_holds_those_that_nothing_beats_for_the_money():
    given = systems(unknown=60, dear=50, dearer=50, twin=50, poor=5, free=10)
    board = leaderboard(
        ROWS, given, costs={"dear": 9, "twin": 9, "dearer": 10, "poor": 1, "free": 0}
    )
    assert {each.name for each in board.systems if each.on_frontier} == {"dear", "twin", "free"}
    assert board.systems[0].on_frontier is None


def test_a_system_whose_score_is_undefined_has_no_rank():
    given = {"silent": always(ROWS, "secure"), **systems(good=60, loud=0)}
    board = leaderboard(ROWS, given, metric="precision")
    assert places(board) == [("good", 1, (1, 1)), ("loud", 2, (2, 2)), ("silent", None, None)]


def test_dataframes_of_another_task_are_ranked():
    rows = load_slice("drift_v1").to_frame()
    right = pd.DataFrame({"finding_id": rows["finding_id"], "prediction": rows["ground_truth"]})
    board = leaderboard("drift_v1", {"half": right[::2], "right": right}, split="test")
    assert list(board.to_frame()["system"]) == ["right", "half"]
    assert board.systems[1].unanswered > 0


def test_a_metric_without_a_test_leaves_every_rank_open():
    given = {"vague": noisy(ROWS, 0.05, seed=1), "sharp": noisy(ROWS, 0.4, seed=1)}
    for metric in ("roc_auc", "vd_s"):
        board = leaderboard(ROWS, given, metric=metric)
        assert (places(board), board.pairs) == ([("sharp", 1, (1, 2)), ("vague", 2, (1, 2))], [])
        assert board.systems[0].value == getattr(score(ROWS, given["sharp"]), metric)


@pytest.fixture
def files(tmp_path):
    write_jsonl(tmp_path / "rows.jsonl", ROWS)
    for name, run in systems(**{"plain": 10, "agent/run-1": 50, "agent/run-2": 40}).items():
        write_jsonl(tmp_path / f"{name}.jsonl", run)
    write_jsonl(tmp_path / "other.jsonl", always(singles(99, 0)[70:], "vuln"))


def test_the_command_ranks_files_and_folders_of_repeats(cli, files):
    command = ("leaderboard", "rows.jsonl", "plain.jsonl", "agent", "--cost", "agent=2.5")
    best = cli(*command, "--json").value["systems"][0]
    assert (best["name"], best["value"], best["rank_interval"]) == ("agent", 0.75, [1, 1])
    assert best["interval"][0] < 0.75 < best["interval"][1]
    text = cli(*command).out
    assert "agent beats plain" in text and "2.500 (frontier)" in text


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ([], "needs two systems"),
        (["./plain.jsonl"], "is given twice"),
        (["other.jsonl"], "no prediction in other.jsonl"),
        (["agent", "--metric", "speed"], "choose from pair_correct"),
        (["agent", "--metric", "cve_recall"], "is undefined for all"),
        (["agent", "--cost", "agent"], "NAME=NUMBER"),
        (["agent", "--cost", "agnet=1"], "the systems are plain, agent"),
        (["agent", "--cost", "agent=nan"], "a number from 0 up"),
    ],
)
def test_bad_input_is_refused(cli, files, more, message):
    done = cli("leaderboard", "rows.jsonl", "plain.jsonl", *more)
    assert done.status == 1 and message in done.err


@pytest.mark.slow
def test_the_strategies_on_primevul(outside_data, tmp_path):
    import_primevul_runs(outside_data / "primevul-runs")
    board = leaderboard("primevul-runs", sorted(tmp_path.glob("runs/primevul-runs/*")))
    assert [pair[:2] for pair in board.pairs if pair.differs] == [
        ("verification-agent", "limited-justification"),
        ("verification-agent", "no-justification"),
    ]
