from collections.abc import Callable
from functools import wraps

from mcp.server import MCPServer
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver.exceptions import ResourceError
from starlette.applications import Starlette

from .assistant import Assistant
from .office import Office
from .provider import TABLES, Database
from .records import Records
from .web import api


def served(method: Callable[..., object]) -> Callable[..., object]:
    @wraps(method)
    async def call(**arguments: object) -> object:
        try:
            return method(**arguments)
        except (PermissionError, FileNotFoundError) as error:
            raise ResourceError(str(error)) from error

    return call


def create_app() -> Starlette:
    office = Office(Database(TABLES), Records())
    assistant = Assistant(office)
    auth = AuthSettings(issuer_url="http://127.0.0.1:8000", resource_server_url=None)
    server = MCPServer("mailroom", token_verifier=office.records, auth=auth)
    for tool, description in (
        (assistant.read_message, "Show a message."),
        (assistant.search_mail, "Search by subject, if you like only where a person also reads."),
        (assistant.get_attachment, "Download an attachment."),
        (assistant.file_message, "Move a message to a folder."),
        (assistant.tidy_up, "Do one thing to several messages."),
        (assistant.list_rules, "List the rules that sort incoming mail."),
        (assistant.whats_new, "List the inbox subjects of watched mailboxes."),
        (assistant.prepare_digest, "Have a mailbox written up."),
    ):
        server.add_tool(served(tool), description=description)
    server.resource("mailroom://digests/{digest_id}")(served(assistant.finished_digest))
    server.resource("mailroom://away/{mailbox}")(served(assistant.away_notice))
    app = server.streamable_http_app(stateless_http=True, json_response=True)
    app.routes.append(api(office))
    return app
