"""The booking supplier's sandbox. It has its own accounts, and knows its clients by key alone."""

import sqlite3

from .office import Declined, Json

AGENCY_KEYS = ("k-agency", "k-desk")


class WaiverNeeded(Declined):
    """Only an agency can change a saver fare."""


class Supplier:
    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._db.row_factory = sqlite3.Row
        self._db.execute("CREATE TABLE pnr (id INTEGER PRIMARY KEY, key, flight, fare, contact)")

    def sell(self, key: str, flight: str, fare: str, contact: str) -> Json:
        insert = "INSERT INTO pnr VALUES (NULL, ?, ?, ?, ?)"
        return {"locator": self._db.execute(insert, [key, flight, fare, contact]).lastrowid}

    def retrieve(self, key: str, locator: int) -> Json:
        found = self._db.execute("SELECT * FROM pnr WHERE id = ?", [locator]).fetchone()
        if found is None or key not in (found["key"], *AGENCY_KEYS):
            raise Declined(404, "no such booking under this account")
        return {field: found[field] for field in ("id", "flight", "fare", "contact")}

    def amend(self, key: str, locator: int, flight: str) -> Json:
        record = self.retrieve(key, locator)
        if record["fare"] == "saver" and key not in AGENCY_KEYS:
            raise WaiverNeeded(409, "the fare is restricted")
        self._db.execute("UPDATE pnr SET flight = ? WHERE id = ?", [flight, locator])
        return record | {"flight": flight}
