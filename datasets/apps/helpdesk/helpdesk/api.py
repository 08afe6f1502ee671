from typing import Annotated

from fastapi import Body, Depends, FastAPI, Header, HTTPException

from . import access
from .accounts import Accounts, User
from .desk import Desk
from .store import Row

Text = Annotated[str, Body(embed=True)]


def add_routes(app: FastAPI, accounts: Accounts, desk: Desk) -> None:
    async def signed_in(authorization: Annotated[str, Header()] = "") -> User:
        user = accounts.by_token(authorization.removeprefix("Bearer "))
        if user is None:
            raise HTTPException(401, "sign in first")
        return user

    Current = Annotated[User, Depends(signed_in)]

    @app.post("/tickets")
    async def create(user: Current, queue: Text, subject: Text, body: Text) -> Row:
        return desk.open(user, queue, subject, body)

    @app.get("/tickets")
    async def search(user: Current, text: str) -> list[Row]:
        return desk.search(user, text)

    @app.get("/tickets/{ticket_id}")
    async def show(user: Current, ticket_id: int) -> Row:
        return desk.ticket(user, ticket_id)

    @app.post("/tickets/{ticket_id}/close")
    async def close(user: Current, ticket_id: int) -> Row:
        return desk.close(user, ticket_id)

    @app.delete("/tickets/{ticket_id}")
    async def purge(user: Current, ticket_id: int) -> Row:
        access.require_role(user, "supervisor")
        return desk.purge(ticket_id)

    @app.post("/tickets/{ticket_id}/notes")
    async def add_note(user: Current, ticket_id: int, body: Text) -> Row:
        return desk.add_note(user, ticket_id, body)

    @app.get("/tickets/{ticket_id}/notes")
    async def notes(user: Current, ticket_id: int) -> list[Row]:
        return desk.notes(user, ticket_id)

    @app.post("/tickets/{ticket_id}/exports")
    async def start_export(user: Current, ticket_id: int) -> Row:
        return desk.start_export(user, ticket_id)

    @app.get("/exports/{export_id}")
    async def download(user: Current, export_id: int) -> Row:
        return desk.export(user, export_id)

    @app.put("/queues/{queue}/agents/{agent}")
    async def staff(user: Current, queue: str, agent: str, active: bool) -> Row:
        return desk.staff(user, queue, agent, active)

    @app.post("/articles")
    async def write_article(user: Current, body: Text) -> Row:
        return desk.write_article(user, body)

    @app.get("/articles/{article_id}")
    async def article(user: Current, article_id: int) -> Row:
        return desk.article(article_id)
