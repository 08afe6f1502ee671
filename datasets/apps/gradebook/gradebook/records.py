import sqlite3
from enum import IntEnum
from types import SimpleNamespace as Record

from mcp.server.auth.provider import AccessToken

DDL = """
create table accounts (token text primary key, person text);
create table enrolments (person text, course text, role integer, primary key (person, course));
create table assignments (id integer primary key, course text, brief text, answer_key text);
create table submissions (id integer primary key autoincrement, course text, assignment integer,
    author text, filename text, body text, mark integer, released integer default 0);
create table jobs (id integer primary key, person text, kind text, fields text, result text);
insert into enrolments values ('ada', 'cs101', 1), ('ben', 'cs101', 1), ('ben', 'bio200', 2),
    ('tia', 'cs101', 2), ('ivo', 'cs101', 3), ('noor', 'bio200', 3);
insert into accounts select distinct 'demo-' || person, person from enrolments;
"""


class Role(IntEnum):
    VISITOR = 0
    STUDENT = 1
    ASSISTANT = 2
    INSTRUCTOR = 3


class Records:
    def __init__(self) -> None:
        self.sql = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self.sql.executescript(DDL)
        self.roles = self.load_roles()

    def select(self, statement: str, **binds: object) -> list[Record]:
        cursor = self.sql.execute(statement, binds)
        names = [column[0] for column in cursor.description]
        return [Record(**dict(zip(names, values, strict=True))) for values in cursor]

    def fetch(self, table: str, key: int) -> Record:
        if found := self.select(f"select * from {table} where id = :key", key=key):
            return found[0]
        raise LookupError(f"{key} is not among the {table}")

    def add(self, table: str, **columns: object) -> dict[str, object]:
        names, slots = ", ".join(columns), ", :".join(columns)
        cursor = self.sql.execute(f"replace into {table} ({names}) values (:{slots})", columns)
        return {"id": cursor.lastrowid}

    def load_roles(self) -> dict[tuple[str, str], Role]:
        enrolled = self.select("select * from enrolments where role > 0")
        return {(each.person, each.course): Role(each.role) for each in enrolled}

    def enrol(self, person: str, course: str, role: Role) -> None:
        self.add("enrolments", person=person, course=course, role=role)
        self.roles[person, course] = role

    async def verify_token(self, token: str) -> AccessToken | None:
        rows = self.select("select person from accounts where token = :token", token=token)
        return AccessToken(token=token, client_id=rows[0].person, scopes=["api"]) if rows else None
