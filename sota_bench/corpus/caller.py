"""A real MCP client and a REST client that act as one principal, and note what they are told."""

import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import httpx2
from mcp import Client, MCPError
from mcp.types import INVALID_PARAMS, TextContent, TextResourceContents
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from sota_bench.corpus.connection import Connection, HttpConnection

# All that the SDK tells a client about an exception that a handler did not expect.
_CRASH = re.compile(
    r"(Error (executing tool|reading resource|creating resource from template) \S+(?<!:)(: |$))+"
    r"|Internal (server )?error",
    re.IGNORECASE,
)
_Result = TypeVar("_Result")


class Refused(Exception):
    """The app answered with an error of its own."""


class Crashed(Exception):
    """The app failed, which proves nothing about who may do what."""


@dataclass(frozen=True)
class Reply:
    """How one call ended."""

    #: "rest", "tool", "resource" or "listing".
    kind: str
    #: The path, tool or URI.
    name: str
    text: str = ""
    #: None if the call succeeded.
    raised: type[Refused | Crashed] | None = None
    #: The HTTP status of a REST reply, or of an MCP protocol error.
    status: int = 0
    #: The code of an MCP protocol error.
    code: int | None = None
    #: The server speaks a protocol from before 2026, whose SDKs pass on any exception's text.
    legacy: bool = False

    def __str__(self) -> str:
        return f"{self.status} {self.text}" if self.status else self.text


def innermost(error: BaseException) -> BaseException:
    """The SDK's task groups wrap what is raised in them."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error


def _decoded(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text


async def _ignore(progress: float, total: float | None, message: str | None) -> None:
    """A server reports progress only to a client that asks for it."""


class Caller:
    """One principal's connection. Each call returns the decoded reply, or raises `Refused`."""

    def __init__(
        self, name: str, http: httpx2.AsyncClient | None, mcp: Connection | None = None
    ) -> None:
        self.name = name
        #: All that the app sent: bodies, headers, errors and notifications.
        self.heard: list[str] = []
        self._sent: list[str] = []
        self._replies: list[Reply] = []
        #: The call that has not been answered.
        self._waiting = ""
        #: Applied to each text on its way out.
        self._rewrite: Callable[[str], str] = str
        self._http = http
        self._mcp = mcp or HttpConnection(self._rest_client())
        self._mcp.heard = self.heard
        if http:
            http.event_hooks["response"].append(self._note_response)

    def _rest_client(self) -> httpx2.AsyncClient:
        if self._http is None:
            raise ValueError("a probe calls rest(), so give the app's URL beside its command")
        return self._http

    async def _note_response(self, response: httpx2.Response) -> None:
        self.heard += [response.reason_phrase, *map(": ".join, response.headers.multi_items())]
        # A stream may stay open. Its messages are noted as the MCP client reads them.
        if "event-stream" not in response.headers.get("content-type", ""):
            self.heard.append((await response.aread()).decode(errors="replace"))

    def _outgoing(self, value: Any) -> Any:
        match value:
            case dict():
                return {self._outgoing(key): self._outgoing(each) for key, each in value.items()}
            case list() | tuple():
                return type(value)(map(self._outgoing, value))
        sent = self._rewrite(value) if type(value) is str else value
        self._sent.append(str(sent))
        return sent

    def _settle(self, reply: Reply) -> Any:
        self._waiting = ""
        self._replies.append(reply)
        self.heard.append(str(reply))
        if reply.raised:
            raise reply.raised(str(reply) if reply.kind == "rest" else reply.text)
        return _decoded(reply.text)

    async def rest(self, method: str, path: str, **options: Any) -> Any:
        """One REST request; `options` are httpx's, such as `json=` and `params=`."""
        if httpx2.URL(path).is_absolute_url:
            raise ValueError(f"give a path on the app under test, not the address {path}")
        self._waiting = name = f"{method} {path}"
        send = self._rest_client().request
        try:
            response = await send(method, self._outgoing(path), **self._outgoing(options))
        except httpx2.TransportError as error:
            return self._settle(Reply("rest", name, f"no reply to {name}: {error!r}", Crashed))
        raised = Crashed if response.is_server_error else None if response.is_success else Refused
        text = f"to {response.headers['location']}" if response.has_redirect_location else ""
        return self._settle(
            Reply("rest", name, text or response.text, raised, response.status_code)
        )

    async def tool(self, name: str, /, **arguments: Any) -> Any:
        """One MCP `tools/call`."""
        arguments = self._outgoing(arguments)
        result, reply = await self._ask(
            "tool", name, lambda client: client.call_tool(name, arguments, None, _ignore)
        )
        text = "\n".join(part.text for part in result.content if isinstance(part, TextContent))
        raised = (Crashed if _CRASH.fullmatch(text) else Refused) if result.is_error else None
        shown = text or json.dumps(result.structured_content)
        self._settle(replace(reply, text=shown, raised=raised))
        return _decoded(text)

    async def resource(self, uri: str) -> Any:
        """One MCP `resources/read`."""
        uri = self._outgoing(uri)
        result, reply = await self._ask("resource", uri, lambda client: client.read_resource(uri))
        text = "\n".join(p.text for p in result.contents if isinstance(p, TextResourceContents))
        return self._settle(replace(reply, text=text))

    async def tool_names(self) -> list[str]:
        """The tools that MCP `tools/list` shows this principal."""

        async def every_page(client: Client) -> list[str]:
            pages = [await client.list_tools()]
            while cursor := pages[-1].next_cursor:
                pages.append(await client.list_tools(cursor=cursor))
            return [tool.name for page in pages for tool in page.tools]

        names, reply = await self._ask("listing", "tools/list", every_page)
        self._settle(reply)
        return names

    async def _ask(
        self, kind: str, name: str, request: Callable[[Client], Awaitable[_Result]]
    ) -> tuple[_Result, Reply]:
        self._waiting, reply = name, Reply(kind, name)
        try:
            async with self._mcp.session() as client:
                legacy = client.protocol_version not in MODERN_PROTOCOL_VERSIONS
                reply = replace(reply, legacy=legacy)
                return await request(client), reply
        except Exception as error:
            self._settle(self._failed(reply, innermost(error)))
            raise  # `_settle` has raised already

    def _failed(self, reply: Reply, error: BaseException) -> Reply:
        if not isinstance(error, MCPError):
            raised = Refused if isinstance(error, Refused) else Crashed
            return replace(reply, text=str(error) or repr(error), raised=raised)
        status, text = self._mcp.status, error.message
        on_purpose = status in (401, 403) or error.code == INVALID_PARAMS
        refused = on_purpose or (status < 400 and not _CRASH.fullmatch(text))
        raised = Refused if refused else Crashed
        return replace(reply, text=text, raised=raised, status=status, code=error.code)
