"""Releases whose systems call a model on a loopback server."""

import asyncio
import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pandas as pd
import pytest
from made import commit, row, sourced, write_jsonl
from serving import careful, review

from sota_bench.release import open_release, run_systems
from sota_bench.release.handover import hand_over
from sota_bench.workbench import frames

KEY = "sk-made-up-for-this-test"


@pytest.fixture
def release(tmp_path, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)

    def write(rows=None, methods='["sibling-guard"]', top="", provider="concurrency = 1"):
        write_jsonl(tmp_path / "mine.jsonl", rows or sourced(3))
        (file := tmp_path / "release.toml").write_text(
            f'model = "m-1"\nslices = "mine.jsonl"\nmethods = {methods}\n{top}\n'
            f'[provider]\nname = "anthropic"\nbase_url = "{server.url}"\n{provider}\n'
        )
        return file

    return write


@pytest.mark.slow
def test_from_a_models_name_to_its_pin(cli, release, server, tmp_path):
    server.reply = lambda prompt: careful(prompt if "siblings" in prompt else "")
    server.faults = [(500, f"echoing {KEY}")] * 2
    prices = "prices = { input = 3, output = 15, cached_input = 0.3 }"
    file = release(sourced(12), top=prices, provider="")
    done = cli("release", file, "--no-report", "--json")
    assert (done.value["verdict"], done.value["label"]) == ("better", "m-1")
    spent = done.value["slices"]["mine"]["systems"]["naive"]["spending"]
    assert (spent["calls"], spent["input_tokens"], spent["models"]) == (24, 24000, ["served-1"])
    assert spent["cost"] == pytest.approx(24 * (900 * 3 + 100 * 0.3 + 50 * 15) / 1e6)
    assert done.value["report"] is None and not (tmp_path / "reports").exists()
    assert [(tmp_path / "baselines" / pin).is_file() for pin in done.value["pins"]] == [True]
    measured = open_release(file, call=False)
    assert frames.costs(measured)["cost_per_point"].notna().any()
    hand_over(measured, tmp_path / file, handed := tmp_path / "answers.parquet")
    table = pd.read_parquet(handed)  # all that a report is made from
    assert KEY not in table.to_csv() + str(table.attrs)
    assert len(server.requests) == 50 and "THE ANSWER KEY" not in str(server.prompts)
    files = filter(lambda path: path.is_file(), tmp_path.glob("**/*"))
    assert not [file for file in files if KEY.encode() in file.read_bytes()]


def test_stored_runs_are_graded_again_with_no_key_and_no_call(release, server, monkeypatch):
    open_release(file := release(top="repeats = 2"))
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    costs = frames.costs(open_release(file))
    assert (list(costs["calls"]), len(server.requests)) == ([6, 6], 24)


@pytest.mark.parametrize(
    ("before", "after", "calls"),
    [
        ('"m-1"', '"m-2"', 12),
        ("concurrency = 1", "options = { temperature = 1 }", 12),
        ("concurrency = 1", "concurrency = 2\ntimeout = 9", 0),
    ],
)
def test_only_what_can_change_an_answer_makes_a_new_run(release, server, before, after, calls):
    run_systems(file := release())
    file.write_text(file.read_text().replace(before, after))
    run_systems(file)
    assert len(server.requests) == 12 + calls


def test_failures_are_asked_again_and_refusals_are_not(release, server):
    file = release(provider="concurrency = 1\nretries = 0\ntimeout = 0.3")
    server.faults = ["", (429, ""), (500, ""), "hang", "refusal", "cut off"]
    with pytest.warns(UserWarning, match="left 5 rows unanswered"):
        first = run_systems(file, systems=["naive"]).runs[0]
    assert (first["answered"], first["failed"], first["waiting"]) == (1, 5, 3)
    with pytest.warns(UserWarning, match="left 2 rows unanswered"):
        scores = open_release(file).slices["mine"].systems["naive"].scores.mean
    assert (scores["n_missing_predictions"], len(server.requests)) == (2, 6 + 3 + 6)


