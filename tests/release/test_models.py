"""Release files that name several models."""

import json
from dataclasses import replace

import pytest
from made import right_on, shop, sourced, twins, write_jsonl

from sota_bench.formats.history import import_history
from sota_bench.measure.inference import holm
from sota_bench.release import history, open_release, run_systems
from sota_bench.release.measure import regraded
from sota_bench.release.summary import summary
from sota_bench.release.trend import trend
from sota_bench.review import Review, Reviewer, open_reviews
from sota_bench.storage.pins import facts
from sota_bench.workbench import frames, over_releases, overview, rankings

#: How many of 40 pairs each gets right.
RIGHT = {"old/naive": 4, "old/agent": 24, "new/naive": 20, "new/agent": 22, "tool": 10}
SYSTEMS = """
[naive]
name = "naive"
predictions = "{model}/naive.jsonl"
[[methods]]
name = "agent"
predictions = "{model}/agent.jsonl"
"""
TOOL = '[[methods]]\nname = "tool"\npredictions = "tool.jsonl"\n'
BOTH = 'models = ["old", "new"]'


@pytest.fixture
def recorded(tmp_path):
    def write(top=BOTH, systems=SYSTEMS, rows=None):
        write_jsonl(tmp_path / "mine.jsonl", rows := rows or twins(40))
        for name, pairs in RIGHT.items():
            write_jsonl(tmp_path / f"{name}.jsonl", right_on(rows, range(pairs)))
        (file := tmp_path / "release.toml").write_text(f'slices = "mine.jsonl"\n{top}\n{systems}')
        return file

    return write


@pytest.fixture
def called(tmp_path, server):
    def write(top, methods='["sibling-guard"]'):
        write_jsonl(tmp_path / "mine.jsonl", sourced(2))
        provider = f'{{ name = "openai-compatible", base_url = "{server.url}", concurrency = 1 }}'
        (file := tmp_path / "release.toml").write_text(
            f'slices = "mine.jsonl"\nmethods = {methods}\n{top.replace("SERVER", provider)}\n'
        )
        return file

    return write


def test_each_method_is_held_against_its_own_models_plain_call(recorded):
    release = open_release(recorded())
    result = release.slices["mine"]
    assert list(result.systems) == ["old · naive", "old · agent", "new · naive", "new · agent"]
    assert result.naive_of("new · agent") == "new · naive"
    assert rankings.gains(release)[["model", "method", "delta", "verdict"]].values.tolist() == [
        ["old", "agent", pytest.approx(0.5), "better"],
        ["new", "agent", pytest.approx(0.05), "UNDERPOWERED"],
    ]
    shares = release.answers().groupby(["model", "system"])["pair_correct"].mean()
    assert shares["new", "new · naive"] == 0.5 and len(shares) == 4
    assert "new · agent on mine" in set(overview.provenance(release)["what"])
    assert summary(release)["models"]["new"]["slices"]["mine"] == {
        "naive": "new · naive",
        "methods": ["new · agent"],
        "admission": "narrow",
    }


@pytest.mark.parametrize("primary", ['model = "new"', 'method = "new · agent"'])
def test_all_models_share_one_correction(recorded, primary):
    release = open_release(recorded(f"{BOTH}\nprimary = {{ {primary} }}"))
    assert release.primary == ("mine", "new · agent")
    assert summary(release)["naive"] == "new · naive"
    table = release.to_frame().dropna(subset="holm_p")
    assert len(table) == len(release.to_frame()) - 1
    assert list(table["holm_p"]) == holm(list(table["p_value"]))
    marked = {pin.model_label: facts(pin)["is_primary"] for pin in release.pins.values()}
    assert marked == {"old": False, "new": True}


def test_a_models_pin_is_that_of_a_file_for_it_alone(recorded):
    alone = open_release(recorded('label = "old"\nmodel = "old"\ndate = 2026-01-01'))
    listed = open_release(recorded('models = ["old"]\ndate = 2026-01-01'))
    assert list(listed.slices["mine"].systems) == ["naive", "agent"]
    assert listed.pins.keys() == alone.pins.keys()
    assert "models" not in summary(alone)
    both = open_release(recorded('models = [{ name = "old", date = 2026-01-01 }, "new"]'))
    assert next(iter(both.pins)) in alone.pins
    assert [(p.model_label, facts(p)["naive"], facts(p)["method"]) for p in both.pins.values()] == [
        ("old", "naive", "agent"),
        ("new", "naive", "agent"),
    ]


