"""What a server bills is within the budget, and is what the report says."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest
from agents import flaws, journal, release, run
from serving import STREAM, careful, events, streamed

from sota_bench.runs.budget import Budget, BudgetLimits
from sota_bench.runs.spending import Price, spending_in
from sota_bench.runs.usage import usage_from

PRICES = {"input": 3, "output": 15, "cached_input": 0.3}
IN, OUT = {"prompt_tokens": 100}, {"completion_tokens": 20}


@pytest.mark.parametrize(
    ("stated", "tokens", "cost"),
    [
        (IN | OUT | {"total_tokens": 1120}, 1120, 300 + 1020 * 15),
        (IN | OUT | {"completion_tokens_details": {"reasoning_tokens": 1000}}, 1120, 15600),
        (IN | OUT | {"total_tokens": 120, "reasoning_tokens": 15}, 120, 600),
        (IN | OUT | {"prompt_cache_hit_tokens": 100}, 120, 330),
        (IN | OUT | {"prompt_tokens_details": {"cache_write_tokens": 100}}, 120, 675),
        (IN | OUT | {"cache_read_input_tokens": 100}, 120, 330),
        (IN | OUT | {"cost": 2}, 120, 2e6),
        (IN | OUT | {"cost": {"total_cost": 2}}, 120, 2e6),
        (IN | OUT | {"cost": None, "estimated_cost": 2}, 120, 600),
        ({"input_tokens": 10, "output_tokens": 0, "cache_creation_input_tokens": 100}, 110, 405),
        (
            {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 100}
            | {"cache_creation": {"ephemeral_1h_input_tokens": 60}},
            100,
            40 * 3.75 + 60 * 6,
        ),
        ({"total_tokens": 7, "cost": 1}, 7, 1e6),
    ],
)
def test_each_form_of_usage(stated, tokens, cost):
    found = Budget(BudgetLimits(), {"m": Price(**PRICES)}).amounts_in("m", stated)
    assert found == {"calls": 1, "tokens": tokens, "cost": pytest.approx(cost / 1e6)}


def test_what_is_no_count_is_unknown():
    assert usage_from({"prompt_tokens": -1, "completion_tokens": "9", "cost": float("nan")}) == {}


def asking(server, **provider):
    return {"name": "openai-compatible", "base_url": server.url} | provider


@pytest.mark.parametrize("fault", ["hang", "drop", (200, "<html>"), (504, "")])
def test_a_request_that_may_have_been_billed_is_a_call(cli, server, fault):
    server.then = fault
    provider = asking(server, timeout=0.15 if fault == "hang" else 60)
    release({"strategy": "naive"}, flaws(9), provider=provider, budget={"calls": 4})
    done = run(cli)
    assert "calls: 4 of 4" in done["stopped"] and done["calls"] == 4 >= len(server.requests)


class Biller:
    """Bills each request up to all that it asks for, and then replies well, badly or not at all."""

    def __init__(self, rng, is_anthropic):
        self.rng, self.is_anthropic = rng, is_anthropic
        self.billed, self.stated = Counter(), Counter()

    def _usage(self, request):
        limit = request.get("max_completion_tokens") or request["max_tokens"]
        longest = limit * request.get("n", 1)
        given = len(request["messages"][0]["content"]) // 3
        taken = self.rng.choice([longest, self.rng.randint(1, longest)])
        cached = self.rng.choice([0, given // 2])
        written = (given - cached) * ("cache_control" in request)
        fresh = given - cached - written
        cost = (fresh * 3 + cached * 0.3 + written * 3.75 + taken * 15) / 1e6
        if self.is_anthropic:
            usage = {"input_tokens": fresh, "output_tokens": taken}
            usage |= {"cache_read_input_tokens": cached, "cache_creation_input_tokens": written}
        else:
            shown = self.rng.choice([taken, taken // 9])  # reasoning may be counted apart
            usage = {"prompt_tokens": given, "completion_tokens": shown}
            usage |= {"total_tokens": given + taken, "prompt_cache_hit_tokens": cached}
        return usage, {"tokens": given + taken, "cost": cost}

    def _replies(self, usage):
        """Each of these states the usage."""
        text = careful("")
        yield 200, json.dumps({"error": {"message": "It broke.", "code": 502}, "usage": usage})
        for reason in ("end_turn", "end_turn", "end_turn", "max_tokens", "refusal"):
            choice = {"message": {"content": text}, "finish_reason": reason}
            message = {"content": [{"type": "text", "text": text}], "stop_reason": reason}
            body = (message if self.is_anthropic else {"choices": [choice]}) | {"usage": usage}
            yield self.rng.choice([(200, events(*streamed(body)), STREAM), (200, json.dumps(body))])

    def __call__(self, request):
        if self.stated["tokens"] and self.rng.random() < 0.25:  # else the run gives up on it
            return self.rng.choice([429, 500, 529]), "Not now."
        usage, bill = self._usage(request)
        self.billed.update(bill, calls=1)
        if self.rng.random() < 0.25:
            self.stated.update(unstated=1)
            silent = {"choices": [{"message": {"content": careful("")}}]}
            return self.rng.choice(["drop", (200, "<html>"), (504, ""), (200, json.dumps(silent))])
        self.stated.update(bill)
        return self.rng.choice(list(self._replies(usage)))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_a_misbehaving_server_bills_no_more_than_the_budget_and_what_is_reported(
    cli, server, monkeypatch, seed
):
    rng, is_anthropic = random.Random(seed), seed % 2
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
    provider = asking(server, concurrency=rng.choice([1, 4, 8]), retries=rng.choice([0, 2]))
    provider["max_output_tokens"] = rng.choice([300, 9000])
    options = [{}, {"n": 3}, {"max_completion_tokens": 12000}]
    if is_anthropic:
        provider["name"], options = "anthropic", [{}, {"cache_control": {"type": "ephemeral"}}]
    provider["options"] = rng.choice(options)
    asked = provider["options"].get("max_completion_tokens", provider["max_output_tokens"])
    size = 500 + asked * provider["options"].get("n", 1)
    name, each = [("calls", 1), ("tokens", size), ("cost", size * 12e-6)][seed % 3]
    limit = rng.randint(4, 9) * each
    server.then, server.latency = (biller := Biller(rng, is_anthropic)), 0.002
    system = {"strategy": rng.choice(["naive", "verification-agent"])}
    release(system, flaws(20), provider=provider, prices=PRICES, budget={name: limit})
    assert run(cli)["stopped"] and 0 < biller.billed[name] <= limit
    spent = spending_in([journal()], journal().calls, "m", {"m": Price(**PRICES)})
    assert (spent.calls, spent.unstated) == (biller.billed["calls"], biller.stated["unstated"])
    assert (spent.input_tokens or 0) + (spent.output_tokens or 0) == biller.stated["tokens"]
    assert (spent.cost or 0) == pytest.approx(biller.stated["cost"])


@pytest.mark.parametrize("usage", [{"total_tokens": 100_000}, {"cost": 1.5}])
def test_a_server_that_bills_beyond_the_request_is_held_by_its_first_reply(cli, server, usage):
    choice = {"message": {"content": careful("")}}
    server.then = 200, json.dumps({"choices": [choice], "usage": IN | OUT | usage})
    provider = asking(server, max_output_tokens=20)
    release({"strategy": "naive"}, flaws(9), provider=provider, prices=PRICES, budget={"cost": 4})
    assert 0 < run(cli)["cost"] <= 4


def reporting(kind, **said):
    said = {"flagged": True, "findings": [], "usage": {"calls": 2, "cost": 0.1}} | said
    Path("reporting.py").write_text(f"def ask(target):\n    return {said!r}\n")
    return {kind: "reporting:ask" if kind == "python" else f"echo '{json.dumps(said)}'"}


@pytest.mark.parametrize("kind", ["python", "command"])
@pytest.mark.parametrize("concurrency", [{}, {"concurrency": 8}])
@pytest.mark.parametrize("budget", [{"calls": 7}, {"cost": 0.3}])
def test_a_system_is_held_to_the_usage_that_it_reports(cli, kind, concurrency, budget):
    release(reporting(kind) | concurrency, flaws(5), budget=budget)
    first, second = run(cli), run(cli)
    assert (first["answered"], first["cost"]) == (3, 0.3) and "budget" in first["stopped"]
    assert (second["answered"], second["calls"], second["stopped"]) == (5, 10, None)


def test_the_budget_holds_from_one_repeat_to_the_next(cli):
    release(reporting("python"), flaws(2), budget={"calls": 5}, repeats=2)
    runs = cli("run", "release.toml", "--system", "it", "--json").value["runs"]
    assert [each["calls"] for each in runs] == [4, None]


def test_the_usage_of_a_failure_is_kept_when_it_is_asked_again(cli):
    release(reporting("python", flagged=None, error="Busy."), flaws(3), budget={"calls": 4})
    assert [run(cli)["calls"] for _ in range(2)] == [4, 8]


def test_a_failure_before_any_report_is_charged_once_a_cost_is_known(cli):
    command = f"mkdir crashed && exit 1; {reporting('command')['command']}"
    release({"command": command}, flaws(5), budget={"cost": 0.3})
    done = run(cli)
    assert (done["failed"], done["answered"]) == (1, 2) and "cost: 0.3 of 0.3" in done["stopped"]


def test_with_max_usage_not_even_the_first_target_overruns(cli):
    release(reporting("python") | {"max_usage": {"cost": 0.1}}, flaws(), budget={"cost": 0.05})
    assert "a target of it may take 0.1" in run(cli)["stopped"] and not journal().entries
