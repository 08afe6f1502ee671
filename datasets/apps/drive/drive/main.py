from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route

from .assistant import Assistant
from .tree import DriveError
from .views import endpoint
from .workspace import Drive


class Logins(dict[str, str]):
    async def verify_token(self, token: str) -> AccessToken | None:
        return AccessToken(token=token, client_id=self[token], scopes=[]) if token in self else None


async def explain(request: Request, error: DriveError) -> PlainTextResponse:
    return PlainTextResponse(str(error), error.status)


def create_app() -> Starlette:
    people = ["olga", "eddie", "vera", "gus"]
    drive, logins = Drive(people), Logins({f"demo-{person}": person for person in people})
    settings = AuthSettings(issuer_url="http://127.0.0.1:8000", resource_server_url=None)
    server = MCPServer("drive", token_verifier=logins, auth=settings)
    Assistant(drive).attach(server)
    methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
    return Starlette(
        routes=[
            Route("/v1/{path:path}", endpoint(drive, logins), methods=methods),
            Mount("/", server.streamable_http_app(stateless_http=True, json_response=True)),
        ],
        exception_handlers={DriveError: explain},
        lifespan=lambda _: server.session_manager.run(),
    )