def test_calls_are_concurrent_and_bounded_inside_a_running_event_loop(release, server):
    async def in_a_notebook():
        return run_systems(release(sourced(8), provider="concurrency = 4"))

    server.latency = 0.1
    assert [run["answered"] for run in asyncio.run(in_a_notebook()).runs] == [16, 16]
    assert server.most_busy == 4


def test_a_bad_key_stops_at_once(cli, release, server):
    server.then = (401, f"invalid key {KEY}")
    done = cli("release", release(sourced(50), provider="concurrency = 2"))
    assert (done.status, "check the API key" in done.err, KEY in done.err) == (1, True, False)
    assert len(server.requests) <= 2


def test_a_server_that_never_replies_stops_the_run(cli, release, server):
    server.then = (503, "loading")
    done = cli("run", release(sourced(50), provider="concurrency = 1\nretries = 0"))
    assert (done.status, len(server.requests)) == (1, 4) and "no reply so far" in done.err


def test_a_dry_run_needs_no_key_and_writes_nothing(cli, release, server, monkeypatch, tmp_path):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    file = release(methods='["verification-agent"]', top="prices = { input = 3, output = 15 }")
    naive, verifying = cli("run", file, "--dry-run", "--json").value["runs"]
    assert (naive["calls"], naive["calls_at_most"], verifying["calls_at_most"]) == (6, 6, 96)
    assert naive["input_cost"] == pytest.approx(naive["input_tokens"] * 3 / 1e6)
    assert not server.requests and not (tmp_path / "runs").exists()


def test_after_a_sample_a_dry_run_expects_the_bill_of_any_system(cli, release, tmp_path):
    usage = {"calls": 3, "input_tokens": 1000, "output_tokens": 100}
    (tmp_path / "answer.json").write_text(json.dumps({"flagged": True, "usage": usage}))
    methods = '[{ name = "own", command = "cat answer.json" }]'
    file = release(methods=methods, top="repeats = 2\nprices = { input = 3, output = 15 }")
    assert "whole cost of naive on mine, own on mine, first" in cli("run", file, "--dry-run").out
    sampled = run_systems(file, sample=1).runs
    planned = run_systems(file, dry_run=True)
    for before, plan, after in zip(sampled, planned.runs, run_systems(file).runs, strict=True):
        for key in ("calls", "output_tokens", "cost"):
            assert plan["expected"][key] == pytest.approx(after[key] - before[key])
    assert "2 targets so far, the 8 to come will take about 24 calls" in planned.notes[-2]
    assert planned.notes[-1] == "The rest of the bill is about 0.066."


def test_a_strategys_sample_is_scaled_by_the_size_of_its_prompts(release):
    rows = [row(name, source={f"{name}.py": "x = 1\n" * 5000}) for name in "ab"]
    run_systems(release(rows[:1]), systems=["naive"])
    rows[1].source["b.py"] *= 10
    expected = run_systems(release(rows), dry_run=True).runs[0]["expected"]
    assert 9 < expected["input_tokens"] / 1000 < 12


@pytest.mark.parametrize("limit", [("calls", 5), ("tokens", 6000), ("cost", 0.006)])
def test_a_budget_is_never_exceeded_and_the_next_try_goes_on(cli, release, server, limit):
    provider = "concurrency = 4\nmax_output_tokens = 600"
    file = release(top="prices = { input = 1, output = 1 }", provider=provider)
    stopped = cli("run", file, f"--max-{limit[0]}", limit[1])
    assert (stopped.status, len(server.requests)) == (1, 5) and "budget" in stopped.err
    assert (cli("run", file).status, len(server.requests)) == (0, 12)


@pytest.mark.slow
def test_after_kill_9_no_paid_step_is_made_again(release, server):
    file = release(methods='["verification-agent"]')
    command = [sys.executable, "-m", "sota_bench", "run", file, "--system", "verification-agent"]
    server.reply = lambda _: careful("")
    for answered in (3, 2):  # each target takes two calls
        server.faults, before = [""] * answered + ["hang"], len(server.requests)
        with subprocess.Popen(command) as process:
            while len(server.requests) <= before + answered and process.poll() is None:
                time.sleep(0.02)
            with pytest.raises(ValueError, match="another process is writing"):
                run_systems(file, systems=["verification-agent"])
            process.send_signal(signal.SIGKILL)
    [run] = run_systems(file, systems=["verification-agent"]).runs
    assert (run["answered"], run["calls"], len(server.requests)) == (6, 12, 12 + 2)


