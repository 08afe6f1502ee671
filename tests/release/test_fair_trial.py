"""By default, all systems get the same question, and nothing counts that a model remembers."""

import json
from pathlib import Path

import pytest
from agents import release
from made import commit, handlers, row, sourced, write_jsonl
from serving import VECTOR, review

from sota_bench.release import open_release, run_systems
from sota_bench.release.summary import summary
from sota_bench.workbench.explorer.contents import contents

NAMES = ("order", "invoice", "cart")
SYSTEMS = """
def passes_on(target, model):
    return model.run(target.prompt)

def advises(target, model):
    return model.run(f"Think first.\\n{target.prompt}\\nBe careful.")

def chats(target, model):
    model.run(f"List the checks.\\n{target.code}")
    return "vulnerable"
"""


def written(server, rows=(), function="passes_on", provider=(), **settings):
    Path("systems.py").write_text(SYSTEMS)
    provider = {"name": "openai-compatible", "base_url": server.url, **dict(provider)}
    usual = {"provider": provider, "naive": "naive"}
    return release({"python": f"systems:{function}"}, rows, **usual | settings)


def shops(count=1, more=()):
    """Repositories with three flaws each, and the settings that name their clones."""
    rows, repos = [], {}
    for n in range(count):
        files = {"views.py": handlers(*NAMES), f"shop{n}.py": "", **dict(more)}
        at = {"repo": f"a/shop{n}", "commit_sha": commit(Path(f"shop{n}"), files)}
        repos[at["repo"]] = f"shop{n}"
        for name, line in zip(NAMES, (1, 6, 11), strict=True):
            place = {"file": "views.py", "line": line, "places": [f"views.py:{line}-{line + 2}"]}
            rows.append(row(f"{name}{n}", task="audit", group=f"shop{n}", **at, **place))
    return {"rows": rows, "repos": repos}


def remembering(*names):
    """A model that recalls these functions, and finds the first two flaws when it sees the code."""

    def reply(prompt):
        found = [{"path": "views.py", "line": line, "confidence": line / 10} for line in (2, 7)]
        if "You cannot see its code" in prompt:
            found = [{"path": "views.py", "function": f"show_{name}"} for name in names]
        elif "=== views.py" not in prompt:
            found = []
        return json.dumps({"findings": found})

    return reply


def bodies(server):
    """The requests that show code, without what differs between two sendings of one request."""
    asked = zip(server.prompts, server.requests, strict=True)
    shown = (each for prompt, each in asked if "You cannot see its code" not in prompt)
    return [json.dumps(each | {"headers": None, "at": None}) for each in shown]


def assert_no_delta(server, file):
    found = open_release(file)
    sent = bodies(server)
    assert sorted(sent[: len(sent) // 2]) == sorted(sent[len(sent) // 2 :])
    [result] = found.slices.values()
    naive, method = result.systems.values()
    assert naive.runs == method.runs and naive.runs[0]
    return naive.runs[0]


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps(review(True)),
        json.dumps(review(True) | {"confidence": 85, "cvss_vector": "high", "findings": [1, {}]}),
        f"Vulnerable.\n{VECTOR}",
    ],
)
def test_a_function_that_passes_the_prompt_on_is_the_plain_call(server, reply):
    server.reply = lambda _: reply
    assert len(assert_no_delta(server, written(server, sourced(2)))) == 4


def test_so_it_is_for_a_row_at_a_commit(server):
    at = commit(Path("clone"), {"a.py": "THE CODE\n"})
    rows = [row("a", commit_sha=at)]
    assert_no_delta(server, written(server, rows, repos={"example/app": "clone"}))
    assert all("1 THE CODE" in prompt and at not in prompt for prompt in server.prompts)


def test_so_it_is_for_drift(server):
    assert_no_delta(server, written(server, slices=["drift_v1"], sample=2))


def test_so_it_is_for_a_tree_that_takes_several_calls(server):
    server.reply = remembering()
    room = {"context_tokens": 3000, "max_output_tokens": 500}
    file = written(server, provider=room, **shops(more={"big.py": "step()\n" * 900}))
    assert [each.value["rank"] for each in assert_no_delta(server, file)] == [2, 1, None]
    assert len(bodies(server)) > 4


def test_added_text_goes_around_each_of_the_plain_calls_requests(server):
    open_release(written(server, sourced(1)[:1], "advises"))
    naive, method = server.requests
    assert server.prompts[1] == f"Think first.\n{server.prompts[0]}\nBe careful."
    assert method["response_format"] == naive["response_format"]


def test_another_prompt_is_sent_as_it_is(server):
    open_release(written(server, sourced(1)[:1], "chats"))
    assert server.prompts[1].startswith("List the checks.\n=== app.py ===\n1 def tool_0")
    assert "response_format" not in server.requests[1]


