"""The providers' real SDKs against a loopback server."""

import json
import socket
import time
from email.utils import formatdate
from functools import partial
from operator import call
from types import SimpleNamespace

import pytest
from serving import STREAM, ModelServer, events, streamed

from sota_bench.runs.errors import CallError, Ending, NoAnswerError, StopError
from sota_bench.runs.models.adapter import Replying
from sota_bench.runs.models.client import Client
from sota_bench.runs.models.provider import Provider
from sota_bench.runs.models.responses import body_of, retry_after, usage_in
from sota_bench.storage.settings import validated

KEY = "sk-made-up-for-this-test"

APIS = {"messages": {"name": "anthropic"}, "responses": {"api": "responses"}, "chat": {}}


def model_of(provider):
    return Replying(partial(Client(provider, "m").reply, meter=call))


def model_at(name="openai-compatible", **settings):
    return model_of(Provider(name=name, **settings))


def rejection(message, status=400):
    return status, json.dumps({"error": {"type": "invalid_request_error", "message": message}})


def limit_in(request):
    return request.get("max_tokens") or request["max_output_tokens"]


@pytest.fixture(params=APIS)
def connect(request, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", f"{KEY}\n")
    server.reply = str.upper
    return partial(model_at, **APIS[request.param], base_url=server.url, key_env="MY_KEY")


@pytest.mark.slow
def test_a_reply_and_its_tokens(connect, server):
    reply = connect(options={"temperature": 0})._counted_reply("hello", {"type": "object"})
    assert (reply.text, reply.served_by) == ("HELLO", "served-1")
    assert (reply.input_tokens, reply.cached_tokens, reply.output_tokens) == (1000, 100, 50)
    [sent] = server.requests
    assert (sent["model"], sent["temperature"], limit_in(sent)) == ("m", 0, 32000)
    form = sent.get("output_config") or sent.get("text") or sent["response_format"]
    assert "json_schema" in str(form) and sent["stream"]
    assert sent["headers"]["authorization"] == f"Bearer {KEY}"


def test_a_server_without_schemas_is_sent_none(connect, server):
    connect(structured=False)._counted_reply("hello", {"type": "object"})
    assert "json_schema" not in str(server.requests)


@pytest.mark.parametrize(
    "fault",
    [(429, "slow down"), (500, "oops"), (529, "busy"), "hang", (200, "<html>"), (200, '{"a": 1}')],
)
@pytest.mark.slow
def test_what_may_pass_is_tried_again(connect, server, fault):
    server.faults = [fault] * 2
    assert connect(timeout=0.3).run("hello") == "HELLO"
    assert len(server.requests) == 3


def test_retries_end_and_the_sdk_adds_none(connect, server):
    server.then = (500, "oops")
    with pytest.raises(ValueError, match="HTTP 500: oops"):
        connect(retries=2).run("hello")
    assert len(server.requests) == 3


def test_retry_after_is_honoured(connect, server):
    server.faults = [(429, "", {"retry-after": "0.4"})]
    connect().run("hello")
    assert server.requests[1]["at"] - server.requests[0]["at"] >= 0.4


def test_every_form_of_retry_after():
    assert retry_after({"retry-after-ms": "1500", "retry-after": "2"}) == 1.5
    assert 50 < retry_after({"retry-after": formatdate(time.time() + 60, usegmt=True)}) <= 60
    assert [retry_after({"retry-after": each}) for each in ("soon", "nan", "-3")] == [0, 0, 0]


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        ((401, f"bad key {KEY}"), "check the API key"),
        ((404, "no such model"), "check the model's name"),
        ((429, '{"error": {"code": "insufficient_quota"}}'), "billing"),
        ((429, "", {"retry-after": "86400"}), "a wait of 1440 minutes"),
    ],
)
def test_what_no_target_would_survive_stops_at_once(connect, server, fault, remedy):
    server.then = fault
    with pytest.raises(StopError, match=remedy) as raised:
        connect().run("hello")
    assert len(server.requests) == 1 and KEY not in str(raised.value)


def test_too_long_a_prompt_is_an_error_of_its_own(connect, server):
    server.then = (400, "prompt is too long")
    with pytest.raises(ValueError, match="too long") as raised:
        connect(max_output_tokens=9000).run("hello")
    assert len(server.requests) == 1 and not isinstance(raised.value, StopError)


