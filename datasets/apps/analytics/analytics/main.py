from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount

from .engine import Engine
from .roles import RoleServer
from .routes import rest_routes
from .storage import SCHEMA, Problem, connect
from .tools import register
from .warehouse import Warehouse


async def explain(request: Request, problem: Problem) -> JSONResponse:
    return JSONResponse({"detail": str(problem)}, problem.status)


def create_app() -> Starlette:
    db = connect(SCHEMA)
    engine, server = Engine(db, Warehouse()), RoleServer(db)
    register(server, db, engine)
    mcp = server.streamable_http_app(stateless_http=True, json_response=True)
    return Starlette(
        routes=[*rest_routes(db, engine), Mount("/", mcp)],
        exception_handlers={Problem: explain},
        lifespan=lambda _: server.session_manager.run(),
    )
