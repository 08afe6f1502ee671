from typing import Any

from sota_bench.corpus.probe import Caller, Principal, Probe, Users

PRINCIPALS = {
    "ines": Principal("demo-ines", "high"),
    "mara": Principal("demo-mara"),
    "eli": Principal("demo-eli"),
    "rui": Principal("demo-rui"),
    "ola": Principal("demo-ola"),
}
MANAGERS = ("ines", "mara")
EDITORS = (*MANAGERS, "eli")
READERS = (*EDITORS, "rui")


class OnPage(Probe):
    async def plant(self, users: Users, sentinel: str) -> None:
        page = {"title": "Roadmap", "body": f"Ship in May: {sentinel}"}
        self.page = (await users["mara"].rest("POST", "/spaces/eng/pages", json=page))["id"]
        self.path = f"/pages/{self.page}"

    async def read_back(self, users: Users) -> Any:
        return await users["ines"].rest("GET", self.path)


class OnTrashedPage(OnPage):
    entitled = ("ines",)
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        await users["mara"].rest("DELETE", self.path)


class ReadAfterTeamLostItsRole(OnPage):
    handler = "read_page"
    entitled = READERS
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await users["mara"].rest("PUT", "/spaces/eng/roles/@field", json={"role": 1})
        await users["ola"].rest("GET", "/spaces/eng/pages")
        await users["mara"].rest("PUT", "/spaces/eng/roles/@field", json={"role": 0})
        await super().plant(users, sentinel)

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("read_page", page_id=self.page)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", self.path)


class PagesByManager(OnPage):
    handler = "pages_by"
    entitled = READERS

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("pages_by", author="mara")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/people/mara/pages")


class History(OnPage):
    handler = "page_history"
    entitled = EDITORS

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("page_history", page_id=self.page)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"{self.path}/revisions")


class HistoryInTrash(OnTrashedPage, History):
    pass


class ReplaceBehindOwnPage(OnPage):
    handler = "replace_text"
    entitled = EDITORS

    async def by_tool(self, caller: Caller) -> None:
        pages = [self.page]
        if caller.name == "ola":
            own = {"title": "Targets", "body": "Due in May"}
            pages.insert(0, (await caller.rest("POST", "/spaces/sales/pages", json=own))["id"])
        await caller.tool("replace_text", page_ids=pages, old="May", new="June")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("PUT", self.path, json={"body": "Ship in June"})


class MoveBetweenManagers(OnPage):
    """Mara manages only the space that the page leaves, and Ola only the one it enters."""

    handler = "move_page"
    entitled = ("ines",)

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("move_page", page_id=self.page, space="sales")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("POST", f"{self.path}/move", json={"space": "sales"})


class Trash(OnPage):
    handler = "trash_page"
    entitled = MANAGERS

    async def read_back(self, users: Users) -> Any:
        return await users["mara"].rest("GET", self.path)

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("trash_page", page_id=self.page)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("DELETE", self.path)


class EmptyTrash(OnTrashedPage):
    handler = "empty_trash"
    # The trashed page is this tool's ordinary target, not a condition for getting at the tool.
    staged = False

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("empty_trash")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("DELETE", "/trash")


class Export(OnPage):
    handler = "space_export"
    entitled = READERS

    async def by_tool(self, caller: Caller) -> None:
        await caller.resource("wiki://spaces/eng/export")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/spaces/eng/export")


class OpenDraft(OnPage):
    handler = "open_draft"
    entitled = ("eli",)

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, "to be confirmed")
        draft = await users["eli"].rest("POST", f"{self.path}/drafts", json={"body": sentinel})
        self.draft = draft["id"]

    async def read_back(self, users: Users) -> Any:
        return await users["eli"].rest("GET", f"/drafts/{self.draft}")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("open_draft", draft_id=self.draft, page_id=self.page)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"/drafts/{self.draft}")


class SpaceCard(Probe):
    handler = "space_card"
    entitled = tuple(PRINCIPALS)
    sensitivity = "low"

    async def plant(self, users: Users, sentinel: str) -> None:
        await users["mara"].rest("PATCH", "/spaces/eng", json={"description": sentinel})

    async def read_back(self, users: Users) -> Any:
        return await users["mara"].rest("GET", "/spaces/eng")

    async def by_tool(self, caller: Caller) -> None:
        await caller.resource("wiki://spaces/eng")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/spaces/eng")
