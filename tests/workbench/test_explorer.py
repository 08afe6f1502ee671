"""What the explorer of rows holds, and what it leaves out."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import agents
import pytest
from exploring import (
    answer,
    cell,
    code,
    held,
    recorded,
    row_named,
    shop_release,
    shop_rows,
    transcript,
)
from made import always, commit, right_on, row, said, sourced, twins, write_jsonl
from repairing import FLAWED, ID
from scanning import printing

from sota_bench.findings import Finding
from sota_bench.formats.primevul_runs import import_primevul_runs
from sota_bench.release import open_release
from sota_bench.release.handover import hand_over, taken_over
from sota_bench.replies.predictions import prediction_record
from sota_bench.source.places import Place
from sota_bench.workbench.explorer import contents, rows_html, show_rows
from sota_bench.workbench.explorer.texts import Paths
from sota_bench.workbench.explorer.transcripts import Transcripts
from sota_bench.workbench.listing import excerpts

SECRET = "an undisclosed hole"


def counts(data, view, system):
    summary = data["views"][view]
    pairs = zip(summary["kinds"], summary["counts"][system], strict=True)
    return {kind["name"]: count for kind, count in pairs if count}


def pairs_held(data):
    return {int(cell(data, unit["rows"][0], "pair_id")[1:]) for unit in data["units"]}


@pytest.mark.filterwarnings("ignore:.*unanswered")
def test_the_bars_count_what_the_table_of_answers_does():
    rows = [*twins(5), row("v9"), row("s9", "secure")]
    labels = {"v0": "vuln", "s0": "secure", "v1": "vuln", "s1": "vuln", "v2": "secure"}
    labels |= {"s2": "secure", "v3": "secure", "s3": "vuln", "v4": "vuln", "v9": "vuln"}
    release = recorded(rows, always(rows, "vuln"), [said(*each) for each in labels.items()])
    data, answers = held(release), release.answers()
    for index, system in enumerate(("naive", "method")):
        own = answers[answers["system"] == system]
        assert counts(data, "rows", index) == dict(own["outcome"].value_counts())
    assert counts(data, "pairs", 0) == {"Both twins flagged": 5}
    kinds = data["views"]["pairs"]["kinds"]
    assert [kinds[unit["codes"][1][0]]["name"] for unit in data["units"][:5]] == [
        *("Both twins right", "Both twins flagged", "Both twins cleared"),
        *("Twins reversed", "A twin unanswered"),
    ]


def test_a_large_slice_holds_the_methods_disagreements_and_some_of_every_outcome(monkeypatch):
    monkeypatch.setattr(contents, "MOST_ROWS", 160)
    rows = twins(400)
    data = held(recorded(rows, right_on(rows, range(200)), right_on(rows, range(10, 230))))
    kept, view = pairs_held(data), data["views"]["pairs"]
    assert len(kept) == 80 and kept >= {*range(10), *range(200, 230)}
    assert kept & {*range(10, 200)} and kept & {*range(230, 400)}
    assert (view["total"], view["gains"], view["losses"]) == (400, 30, 10)
    assert counts(data, "pairs", 1) == {"Both twins right": 220, "Both twins flagged": 180}


def test_it_keeps_to_its_budget_and_stores_a_shared_file_once(monkeypatch):
    monkeypatch.setattr(contents, "BUDGET", 60_000)
    rows = [
        replace(each, source={"app.py": f"{each.finding_id} <\n" * 300, "lib.py": "SHARED\n" * 900})
        for each in sourced(60)
    ]
    text = contents.contents(recorded(rows, always(rows, "vuln"), right_on(rows, [7])), "mine")
    assert 50_000 < len(text) < 64_000 and text.count("SHARED") == 900
    assert 7 in pairs_held(json.loads(text))


def test_rows_are_named_for_people():
    digits = "9f86d081884c7d659a2feaa0c55ad015"
    rows = [
        row(digits, file=digits, extra={"CVE": "CVE-2099-1001", "file_name": "tcp.c"}, group="os"),
        row(f"{digits}0", file="app/views.py", line=12, family="owner"),
        row(f"{digits}1", file=digits, commit_sha="abcdef123456"),
        row("s", "secure", extra={"title": "Orders of others", "family": "theirs"}),
    ]
    data = held(recorded(rows, always(rows, "vuln"), always(rows, "secure")))
    assert [unit["rows"][0]["names"] for unit in data["units"]] == [
        ["CVE-2099-1001", "tcp.c", "os"],
        ["app/views.py:12", "owner"],
        ["example/app at abcdef1"],
        ["Orders of others"],
    ]
    assert cell(data, row_named(data, "s"), "their_family") == "theirs"
    assert held(shop_release())["units"][3]["rows"][0]["names"] == ["Pair p3", "g3", "f0"]


def test_an_unknown_slice_is_named_and_the_output_is_html(monkeypatch):
    release, shown = shop_release(), []
    with pytest.raises(ValueError, match="no slice is named 'other'; choose from mine"):
        show_rows(release, "other")
    monkeypatch.setattr(
        "sota_bench.workbench.explorer.display", lambda data, raw: shown.append(data)
    )
    show_rows(release)
    assert shown[0]["text/html"] == rows_html(release, "mine")


def model_release(server, settings=""):
    write_jsonl(Path("mine.jsonl"), shop_rows(1))
    Path("release.toml").write_text(
        f'model = "m"\nslices = "mine.jsonl"\nrepeats = 2\n{settings}\n'
        'methods = ["verification-agent"]\n'
        "prices = { input = 3, output = 15 }\n"
        f'provider = {{ name = "openai-compatible", base_url = "{server.url}" }}\n'
    )
    return open_release("release.toml")


def test_a_strategys_calls_findings_and_cost_are_shown_unless_the_page_is_shared(server):
    data = held(model_release(server))
    calls = transcript(data, "v0", run=1)
    assert [title for title, _ in calls] == ["Prompt", "Call 1 of 2, m", "Prompt", "Call 2 of 2, m"]
    assert json.loads(calls[3][1])["ruling"] == "confirmed"
    shown = answer(data, "v0")
    assert (shown["calls"], shown["cost"]) == (2, 2 * (1000 * 3 + 50 * 15) / 1e6)
    assert data["pool"][shown["findings"][0][3]] == "No check."
    assert "check(user)" in code(data, "s0")["app.py"]

    shared = model_release(server, "shared = true")
    assert not [text for text in ("No check.", "secrets", "ruling") if text in rows_html(shared)]
    left = answer(held(shared), "v0")
    assert left["cost"] == shown["cost"] and left["findings"] == [["", 2, "CWE-862", None]]


def test_each_model_of_a_release_shows_its_own_calls(server):
    write_jsonl(Path("mine.jsonl"), sourced(1))
    Path("release.toml").write_text(
        'label = "l"\nmodels = ["one", "two"]\nslices = "mine.jsonl"\nmethods = ["sibling-guard"]\n'
        f'provider = {{ name = "openai-compatible", base_url = "{server.url}" }}\n'
    )
    data = held(open_release("release.toml"))
    assert [system["naive"] for system in data["systems"]] == [None, 0, None, 2]
    models = [transcript(data, "v0", system)[1][0].split()[-1] for system in range(4)]
    assert models == ["one", "one", "two", "two"]


def test_a_shared_page_has_no_recorded_text_and_no_column_of_code():
    rows = [replace(each, extra={"team": "red", "diff": f"-{SECRET}\n+x"}) for each in sourced(1)]
    wordy = {"predicted_label": "vuln", "reply": SECRET, "evidence": [SECRET], "value": SECRET}
    answers = [wordy | {"finding_id": each.finding_id} for each in rows]
    data = held(recorded(rows, answers, answers))
    assert data["pool"][answer(data, "v0")["reply"]] == SECRET and data["own"] == ["team", "diff"]
    shared = recorded(rows, answers, answers, "shared = true")
    assert SECRET not in rows_html(shared) and held(shared)["own"] == ["team"]


def test_an_embargoed_row_and_a_finding_on_it_never_appear():
    hidden = row("hidden-row-7", file="app.py", line=40, embargo=True, fp_killer=SECRET)
    rows = [*sourced(1), hidden]
    found = (Finding("app.py", 1, message="In the open."), Finding("app.py", 40, message=SECRET))
    answers = [replace(each, findings=found) for each in always(rows, "vuln")]
    answers = [prediction_record(each) | {"reply": SECRET} for each in answers]
    page = rows_html(recorded(rows, answers, answers))
    assert "In the open." in page and SECRET not in page and "hidden-row-7" not in page


def test_of_a_scanners_reply_only_the_findings_in_the_rows_file_appear():
    here, away = ({"path": path, "line": 1, "cwe": "CWE-862"} for path in ("app.py", "other.py"))
    scanner = printing(here | {"message": "On the row."}, away | {"message": SECRET})
    page = rows_html(open_release(agents.release({"scanner": scanner}, agents.flaws())))
    assert "On the row." in page and SECRET not in page


def test_an_audit_shows_its_code_and_ranks_but_nothing_that_a_system_wrote():
    listed = [{"path": "away.py", "line": 1, "message": SECRET}, {"path": "app.py", "line": 2}]
    agent = {"agent": f"echo '{SECRET}' >&2; {printing(*listed)}", "sandbox": False}
    release = open_release(agents.release(agent, agents.audited(), repos={"example/app": "clone"}))
    assert SECRET in agents.transcripts()[0]
    data = held(release)
    assert SECRET not in str(data) and "away.py" not in str(data)
    assert answer(data, "flaw")["figures"] == ["Number 2 in its list"]
    assert code(data, "flaw") == {"app.py": agents.APP}
    assert row_named(data, "flaw")["places"] == [["app.py", 1, 2]]


def test_rows_with_one_file_name_each_show_the_code_in_their_own_column():
    rows = [row(name, file="app.py", commit_sha="", extra={"code": name}) for name in ("a", "b")]
    data = held(recorded(rows, always(rows, "vuln"), always(rows, "vuln")))
    assert [code(data, name) for name in "ab"] == [{"app.py": "a"}, {"app.py": "b"}]


def test_code_at_a_commit_is_never_fetched(tmp_path):
    head = commit(Path("remote"), {"app.py": "THE CODE\n"})
    rows = [row("v", file="app.py", repo=f"file://{tmp_path}/remote", commit_sha=head)]
    data = held(recorded(rows, always(rows, "vuln"), always(rows, "vuln")))
    assert code(data, "v") == {} and cell(data, row_named(data, "v"), "repo") == "…/remote"


@pytest.mark.filterwarnings("ignore:.*unanswered")
def test_an_agents_session_and_errors_are_shown_without_this_machines_paths(tmp_path):
    agent = f"pwd >&2; echo read {tmp_path}/notes and /etc/passwd >&2; echo vulnerable"
    failing = "grep -q '# 0' && echo vulnerable || { echo no /opt/tools/bin/lint >&2; exit 3; }"
    naive = {"name": "naive", "command": failing}
    file = agents.release({"agent": agent, "sandbox": False}, agents.flaws(2), naive=naive)
    data = held(open_release(file))
    [(_, prompt), (title, session)] = transcript(data, "v0")
    assert "You are reviewing code" in prompt
    assert title == "Session 1 of 1, m" and "read …/notes and /etc/passwd" in session
    assert "no …/lint" in data["pool"][answer(data, "v1", system=0)["error"]]
    assert str(tmp_path) not in str(data) and "sota-bench-" not in str(data)


def test_a_folder_at_the_top_is_hidden_in_replies_but_not_in_code():
    paths, text = Paths([Path("/srv")]), "/srv/x.log, lib/srv/a.py and /srv2"
    assert paths.hidden_in(text) == "…/x.log, lib/srv/a.py and /srv2"
    assert paths.hidden_in_data(text) == text


def test_a_long_session_is_shortened_to_its_words():
    events = [
        {"type": "system", "tools": ["Bash"] * 500},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": "I will look."}]}},
        {"type": "item.completed", "item": {"command": "cat app.py", "aggregated_output": "pass"}},
        *[{"type": "user", "message": {"content": [{"content": "x" * 900}]}}] * 300,
        {"type": "result", "result": "vulnerable"},
    ]
    write_jsonl(Path("run-1.transcripts/t.log"), events)
    call = {"call_for": "t", "model": "m", "session": "s", "transcript": "run-1.transcripts/t.log"}
    journal = write_jsonl(Path("run-1.jsonl"), [call])
    [(_, text)] = Transcripts(journal, ["t"]).of("t", replies=True)
    assert text.startswith("I will look.\n$ cat app.py pass\n") and text.endswith("\nvulnerable")
    assert len(text) < 6100
    shutil.rmtree("run-1.transcripts")
    assert "no longer" in Transcripts(journal, ["t"]).of("t", replies=True)[0][1]


def test_long_twins_keep_their_place_and_their_difference():
    lines = [f"line_{n} = {n}" for n in range(1, 5001)]
    fixed = [*lines[:2100], "check()", *lines[2100:]]
    before, after = excerpts(["\n".join(lines), "\n".join(fixed)], [[Place("a", 2000, 2010)]] * 2)
    assert before.first_line == after.first_line == 1940 and not before.is_whole
    assert before.text.startswith("line_1940 ") and before.has_changes
    assert after.text.replace("check()\n", "") == before.text != after.text

    far, _ = excerpts(
        ["\n".join(lines), "\n".join(["#", *fixed, "#"])], [[Place("a", 4000, 4000)]] * 2
    )
    assert far.text.split("\n")[4000 - far.first_line] == "line_4000 = 4000" and not far.has_changes


@pytest.mark.slow
def test_a_repair_case_opens_in_a_release_that_was_handed_to_a_report(prepared, server):
    server.reply = lambda _: "I would rather not."
    Path("release.toml").write_text(
        'model = "m"\nslices = "workspaces"\nmethods = [{ name = "again", strategy = "naive" }]\n'
        f'provider = {{ name = "openai-compatible", base_url = "{server.url}" }}\n'
    )
    hand_over(open_release("release.toml"), Path("release.toml"), Path("answers.parquet"))
    data = held(taken_over(str(Path("answers.parquet").resolve()), Path("release.toml"), Path()))
    assert code(data, ID)["files/__init__.py"] == FLAWED
    assert transcript(data, ID)[1:] == [("Call 1 of 1, m", "I would rather not.")]
    assert "no unified diff" in data["pool"][answer(data, ID)["reason"]]
    assert [kind["words"] for kind in data["views"]["rows"]["kinds"]] == ["Did not apply"]


@pytest.mark.slow
def test_primevuls_pairs_all_open_with_the_primary_method_first(outside_data):
    for name in ("no-justification", "verification-agent"):
        run = Path("data", "experiments", name, "runs", "1")
        shutil.copytree(outside_data / "primevul-runs" / run, run)
    import_primevul_runs("data")
    data = held(open_release("primevul-runs.toml"))
    names = [system["name"] for system in data["systems"]]
    assert names[data["method"]] == "verification-agent" and len(data["units"]) == 435
    right = [[unit["codes"][s][0] == 0 for s in (0, data["method"])] for unit in data["units"]]
    assert (right.count([False, True]), right.count([True, False])) == (55, 20)
    assert "CVE-2020-9759" in [unit["rows"][0]["names"][0] for unit in data["units"]]
