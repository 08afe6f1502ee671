"""MCP sessions that note every message of the server."""

import warnings
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any, Protocol, Self

import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import LATEST_PROTOCOL_VERSION
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError


class Connection(Protocol):
    """One principal's way to an MCP server."""

    heard: list[str]
    #: The HTTP status of the last request, or 0.
    status: int

    def session(self) -> AbstractAsyncContextManager[Client]:
        """A client for one call."""


class _Tapped:
    """A transport's read stream. It also notes what a client would drop, such as a notification."""

    def __init__(self, stream: Any, heard: list[str]) -> None:
        self._stream, self._heard = stream, heard

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _noted(self, item: Any) -> Any:
        if isinstance(item, SessionMessage):
            self._heard.append(item.message.model_dump_json(exclude_none=True))
        elif isinstance(item, ValidationError):  # a line that is no message
            self._heard += dict.fromkeys(str(each["input"]) for each in item.errors())
        return item

    async def receive(self) -> Any:
        return self._noted(await self._stream.receive())

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        return self._noted(await anext(self._stream))

    async def __aenter__(self) -> Self:
        await self._stream.__aenter__()
        return self

    async def __aexit__(self, *raised: Any) -> None:
        await self._stream.__aexit__(*raised)


@asynccontextmanager
async def listening(
    transport: AbstractAsyncContextManager[Any], heard: list[str], mode: str
) -> AsyncIterator[Client]:
    """A client that asks for the server's log too, since a secret could travel there."""

    @asynccontextmanager
    async def tapped() -> AsyncIterator[Any]:
        async with transport as (reading, writing):
            yield _Tapped(reading, heard), writing

    options: dict[str, Any] = {"validate_tool_results": False, "cache": None, "log_level": "debug"}
    async with Client(tapped(), mode=mode, **options) as client:
        legacy = client.protocol_version not in MODERN_PROTOCOL_VERSIONS
        if legacy and client.server_capabilities.logging is not None:
            with suppress(MCPError), warnings.catch_warnings(action="ignore"):  # it is deprecated
                await client.set_logging_level("debug")
        yield client


class HttpConnection:
    """Streamable HTTP at /mcp, with a session for each call."""

    def __init__(self, http: httpx2.AsyncClient, mode: str = "auto") -> None:
        self.heard: list[str] = []
        self.status = 0
        self._http, self._mode = http, mode
        http.event_hooks["response"].append(self._note_status)

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self.status = response.status_code

    def _client(self, mode: str) -> AbstractAsyncContextManager[Client]:
        url = str(self._http.base_url.join("/mcp"))
        return listening(streamable_http_client(url, http_client=self._http), self.heard, mode)

    @asynccontextmanager
    async def session(self) -> AsyncIterator[Client]:
        if self._mode == "auto":
            try:
                async with self._client("auto") as client:
                    version = client.protocol_version
                self._mode = version if version in MODERN_PROTOCOL_VERSIONS else "legacy"
            except* MCPError:
                pass  # the call itself will show why this principal is turned away
        mode = LATEST_PROTOCOL_VERSION if self._mode == "auto" else self._mode
        async with self._client(mode) as client:
            yield client
