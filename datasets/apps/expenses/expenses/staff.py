from dataclasses import dataclass

from mcp.server.auth.provider import AccessToken

from .books import Books, Record


@dataclass(frozen=True)
class Person:
    login: str
    card_key: str
    finance: bool


class Staff:
    def __init__(self, books: Books) -> None:
        self.books = books

    async def verify_token(self, token: str) -> AccessToken | None:
        found = self.books.run("SELECT login FROM people WHERE token = :token", token=token)
        return AccessToken(token=token, client_id=found[0]["login"], scopes=[]) if found else None

    def person(self, login: str) -> Person:
        row = self.books.one("SELECT * FROM people WHERE login = :login", login=login)
        return Person(row["login"], row["card_key"], bool(row["finance"]))

    def account(self, login: str) -> Record:
        return self.books.one("SELECT iban, bic FROM people WHERE login = :login", login=login)

    def save_account(self, form: Record) -> Record:
        sql = "UPDATE people SET iban = :iban, bic = :bic WHERE login = :login RETURNING iban, bic"
        return self.books.one(sql, **{"iban": "", "bic": "", **form})
