"""`scan` from the command line, and the rule by which findings flag a row."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import psutil
import pytest
from made import FROZEN, row
from scanning import BANDIT, GREP, NOTHING, case, case_id, history, printing, write_cases

from sota_bench.core.records import row_record
from sota_bench.findings import Finding
from sota_bench.formats import read_slice
from sota_bench.formats.case_files import read_cases
from sota_bench.formats.sast_cases import import_sast_cases, vulnerable_row
from sota_bench.loop import fingerprint_dataset
from sota_bench.schema import validate_entry
from sota_bench.storage.repositories import Repositories
from sota_bench.systems.scanner import Scanner
from sota_bench.tasks.scan import scan
from sota_bench.tasks.verdict.matching import row_prediction

EVERYTHING = printing(*({"path": f"app/{n}.py", "cweIds": ["CWE-89"]} for n in ("db", "new")))


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return (folder := tmp_path_factory.mktemp("app")), history(folder)


@pytest.fixture(autouse=True)
def cases(app, tmp_path, monkeypatch):
    """Paired with its baseline, paired with its fix, and with no pair since its file is new."""
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("SOTA_BENCH_CACHE", str(tmp_path / "cache"))
    baseline, head, fix = app[1].values()
    write_cases(
        tmp_path,
        case(1, baseline, head),
        case(2, baseline, head, ["README", "app/new.py"], fix),
        case(3, baseline, head, ["app/new.py"]),
    )


@pytest.fixture
def run(cli, app):
    def scanned(command, *options):
        done = cli("scan", "--repo", f"EXAMPLE/app={app[0]}", "--scanner-cmd", command, *options)
        done.results = done.status or json.loads(Path("results.json").read_text())
        return done

    return scanned


def column(done, key):
    return [each[key] for each in done.results["results"]]


def test_real_bandit_finds_the_flaw_and_clears_the_safe_side(run):
    done = run(BANDIT, "--jobs", 2)
    assert column(done, "detected") == [True] * 3
    assert column(done, "pairCorrect") == [True, True, None]
    assert column(done, "severityMatch") == [False] * 3
    assert column(done, "scannerExitCode") == [1] * 3
    assert column(done, "matchedPaths") == [["app/db.py"], ["app/new.py"], ["app/new.py"]]
    assert f"{case_id(1)} sqlinjection high DETECTED Y Y - 2 clear" in " ".join(done.out.split())
    assert "Detected: 3/3 (100.0%)" in done.out


def test_results_keep_every_key_and_value_of_the_frozen_sample(run):
    def kept(old, new):
        if isinstance(old, dict):
            varies = ("runAt", "elapsed", "journal", "commit")
            return all(key in new and (key in varies or kept(old[key], new[key])) for key in old)
        return (
            all(map(kept, old, new)) and len(old) == len(new) if type(old) is list else old == new
        )

    done = run(GREP, "--baseline-cmd", "true", "--json")
    assert done.value == done.results
    assert kept(json.loads((FROZEN / "scan-1" / "results.json").read_text()), done.results)
    assert [each.id for each in read_cases(FROZEN / "scan-1")] == [case_id(2)]


def test_short_paths_are_resolved_and_a_zero_is_explained(run):
    short = run(GREP.replace("| sed", "| cut -d/ -f3 | sed"))
    assert (column(short, "pairCorrect"), short.results["explanation"]) == ([True, True, None], [])
    done = run(printing({"path": "gone.py"}, {"path": "app/db.py", "cweIds": [79]}))
    zero, cwe, paths = done.results["explanation"]
    assert "None of its findings (6)" in zero and "missed 1 of 3" in cwe and "another class" in cwe
    assert "not in the tree: 3." in paths and paths in done.out and "'gone.py'" in done.err


def test_flagging_everything_gains_nothing(run):
    done = run(EVERYTHING)
    ours, floor = done.results["metrics"], done.results["flagAll"]
    assert (done.results["detectionRate"], ours["fp"], ours["pair_correct"]) == (1, 2, 0)
    assert all(ours[key] == floor[key] for key in ("recall", "fp", "pair_correct", "youden_j"))
    assert "no better than flag-all" in done.out


def test_flagging_every_changed_file_gains_nothing(run):
    changed = "git diff --name-only $BENCHMARK_BASELINE_COMMIT"
    as_json = """sed 's/.*/{"path": "&", "cweIds": ["CWE-89"]}/' | paste -sd,"""
    command = f"""printf '{{"findings": [%s]}}' "$({changed} | {as_json})" """
    done = run(command, "--baseline-cmd", "true")
    assert (done.results["detected"], column(done, "pairCorrect")) == (3, [False, False, None])


def test_nothing_matches_off_the_expected_paths(run):
    vendored = {"path": "vendor/x/app/db.py", "severity": "critical", "cweIds": ["CWE-89"]}
    first = run(printing(vendored)).results["results"][0]
    assert not any(first[key] for key in ("detected", "pathMatch", "classMatch", "severityMatch"))


def test_the_scanner_is_told_neither_case_nor_side(run, app, tmp_path):
    run(f"env | sort > {tmp_path}/$BENCHMARK_VULNERABLE_HEAD; {NOTHING}")
    told = {
        (tmp_path / sha).read_text().replace(sha, "").count("\n"): [
            line.replace(sha, "SHA")
            for line in (tmp_path / sha).read_text().splitlines()
            if "BENCHMARK" in line or "GHSA" in line or any(c in line for c in app[1].values())
        ]
        for sha in app[1].values()
    }
    names = ["PHASE=scan", "REPOSITORY=example/app", "VULNERABLE_HEAD=SHA"]
    assert list(told.values()) == [[f"BENCHMARK_{name}" for name in names]]


def test_each_tree_is_scanned_once_until_the_scanner_changes(run, tmp_path):
    script, rules, calls = tmp_path / "my scanner.sh", tmp_path / "rules", tmp_path / "calls"
    script.write_text(f"echo >> {calls}; {NOTHING}")
    rules.mkdir(), (rules / "a").write_text("1")

    def scans(*options):
        calls.write_text("")
        assert run(f"sh '{script}'", "--watch", rules, *options).status == 0
        return len(calls.read_text())

    assert [scans("--filter", case_id(1)), scans(), scans("--jobs", 2)] == [2, 1, 0]
    assert [scans("--fresh"), scans(), scans("--timeout", 9)] == [3, 0, 3]
    for file in (script, rules / "a"):
        file.write_text(file.read_text() + "\n")
        assert scans() == 3


def test_a_cwe_map_regrades_without_scanning(run):
    command = printing({"path": "app/db.py", "ruleId": "sql"})
    assert "NO CWE" in run(command).err
    Path("map.csv").write_text("rule,cwe\nsql,CWE-89\n")
    done = run(command, "--cwe-map", "map.csv")
    assert (done.results["detected"], done.results["scansReused"], done.err) == (1, 3, "")


def test_errors_count_as_wrong_and_apart_and_are_tried_again(run, tmp_path):
    command = f"test -d {tmp_path}/well || grep -q % app/db.py || exit 3; {GREP}"
    done = run(command)
    assert (done.results["errors"], done.results["metrics"]["fp"]) == (2, 2)
    assert column(done, "pairCorrect") == [False, False, None]
    assert column(done, "safeSide")[0]["scannerExitCode"] == 3
    assert "safe side: the scanner: exit status 3" in done.out
    Path("well").mkdir()
    assert column(run(command), "pairCorrect") == [True, True, None]


@pytest.mark.parametrize(
    ("command", "options", "exit_code", "baseline"),
    [
        ("sleep 60", ["--timeout", 0.1], -1, None),
        ("echo banner", ["--baseline-cmd", "true"], 0, "ok"),
        (GREP, ["--format", "sarif"], 0, None),
        (GREP, ["--baseline-cmd", "exit 4"], None, "fail"),
        (GREP, ["--baseline-cmd", "sleep 60", "--baseline-timeout", 0.1], None, "fail"),
    ],
)
def test_a_failed_scan_is_a_row_of_a_finished_run(run, command, options, exit_code, baseline):
    done = run(command, "--filter", case_id(3), *options)
    [only] = done.results["results"]
    assert (only["scannerExitCode"], only.get("baselineStatus")) == (exit_code, baseline)
    assert only["error"] and done.results["detectionRate"] == 0 and "Errors:   1" in done.out


def test_hashes_may_be_abbreviated_or_in_capitals(run, cli, app, tmp_path):
    baseline, head, _ = app[1].values()
    write_cases(
        tmp_path, case(1, baseline[:7], head[:12].upper()), case(2, baseline, head, fix=head[:9])
    )
    assert column(run(GREP), "pairCorrect") == [True, None, None]
    assert "fixCommit is also given" in cli("validate", "cases").out


def test_a_commit_that_the_clone_lacks_fails_its_case_alone(run, app, tmp_path):
    write_cases(tmp_path, case(1, app[1]["baseline"], "a" * 40))
    done = run(GREP)
    assert column(done, "detected") == [False, True, True]
    assert "lacks the commit" in column(done, "error")[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--scanner-cmd", "no-such-scanner"], "cannot be started"),
        (["--filter", "GHSA-none"], "no case named GHSA-none"),
        (["--cases-dir", "nowhere"], "found no <id>/case.json in nowhere"),
        (["--timeout", "nan"], "seconds above 0"),
        (["--jobs", "0"], "1 or more"),
        (["--output", "cases"], "not a regular file"),
        (["--watch", "rules/*"], "matches no file"),
        (["--openclaw-repo", "nowhere"], "openclaw/openclaw=nowhere names no git repository"),
    ],
)
def test_a_bad_set_up_exits_1(run, options, message):
    done = run(NOTHING, *options)
    assert (done.status, Path("results.json").exists()) == (1, False) and message in done.err


def test_a_missing_clone_is_fetched(cli, app, monkeypatch):
    assert "--repo example/app=PATH" in cli("scan", "--scanner-cmd", GREP).err
    monkeypatch.setattr("sota_bench.storage.repositories._address", lambda _: app[0].as_uri())
    done = cli("scan", "--scanner-cmd", GREP, "--cases-dir", ".", "--json")
    assert done.value["metrics"]["pair_correct"] == 1


@pytest.mark.slow
def test_an_interrupt_keeps_finished_scans_and_leaves_nothing(run, app, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    (scratch := tmp_path / "scratch").mkdir()
    hang = f"test -e app/new.py || test ! -p {pipe} || {{ sleep 60 & echo $! > {pipe}; wait; }}"
    command = f"{hang}; {GREP}"
    options = ["--repo", f"example/app={app[0]}", "--scanner-cmd", command]
    with subprocess.Popen(
        [sys.executable, "-m", "sota_bench", "scan", *options],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        child = psutil.Process(int(pipe.read_text()))
        process.send_signal(signal.SIGINT)
        assert any(b"Interrupt again" in line for line in process.stderr)
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert b"interrupted" in process.communicate()[1]
    assert process.returncode == 1 and not list(scratch.iterdir())
    assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE
    pipe.unlink()
    assert run(command).results["scansReused"] == 1


def test_a_process_pool_and_the_imported_slice_give_the_same_outcomes(run, cli, app):
    local, clones = run(GREP).results, Repositories({"example/app": app[0]})
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        scanner = Scanner(GREP, repositories=clones)
        pooled = scan(scanner, read_cases("cases"), Path("pooled.json"), executor=pool, fresh=True)
    assert (pooled["scansReused"], pooled["metrics"]) == (0, local["metrics"])
    assert import_sast_cases("cases", repositories=clones) == read_slice("sast-cases")
    scored = cli("score", "sast-cases", local["predictions"], "--json").value
    assert local["metrics"].items() <= scored.items()
    naive = run(EVERYTHING, "--output", "all.json")
    compared = cli("compare", "sast-cases", "all.predictions.jsonl", local["predictions"], "--json")
    assert (naive.status, compared.value["delta"]["pair_correct"]) == (0, 1)
    assert cli("validate", "sast-cases", "--repo", f"example/app={app[0]}").status == 0


def test_an_import_without_source_says_that_it_has_no_twins():
    with pytest.warns(UserWarning, match="Cases of example/app have no safe side"):
        assert [each.ground_truth for each in import_sast_cases("cases")] == ["vuln"] * 3


SOURCE = {"a.py": "x = 1\n@route\ndef f():\n    pass\n\ndef g():\n    pass\n"}
IN_CLASS = {"line": 0, "other_files": ["b.py"], "family": "sandboxescape", "cwe": ["CWE-367"]}


@pytest.mark.parametrize("truth", ["vuln", "secure"])
@pytest.mark.parametrize(
    ("fields", "hits", "misses"),
    [
        ({"line": 3, "source": SOURCE}, [2, 3, 4], [1, 5, 6, None]),
        ({"line": 3, "end_line": 6, "source": SOURCE}, [3, 6], [2, 7]),
        ({"line": 20}, [10, 30], [9, 31]),
        ({"line": 20, "source": {"a.py": "func ("}}, [10, 30], [9, 31]),
        ({"line": 0}, [None, 99, ("a.py", 1, "CWE-863")], [("x/a.py", 1, "CWE-862")]),
        ({"line": 0}, [("a.py", 1, "CWE-285")], [("a.py", 1, "CWE-89"), ("a.py", 1, None)]),
        ({"line": 0, "cwe": []}, [("a.py", 1, None)], [("b.py", 1, None)]),
        (IN_CLASS, [("b.py", 1, "CWE-693"), ("a.py", 1, "CWE-367")], [("a.py", 1, "CWE-362")]),
        (IN_CLASS | {"cwe": []}, [("a.py", 1, "CWE-22")], [1, ("c.py", 1, "CWE-22")]),
        (IN_CLASS | {"file": "", "other_files": []}, [("c.py", 1, "CWE-22")], [1]),
    ],
)
def test_a_finding_flags_a_row_at_its_place_and_of_its_class(truth, fields, hits, misses):
    def label(place):
        path, line, cwe = place if isinstance(place, tuple) else ("a.py", place, "CWE-862")
        finding = Finding(path, line, cwes=(cwe,) if cwe else ())
        return row_prediction(row("a", truth, **fields), [finding]).predicted_label

    assert list(map(label, hits + misses)) == ["vuln"] * len(hits) + ["secure"] * len(misses)


def test_severity_is_the_highest_of_the_matches_and_the_files_findings_are_passed_on():
    found = [
        Finding(path, line, "", ("CWE-862",), band)
        for path, line, band in [
            *(("a.py", 1, band) for band in ("low", "high", None, "medium")),
            ("a.py", 99, "critical"),
            ("b.py", 1, "critical"),
        ]
    ]
    answer = row_prediction(row("a"), found)
    assert (answer.predicted_cvss_band, answer.findings) == ("high", tuple(found[:-1]))
    assert row_prediction(row("a", line=0), found).findings is None


def test_other_files_may_be_on_some_rows_only(tmp_path):
    rows = [row("a", other_files=["b.py"]), row("b")]
    (file := tmp_path / "a.jsonl").write_text("\n".join(json.dumps(row_record(r)) for r in rows))
    assert read_slice(file) == rows
    assert fingerprint_dataset(rows) != fingerprint_dataset([row("a", other_files=[]), row("b")])
    with pytest.raises(ValueError, match="other_files must be a list of texts"):
        validate_entry(row_record(rows[0]) | {"other_files": [1]})


def test_every_published_case_is_detected_by_each_cwe_of_its_advisory(outside_data):
    rows = list(map(vulnerable_row, read_cases(outside_data / "sast-cases")))
    answers = [row_prediction(r, [Finding(r.file, cwes=(cwe,))]) for r in rows for cwe in r.cwe]
    assert (len(rows), {each.predicted_label for each in answers}) == (61, {"vuln"})
