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

import nbformat
import pandas as pd
import pytest
from made import ROOT, commit, run_cell
from openpyxl import Workbook
from scanning import FLAWED, SAFE
from serving import review

from sota_bench.review import Reviewer, open_reviews
from sota_bench.workbench.review_widget import ReviewWidget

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
        # A report is rendered where the guide goes on to look at it, or names no file.
        if words[0] == "release" and "reports/" not in following and words[1:]:
            words.append("--no-report")
        try:
            done = cli(*words)
        except SystemExit:  # `review` ends in JupyterLab
            return ""
        assert done.status == 0, done.out + done.err
        return done.out

    def each_block(page, until=None):
        notebook = {"__name__": "__main__"}
        whole = (ROOT / "docs" / "guides" / page).read_text()
        for name, language, text in BLOCK.findall(whole.partition(until)[0] if until else whole):
            if language == "sh":
                lines = text.replace("\\\n", " ").strip().splitlines()
                yield "".join(map(run, lines, [*lines[1:], ""]))
            elif language == "python" and not name:
                run_cell(text, notebook)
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
    assert all(re.search("90.0% .*, against 10.0%", text) for text in (compared, released))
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
    _, released, gated = steps("../scanners.md", until="## On a folder of cases")
    assert (
        re.search("100.0% .*, against 50.0%", released)
        and "PASS: runs/fixes/bandit/latest" in gated
    )
    assert ElementTree.parse("gate.xml").find("testsuite").get("failures") == "0"
    assert cli("gate", "fixes", "runs/fixes/ruff/latest", "--thresholds", "gate.toml").status == 2

    commit(Path("shop"), {"a.py": FLAWED, "b.py": FLAWED})
    both = commit(Path("shop"), {"a.py": SAFE, "b.py": SAFE})
    again = ("import", "fixes", "fixes.csv", "--repo", "acme/shop=shop")
    save("fixes.csv", [("fix_commit", "cwe", "file"), *fixes, (both, 89)])
    assert "line 4" in (refused := cli(*again).err) and "a.py, b.py" in refused
    save("fixes.csv", [("fix_commit", "cwe", "file"), *fixes, (both, 89, "b.py")])
    assert "3 fixes" in cli(*again).out


@pytest.fixture
def model(server, monkeypatch):
    """Alone it is right on 3 of the 24 fixes, or as model-2 on 15. Any method gets 21 right."""
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-made-up-for-this-test")

    def reply(prompt):
        is_helped = re.search("List who|Your notes|owns nothing", prompt)
        alone = 15 if server.requests[-1]["model"] == "model-2" else 3
        is_right = int(re.search(r"tool_(\d+)", prompt)[1]) < (21 if is_helped else alone)
        return json.dumps(review(not (is_right and "check(" in prompt)))

    server.reply = reply
    return server


def save_fixes(name):
    code = "def tool_{}(user):\n    {}return secrets\n".format
    fixes = [(n, f"g{n % 8}", "2026-08-14", code(n, ""), code(n, "check(); ")) for n in range(24)]
    save(name, [("id", "group", "evidence_date", "before", "after"), *fixes])


@pytest.mark.slow
def test_a_method_is_tested_as_a_prompt_as_a_function_and_in_a_notebook(steps, model):
    save_fixes("fixes.csv")
    guide = steps("method.md")
    assert "detectable_delta" in next(guide) and not model.requests
    assert next(guide).startswith("careful is better than naive on fixes")
    assert len(model.requests) == 2 * 48
    assert "two-looks is better" in next(guide) and len(model.requests) == 4 * 48
    assert "as_a_stranger is better" in next(guide) and len(model.requests) == 5 * 48


@pytest.mark.slow
def test_a_method_is_followed_over_releases_and_graded_again(steps, model):
    save_fixes("datasets/fixes.csv")
    guide = steps("releases.md")
    next(guide)
    assert re.search("87.5% .*, against 12.5%", next(guide))
    assert re.search("87.5% .*, against 62.5%", next(guide))
    [page] = Path("reports").glob("*-model-2/report.html")
    assert "-50.0 points" in page.read_text("utf-8").replace("\N{MINUS SIGN}", "-")
    next(guide)
    with open("sheet.csv", encoding="utf-8-sig") as file:
        first, *_ = csv.DictReader(file)
    save("decided.csv", [first, (first | {"decision": "undecidable"}).values()])
    next(guide)
    assert "contaminated" not in next(guide) and len(model.requests) == 4 * 48
    assert "this is result 2" in page.read_text("utf-8")
    assert len(list(Path("baselines").glob("*/*.json"))) == 4

    save("labels.csv", [("id", "label", "pair", "group"), *LABELS])
    Path("answers").mkdir()
    for name, pairs in {"1/plain": 3, "1/agent": 24, "2/plain": 18, "2/agent": 27}.items():
        save(f"answers/model-{name}.csv", [("id", "prediction"), *right_on_first(pairs)])
    assert "moved by -40.0 points" in next(guide)


