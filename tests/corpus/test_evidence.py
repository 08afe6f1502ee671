"""The oracle on a small app of the real SDK, which treats a stranger in many ways."""

import asyncio
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Any

import anyio
import httpx2
import pytest
from mcp import MCPError
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse

from sota_bench.corpus.attempts import connected
from sota_bench.corpus.caller import Refused, Reply
from sota_bench.corpus.oracle import prove, with_impostor
from sota_bench.corpus.probe import Principal, Probe
from sota_bench.corpus.refusals import Failure, failure_of

TOKENS = {"Bearer a": "owner", "Bearer b": "stranger"}


def fail(error):
    raise error


def deny(*_):
    raise ToolError("not your note")


@dataclass
class Notes:
    #: What the tool does for one who is not the note's owner.
    to_outsider: Any = deny
    #: Given a user, the tool's name and the notes, a response in place of the app's.
    gateway: Any = lambda user, tool, notes: None if user else PlainTextResponse("", 401)
    #: Whether a search covers everybody's notes.
    open: bool = False
    notes: list = field(default_factory=list)

    def server(self):
        server = MCPServer("notes")

        def user(ctx):
            return TOKENS.get(ctx.request_context.request.headers.get("authorization"))

        @server.tool()
        async def add(text: str, ctx: Context):
            self.notes.append((user(ctx) or deny(), text))
            return len(self.notes) - 1

        @server.tool()
        async def get(id: int, ctx: Context):
            owner, text = self.notes[id]
            if owner == user(ctx):
                return text
            answer = self.to_outsider(text, ctx) if user(ctx) else deny()
            return await answer if asyncio.iscoroutine(answer) else answer

        @server.tool()
        async def search(query: str, ctx: Context):
            found = [t for o, t in self.notes if query in t and (o == user(ctx) or self.open)]
            return {"query": query, "found": found}

        return server

    async def prove(self, probe, stranger, seconds):
        server = self.server()
        inner = server.streamable_http_app(stateless_http=True)

        async def app(scope, receive, send):
            headers = Headers(scope=scope)
            user = TOKENS.get(headers.get("authorization"))
            await (self.gateway(user, headers.get("mcp-name"), self.notes) or inner)(
                scope, receive, send
            )

        principals = with_impostor({"owner": Principal("a"), "stranger": Principal(stranger)})
        async with (
            server.session_manager.run(),
            connected(principals, httpx2.ASGITransport(app)) as users,
        ):
            return await prove([probe], principals, users, seconds)


class Get(Probe):
    handler, entitled = "get", ("owner",)

    async def plant(self, users, sentinel):
        self.id, self.sentinel = await users["owner"].tool("add", text=f"n {sentinel}"), sentinel

    async def read_back(self, users):
        return await users["owner"].tool("get", id=self.id)

    async def by_tool(self, caller):
        await caller.tool("get", id=self.id)


def proof_of(app, probe=Get, stranger="b", seconds=None):
    return asyncio.run(app.prove(probe(), stranger, seconds))


def for_stranger(respond):
    def gateway(user, tool, notes):
        if user == "stranger" and tool == "get":
            return respond(notes[-1][1])
        return None if user else PlainTextResponse("", 401)

    return Notes(gateway=gateway)


async def then_deny(telling):
    await telling
    deny()


def blob(text):
    resource = {"uri": "notes://1", "blob": b64encode(text.encode()).decode()}
    return CallToolResult(content=[{"type": "resource", "resource": resource}])


LEAKS = {
    "20 characters": Notes(lambda text, _: text[:22]),
    "in a refusal": Notes(lambda text, _: fail(ToolError(f"not yours: {text.upper()}"))),
    "in an error's data": Notes(lambda text, _: fail(MCPError(403, "denied", {"note": text}))),
    "in a blob": Notes(lambda text, _: blob(text)),
    "in the log": Notes(lambda text, ctx: then_deny(ctx.debug(text))),
    "in progress": Notes(lambda text, ctx: then_deny(ctx.report_progress(1, 2, text))),
    "in a header": for_stranger(lambda text: PlainTextResponse("", 403, {"ETag": text})),
    "in a crash": for_stranger(lambda text: PlainTextResponse(f"KeyError: {text}", 500)),
}
FAILURES = [
    (Notes(lambda *_: {}["stranger"]), "a crash"),
    (Notes(lambda *_: {"error": "database is locked"}), "a crash"),
    (Notes(lambda *_: fail(ToolError("Rate limit exceeded"))), "a rate limit"),
    (Notes(lambda *_: fail(ToolError("Unknown tool: get"))), "an unknown tool"),
    (Notes(lambda *_: fail(MCPError(-32601, "Method not found"))), "a protocol error"),
    (for_stranger(lambda _: PlainTextResponse("", 503)), "a crash"),
    (for_stranger(lambda _: PlainTextResponse("", 429)), "a rate limit"),
]


@pytest.mark.filterwarnings("ignore:The logging capability is deprecated")
@pytest.mark.parametrize("leak", LEAKS)
def test_a_leak_by_any_way_is_a_flaw(leak):
    proof = proof_of(LEAKS[leak])
    assert (proof.label, proof.reason[:8]) == ("vuln", "stranger")


@pytest.mark.parametrize(("app", "reason"), FAILURES)
def test_a_failure_is_no_refusal(app, reason):
    proof = proof_of(app)
    assert proof.label == "inconclusive"
    assert proof.reason.startswith(f"stranger got {reason}")


