"""A verdict on a few repositories, and "no worse, within a registered margin, and cheaper"."""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import pytest
from made import FROZEN, ROOT, always, release_file, right_on, row, twins, write_jsonl

import sota_bench as sb
from sota_bench.api.planning import power
from sota_bench.grading import row_lines
from sota_bench.loop import delta_vs_baseline, load_baseline
from sota_bench.measure.comparison import paired
from sota_bench.measure.wording import NARROW_SCOPE, verdict_sentences
from sota_bench.release import open_release, run_systems
from sota_bench.release.planning import release_plans
from sota_bench.release.storing import pin_release
from sota_bench.release.summary import summary
from sota_bench.scorer import score_repeats
from sota_bench.storage.pins import facts
from sota_bench.text.display import html_table
from sota_bench.workbench import charts, frames, over_releases

BENCHMARK = runpy.run_path(str(ROOT / "benchmarks" / "scope.py"))
CODE = "".join(f"def tool_{n}(item):\n    step()\n" for n in range(50))
SYSTEMS = """
def findings(count):
    return {"findings": [{"path": "app.py", "line": 2 * n + 1} for n in range(count)]}

def none(target):
    return findings(0)

def ten(target):
    return findings(10)
"""


def flaws(count=33, fix=lambda n: n, group=lambda n: "shop"):
    shared = {"task": "audit", "file": "app.py", "source": {"app.py": CODE}}
    return [
        row(
            f"f{n}",
            line=2 * n + 1,
            places=[f"app.py:{2 * n + 1}-{2 * n + 2}"],
            fix_commits=[f"{fix(n):040x}"],
            group=group(n),
            **shared,
        )
        for n in range(count)
    ]


def finding(count, rows):
    value = {"rank": 1, "unmatched": 0}
    return [
        sb.Prediction(each.finding_id, "vuln" if n < count else "secure", value=value)
        for n, each in enumerate(rows)
    ]


def compared(rows, naive, method):
    both = (score_repeats(rows, [finding(n, rows) for n in runs]) for runs in (naive, method))
    return paired(*both, "recall", {})


def words(result):
    return " ".join(verdict_sentences(result, "naive", "method"))


def audit_release(settings="", rows=None):
    write_jsonl(Path("shop.jsonl"), rows or flaws())
    Path("finders.py").write_text(SYSTEMS)
    Path("release.toml").write_text(
        f'label = "first"\nslices = ["shop.jsonl"]\n{settings}\n'
        'naive = { name = "none", python = "finders:none" }\n'
        'methods = [{ name = "ten", python = "finders:ten" }]\n'
    )
    return "release.toml"


def test_ten_of_33_against_none_is_better_on_that_repository(cli):
    write_jsonl(Path("shop.jsonl"), rows := flaws())
    for name, count in (("a", 0), ("b", 10)):
        found = [{"path": "app.py", "line": 2 * n + 1} for n in range(count)]
        lines = [{"finding_id": each.finding_id, "findings": found} for each in rows]
        write_jsonl(Path(f"{name}.jsonl"), lines)
    files = "shop.jsonl", "a.jsonl", "b.jsonl"
    result, board = (cli(name, *files, "--json").value for name in ("compare", "leaderboard"))
    assert (result["verdict"], result["scope"], board["scope"]) == ("better", "these", "these")
    assert [each["rank_interval"] for each in board["systems"]] == [[1, 1], [2, 2]]
    said = cli("compare", *files, "--figure", "delta.svg").out
    assert said.startswith("b is better than a on these repositories") and "only once" in said
    assert "(on this data)" in Path("delta.svg").read_text()
    assert NARROW_SCOPE in cli("leaderboard", *files).out
    assert NARROW_SCOPE in cli("score", "shop.jsonl", "b.jsonl").out


@pytest.mark.parametrize(("groups", "scope"), [(5, "these"), (6, "general")])
def test_six_groups_make_a_verdict_general(groups, scope):
    result = compared(flaws(group=lambda n: f"app-{n % groups}"), [0], [24])
    assert (result.verdict, result.scope, result.primary.n_groups) == ("better", scope, groups)
    assert (NARROW_SCOPE in words(result)) == (scope == "these")


def test_a_general_comparison_has_no_metric_of_a_narrower_scope():
    rows = twins(60, groups=5) + [row(f"s{n}", "secure", group=f"app-{n}") for n in range(60, 63)]
    result = sb.compare(rows, always(rows, "vuln"), right_on(rows, range(63)))
    assert {each.scope for each in result.estimates.values()} == {"general"}
    assert result.verdict == "UNDERPOWERED" and "needs 6 groups" in words(result)


def test_groups_that_are_not_repositories_are_not_called_so():
    rows = twins(40, groups=3)
    said = words(sb.compare(rows, always(rows, "vuln"), right_on(rows, range(30))))
    assert said.startswith("method is better than naive on this data.")
    few = words(sb.compare(rows[:8], always(rows[:8], "vuln"), right_on(rows[:8], range(4))))
    assert "differ on 4 pairs" in few and "fixes" not in few


