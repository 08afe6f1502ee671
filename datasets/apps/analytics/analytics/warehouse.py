from typing import NamedTuple

from .storage import Problem, Record, connect, fetch, insert

SERVICE_LOGIN = "svc_analytics"

SCHEMA = """
CREATE TABLE payroll (department TEXT, compensation TEXT);
CREATE TABLE campaigns (channel TEXT, spend TEXT);
CREATE TABLE grants (login TEXT, source TEXT, columns TEXT, loads INTEGER);
INSERT INTO grants VALUES
    ('svc_analytics', 'payroll', 'department,compensation', 0),
    ('svc_analytics', 'campaigns', 'channel,spend', 0), ('ida', 'campaigns', 'channel', 0),
    ('ana', 'payroll', 'department,compensation', 1), ('ana', 'campaigns', 'channel,spend', 0),
    ('max', 'payroll', 'department', 0), ('max', 'campaigns', 'channel,spend', 1);
"""


class Query(NamedTuple):
    source: str
    columns: tuple[str, ...]


class Warehouse:
    def __init__(self) -> None:
        self._db = connect(SCHEMA)

    def grants(self, login: str) -> dict[str, tuple[str, ...]]:
        rows = self._db.execute("SELECT * FROM grants WHERE login = ?", [login])
        return {row["source"]: tuple(row["columns"].split(",")) for row in rows}

    def plan(self, login: str, query: Query) -> str:
        granted = self.grants(login).get(query.source, ())
        if not query.columns or not set(query.columns) <= set(granted):
            raise Problem(403, f"{login} cannot select that from {query.source}")
        return f"SELECT {', '.join(query.columns)} FROM {query.source} ORDER BY rowid DESC"

    def select(self, login: str, query: Query) -> list[Record]:
        return self._db.execute(self.plan(login, query)).fetchall()

    def load(self, login: str, source: str, row: Record) -> Record:
        grant = fetch(self._db, "grants", login=login, source=source, loads=True)
        columns = grant["columns"].split(",")
        return insert(self._db, source, **{column: row.get(column) for column in columns})
