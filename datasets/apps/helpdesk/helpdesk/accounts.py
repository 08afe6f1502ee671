from dataclasses import dataclass

from mcp.server.auth.provider import AccessToken

from .store import Store


@dataclass(frozen=True)
class User:
    name: str
    role: str


class Accounts:
    def __init__(self, store: Store) -> None:
        self.store = store

    def by_token(self, token: str) -> User | None:
        found = self.store.rows("SELECT name, role FROM users WHERE token = ?", token)
        return User(**found[0]) if found else None

    def by_name(self, name: str) -> User:
        return User(**self.store.row("SELECT name, role FROM users WHERE name = ?", name))

    async def verify_token(self, token: str) -> AccessToken | None:
        user = self.by_token(token)
        return AccessToken(token=token, client_id=user.name, scopes=[]) if user else None
