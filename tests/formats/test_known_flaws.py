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
    assert "50.0% against 0.0%" in cli("release", "r.toml", "--no-report").out
    assert "no fixed_commit" in cli("score", "pentest:paired", "vendor.json").err


def test_it_is_reviewed_and_the_corrected_copy_is_still_a_key(cli, pentest):
    assert cli("review", pentest, "--export", "sheet.csv").status == 0
    sheet = pd.read_csv("sheet.csv", dtype=str)
    is_invoice = sheet["finding_id"] == "PT-2"
    assert "def show_invoice" in sheet["code"][is_invoice].item()
    sheet[is_invoice].assign(decision="oos").to_csv("sheet.csv", index=False)
    assert cli("review", pentest, "--import", "sheet.csv").status == 0
    done = cli("review", pentest, "--apply")
    assert done.status == 0, done.err
    assert sb.score("datasets/pentest.reviewed.csv", "vendor.json").recall == 1


@pytest.mark.parametrize(
    ("cells", "places"),
    [
        ({}, ["a.py:4-6"]),
        ({"lines": 4}, ["a.py:4-4"]),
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
