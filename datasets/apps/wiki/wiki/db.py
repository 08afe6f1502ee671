import sqlite3
from typing import Any

Record = dict[str, Any]

SETUP = """
PRAGMA foreign_keys = ON;
CREATE TABLE people (name TEXT PRIMARY KEY, token TEXT UNIQUE, admin INTEGER);
CREATE TABLE teams (team TEXT, person TEXT REFERENCES people);
CREATE TABLE spaces (name TEXT PRIMARY KEY, description TEXT DEFAULT '');
CREATE TABLE grants (space TEXT REFERENCES spaces, grantee TEXT, role INT, UNIQUE (space, grantee));
CREATE TABLE pages (id INTEGER PRIMARY KEY AUTOINCREMENT, author TEXT, title TEXT, body TEXT,
    space TEXT REFERENCES spaces, trashed INTEGER DEFAULT 0);
CREATE TABLE revisions (id INTEGER PRIMARY KEY, author TEXT, body TEXT,
    page_id INTEGER REFERENCES pages ON DELETE CASCADE);
CREATE TABLE drafts (id INTEGER PRIMARY KEY AUTOINCREMENT, author TEXT, body TEXT,
    page_id INTEGER REFERENCES pages ON DELETE CASCADE);
INSERT INTO people VALUES
    ('ines', 'demo-ines', 1), ('mara', 'demo-mara', 0), ('eli', 'demo-eli', 0),
    ('rui', 'demo-rui', 0), ('ola', 'demo-ola', 0);
INSERT INTO teams VALUES ('@support', 'rui'), ('@field', 'ola');
INSERT INTO spaces (name) VALUES ('eng'), ('design'), ('sales');
INSERT INTO grants VALUES
    ('eng', 'mara', 3), ('eng', 'eli', 2), ('eng', '@support', 1),
    ('design', 'mara', 3), ('sales', 'ola', 3);
"""


class WikiError(Exception):
    status = 400


class Denied(WikiError):
    status = 403


class NotFound(WikiError):
    status = 404


class Database:
    def __init__(self) -> None:
        self.sqlite = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self.sqlite.row_factory = sqlite3.Row
        self.sqlite.executescript(SETUP)

    def query(self, sql: str, *params: Any) -> list[Record]:
        try:
            return [dict(row) for row in self.sqlite.execute(sql, params)]
        except sqlite3.IntegrityError as error:
            raise NotFound("no such space or page") from error

    def one(self, sql: str, *params: Any) -> Record:
        for record in self.query(sql, *params):
            return record
        raise NotFound("nothing found")

    def scalar(self, sql: str, *params: Any) -> Any:
        row = self.sqlite.execute(sql, params).fetchone()
        return row[0] if row else None
