import secrets
from urllib.parse import urlencode

from .urls import Rejected, field


class Logins:
    def __init__(self) -> None:
        self.pending: dict[str, str] = {}

    def begin(self, url: str) -> str:
        ticket = secrets.token_urlsafe(16)
        self.pending[ticket] = urlencode({"next": url})
        return ticket

    def finish(self, ticket: str) -> str:
        if ticket not in self.pending:
            raise Rejected("unknown ticket")
        return field(self.pending.pop(ticket), "next")