def test_a_delta_moves_from_an_earlier_model_and_not_from_one_listed_earlier(recorded):
    for unordered in (BOTH, 'models = ["old", { name = "new", sequence = 2 }]'):
        assert open_release(recorded(unordered)).movements == []
        assert trend(release := open_release(recorded(unordered))) is None
        assert over_releases.series(frames.history(release), release).empty
    file = recorded('models = [{ name = "new", sequence = 2 }, { name = "old", sequence = 1 }]')
    assert trend(open_release(file)).startswith("Over 2 releases, from old to new, the plain call")
    history.store(release := open_release(file))
    [movement] = release.movements
    assert (movement.method, movement.since) == ("new · agent", "old")
    assert movement.low < movement.moved == pytest.approx(-0.45) and movement.high < 0
    again = open_release(file)
    assert (again.movements, again.pins.keys()) == (release.movements, release.pins.keys())


def test_each_model_continues_the_series_of_earlier_releases(recorded):
    history.store(open_release(recorded('label = "first"\nmodel = "old"\ndate = 2020-01-01')))
    moved = {each.method: (each.since, each.moved) for each in open_release(recorded()).movements}
    assert moved == {"old · agent": ("first", 0), "new · agent": ("first", pytest.approx(-0.45))}


def test_all_models_are_scored_on_the_rows_after_the_latest_cutoff(recorded):
    rows = twins(10, evidence_date="2026-03-01") + twins(30, start=10, evidence_date="2026-09-01")
    models = 'models = ["old", { name = "new", model_cutoff = 2026-06-30 }]'
    for default, cutoff, mark in (
        ("model_cutoff = 2025-12-31", "2025-12-31", None),
        ("", None, "the training cutoff of old is not given"),
    ):
        release = open_release(recorded(f"{models}\n{default}", rows=rows))
        selection = release.slices["mine"].selection
        assert (len(selection.rows), selection.contamination) == (60, mark)
        pinned = [
            (p["model_cutoff"], p["contamination"]) for p in map(facts, release.pins.values())
        ]
        assert pinned == [(cutoff, mark), ("2026-06-30", None)]


def test_a_shared_method_meets_each_plain_call_and_is_ranked_once(recorded):
    top = 'costs = { tool = 0, naive = 1 }\nmodels = ["old", { name = "new", costs.naive = 2 }]'
    release = open_release(recorded(top, SYSTEMS + TOOL))
    gains = rankings.gains(release).query("method == 'tool'")
    assert dict(zip(gains["model"], gains["delta"], strict=True)) == {"old": 0.15, "new": -0.25}
    board = rankings.standings(release).fillna({"model": "", "cost": -1})
    assert board[["system", "model", "cost", "on_frontier"]].values.tolist() == [
        ["old · agent", "old", -1, False],
        ["new · agent", "new", -1, False],
        ["new · naive", "new", 2, True],
        ["tool", "", 0, True],
        ["old · naive", "old", 1, False],
    ]
    assert len(rankings.pairs(release)) == 10
    with pytest.raises(ValueError, match="choose from mine"):
        rankings.pairs(release, "other")


def test_a_shared_reference_stands_once(recorded):
    systems = SYSTEMS.replace("{model}/naive", "old/naive") + TOOL
    release = open_release(recorded(f'label = "all"\n{BOTH}', systems))
    assert list(release.slices["mine"].systems) == ["naive", "old · agent", "tool", "new · agent"]
    assert release.slices["mine"].naive_of("new · agent") == "naive"
    assert [pin.model_label for pin in release.pins.values()] == ["old", "all", "new"]


def test_another_version_of_the_slice_is_graded_for_every_model(recorded):
    release = open_release(recorded())
    rows = [replace(row, excluded_from_scoring=row.pair_id == "p21") for row in twins(40)]
    deltas = [each.primary.delta for each in regraded(release, "mine", rows).comparisons.values()]
    assert deltas == pytest.approx([19 / 39, 1 / 39])


def test_an_audit_is_ranked_and_every_models_unmatched_findings_are_reviewed(tmp_path):
    shop(tmp_path / "shop", ("order", "invoice", "cart", "note"))
    import_history(tmp_path / "shop", "acme/shop", name="mine")
    (review := Review("mine")).decide(Reviewer("ada"), "CVE-2099-1001", "vuln")
    review.apply()
    for model, line in (("old", 12), ("new", 17)):
        for name, at in (("naive", line), ("agent", 2)):
            found = [{"path": "views.py", "line": at, "cwes": ["CWE-639"]}]
            record = {"finding_id": "CVE-2099-1001", "findings": found}
            write_jsonl(tmp_path / model / f"{name}.jsonl", [record])
    (file := tmp_path / "release.toml").write_text(f'slices = "mine"\n{BOTH}\n{SYSTEMS}')
    assert list(rankings.standings(open_release(file))["rank"]) == [1, 1, 3, 3]
    [review] = open_reviews(file, unmatched=True)
    said = [row.realized_outcome for row in review.rows.values()]
    assert sorted(said) == ["Line 12: no message", "Line 17: no message"]


