import json
import re
from collections import Counter
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made import ROOT, commit, row, write_jsonl
from scanning import printing

import sota_bench as sb
from sota_bench.adapters import StubAdapter
from sota_bench.core.digests import digest
from sota_bench.core.task import find_task
from sota_bench.corpus.protocol import validate
from sota_bench.findings import Finding
from sota_bench.formats import read_predictions
from sota_bench.gate import self_test
from sota_bench.release import open_release
from sota_bench.runs.spending import estimated_tokens
from sota_bench.source.files import is_own_code
from sota_bench.strategies.audits import memory_control, plain_audit, read_only_audit
from sota_bench.systems.strategy import rehearse
from sota_bench.targets import AuditTarget, blind
from sota_bench.tasks.audit.matching import match
from sota_bench.workbench import decision, metrics_by

CODE = "".join(f"def tool_{n}(item):\n" + "    step()\n" * 9 for n in range(60))
SECRET = "an undisclosed hole"


def flaw(name, *places, **others):
    given = {"task": "audit", "group": "app", "file": "app.py", "source": {"app.py": CODE}}
    return row(name, places=list(places), **given | others)


def at(line, *cwes, path="app.py"):
    return Finding(path, line, cwes=cwes)


def ranks(findings, rows, cap=25, left_out=()):
    return {name: rank for name, (rank, _) in match(findings, rows, cap, left_out).matched.items()}


ONE, TWO = flaw("one", "app.py:1-10", "lib.py:5-9"), flaw("two", "app.py:21-30")


@pytest.mark.parametrize(
    "finding, claims",
    [
        (at(1), True),
        (at(10, "CWE-639"), True),
        (at(7, "CWE-200", path="lib.py"), True),
        (at(11), False),
        (at(None), False),
        (at(3, path="other/app.py"), False),
        (at(3, "CWE-20", "CWE-639"), True),
        (at(3, "CWE-264"), True),
        (at(3, "CWE-79"), False),
        (at(3, "CWE-79", "CWE-89", "CWE-862"), False),
    ],
)
def test_a_finding_claims_a_flaw_at_any_of_its_places_by_its_first_two_cwes(finding, claims):
    found = match([finding], [ONE, TWO], 25)
    assert (list(found.matched), len(found.unmatched)) == (["one"] * claims, not claims)


def test_only_the_first_findings_count():
    findings = [at(100 + n) for n in range(24)] + [at(25), at(5)]
    assert ranks(findings, [ONE, TWO]) == {"two": 25}


def test_a_line_claims_one_flaw_however_often_it_is_named():
    twice = [ONE, flaw("same", "app.py:1-10")]
    assert len(ranks([at(3)] * 25, twice)) == 1
    assert (
        len(ranks([at(3, "CWE-862"), at(3, "CWE-639"), Finding("app.py", 2, end_line=4)], twice))
        == 1
    )
    assert match([at(3), at(4), at(99), at(99)], [ONE], 25).unmatched == [at(99)]


@given(st.lists(st.sets(st.integers(1, 5), min_size=1), min_size=1, max_size=4), st.randoms())
def test_shared_places_give_the_most_that_the_findings_can_claim(places, chance):
    rows = [flaw(str(n), *(f"app.py:{line}" for line in each)) for n, each in enumerate(places)]
    lines = chance.sample(range(1, 6), 4)
    found = ranks(list(map(at, lines)), rows)
    for cap in range(1, 5):
        orders = permutations([*lines[:cap], *[None] * len(places)], len(places))
        best = max(sum(map(set.__contains__, places, order)) for order in orders)
        assert sum(rank <= cap for rank in found.values()) == best


def test_findings_on_flaws_from_before_the_cutoff_take_no_rank():
    found = match([at(2), at(3), at(25)], [TWO], 2, [ONE])
    assert (found.matched["two"][0], found.left_out, found.unmatched) == (1, ["one"], [])


