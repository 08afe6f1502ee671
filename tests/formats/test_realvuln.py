import json
from dataclasses import replace
from pathlib import Path

import pytest
from made import ROOT

import sota_bench as sb
from sota_bench.formats.realvuln import import_realvuln
from sota_bench.release import open_release
from sota_bench.workbench import frames, over_releases, rankings

PUBLISHED = {
    "claude-haiku-4-5-v1": (23, 165, 181, 511, 27.0, 25.7),
    "claude-haiku-4-5-agentic-v1": (24, 238, 80, 438, 39.4, 37.2),
    "claude-opus-4-6-agentic-v1": (19, 309, 82, 368, 49.9, 47.7),
    "claude-opus-4-7-agentic-v1": (25, 317, 128, 359, 50.3, 48.6),
    "semgrep": (25, 118, 457, 558, 18.0, 17.7),
}


@pytest.fixture(scope="module")
def releases(outside_data, tmp_path_factory):
    import_realvuln(outside_data / "realvuln", folder := tmp_path_factory.mktemp("realvuln"))
    return {file.stem: open_release(file) for file in folder.glob("realvuln-*.toml")}


@pytest.mark.slow
def test_the_published_values(cli, outside_data):
    found = cli("import", "realvuln", outside_data / "realvuln", "--json").value["systems"]
    for name, expected in PUBLISHED.items():
        counts = [found[name][key] for key in ("repos", "tp", "fp", "fn")]
        assert (*counts, *(round(100 * found[name][key], 1) for key in ("f2", "f3"))) == expected


@pytest.mark.slow
def test_the_committed_pins_are_these_results(releases):
    names = [name for release in releases.values() for name in release.pins]
    assert len(names) == 10
    assert all((ROOT / "baselines" / name).is_file() for name in names)


def test_the_history_keeps_fixed_references_apart_and_shows_a_sign_that_flips(releases):
    pins = {name: pin for each in releases.values() for name, pin in each.pins.items()}
    history = frames.history(release := replace(releases["realvuln-glm-5"], history=pins))
    assert history["date"].isna().all()
    assert all("RealVuln" in credit for credit in history["credit"])
    [flipped] = history[history["marks"].str.contains("sign depends")].itertuples()
    assert flipped.answered_only < -0.07 < 0 < flipped.delta
    assert set(over_releases.series(history, release)["against"]) == {"semgrep"}


@pytest.mark.slow
def test_one_release_ranks_every_system_with_its_cost(releases):
    release = open_release(releases["realvuln-glm-5"].workspace / "realvuln.toml")
    board = rankings.standings(release)
    assert (len(board), board["cost"].count(), release.movements) == (17, 14, [])
    ends = board.iloc[[0, -1]][["system", "rank", "rank_low", "rank_high"]]
    assert ends.values.tolist() == [["kolega-v0.0.1", 1, 1, 11], ["sonarqube", 17, 14, 17]]
    assert rankings.pairs(release)["differs"].sum() == 56
    # The published rule rounds each app's mean counts.
    haiku = board.set_index("system").loc["claude-haiku-4-5-v1", "value"]
    assert 100 * haiku == pytest.approx(PUBLISHED["claude-haiku-4-5-v1"][4], abs=0.5)
    frontier = board.query("on_frontier")
    assert dict(zip(frontier["model"], frontier["cost"], strict=True)) == {
        "gpt-5.5": 22.89,
        "glm-5.1": 4.12,
        "deepseek-v4-flash": 0.32,
    }


def write(name, value):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(json.dumps(value))


def label(name, is_vulnerable, line):
    place = {"file": "a.py", "location": {"start_line": line, "end_line": line}}
    return {"id": name, "is_vulnerable": is_vulnerable, "acceptable_cwes": ["CWE-89"], **place}


def result(line, *cwes):
    return {"path": "a.py", "start": {"line": line}, "extra": {"metadata": {"cwe": list(cwes)}}}


@pytest.mark.parametrize(
    ("results", "counts"),
    [
        ([result(60, "CWE-89")], (1, 0, 0)),
        ([result(61, "CWE-89")], (0, 1, 1)),
        ([result(None, "CWE-89")], (1, 0, 0)),
        ([result(50, "CWE-89", "CWE-89")], (1, 1, 0)),
        ([result(50, "CWE-79: like CWE-89")], (0, 1, 1)),
        ([result(50)], (0, 0, 1)),
    ],
)
def test_each_listed_cwe_claims_one_row_and_flaws_come_first(results, counts):
    rows = [label("trap", False, 45), label("flaw", True, 50)]
    write("study/ground-truth/app/ground-truth.json", {"findings": rows})
    write("study/scan-results/app/tool/run-1.json", {"results": results})
    found = import_realvuln("study")["tool"]
    assert (found["tp"], found["fp"], found["fn"]) == counts


