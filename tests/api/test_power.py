import runpy

import pytest
from made import ROOT, always, noisy, release_file, right_on, singles, sourced, twins, write_jsonl
from scipy import stats

from sota_bench import compare
from sota_bench.api.planning import power


def test_many_independent_pairs_need_what_connors_formula_for_mcnemar_says():
    z, delta, differ = stats.norm.ppf([0.975, 0.8]), 0.03, 0.2
    pairs = (z[0] * differ**0.5 + z[1] * (differ - delta**2) ** 0.5) ** 2 / delta**2
    found = power(twins(50), delta=delta, discordance=differ)
    assert found.groups_needed == pytest.approx(pairs, rel=0.02)
    assert found.rows_needed == 2 * found.groups_needed


def test_the_groups_needed_are_the_fewest_that_reach_the_power():
    needed = power(twins(80, groups=8), delta=0.15).groups_needed
    enough, short = (power(twins(10 * n, groups=n), delta=0.15) for n in (needed, needed - 1))
    assert short.power < 0.8 <= enough.power
    assert enough.detectable_delta <= 0.15 < short.detectable_delta


def test_five_groups_are_planned_by_their_pairs():
    found = power(twins(50, groups=5))
    assert (found.scope, found.groups_needed, found.n_groups) == ("these", None, 5)
    enough, short = (power(twins(found.units_needed - n, groups=5)) for n in (0, 1))
    assert short.power < 0.8 <= enough.power
    assert f"{found.units_needed} pairs from the same groups" in str(found)


def test_a_method_that_never_loses_still_has_to_win_ten_pairs():
    rows = twins(200)
    found = power(rows, always(rows, "vuln"), always(rows, "vuln"))
    assert stats.binom.sf(9, 200, found.detectable_delta) == pytest.approx(0.8, abs=0.02)
    assert compare(rows, always(rows, "vuln"), right_on(rows, range(9))).verdict == "UNDERPOWERED"


def test_a_pilot_on_some_rows_plans_for_the_whole_slice():
    rows = twins(400)
    naive, method = right_on(rows, range(5)), right_on(rows[:80], range(3, 13))
    found = power(rows, naive, method)
    assert (found.pilot_rows, found.n_rows, found.assumed) == (80, 800, [])
    assert (found.discordance, found.headroom) == pytest.approx((11 / 40, 35 / 40), abs=0.01)
    with pytest.warns(UserWarning, match="pilot is not used"):
        assert power(rows, naive, method[:6]).assumed == ["discordance"]


def test_a_gain_that_comes_in_whole_groups_needs_more_of_them():
    rows = twins(144, groups=12)
    wins = (range(48), [n for n in range(144) if n % 12 < 4])
    even, clumped = (power(rows, always(rows, "vuln"), right_on(rows, each)) for each in wins)
    assert (even.correlation, clumped.correlation) == (0, 1)
    assert clumped.groups_needed > 8 * even.groups_needed


def test_repeats_help_only_as_far_as_runs_differ():
    rows = twins(100)
    runs = [[noisy(rows, 0.1, seed + side) for seed in (0, 2, 4)] for side in (0, 1)]
    varying = power(rows, *runs, repeats=1)
    assert power(rows, *runs, repeats=varying.repeats_needed).power >= 0.8 > varying.power
    fixed = power(rows, *([each[0]] * 3 for each in runs))
    assert (fixed.repeats_needed, fixed.repeats_would_do) == (None, False)
    once = power(rows, *(each[0] for each in runs))
    assert once.repeats_would_do is None and "give a pilot with 2 runs" in str(once)


@pytest.mark.slow
def test_compare_finds_the_detectable_delta_about_four_times_in_five():
    benchmark = runpy.run_path(str(ROOT / "benchmarks" / "power.py"))
    world = benchmark["World"]("small", groups=15, size=3)
    assert 0.65 <= benchmark["simulate"](world, 40, pilots=8)["found"] <= 0.92


def test_the_command(cli, tmp_path):
    release_file(tmp_path, rows := twins(60, 12), noisy(rows, 0.05, 0), noisy(rows, 0.1, 1))
    files = ("mine.jsonl", "naive.jsonl", "method.jsonl")
    found = cli("power", *files, "--metric", "mcc", "--delta", 0.2, "--json").value
    assert found == power(*files, primary_metric="mcc", delta=0.2).to_dict()
    assert found["detectable_delta"] > 0.2 and found["groups_needed"] > 12
    assert "Assumed, not measured" in cli("power", "mine.jsonl").out


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        (["--delta", "10"], "0.1 for 10 points"),
        (["--delta", "nan"], "delta must be"),
        (["--repeats", "0"], "repeats must be"),
        (["--metric", "pair_correct"], "undefined on the rows"),
        (["--metric", "pr_auc"], "cannot be primary"),
        (["mine.jsonl"], "give both or neither"),
    ],
)
def test_bad_input_is_explained(cli, tmp_path, arguments, why):
    write_jsonl(tmp_path / "mine.jsonl", singles(10, 10))
    done = cli("power", "mine.jsonl", *arguments)
    assert done.status == 1 and why in done.err


def test_a_dry_run_plans_from_the_runs_so_far_and_for_holms_correction(cli, tmp_path):
    for name in ("one", "two"):
        write_jsonl(tmp_path / f"{name}.jsonl", sourced(40))
    detector = 'name = "{0}"\npython = "sota_bench.reference:{0}"\n'.format
    (tmp_path / "release.toml").write_text(
        'label = "a"\nslices = ["one.jsonl", "two.jsonl"]\n'
        f"[naive]\n{detector('handler_patterns')}[[methods]]\n{detector('sibling_guard')}"
    )
    first, second = cli("release", "release.toml", "--dry-run", "--json").value["power"]
    assert (first["alpha"], second["alpha"], first["pilot_rows"]) == (0.05, 0.01, 0)
    assert second["detectable_delta"] > first["detectable_delta"]
    assert first["detectable_delta"] == power("one.jsonl").detectable_delta
    assert not (tmp_path / "runs").exists()
    cli("run", "release.toml", "--sample", 12)
    assert "stored runs on 24 rows" in cli("run", "release.toml", "--dry-run").out
