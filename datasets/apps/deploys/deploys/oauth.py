from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext

from .db import Database, Problem

TOOL_SCOPES = {
    "show_environment": "read",
    "search_logs": "read",
    "release_version": "deploy",
    "copy_config": "deploy",
    "list_secrets": "secrets",
    "reveal_secret": "secrets",
    "render_manifest": "secrets",
    "delete_environment": "admin",
}


class Actor(AccessToken):
    login: str


class Issuer:
    def __init__(self, db: Database) -> None:
        self.db = db

    def introspect(self, token: str) -> Actor | None:
        for record in self.db.run("SELECT * FROM tokens WHERE token = ?", token):
            return Actor(scopes=record.pop("scope").split(), **record)
        return None

    async def verify_token(self, token: str) -> Actor | None:
        return self.introspect(token)


def current_actor() -> Actor:
    actor = get_access_token()
    if not isinstance(actor, Actor):
        raise Problem(401, "a bearer token is needed")
    return actor


async def scope_middleware(ctx: ServerRequestContext, call_next: CallNext) -> HandlerResult:
    scopes, params = current_actor().scopes, ctx.params or {}
    if ctx.method.startswith("resources/") and "read" not in scopes:
        raise Problem(403, "insufficient scope")
    if ctx.method == "tools/call" and TOOL_SCOPES.get(str(params.get("name"))) not in scopes:
        raise Problem(403, "insufficient scope")
    result = await call_next(ctx)
    if ctx.method == "tools/list":
        result["tools"] = [tool for tool in result["tools"] if TOOL_SCOPES[tool["name"]] in scopes]
    return result