def test_an_unreadable_scan_misses_everything_and_is_named():
    write("study/ground-truth/app/ground-truth.json", {"findings": [label("flaw", True, 1)]})
    write("study/scan-results/app/tool/run-1.json", {"error": "quota"})
    with pytest.warns(UserWarning, match=r"failed scan.*run-1\.json"):
        found = import_realvuln("study")["tool"]
    assert (found["repos"], found["fn"]) == (0, 1)


def counts_of(labels, *scans, version=None, **app):
    write("study/ground-truth/app/ground-truth.json", {"findings": labels} | app)
    for number, results in enumerate(scans, 1):
        write(f"study/scan-results/app/semgrep/run-{number}.json", {"results": results})
    if version:
        write("study/benchmark-manifest.json", {"benchmark_version": version})
    found = import_realvuln("study")["semgrep"]
    return found["tp"], found["fp"], found["fn"]


ELSEWHERE = {"acceptable_locations": [{"file": "./b.py", "start_line": 7, "end_line": 9}]}
UNSETTLED = label("unsettled", True, 200) | {"scoring": "non_scoring"}


@pytest.mark.filterwarnings("ignore:.*no row is secure")
@pytest.mark.parametrize("version", ["3.0.0", "4.0.0"])
def test_another_location_counts_and_a_non_scoring_row_does_not(version):
    labels = [label("flaw", True, 50) | ELSEWHERE, UNSETTLED]
    results = [result(19, "CWE-89") | {"path": "/b.py"}, result(205, "CWE-79", "CWE-89")]
    assert counts_of(labels, results, version=version) == (1, 0, 0)
    rows = sb.load_slice("realvuln")
    assert (rows[0].places, rows[1].ground_truth) == (["a.py:50-50", "b.py:7-9"], "undecidable")
    assert sb.score(rows, "runs/realvuln/semgrep.jsonl").to_dict()["f2"] == 1


def test_a_finding_with_no_line_is_not_excused_by_a_non_scoring_row():
    results = [result(None, "CWE-79"), result(211, "CWE-79")]
    assert counts_of([label("flaw", True, 50), UNSETTLED], results) == (0, 2, 1)


@pytest.mark.parametrize(
    ("named", "counts"),
    [
        ({}, (1, 1, 1)),
        ({"version": "3.1.2"}, (1, 1, 1)),
        ({"version": "4.0.0"}, (2, 0, 0)),
        ({"version": "10.0.0", "benchmark_version": "3.0.0"}, (2, 0, 0)),
        ({"benchmark_version": "4.0.0"}, (2, 0, 0)),
    ],
)
def test_the_version_that_the_data_names_chooses_the_matcher(named, counts):
    labels = [label("first", True, 50), label("second", True, 65)]
    assert counts_of(labels, [result(58, "CWE-89"), result(45, "CWE-89")], **named) == counts


@pytest.mark.parametrize(("lines", "counts"), [((55, 42), (1, 1, 0)), ((58, 45), (1, 0, 0))])
def test_the_best_assignment_takes_the_nearest_finding(lines, counts):
    labels = [label("flaw", True, 50), UNSETTLED | {"location": {"start_line": 64}}]
    assert counts_of(labels, [result(n, "CWE-89") for n in lines], version="4.0.0") == counts


@pytest.mark.parametrize(("version", "counts"), [("3.1.2", (2, 0, 2)), ("4.0.0", (2, 0, 1))])
def test_each_version_rounds_the_mean_of_the_scans_in_its_own_way(version, counts):
    labels = [label(str(line), True, line) for line in (20, 50, 80)]
    found = [result(20, "CWE-89"), result(50, "CWE-89")]
    assert counts_of(labels, found[:1], found, version=version) == counts


@pytest.mark.parametrize(("version", "counts"), [("3.1.1", (0, 1, 1)), ("3.1.2", (1, 0, 0))])
def test_later_versions_drop_the_checkouts_folder_from_semgreps_paths(version, counts):
    results = [result(50, "CWE-89") | {"path": "repos/app/a.py"}]
    assert counts_of([label("flaw", True, 50)], results, version=version) == counts


def test_nulls_and_results_with_no_path_are_passed_over():
    labels = [label("flaw", True, 50) | {"location": None, "acceptable_locations": None}]
    found = result(50, "CWE-89")
    results = [None, found | {"start": None}, found | {"path": None}, found | {"extra": None}]
    assert counts_of(labels, results) == (1, 0, 0)


def test_an_unknown_way_of_scoring_is_refused():
    with pytest.raises(ValueError, match=r"findings\.1\.scoring: .*'scored' or 'non_scoring'"):
        counts_of([UNSETTLED | {"scoring": "nonscoring"}], [])