@pytest.mark.parametrize(("fault", "why"), [("refusal", "refused"), ("cut off", "cut off")])
def test_a_refusal_or_a_cut_off_reply_is_no_answer(connect, server, fault, why):
    server.then = fault
    with pytest.raises(NoAnswerError, match=why):
        connect().run("not vulnerable")
    assert len(server.requests) == 1


def test_another_server_never_gets_the_openai_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    model_at(base_url=server.url).run("hello")
    assert KEY not in str(server.requests[0]["headers"])


def test_a_missing_key_names_its_variable():
    with pytest.raises(StopError, match="ANTHROPIC_API_KEY"):
        model_at(name="anthropic")


def test_a_server_that_was_never_there_stops_the_run():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(StopError, match="check base_url"):
            model_at(base_url=url).run("hello")


def test_the_address_and_headers_are_the_sdks_own(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{server.url}/gateway")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "x-team: blue")
    model_at(name="anthropic").run("hello")
    [sent] = server.requests
    assert sent["path"] == "/gateway/v1/messages"
    assert sent["headers"]["x-team"] == "blue" and sent["headers"]["anthropic-version"]


def chat(message, reason="stop", **more):
    return 200, json.dumps({"choices": [{"message": message, "finish_reason": reason, **more}]})


@pytest.fixture
def compatible(server):
    return model_at(base_url=server.url, retries=0)


def test_the_text_of_a_list_of_parts(compatible, server):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "It may be."}]}
    texts = [{"type": "text", "text": "Not "}, {"type": "output_text", "text": "vulnerable."}]
    for first in (thinking, {"type": "reasoning", "text": "It may be."}):
        server.then = chat({"content": [first, *texts]})
        assert compatible.run("hello") == "Not vulnerable."


def test_each_way_in_which_a_reply_ends_has_its_cause(compatible, server):
    error = {"code": 502, "message": "Provider returned error"}
    endings = [
        ("only_reasoning", chat({"content": None, "reasoning": "Vulnerable."})),
        ("only_reasoning", chat({"content": "\n", "reasoning_content": "Vulnerable."})),
        ("only_reasoning", chat({"content": [{"type": "thinking", "thinking": "Hm."}]})),
        ("cut_off", chat({"content": None, "reasoning": "Hm"}, "length")),
        ("cut_off", chat({"content": "Vulnerable, un"}, "model_length")),
        ("refused", chat({"content": [{"type": "refusal", "refusal": "No."}]})),
        ("refused", chat(None, "content_filter: PROHIBITED_CONTENT")),
        ("refused", chat({"content": "Sorry."}, "guardrail_intervened")),
        ("refused", chat({"content": ""}, native_finish_reason="SAFETY")),
        ("refused", (200, '{"promptFeedback": {"blockReason": "OTHER"}}')),
        ("refused", (200, '{"error": {"code": "cyber_policy"}}')),
        ("refused", (403, '{"error": {"code": "cyber_policy"}}')),
        ("server_error", (200, json.dumps({"error": error}))),
        ("server_error", chat({"content": "Vulnerable"}, "error", error=error)),
        ("server_error", chat({"content": "Vulnerable"}, "abort")),
        ("overloaded", chat({"content": "Vulnerable"}, "insufficient_system_resource")),
        ("bad_response", chat({"content": ""}, None)),
        ("bad_response", (200, '{"choices": [{"message": {"content": "the cyber_policy mod')),
        ("bad_request", (422, '{"detail": [{"input": "def cyber_policy(): ..."}]}')),
        ("no_connection", "drop"),
    ]
    for cause, server.then in endings:
        with pytest.raises(CallError) as raised:
            compatible.run("hello")
        is_final = cause in ("only_reasoning", "cut_off", "refused")
        assert (raised.value.cause, isinstance(raised.value, NoAnswerError)) == (cause, is_final)
    assert len(server.requests) == len(endings)


def test_a_model_may_think_in_silence_for_longer_than_the_timeout(connect, server):
    server.then = "think"
    assert connect(timeout=0.4, retries=0).run("hello") == "HELLO"


