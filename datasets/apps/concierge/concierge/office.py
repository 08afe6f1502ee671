import sqlite3
from typing import Any, NamedTuple

from mcp.server.mcpserver.exceptions import ResourceError, ToolError

Json = dict[str, Any]

TABLES = """
CREATE TABLE people (login PRIMARY KEY, role, supplier_key, bearer UNIQUE, arranger);
CREATE TABLE budgets (code PRIMARY KEY, holder);
CREATE TABLE trips (
    id INTEGER PRIMARY KEY AUTOINCREMENT, traveller, booked_by, city, purpose, budget, approved_by
);
CREATE TABLE runs (id INTEGER PRIMARY KEY, login, entries);
INSERT INTO people VALUES
    ('ines', 'staff', 'k-ines', 'demo-ines', 'pia'), ('pia', 'staff', 'k-pia', 'demo-pia', NULL),
    ('omar', 'staff', 'k-omar', 'demo-omar', NULL), ('ravi', 'desk', 'k-desk', 'demo-ravi', NULL);
INSERT INTO budgets VALUES ('research', 'omar'), ('events', NULL);
"""


class Declined(ToolError, ResourceError):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Person(NamedTuple):
    login: str
    role: str
    supplier_key: str


CONCIERGE = Person("concierge", "desk", "k-agency")


class Office:
    def __init__(self) -> None:
        self.db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self.db.row_factory = sqlite3.Row
        self.db.executescript(TABLES)

    def many(self, query: str, *params: Any) -> list[Json]:
        return list(map(dict, self.db.execute(query, params)))

    def one(self, query: str, *params: Any) -> Json:
        for found in self.many(query, *params):
            return found
        raise Declined(404, "nothing on file")

    def bearer_of(self, bearer: str) -> Person | None:
        found = self.many("SELECT login, role, supplier_key FROM people WHERE bearer = ?", bearer)
        return Person(**found[0]) if found else None

    def circle(self, traveller: str) -> set[str]:
        person = self.one("SELECT login, arranger FROM people WHERE login = ?", traveller)
        return set(filter(None, person.values()))

    def itinerary(self, trip_id: int) -> Json:
        return self.one("SELECT * FROM trips WHERE id = ?", trip_id)
