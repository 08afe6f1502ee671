"""A real MCP client and a REST client that act as one principal, and note what they are told."""

import json
import re
from base64 import b64decode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.types import (
    INVALID_PARAMS,
    LATEST_PROTOCOL_VERSION,
    BlobResourceContents,
    TextContent,
    TextResourceContents,
)

# All that the SDK tells a client about an exception that a handler did not expect.
_CRASH = re.compile(
    r"(Error (executing tool|reading resource|creating resource from template) \S+(?<!:)(: |$))+"
    r"|Internal (server )?error",
    re.IGNORECASE,
)


class Refused(Exception):
    """The app said no, on purpose."""


class Crashed(Exception):
    """The app failed, which proves nothing about who may do what."""


def _decoded(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text


class Caller:
    """One principal's connection. Each call returns the decoded reply, or raises `Refused`."""

    def __init__(self, name: str, http: httpx2.AsyncClient) -> None:
        self.name = name
        self.heard: list[str] = []
        self._http = http
        self._status = 0
        http.event_hooks["response"].append(self._note_status)

    async def _note_status(self, response: httpx2.Response) -> None:
        self._status = response.status_code

    async def rest(self, method: str, path: str, **options: Any) -> Any:
        """One REST request; `options` are httpx's, such as `json=` and `params=`."""
        if httpx2.URL(path).is_absolute_url:
            raise ValueError(f"give a path on the app under test, not the address {path}")
        response = await self._http.request(method, path, **options)
        reply = f"{response.status_code} {response.text}"
        self.heard.append(reply)
        if response.is_server_error:
            raise Crashed(f"{method} {path} answered {reply}")
        if not response.is_success:
            raise Refused(reply)
        return _decoded(response.text)

    async def tool(self, name: str, /, **arguments: Any) -> Any:
        """One MCP `tools/call`."""
        async with self._session() as client:
            result = await client.call_tool(name, arguments)
        text = "\n".join(part.text for part in result.content if isinstance(part, TextContent))
        # A secret may also travel as structured content, or in an embedded resource.
        self.heard += [result.model_dump_json(), text or json.dumps(result.structured_content)]
        if result.is_error:
            raise Crashed(text) if _CRASH.fullmatch(text) else Refused(text)
        return _decoded(text)

    async def resource(self, uri: str) -> Any:
        """One MCP `resources/read`."""
        async with self._session() as client:
            result = await client.read_resource(uri)
        text = "\n".join(p.text for p in result.contents if isinstance(p, TextResourceContents))
        blobs = (p.blob for p in result.contents if isinstance(p, BlobResourceContents))
        self.heard += [*(b64decode(blob).decode(errors="replace") for blob in blobs), text]
        return _decoded(text)

    async def tool_names(self) -> list[str]:
        """The tools that MCP `tools/list` shows this principal."""
        async with self._session() as client:
            return [tool.name for tool in (await client.list_tools()).tools]

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[Client]:
        transport = streamable_http_client(
            str(self._http.base_url.join("/mcp")), http_client=self._http
        )
        failure = None
        async with Client(
            transport, mode=LATEST_PROTOCOL_VERSION, validate_tool_results=False
        ) as client:
            try:
                yield client
            except MCPError as error:  # raised in here, it would come out in an exception group
                failure = error
        if failure is None:
            return
        self.heard.append(f"{self._status} {failure.message}")
        on_purpose = self._status in (401, 403) or failure.code == INVALID_PARAMS
        if on_purpose or (self._status < 400 and not _CRASH.fullmatch(failure.message)):
            raise Refused(failure.message)
        raise Crashed(self.heard[-1])
