import secrets
import sqlite3
from typing import Any

from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.types import Tool

from .models import CrmError, Member, Role
from .storage import SETUP, MemberRepository
from .workspace import Workspace

KEY_HOLDER = """
select m.id, m.tenant_id, m.handle, min(m.role, ifnull(k.cap, m.role)) as role
from api_keys k join members m on m.id = k.member_id where k.secret = ?
"""


class Platform:
    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._db.row_factory = sqlite3.Row
        self._db.executescript(SETUP)
        self._reports: dict[tuple, Any] = {}

    def sign_up(self, name: str, handle: str) -> str:
        tenant_id = self._db.execute("insert into tenants values (null, ?)", (name,)).lastrowid
        founder = Member(tenant_id=tenant_id, handle=handle, role=Role.ADMIN)
        return self.issue_key(MemberRepository(self._db, tenant_id).save(founder))

    def invite(self, space: Workspace, handle: str, role: int, cap: int | None = None) -> str:
        member = Member(tenant_id=space.actor.tenant_id, handle=handle, role=role)
        return self.issue_key(space.members.save(member), None if cap is None else Role(cap))

    def issue_key(self, member: Member, cap: Role | None = None) -> str:
        secret = secrets.token_urlsafe()
        self._db.execute("insert into api_keys values (?, ?, ?)", (secret, member.id, cap))
        return secret

    async def verify_token(self, token: str) -> AccessToken | None:
        row = self._db.execute(KEY_HOLDER, (token,)).fetchone()
        return row and AccessToken(token=token, client_id="crm", scopes=[], claims=dict(row))

    def workspace(self, minimum: Role = Role.VIEWER) -> Workspace:
        token = get_access_token()
        if token is None or token.claims["role"] < minimum:
            raise CrmError(f"needs the key of a {minimum.name.lower()}")
        return Workspace(self._db, self._reports, Member(**token.claims))


class TieredServer(MCPServer):
    """Offers each tool from the role in its `tier` upwards."""

    def __init__(self, platform: Platform) -> None:
        auth = AuthSettings(issuer_url="http://127.0.0.1:8000", resource_server_url=None)
        super().__init__("crm", token_verifier=platform, auth=auth)
        self._platform = platform

    async def list_tools(self) -> list[Tool]:
        role = self._platform.workspace().actor.role
        return [tool for tool in await super().list_tools() if tool.meta["tier"] <= role]

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        if all(tool.name != name for tool in await self.list_tools()):
            raise ToolError(f"Unknown tool: {name}")
        try:
            return await super().call_tool(name, arguments, context)
        except UnexpectedToolError as error:
            if isinstance(error.__cause__, CrmError | ValueError):
                raise ToolError(str(error.__cause__)) from error
            raise