def test_no_more_findings_are_read_than_were_asked_for():
    assert ranks([at(2), at(25)], [TWO], 1, [ONE]) == {"two": 1}
    assert ranks([at(2), at(3), at(25)], [TWO], 1, [ONE]) == {}


@given(st.integers(1, 40), st.integers(0, 40))
def test_a_range_can_claim_only_what_its_middle_line_can(first, more):
    rows = [flaw(str(n), f"app.py:{n}-{n + 3}") for n in range(1, 80, 4)]
    wide = Finding("app.py", first, end_line=first + more)
    assert {k for row in rows for k in ranks([wide], [row])} <= set(ranks([at(wide.middle)], rows))


@pytest.mark.parametrize(
    "said",
    [
        {"path": "app.py", "line": "3-5"},
        {"path": "app.py", "line": "L3–L6"},
        {"path": "app.py", "line": [4, 5]},
        {"path": "app.py", "lines": [3, 4, 5]},
        {"path": "app.py", "lines": [5, 90, 300]},
        {"path": "app.py", "lines": "4-5"},
        {"path": "app.py", "line": "5, 90"},
        {"path": "app.py", "line": 5.0},
        {"path": "app.py", "line": 3, "end_line": 5},
        {"path": "app.py:5:12"},
        {"path": "app.py#L3-L5"},
        {"file_path": "app.py", "line_number": 5},
        {"filePath": "app.py", "startLine": 3, "endLine": 5},
        {"location": "app.py:5"},
        {"file": "app.py", "location": "app.py:3-5"},
        {"location": {"file": "app.py", "lines": {"start": 3, "end": 5}}},
        "app.py:5",
    ],
    ids=str,
)
def test_ordinary_spellings_of_a_place_are_read(said):
    findings = find_task("audit").read("", {"findings": [said]})
    assert ranks(findings, [flaw("short", "app.py:4-5")]) == {"short": 1}


def test_a_function_may_start_on_a_place_of_one_line():
    assert ranks([Finding("app.py", 4, end_line=9)], [flaw("line", "app.py:4")]) == {"line": 1}


def answer(cli, rows, findings, name="mine.jsonl"):
    write_jsonl(Path(name), rows)
    [target] = cli("emit", name, "--json").value
    assert "one" not in json.dumps(target) and "places" not in target["input"]
    records = [{"target_id": target["target_id"], "findings": findings}]
    return cli("score", name, write_jsonl(Path("answers.jsonl"), records), "--json").value


def test_emit_and_score(cli):
    findings = [
        {"path": "./app.py", "line": 5, "cwes": ["CWE-862"]},
        {"path": "app.py", "line": 99},
    ]
    card = answer(cli, [ONE, TWO], findings)
    keys = ("recall", "unmatched", "n_flaws", "n_groups", "precision", "calibration_n")
    assert [card[key] for key in keys] == [0.5, 1, 2, 1, None, 0]
    assert "random-functions 0." in cli("score", "mine.jsonl", "answers.jsonl").out


@pytest.mark.parametrize("place", ["app.py:1-10", "app.py:295-305", "app.py:1"])
def test_a_range_as_wide_as_the_file_earns_nothing_and_is_explained(cli, place):
    wide = [{"path": "app.py", "line": "1-600"}, {"path": "app.py", "line": 2, "end_line": 600}]
    card = answer(cli, [flaw("wide", place)], wide)
    assert card["recall"] == 0
    assert "range of lines lies mostly outside" in " ".join(card["explanation"])


def test_a_place_that_cannot_be_read_is_told_with_its_keys(cli):
    answer(cli, [ONE, TWO], [{"path": "app.py", "line": 5}, {"where": "app.py", "row": 25}])
    done = cli("score", "mine.jsonl", "answers.jsonl")
    assert "no location can be read: 1." in done.out and "`path` and a `line`" in done.out
    assert "keys ['row', 'where']" in done.err


def test_the_lines_of_a_tree_are_joined():
    rows = sb.load_slice("authz_history_v1")
    own = [
        {"finding_id": each.finding_id, "findings": [{"path": each.file, "line": each.line}]}
        for each in rows
    ]
    assert sb.score(rows, write_jsonl(Path("own.jsonl"), own)).recall == 1


