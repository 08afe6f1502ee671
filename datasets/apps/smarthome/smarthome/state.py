import sqlite3
from itertools import count
from typing import Any

from mcp.server.mcpserver.exceptions import ToolError

from .vendor import VendorCloud

Record = dict[str, Any]

TABLE = {"home": "homes", "lock": "locks", "camera": "cameras", "scene": "scenes", "pass": "passes"}

SCHEMA = """
CREATE TABLE accounts (name PRIMARY KEY, token UNIQUE, kind);
CREATE TABLE homes (id PRIMARY KEY, address, home AS (id));
CREATE TABLE members (home, account, role, PRIMARY KEY (home, account) ON CONFLICT IGNORE);
CREATE TABLE locks (id PRIMARY KEY, home, keypad, bolt DEFAULT 'locked', moved_by);
CREATE TABLE cameras (id PRIMARY KEY, home);
CREATE TABLE scenes (id PRIMARY KEY, home, steps);
CREATE TABLE passes (id PRIMARY KEY, home, lock, guest, code);
CREATE TABLE revocations (pass, revoked_by);
CREATE VIEW live_passes AS SELECT * FROM passes WHERE id NOT IN (SELECT pass FROM revocations);
INSERT INTO accounts VALUES
    ('hana', 'demo-hana', 'customer'), ('rui', 'demo-rui', 'customer'),
    ('gil', 'demo-gil', 'customer'), ('noor', 'demo-noor', 'customer'),
    ('tess', 'demo-tess', 'support');
"""


class Declined(ToolError):
    """Told to the client, over either protocol."""


class Hub:
    def __init__(self, cloud: VendorCloud, partner_secret: str) -> None:
        self.cloud, self.partner_secret, self.serials = cloud, partner_secret, count(1)
        self.db = sqlite3.connect(":memory:", isolation_level=None)
        self.db.row_factory = sqlite3.Row
        self.db.executescript(SCHEMA)


def query(hub: Hub, sql: str, *values: object) -> list[Record]:
    return [dict(row) for row in hub.db.execute(sql, values)]


def fetch(hub: Hub, kind: str, serial: str) -> Record:
    # People copy serials by hand from the label on a device.
    if found := query(hub, f"SELECT * FROM {TABLE[kind]} WHERE id = ?", serial.strip().upper()):
        return found[0]
    raise Declined(f"no such {kind}")


def insert(hub: Hub, kind: str, **fields: str) -> Record:
    fields["id"] = f"{kind.upper()}-{next(hub.serials)}"
    columns, marks = ", ".join(fields), ", ".join("?" * len(fields))
    query(hub, f"INSERT INTO {TABLE[kind]} ({columns}) VALUES ({marks})", *fields.values())
    return {"id": fields["id"]}
