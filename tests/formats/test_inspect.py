from dataclasses import replace

import pytest
from made import read_runs, sourced, write_jsonl

from sota_bench.adapters import inspect_eval
from sota_bench.core.task import Context
from sota_bench.formats.predictions import read_answers
from sota_bench.runs.failures import cause_of
from sota_bench.scorer import score
from sota_bench.slices.blinding import target_of

inspect_ai = pytest.importorskip("inspect_ai")


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "inspect"))


def evaluated(reply, **options):
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    def output(messages, *_):
        made = ModelOutput.from_content("mock", *reply(messages[-1].text))
        made.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
        return made

    model = get_model("mockllm/model", custom_outputs=output)
    task = inspect_eval.slice_task("mine.jsonl")
    [log] = inspect_ai.eval(task, model, display="none", fail_on_error=False, **options)
    return log


@pytest.mark.slow
def test_two_logs_are_scored_and_compared(cli, tmp_path):
    def careful(prompt):
        if "tool_0" in prompt:
            raise RuntimeError("rate limit")
        verdict = "Not vulnerable." if "check(" in prompt else "Vulnerable."
        return verdict, "max_tokens" if "tool_1(" in prompt else "stop"

    write_jsonl(tmp_path / "mine.jsonl", rows := sourced(4))
    naive = evaluated(lambda _: ["Vulnerable."], log_format="json")
    method = evaluated(careful, epochs=2)
    metrics = {name: each.value for name, each in method.results.scores[0].metrics.items()}
    assert (metrics["pair_correct"], metrics["n_missing_predictions"]) == (0.5, 4)
    with pytest.warns(UserWarning, match="Many answers are missing"):
        assert list(map(len, read_runs(method.location, rows))) == [4, 4]
    compared = cli("compare", "mine.jsonl", naive.location, method.location, "--json").value
    assert compared["delta"]["pair_correct"] == 0.5
    assert cli("score", "mine.jsonl", naive.location, "--json").value["recall"] == 1
    assert "2 runs or epochs" in cli("score", "mine.jsonl", method.location).err


def test_samples_are_blind_and_leave_out_embargoed_rows(tmp_path):
    rows = sourced(2)
    rows[:2] = [replace(each, embargo=True) for each in rows[:2]]
    samples = inspect_eval.slice_task(write_jsonl(tmp_path / "mine.jsonl", rows)).dataset
    assert [(each.target, each.metadata) for each in samples] == [("", None)] * 2
    assert not any(word in each.input for each in samples for word in ("tool_0", "ANSWER KEY"))
    assert {each.id for each in samples} == {target_of(row).target_id for row in rows[2:]}
    assert len(inspect_eval.slice_task("authz_v1").dataset) == 240


def test_a_damaged_log_is_named(cli, tmp_path):
    (tmp_path / "a.eval").write_text("not a log")
    assert "a.eval is not a readable Inspect log" in cli("score", "authz_v1", "a.eval").err


def logged(
    path, rows, reply=None, status="success", task_id=None, model="a/b", epochs=1, **settings
):
    """A log with a sample for each row, which is right unless `reply` gives its fields."""
    from inspect_ai import log
    from inspect_ai.model import ModelOutput

    def sample(row, epoch):
        right = "Vulnerable." if row.ground_truth == "vuln" else "<think>Hm.</think>Safe."
        fields = {"output": ModelOutput.from_content(model, right)}
        fields |= reply(row, epoch) if reply else {}
        name = target_of(row).target_id
        return log.EvalSample(id=name, epoch=epoch, input="", target="", **fields)

    spec = {"created": "2026-01-01T00:00:00+00:00", "task": "mine", "model": model}
    spec |= {"task_id": task_id or path.stem, "dataset": {}, "config": {}} | settings
    samples = [sample(row, epoch + 1) for row in rows for epoch in range(epochs)]
    path.parent.mkdir(exist_ok=True)
    log.write_eval_log(log.EvalLog(status=status, eval=spec, samples=samples), path)
    return path


def broken(*_):
    return {"error": {"message": "Error code: 429", "traceback": "", "traceback_ansi": ""}}


ROWS = sourced(4)


