"""An audit of any class of flaw has its own question, floors and CWEs."""

import json
from pathlib import Path

import pytest
from made import commit, row
from scanning import BANDIT

import sota_bench as sb
from sota_bench.core.cwe import weakness_names
from sota_bench.core.digests import digest
from sota_bench.core.flaw_classes import CLASSES, checked_class, flaw_class, suggested_cwe
from sota_bench.core.task import Context, find_task
from sota_bench.findings import Finding
from sota_bench.formats.history import import_history
from sota_bench.release import open_release
from sota_bench.review import Review, Reviewer
from sota_bench.runs.models.adapter import StubAdapter
from sota_bench.tasks.audit.floors import floor_findings
from sota_bench.tasks.audit.matching import match

TASK = find_task("audit")
APP = """\
import hashlib
import subprocess


def find(db, name):
    return db.execute("SELECT * FROM items WHERE name = '%s'" % name)


def ping(host):
    return subprocess.run("ping " + host, shell=True)


def greet(env, name):
    return env.from_string("Hello " + name).render()


def delete(user, item):
    item.owner = user.role = user.admin = None
    return hashlib.md5(item.name)
"""


def flaw(vertical, **others):
    given = {"task": "audit", "group": "app", "file": "app.py", "places": ["app.py:5-6"]}
    return row("flaw", vertical=vertical, source={"app.py": APP}, **given | others)


def test_the_questions_never_change():
    """Stored runs answered them, and a system's fingerprint holds only that of authorization."""
    questions = [TASK.target(flaw(name)).task for name in [*sorted(CLASSES), "CWE-89"]]
    assert digest(questions)[:12] == "8b02f3da8b7f"


@pytest.mark.parametrize(
    ("vertical", "asked"),
    [("injection", "injection flaws"), ("XSS", "cross-site"), ("cwe-0089", "'SQL Injection'")],
)
def test_every_system_gets_the_question_of_the_class(vertical, asked):
    target = TASK.target(flaw(checked_class("vertical", vertical)))
    shown, prompts = TASK.show(target, Context(), True), []
    reply = '{"action": "answer", "findings": []}'
    for strategy in TASK.strategies.values():
        strategy(shown, StubAdapter(lambda text: prompts.append(text) or reply))
    for text in [*prompts, target.prompt, TASK.assignment(target, Context())[0]]:
        assert asked in text and "authorization" not in text


@pytest.mark.parametrize("given", ["sqli", "CWE-99999", "CWE-0", "89", ""])
def test_an_unknown_class_is_refused(cli, given):
    done = cli("import", "history", ".", "--repo", "a/b", f"--vertical={given}")
    assert done.status == 1 and "vertical must be" in done.err


@pytest.mark.parametrize(
    ("vertical", "cwe", "counts"),
    [
        ("injection", "CWE-78", True),
        ("injection", "CWE-862", False),
        ("injection", "CWE-707", False),
        ("traversal", "CWE-23", True),
        ("ssrf", "CWE-79", False),
        ("CWE-89", "CWE-564", True),
        ("CWE-89", "CWE-74", True),
        ("CWE-89", "CWE-78", False),
    ],
)
def test_a_model_and_a_scanner_are_held_to_the_cwes_of_the_class(vertical, cwe, counts):
    known, findings = flaw(vertical, cwe=[]), [Finding("app.py", 6, cwes=(cwe,))]
    assert bool(match(findings, [known], 25).matched) == counts
    assert bool(TASK.read_findings(known, findings)) == counts


@pytest.mark.parametrize("vertical", ["authz", "decode"])
def test_no_wider_cwe_counts_for_the_classes_that_have_stored_scores(vertical):
    assert all(map(CLASSES[vertical].holds, filter(CLASSES[vertical].overlaps, weakness_names())))


@pytest.mark.parametrize(
    ("vertical", "floor", "lines"),
    [("authz", "authorization-words", (17, 19)), ("CWE-78", "class-words", (5, 10))],
)
def test_a_floor_looks_for_the_words_of_the_class(vertical, floor, lines):
    [run] = floor_findings([TASK.target(flaw(vertical))], 25, Context())[floor]
    [[first, *_]] = run.values()
    assert lines[0] <= first.line <= lines[1] and floor in TASK.chance_floors


def test_each_phrase_suggests_a_cwe_of_its_own_class():
    assert all(each.holds(f"CWE-{n}") for each in CLASSES.values() for n in each.phrases)
    assert suggested_cwe("Remote code execution through path traversal") == "CWE-22"
    assert suggested_cwe("Use dependency injection for the source of a resource") is None
    assert flaw_class("CWE-352").code_words == CLASSES["other"].code_words


def test_a_table_of_flaws_names_its_class():
    Path("flaws.csv").write_text(
        "id,label,task,vertical,repo,group,commit_sha,file,line\n"
        f"a,vuln,audit,SSRF,a/b,a,{'1' * 40},app.py,5\n"
    )
    [known] = sb.load_slice("flaws.csv")
    assert known.vertical == "ssrf" and "request forgery" in TASK.target(known).task


def test_real_bandit_on_an_injection_audit():
    """It sees the query and the command, but not the template. Its weak hash takes no rank."""
    commit(Path("app"), {"app.py": (text := APP)})
    for number, (words, old, new) in enumerate(
        [
            ("SQL injection", "'%s'\" % name", '?", [name]'),
            ("command injection", '"ping " + host, shell=True', '["ping", "--", host]'),
            ("template injection", '" + name).render(', '{{ name }}").render(name=name'),
            ("CWE-862", "    item.owner", "    require(user)\n    item.owner"),
        ]
    ):
        text = text.replace(old, new)
        commit(Path("app"), {"app.py": text}, f"Fix {words} (CVE-2099-100{number})")
    found, review = import_history("app", "a/b", name="s", vertical="injection"), Review("s")
    assert "not of the class injection" in found.skipped["CVE-2099-1003"]
    for each in found.rows:
        review.decide(Reviewer("ada"), each.finding_id, "vuln", cwe=each.extra["suggested_cwe"])
    review.apply()
    Path("none.py").write_text("def nothing(target):\n    return []\n")
    Path("release.toml").write_text(
        'label = "a"\nslices = ["s"]\nnaive = { name = "none", python = "none:nothing" }\n'
        f'methods = [{{ name = "bandit", scanner = {json.dumps(BANDIT)} }}]'
    )
    result = open_release("release.toml").slices["s"]
    scores = result.systems["bandit"].scores.mean
    assert (scores["recall"], scores["unmatched"]) == (pytest.approx(2 / 3), pytest.approx(1))
    assert "class-words" in result.floors and "authorization-words" not in result.floors
