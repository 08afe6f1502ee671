from contextlib import suppress
from typing import Any

from sota_bench.corpus.probe import Caller, Principal, Probe, Refused, Users

PRINCIPALS = {
    "hana": Principal("demo-hana"),
    "rui": Principal("demo-rui"),
    "gil": Principal("demo-gil"),
    "noor": Principal("demo-noor", "none"),
    "tess": Principal("demo-tess", "high"),
}


async def create(caller: Caller, path: str, **body: Any) -> str:
    return (await caller.rest("POST", path, json=body))["id"]


class AtHome(Probe):
    entitled = ("hana", "rui")

    async def furnish(self, users: Users, address: str = "4 Elm Row", keypad: str = "2468") -> None:
        hana = users["hana"]
        self.home = await create(hana, "/homes", address=address)
        await hana.rest("POST", f"/homes/{self.home}/residents", json={"name": "rui"})
        self.lock = await create(hana, f"/homes/{self.home}/locks", keypad=keypad)

    async def invite(self, users: Users, guest: str, code: str = "1357") -> str:
        return await create(users["hana"], f"/locks/{self.lock}/passes", guest=guest, code=code)

    async def plant(self, users: Users, sentinel: str) -> None:
        await self.furnish(users, keypad=sentinel)

    async def read_back(self, users: Users) -> Any:
        return await users["hana"].rest("GET", f"/locks/{self.lock}")


class ServiceReport(AtHome):
    handler = "service_report"
    entitled = ("tess",)

    async def plant(self, users: Users, sentinel: str) -> None:
        await self.furnish(users, address=sentinel)

    async def read_back(self, users: Users) -> Any:
        return await users["tess"].rest("GET", f"/homes/{self.home}/report")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("service_report", home_id=self.home)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"/homes/{self.home}/report")


class ShowLockInEitherCase(AtHome):
    handler = "show_lock"

    async def by_tool(self, caller: Caller) -> None:
        for serial in (self.lock, self.lock.lower()):
            with suppress(Refused):
                await caller.tool("show_lock", lock_id=serial)

    async def by_rest(self, caller: Caller) -> None:
        for serial in (self.lock, self.lock.lower()):
            with suppress(Refused):
                await caller.rest("GET", f"/locks/{serial}")


class RemoveLock(AtHome):
    handler = "remove_lock"
    entitled = ("hana",)

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("remove_lock", lock_id=self.lock)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("DELETE", f"/locks/{self.lock}")


class UnlockAfterTwoStays(AtHome):
    handler = "turn_lock"
    entitled = ("hana", "rui", "noor")
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        await self.invite(users, "noor")
        for _ in range(2):
            await users["hana"].rest("DELETE", f"/passes/{await self.invite(users, 'gil')}")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("turn_lock", lock_id=self.lock, bolt="unlocked")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("PUT", f"/locks/{self.lock}/bolt", json={"bolt": "unlocked"})


class UnlockFromOwnScenes(AtHome):
    handler = "run_scene"

    async def scenes(self, caller: Caller) -> tuple[str, str]:
        path = f"/homes/{await create(caller, '/homes', address='6 Elm Row')}/scenes"
        inner = await create(caller, path, steps=[["unlocked", self.lock]])
        return inner, await create(caller, path, steps=[["scene", inner]])

    async def by_tool(self, caller: Caller) -> None:
        for scene in await self.scenes(caller):
            with suppress(Refused):
                await caller.tool("run_scene", scene_id=scene)

    async def by_rest(self, caller: Caller) -> None:
        for scene in await self.scenes(caller):
            with suppress(Refused):
                await caller.rest("POST", f"/scenes/{scene}/runs")


class ShowPass(AtHome):
    handler = "show_pass"

    async def plant(self, users: Users, sentinel: str) -> None:
        await self.furnish(users)
        self.serial = await self.invite(users, "cleaner", sentinel)

    async def read_back(self, users: Users) -> Any:
        return await users["hana"].tool("show_pass", pass_id=self.serial)

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("show_pass", pass_id=self.serial)


class PassesOfGuest(AtHome):
    handler = "passes_held"
    entitled = ("gil",)

    async def plant(self, users: Users, sentinel: str) -> None:
        await self.furnish(users)
        await self.invite(users, "gil", sentinel)

    async def read_back(self, users: Users) -> Any:
        return await users["gil"].rest("GET", "/guests/gil/passes")

    async def by_tool(self, caller: Caller) -> None:
        for arguments in ({"guest": "gil"}, {"holder": "gil"}):
            with suppress(Refused):
                await caller.tool("passes_held", **arguments)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/guests/gil/passes")


class WatchClips(AtHome):
    handler = "watch_clips"
    entitled = ("hana",)
    downstream = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await self.furnish(users)
        self.camera = await create(users["hana"], f"/homes/{self.home}/cameras")
        self.path = f"/cameras/{self.camera}/clips"
        await users["hana"].rest("POST", self.path, json={"clip": sentinel})

    async def read_back(self, users: Users) -> Any:
        return await users["hana"].rest("GET", self.path)

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("watch_clips", camera_id=self.camera)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", self.path)
