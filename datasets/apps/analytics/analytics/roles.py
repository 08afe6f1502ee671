from typing import NamedTuple

from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.types import Tool

from .storage import Db, Problem

TOOL_PERMISSIONS = {
    "add_panel": None,
    "delete_dashboard": "dashboards.delete",
    "run_query": "queries.run",
    "preview_table": "queries.run",
    "export_queries": "queries.run",
    "run_report": "reports.run",
    "audit_trail": "audit.read",
}


class Member(NamedTuple):
    name: str
    team: str | None
    permissions: set[str]


def identify(db: Db, token: str) -> Member:
    found = db.execute("SELECT * FROM members WHERE token = ?", [token]).fetchone()
    if found is None:
        raise Problem(401, "sign in first")
    rows = db.execute("SELECT permission FROM role_permissions WHERE role = ?", [found["role"]])
    return Member(found["name"], found["team"], {row["permission"] for row in rows})


def tools_of(member: Member) -> set[str]:
    held = {None, *member.permissions}
    return {name for name, needed in TOOL_PERMISSIONS.items() if needed in held}


class RoleServer(MCPServer):
    def __init__(self, db: Db) -> None:
        self.db = db
        auth = AuthSettings(issuer_url="http://127.0.0.1:8000", resource_server_url=None)
        super().__init__("analytics", token_verifier=self, auth=auth)

    async def verify_token(self, token: str) -> AccessToken | None:
        try:
            return AccessToken(token=token, client_id=identify(self.db, token).name, scopes=[])
        except Problem:
            return None

    def member(self) -> Member:
        return identify(self.db, get_access_token().token)

    async def list_tools(self) -> list[Tool]:
        offered = tools_of(self.member())
        return [tool for tool in await super().list_tools() if tool.name in offered]
