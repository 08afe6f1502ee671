import sqlite3
from typing import Any

Record = dict[str, Any]

TABLES = """
CREATE TABLE people (
    login TEXT PRIMARY KEY, token TEXT UNIQUE, card_key TEXT, finance INTEGER, iban TEXT, bic TEXT
);
CREATE TABLE centres (code TEXT PRIMARY KEY, approver TEXT);
CREATE TABLE claims (
    id INTEGER PRIMARY KEY AUTOINCREMENT, claimant TEXT, centre TEXT, purpose TEXT, cents INTEGER,
    state TEXT
);
INSERT INTO people (login, token, card_key, finance) VALUES
    ('erin', 'demo-erin', 'ck-erin', 0), ('noah', 'demo-noah', 'ck-noah', 0),
    ('maya', 'demo-maya', 'ck-maya', 0), ('omar', 'demo-omar', 'ck-omar', 0),
    ('fiona', 'demo-fiona', 'ck-fiona', 1);
INSERT INTO centres (code, approver) VALUES ('sales', 'maya'), ('labs', 'omar'), ('events', NULL);
"""


class Problem(Exception):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class Books:
    def __init__(self, tables: str = TABLES) -> None:
        self.db = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        self.db.row_factory = sqlite3.Row
        self.db.executescript(tables)

    def run(self, sql: str, /, **values: Any) -> list[Record]:
        return [dict(row) for row in self.db.execute(sql, values)]

    def one(self, sql: str, /, **values: Any) -> Record:
        if records := self.run(sql, **values):
            return records[0]
        raise Problem(404, "nothing found")
