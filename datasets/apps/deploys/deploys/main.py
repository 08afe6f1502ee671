from collections.abc import Callable
from inspect import isawaitable
from secrets import token_urlsafe
from typing import Any

from mcp.server.auth.middleware.auth_context import AuthContextMiddleware
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from pydantic import TypeAdapter, ValidationError, validate_call
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

from .assistant import mcp_server
from .db import CONSOLE, Database, Problem, Record
from .oauth import Issuer, current_actor
from .pipeline import Pipeline
from .projects import Projects
from .vault import Vault


def route(method: str, path: str, scope: str, operation: Callable[..., Any]) -> Route:
    async def endpoint(request: Request) -> JSONResponse:
        try:
            body = TypeAdapter(Record).validate_json(await request.body() or b"{}")
            fields = {**request.query_params, **body, **request.path_params}
            result = validate_call(operation)(current_actor(), **fields)
            return JSONResponse(await result if isawaitable(result) else result)
        except ValidationError:
            return JSONResponse({"error": "malformed request"}, 422)
        except Problem as problem:
            return JSONResponse({"error": problem.message}, problem.status)

    middleware = [Middleware(RequireAuthMiddleware, required_scopes=[scope])]
    return Route(path, endpoint, methods=[method], middleware=middleware)


def create_app() -> Starlette:
    db, console_key = Database(CONSOLE), token_urlsafe()
    issuer, projects = Issuer(db), Projects(db)
    pipeline = Pipeline(projects, Vault(issuer, console_key), console_key)
    pipeline.preflight()
    mcp = mcp_server(issuer, projects, pipeline)
    env, member = "/environments/{environment_id}", "/projects/{project}/members/{login}"
    routes = [
        route("PUT", member, "admin", projects.add_member),
        route("DELETE", member, "admin", projects.remove_member),
        route("POST", "/projects/{project}/environments", "admin", projects.create),
        route("GET", env, "read", projects.view),
        route("DELETE", env, "admin", pipeline.tear_down),
        route("POST", "/config-copies", "deploy", projects.copy_config),
        route("POST", env + "/releases", "deploy", projects.release),
        route("POST", env + "/builds", "deploy", pipeline.report_build),
        route("GET", "/builds/{build_id}/log", "read", pipeline.log),
        route("GET", "/logs", "read", pipeline.search),
        route("GET", env + "/secrets", "secrets", pipeline.secret_names),
        route("GET", env + "/secrets/{name}", "secrets", pipeline.reveal),
        route("PUT", env + "/secrets/{name}", "secrets", pipeline.store),
        route("GET", env + "/manifest", "secrets", pipeline.manifest),
        Mount("/", mcp.streamable_http_app(stateless_http=True, json_response=True)),
    ]
    chain = [
        Middleware(AuthenticationMiddleware, backend=BearerAuthBackend(issuer)),
        Middleware(AuthContextMiddleware),
    ]
    return Starlette(routes=routes, middleware=chain, lifespan=lambda _: mcp.session_manager.run())
