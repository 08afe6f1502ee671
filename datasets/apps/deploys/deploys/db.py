import sqlite3
from typing import Any

from mcp import MCPError
from mcp.types import INVALID_PARAMS

Record = dict[str, Any]

CONSOLE = """
CREATE TABLE tokens (token TEXT PRIMARY KEY, client_id TEXT, login TEXT, scope TEXT);
CREATE TABLE members (project TEXT, login TEXT, role TEXT, PRIMARY KEY (project, login));
CREATE TABLE environments (
    id INTEGER PRIMARY KEY AUTOINCREMENT, project TEXT, name TEXT, protected INTEGER,
    config TEXT DEFAULT '', version TEXT, requested_by TEXT
);
CREATE TABLE builds (
    id INTEGER PRIMARY KEY AUTOINCREMENT, environment_id INTEGER, started_by TEXT, log TEXT
);
INSERT INTO tokens VALUES
    ('demo-mara', 'deploys-cli', 'mara', 'read deploy secrets admin'),
    ('demo-wallboard', 'wallboard', 'mara', 'read'),
    ('demo-dan', 'deploys-cli', 'dan', 'read deploy secrets admin'),
    ('demo-otto', 'deploys-cli', 'otto', 'read deploy secrets admin');
INSERT INTO members VALUES
    ('shop', 'mara', 'maintainer'), ('shop', 'dan', 'developer'), ('blog', 'otto', 'maintainer');
INSERT INTO environments (project, name, protected) VALUES
    ('shop', 'staging', 0), ('blog', 'staging', 0);
"""


class Problem(MCPError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(code=INVALID_PARAMS, message=message)
        self.status = status


class Database:
    def __init__(self, script: str) -> None:
        self.sqlite = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        self.sqlite.row_factory = sqlite3.Row
        self.sqlite.executescript(script)

    def run(self, sql: str, *params: Any) -> list[Record]:
        return [dict(row) for row in self.sqlite.execute(sql, params)]

    def one(self, sql: str, *params: Any) -> Record:
        if records := self.run(sql, *params):
            return records[0]
        raise Problem(404, "not found")
