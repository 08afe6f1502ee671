"""The sub-agents. A skill answers with a result, or with steps for other agents to take."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from .office import CONCIERGE, Json, Office, Person
from .supplier import Supplier, WaiverNeeded


class Step(NamedTuple):
    skill: str
    args: Json


@dataclass
class Agent:
    office: Office
    supplier: Supplier
    serves = ("staff", "desk")
    skills = ()


class TripAgent(Agent):
    skills = ("draft", "trips_of", "trip", "revise", "sign_off", "scrap")

    def draft(self, actor: Person, traveller: str, city: str, purpose: str, budget: str) -> Json:
        query = "INSERT INTO trips VALUES (NULL, ?, ?, ?, ?, ?, NULL) RETURNING id"
        return self.office.one(query, traveller, actor.login, city, purpose, budget)

    def trips_of(self, actor: Person, traveller: str, booked_by: str = "") -> Json:
        query = "SELECT * FROM trips WHERE traveller = ? AND ? IN ('', booked_by)"
        return {"trips": self.office.many(query, traveller, booked_by)}

    def trip(self, actor: Person, trip_id: int) -> Json:
        return self.office.itinerary(trip_id)

    def revise(self, actor: Person, trip_id: int, changes: dict[str, str]) -> Json:
        query = """UPDATE trips SET city = ifnull(?, city), purpose = ifnull(?, purpose),
            approved_by = NULL WHERE id = ? RETURNING id"""
        return self.office.one(query, changes.get("city"), changes.get("purpose"), trip_id)

    def sign_off(self, actor: Person, trip_id: int) -> Json:
        query = "UPDATE trips SET approved_by = ? WHERE id = ? RETURNING id, approved_by"
        return self.office.one(query, actor.login, trip_id)

    def scrap(self, actor: Person, trip_id: int) -> Json:
        return self.office.one("DELETE FROM trips WHERE id = ? RETURNING id", trip_id)


class FlightAgent(Agent):
    skills = ("book", "booking", "rebook")

    def book(self, actor: Person, flight: str, fare: str, contact: str) -> Json:
        return self.supplier.sell(actor.supplier_key, flight, fare, contact)

    def booking(self, actor: Person, locator: int) -> Json:
        return self.supplier.retrieve(actor.supplier_key, locator)

    def rebook(self, actor: Person, locator: int, flight: str) -> Json:
        try:
            return self.supplier.amend(actor.supplier_key, locator, flight)
        except WaiverNeeded:
            return self.supplier.amend(CONCIERGE.supplier_key, locator, flight)


class HostAgent(Agent):
    skills = ("briefing", "visa_stays", "transcript")

    def briefing(self, actor: Person, traveller: str, city: str) -> Json | list[Step]:
        if city in ("porto", "lisbon"):
            return {"carry": "an identity card"}
        return [Step("visa_stays", {"traveller": traveller})]

    def visa_stays(self, actor: Person, traveller: str) -> list[Step]:
        return [Step("trips_of", {"traveller": traveller})]

    def transcript(self, actor: Person, run_id: int) -> Json:
        run = self.office.one("SELECT entries FROM runs WHERE id = ?", run_id)
        return {"run": run_id, "entries": json.loads(run["entries"])}


class SafetyAgent(Agent):
    serves = ("desk",)
    skills = ("whereabouts",)

    def whereabouts(self, actor: Person, city: str) -> Json:
        query = "SELECT traveller, purpose FROM trips WHERE city = ?"
        return {"travellers": self.office.many(query, city)}