def test_journals_are_shared_with_a_file_for_one_model(called, server):
    run_systems(called('model = "a"\nprovider = SERVER'))
    assert len(server.requests) == 8
    file = called('models = ["a", "b"]\nprovider = SERVER')
    assert [run["waiting"] for run in run_systems(file, dry_run=True).runs] == [0, 0, 4, 4]
    open_release(file)
    assert [each["model"] for each in server.requests[8:]] == ["b"] * 8
    open_release(called('model = "b"\nprovider = SERVER'))
    assert len(server.requests) == 16


def test_each_model_has_its_provider_and_prices_under_one_budget(called, server):
    file = called(
        "prices = { input = 1, output = 0 }\n"
        'models = [{ name = "a", provider = SERVER },'
        '{ name = "b", label = "dear", provider = SERVER, prices = { input = 5, output = 0 } }]'
    )
    planned = [run["input_cost"] for run in run_systems(file, dry_run=True).runs]
    assert planned[2] == pytest.approx(5 * planned[0])
    assert "budget stops" in run_systems(file, budget={"calls": 10}).stopped
    assert len(server.requests) == 10
    costs = open_release(file).slices["mine"].costs
    assert (costs["a · naive"], costs["dear · naive"]) == pytest.approx((0.004, 0.02))


@pytest.mark.parametrize(
    ("name", "asked"),
    [
        ("naive", ["a · naive", "b · naive"]),
        ("b", ["b · naive", "b · sibling-guard"]),
        ("b · naive", ["b · naive"]),
    ],
)
def test_a_system_is_picked_by_its_name_or_its_model(cli, called, server, name, asked):
    done = cli("run", called('models = ["a", "b"]\nprovider = SERVER'), "--system", name, "--json")
    assert [(run["system"], run["answered"]) for run in done.value["runs"]] == [
        (each, 4) for each in asked
    ]
    assert len(server.requests) == 4 * len(asked)


def test_systems_that_use_no_model_run_once_whichever_models_are_listed(called, tmp_path):
    scan = f"""echo '{json.dumps({"findings": []})}'"""
    methods = f"""[
        {{ name = "rules", python = "sota_bench.reference:sibling_guard" }},
        {{ name = "script", command = "echo false", per_model = false }},
        {{ name = "scan", scanner = '''{scan} ''' }},
        {{ name = "llm-scan", scanner = '''{scan} # $SOTA_BENCH_MODEL''' }},
    ]"""
    runs = run_systems(called('models = ["a", "b"]\nprovider = SERVER', methods)).runs
    assert len(runs) == 7
    file = called('models = ["c", "a", "b"]\nprovider = SERVER', methods)
    waiting = [run["system"] for run in run_systems(file, dry_run=True).runs if run["waiting"]]
    assert waiting == ["c · naive", "c · llm-scan"]


@pytest.mark.parametrize(
    ("top", "systems", "message"),
    [
        (f'{BOTH}\nmodel = "old"', SYSTEMS, "`model` or `models`, not both"),
        ('models = "old"', SYSTEMS, "list the models"),
        ("models = []", SYSTEMS, "list the models"),
        ("models = [1, 2]", SYSTEMS, "models.1"),
        ('models = ["old", { nam = "new" }]', SYSTEMS, "models.2.nam: unknown key"),
        ('models = ["old", "Old"]', SYSTEMS, "listed twice"),
        ('models = ["old", "a · b"]', SYSTEMS, "rename 'a · b'"),
        (BOTH, SYSTEMS.replace("{model}", "old"), "no system depends on the model"),
        (f'{BOTH}\nprimary.model = "x"', SYSTEMS, "not among the models"),
        (f'{BOTH}\nprimary.method = "naive"', SYSTEMS, "not among the methods"),
        (f"{BOTH}\ncosts.agnet = 1", SYSTEMS, "`costs` names 'agnet'"),
        (
            'models = [{ name = "a", provider = "openai" }, "b"]',
            'methods = ["sibling-guard"]',
            "b · naive needs a provider",
        ),
        (
            f'{BOTH}\nprovider = "openai"\nbudget.cost = 1\n'
            "prices.old = { input = 1, output = 1 }",
            'methods = ["sibling-guard"]',
            "needs prices for new",
        ),
    ],
)
def test_a_wrong_file_is_refused(recorded, top, systems, message):
    with pytest.raises(ValueError, match=message):
        open_release(recorded(top, systems), call=False)
