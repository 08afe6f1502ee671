import inspect
from functools import wraps
from typing import Any

from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver.exceptions import ResourceError
from mcp.types import Tool

from .db import Database, WikiError
from .guards import Actor, Operation, identify


class Gateway(MCPServer):
    def __init__(self, db: Database) -> None:
        auth = AuthSettings(issuer_url="http://127.0.0.1:8000", resource_server_url=None)
        super().__init__("wiki", token_verifier=self, auth=auth)
        self.db = db

    async def verify_token(self, token: str) -> AccessToken | None:
        actor = identify(self.db, token)
        return actor and AccessToken(token=token, client_id=actor.name, scopes=[])

    def actor(self) -> Actor:
        return identify(self.db, get_access_token().token)

    def acting(self, handler: Operation) -> Operation:
        """Supply a handler's first argument, and keep it out of the published schema."""

        @wraps(handler)
        async def serve(**arguments: Any) -> Any:
            try:
                return handler(self.actor(), **arguments)
            except WikiError as error:
                # The SDK passes this one's message on from tools and resources alike.
                raise ResourceError(str(error)) from error

        signature = inspect.signature(handler)
        serve.__signature__ = signature.replace(parameters=[*signature.parameters.values()][1:])
        return serve

    async def list_tools(self) -> list[Tool]:
        audiences = (None, "admins") if self.actor().admin else (None,)
        tools = await super().list_tools()
        return [tool for tool in tools if (tool.meta or {}).get("audience") in audiences]