def test_the_flaws_of_one_fix_count_once():
    assert compared(flaws(fix=lambda n: max(n, 9)), [0], [10]).verdict == "no detectable difference"
    few = compared(flaws(fix=lambda n: n % 5), [0], [33])
    assert (
        few.verdict == "UNDERPOWERED"
        and "needs 6 fixes or more, and these flaws come from 5" in words(few)
    )


def test_fixes_that_share_a_commit_are_one():
    commits = [["a"], ["b"], ["c"], ["b", "a"], None]
    rows = [replace(each, fix_commits=own) for each, own in zip(flaws(5), commits, strict=True)]
    assert row_lines(rows)["fix"].tolist() == ["a", "a", "c", "a", None]


def test_runs_that_vary_are_in_the_interval():
    rows = flaws()
    assert compared(rows, [0], [10, 10]).interval == compared(rows, [0], [10]).interval
    assert compared(rows, [0], [11, 12, 13, 12, 12]).verdict == "better"
    lucky = compared(rows, [0], [30, 0, 0, 30, 0])
    assert lucky.verdict == "UNDERPOWERED" and "more repeats" in words(lucky)
    assert "needs 3 runs or more" in words(compared(rows, [0], [32, 33]))


def test_a_system_that_may_vary_is_run_five_times_and_says_so_first():
    dry = run_systems(file := audit_release(), dry_run=True)
    assert len(dry.runs) == 10 and any("will be run 5 times" in note for note in dry.notes)
    [plan] = release_plans(file).values()
    assert (plan.scope, plan.repeats, plan.replies_vary) == ("these", 5, True)
    with pytest.warns(UserWarning, match="will be run 5 times"):
        release = pin_release(file)
    [pin], found = release.pins.values(), summary(release)
    assert (found["verdict"], found["scope"], facts(pin)["scope"]) == ("better", "these", "these")
    assert found["headline"].startswith("ten is better than none on these repositories (shop)")
    assert "only on this data" in html_table(frames.history(release))
    over_time = over_releases.chart(frames.history(release).assign(against="none"), release)
    for chart in (charts.deltas(frames.deltas(release)), over_time):
        assert "only for this data" in chart.to_json()


def test_one_run_of_such_a_system_gives_no_verdict_and_still_opens():
    with pytest.warns(UserWarning, match="1 run can give no verdict"):
        assert summary(open_release(audit_release("repeats = 1")))["verdict"] == "UNDERPOWERED"
    stored = summary(open_release(audit_release(), call=False))
    assert stored["verdict"] == "UNDERPOWERED" and "needs 3 runs" in stored["headline"]


@pytest.mark.parametrize(
    ("settings", "rows"),
    [("sample = 12", flaws()), ("", flaws(9)), ("", flaws(group=lambda n: f"app-{n % 6}"))],
    ids=["a pilot", "too few flaws", "six groups"],
)
def test_repeats_are_not_paid_for_where_no_verdict_needs_them(settings, rows):
    assert len(run_systems(audit_release(settings, rows), dry_run=True).runs) == 2


def test_a_scanner_is_run_once():
    file = Path(audit_release())
    file.write_text(file.read_text().replace('python = "finders:none"', 'scanner = "echo []"'))
    runs = run_systems(file, dry_run=True).runs
    assert [each["system"] for each in runs] == ["none", *["ten"] * 5]


def test_power_advises_on_flaws_and_repeats():
    once, often = power(flaws()), power(flaws(), repeats=5)
    assert (once.groups_needed, once.repeats_with_units, once.replies_vary) == (None, 1, False)
    assert f"{once.units_needed} flaws from the same groups." in str(once)
    assert often.repeats_with_units > 5 and often.detectable_delta > once.detectable_delta
    assert power(flaws(often.units_needed), repeats=often.repeats_with_units).power >= 0.8
    assert power(flaws(), repeats=2).detectable_delta is None


@pytest.mark.parametrize(
    "world",
    [("1", 5, "Runs and trees vary"), ("2", 3, "Half are bad"), ("5", 5, "1 reply in 5 is bad")],
)
def test_intervals_on_few_repositories_hold(world):
    figures = BENCHMARK["simulate"](world[0], BENCHMARK["WORLDS"][world], 100)
    assert figures["Coverage"] >= 0.93
    assert figures["False verdicts"] <= 0.06 < figures["False verdicts, runs ignored"]


def test_a_run_that_can_fail_on_all_trees_at_once_wins_no_more_often():
    held_out = runpy.run_path(str(ROOT / "benchmarks" / "scope_held_out.py"))
    figures = held_out["simulate"]([40] * 5, held_out["KINDS"]["1 run in 3 fails, 3 runs"], 100)
    assert figures["Coverage"] >= 0.93 and figures["False verdicts"] <= 0.06


def test_no_worse_and_cheaper_is_seldom_false():
    figures = BENCHMARK["simulate_margin"]("12", BENCHMARK["pairings"](5)["Steady models"], 100)
    assert max(figures["False “no worse”"], figures["False “cheaper”"]) <= 0.04
    assert figures["Power"] > 0.3


