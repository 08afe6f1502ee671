from starlette.applications import Starlette
from starlette.routing import Mount

from . import assistant, web
from .db import Database
from .gateway import Gateway


def create_app() -> Starlette:
    db = Database()
    server = Gateway(db)
    assistant.register(server)
    mcp = Mount("/", server.streamable_http_app(stateless_http=True, json_response=True))
    return Starlette(routes=[*web.routes(db), mcp], lifespan=lambda _: server.session_manager.run())
