"""The secrets vault. It has its own database and policy, and knows nothing of project roles."""

from dataclasses import dataclass
from secrets import compare_digest

from .db import Database, Problem
from .oauth import Issuer

VAULT = """
CREATE TABLE secrets (folder TEXT, name TEXT, value TEXT, PRIMARY KEY (folder, name));
CREATE TABLE policy (subject TEXT, folders TEXT, capabilities TEXT);
INSERT INTO policy VALUES
    ('service:console', '*', 'list read'),
    ('person:mara', 'shop/*', 'list read write'),
    ('person:dan', 'shop/preview/*', 'list read write'),
    ('person:dan', 'shop/live/*', 'list'),
    ('person:otto', 'blog/*', 'list read write');
"""


@dataclass(frozen=True)
class Session:
    db: Database
    subject: str

    def need(self, capability: str, folder: str) -> None:
        sql = "SELECT capabilities FROM policy WHERE subject = ? AND ? GLOB folders"
        rules = self.db.run(sql, self.subject, folder)
        if not any(capability in rule["capabilities"].split() for rule in rules):
            raise Problem(403, f"vault: {self.subject} cannot {capability} {folder}")

    def names(self, folder: str) -> list[str]:
        self.need("list", folder)
        records = self.db.run("SELECT name FROM secrets WHERE folder = ?", folder)
        return [record["name"] for record in records]

    def read(self, folder: str, name: str) -> str:
        self.need("read", folder)
        sql = "SELECT value FROM secrets WHERE folder = ? AND name = ?"
        return self.db.one(sql, folder, name)["value"]

    def write(self, folder: str, name: str, value: str) -> None:
        self.need("write", folder)
        self.db.run("INSERT OR REPLACE INTO secrets VALUES (?, ?, ?)", folder, name, value)


class Vault:
    def __init__(self, issuer: Issuer, console_key: str) -> None:
        self.db, self.issuer, self.console_key = Database(VAULT), issuer, console_key

    def connect(self, credential: str) -> Session:
        if compare_digest(credential.encode(), self.console_key.encode()):
            return Session(self.db, "service:console")
        if actor := self.issuer.introspect(credential):
            return Session(self.db, f"person:{actor.login}")
        raise Problem(401, "vault: unknown credential")
