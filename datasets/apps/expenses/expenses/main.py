from collections.abc import Callable
from inspect import isawaitable
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

from .assistant import assistant
from .books import Books, Problem, Record
from .claims import Claims
from .issuer import Issuer
from .policy import Policy
from .staff import Person, Staff
from .wallet import Wallet


def create_app() -> Starlette:
    books = Books()
    staff, policy = Staff(books), Policy(books)
    claims, wallet = Claims(books, policy), Wallet(Issuer(), "ck-expenses")
    mcp = assistant(staff, policy, claims, wallet)

    def route(method: str, path: str, view: Callable[..., Any], *fields: str) -> Route:
        async def endpoint(request: Request) -> JSONResponse:
            bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
            if (token := await staff.verify_token(bearer)) is None:
                raise Problem(401, "sign in first")
            actor = staff.person(token.client_id)
            policy.admit(actor, view.__name__)
            try:
                body = await request.json() if fields else {}
                values = {field: body[field] for field in fields}
            except (ValueError, LookupError, TypeError) as error:
                raise Problem(422, f"send {', '.join(fields)}") from error
            reply = view(actor, *request.path_params.values(), **values)
            return JSONResponse(await reply if isawaitable(reply) else reply)

        return Route(path, endpoint, methods=[method])

    def pay(actor: Person, claim_id: int) -> Record:
        return claims.pay(claim_id)

    def withdraw(actor: Person, claim_id: int) -> Record:
        return claims.discard(claims.fetch(actor, "withdraw", claim_id))

    def save_account(actor: Person, iban: str, bic: str) -> Record:
        return staff.save_account({"login": actor.login, "iban": iban, "bic": bic})

    async def explain(request: Request, problem: Problem) -> JSONResponse:
        return JSONResponse({"detail": str(problem)}, problem.status)

    routes = [
        route("POST", "/claims", claims.file, "centre", "purpose", "cents"),
        route("GET", "/claims/{id:int}", lambda actor, id: claims.fetch(actor, "read", id)),
        route("DELETE", "/claims/{id:int}", withdraw),
        route("GET", "/claims/{id:int}/review", claims.review),
        route("POST", "/claims/{id:int}/approval", claims.approve),
        route("POST", "/claims/{id:int}/payment", pay),
        route("GET", "/filed-by/{who}", lambda actor, who: claims.matching(actor, claimant=who)),
        route("GET", "/centres/{code}/report", claims.report),
        route("GET", "/account", lambda actor: staff.account(actor.login)),
        route("PUT", "/account", save_account, "iban", "bic"),
        route("GET", "/cards/total", wallet.programme_total),
        route("GET", "/cards/{id:int}", wallet.statement),
        route("PUT", "/cards/{id:int}", wallet.update, "label", "frozen"),
        Mount("/", mcp.streamable_http_app(stateless_http=True, json_response=True)),
    ]
    handlers, sessions = {Problem: explain}, mcp.session_manager
    return Starlette(routes=routes, exception_handlers=handlers, lifespan=lambda _: sessions.run())
