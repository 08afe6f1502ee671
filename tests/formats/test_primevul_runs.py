"""The expected figures are derived from ZeroPath's published runs (ZeroPathAI/opus-benchmark)."""

import json
from statistics import median

import pytest
from made import ROOT

from sota_bench import load_slice
from sota_bench.formats import read_predictions
from sota_bench.formats.primevul_runs import import_primevul_runs
from sota_bench.loop import fingerprint_dataset
from sota_bench.release import open_release
from sota_bench.release.sentences import caveats, headline, other_losses, secondary
from sota_bench.scorer import score

KEYS = ("pair_correct", "pair_correct_rigorous", "pair_correct_flexible", "cve_recall", "recall")
# Percent over all pairs; over answered pairs; pairs right in all runs and in any.
EXPECTED = {
    "no-justification": ([13.6, 8.7, 13.3, 27.1, 63.4], [13.6, 8.7, 13.3, 27.2, 63.4], 44, 78),
    "limited-justification": ([19.3, 14.5, 17.2, 25.1, 52.2],) * 2 + (66, 105),
    "extensive-justification": (
        [20, 15.4, 17, 27.6, 53.6],
        [20.3, 15.8, 17.4, 28.2, 54.3],
        63,
        117,
    ),
    "verification-agent": ([23.2, 16.1, 18.2, 28.5, 56.8], [23.3, 16.2, 18.2, 28.6, 57.2], 49, 175),
}


@pytest.fixture(scope="module")
def release(outside_data, tmp_path_factory):
    workspace = tmp_path_factory.mktemp("primevul")
    import_primevul_runs(outside_data / "primevul-runs", workspace)
    return open_release(workspace / "primevul-runs.toml")


def test_the_import_gives_the_medians_over_all_pairs(cli, outside_data):
    for _ in range(2):
        found = cli("import", "primevul-runs", outside_data / "primevul-runs", "--json").value
    for name, (expected, *_) in EXPECTED.items():
        assert [round(100 * found["systems"][name][key], 1) for key in KEYS] == expected


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.slow
def test_answered_pairs_and_repeats(release, name):
    _, expected, in_all, in_any = EXPECTED[name]
    result = release.slices["primevul-runs"]
    rows, system = {row.finding_id: row for row in result.selection.rows}, result.systems[name]
    runs = [score([rows[a.finding_id] for a in run], run).to_dict() for run in system.runs]
    assert [round(100 * median(run[key] for run in runs), 1) for key in KEYS] == expected
    assert (system.scores.all_runs[KEYS[0]], system.scores.any_run[KEYS[0]]) == (in_all, in_any)


@pytest.mark.parametrize(
    ("metric", "method_only", "naive_only", "p"),
    [
        ("pair_correct", 55, 20, 6.495e-05),
        ("recall", 41, 76, 0.001557),
        ("cve_recall", 34, 26, 0.3663),
    ],
)
def test_mcnemar_on_the_first_run(release, metric, method_only, naive_only, p):
    comparison = release.slices["primevul-runs"].comparisons["verification-agent"]
    test = comparison.estimates[metric].mcnemar[0]
    assert (test.c, test.b, test.p_value) == (method_only, naive_only, pytest.approx(p, rel=1e-3))


def test_the_report_tells_the_win_the_loss_and_the_draw(release):
    assert headline(release).startswith("verification-agent is better than no-justification")
    assert "may be worse on recall, with a difference of -7.0" in headline(release)
    assert [line.split()[0] for line in other_losses(release) if "worse on Recall" in line] == [
        "extensive-justification",
        "limited-justification",
    ]
    assert any(line.startswith("CVE recall (model-judged): no det") for line in secondary(release))


def test_the_committed_pins_are_these_results(release):
    assert len(release.pins) == 3
    assert all((ROOT / "baselines" / name).is_file() for name in release.pins)
    assert not any("this is result" in each for each in caveats(release))  # only the scorer is new


def write_run(folder, strategy, diffed, judged):
    (run := folder / strategy / "runs" / "1").mkdir(parents=True, exist_ok=True)
    (run / "diffed.json").write_text(json.dumps(diffed))
    (run / "judged.json").write_text(json.dumps(judged))


def pair(name):
    same = {"commit_id": "c", "project": "p", "benign_sha256": "fixed", "benign_only": []}
    counts = {"num_vuln_findings": 1, "num_benign_findings": 0}
    return same | counts | {"vuln_sha256": name, "vuln_only": [{"cwes": []}]}


def test_pairs_of_one_commit_keep_their_own_verdicts(tmp_path):
    write_run(tmp_path, "plain", [pair("a"), pair("b")], [{"vuln_sha256": "a", "num_correct": 1}])
    found = import_primevul_runs(tmp_path)["plain"].median
    assert (found["pair_correct"], found["cve_recall"]) == (1, 0.5)


def test_a_broken_or_different_study_changes_nothing(tmp_path):
    write_run(tmp_path, "plain", [pair("a"), {"project": "p"}], [])
    with pytest.raises(ValueError, match=r"item 2: vuln_sha256.*diffed\.json"):
        import_primevul_runs(tmp_path)
    assert not (tmp_path / "datasets").exists()
    write_run(tmp_path, "plain", [pair("a")], [])
    import_primevul_runs(tmp_path)
    write_run(tmp_path, "plain", [pair("b")], [])
    with pytest.raises(ValueError, match="another import"):
        import_primevul_runs(tmp_path)


def test_the_cve_the_file_and_the_findings_are_kept_and_added_to_an_older_import(tmp_path):
    write_run(tmp_path, "plain", [pair("a")], [])
    import_primevul_runs(tmp_path)
    before = fingerprint_dataset(load_slice("primevul-runs"))
    finding = {"undesired_operation": {"cwes": ["CWE-476"], "description": "A null pointer."}}
    judged = {"vuln_sha256": "a", "num_correct": 0, "cve": "CVE-2020-1", "file_name": "a.c"}
    judged["judgments"] = [{"finding": finding, "verdict": "incorrect"}]
    write_run(tmp_path, "plain", [pair("a") | {"vuln_only": [finding]}], [judged])
    import_primevul_runs(tmp_path)
    rows = load_slice("primevul-runs")
    assert fingerprint_dataset(rows) == before
    assert rows[1].extra == {"cve": "CVE-2020-1", "file_name": "a.c"}
    assert [each.reply for each in read_predictions("runs/primevul-runs/plain", rows)] == [
        "CWE-476 (only in this twin; model-judged not the CVE)\nA null pointer.",
        "No findings.",
    ]