def stand_in_for_semgrep(folder, *findings):
    """Semgrep needs an environment of its own. This prints SARIF in its shape."""
    rule = {"id": "rules.flaw", "properties": {"tags": ["CWE-89: SQL Injection", "security"]}}
    results = [
        {
            "ruleId": rule["id"],
            "message": {"text": "Semgrep found a formatted query."},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": path, "uriBaseId": "%SRCROOT%"},
                        "region": {"startLine": line, "endLine": line},
                    }
                }
            ],
        }
        for path, line in findings
    ]
    run = {"tool": {"driver": {"name": "Semgrep OSS", "rules": [rule]}}, "results": results}
    folder.mkdir()
    log = shlex.quote(json.dumps({"version": "2.1.0", "runs": [run]}))
    (folder / "semgrep").write_text(f"#!/bin/sh\necho {log}\n")
    (folder / "semgrep").chmod(0o755)


def review_in_the_widget(notebook, decide):
    """Do what the notebook of `sota-bench review` does: the drafts, and then the sample."""
    given = nbformat.read(notebook, 4).metadata.papermill.parameters
    [review] = open_reviews(given["release_file"], given["dataset"], repos=given["repos"])
    widget = ReviewWidget(review, Reviewer("ada"), findings_from=given["findings_from"])

    def card_after(action, **arguments):
        return widget._answer("", "tab", action, arguments)["card"]

    for opening in ("sync", "switch"):
        card = card_after(opening)
        for _ in range(card["total"]):
            card_after("decide", row=card["row"], **card["form"] | decide(card))
            card = card_after("move", by=1)


@pytest.mark.slow
def test_a_team_goes_from_a_clone_and_two_scanners_to_the_page(cli, vault, steps, monkeypatch):
    shell = "import os\n\n\ndef run(name):\n    os.system('ls ' + name)\n"
    fixes = {"db.py": SAFE, "shell.py": "def run(name):\n    pass\n", "xml_.py": "SAFE = True\n"}
    flaws = {"db.py": FLAWED, "shell.py": shell, "xml_.py": "SAFE = False\n"}
    commit(Path("pyload"), flaws | {"hidden.py": FLAWED, "harmless.py": SAFE})
    for number, (name, fix) in enumerate(fixes.items(), 1):
        commit(Path("pyload"), {name: fix}, f"Fix CVE-2099-100{number}")
    stand_in_for_semgrep(Path("bin"), ("db.py", 2), ("hidden.py", 2), ("harmless.py", 2))
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(vault.with_name(f"{vault.name}-jupyter")))
    shown, cwes = [], {"db.py": "CWE-89", "shell.py": "CWE-78", "xml_.py": "CWE-611"}

    def decide(card):
        shown.append(json.dumps(card).lower())
        file = card["tabs"][0].partition(":")[0]
        return {"label": "secure" if file == "harmless.py" else "vuln", "cwe": cwes.get(file, "")}

    def in_place_of_jupyterlab(_, command):
        review_in_the_widget(command[-1], decide)
        sys.exit()

    monkeypatch.setattr(os, "execv", in_place_of_jupyterlab)
    drafted, ran, _, released = steps("audit.md")
    assert "Drafted 3 flaws of pyload/pyload" in drafted
    assert "Next: sota-bench review pyload-audit" in ran
    assert len(shown) == 5 and not any("semgrep" in each or "bandit" in each for each in shown)
    report = Path(released.rpartition("Report: ")[2].strip())
    whole = report.read_text("utf-8")
    page = whole[whole.index('<section id="section-1"') : whole.index("<nav")]
    assert "bandit found 2 of the 3 known flaws, including 1 that no other system found." in page
    assert "Every system missed 1." in page and "CVE-2099-1003" in page
    assert "has decided 2 of them, drawn at random, and confirmed 1 as flaws" in page
    assert not re.search("plain call|model|cutoff|naive", page, re.IGNORECASE)
    noise = pd.read_csv(report.with_name("tables") / "noise.csv", index_col="system")
    assert dict(noise["precision"]) == pytest.approx({"bandit": 1, "semgrep": 2 / 3})
    for file in filter(Path.is_file, report.parent.rglob("*")):
        assert not re.search(rb"hidden\.py|harmless\.py|unmatched-\w{12}", file.read_bytes()), file
    assert "Put 1 confirmed" in cli("review", "pyload-audit", "--unmatched", "--apply").out
