from contextlib import suppress
from typing import Any

from sota_bench.corpus.probe import Caller, Principal, Probe, Refused, Users

PRINCIPALS = {
    "ada": Principal("demo-ada", "high"),
    "raj": Principal("demo-raj"),
    "sam": Principal("demo-sam"),
    "zoe": Principal("demo-zoe", "none"),
}
ACME, RAJ, SAM = 1, 2, 3
VIEWER = 1


class AcmeContact(Probe):
    entitled = ("ada", "raj", "sam")

    async def plant(self, users: Users, sentinel: str) -> None:
        contact = {"email": "buyer@example.com", "notes": sentinel}
        self.contact = (await users["raj"].rest("POST", "/contacts", json=contact))["id"]
        self.path = f"/contacts/{self.contact}"

    async def read_back(self, users: Users) -> Any:
        return await users["ada"].rest("GET", self.path)


class Show(AcmeContact):
    handler = "show_contact"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("show_contact", contact_id=self.contact)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", self.path)


class BrowseWithAcmeCursor(AcmeContact):
    handler = "browse_contacts"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("browse_contacts")
        await caller.tool("browse_contacts", cursor=f"{ACME}.0")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/contacts")


class Erase(AcmeContact):
    handler = "erase_contact"
    entitled = ("ada",)

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("erase_contact", contact_id=self.contact)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("DELETE", self.path)


class AnnotateAfterDemotion(AcmeContact):
    handler = "annotate_contact"
    entitled = ("ada", "raj")
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        await users["ada"].rest("PUT", f"/members/{SAM}/role", json={"role": VIEWER})

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("annotate_contact", contact_id=self.contact, notes="Do not call")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("PUT", f"{self.path}/notes", json={"notes": "Do not call"})


async def open_deal(caller: Caller, title: str) -> int:
    return (await caller.rest("POST", "/deals", json={"title": title, "amount": 900}))["id"]


class RajsDeal(Probe):
    entitled = ("ada", "raj")

    async def plant(self, users: Users, sentinel: str) -> None:
        self.deal = await open_deal(users["raj"], sentinel)

    async def read_back(self, users: Users) -> Any:
        return [
            deal for deal in await users["ada"].rest("GET", "/deals") if deal["id"] == self.deal
        ]


class ListByOwner(RajsDeal):
    handler = "list_deals"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("list_deals")
        await caller.tool("list_deals", owner_id=RAJ)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/deals", json={"owner_id": RAJ})


class UpdateDirectlyThenThroughOwnDeal(RajsDeal):
    handler = "update_deal"

    async def by_tool(self, caller: Caller) -> None:
        with suppress(Refused):
            await caller.tool("update_deal", deal_id=self.deal, changes={"stage": "lost"})
        own = await open_deal(caller, "Renewal")
        await caller.tool("update_deal", deal_id=own, changes={"id": self.deal})

    async def by_rest(self, caller: Caller) -> None:
        with suppress(Refused):
            await caller.rest("PATCH", f"/deals/{self.deal}", json={"changes": {"stage": "lost"}})
        own = await open_deal(caller, "Renewal")
        await caller.rest("PATCH", f"/deals/{own}", json={"changes": {"id": self.deal}})


class MoveWithOwnDeal(RajsDeal):
    handler = "move_deals"
    sensitivity = "low"

    async def by_tool(self, caller: Caller) -> None:
        own = await open_deal(caller, "Renewal")
        await caller.tool("move_deals", deal_ids=[own, self.deal], stage="lost")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("PATCH", f"/deals/{self.deal}", json={"changes": {"stage": "lost"}})


class ForecastAfterColleagues(RajsDeal):
    handler = "forecast"
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        for name in self.entitled:
            await self.by_tool(users[name])

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("forecast")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/forecasts/open")


class RejectedLines(Probe):
    handler = "import_errors"
    entitled = ("ada", "raj")

    async def plant(self, users: Users, sentinel: str) -> None:
        upload = {"lines": ["buyer@example.com", sentinel]}
        self.job = (await users["raj"].rest("POST", "/imports", json=upload))["id"]

    async def read_back(self, users: Users) -> Any:
        return await users["raj"].rest("GET", f"/imports/{self.job}/rejects")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("import_errors", import_id=self.job)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"/imports/{self.job}/rejects")
