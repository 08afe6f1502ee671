from mcp import MCPError
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.types import INVALID_PARAMS
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from . import rules
from .state import Declined, Hub, query


def bearer(hub: Hub, token: str) -> str | None:
    found = query(hub, "SELECT name FROM accounts WHERE token = ?", token)
    return found[0]["name"] if found else None


def route_gate(app: ASGIApp, hub: Hub, action: str) -> ASGIApp:
    async def gated(scope: Scope, receive: Receive, send: Send) -> None:
        who = bearer(hub, Headers(scope=scope).get("authorization", "").removeprefix("Bearer "))
        if who is None:
            raise HTTPException(401)
        rules.enforce(hub, who, rules.rules_for(hub, who).get(action), scope["path_params"])
        await app({**scope, "user": who}, receive, send)

    return gated


async def tool_gate(ctx: ServerRequestContext[Hub], call_next: CallNext) -> HandlerResult:
    hub, who, params = ctx.lifespan_context, get_access_token().client_id, ctx.params or {}
    offered = rules.rules_for(hub, who)
    if ctx.method == "tools/list":
        listing = await call_next(ctx)
        return {**listing, "tools": [tool for tool in listing["tools"] if tool["name"] in offered]}
    if ctx.method == "tools/call":
        name, arguments = str(params.get("name")), params.get("arguments") or {}
        if not isinstance(arguments, dict):
            raise MCPError(INVALID_PARAMS, "arguments must be an object")
        try:
            rules.enforce(hub, who, offered.get(name), arguments)
        except Declined as error:
            raise MCPError(INVALID_PARAMS, str(error)) from error
    return await call_next(ctx)
