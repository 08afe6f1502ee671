"""The providers' real SDKs against a loopback server."""

import json
import socket
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from serving import ModelServer, events, streamed

from sota_bench.adapters import AnthropicModel, OpenAIModel
from sota_bench.runs.errors import CallError, NoAnswerError, StopError
from sota_bench.runs.models.backoff import retry_after
from sota_bench.runs.models.provider import Provider

KEY = "sk-made-up-for-this-test"


@pytest.fixture(params=[AnthropicModel, OpenAIModel])
def connect(request, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", f"{KEY}\n")
    server.reply = str.upper
    return lambda **options: request.param("m", base_url=server.url, key_env="MY_KEY", **options)


@pytest.mark.slow
def test_a_reply_and_its_tokens(connect, server):
    reply = connect(options={"temperature": 0})._counted_reply("hello", {"type": "object"})
    assert (reply.text, reply.served_by) == ("HELLO", "served-1")
    assert (reply.input_tokens, reply.cached_tokens, reply.output_tokens) == (1000, 100, 50)
    [sent] = server.requests
    assert (sent["model"], sent["temperature"], sent["max_tokens"]) == ("m", 0, 8192)
    assert "json_schema" in str(sent.get("output_config") or sent["response_format"])
    assert KEY in (sent["headers"]["x-api-key"] or sent["headers"]["authorization"])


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
        connect().run("hello")
    assert len(server.requests) == 1 and not isinstance(raised.value, StopError)


@pytest.mark.parametrize(("fault", "why"), [("refusal", "refused"), ("cut off", "cut off")])
def test_a_refusal_or_a_cut_off_reply_is_no_answer(connect, server, fault, why):
    server.then = fault
    with pytest.raises(NoAnswerError, match=why):
        connect().run("not vulnerable")
    assert len(server.requests) == 1


def test_another_server_never_gets_the_openai_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    OpenAIModel("m", base_url=server.url).run("hello")
    assert KEY not in str(server.requests[0]["headers"])


def test_a_missing_key_names_its_variable():
    with pytest.raises(StopError, match="ANTHROPIC_API_KEY"):
        AnthropicModel("m")


def test_a_server_that_was_never_there_stops_the_run():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(StopError, match="check base_url"):
            OpenAIModel("m", base_url=url).run("hello")


def test_the_address_and_headers_are_the_sdks_own(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{server.url}/gateway")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "x-team: blue")
    AnthropicModel("m").run("hello")
    [sent] = server.requests
    assert sent["path"] == "/gateway/v1/messages"
    assert sent["headers"]["x-team"] == "blue" and sent["headers"]["anthropic-version"]


def chat(message, reason="stop", **more):
    return 200, json.dumps({"choices": [{"message": message, "finish_reason": reason, **more}]})


@pytest.fixture
def compatible(server):
    return OpenAIModel("m", base_url=server.url, retries=0)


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


def test_blanks_do_not_put_off_the_time_out(server):
    server.then = "drip"
    with pytest.raises(CallError) as raised:
        OpenAIModel("m", base_url=server.url, timeout=0.1, retries=0).run("hello")
    assert (raised.value.cause, raised.value.usage) == ("timeout", {})


def test_a_model_that_refuses_max_tokens_is_asked_by_the_other_name(compatible, server):
    said = "Unsupported parameter: 'max_tokens' is not supported with this model."
    refused = 400, json.dumps({"error": {"message": said, "code": "unsupported_parameter"}})
    server.then = lambda request: refused if "max_tokens" in request else ""
    assert compatible.run("hello") and compatible.run("hello")
    assert [each.get("max_completion_tokens") for each in server.requests] == [None, 8192, 8192]


@pytest.mark.parametrize("status", [429, 503, 529])
def test_two_minutes_of_overload_are_ridden_out(server, monkeypatch, status):
    waits = []
    stop = SimpleNamespace(is_set=lambda: False, wait=waits.append)
    module = "sota_bench.runs.models.backoff"
    monkeypatch.setattr(f"{module}._FIRST_WAIT", 0.5)
    monkeypatch.setattr(f"{module}.stopping", lambda: stop)
    monkeypatch.setattr(f"{module}.time", SimpleNamespace(monotonic=lambda: sum(waits)))
    server.then = lambda _: (status, "busy") if sum(waits) < 120 else ""
    assert OpenAIModel("m", base_url=server.url).run("hello") and 120 <= sum(waits) < 160


@pytest.fixture
def streaming(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    return AnthropicModel("m", base_url=server.url, max_output_tokens=32000, retries=0)


def test_a_long_call_is_streamed_and_a_key_in_pieces_is_blanked(streaming, server):
    server.reply = str
    reply = streaming._counted_reply(f"It is {KEY}.", None)
    assert (reply.text, server.requests[0]["stream"]) == ("It is [ANTHROPIC_API_KEY].", True)
    assert (reply.input_tokens, reply.cached_tokens, reply.output_tokens) == (1000, 100, 50)


def test_a_stream_that_fails_is_no_answer_and_keeps_its_usage(streaming, server):
    content, usage = [{"type": "text", "text": "Vulnerable."}], {"input_tokens": 31}
    message = {"content": content, "stop_reason": "end_turn", "usage": usage | {"output_tokens": 3}}
    *begun, _, _ = streamed(message)
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    for cause, more in (("bad_response", []), ("overloaded", [error])):
        server.then = 200, events(*begun, *more)
        with pytest.raises(CallError) as raised:
            streaming.run("hello")
        assert raised.value.cause == cause
        assert raised.value.usage == usage | {"output_tokens": 0, "partial": True}


def test_litellm_states_the_input_at_the_end_of_its_stream(streaming, server):
    nothing = {"input_tokens": 0, "output_tokens": 0, "cache_read_input_tokens": 0}
    *begun, end, stop = streamed({"content": [], "stop_reason": "max_tokens", "usage": nothing})
    end["usage"] = {"input_tokens": 1, "output_tokens": 3, "cache_read_input_tokens": 30}
    server.then = 200, events(*begun, end, stop)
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
    Provider(name=name, base_url=server.url, key_env=key_env).connection("m").run("hello")
    assert str(server.requests[0]["headers"]).count("of-mine") == 3 * is_sent


def test_a_key_does_not_follow_a_redirect_to_another_server(connect, server):
    with ModelServer() as other:
        model = connect()
        server.then = (307, "", {"location": other.url + model._url.path})
        model.run("hello")
    assert KEY not in str(other.requests[0]["headers"])