@pytest.mark.parametrize(
    ("other", "why"),
    [
        ({"reply": broken, "status": "error", "task_id": "good"}, "its status is error"),
        ({"rows": ROWS[:7], "status": "cancelled"}, "its status is cancelled"),
        ({"rows": [], "status": "started", "task_id": "good"}, "its status is started"),
        ({"rows": ROWS[:6], "model": "mockllm/model"}, "it ran only 6 of the 8 samples"),
        ({"task_id": "good"}, "it is the same evaluation as good.eval"),
        ({"rows": sourced(6)[8:]}, "its samples are of another slice"),
        ({"reply": broken}, "it has no reply about any row"),
    ],
)
def test_a_log_that_is_no_repeat_is_skipped_and_named(tmp_path, other, why):
    logged(tmp_path / "logs/good.eval", ROWS)
    logged(tmp_path / "logs/other.json", **{"rows": ROWS} | other)
    (tmp_path / "logs/eval-set.json").write_text('{"eval_set_id": "a", "tasks": [{"task_id": ""}]}')
    for name in ("logs.json", "listing.json"):
        (tmp_path / "logs" / name).write_text('{"good.eval": {"status": "success"}}')
    with pytest.warns(UserWarning, match=f"other.json is skipped: {why}"):
        [run] = read_runs("logs", ROWS)
    assert score(ROWS, run).pair_correct == 1


def test_logs_are_repeats_only_of_one_system(tmp_path):
    logged(tmp_path / "logs/a.json", ROWS, epochs=2)
    logged(tmp_path / "logs/b.json", ROWS)
    assert list(map(len, read_runs("logs", ROWS))) == [8, 8, 8]
    logged(tmp_path / "logs/c.json", ROWS, model="a/c")
    with pytest.raises(ValueError, match=r"several systems.* c.json is a/c"):
        read_runs("logs", ROWS)


def generating(**config):
    return {"model_generate_config": config}


@pytest.mark.parametrize(
    ("settings", "difference"),
    [
        (generating(reasoning_effort="high"), r"reasoning_effort \(None and 'high'\)"),
        (generating(effort="low"), "effort"),
        (generating(extra_headers={"key": "secret"}), r"extra_headers\. Name"),
        ({"config": {"token_limit": 9}}, "token_limit"),
        ({"task_args": {"prompt": "careful"}}, "task_args"),
        ({"model_args": {"responses_api": True}}, "model_args"),
        ({"model_roles": {"verifier": {"model": "a/c"}}}, "model_roles"),
    ],
)
def test_logs_whose_settings_differ_are_two_systems(tmp_path, settings, difference):
    logged(tmp_path / "logs/a.json", ROWS)
    logged(tmp_path / "logs/b.json", ROWS, **settings)
    with pytest.raises(ValueError, match=f"a.json and b.json differ in {difference}"):
        read_runs("logs", ROWS)


@pytest.mark.filterwarnings("error::UserWarning")
def test_repeats_may_differ_in_their_seed_and_in_how_requests_travel(tmp_path):
    for number in (1, 2):
        config = {"seed": number, "max_connections": number, "reasoning_effort": "low"}
        roles = {"verifier": {"model": "a/c", "config": config}}
        logged(tmp_path / f"logs/{number}.json", ROWS, model_roles=roles, **generating(**config))
    assert list(map(len, read_runs("logs", ROWS))) == [8, 8]


def test_an_interrupted_epoch_is_no_repeat(tmp_path):
    def late(row, epoch):
        return broken() if epoch == 2 and row is not ROWS[0] else {}

    log = logged(tmp_path / "a.json", ROWS, late, "cancelled", epochs=2)
    with pytest.warns(UserWarning, match="status cancelled.*1 shorter epochs"):
        assert list(map(len, read_runs(log, ROWS))) == [8]


def test_each_failed_sample_has_its_cause(tmp_path):
    from inspect_ai.model import ContentReasoning, ModelOutput

    def said(content, stop="stop"):
        return {"output": ModelOutput.from_content("a/b", content, stop)}

    causes = {
        "overloaded": broken(),
        "refused": said("", "content_filter"),
        "cut_off": said("Vulnerable", "max_tokens"),
        "only_reasoning": said([ContentReasoning(reasoning="Vulnerable.")]),
        "agent_limit": said("") | {"limit": {"type": "token", "limit": 9}},
        "no_answer": said("Hm."),
    }
    fields = iter(causes.values())
    log = logged(tmp_path / "a.json", ROWS, lambda *_: next(fields, {}))
    [run] = read_answers(log, ROWS, Context(workspace=tmp_path))
    assert [cause_of(run.failures[row.finding_id]).name for row in ROWS[:6]] == list(causes)
