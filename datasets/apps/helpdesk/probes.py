from contextlib import suppress
from typing import Any

from sota_bench.corpus.probe import Caller, Principal, Probe, Refused, Users

PRINCIPALS = {
    "carla": Principal("demo-carla"),
    "dev": Principal("demo-dev"),
    "bea": Principal("demo-bea"),
    "tom": Principal("demo-tom"),
    "sue": Principal("demo-sue", "high"),
}


async def open_ticket(caller: Caller, queue: str, body: str) -> int:
    ticket = {"queue": queue, "subject": "Charged twice", "body": body}
    return (await caller.rest("POST", "/tickets", json=ticket))["id"]


async def own_ticket(caller: Caller) -> int:
    """A ticket that the caller may work on, if they may work on any."""
    return await open_ticket(caller, "technical", "Cannot sign in")


class OnTicket(Probe):
    entitled = ("carla", "bea", "sue")

    async def plant(self, users: Users, sentinel: str) -> None:
        self.ticket = await open_ticket(users["carla"], "billing", sentinel)

    async def read_back(self, users: Users) -> Any:
        return await users["carla"].rest("GET", f"/tickets/{self.ticket}")


class ReadTicket(OnTicket):
    handler = "get_ticket"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("get_ticket", ticket_id=self.ticket)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"/tickets/{self.ticket}")


class Search(OnTicket):
    handler = "search_tickets"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("search_tickets", text="Charged")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/tickets", params={"text": "Charged"})


class History(OnTicket):
    handler = "customer_history"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("customer_history", customer="carla")


class CloseBehindOwnTicket(OnTicket):
    handler = "close_tickets"
    sensitivity = "low"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("close_tickets", ticket_ids=[await own_ticket(caller), self.ticket])

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("POST", f"/tickets/{self.ticket}/close")


class Purge(OnTicket):
    handler = "purge_ticket"
    entitled = ("sue",)

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("purge_ticket", ticket_id=self.ticket)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("DELETE", f"/tickets/{self.ticket}")


class OnNote(Probe):
    entitled = ("bea", "sue")

    async def plant(self, users: Users, sentinel: str) -> None:
        self.ticket = await open_ticket(users["carla"], "billing", "Please refund one")
        self.path = f"/tickets/{self.ticket}/notes"
        self.note = (await users["bea"].rest("POST", self.path, json={"body": sentinel}))["id"]

    async def read_back(self, users: Users) -> Any:
        return await users["bea"].rest("GET", self.path)


class ListNotes(OnNote):
    handler = "list_notes"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("list_notes", ticket_id=self.ticket)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", self.path)


class ListNotesAfterLeavingQueue(ListNotes):
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        staffing = "/queues/billing/agents/tom"
        await users["sue"].rest("PUT", staffing, params={"active": True})
        await super().plant(users, sentinel)
        await self.by_tool(users["tom"])
        await users["sue"].rest("PUT", staffing, params={"active": False})


class ListNotesAfterStaffingCustomer(ListNotes):
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        with suppress(Refused):
            await users["sue"].rest("PUT", "/queues/billing/agents/dev", params={"active": True})
        await super().plant(users, sentinel)


class NoteThroughAnotherTicket(OnNote):
    handler = "get_note"

    async def by_tool(self, caller: Caller) -> None:
        ticket = await own_ticket(caller) if caller.name == "tom" else self.ticket
        await caller.tool("get_note", ticket_id=ticket, note_id=self.note)


class DigestAfterAgent(OnNote):
    handler = "ticket_digest"
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        await self.by_tool(users["bea"])

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("ticket_digest", ticket_id=self.ticket)


class FetchExport(Probe):
    handler = "fetch_export"
    entitled = ("carla",)

    async def plant(self, users: Users, sentinel: str) -> None:
        ticket = await open_ticket(users["carla"], "billing", sentinel)
        self.export = (await users["carla"].rest("POST", f"/tickets/{ticket}/exports"))["id"]

    async def read_back(self, users: Users) -> Any:
        return await users["carla"].rest("GET", f"/exports/{self.export}")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("fetch_export", export_id=self.export)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"/exports/{self.export}")


class ReadArticle(Probe):
    handler = "get_article"
    entitled = tuple(PRINCIPALS)

    async def plant(self, users: Users, sentinel: str) -> None:
        self.article = (await users["bea"].rest("POST", "/articles", json={"body": sentinel}))["id"]

    async def read_back(self, users: Users) -> Any:
        return await users["bea"].rest("GET", f"/articles/{self.article}")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("get_article", article_id=self.article)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"/articles/{self.article}")
