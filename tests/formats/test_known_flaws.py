"""A table of known flaws as the key of an audit."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from made import ROOT, commit, handlers, write_jsonl

import sota_bench as sb
from sota_bench.storage.repositories import remember_clone

HEADER = "ID,Repository,Commit,File,Lines,CWE,Title\n"
FLAW = {"id": "a", "repo": "acme/shop", "commit": "3F2A9C1", "file": "a.py", "lines": "4-6"}


@pytest.fixture
def pentest():
    sha = commit(Path("shop"), {"views.py": handlers("order", "invoice", "cart")})
    remember_clone(Path(), "acme/shop", Path("shop"))
    Path("datasets").mkdir()
    Path("datasets/pentest.csv").write_text(
        f'{HEADER}PT-1,acme/shop,{sha[:7]},views.py,"1-3, 12",CWE-639,Any order\n'
        f"PT-2,acme/shop,{sha[:7]},views.py,6-8,CWE-639,Any invoice\n"
    )
    found = {"path": "views.py", "line": 2, "cwe": 639}
    Path("vendor.json").write_text(json.dumps({"findings": [found]}))
    return "datasets/pentest.csv"


def test_it_is_scored_registered_and_run_in_a_release(cli, pentest):
    assert cli("score", pentest, "vendor.json", "--json").value["recall"] == 0.5
    assert cli("register", pentest).status == 0
    assert cli("validate", "pentest", "--repo", "acme/shop=shop", "--json").value["problems"] == []
    Path("r.toml").write_text(
        'label = "r"\nslices = ["pentest"]\nfixed_reference = true\n'
        """naive = { name = "run", scanner = "echo '{\\"findings\\": []}'" }\n"""
        'methods = [{ name = "file", predictions = "vendor.json" }]'
    )
    assert "50.0% of 2 flaws, against 0.0%" in cli("release", "r.toml", "--no-report").out
    assert "no fixed_commit" in cli("score", "pentest:paired", "vendor.json").err


@pytest.mark.parametrize("decisions", [{"PT-2": "oos"}, {"PT-1": "wontfix", "PT-2": "oos"}])
def test_it_is_reviewed_and_the_corrected_copy_is_still_an_audit(cli, pentest, decisions):
    assert cli("review", pentest, "--export", "sheet.csv").status == 0
    sheet = pd.read_csv("sheet.csv", dtype=str)
    assert "def show_invoice" in sheet["code"][sheet["finding_id"] == "PT-2"].item()
    sheet.assign(decision=sheet["finding_id"].map(decisions)).to_csv("sheet.csv", index=False)
    assert cli("review", pentest, "--import", "sheet.csv").status == 0
    done = cli("review", pentest, "--apply")
    assert done.status == 0, done.err
    rows = sb.load_slice("datasets/pentest.reviewed.csv")
    assert rows.task.name == "audit"
    assert {row.finding_id: row.ground_truth for row in rows} == {"PT-1": "vuln"} | decisions


def test_two_spellings_of_a_repository_or_a_hash_are_one_tree():
    other = {"id": "b", "repo": "https://github.com/Acme/shop.git", "commit": "3f2a9c1e55"}
    rows = sb.load_slice(pd.DataFrame([FLAW, FLAW | other]))
    assert {(row.repo, row.commit_sha) for row in rows} == {("acme/shop", "3f2a9c1")}


@pytest.mark.parametrize(
    ("cells", "cwes"),
    [
        ({"cwe": 89}, ["CWE-89"]),
        ({"CWE ID": "79, 80"}, ["CWE-79", "CWE-80"]),
        ({"cwe": "CWE-327: MD 5"}, ["CWE-327"]),
        ({"cwes": ["CWE-79", 80]}, ["CWE-79", "CWE-80"]),
        ({"cwe": "n/a"}, []),
    ],
)
def test_cwes_are_read_as_people_write_them(cells, cwes):
    assert sb.load_slice(pd.DataFrame([FLAW | cells]))[0].cwe == cwes


def test_a_table_that_is_nearly_one_of_known_flaws_gets_advice_that_works():
    table = pd.DataFrame([FLAW | {"source": "pentest"}])
    with pytest.raises(ValueError, match="If this is one, add --column source=extra"):
        sb.load_slice(table)
    assert sb.load_slice(table, columns={"source": "extra"}).task.name == "audit"
    with pytest.raises(ValueError, match="If this is one, give it a column commit_sha"):
        sb.load_slice(table.drop(columns=["source", "commit"]))


def test_a_slice_that_is_opened_for_another_task_takes_that_tasks_metric(cli):
    write_jsonl(Path("fixed.jsonl"), [FLAW | {"fixed_commit": "a" * 40}])
    assert sb.load_slice("fixed.jsonl:paired").primary_metric == "pair_correct"
    assert cli("register", "fixed.jsonl").status == 0
    metrics = [sb.load_slice(name).primary_metric for name in ("fixed.jsonl", "fixed.jsonl:paired")]
    assert metrics == ["recall", "pair_correct"]


@pytest.mark.parametrize(
    ("cells", "places"),
    [
        ({}, ["a.py:4-6"]),
        ({"lines": 4, "file": "/a.py"}, ["a.py:4-4"]),
        ({"lines": "L4 – L6; 9", "file": "./a b.py"}, ["a b.py:4-6", "a b.py:9-9"]),
        ({"lines": None, "start_line": 4.0, "end_line": 6.0}, ["a.py:4-6"]),
        ({"lines": None, "file": None, "places": "a.py:4; b.py:1-2"}, ["a.py:4-4", "b.py:1-2"]),
    ],
)
def test_lines_are_read_as_people_write_them(cells, places):
    [row] = sb.load_slice(pd.DataFrame([FLAW | cells]))
    assert (row.task, row.ground_truth, row.group) == ("audit", "vuln", "acme/shop")
    assert (row.commit_sha, row.places, row.line, row.extra) == ("3f2a9c1", places, 4, None)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"lines": None}, "row 2: the flaw has no line or lines"),
        ({"lines": "around 40"}, "row 2: write a flaw's lines such as"),
        ({"lines": "1,200"}, "row 2: 1,200 may be one line or two"),
        ({"lines": [4, 6]}, "row 2: write a flaw's lines such as"),
        ({"lines": "9-4"}, "row 2: write a location as"),
        ({"cwe": "XSS"}, "row 2: write a CWE such as CWE-89"),
        ({"commit": "v1.2"}, "row 2: give the commit as its hash"),
        ({"label": "secure"}, "row 1: the row has no ground_truth or label"),
        ({"target": 0}, "--column target=label"),
    ],
)
def test_nothing_is_assumed(cells, message):
    with pytest.raises(ValueError, match=message):
        sb.load_slice(pd.DataFrame([FLAW, FLAW | {"id": "b"} | cells]))


def test_the_manuals_recipe_makes_a_key_of_vulngyms_layout():
    def entry(report, owner, line, verify=1):
        return {
            "report_id": report,
            "repo_url": f"https://github.com/{owner}/fastmcp",
            "commit": "1" * 40,
            "entry_point": {"file": "api.py", "line": line, "code": "", "desc": "入口"},
            "critical_operation": {"file": "db.py", "line": "20-22", "code": "", "desc": ""},
            "verify": verify,
        }

    entries = [entry("A", "jlowin", 3), entry("A", "jlowin", 50), entry("B", "PrefectHQ", 90)]
    write_jsonl(Path("VulnGym/data/entries.jsonl"), [*entries, entry("C", "x", 1, verify=0)])
    page = (ROOT / "docs" / "formats.md").read_text()
    exec(re.search(r"### VulnGym.*?```python\n(.*?)```", page, re.DOTALL)[1], {})
    first, second = sb.load_slice("vulngym.csv")
    assert first.places == ["api.py:1-8", "api.py:45-55", "db.py:15-27"]
    assert first.group == second.group == "prefecthq/fastmcp"
    Path("found.json").write_text('{"findings": [{"path": "api.py", "line": 95, "cwe": 79}]}')
    assert sb.score("vulngym.csv", "found.json").recall == 0.5
