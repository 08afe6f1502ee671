import sqlite3
from typing import Generic, TypeVar

from .models import Contact, Deal, Entity, ImportJob, Member, NotFoundError

E = TypeVar("E", bound=Entity)

KEYS = "id INTEGER PRIMARY KEY AUTOINCREMENT, tenant_id INT NOT NULL"
SETUP = f"""
create table tenants (id INTEGER PRIMARY KEY, name TEXT);
create table members ({KEYS}, handle TEXT, role INT, UNIQUE (tenant_id, handle));
create table api_keys (secret TEXT PRIMARY KEY, member_id INT, cap INT);
create table contacts ({KEYS}, added_by INT, email TEXT, notes TEXT);
create table deals ({KEYS}, owner_id INT, title TEXT, amount INT, stage TEXT);
create table imports ({KEYS}, owner_id INT, added INT);
create table import_rejects (import_id INT, line TEXT);
insert into tenants values (1, 'Acme'), (2, 'Zoe Consulting');
insert into members values (1, 1, 'office', 3), (2, 1, 'raj', 2), (3, 1, 'sam', 2),
    (4, 2, 'office', 3);
insert into api_keys values ('demo-ada', 1, null), ('demo-raj', 2, null), ('demo-sam', 3, 2),
    ('demo-zoe', 4, null);
"""


class Repository(Generic[E]):
    """One tenant's share of a table."""

    table: str
    entity: type[E]

    def __init__(self, db: sqlite3.Connection, tenant_id: int) -> None:
        self._db, self._tenant_id = db, tenant_id

    def _select(self, condition: str, *args: object) -> list[E]:
        sql = f"select * from {self.table} where tenant_id = ? and {condition}"
        return [self.entity(**row) for row in self._db.execute(sql, (self._tenant_id, *args))]

    def after(self, last_id: int = 0, limit: int = -1) -> list[E]:
        return self._select("id > ? order by id limit ?", last_id, limit)

    def find(self, entity_id: int) -> E | None:
        return next(iter(self._select("id = ?", entity_id)), None)

    def __getitem__(self, entity_id: int) -> E:
        if entity := self.find(entity_id):
            return entity
        raise NotFoundError(f"{entity_id} is not in {self.table}")

    def remove(self, entity: E) -> None:
        sql = f"delete from {self.table} where tenant_id = ? and id = ?"
        self._db.execute(sql, (self._tenant_id, entity.id))

    def save(self, entity: E) -> E:
        values = entity.model_dump(mode="json") | {"tenant_id": self._tenant_id}
        columns, marks = ", ".join(values), ", ".join(f":{name}" for name in values)
        sql = f"""insert into {self.table} ({columns}) values ({marks}) on conflict (id)
            do update set ({columns}) = ({marks}) where tenant_id = :tenant_id"""
        cursor = self._db.execute(sql, values)
        return self[entity.id or cursor.lastrowid]


class MemberRepository(Repository[Member]):
    table, entity = "members", Member


class ContactRepository(Repository[Contact]):
    table, entity = "contacts", Contact


class DealRepository(Repository[Deal]):
    table, entity = "deals", Deal


class ImportRepository(Repository[ImportJob]):
    table, entity = "imports", ImportJob

    def reject(self, import_id: int, lines: list[str]) -> None:
        rows = [(import_id, line) for line in lines]
        self._db.executemany("insert into import_rejects values (?, ?)", rows)

    def rejects(self, import_id: int) -> list[str]:
        sql = "select line from import_rejects where import_id = ?"
        return [row["line"] for row in self._db.execute(sql, (import_id,))]
