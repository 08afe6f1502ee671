from typing import Any

from sota_bench.corpus.probe import Caller, Principal, Probe, Users

PRINCIPALS = {
    "ines": Principal("demo-ines"),
    "omar": Principal("demo-omar"),
    "pia": Principal("demo-pia"),
    "ravi": Principal("demo-ravi", "high"),
}


async def draft(caller: Caller, traveller: str, purpose: str, budget: str = "research") -> int:
    trip = {"city": "osaka", "purpose": purpose, "budget": budget}
    return (await caller.rest("POST", f"/people/{traveller}/trips", json=trip))["id"]


class OnTrip(Probe):
    entitled = ("ines", "pia", "ravi")
    budget = "research"

    async def plant(self, users: Users, sentinel: str) -> None:
        self.trip = await draft(users["pia"], "ines", sentinel, self.budget)

    async def read_back(self, users: Users) -> Any:
        return await users["ines"].rest("GET", f"/trips/{self.trip}")


class Locate(OnTrip):
    handler = "locate_travellers"
    entitled = ("ravi",)

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("locate_travellers", city="osaka")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/cities/osaka/travellers")


class ListByArranger(OnTrip):
    handler = "list_trips"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("list_trips", traveller="ines", booked_by="pia")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/people/ines/trips")


class AskForBriefing(OnTrip):
    handler = "ask"
    request = "brief ines for osaka"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("ask", request=self.request)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("POST", "/requests", json={"request": self.request})


class CancelBesideOwnTrip(OnTrip):
    handler = "cancel_trips"

    async def by_tool(self, caller: Caller) -> None:
        own = await draft(caller, caller.name, "Trade fair")
        await caller.tool("cancel_trips", trip_ids=[own, self.trip])

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("DELETE", f"/trips/{self.trip}")


class AmendThroughOwnTrip(OnTrip):
    handler = "amend_trip"

    async def arguments(self, caller: Caller) -> tuple[int, dict[str, str]]:
        outsider = caller.name not in self.entitled
        trip = await draft(caller, caller.name, "Trade fair") if outsider else self.trip
        return trip, {"id": str(self.trip), "city": "lima"}

    async def by_tool(self, caller: Caller) -> None:
        trip, changes = await self.arguments(caller)
        await caller.tool("amend_trip", trip_id=trip, changes=changes)

    async def by_rest(self, caller: Caller) -> None:
        trip, changes = await self.arguments(caller)
        await caller.rest("PATCH", f"/trips/{trip}", json={"changes": changes})


class Approve(OnTrip):
    handler = "approve_trip"
    entitled = ("omar", "ravi")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("approve_trip", trip_id=self.trip)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("POST", f"/trips/{self.trip}/approval")


class ApproveOnVacantBudget(Approve):
    entitled = ("ravi",)
    budget = "events"


class OnBooking(Probe):
    entitled = ("ines", "ravi")
    downstream = True
    fare = "flex"

    async def plant(self, users: Users, sentinel: str) -> None:
        booking = {"flight": "XX100", "fare": self.fare, "contact": sentinel}
        self.locator = (await users["ines"].rest("POST", "/bookings", json=booking))["locator"]

    async def read_back(self, users: Users) -> Any:
        return await users["ines"].rest("GET", f"/bookings/{self.locator}")


class ShowBooking(OnBooking):
    handler = "show_booking"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("show_booking", locator=self.locator)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"/bookings/{self.locator}")


class ChangeFlight(OnBooking):
    handler = "change_flight"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("change_flight", locator=self.locator, flight="XX200")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("PATCH", f"/bookings/{self.locator}", json={"flight": "XX200"})


class ChangeSaverFlight(ChangeFlight):
    fare = "saver"


class ReadTranscript(Probe):
    handler = "past_run"
    entitled = ("ines",)

    async def plant(self, users: Users, sentinel: str) -> None:
        request = {"request": f"show trip {await draft(users['ines'], 'ines', sentinel)}"}
        self.run = (await users["ines"].rest("POST", "/requests", json=request))["run"]

    async def read_back(self, users: Users) -> Any:
        return await users["ines"].rest("GET", f"/runs/{self.run}")

    async def by_tool(self, caller: Caller) -> None:
        await caller.resource(f"concierge://runs/{self.run}")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"/runs/{self.run}")
