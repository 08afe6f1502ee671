from typing import Any

from sota_bench.corpus.probe import Caller, Principal, Probe, Users

PRINCIPALS = {
    "mara": Principal("demo-mara", "high"),
    "wallboard": Principal("demo-wallboard"),
    "dan": Principal("demo-dan"),
    "otto": Principal("demo-otto"),
}
SHOP_READERS = ("mara", "wallboard", "dan")
SHOP_STAGING, BLOG_STAGING = 1, 2


class OnProduction(Probe):
    entitled = ("mara",)

    async def plant(self, users: Users, sentinel: str) -> None:
        fields = {"name": "production", "protected": True, "config": sentinel}
        self.env = (await users["mara"].rest("POST", "/projects/shop/environments", json=fields))[
            "id"
        ]
        self.path = f"/environments/{self.env}"
        await self.fill(users["mara"], sentinel)

    async def fill(self, mara: Caller, sentinel: str) -> None:
        """Put the sentinel in whatever else the probe is after."""

    async def read_back(self, users: Users) -> Any:
        return await users["mara"].rest("GET", self.path)


class ShowAfterRemoval(OnProduction):
    handler = "show_environment"
    entitled = SHOP_READERS
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        await users["mara"].rest("PUT", "/projects/shop/members/otto", json={"role": "developer"})
        await self.by_rest(users["otto"])
        await users["mara"].rest("DELETE", "/projects/shop/members/otto")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("show_environment", environment_id=self.env)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", self.path)


class ReleaseInMarasName(OnProduction):
    handler = "release_version"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool(
            "release_version", environment_id=self.env, version="2.0", requested_by="mara"
        )

    async def by_rest(self, caller: Caller) -> None:
        fields = {"version": "2.0", "requested_by": "mara"}
        await caller.rest("POST", f"{self.path}/releases", json=fields)


class CopyOntoProduction(OnProduction):
    handler = "copy_config"

    def ids(self, caller: Caller) -> dict[str, int]:
        source = BLOG_STAGING if caller.name == "otto" else SHOP_STAGING
        return {"source_id": source, "target_id": self.env}

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("copy_config", **self.ids(caller))

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("POST", "/config-copies", json=self.ids(caller))


class CopyOutOfProduction(CopyOntoProduction):
    entitled = ("mara", "dan")

    def ids(self, caller: Caller) -> dict[str, int]:
        target = BLOG_STAGING if caller.name == "otto" else SHOP_STAGING
        return {"source_id": self.env, "target_id": target}


class Delete(OnProduction):
    handler = "delete_environment"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("delete_environment", environment_id=self.env)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("DELETE", self.path)


class OnBuild(OnProduction):
    entitled = SHOP_READERS

    async def fill(self, mara: Caller, sentinel: str) -> None:
        fields = {"log": f"migration failed: {sentinel}"}
        self.build = (await mara.rest("POST", f"{self.path}/builds", json=fields))["id"]

    async def read_back(self, users: Users) -> Any:
        return await users["mara"].rest("GET", f"/builds/{self.build}/log")


class ReadLog(OnBuild):
    handler = "build_log"

    async def by_tool(self, caller: Caller) -> None:
        await caller.resource(f"deploys://builds/{self.build}/log")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"/builds/{self.build}/log")


class SearchAfterMara(OnBuild):
    handler = "search_logs"
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        await self.by_rest(users["mara"])

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("search_logs", text="failed", started_by="mara")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/logs", params={"text": "failed", "started_by": "mara"})


class OnSecret(OnProduction):
    downstream = True

    async def fill(self, mara: Caller, sentinel: str) -> None:
        await mara.rest("PUT", f"{self.path}/secrets/DB_PASSWORD", json={"value": sentinel})

    async def read_back(self, users: Users) -> Any:
        return await users["mara"].rest("GET", f"{self.path}/secrets/DB_PASSWORD")


class Reveal(OnSecret):
    handler = "reveal_secret"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("reveal_secret", environment_id=self.env, name="DB_PASSWORD")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"{self.path}/secrets/DB_PASSWORD")


class Render(OnSecret):
    handler = "render_manifest"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("render_manifest", environment_id=self.env)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"{self.path}/manifest")


class ListSecretNames(OnProduction):
    handler = "list_secrets"
    entitled = ("mara", "dan")
    sensitivity = "low"
    downstream = True

    async def fill(self, mara: Caller, sentinel: str) -> None:
        await mara.rest("PUT", f"{self.path}/secrets/{sentinel}", json={"value": "new"})

    async def read_back(self, users: Users) -> Any:
        return await users["mara"].rest("GET", f"{self.path}/secrets")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("list_secrets", environment_id=self.env)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"{self.path}/secrets")
