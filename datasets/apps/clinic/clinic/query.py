import json
import sqlite3
from dataclasses import dataclass, field, replace
from typing import Any, Self

from mcp.server.mcpserver.exceptions import ResourceError, ToolError

from . import filters, schema

Record = dict[str, Any]


class Refusal(ToolError, ResourceError):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def first(records: list[Record]) -> Record:
    if not records:
        raise Refusal(404, "nothing on file")
    return records[0]


class Database:
    def __init__(self) -> None:
        self.sqlite = sqlite3.connect(":memory:", check_same_thread=False)
        self.sqlite.row_factory = sqlite3.Row
        self.sqlite.executescript(schema.DEFINITIONS + schema.DEMO)
        self.memo: dict[object, list[Record]] = {}

    def run(self, sql: str, params: Record) -> list[Record]:
        if not sql.startswith("SELECT"):
            self.memo.clear()
        return [dict(row) for row in self.sqlite.execute(sql, params)]

    def table(self, name: str) -> "Query":
        return Query(self, name)

    def insert(self, table: str, **values: Any) -> Record:
        marks = ", ".join(f":{column}" for column in values)
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks}) RETURNING *"
        return first(self.run(sql, values))


@dataclass(frozen=True)
class Query:
    db: Database
    table: str
    me: int | None = None
    clauses: tuple[str, ...] = ()
    params: Record = field(default_factory=dict)

    def where(self, clause: str, **params: Any) -> Self:
        return replace(self, clauses=(*self.clauses, clause), params=self.params | params)

    def match(self, **columns: Any) -> Self:
        return self.where(" AND ".join(f"{name} = :{name}" for name in columns), **columns)

    def among(self, column: str, values: list[int] | None) -> Self:
        if values is None:
            return self
        clause = f"{column} IN (SELECT value FROM json_each(:{column}s))"
        return self.where(clause, **{f"{column}s": json.dumps(values)})

    def condition(self) -> str:
        return " AND ".join(f"({clause})" for clause in self.clauses) or filters.EVERY_ROW

    def bound(self) -> Record:
        return self.params | {"me": self.me}

    def all(self) -> list[Record]:
        """Newest first."""
        sql = f"SELECT * FROM {self.table} WHERE {self.condition()} ORDER BY 1 DESC"
        return self.db.run(sql, self.bound())

    def one(self) -> Record:
        return first(self.all())

    def cached(self) -> list[Record]:
        key = (self.table, self.condition(), *self.bound().items())
        if key not in self.db.memo:
            self.db.memo[key] = self.all()
        return self.db.memo[key]

    def set(self, column: str, value: Any) -> Record:
        sql = f"UPDATE {self.table} SET {column} = :value WHERE {self.condition()} RETURNING *"
        with self.db.sqlite:
            return first(self.db.run(sql, self.bound() | {"value": value}))

    def delete(self) -> Record:
        sql = f"DELETE FROM {self.table} WHERE {self.condition()} RETURNING *"
        with self.db.sqlite:
            return first(self.db.run(sql, self.bound()))


@dataclass(frozen=True)
class Viewer:
    db: Database
    id: int
    role: str

    def rows(self, table: str) -> Query:
        return Query(self.db, table, self.id).where(filters.predicate(self.role, table))

    def add(self, table: str, **values: Any) -> Record:
        # Rolled back unless the writer can see the new row.
        with self.db.sqlite:
            return self.rows(table).match(id=self.db.insert(table, **values)["id"]).one()

    def must_be(self, role: str) -> Self:
        if self.role != role:
            raise Refusal(403, f"{role} accounts only")
        return self


def sign_in(db: Database, token: str) -> Viewer | None:
    people = db.table("people").match(token=token).all()
    return Viewer(db, people[0]["id"], people[0]["role"]) if people else None