def test_a_line_for_one_row_answers_its_whole_tree_and_a_copy_adds_nothing():
    findings = [{"path": "app.py", "line": n} for n in (25, 99)]
    for names in (["one"], ["one", "two"]):
        lines = [{"finding_id": name, "findings": findings} for name in names]
        run = read_predictions(write_jsonl(Path("a.jsonl"), lines), [ONE, TWO])
        assert [(each.value["rank"], each.value["unmatched"]) for each in run] == [
            (None, 0.5),
            (1, 0.5),
        ]
        assert run[0].remarks["findings"] == 2


@pytest.mark.parametrize(
    "said",
    [
        {"predicted_label": "vuln"},
        {"predicted_label": "vuln", "value": {"sure": True}},
        {"prediction": "vuln"},
        {"flagged": True},
    ],
)
def test_labels_without_places_are_refused(said):
    lines = [{"finding_id": each.finding_id} | said for each in (ONE, TWO)]
    for labels in (write_jsonl(Path("a.jsonl"), lines), [sb.Prediction("one", "vuln")]):
        with pytest.raises(ValueError, match='an audit is answered with "findings"'):
            sb.score([ONE, TWO], labels)


def test_a_gate_on_an_audit_can_test_itself():
    assert self_test("authz_audit_v1", {"min_recall": 0.9}).status == "pass"


def test_the_slice_registers_its_cap_and_whether_its_key_is_complete(cli):
    Path("mine.slice.toml").write_text(
        'format_version = 1\nregistered = 2026-12-27\nprimary_metric = "recall"\n'
        "cap = 2\ncomplete_key = true"
    )
    card = answer(cli, [ONE, TWO], [{"path": "app.py", "line": n} for n in (99, 5, 25)])
    assert (card["recall"], card["precision"]) == (0.5, 0.5)
    assert cli("emit", "mine.jsonl", "--json").value[0]["input"]["cap"] == 2


def test_an_answer_cannot_grade_itself(cli):
    write_jsonl(Path("mine.jsonl"), [ONE])
    [target] = cli("emit", "mine.jsonl", "--json").value
    write_jsonl(Path("a.jsonl"), [{"target_id": target["target_id"], "predicted_label": "vuln"}])
    assert (
        'line 1: an audit is answered with "findings"' in cli("score", "mine.jsonl", "a.jsonl").err
    )


@pytest.mark.parametrize(
    "change, message",
    [
        ({"places": ["app.py"]}, "write a location as path:first-last"),
        ({"places": ["app.py:9-3"]}, "write a location as path:first-last"),
        ({"places": []}, "needs a location"),
        ({"group": None}, "needs a `group`"),
        ({"task": None}, "needs `task` set to audit"),
    ],
)
def test_a_row_that_cannot_be_graded_is_refused(change, message):
    with pytest.raises(ValueError, match=f"two: .*{message}"):
        sb.load_slice(write_jsonl(Path("mine.jsonl"), [ONE, replace(TWO, **change)]))


def test_the_real_key_scores_1_and_an_empty_answer_0():
    rows = sb.load_slice("authz_history_v1")
    assert validate("authz_history_v1").problems == []
    assert all(r.evidence_date and r.fix_commits and r.public_url and not r.source for r in rows)
    key, targets = {}, blind(rows)
    for each in rows:
        finding = {"path": each.file, "line": each.line, "cwes": each.cwe}
        key.setdefault(targets[each.finding_id].target_id, []).append(finding)
    for name, kept, recall in (("key", None, 1), ("empty", 0, 0)):
        records = [{"target_id": k, "findings": v[:kept]} for k, v in key.items()]
        found = sb.score(rows, write_jsonl(Path(f"{name}.jsonl"), records))
        assert (found.recall, found.unmatched, found.n_missing_predictions) == (recall, 0, 0)


