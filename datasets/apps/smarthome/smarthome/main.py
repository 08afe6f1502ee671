import secrets
from contextlib import nullcontext
from types import SimpleNamespace

from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from pydantic import validate_call
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from . import commands
from .middleware import bearer, route_gate, tool_gate
from .rules import RULES
from .state import Declined, Hub
from .tools import TOOLS
from .vendor import VendorCloud


def route(hub: Hub, action: str, command: str) -> Route:
    typed = validate_call(getattr(commands, command), config={"arbitrary_types_allowed": True})

    async def endpoint(request: Request) -> JSONResponse:
        try:
            body = await request.json() if await request.body() else {}
            return JSONResponse(typed(hub, request.user, **body, **request.path_params))
        except (TypeError, ValueError):
            return JSONResponse({"error": "the body does not fit this route"}, 422)

    method, path = action.split()
    return Route(path, endpoint, methods=[method], middleware=[Middleware(route_gate, hub, action)])


def create_app() -> Starlette:
    secret = secrets.token_hex(16)
    hub = Hub(VendorCloud(secret), secret)

    async def verify_token(token: str) -> AccessToken | None:
        who = bearer(hub, token)
        return AccessToken(token=token, client_id=who, scopes=[]) if who else None

    server = MCPServer(
        "smarthome",
        token_verifier=SimpleNamespace(verify_token=verify_token),
        auth=AuthSettings(issuer_url="http://127.0.0.1:8000", resource_server_url=None),
        lifespan=lambda _: nullcontext(hub),
        middleware=[tool_gate],
    )
    for tool in TOOLS:
        server.add_tool(tool)
    app = server.streamable_http_app(stateless_http=True, json_response=True)
    app.router.routes.extend(route(hub, key, r.command) for key, r in RULES.items() if r.command)
    app.add_exception_handler(Declined, lambda _, error: JSONResponse({"error": str(error)}, 403))
    return app
