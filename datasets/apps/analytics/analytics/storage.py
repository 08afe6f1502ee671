import json
import sqlite3
from typing import Any

from mcp.server.mcpserver.exceptions import ResourceError, ToolError

Db = sqlite3.Connection
Record = dict[str, Any]

SCHEMA = """
CREATE TABLE members (name TEXT PRIMARY KEY, token TEXT UNIQUE, role TEXT NOT NULL, team TEXT);
CREATE TABLE role_permissions (role TEXT, permission TEXT);
CREATE TABLE metrics (id INTEGER PRIMARY KEY, author TEXT, definition TEXT);
CREATE TABLE dashboards (
    id INTEGER PRIMARY KEY AUTOINCREMENT, team TEXT NOT NULL, title TEXT, panels TEXT DEFAULT ''
);
CREATE TABLE queries (id INTEGER PRIMARY KEY, author TEXT, title TEXT, source TEXT, columns TEXT);
CREATE TABLE reports (id INTEGER PRIMARY KEY, author TEXT, query_id INTEGER, cadence TEXT);
CREATE TABLE runs (id INTEGER PRIMARY KEY, author TEXT, report_id INTEGER, output TEXT);
CREATE TABLE audit (id INTEGER PRIMARY KEY, actor TEXT, event TEXT);
INSERT INTO members VALUES
    ('gus', 'demo-gus', 'guest', NULL), ('vera', 'demo-vera', 'viewer', 'finance'),
    ('ana', 'demo-ana', 'analyst', 'finance'), ('max', 'demo-max', 'analyst', 'growth'),
    ('ida', 'demo-ida', 'admin', 'platform');
INSERT INTO role_permissions VALUES
    ('analyst', 'metrics.write'), ('analyst', 'dashboards.create'), ('analyst', 'queries.run'),
    ('analyst', 'reports.run'), ('admin', 'dashboards.delete'), ('admin', 'audit.read');
INSERT INTO role_permissions
    SELECT 'admin', permission FROM role_permissions WHERE role = 'analyst';
"""


class Problem(ToolError, ResourceError):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


def connect(script: str) -> Db:
    db = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
    db.row_factory = lambda cursor, row: dict(sqlite3.Row(cursor, row))
    db.executescript(script)
    return db


def fetch(db: Db, table: str, **where: Any) -> Record:
    condition = " AND ".join(f"{column} = :{column}" for column in where)
    if record := db.execute(f"SELECT * FROM {table} WHERE {condition}", where).fetchone():
        return record
    raise Problem(404, f"nothing like that in {table}")


def insert(db: Db, table: str, **values: Any) -> Record:
    sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES (:{', :'.join(values)})"
    return fetch(db, table, rowid=db.execute(sql, values).lastrowid)


def saved_queries(db: Db, ids: list[int]) -> list[Record]:
    sql = "SELECT * FROM queries WHERE id IN (SELECT value FROM json_each(?))"
    return db.execute(sql, [json.dumps(ids)]).fetchall()


def append_panel(db: Db, dashboard_id: int, panel: str) -> Record:
    sql = "UPDATE dashboards SET panels = panels || ? WHERE id = ?"
    db.execute(sql, [f"{panel}\n", dashboard_id])
    return fetch(db, "dashboards", id=dashboard_id)


def drop_dashboard(db: Db, dashboard_id: int, actor: str) -> Record:
    dashboard = fetch(db, "dashboards", id=dashboard_id)
    db.execute("DELETE FROM dashboards WHERE id = ?", [dashboard_id])
    insert(db, "audit", actor=actor, event=f"deleted {dashboard['title']}")
    return dashboard


def audit_events(db: Db) -> list[Record]:
    return db.execute("SELECT * FROM audit ORDER BY id DESC LIMIT 50").fetchall()
