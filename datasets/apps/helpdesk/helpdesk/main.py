from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from .accounts import Accounts
from .api import add_routes
from .desk import Desk
from .store import Rejected, Store
from .tools import build_server


def create_app() -> FastAPI:
    store = Store()
    accounts, desk = Accounts(store), Desk(store)
    server = build_server(accounts, desk)
    app = FastAPI(lifespan=lambda _: server.session_manager.run())

    @app.exception_handler(Rejected)
    async def rejected(request: Request, error: Rejected) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, error.status)

    add_routes(app, accounts, desk)
    app.mount("/", server.streamable_http_app(stateless_http=True, json_response=True))
    return app