def test_the_prompts_are_stored_as_they_were_sent_and_shown_in_the_report(server):
    file = written(server, sourced(1)[:1], "advises")
    page = json.loads(contents(open_release(file), "mine"))["pool"]
    lines = (line for each in Path("runs").rglob("*.jsonl") for line in each.open())
    stored = [each["prompt"] for each in map(json.loads, lines) if "prompt" in each]
    assert sorted(stored) == sorted(server.prompts) and all(each in page for each in stored)
    shared = open_release(written(server, function="advises", shared=True))
    assert "tool_0" not in contents(shared, "mine")


def test_a_recalled_flaw_is_set_aside_for_every_system(server):
    server.reply = remembering("order")
    with pytest.warns(UserWarning, match="too few flaws are left for a verdict: 4, from 2"):
        found = summary(open_release(written(server, **shops(2))))
    assert all("You cannot see its code" in prompt for prompt in server.prompts[:2])
    audit = found["slices"]["mine"]
    assert (audit["recalled"], audit["rows"]) == (["order0", "order1"], 4)
    for each in audit["systems"].values():
        assert (each["mean"]["recall"], each["mean"]["unmatched"]) == (1 / 2, 0)
        assert each["with_recalled"]["recall"] == pytest.approx(2 / 3)
    told = " ".join(found["caveats"])
    assert "named 2 of the 6 flaws" in told and "naive 50.0% and 66.7%" in told
    assert found["bill"]["calls"] == len(server.requests) == 6


def test_a_listed_control_is_asked_once_and_finds_nothing_that_counts(server):
    server.reply = remembering("order")
    file = written(server, methods=["memory"], **shops())
    assert [run["system"] for run in run_systems(file).runs] == ["memory", "naive"]
    with pytest.warns(UserWarning, match="too few"):
        assert open_release(file).slices["mine"].systems["memory"].scores.mean["recall"] == 0
    assert len(server.requests) == 2


def test_what_any_of_several_models_recalls_is_set_aside(server):
    def by_model(body):
        server.reply = remembering({"first": "order", "second": "cart"}[body["model"]])
        return ""

    server.then = by_model
    file = Path(written(server, models=["first", "second"], **shops()))
    file.write_text(file.read_text().replace('model = "m"\n', ""))
    with pytest.warns(UserWarning, match="too few"):
        selection = open_release(file).slices["mine"].selection
    assert [each.finding_id for each in selection.rows] == ["invoice0"]


def test_a_sample_and_then_a_dry_run_say_that_few_repositories_are_left(server, cli):
    server.reply = remembering()
    file = written(server, **shops(6))
    before = cli("release", file, "--dry-run")
    assert "5 times" not in before.out and "--system memory" in before.out and not server.requests
    server.reply = lambda p: remembering(*NAMES * ("a/shop0" in p))(p)
    sampled = cli("run", file, "--sample", 1)
    assert len(server.requests) == 6 + 2
    for done in (sampled, cli("release", file, "--dry-run")):
        assert "about these alone" in done.out and "will be run 5 times" in done.out


def test_nothing_more_is_paid_for_if_every_flaw_is_recalled(server, cli):
    server.reply, given = remembering(*NAMES), shops()
    done = cli("release", written(server, **given))
    assert done.status == 1 and "named every flaw" in done.err and len(server.requests) == 1
    kept = open_release(written(server, keep_recalled_rows=True, **given)).slices["mine"].selection
    assert len(kept.rows) == 3 and "3 flaws that a model named" in kept.contamination


def test_a_control_that_fails_marks_the_result_and_is_asked_again(server):
    server.reply, server.faults = remembering("order"), [(500, "{}")]
    file = written(server, provider={"retries": 0}, **shops())
    assert "no answer for 1 of 1" in open_release(file).slices["mine"].selection.contamination
    with pytest.warns(UserWarning, match="too few"):
        assert len(open_release(file).slices["mine"].selection.rows) == 2


def test_only_the_split_that_counts_is_paid_for_unless_the_user_chooses(server):
    rows = [each for split in ("dev", "test") for each in sourced(2, split=split, group=split)]
    write_jsonl(Path("datasets/mine.jsonl"), [*rows[:2], *rows[6:]])
    Path("datasets/mine.slice.toml").write_text(
        'format_version = 1\nprimary_metric = "pair_correct"\n'
        'registered = 2026-01-01\nheadline_split = "test"\n'
    )
    usual = {"slices": ["mine"], "prices": {"input": 1000, "output": 0}}
    found = open_release(written(server, **usual))
    assert (len(server.requests), found.bill.cost) == (4, 4)
    assert found.answers()["headline"].all()
    found = open_release(written(server, all_splits=True, **usual))
    assert (len(server.requests), found.bill.cost) == (8, 8)
    assert found.slices["mine"].costs == {"naive": 2, "it": 2}
