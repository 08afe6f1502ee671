from collections.abc import Iterator
from contextlib import contextmanager

from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver.exceptions import ToolError

from . import access
from .accounts import Accounts, User
from .desk import Desk
from .store import Rejected, Row


def build_server(accounts: Accounts, desk: Desk) -> MCPServer:
    auth = AuthSettings(issuer_url="http://127.0.0.1:8000", resource_server_url=None)
    server = MCPServer("helpdesk", token_verifier=accounts, auth=auth)

    @contextmanager
    def session() -> Iterator[User]:
        try:
            yield accounts.by_name(get_access_token().client_id)
        except Rejected as error:
            raise ToolError(str(error)) from error

    @server.tool()
    async def get_ticket(ticket_id: int) -> Row:
        """Show one ticket."""
        with session() as user:
            return desk.ticket(user, ticket_id)

    @server.tool()
    async def search_tickets(text: str) -> list[Row]:
        """Find tickets by subject."""
        with session() as user:
            return desk.search(user, text)

    @server.tool()
    async def customer_history(customer: str) -> list[Row]:
        """List the tickets that a customer opened."""
        with session() as user:
            tickets = desk.requested_by(customer)
            return [ticket for ticket in tickets if access.takes_part(desk.store, user, ticket)]

    @server.tool()
    async def close_tickets(ticket_ids: list[int]) -> list[Row]:
        """Close several tickets at once."""
        with session() as user:
            return desk.close_many(user, ticket_ids)

    @server.tool()
    async def purge_ticket(ticket_id: int) -> Row:
        """Erase a ticket with its notes, and return its last state."""
        with session() as user:
            access.require_role(user, "supervisor")
            return desk.purge(ticket_id)

    @server.tool()
    async def list_notes(ticket_id: int) -> list[Row]:
        """List a ticket's internal notes."""
        with session() as user:
            return desk.notes(user, ticket_id)

    @server.tool()
    async def get_note(ticket_id: int, note_id: int) -> Row:
        """Show one internal note."""
        with session() as user:
            return desk.note(user, ticket_id, note_id)

    @server.tool()
    async def ticket_digest(ticket_id: int) -> Row:
        """Summarize a ticket in one line."""
        with session() as user:
            return desk.digest(user, ticket_id)

    @server.tool()
    async def fetch_export(export_id: int) -> Row:
        """Download a finished export."""
        with session() as user:
            return desk.export(user, export_id)

    @server.tool()
    async def get_article(article_id: int) -> Row:
        """Show a help article."""
        with session():
            return desk.article(article_id)

    return server