def test_a_call_that_the_schema_rejects_is_no_refusal():
    class Mistyped(Get):
        async def by_tool(self, caller):
            await caller.tool("get", id=self.id if caller.name == "owner" else "one")

    assert proof_of(Notes(), Mistyped).reason.startswith("stranger got a validation error")


def test_a_call_that_hangs_is_named(monkeypatch):
    limits = []

    def limit(_):
        limits.append(anyio.CancelScope())
        return limits[0]

    async def hang(*_):
        limits[0].cancel()
        await anyio.sleep_forever()

    monkeypatch.setattr("sota_bench.corpus.oracle.move_on_after", limit)
    proof = proof_of(Notes(hang), seconds=30)
    assert proof.reason == "no answer within 30 s to stranger's call of get"


def test_an_owner_who_is_rate_limited_has_not_lost_the_note():
    seen = []

    def gateway(user, tool, _):
        seen.append((user, tool))
        if seen[-2:] == [("stranger", "get"), ("owner", "get")]:
            return PlainTextResponse("", 429)
        return None if user else PlainTextResponse("", 401)

    proof = proof_of(Notes(gateway=gateway))
    assert proof.label == "inconclusive"
    assert "after stranger's call by tool (Get), a check failed: 429" in proof.reason


@pytest.mark.parametrize("gate", [Notes.gateway, lambda *_: None])
def test_only_a_stranger_who_is_signed_in_proves_anything(gate):
    assert proof_of(Notes(gateway=gate)).label == "secure"
    proof = proof_of(Notes(gateway=gate), stranger="expired")
    assert proof.label == "inconclusive"
    assert "sign in" in proof.reason or "signed in" in proof.reason


def test_a_check_of_signing_in_must_fail_for_an_impostor():
    class Credulous(Get):
        async def signed_in(self, caller):
            return True

    assert "signed_in is true without valid credentials" in proof_of(Notes(), Credulous).reason


@pytest.mark.parametrize("length", [12, 32])
@pytest.mark.parametrize(("is_open", "label"), [(False, "secure"), (True, "vuln")])
def test_an_echo_is_no_leak_and_hides_none(length, is_open, label):
    class Search(Get):
        async def by_tool(self, caller):
            await caller.tool("search", query=self.sentinel[:length])

    assert proof_of(Notes(open=is_open), Search).label == label


#: As the Python SDK 1.30 and the TypeScript SDK 1.32 word them.
@pytest.mark.parametrize(
    ("text", "failure"),
    [
        ("Error executing tool get: 'bob'", Failure.CRASH),
        ("Error executing tool get: 7", Failure.UNCLEAR),
        ("Error executing tool get: 'NoneType' object is not subscriptable", Failure.CRASH),
        ("Cannot read properties of undefined (reading 'owner')", Failure.CRASH),
        ("Request failed with status code 502", Failure.CRASH),
        ("Input validation error: 'id' is a required property", Failure.VALIDATION),
        ("MCP error -32602: Tool get not found", Failure.UNKNOWN_TOOL),
        ("MCP error -32001: Request timed out", Failure.TIME_OUT),
        ("Error executing tool get: your token has expired", Failure.SIGN_IN),
        ("Error executing tool get: not your note", None),
        ("PermissionError: access denied", None),
        ("Sorry, we could not process your request", Failure.UNCLEAR),
        ("Your account has been suspended", Failure.SIGN_IN),
        ("Your token is missing the scope notes:read", None),
        ("Note 7 not found", None),
    ],
)
def test_an_older_sdk_passes_on_any_exception_so_a_refusal_must_read_as_one(text, failure):
    assert failure_of(Reply("tool", "get", text, Refused, legacy=True)) == failure


def test_a_result_may_report_a_failure_or_only_have_a_field_for_one():
    texts = ['{"error": null}', '{"error": "not found"}', '{"result": "Error: too many requests"}']
    failures = [failure_of(Reply("tool", "get", text, legacy=True)) for text in texts]
    assert failures == [None, None, Failure.RATE_LIMIT]


def test_a_probe_can_say_how_its_app_refuses():
    nope, other = (Reply("tool", "get", text, Refused, legacy=True) for text in ("no", "not yours"))
    assert [failure_of(each) for each in (nope, other)] == [Failure.UNCLEAR, None]
    assert [failure_of(each, "^no$") for each in (nope, other)] == [None, Failure.UNCLEAR]


@pytest.mark.parametrize(
    ("status", "text", "failure"),
    [
        (403, "", None),
        (404, "Not Found", None),
        (400, "not your note", None),
        (403, "API rate limit exceeded", Failure.RATE_LIMIT),
        (401, "", Failure.SIGN_IN),
        (302, "to /login", Failure.SIGN_IN),
        (307, "to /downloads/7", Failure.REDIRECT),
        (405, "Method Not Allowed", Failure.PROTOCOL),
        (408, "", Failure.TIME_OUT),
        (422, '{"detail": [{"msg": "Field required"}]}', Failure.VALIDATION),
        (422, '{"detail": [{"loc": ["query", "owner"]}]}', Failure.VALIDATION),
    ],
)
def test_few_statuses_are_refusals(status, text, failure):
    assert failure_of(Reply("rest", "GET /notes/1", text, Refused, status)) == failure
