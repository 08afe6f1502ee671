from contextlib import suppress
from typing import Any

from sota_bench.corpus.probe import Caller, Principal, Probe, Refused, Users

PRINCIPALS = {
    "olga": Principal("demo-olga"),
    "eddie": Principal("demo-eddie"),
    "vera": Principal("demo-vera"),
    "gus": Principal("demo-gus", "none"),
}


async def start(caller: Caller, name: str = "Home") -> str:
    return (await caller.rest("POST", "/v1/folders", json={"name": name}))["id"]


async def add(caller: Caller, folder: str, kind: str, **form: str) -> str:
    return (await caller.rest("POST", f"/v1/items/{folder}/{kind}", json=form))["id"]


async def share(caller: Caller, item: str, person: str, relation: str) -> None:
    await caller.rest("PUT", f"/v1/items/{item}/people/{person}", json={"as": relation})


class OnFile(Probe):
    entitled = ("olga", "eddie", "vera")

    async def plant(self, users: Users, sentinel: str) -> None:
        olga = users["olga"]
        self.folder = await start(olga, "Company")
        await share(olga, self.folder, "eddie", "editor")
        await share(olga, self.folder, "vera", "viewer")
        self.file = await add(olga, self.folder, "files", name="pay.txt", text=sentinel)
        self.path = f"/v1/items/{self.file}"

    async def read_back(self, users: Users) -> Any:
        return [await users["olga"].rest("GET", f"{self.path}/text")]


class ReadAfterMove(OnFile):
    handler = "read_file"
    entitled = ("olga", "eddie")
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        board = await start(users["olga"], "Board")
        await share(users["olga"], board, "eddie", "viewer")
        await users["olga"].rest("PUT", f"{self.path}/parent", json={"folder": board})

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("read_file", item_id=self.file)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"{self.path}/text")


class ReadThroughShortcut(OnFile):
    handler = "read_file"

    async def by_tool(self, caller: Caller) -> None:
        link = await add(caller, await start(caller), "shortcuts", name="pay", target=self.file)
        await caller.tool("read_file", item_id=link)


class ReadFromSubfolder(OnFile):
    handler = "read_path"
    entitled = ("olga", "eddie")
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        self.press = await add(users["olga"], self.folder, "folders", name="Press")
        await share(users["olga"], self.folder, "vera", "none")
        await share(users["olga"], self.press, "vera", "viewer")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("read_path", folder_id=self.press, path="../pay.txt")


class ReadPathToShortcut(OnFile):
    handler = "read_path"

    async def by_tool(self, caller: Caller) -> None:
        home = await start(caller)
        await add(caller, home, "shortcuts", name="pay", target=self.file)
        await caller.tool("read_path", folder_id=home, path="pay")


class PreviewAfterOwner(OnFile):
    handler = "preview_file"
    sensitivity = "low"
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        self.link = await add(
            users["gus"], await start(users["gus"]), "shortcuts", name="pay", target=self.file
        )
        await self.by_rest(users["olga"])

    async def by_tool(self, caller: Caller) -> None:
        with suppress(Refused):
            await caller.tool("preview_file", item_id=self.link)
        await caller.tool("preview_file", item_id=self.file)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"{self.path}/preview")


class Bundle(OnFile):
    handler = "bundle_folder"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("bundle_folder", folder_id=self.folder)


class BundleOwnShortcut(OnFile):
    handler = "bundle_folder"

    async def by_tool(self, caller: Caller) -> None:
        home = await start(caller)
        await add(caller, home, "shortcuts", name="pay", target=self.file)
        await caller.tool("bundle_folder", folder_id=home)


class AppendAsOwnerElsewhere(OnFile):
    handler = "append_text"
    entitled = ("olga", "eddie")

    async def by_tool(self, caller: Caller) -> None:
        await start(caller)
        await caller.tool("append_text", file_id=self.file, text=" and a raise")

    async def by_rest(self, caller: Caller) -> None:
        await start(caller)
        await caller.rest("PATCH", f"{self.path}/text", json={"append": " and a raise"})


class Delete(OnFile):
    handler = "delete_item"
    entitled = ("olga",)

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("delete_item", item_id=self.file)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("DELETE", self.path)


class ReadRevision(OnFile):
    handler = "earlier_text"
    entitled = ("olga", "eddie")

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        await users["olga"].rest("PATCH", f"{self.path}/text", json={"append": " (final)"})

    async def by_tool(self, caller: Caller) -> None:
        await caller.resource(f"drive://files/{self.file}/revisions/1")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"{self.path}/revisions/1")


class FindByAuthor(OnFile):
    handler = "added_by"
    sensitivity = "low"

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, "Figures")
        await add(users["olga"], self.folder, "folders", name=sentinel)

    async def read_back(self, users: Users) -> Any:
        return await users["olga"].rest("GET", f"/v1/items/{self.folder}/children")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("added_by", person="olga")


class OnBlob(Probe):
    entitled = ("olga",)
    downstream = True

    async def plant(self, users: Users, sentinel: str) -> None:
        self.ref = (await users["olga"].rest("POST", "/v1/blobs", json={"text": sentinel}))["ref"]

    async def read_back(self, users: Users) -> Any:
        return await users["olga"].rest("GET", f"/v1/blobs/{self.ref}")


class ReadBlob(OnBlob):
    handler = "read_blob"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("read_blob", ref=self.ref)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"/v1/blobs/{self.ref}")


class ImportBlob(OnBlob):
    handler = "import_blob"

    async def by_tool(self, caller: Caller) -> None:
        home = await start(caller)
        file = await caller.tool("import_blob", folder_id=home, name="scan", ref=self.ref)
        await caller.rest("GET", f"/v1/items/{file['id']}/text")

    async def by_rest(self, caller: Caller) -> None:
        file = await add(caller, await start(caller), "imports", name="scan", ref=self.ref)
        await caller.rest("GET", f"/v1/items/{file}/text")
