"""A prompt as a system, and `release --model`."""

import datetime
import json
from pathlib import Path

import pytest
from made import sourced, write_jsonl
from serving import careful

from sota_bench.core.targets import AuditTarget, DriftTarget, PatchTarget, Target
from sota_bench.release import open_release
from sota_bench.release.file import read_release
from sota_bench.release.new_model import on_model
from sota_bench.runs.models.adapter import StubAdapter
from sota_bench.strategies.audits import plain_audit
from sota_bench.strategies.patches import naive_patch
from sota_bench.strategies.single_call import naive
from sota_bench.systems.plain_call import with_instructions

OLD = """model = "m-1"
date = 2026-01-01
model_cutoff = 2025-06-30
prices = { input = 3, output = 15 }
"""


@pytest.fixture
def release(server):
    def write(top=OLD, methods='[{ prompt = "careful.md" }]'):
        write_jsonl(Path("mine.jsonl"), sourced(6, evidence_date="2025-12-01"))
        Path("careful.md").write_text("Look twice.\nUse {braces}.\n")
        provider = f'{{ name = "openai-compatible", base_url = "{server.url}" }}'
        Path("release.toml").write_text(
            f'slices = "mine.jsonl"\nprovider = {provider}\nmethods = {methods}\n{top}'
        )
        return "release.toml"

    return write


def test_a_prompt_is_the_plain_call_with_its_text_and_an_edit_starts_a_run(release, server):
    file = release()
    assert list(open_release(file).slices["mine"].systems) == ["naive", "careful"]
    added = [each.replace("Look twice.\nUse {braces}.\n\n", "") for each in server.prompts[12:]]
    assert sorted(added) == sorted(server.prompts[:12]) != sorted(server.prompts[12:])
    assert server.requests[0]["response_format"] == server.requests[-1]["response_format"]
    Path("careful.md").write_bytes(b"\xef\xbb\xbfLook twice.\r\nUse {braces}.")
    open_release(file)
    assert len(server.requests) == 24
    Path("careful.md").write_text("Look thrice.")
    open_release(file)
    assert ["thrice" in each for each in server.prompts[24:]] == [True] * 12


FILES = {"files": {"a.py": "x = 1\n" * 900, "b.py": "y = 2\n" * 900}}


@pytest.mark.parametrize(
    ("strategy", "target"),
    [
        (naive, Target("t", FILES | {"file": "a.py", "line": 1})),
        (naive, DriftTarget("t", {"field": 1}).with_source()),
        (naive_patch, PatchTarget("t", FILES | {"places": []}, None)),
        (
            lambda *given: plain_audit(*given, prompt_tokens=6000),
            AuditTarget("t", FILES | {"vertical": "authz", "cap": 5}),
        ),
    ],
)
def test_the_text_follows_the_question_in_each_request_of_each_task(strategy, target):
    sent = []
    model = StubAdapter(lambda prompt: sent.append(prompt) or '{"findings": []}')
    with_instructions(strategy, "Mine.")(target, model)
    assert sent and all(each.startswith(f"{target.task.rstrip()}\n\nMine.\n\n") for each in sent)


@pytest.mark.parametrize(
    ("content", "message"), [(None, "there is none"), (b" \n", "empty"), (b"\xff\xfeL\0", "UTF-8")]
)
def test_a_bad_prompt_is_refused_before_any_call(cli, release, server, content, message):
    release()
    Path("careful.md").write_bytes(content) if content else Path("careful.md").unlink()
    assert message in cli("release", "--no-report").err and not server.requests


def test_a_new_model_goes_on_with_the_history_and_inherits_no_fact(cli, release, server):
    def pinned(*flags):
        done = cli("release", "--no-report", "--json", *flags)
        [name] = done.value["pins"]
        return done, name, json.loads(Path("baselines", name).read_text())["details"]

    server.reply = lambda prompt: careful(prompt if "twice" in prompt else "")
    release()
    assert pinned()[1] == pinned("--model", "m-1")[1] and len(server.requests) == 24
    server.reply = careful
    done, name, facts = pinned("--model", "m-2")
    assert {each["model"] for each in server.requests[24:]} == {"m-2"}
    assert name.startswith("m-2/") and facts["date"] == str(datetime.date.today())
    assert facts["model_cutoff"] is None and facts["contamination"] and "--model-cutoff" in done.err
    assert facts["spending"]["naive"]["cost"] is None
    assert "moved by -100.0 points" in cli("release", "--no-report", "--model", "m-2").out
    _, name, facts = pinned("--model", "m-2", "--model-cutoff", "2025-09-30")
    assert (facts["model_cutoff"], facts["contamination"]) == ("2025-09-30", None)
    assert pinned("--model", "m-2")[1] == name and len(server.requests) == 48
    assert cli("release", "--model", "m-3", "--dry-run", "--json").value["runs"][0]["waiting"] == 12
    assert len(server.requests) == 48


@pytest.mark.filterwarnings("ignore:the training cutoff")
def test_only_what_the_file_says_of_that_model_holds(release):
    prices = "".join(f'prices."{k}" = {{ input = 1, output = 2 }}\n' for k in ("m-1", "m-2", "v"))
    checked = '[{ strategy = "verification-agent", settings = { verifier = "v" } }]'
    file = release(f'model = "m-1"\nlabel = "m-1, high"\nsequence = 1\n{prices}', checked)
    new = read_release(on_model(file, "m-2"))
    assert (new.label, new.sequence, set(new.price_list)) == ("m-2, high", None, {"m-2", "v"})
    file = release('models = ["m-1", { name = "m-2", model_cutoff = 2026-01-31 }]')
    assert str(read_release(on_model(file, "m-2")).model_cutoff) == "2026-01-31"
    assert list(read_release(on_model(file, "m-3")).by_label) == ["m-3"]
    Path(file).write_text(f'{OLD}slices = "s"\nprovider = "openai"\nmethods = ["sibling-guard"]')
    assert "genai-prices" in read_release(on_model(file, "gpt-4o")).price_list["gpt-4o"].source


def test_old_answers_are_never_pinned_under_a_new_name(cli, release):
    assert "no system uses a model" in cli("release", "--model", "m-2").err
    release(methods='[{ name = "ours", predictions = "m-1/ours.csv" }]')
    assert "write {model} in the path" in cli("release", "--model", "m-2").err
    release(f"{OLD}budget = {{ cost = 5 }}")
    assert 'under [prices."m-2"]' in cli("release", "--model", "m-2").err
