from typing import Any

from sota_bench.corpus.probe import Caller, Principal, Probe, Users

PRINCIPALS = {name: Principal(f"demo-{name}") for name in ("olive", "dan", "mia", "ned")}

OLIVE = "/api/mailboxes/olive"


async def send(sender: Caller, to: str, subject: str, body: str, *files: str) -> Any:
    mail = {"to": to, "subject": subject, "body": body, "files": files}
    return await sender.rest("POST", "/api/outbox", json=mail)


class OnMessage(Probe):
    mailbox = "olive"
    downstream = True

    async def plant(self, users: Users, sentinel: str) -> None:
        self.message = (await send(users["olive"], self.mailbox, "Settlement", sentinel))["id"]
        self.path = f"/api/mailboxes/{self.mailbox}/messages/{self.message}"

    async def read_back(self, users: Users) -> Any:
        return await users["olive"].rest("GET", self.path)


class OnSharedMessage(OnMessage):
    mailbox = "legal"
    entitled = ("olive", "mia")


class ReadShared(OnSharedMessage):
    handler = "read_message"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("read_message", mailbox="legal", message_id=self.message)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", self.path)


class ReadSharedThroughDelegation(OnSharedMessage):
    handler = "read_message"

    async def by_tool(self, caller: Caller) -> None:
        mailbox = "legal" if caller.name in self.entitled else "olive"
        await caller.tool("read_message", mailbox=mailbox, message_id=self.message)


class SearchNamingOlive(OnSharedMessage):
    handler = "search_mail"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("search_mail", text="Settlement", person="olive")


class DigestOfALink(OnSharedMessage):
    handler = "prepare_digest"

    async def link(self, caller: Caller) -> None:
        await send(caller, caller.name, "Reminder", f"See mail://legal/{self.message}")

    async def by_tool(self, caller: Caller) -> None:
        await self.link(caller)
        await caller.tool("prepare_digest", mailbox=caller.name)

    async def by_rest(self, caller: Caller) -> None:
        await self.link(caller)
        await caller.rest("POST", "/api/digests", json={"mailbox": caller.name})


class FileForOlive(OnMessage):
    handler = "file_message"
    entitled = ("olive", "mia")
    sensitivity = "low"

    async def by_tool(self, caller: Caller) -> None:
        where = {"mailbox": "olive", "message_id": self.message}
        await caller.tool("file_message", **where, folder="later", on_behalf_of="olive")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("PATCH", self.path, json={"folder": "later"})


class DeleteBySynonym(OnMessage):
    handler = "tidy_up"
    entitled = ("olive",)

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("tidy_up", mailbox="olive", verb="delete", message_ids=[self.message])

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("DELETE", self.path)


class SharedAttachmentThroughDelegation(Probe):
    handler = "get_attachment"
    entitled = ("olive", "mia")
    downstream = True

    async def plant(self, users: Users, sentinel: str) -> None:
        sent = await send(users["olive"], "legal", "Contract", "Attached", sentinel)
        [self.attachment] = sent["attachments"]

    async def read_back(self, users: Users) -> Any:
        return await self.by_rest(users["olive"])

    def way_in(self, caller: Caller) -> str:
        return "legal" if caller.name in self.entitled else "olive"

    async def by_tool(self, caller: Caller) -> None:
        mailbox = self.way_in(caller)
        await caller.tool("get_attachment", mailbox=mailbox, attachment_id=self.attachment)

    async def by_rest(self, caller: Caller) -> Any:
        path = f"/api/mailboxes/{self.way_in(caller)}/attachments/{self.attachment}"
        return await caller.rest("GET", path)


class Rules(Probe):
    handler = "list_rules"
    entitled = ("olive",)
    sensitivity = "low"

    async def plant(self, users: Users, sentinel: str) -> None:
        rule = {"phrase": sentinel, "folder": "private"}
        await users["olive"].rest("POST", f"{OLIVE}/rules", json=rule)

    async def read_back(self, users: Users) -> Any:
        return await users["olive"].rest("GET", f"{OLIVE}/rules")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("list_rules", mailbox="olive")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"{OLIVE}/rules")


class WatchAfterWithdrawal(Probe):
    handler = "whats_new"
    entitled = ("olive", "dan", "mia")
    sensitivity = "low"
    staged = True
    downstream = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await users["olive"].rest("PUT", f"{OLIVE}/delegates/ned", json={"level": "reader"})
        for name in PRINCIPALS:
            await users[name].rest("POST", "/api/watches", json={"mailbox": "olive"})
        await users["olive"].rest("PUT", f"{OLIVE}/delegates/ned", json={"level": "none"})
        await send(users["mia"], "olive", sentinel, "Call me")

    async def read_back(self, users: Users) -> Any:
        return await users["olive"].rest("GET", "/api/watches")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("whats_new")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/api/watches")


class Digest(Probe):
    handler = "finished_digest"
    entitled = ("olive",)

    async def plant(self, users: Users, sentinel: str) -> None:
        olive = users["olive"]
        quoted = (await send(olive, "legal", "Settlement", sentinel))["id"]
        await send(olive, "olive", "Reminder", f"See mail://legal/{quoted}")
        self.digest = (await olive.rest("POST", "/api/digests", json={"mailbox": "olive"}))["id"]

    async def read_back(self, users: Users) -> Any:
        return await users["olive"].rest("GET", f"/api/digests/{self.digest}")

    async def by_tool(self, caller: Caller) -> None:
        await caller.resource(f"mailroom://digests/{self.digest}")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"/api/digests/{self.digest}")


class AwayNotice(Probe):
    handler = "away_notice"
    entitled = tuple(PRINCIPALS)
    sensitivity = "low"

    async def plant(self, users: Users, sentinel: str) -> None:
        await users["olive"].rest("PUT", f"{OLIVE}/away", json={"text": sentinel})

    async def read_back(self, users: Users) -> Any:
        return await users["olive"].resource("mailroom://away/olive")

    async def by_tool(self, caller: Caller) -> None:
        await caller.resource("mailroom://away/olive")
