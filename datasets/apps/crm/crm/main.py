import sqlite3
from collections.abc import Callable
from typing import Any

from pydantic_core import from_json, to_json
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response

from .models import CrmError, Role
from .tenancy import Platform, TieredServer
from .toolset import Toolset
from .workspace import Workspace


def create_app() -> Starlette:
    platform = Platform()
    server = TieredServer(platform)
    Toolset(platform).install(server)

    def expose(method: str, path: str, tier: Role | None, act: Callable[..., Any]) -> None:
        @server.custom_route(path, [method])
        async def endpoint(request: Request) -> Response:
            try:
                target = platform.workspace(tier) if tier else platform
                body = from_json(await request.body() or b"{}")
                status, reply = 200, act(target, *request.path_params.values(), **body)
            except CrmError as error:
                status, reply = error.status_code, {"error": str(error)}
            except (TypeError, ValueError, sqlite3.Error):
                status, reply = 400, {"error": "bad request"}
            return Response(to_json(reply), status, media_type="application/json")

    expose("POST", "/signup", None, Platform.sign_up)
    expose("POST", "/members", Role.ADMIN, platform.invite)
    expose("PUT", "/members/{id:int}/role", Role.ADMIN, Workspace.set_role)
    expose("GET", "/contacts", Role.VIEWER, lambda space: space.contacts.after())
    expose("POST", "/contacts", Role.REP, Workspace.add_contact)
    expose("GET", "/contacts/{id:int}", Role.VIEWER, Workspace.contact_card)
    expose("PUT", "/contacts/{id:int}/notes", Role.REP, Workspace.annotate)
    expose("DELETE", "/contacts/{id:int}", Role.ADMIN, Workspace.erase)
    expose("GET", "/deals", Role.REP, Workspace.pipeline)
    expose("POST", "/deals", Role.REP, Workspace.open_deal)
    expose("PATCH", "/deals/{id:int}", Role.REP, Workspace.revise)
    expose("GET", "/forecasts/{stage}", Role.REP, Workspace.outlook)
    expose("POST", "/imports", Role.REP, Workspace.run_import)
    expose("GET", "/imports/{id:int}/rejects", Role.VIEWER, Workspace.rejected_lines)
    return server.streamable_http_app(stateless_http=True, json_response=True)