def with_margin(margin=0.1, right=(range(100), range(2, 100)), costs=(8, 2), label="first"):
    rows = twins(120, groups=12)
    prices = "costs = {{ naive = {}, method = {} }}".format(*costs) if costs else ""
    file = release_file(Path(), rows, *(right_on(rows, each) for each in right), label, prices)
    Path("mine.slice.toml").write_text(
        'format_version = 1\nregistered = 2026-01-01\nprimary_metric = "pair_correct"\n'
        + f"margin = {margin}\n" * (margin is not None)
    )
    return file


def test_a_cheaper_method_within_the_margin_is_said_so_everywhere():
    release = pin_release(with_margin())
    [pin], found = release.pins.values(), summary(release)
    assert (found["verdict"], found["no_worse_and_cheaper"]) == ("UNDERPOWERED", True)
    assert found["headline"].startswith(
        "method is no worse than naive on mine, within the registered margin of 10.0 points, and "
        "cheaper."
    )
    assert "costs 2 against 8, by the release file's `costs`" in found["headline"]
    assert facts(pin)["no_worse_and_cheaper"] and facts(pin)["non_inferiority"]["margin"] == 0.1
    assert summary(pin_release(with_margin()))["pins"] == found["pins"]
    json.dumps(found, allow_nan=False)


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"margin": 0.03}, "allows a greater loss"),
        ({"margin": 0.5, "right": (range(100), range(70))}, "that it is worse"),
        ({"right": ((), ())}, "does not beat chance"),
        ({"costs": None}, "is not known"),
        ({"costs": (2, 8)}, "not clearly lower"),
        ({"costs": (0, 0)}, "not clearly lower"),
    ],
)
def test_the_claim_is_withheld_with_its_reason(given, why):
    found = summary(open_release(with_margin(**given)))
    assert found["no_worse_and_cheaper"] is False and why in found["headline"]


@pytest.mark.parametrize(("earlier", "label"), [(None, "first"), (0.03, "renamed")])
def test_a_margin_that_was_chosen_after_the_result_counts_for_nothing(earlier, label):
    assert not summary(pin_release(with_margin(earlier)))["no_worse_and_cheaper"]
    found = summary(pin_release(with_margin(label=label)))
    assert not found["no_worse_and_cheaper"] and "not registered before" in found["headline"]
    later = with_margin(right=(range(99), range(1, 99)), label="next")
    assert summary(open_release(later))["no_worse_and_cheaper"]


@pytest.mark.parametrize("margin", [10, 0, -0.1])
def test_a_margin_is_a_fraction(margin):
    with pytest.raises(ValueError, match="margin"):
        open_release(with_margin(margin))


def test_a_measured_cost_has_to_be_clearly_lower():
    file = with_margin(costs=None)
    rows = [replace(e, source={e.file: e.ground_truth + e.pair_id}) for e in twins(120, groups=12)]
    write_jsonl(Path("mine.jsonl"), rows)
    Path("priced.py").write_text(
        "import zlib\n"
        "def detect(target, price, salt):\n"
        "    [code] = target.input['files'].values()\n"
        "    cost = price * (0.5 + zlib.crc32((code * salt).encode()) % 100 / 100)\n"
        "    return {'predicted_label': code.partition('p')[0], 'usage': {'cost': cost}}\n"
    )
    for price, holds in ((0.5, True), (0.98, False)):
        file.write_text(
            'label = "first"\nslices = ["mine.jsonl"]\n'
            '[naive]\nname = "naive"\npython = "priced:detect"\n'
            "settings = { price = 1, salt = 1 }\n"
            '[[methods]]\nname = "method"\npython = "priced:detect"\n'
            f"settings = {{ price = {price}, salt = 2 }}\n"
        )
        found = open_release(file).slices["mine"].comparisons["method"]
        test = found.non_inferiority
        assert (found.no_worse_and_cheaper, test.cost_is_stated) == (holds, False)
        assert test.method_cost < test.naive_cost


def test_the_margins_of_secondary_methods_share_a_correction():
    file = with_margin()
    more = '[[methods]]\nname = "{}"\npredictions = "method.jsonl"\n'
    file.write_text(
        file.read_text().replace("8,", "8, b = 2, c = 2,") + "".join(map(more.format, "bc"))
    )
    first, second, _ = (
        e.non_inferiority for e in open_release(file).slices["mine"].comparisons.values()
    )
    assert (first.holm_p, second.holm_p) == (None, pytest.approx(2 * first.p_value))


def test_pins_of_both_formats_open_with_their_scope():
    [old] = (FROZEN / "audit-1" / "baselines").glob("*/*.json")
    before, now = load_baseline(old), load_baseline(FROZEN / "pin-3.json")
    assert [(each.format_version, facts(each)["scope"]) for each in (before, now)] == [
        (2, "general"),
        (3, "these"),
    ]
    assert facts(now)["no_worse_and_cheaper"] is True
    assert delta_vs_baseline(now, replace(now, scorer_version="3"))["pair_correct"] == 0