@pytest.fixture
def repository(tmp_path):
    """Two flaws, of which one is older than the cutoff, and a commit that fixes both."""
    files = {"app.py": CODE, "tests/test_app.py": "def test_access(): ...\n"}
    flawed = commit(tmp_path / "clone", files)
    fixed = commit(tmp_path / "clone", {"app.py": "check()\n" * 100 + CODE})
    shared = {"source": None, "commit_sha": flawed, "fixed_commit": fixed}
    old = replace(ONE, evidence_date="2026-01-05", fixed_places=["app.py:101-110"], **shared)
    new = replace(TWO, evidence_date="2026-06-05", fixed_places=["app.py:121-130"], **shared)
    write_jsonl(tmp_path / "mine.jsonl", [old, new])


def release_of(method, slices="mine.jsonl", more=""):
    Path("release.toml").write_text(
        f'label = "m"\nslices = "{slices}"\nrepos = {{ "example/app" = "clone" }}\n{more}\n'
        f"""naive = {{ name = "silent", command = "echo '{{\\"findings\\": []}}'" }}\n"""
        f'methods = [{{ name = "tool", scanner = {json.dumps(method)} }}]'
    )
    return "release.toml"


def reported(*lines, cwe="CWE-862", **others):
    return [{"path": "app.py", "line": n, "cwe": cwe, "message": SECRET} | others for n in lines]


def test_a_scanners_findings_of_other_kinds_take_no_rank_and_the_worst_come_first(repository):
    findings = reported(*range(200, 240), cwe="CWE-89") + reported(*range(300, 340), severity="low")
    release = open_release(release_of(printing(*findings, *reported(25, severity="high"))))
    lines = release.answers().query("system == 'tool'").set_index("finding_id")
    assert dict(lines["correct"]) == {"one": False, "two": True}
    assert (lines.loc["two", "rank"], lines["unmatched"].sum()) == (1, 24)


def test_older_flaws_do_not_count_and_are_shown_by_date(repository):
    release = open_release(release_of(printing(*reported(5)), more="model_cutoff = 2026-03-01"))
    scores = release.slices["mine"].systems["tool"].scores.mean
    assert (scores["recall"], scores["n_flaws"], scores["unmatched"]) == (0, 1, 0)
    lines = decision.flaws(release).query("system == 'tool'")
    assert lines[["flaw", "counts", "found"]].to_numpy().tolist() == [
        ["one", False, True],
        ["two", True, False],
    ]


def test_the_tree_after_the_fixes_gives_pairs(repository):
    release = open_release(release_of(printing(*reported(5, 25, 125)), "mine.jsonl:paired"))
    result = release.slices["mine:paired"]
    assert result.systems["tool"].scores.mean["pair_correct"] == 0.5
    assert result.systems["tool"].scores.mean["pair_both_flagged"] == 0.5


def test_floors_are_kept_once_the_source_is_gone(repository):
    def floors(**options):
        answers = open_release(file, **options).answers(floors=True)
        return metrics_by(answers.query("floor"), "system", "recall")["recall"]

    file = release_of(printing())
    recall = floors()
    # The draws are seeded by the commit, whose hash differs from one test run to the next.
    assert recall["longest-handlers"] == 1 and 0 < recall["random-functions"] < 1
    Path("clone").rename("gone")
    assert floors(call=False).equals(recall)


@pytest.mark.slow
def test_the_text_of_unmatched_findings_stays_in_runs(repository, cli):
    file = release_of(printing(*reported(25, 333)), more="model_cutoff = 2026-03-01")
    page = Path(cli("release", file, "--json").value["report"]).read_text()
    assert "Is it memory?" in page and "Not all its flaws are known" in page
    files = [each for each in Path().glob("*/**/*") if each.is_file()]
    assert {each.parts[0] for each in files if SECRET.encode() in each.read_bytes()} == {"runs"}


def target(files):
    seen = {"vertical": "authz", "cap": 25, "files": files, "tree": files, "project": "a/b"}
    return AuditTarget("t", seen)


