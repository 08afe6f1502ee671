"""`validate` on cases, and on a slice's commits."""

import json
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
from made import commit, row, write_jsonl
from scanning import case, case_id, history, write_cases

from sota_bench.storage.git import git

CASE, MANIFEST, GONE = f"cases/{case_id(1)}/case.json", "manifest.json", object()


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    commits = history(folder := tmp_path_factory.mktemp("app"))
    git(folder, "checkout", "--quiet", "--detach", commits["baseline"])
    return folder, commits | {"aside": commit(folder, {"app/db.py": "a\nb\n"})}


@pytest.fixture(autouse=True)
def cases(app, tmp_path):
    write_cases(tmp_path, case(1, app[1]["baseline"], app[1]["head"], fix=app[1]["fix"]))


def change(file, place, value):
    whole = json.loads(Path(file).read_text())
    *parents, key = (int(part) if part.isdecimal() else part for part in place.split("."))
    holder = reduce(getitem, parents, whole)
    holder.pop(key) if value is GONE else holder.__setitem__(key, value)
    Path(file).write_text(json.dumps(whole))


@pytest.mark.parametrize("folder", [[], ["."], ["cases"], ["--output-dir", "."]])
def test_sound_cases_pass(cli, app, folder):
    done = cli("validate", *folder, "--strict", "--repo", f"example/app={app[0]}", "--json")
    assert (done.status, done.value) == (0, {"cases": 1, "problems": [], "unchecked": {}})


def test_the_published_cases_pass_and_their_commits_are_named_as_unchecked(cli, outside_data):
    done = cli("validate", outside_data / "sast-cases", "--strict", "--json")
    assert (done.status, done.value["cases"], sum(done.value["unchecked"].values())) == (0, 61, 61)


@pytest.mark.parametrize(
    ("file", "place", "value", "message"),
    [
        (CASE, "timeline.fixcommit", "a", "timeline.fixcommit: unknown key"),
        (CASE, "verification", GONE, "verification: this key is required"),
        (CASE, "schemaVersion", GONE, "schemaVersion: this key is required"),
        (CASE, "timeline.vulnerableHead", "abc123", "7 or more digits"),
        (CASE, "timeline.introducingCommits", [], "at least 1 item"),
        (CASE, "expectedOutcome.vulnerabilityClass", "other", "one of abuse"),
        (CASE, "verification.checks.0.pass", "yes", "checks.1.pass"),
        (CASE, "id", case_id(2), "give the folder the same name"),
        (MANIFEST, "caseCount", 2, "caseCount is 2"),
        (MANIFEST, "cases", [], "is not listed"),
        (MANIFEST, "cases.0.id", "other", "other is listed but has no case.json"),
        (MANIFEST, "cases.0.severity", "low", "is 'low', but 'high'"),
        (MANIFEST, "cases.0.title", GONE, "cases.1.title: this key is required"),
        (MANIFEST, "repositories", ["a/b"], "those of the cases: example/app"),
    ],
)
def test_a_fault_of_form_names_its_file(cli, file, place, value, message):
    change(file, place, value)
    done = cli("validate", "--json")
    assert done.status == 1
    assert any(message in each and Path(file).name in each for each in done.value["problems"])


def test_strict_needs_the_evidence(cli, app, tmp_path):
    made = case(1, app[1]["baseline"], app[1]["head"])
    content = {"name": "introducing_commit_contains_vulnerable_pattern", "pass": True}
    checks = made["verification"]["checks"]
    checks += [content | {"details": f"see {app[1][side][:8]}"} for side in ("head", "fix")]
    checks[0]["pass"], checks[1]["ancestor"] = False, app[1]["baseline"]
    made["verification"]["confidence"] = "medium"
    write_cases(tmp_path, made)
    Path(MANIFEST).unlink()
    lenient = cli("validate")
    assert lenient.status == 0 and "no manifest.json" in lenient.err
    assert "Give --repo for: example/app (1)" in lenient.out
    problems = cli("validate", "--strict", "--json").value["problems"]
    expected = ["medium", "add the check intro_", "did not pass", "must cite", "manifest.json"]
    assert all(word in problem for word, problem in zip(expected, problems, strict=True))


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("timeline.fixCommit", "a" * 40, "lacks the commit"),
        ("timeline.fixCommit", "aside", "is not an ancestor"),
        ("timeline.fixCommit", "head", "also given as a commit that has the flaw"),
        ("verification.checks.0.ancestor", "fix", "is not an ancestor"),
        ("expectedOutcome.expectedPaths.0", "app", "no expected path is a file"),
    ],
)
def test_a_timeline_must_be_in_the_history(cli, app, place, value, message):
    change(CASE, place, app[1].get(value, value))
    [problem] = cli("validate", "--repo", f"example/app={app[0]}", "--json").value["problems"]
    assert message in problem


@pytest.mark.parametrize(
    ("safe", "fields", "message"),
    [
        ("fix", {}, None),
        ("baseline", {"end_line": 2}, None),
        ("fix", {"end_line": 3}, "v: lines 1 to 3 are not among the 2"),
        ("fix", {"line": 3}, "v: lines 3 to 3"),
        ("baseline", {"file": "app/new.py"}, "has no file app/new.py"),
        ("fix", {"file": "README"}, "README is the same on both sides"),
        ("aside", {}, "is not an ancestor"),
        ("a" * 40, {}, "lacks the commit"),
    ],
)
def test_a_slices_places_must_be_in_the_history(cli, app, safe, fields, message):
    shared = {"pair_id": "p", "file": "app/db.py"} | fields
    rows = [
        row("v", commit_sha=app[1]["head"], **shared),
        row("s", "secure", commit_sha=app[1].get(safe, safe), **shared),
        row("elsewhere", repo="a/b", commit_sha="b" * 40),
    ]
    file = write_jsonl(Path("rows.jsonl"), rows)
    done = cli("validate", file, "--repo", f"example/app={app[0]}", "--json")
    assert (done.status, done.value["unchecked"]) == (int(bool(message)), {"a/b": 1})
    assert [message in each for each in done.value["problems"]] == [True] * bool(message)
