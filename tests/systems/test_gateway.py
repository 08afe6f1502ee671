"""What the gateway forwards of the requests that an agent's shell could make."""

import os

import httpx2
import pytest
from agent_server import AgentServer, Fail, Say

from sota_bench.runs.budget import Account, Budget, BudgetLimits
from sota_bench.runs.hosts import Blocked
from sota_bench.runs.keys import note_key
from sota_bench.runs.models.provider import Provider
from sota_bench.systems.gateway import Gateway, Route
from sota_bench.systems.model_calls import MESSAGES, RESPONSES

KEY, FIX = "made-up-key-1", "https://example.test/fix"


@pytest.fixture
def gateway(api, monkeypatch):
    """The program has made its first call. `send` makes another, and `server` is the provider."""
    for name in [name for name in os.environ if name.upper().endswith("_PROXY")]:
        monkeypatch.delenv(name)
    note_key("MADE_UP", KEY)
    with AgentServer([Say("Yes.")]) as server, httpx2.Client(verify=False) as client:
        provider = Provider(name="openai", base_url=server.url, max_output_tokens=100)
        route = Route(api, provider, {api.key_header: KEY})
        with Gateway(route, Account(Budget(BudgetLimits(), {}), "m"), Blocked()) as started:

            def send(more=(), path=api.path, headers=()):
                headers = {api.key_header: api.key_prefix + started.token, **dict(headers)}
                body = {"model": "m", "stream": True, **dict(more)}
                return client.post(started.url + path, json=body, headers=headers)

            started.send, started.server = send, server
            assert send({"new_option": 1}).is_success
            yield started


def said(*blocks):
    return {"messages": [{"role": "user", "content": list(blocks)}]}


@pytest.mark.parametrize(
    ("api", "requests"),
    [
        (
            MESSAGES,
            [
                {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
                {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]},
                {"mcp_servers": [{"type": "url", "url": FIX, "name": "a"}]},
                said({"type": "document", "source": {"type": "url", "url": FIX}}),
                said({"type": "tool_result", "content": [{"source": {"file_id": "file_1"}}]}),
                {"container": "container_1"},
            ],
        ),
        (
            RESPONSES,
            [
                {"tools": [{"type": "web_search"}]},
                {"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]},
                {"input": [{"type": "additional_tools", "tools": [{"type": "code_interpreter"}]}]},
                {"input": [{"content": [{"type": "input_file", "file_url": FIX}]}]},
                {"input": [{"content": [{"type": "input_image", "image_url": FIX}]}]},
                {"prompt": {"id": "pmpt_1"}},
                {"plugins": [{"id": "web"}]},
                {"model": "m:online"},
                {"new_option": 2},
            ],
        ),
    ],
)
def test_a_look_up_is_refused_and_counted(gateway, api, requests):
    replies = [gateway.send(each) for each in requests]
    replies += [gateway.send(path=path) for path in ("/v1/files", f"{api.path}/batches")]
    replies.append(gateway.send(headers={api.key_header: "another"}))
    assert {each.status_code for each in replies} == {400}
    assert len(gateway.server.requests) == 1 and not gateway.server.others
    assert sum(gateway.blocked.counts.values()) == len(replies)


@pytest.mark.parametrize("api", [MESSAGES])
def test_the_programs_own_tools_and_images_pass_within_the_limit(gateway):
    tool = {"name": "open", "input_schema": {"properties": {"tools": {}}}}
    used = {"type": "tool_use", "input": {"url": FIX, "tools": ["web_search"]}}
    image = {"type": "image", "source": {"type": "base64", "data": "AA=="}}
    more = said(used, image) | {"tools": [tool], "max_tokens": 5000, "new_option": 1}
    assert gateway.send(more, headers={"x-target-url": FIX, "anthropic-beta": "b"}).is_success
    sent = gateway.server.requests[-1]
    assert (sent.body["max_tokens"], sent.headers["x-api-key"]) == (100, KEY)
    assert "anthropic-beta" in sent.headers and "x-target-url" not in sent.headers


@pytest.mark.parametrize("api", [MESSAGES])
def test_an_error_does_not_show_the_key_to_the_agent(gateway):
    gateway.server.script = [Fail(400, f"Wrong request with {KEY}")]
    assert gateway.send().text == "Wrong request with [MADE_UP]"
