from contextlib import nullcontext

from mcp.server import MCPServer
from mcp.server.auth.settings import AuthSettings
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse as Reply

from .http_routes import ROUTES
from .mcp_tools import TOOLS, by_audience
from .records import Records
from .service import Service


def create_app() -> Starlette:
    service = Service(Records())
    server = MCPServer(
        "gradebook",
        token_verifier=service.book,
        auth=AuthSettings(issuer_url="http://127.0.0.1:8000", resource_server_url=None),
        lifespan=lambda _: nullcontext(service),
        middleware=[by_audience],
    )
    for tool in TOOLS:
        server.add_tool(tool)
    app = server.streamable_http_app(stateless_http=True, json_response=True)
    app.state.service = service
    app.routes.extend(ROUTES)
    for kind, code in ((PermissionError, 403), (LookupError, 404), (ValueError, 422)):
        app.add_exception_handler(kind, lambda _, error, code=code: Reply(str(error), code))
    return app