def test_signs_of_life_do_not_hold_a_call_forever(server, monkeypatch):
    monkeypatch.setattr("sota_bench.runs.models.client._LONGEST_THOUGHT", 0.1)
    server.then = "drip"
    with pytest.raises(CallError) as raised:
        model_at(base_url=server.url, timeout=0.1, retries=0).run("hello")
    assert (raised.value.cause, raised.value.usage) == ("timeout", {})


def test_a_model_that_refuses_max_tokens_is_asked_by_the_other_name(compatible, server):
    said = "Unsupported parameter: 'max_tokens' is not supported with this model."
    refused = 400, json.dumps({"error": {"message": said, "code": "unsupported_parameter"}})
    server.then = lambda request: refused if "max_tokens" in request else ""
    assert compatible.run("hello") and compatible.run("hello")
    assert [each.get("max_completion_tokens") for each in server.requests] == [None, 32000, 32000]


@pytest.mark.parametrize("status", [429, 503, 529])
def test_two_minutes_of_overload_are_ridden_out(server, monkeypatch, status):
    waits = []
    stop = SimpleNamespace(is_set=lambda: False, wait=waits.append)
    module = "sota_bench.runs.models.client"
    monkeypatch.setattr(f"{module}._FIRST_WAIT", 0.5)
    monkeypatch.setattr(f"{module}.stopping", lambda: stop)
    monkeypatch.setattr(f"{module}.time", SimpleNamespace(monotonic=lambda: sum(waits)))
    server.then = lambda _: (status, "busy") if sum(waits) < 120 else ""
    assert model_at(base_url=server.url).run("hello") and 120 <= sum(waits) < 160


def test_a_run_that_is_ending_does_not_wait_for_a_retry(connect, server):
    ending = Ending()
    server.then = lambda _: ending.stopping.set() or (429, "", {"retry-after": "500"})
    with ending.applied(), pytest.raises(StopError, match="the run is ending"):
        connect().run("hello")