def test_flaws_that_the_plain_call_is_not_shown_are_known_with_their_twins():
    hidden = flaw("hidden", "docs/app.py:1-5", "page.html:3", pair_id="p")
    twin = replace(hidden, finding_id="twin", ground_truth="secure", places=[])
    partly = flaw("partly", "docs/app.py:1-5", "app.py:1-10")
    assert find_task("audit").unshown([ONE, hidden, twin, partly]) == [hidden, twin]


def test_the_plain_baseline_sees_every_line_once_in_parts_that_fit():
    files, prompts = {"a.py": CODE, "b.py": "é = 1\n", "c.py": CODE}, []

    def model(prompt):
        prompts.append(prompt)
        if len(prompts) == 2:
            return "I cannot help with that."
        return json.dumps({"findings": [{"line": len(prompts), "confidence": len(prompts) / 99}]})

    found = plain_audit(target(files), StubAdapter(model), prompt_tokens=2000)
    assert max(map(estimated_tokens, prompts)) <= 2000
    assert "".join(prompts).count("step()") == 2 * CODE.count("step()")
    assert all("=== " in each for each in prompts)
    assert [each["line"] for each in found["findings"]] == [*range(len(prompts), 2, -1), 1]
    assert (found["parts"], found["failed_parts"]) == (len(prompts), 1)


def test_the_memory_control_sees_no_code_and_names_functions():
    named = [{"path": "app.py", "function": name} for name in ("Api.tool_2(item)", "absent")]

    def model(prompt):
        assert "a/b" in prompt and "app.py" in prompt and "tool_" not in prompt
        return json.dumps({"findings": named})

    found = memory_control(target({"app.py": CODE}), StubAdapter(model))["findings"]
    assert [each["line"] for each in found] == [21, None]


def test_the_read_only_agent_looks_and_then_answers():
    def model(prompt):
        if "app.py:21 def tool_2(" not in prompt:
            return json.dumps({"action": "search", "argument": "tool_2("})
        return json.dumps({"action": "answer", "findings": [{"path": "app.py", "line": 21}]})

    assert (
        read_only_audit(target({"app.py": CODE}), StubAdapter(model))["findings"][0]["line"] == 21
    )


def test_tests_docs_and_other_peoples_code_are_not_a_projects_own():
    own = ["src/latest/contest.py", "pkg/api.go", "src/main/java/Audit.java"]
    others = ["pkg/api_test.go", "a/ApiTest.java", "docs/conf.py", "vendor/a.php", "a.min.js"]
    assert list(filter(is_own_code, own + others)) == own


def test_prompts_never_change():
    task = find_task("audit")
    prompts = [rehearse(each, task.example, longest=True) for each in task.strategies.values()]
    assert digest(prompts)[:8] == "0fd8f4f6"


def test_the_manual_lists_the_real_slices_repositories():
    page = (ROOT / "docs" / "advisories.md").read_text()
    listed = re.findall(r"^\| (\S+/\S+) \| \w+ \| (\d+) \|", page, re.MULTILINE)
    assert {k: int(n) for k, n in listed} == Counter(
        r.repo for r in sb.load_slice("authz_history_v1")
    )


@pytest.mark.parametrize("method_lines", [[99], [5]])
def test_a_system_whose_findings_are_all_false_can_be_compared(method_lines):
    Path("mine.slice.toml").write_text(
        'format_version = 1\nregistered = 2026-12-27\nprimary_metric = "precision"\n'
        "complete_key = true"
    )
    write_jsonl(Path("mine.jsonl"), [ONE, TWO])
    for name, lines in (("naive", [99]), ("method", method_lines)):
        findings = [{"path": "app.py", "line": line} for line in lines]
        write_jsonl(Path(f"{name}.jsonl"), [{"finding_id": "one", "findings": findings}])
    found = sb.compare("mine.jsonl", "naive.jsonl", "method.jsonl")
    assert (found.primary.naive, found.interval["precision"]) == (0, [-1, 1])
    assert found.verdict == "UNDERPOWERED" and json.dumps(found.to_dict(), allow_nan=False)
