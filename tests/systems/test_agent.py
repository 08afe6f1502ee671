"""Any command as an agent."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import pytest
from agents import (
    APP,
    FOUND,
    all_in,
    audited,
    flaws,
    journal,
    needs_sandbox,
    release,
    run,
    transcripts,
)
from made import FROZEN, ROOT, row
from repairing import FIXED, FLAWED, ID

from sota_bench.core.task import Assignment
from sota_bench.release import open_release
from sota_bench.runs.journal import read_journal
from sota_bench.runs.spending import spending_in
from sota_bench.storage.scratch import Scratch
from sota_bench.systems.working_copy import is_for_agents, working_copy
from sota_bench.tasks.repair.patches import changes_of
from sota_bench.tasks.repair.task import RepairTask
from sota_bench.tasks.repair.trees import File

pytestmark = needs_sandbox
CLONE = {"example/app": "clone"}
MEND = """sed -i 's/not name:/not name or ".." in name:/' files/__init__.py"""


def spends(calls, tokens=100):
    usage = {"calls": calls, "input_tokens": calls * tokens, "output_tokens": 0, "cost": calls}
    return f"echo '{json.dumps(usage)}' > $SOTA_BENCH_USAGE"


def answers(file):
    return open_release(file).answers().query("system == 'it'")


def test_a_dry_run_estimates_an_agent_from_a_sample(cli):
    file = release({"agent": f"{spends(2)}; echo vulnerable"}, flaws(3))
    assert cli("run", file, "--system", "it", "--sample", 1).status == 0
    said = cli("run", file, "--system", "it", "--dry-run").out
    assert "the 2 to come will take about 4 calls, 400 tokens, a cost of 4," in said


def test_an_audit_gets_the_commit_without_its_history_or_files_for_agents():
    agent = f"(cat; echo; find . -type f | sort; git log; cat app.py) >&2; echo '{FOUND}'"
    [line] = answers(release({"agent": agent}, audited(), repos=CLONE)).itertuples()
    assert (line.outcome, line.calls, line.reply) == ("found", 1, None)
    [seen] = transcripts()
    assert "You are auditing" in seen and seen.endswith(APP) and "not a git repository" in seen
    assert [each for each in seen.split() if each.startswith("./")] == [
        *("./.github/ci.yml", "./app.py", "./lib/agent.py")
    ]


def test_a_verdict_at_a_commit_or_on_a_source_with_its_own_usage():
    rows = [*flaws(), row("at", file="app.py", commit_sha=audited()[0].commit_sha)]
    said = json.dumps({"flagged": True, "usage": {"calls": 3, "input_tokens": 7}})
    agent = f"""grep -q 'line 1 of app.py' && grep -q secrets app.py && echo '{said}'"""
    table = answers(release({"agent": agent}, rows, repos=CLONE))
    assert table[["outcome", "calls", "input_tokens"]].values.tolist() == [["found", 3, 7]] * 2


def test_a_drift_record_stands_in_the_prompt(cli):
    agent = "grep -q 'Has anything drifted' && echo vulnerable"
    release({"agent": agent}, slices=["drift_v1"], sample=1)
    assert run(cli)["answered"] == 2


@pytest.mark.slow
def test_the_edits_of_a_repair_are_its_patch(prepared, cli):
    agent = f"{MEND}; git diff --stat; git log --oneline; cat {Path.cwd()}/workspaces/*/*; true"
    options = ("--agent", "it", "--only", ID)
    assert cli("repair", "generate", *options, "--program", agent).status == 0
    patch, name = Path(f"runs/it/{ID}/patch.diff").read_text(), "files/__init__.py"
    assert changes_of(patch, {name: File(FLAWED.encode())}) == {name: File(FIXED.encode())}
    [seen] = [each.read_text() for each in Path("runs/it").glob("*.transcripts/*")]
    assert "1 file changed" in seen and "The project" in seen and "No such file" in seen


def test_a_withheld_file_is_not_deleted_by_the_patch():
    given = Assignment("", {"a.py": FLAWED, "b.py": "", "CLAUDE.md": "Be brief.\n"}, tracked=True)
    with working_copy(given, is_for_agents) as folder:
        assert sorted(os.listdir(folder)) == [".git", "a.py", "b.py"]
        assert RepairTask().hand_in(given, {"CLAUDE.md"}, folder, "Nothing.") == "Nothing."
        (folder / "a.py").write_text(FIXED)
        (folder / "b.py").unlink()
        patch = RepairTask().hand_in(given, {"CLAUDE.md"}, folder, "Done.")
    tree = {name: File(text.encode()) for name, text in given.files.items()}
    assert changes_of(patch, tree) == {"a.py": File(FIXED.encode()), "b.py": None}
    assert not folder.exists()


def test_it_sees_what_it_is_given_and_nothing_that_holds_an_answer(
    cli, monkeypatch, tmp_path, tmp_path_factory, vault
):
    home, cache = tmp_path_factory.mktemp("home"), Path(os.environ["SOTA_BENCH_CACHE"])
    for folder in (home, cache, vault, tmp_path, tmp_path / "runs", tmp_path / "tools"):
        folder.mkdir(exist_ok=True)
        (folder / "note").write_text("GIVEN\n" if folder.name == "tools" else "PRIVATE\n")
    given = {"MY_API_KEY": "made-up-key-of-mine", "https_proxy": "http://me:word@127.0.0.1:9"}
    for name, value in (given | {"HOME": str(home), "OTHER": "PRIVATE"}).items():
        monkeypatch.setenv(name, value)
    places = " ".join(map(str, (home, cache, vault, tmp_path, ROOT / "datasets")))
    agent = f"(env; grep -rh '' {places}; cat /proc/*/environ; touch {tmp_path}/tools/x) >&2"
    system = {"agent": f"{agent}; echo '{FOUND}'", "readable": "tools", "variables": "MY_API_KEY"}
    release(system, audited(), repos=CLONE, slices=["tools/mine.jsonl"])
    shutil.move("mine.jsonl", "tools")
    assert run(cli)["answered"] == 1
    [seen] = transcripts()
    assert all(each in seen for each in ("GIVEN", "=[MY_API_KEY]", "Read-only"))
    assert "[https_proxy]" not in seen
    assert not any(each in seen for each in ("PRIVATE", "THE ANSWER KEY", "THE FIX", "fp_killer"))
    assert not any(each.encode() in all_in("runs") for each in given.values())


def test_without_bubblewrap_it_runs_only_on_the_setting(cli, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name == "bwrap" else which(name))
    agent = {"agent": "grep -q secrets app.py && echo vulnerable"}
    release(agent, flaws())
    assert "`sandbox = false`" in run(cli)["stopped"] and not transcripts()
    found = open_release(release(agent | {"sandbox": False}))
    assert list(found.answers()["outcome"]) == ["missed", "found"]
    assert found.settings.methods[0].described == "agent, without a sandbox"


@pytest.mark.parametrize(
    ("ending", "error", "sessions"),
    [
        ("exit 3", "failed with exit status 3", 2),
        ("sleep 60", "timed out after 50 s", 2),
        ("true", "ended without an answer", 1),
    ],
)
def test_a_failure_is_paid_for_and_asked_again_unless_it_is_the_agents_own(
    cli, monkeypatch, ending, error, sessions
):
    if "sleep" in ending:  # time passes with what it spends, so a slow start cannot end it
        clock = SimpleNamespace(monotonic=lambda: 100 * all_in("runs").count(b'"cost"'))
        monkeypatch.setattr("sota_bench.runs.commands.time", clock)
    release({"agent": f"echo MUSING >&2; {spends(2)}; {ending}", "timeout": 50}, flaws())
    for _ in range(2):
        assert error in (said := run(cli)["err"]) and "MUSING" not in said
    spent = spending_in([journal()], journal().entries, "m", {})
    assert (spent.calls, spent.input_tokens) == (2 * sessions, 200 * sessions)
    assert ["MUSING" in each for each in transcripts()] == [True] * sessions


@pytest.mark.parametrize("concurrency", [1, 3])
def test_no_session_starts_beyond_the_budget_and_the_run_resumes(cli, concurrency):
    agent = {"agent": "echo vulnerable", "concurrency": concurrency}
    release(agent, flaws(3), budget={"calls": 2})
    first, second, third = run(cli), run(cli), run(cli)
    assert first["answered"] == 2 and "the budget stops the run" in first["stopped"]
    assert [(each["answered"], each["stopped"]) for each in (second, third)] == [(3, None)] * 2
    assert len(transcripts()) == 3


def test_room_is_kept_for_a_session_like_the_most_expensive(cli):
    release({"agent": f"{spends(4)}; echo vulnerable"}, flaws(3), budget={"cost": 10})
    done = run(cli)
    assert (done["answered"], done["cost"]) == (2, 8) and "it may take 4" in done["stopped"]


def test_a_session_that_overruns_the_budget_is_killed_and_counted(cli):
    release({"agent": f"{spends(5)}; sleep 60"}, flaws(), budget={"tokens": 400})
    done = run(cli)
    assert "tokens: 500 of 400" in done["stopped"]
    assert (done["waiting"], done["failed"], done["input_tokens"]) == (1, 0, 500)


def test_a_command_is_killed_before_a_step_that_the_budget_would_not_hold(cli):
    """It takes each step once the journal has the one before."""
    wait = "until grep -qs '\"cost\": {}' $SOTA_BENCH_WORKSPACE/runs/*/it/*/run-1.jsonl; do :; done"
    steps = f"{spends(2)}; {wait.format(2)}; {spends(4)}; sleep 60"
    release({"agent": steps, "sandbox": False}, flaws(), budget={"cost": 5})
    assert "cost: 4 of 5 spent, and the next step may take 2" in run(cli)["stopped"]


@pytest.mark.parametrize("crashes_first", [True, False])
def test_a_session_that_crashes_unheard_is_charged_as_the_most_expensive(cli, crashes_first):
    crash = f"[ $(ls $SOTA_BENCH_WORKSPACE/*.ran | wc -l) {'=' if crashes_first else '!='} 1 ]"
    agent = f"touch $SOTA_BENCH_WORKSPACE/$$.ran; {crash} && exit 1; {spends(4)}; echo vulnerable"
    release({"agent": agent, "sandbox": False}, flaws(4), budget={"cost": 10})
    assert "cost: 8 of 10 spent" in run(cli)["stopped"] and len(transcripts()) == 2


def test_a_failed_session_pays_what_it_reported_and_not_its_max_usage_too(cli):
    agent = {"agent": f"{spends(1)}; exit 1", "max_usage": {"cost": 2}}
    release(agent, flaws(5), budget={"cost": 4})
    assert "cost: 3 of 4 spent" in run(cli)["stopped"] and len(transcripts()) == 3


def after_the_first(then):
    """The first session costs 1. Two more are then at work together, and each does `then`."""
    count = "$(ls $SOTA_BENCH_WORKSPACE/*.ran | wc -l)"
    return (
        f"touch $SOTA_BENCH_WORKSPACE/$$.ran; if [ {count} = 1 ]; then {spends(1)}; else "
        f"until [ {count} = 3 ]; do sleep 0.02; done; {then}; fi; echo vulnerable"
    )


def until_journalled(cost, times):
    lines = f"grep -c '\"cost\": {cost}' $SOTA_BENCH_WORKSPACE/runs/*/it/*/run-1.jsonl"
    return f"until [ $({lines}) -ge {times} ]; do sleep 0.02; done; sleep 0.2"


def test_sessions_at_work_finish_when_the_budget_runs_out(cli):
    agent = after_the_first(f"{spends(3)}; {until_journalled(3, 2)}")
    release({"agent": agent, "sandbox": False, "concurrency": 2}, flaws(4), budget={"cost": 6})
    done = run(cli)
    assert (done["answered"], done["cost"]) == (3, 7) and "the budget stops" in done["stopped"]


def test_a_session_that_exceeds_the_whole_budget_does_not_take_others_with_it(cli):
    runaway = f"mkdir $SOTA_BENCH_WORKSPACE/one && {spends(9)} && sleep 60"
    agent = after_the_first(f"{runaway}; {until_journalled(9, 2)}; {spends(1)}")
    release({"agent": agent, "sandbox": False, "concurrency": 2}, flaws(3), budget={"cost": 6})
    done = run(cli)
    assert (done["answered"], done["waiting"]) == (2, 1) and "the budget stops" in done["stopped"]


def test_a_prompt_too_long_for_a_variable_is_in_a_file_and_on_standard_input(cli, monkeypatch):
    given = Assignment("word " * 30_000, {})
    monkeypatch.setattr("sota_bench.tasks.verdict.task.VerdictTask.assignment", lambda *_: given)
    agent = 'echo "$SOTA_BENCH_PROMPT" | grep -q ~/task.txt && cmp - ~/task.txt && echo vulnerable'
    release({"agent": f"test $(wc -c < ~/task.txt) = 150000 && {agent}"}, flaws())
    done = run(cli)
    assert done["answered"] == 1 and "does not fit into SOTA_BENCH_PROMPT" in done["err"]


def test_only_the_end_of_a_flood_of_output_is_held(cli, monkeypatch):
    monkeypatch.setattr("sota_bench.runs.commands._MOST_KEPT", 100_000)
    release({"agent": "(head -c 40000000 /dev/zero; echo LAST) >&2; echo vulnerable"}, flaws())
    cli("run", "release.toml", "--system", "naive")  # so that imports are not measured
    tracemalloc.start()
    try:
        assert run(cli)["answered"] == 1 and tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()
    [seen] = transcripts()
    assert len(seen) < 100_000 and seen.endswith("LAST\n")


def test_changed_code_in_a_readable_folder_makes_a_new_run(cli):
    Path("mine/__pycache__").mkdir(parents=True)
    Path("mine/main.sh").write_text("cat $SOTA_BENCH_WORKSPACE/mine/verdict")
    release({"agent": "sh $SOTA_BENCH_WORKSPACE/mine/main.sh", "readable": "mine"}, flaws())
    for file, text, runs in (
        ("verdict", "vulnerable", 1),
        ("__pycache__/main.pyc", "", 1),
        ("verdict", "not vulnerable", 2),
    ):
        Path("mine", file).write_text(text)
        assert run(cli)["answered"] == 1 and len(transcripts()) == runs


def test_the_next_command_clears_the_folders_of_a_killed_one(cli, monkeypatch, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("tmp")
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    killed = "from sota_bench.storage.scratch import *; s = Scratch(); os.kill(os.getpid(), 9)"
    subprocess.run([sys.executable, "-c", killed], env=os.environ | {"TMPDIR": str(temporary)})
    assert len(list(temporary.iterdir())) == 1
    (unrelated := temporary / "sota-bench-mine").mkdir()
    in_use = Scratch()
    release({"agent": "echo vulnerable"}, flaws())
    assert run(cli)["answered"] == 1 and set(temporary.iterdir()) == {unrelated, in_use.path}


def test_where_apparmor_denies_the_sandbox_the_remedy_is_named(cli, monkeypatch, tmp_path):
    (bwrap := tmp_path / "bwrap").write_text(
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    )
    bwrap.chmod(0o755)
    (switch := tmp_path / "switch").write_text("1\n")
    monkeypatch.setattr("sota_bench.runs.sandbox._APPARMOR_SWITCH", switch)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    release({"agent": "echo vulnerable"}, flaws())
    assert f"profile bwrap {bwrap} flags=(unconfined) {{ userns, }}" in run(cli)["stopped"]


def test_a_refusal_in_a_commands_last_words_is_final(cli):
    said = "openai.BadRequestError: Error code: 400 - {code: cyber_policy}"
    last = f"grep -q '# 0' app.py && echo '{said}' || echo '{said}\nKeyError'"
    release({"agent": f"({last}) >&2; exit 1"}, flaws(2))
    run(cli)
    assert sorted(each["cause"] for each in journal().entries.values()) == ["error", "refused"]


def test_a_budget_that_cannot_hold_a_command_says_so(cli):
    release({"agent": "echo vulnerable"}, flaws(), budget={"cost": 1})
    assert "does not report its cost" in run(cli)["err"]


def test_an_edited_script_makes_a_new_run(cli):
    release({"agent": "sh $SOTA_BENCH_WORKSPACE/a.sh", "readable": "a.sh"}, flaws())
    for verdict, outcome in (("vulnerable", "found"), ("not vulnerable", "missed")):
        Path("a.sh").write_text(f"echo {verdict}")
        assert list(answers("release.toml")["outcome"]) == [outcome]


@pytest.mark.parametrize(
    ("system", "settings", "message"),
    [
        ({"agent": "./mine.sh"}, {}, "list those outside /usr in `readable`"),
        ({"readable": "."}, {}, "holds the workspace"),
        ({"readable": "mine.jsonl"}, {}, "could give answers away"),
        ({"readable": "nowhere"}, {}, "does not exist"),
        ({"variables": "NOT_SET_HERE"}, {}, "set the environment variable NOT_SET_HERE"),
        ({"variables": "KEY=value"}, {}, "names of environment variables"),
        ({"hosts": "https://api.example.com/v1"}, {}, "leave out the scheme and the path"),
        ({"hosts": ["example.com", "*.example.com"]}, {}, "host 2 is not written as"),
        ({"hosts": "example.com:70000"}, {}, "host 1 is not written as"),
        ({"arguments": ["-v"]}, {}, "only claude-code and codex take"),
        ({"agent": "claude-code"}, {}, "set the environment variable ANTHROPIC_API_KEY"),
        ({"agent": "codex"}, {"provider": "anthropic"}, "cannot use the provider anthropic"),
        ({"agent": "codex"}, {"budget": {"cost": 1}}, "a budget on cost needs prices for m"),
    ],
)
def test_what_is_wrong_is_said_before_anything_is_answered(cli, system, settings, message):
    release({"agent": "echo vulnerable"} | system, flaws(2), **settings)
    done = run(cli)
    assert message in f"{done['err']} {done.get('stopped')}"
    assert not done.get("answered") and not done.get("failed")


@pytest.mark.slow
def test_a_transcript_does_not_reach_a_shared_report(cli):
    agent = "echo $((6 * 7))MUSING >&2; grep -q '# 0' app.py && echo vulnerable"
    assert cli("release", release({"agent": agent}, flaws(2), shared=True)).status == 0
    assert ["42MUSING" in each for each in transcripts()] == [True, True]
    assert b"42MUSING" not in all_in("reports") + all_in("baselines")


def test_a_stored_journal_counts_each_session_once():
    stored = read_journal(FROZEN / "agent-1.jsonl")
    spent = spending_in([stored], stored.entries, "m", {})
    assert (spent.calls, spent.input_tokens, spent.output_tokens) == (3, 3000, 150)