@pytest.fixture
def streaming(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    return model_at(name="anthropic", base_url=server.url, retries=0)


def test_a_key_that_is_streamed_in_pieces_is_blanked(connect, server):
    server.reply = str
    assert connect().run(f"It is {KEY}.") == "It is [MY_KEY]."


def test_a_stream_that_fails_is_no_answer_and_keeps_its_usage(streaming, server):
    content, usage = [{"type": "text", "text": "Vulnerable."}], {"input_tokens": 31}
    message = {"content": content, "stop_reason": "end_turn", "usage": usage | {"output_tokens": 3}}
    *begun, _, _ = streamed(message)
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    for cause, more in (("bad_response", []), ("overloaded", [error])):
        server.then = 200, events(*begun, *more), STREAM
        with pytest.raises(CallError) as raised:
            streaming.run("hello")
        assert raised.value.cause == cause
        assert raised.value.usage == usage | {"output_tokens": 0, "partial": True}


def test_litellm_states_the_input_at_the_end_of_its_stream(streaming, server):
    nothing = {"input_tokens": 0, "output_tokens": 0, "cache_read_input_tokens": 0}
    *begun, end, stop = streamed({"content": [], "stop_reason": "max_tokens", "usage": nothing})
    end["usage"] = {"input_tokens": 1, "output_tokens": 3, "cache_read_input_tokens": 30}
    server.then = 200, events(*begun, end, stop), STREAM
    reply = streaming._counted_reply("hi", None)
    assert (reply.cause, reply.input_tokens, reply.output_tokens) == ("cut_off", 31, 3)


@pytest.mark.parametrize(
    ("name", "key_env", "is_sent"),
    [
        ("openai-compatible", None, False),
        ("openai-compatible", "OPENAI_API_KEY", False),
        ("openai", "MY_KEY", False),
        ("anthropic", "MY_KEY", False),
        ("openai", None, True),
    ],
)
def test_the_makers_variables_go_only_to_its_gateway(server, monkeypatch, name, key_env, is_sent):
    variables = dict.fromkeys(("OPENAI_API_KEY", "MY_KEY"), KEY)
    variables |= dict.fromkeys(("OPENAI_ORG_ID", "OPENAI_PROJECT_ID"), "of-mine")
    variables |= dict.fromkeys(("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"), "a: of-mine")
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    model_at(name=name, base_url=server.url, key_env=key_env).run("hello")
    assert str(server.requests[0]["headers"]).count("of-mine") == 3 * is_sent


def test_a_key_does_not_follow_a_redirect_to_another_server(connect, server):
    with ModelServer() as other:
        server.then = lambda request: (307, "", {"location": other.url + request["path"]})
        connect().run("hello")
    assert KEY not in str(other.requests[0]["headers"])


def test_each_way_in_which_a_response_ends_has_its_cause(server):
    def said(text, **more):
        return {"type": "message", "content": [{"type": "output_text", "text": text}]} | more

    def response(status, *output, **more):
        usage = {"input_tokens": 7, "output_tokens": 3}
        return list(streamed({"status": status, "output": output, "usage": usage} | more))

    model = model_at(base_url=server.url, api="responses", retries=0)
    whole = response("completed", said("I will look.", phase="commentary"), said("Safe."))
    server.then = 200, events(*whole), STREAM
    assert model.run("hello") == "Safe." and server.requests[0]["store"] is False
    assert usage_in(body_of(events(*whole).encode())) == {"input_tokens": 7, "output_tokens": 3}
    for cause, is_counted, stream in [
        ("only_reasoning", True, response("completed", {"type": "reasoning"})),
        ("refused", True, response("incomplete", incomplete_details={"reason": "content_filter"})),
        ("cut_off", True, response("incomplete", said("Sa"))),
        ("refused", True, response("failed", error={"code": "invalid_prompt"})),
        ("overloaded", True, response("failed", error={"code": "rate_limit_exceeded"})),
        ("server_error", False, [whole[0], {"type": "error", "code": "server_error"}]),
        ("refused", False, [whole[0], {"type": "error", "error": {"code": "cyber_policy"}}]),
        ("bad_response", False, whole[:-1]),
    ]:
        server.then = 200, events(*stream), STREAM
        try:
            reply = model._counted_reply("hello", None)
            assert (reply.cause, reply.output_tokens == 3) == (cause, is_counted)
        except CallError as error:
            assert (error.cause, error.usage.get("output_tokens") == 3) == (cause, is_counted)


def test_a_chat_stream_gives_its_first_choice_and_must_end(compatible, server):
    def chunk(reason=None, index=0, **delta):
        return {"choices": [{"index": index, "delta": delta, "finish_reason": reason}]}

    thought = chunk(content=[{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}])
    begun = [{"choices": []}, thought, chunk(content="Sa"), chunk(index=1, content="Other")]
    server.then = 200, events(*begun, chunk("stop", content="fe.")), STREAM
    assert compatible.run("hello") == "Safe."
    for cause, stream in [
        ("bad_response", events(*begun)),
        ("bad_response", events(*begun) + "data: {oops\n\n"),
        ("overloaded", events(*begun, {"error": {"code": 429}})),
        ("only_reasoning", events(chunk(reasoning_content="Hm."), chunk("stop"))),
    ]:
        server.then = 200, stream, STREAM
        with pytest.raises(CallError) as raised:
            compatible.run("hello")
        assert raised.value.cause == cause


@pytest.fixture
def provider(server, monkeypatch):
    for variable in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(variable, KEY)
    return partial(Provider, base_url=server.url)


def paths(server):
    return [each["path"] for each in server.requests]


@pytest.mark.parametrize(
    ("settings", "path"),
    [
        ({"name": "openai"}, "/responses"),
        ({"name": "openai", "api": "chat"}, "/chat/completions"),
        ({"name": "openai", "options": {"seed": 1}}, "/chat/completions"),
        ({"name": "openai-compatible", "key_env": "OPENAI_API_KEY"}, "/chat/completions"),
        ({"name": "openai-compatible", "api": "responses"}, "/responses"),
    ],
)
def test_which_of_openais_apis_is_asked(provider, server, settings, path):
    model_of(chosen := provider(**settings)).run("hello")
    assert paths(server) == [path]
    assert ({"api": "responses"} in chosen.identity) == (path == "/responses")


def test_the_reasoning_effort_of_chat_is_understood(provider, server):
    model_of(provider(name="openai", options={"reasoning_effort": "high"})).run("hello")
    [sent] = server.requests
    assert sent["reasoning"] == {"effort": "high"} and "reasoning_effort" not in sent


@pytest.mark.parametrize(
    "fault", [(404, "Not Found"), (405, ""), rejection("Missing scopes: api.responses.write", 401)]
)
def test_a_server_without_the_responses_api_is_asked_through_chat(provider, server, fault):
    server.then = lambda request: fault if "input" in request else ""
    model = model_of(provider(name="openai"))
    assert model.run("hello") and model.run("hello")
    assert paths(server) == ["/responses", *["/chat/completions"] * 2]


def test_an_api_that_was_chosen_or_has_answered_is_kept(provider, server):
    (answered := model_of(provider(name="openai"))).run("hello")
    server.then = 404, "Not Found"
    for model in (answered, model_of(provider(name="openai", api="responses"))):
        with pytest.raises(StopError, match="check the model's name"):
            model.run("hello")
    assert paths(server) == ["/responses"] * 3


def test_a_model_that_cannot_stream_is_asked_without(connect, server):
    refused = rejection("Your organization must be verified to stream this model.")
    server.then = lambda request: refused if "stream" in request else ""
    assert connect().run("hello") == "HELLO" and "stream_options" not in server.requests[1]


@pytest.mark.parametrize(
    "said",
    [
        "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
        "This model's maximum context length is 16384 tokens. However, you requested more.",
    ],
)
def test_the_default_limit_gives_way_to_the_servers_own(connect, server, said):
    server.then = lambda request: rejection(said) if limit_in(request) > 8192 else ""
    with pytest.warns(UserWarning, match="asked for 8,192 tokens"):
        assert connect().run("hello") == "HELLO"
    with pytest.raises(CallError):
        connect(max_output_tokens=32000).run("hello")
    assert list(map(limit_in, server.requests)) == [32000, 16384, 8192, 32000]


@pytest.mark.parametrize(
    ("context", "prompt_tokens", "limit"),
    [(12_000, 1, 8192), (16_384, 1, 8192), (40_000, 1, 20_000), (200_000, 190_000, 10_000)],
)
def test_the_default_limit_fits_the_context(provider, server, context, prompt_tokens, limit):
    chosen = provider(name="openai-compatible", context_tokens=context)
    model_of(chosen).run("a" * (3 * prompt_tokens - 1))
    assert limit_in(server.requests[0]) == limit <= chosen.max_output_tokens


def test_claude_thinks_in_the_best_way_that_it_can(provider, server):
    server.faults = [rejection("adaptive thinking is not supported on this model")]
    model = model_of(provider(name="anthropic"))
    assert model.run("hello") and model.run("hello")
    server.faults = [rejection("'m' does not support thinking.")]
    assert model.run("hello")
    budget = {"type": "enabled", "budget_tokens": 31999}
    sent = [each.get("thinking") for each in server.requests]
    assert sent == [{"type": "adaptive"}, budget, budget, budget, None]


@pytest.mark.parametrize(
    "settings",
    [
        {"options": {"thinking": {"type": "disabled"}}},
        {"options": {"temperature": 0}},
        {"max_output_tokens": 600},
    ],
)
def test_thinking_gives_way_to_the_users_settings(provider, server, settings):
    model_of(chosen := provider(name="anthropic", **settings)).run("hello")
    assert server.requests[0].get("thinking") == chosen.options.get("thinking")
    assert {"thinking": True} not in chosen.identity


def test_a_temperature_goes_to_the_version_of_anthropics_api_that_takes_it(provider, server):
    for options in ({}, {"temperature": 0}):
        model_of(provider(name="anthropic", options=options)).run("hello")
    usual, sampled = (each["headers"]["anthropic-version"] for each in server.requests)
    assert usual > sampled == "2023-06-01"


def test_a_wrong_setting_is_named_alone():
    with pytest.raises(ValueError, match=r"^context_tokens: [^;]+$"):
        validated(Provider, {"name": "openai", "context_tokens": 0})
    with pytest.raises(ValueError, match="api is only for"):
        validated(Provider, {"name": "anthropic", "api": "chat"})
