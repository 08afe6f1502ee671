"""The guides' files and commands, as they stand on the page."""

import csv
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from made import ROOT, commit, shop
from openpyxl import Workbook
from scanning import FLAWED, SAFE

BLOCK = re.compile(r"(?:`([\w.-]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)
LABELS = [(n, "safe" if n % 2 else "vulnerable", f"p{n // 2}", f"g{n // 6}") for n in range(60)]


@pytest.fixture
def steps(cli, monkeypatch):
    """Write each named block to its file, and give what each block of commands prints."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def run(line, following):
        program, *words = shlex.split(line)
        # A fresh process takes seconds to start, so of our commands only `validate` gets one.
        if program != "sota-bench" or words[0] == "validate":
            return subprocess.check_output(["sh", "-ec", line], text=True)
        # A report is rendered where the guide goes on to look at it.
        if words[0] == "release" and "reports/" not in following:
            words.append("--no-report")
        done = cli(*words)
        assert done.status == 0, done.out + done.err
        return done.out

    def each_block(page):
        for name, language, text in BLOCK.findall((ROOT / "docs" / "guides" / page).read_text()):
            if language == "sh":
                lines = text.replace("\\\n", " ").strip().splitlines()
                yield "".join(map(run, lines, [*lines[1:], ""]))
            else:
                Path(name).write_text(text)

    return each_block


def save(name, rows):
    Path(name).parent.mkdir(exist_ok=True)
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows(rows)


def right_on_first(pairs):
    return [(n, int(n >= 2 * pairs or label == "vulnerable")) for n, label, *_ in LABELS]


@pytest.mark.slow
def test_a_researcher_gets_the_delta_and_a_figure(steps):
    workbook = Workbook()
    workbook.active.append(["What the columns mean"])
    sheet = workbook.create_sheet("Labels")
    for row in (["Our labels"], [], ["ID", "Label", "Pair", "Group"], *LABELS):
        sheet.append(row)
    workbook.save("labels.xlsx")
    save("baseline.csv", [("id", "prediction"), *right_on_first(3)])
    ours = [{"id": n, "prediction": bool(flag)} for n, flag in right_on_first(27)]
    Path("ours.json").write_text(json.dumps({"model": "m", "predictions": ours}, indent=2))
    compared, released = steps("../paper.md")
    assert all("90.0% against 10.0%" in text for text in (compared, released))
    assert Path("delta.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_an_engineer_compares_scanners_and_gates_on_one(cli, steps):
    loads = "import yaml\n\n\ndef read(text):\n    return yaml.%s(text)\n"
    flaws = {"db.py": (FLAWED, SAFE, 89), "config.py": (loads % "load", loads % "safe_load", 20)}
    commit(Path("shop"), {name: flaw for name, (flaw, _, _) in flaws.items()})
    fixes = [
        (commit(Path("shop"), {name: fix, "tests/test_it.py": f"# {name}\n"})[:8], f"CWE-{cwe}")
        for name, (_, fix, cwe) in flaws.items()
    ]
    save("fixes.csv", [("Fix commit", "CWE"), *fixes])
    _, released, gated = steps("scanners.md")
    assert "100.0% against 50.0%" in released and "PASS: runs/fixes/bandit/latest" in gated
    assert ElementTree.parse("gate.xml").find("testsuite").get("failures") == "0"
    assert cli("gate", "fixes", "runs/fixes/ruff/latest", "--thresholds", "gate.toml").status == 2

    commit(Path("shop"), {"a.py": FLAWED, "b.py": FLAWED})
    both = commit(Path("shop"), {"a.py": SAFE, "b.py": SAFE})
    again = ("import", "fixes", "fixes.csv", "--repo", "acme/shop=shop")
    save("fixes.csv", [("fix_commit", "cwe", "file"), *fixes, (both, 89)])
    assert "line 4" in (refused := cli(*again).err) and "a.py, b.py" in refused
    save("fixes.csv", [("fix_commit", "cwe", "file"), *fixes, (both, 89, "b.py")])
    assert "3 fixes" in cli(*again).out


@pytest.mark.slow
def test_an_evaluator_adds_a_release_reviews_and_grades_again(steps):
    save("datasets/labels.csv", [("id", "label", "pair", "group"), *LABELS])
    for name, pairs in {"1/plain": 3, "1/agent": 24, "2/plain": 18, "2/agent": 27}.items():
        save(f"model-{name}.csv", [("id", "prediction"), *right_on_first(pairs)])
    guide = steps("releases.md")
    assert "moved by -40.0 points" in next(guide)
    next(guide)
    with open("sheet.csv", encoding="utf-8-sig") as file:
        first, *_ = csv.DictReader(file)
    save("decided.csv", [first, (first | {"decision": "undecidable"}).values()])
    next(guide)
    regraded = next(guide)
    assert regraded.count("on 29 pairs") == 2
    assert "this is result 2" in Path("reports/2026-09-01-model-2/report.html").read_text("utf-8")
    assert len(list(Path("baselines").glob("*/*.json"))) == 4


@pytest.mark.slow
def test_a_maintainer_goes_from_a_clone_to_an_audit_report(vault, steps):
    def decide(sheet, decided):
        with open(sheet, encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        save(decided, [rows[0], *((row | {"decision": "vuln"}).values() for row in rows)])
        return rows

    shop(Path("shop"))
    guide = steps("audit.md")
    assert "Drafted 2 flaws of acme/shop" in next(guide)
    next(guide)
    assert all("+    require_owner" in row["fix"] for row in decide("drafts.csv", "drafts.csv"))
    assert "Appended 2 rows" in next(guide)
    assert "100.0% against" in next(guide)
    next(guide)
    [row] = decide(sheet := "runs/shop-audit/unmatched.csv", sheet)
    assert "def show_cart" in row["code"]
    assert "Put 1 confirmed" in next(guide) and len(list(vault.iterdir())) == 1