def test_embargoed_and_older_rows_are_never_sent(release, server):
    rows = sourced(3, evidence_date="2026-06-01")
    rows[:2] = [replace(each, embargo=True) for each in rows[:2]]
    rows[2:4] = [replace(each, evidence_date="2026-01-31") for each in rows[2:4]]
    found = run_systems(release(rows, top="model_cutoff = 2026-01-31"))
    assert all("tool_2" in prompt for prompt in server.prompts) and len(server.prompts) == 4
    assert "2 undated or not after the cutoff" in found.notes[0]


def test_a_target_too_large_is_an_error_and_a_truncation_is_shown(cli, release, server):
    rows = [*sourced(1), row("big", file="a.py", source={"a.py": "word " * 3000})]
    with pytest.warns(UserWarning, match="too large for the context"):
        run_systems(release(rows, provider="max_output_tokens = 100\ncontext_tokens = 3000"))
    assert len(server.requests) == 4
    spent = open_release(release(rows)).slices["mine"].systems["naive"].origin.spending
    assert spent.truncated == 1


def test_a_sample_is_part_of_the_whole_run(cli, release, server):
    file = release(sourced(5))
    assert cli("run", file, "--sample", 2).status == 0
    assert len(server.requests) == 8
    run_systems(file)
    assert len(server.requests) == 20


def test_the_users_function_gets_the_metered_model(release, server, tmp_path):
    (tmp_path / "mine.py").write_text(
        "async def twice(target, model):\n    return [model.run(target.prompt) for _ in 'ab'][-1]\n"
    )
    server.reply = lambda prompt: "Not vulnerable." if "check(" in prompt else "Vulnerable."
    measured = open_release(release(methods='[{ name = "twice", python = "mine:twice" }]'))
    twice = measured.slices["mine"].systems["twice"]
    assert (twice.scores.mean["pair_correct"], twice.origin.spending.calls) == (1, 12)


def test_a_shell_command_answers_and_reports_its_usage(release, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import json, sys\nflagged = 'check(' not in json.load(sys.stdin)['prompt']\n"
        "print(json.dumps({'flagged': flagged, 'usage': {'cost': 0.5}}))\n"
    )
    command = json.dumps(f"{sys.executable} mine.py")
    measured = open_release(release(methods=f'[{{ name = "mine", command = {command} }}]'))
    mine = measured.slices["mine"].systems["mine"]
    assert (mine.scores.mean["pair_correct"], mine.origin.spending.cost) == (1, 3)


def test_a_row_at_a_commit_is_shown_without_its_names(release, server, tmp_path):
    sha = commit(tmp_path / "clone", {"v.py": "import lib\n", "lib.py": "NEEDLE = 1\n"})
    commit(tmp_path / "clone", {"lib.py": "NEEDLE = 'later'\n"})
    server.reply = lambda _: json.dumps(review(True) | {"action": "search", "argument": "needle"})
    agent = '[{ strategy = "read-only-agent", settings = { steps = 1 } }]'
    run_systems(release([row("v", commit_sha=sha)], agent), repos={"example/app": "clone"})
    sent = "".join(server.prompts)
    assert "lib.py:1 NEEDLE = 1" in sent
    assert not any(secret in sent for secret in (sha, "example/app", "later"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": '["clever"]'}, "no strategy is named 'clever'"),
        ({"provider": f'key_env = "{KEY}"'}, "never the key itself"),
        ({"top": "budget = { cost = 1 }"}, "needs prices for m-1"),
        ({"provider": "options = { stream = true }"}, "stream is not an option"),
    ],
)
def test_a_wrong_file_is_named_before_any_call(cli, release, server, settings, message):
    done = cli("run", release(**settings))
    assert (done.status, server.requests) == (1, []) and message in done.err
    assert KEY not in done.err
