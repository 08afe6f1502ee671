import sqlite3
from typing import Any

Row = dict[str, Any]

SCHEMA = """
CREATE TABLE users (name TEXT PRIMARY KEY, token TEXT UNIQUE, role TEXT);
CREATE TABLE staffing (agent TEXT, queue TEXT, until TEXT, PRIMARY KEY (agent, queue));
CREATE TABLE tickets (
    id INTEGER PRIMARY KEY AUTOINCREMENT, requester TEXT, queue TEXT, subject TEXT, body TEXT,
    status TEXT DEFAULT 'open'
);
CREATE TABLE notes (id INTEGER PRIMARY KEY, ticket_id INTEGER, author TEXT, body TEXT);
CREATE TABLE exports (id INTEGER PRIMARY KEY, requester TEXT, ticket_id INTEGER, content TEXT);
CREATE TABLE articles (id INTEGER PRIMARY KEY, author TEXT, body TEXT);
INSERT INTO users VALUES
    ('carla', 'demo-carla', 'customer'), ('dev', 'demo-dev', 'customer'),
    ('bea', 'demo-bea', 'agent'), ('tom', 'demo-tom', 'agent'), ('sue', 'demo-sue', 'supervisor');
INSERT INTO staffing VALUES ('bea', 'billing', NULL), ('tom', 'technical', NULL);
"""


class Rejected(Exception):
    status = 400


class Forbidden(Rejected):
    status = 403


class Missing(Rejected):
    status = 404


class Store:
    def __init__(self) -> None:
        self.connection = sqlite3.connect(":memory:", check_same_thread=False)
        self.connection.row_factory = sqlite3.Row
        self.connection.executescript(SCHEMA)

    def rows(self, sql: str, *values: Any) -> list[Row]:
        return [dict(row) for row in self.connection.execute(sql, values)]

    def row(self, sql: str, *values: Any) -> Row:
        found = self.rows(sql, *values)
        if not found:
            raise Missing("no such record")
        return found[0]

    def write(self, sql: str, *values: Any) -> Row:
        with self.connection:
            return {"id": self.connection.execute(sql, values).lastrowid}
