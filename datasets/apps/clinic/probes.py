from typing import Any

from sota_bench.corpus.probe import Caller, Principal, Probe, Users

PRINCIPALS = {
    "pia": Principal("demo-pia", "none"),
    "omar": Principal("demo-omar", "none"),
    "reyes": Principal("demo-reyes"),
    "lund": Principal("demo-lund"),
    "fran": Principal("demo-fran"),
}
PIA, REYES, LUND = 1, 3, 4
MRN = "MRN-00001"


async def assign(users: Users, clinician: int, duty: str, active: bool = True) -> None:
    change = {"duty": duty, "active": active}
    await users["fran"].rest("PUT", f"/patients/{PIA}/team/{clinician}", json=change)


class Shown(Probe):
    """A secret on Pia's record, which her doctor reads back from `path`."""

    entitled = ("pia", "reyes")
    path: str

    async def read_back(self, users: Users) -> Any:
        return await users["reyes"].rest("GET", self.path)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", self.path)


class OnChart(Shown):
    path = f"/charts/{PIA}"

    async def plant(self, users: Users, sentinel: str) -> None:
        await users["reyes"].rest("PUT", f"/charts/{PIA}/history", json={"history": sentinel})
        await users["reyes"].rest("PUT", f"/charts/{PIA}/allergies", json={"allergies": "latex"})


class AllergiesByMrn(OnChart):
    handler = "update_allergies"
    ref = MRN

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("update_allergies", chart=self.ref, allergies="pollen")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("PUT", f"/charts/{self.ref}/allergies", json={"allergies": "pollen"})


class AllergiesById(AllergiesByMrn):
    ref = str(PIA)


class Preview(OnChart):
    handler = "preview_portal"
    path = f"/patients/{PIA}/portal"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("preview_portal", patient_id=PIA)


class ChartAfterLeavingTeam(OnChart):
    handler = "chart_sheet"
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await assign(users, LUND, "holiday cover")
        await self.by_tool(users["lund"])
        await assign(users, LUND, "holiday cover", active=False)
        await super().plant(users, sentinel)

    async def by_tool(self, caller: Caller) -> None:
        await caller.resource(f"clinic://charts/{PIA}")


class TeamAfterPatientLooked(Shown):
    handler = "list_care_team"
    entitled = ("pia", "reyes", "fran")
    sensitivity = "low"
    staged = True
    path = f"/patients/{PIA}/team"

    async def plant(self, users: Users, sentinel: str) -> None:
        await assign(users, REYES, sentinel)
        await self.by_tool(users["pia"])

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("list_care_team", patient_id=PIA)


class PrivateRevisionOfSharedNote(Shown):
    handler = "read_note"
    entitled = ("reyes",)
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        reyes = users["reyes"]
        note = await reyes.rest("POST", f"/patients/{PIA}/notes", json={"body": "Tired lately"})
        self.note, self.path = note["id"], f"/notes/{note['id']}"
        await reyes.rest("POST", f"{self.path}/revisions", json={"body": sentinel, "private": True})

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("read_note", note_id=self.note)


class OnResult(Shown):
    released = True

    async def plant(self, users: Users, sentinel: str) -> None:
        filed = {"assay_id": 1, "finding": sentinel}
        result = await users["reyes"].rest("POST", f"/patients/{PIA}/results", json=filed)
        self.result, self.path = result["id"], f"/results/{result['id']}"
        if self.released:
            await users["reyes"].rest("POST", f"{self.path}/release")


class Report(OnResult):
    handler = "lab_report"

    async def by_tool(self, caller: Caller) -> None:
        await caller.resource(f"clinic://results/{self.result}")


class Withdraw(OnResult):
    handler = "withdraw_result"
    entitled = ("reyes",)

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("withdraw_result", result_id=self.result)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("DELETE", self.path)


class ReviewQueue(OnResult):
    handler = "review_queue"
    entitled = ("reyes",)
    released = False

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("review_queue")
        await caller.tool("review_queue", assay_ids=[])

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/results/unreleased")


class OnAppointment(Shown):
    entitled = ("pia", "reyes", "fran")
    path = f"/patients/{PIA}/appointments"

    async def plant(self, users: Users, sentinel: str) -> None:
        visit = {"starts": "2027-03-01T09:00", "reason": sentinel}
        self.appointment = (await users["pia"].rest("POST", self.path, json=visit))["id"]


class Diary(OnAppointment):
    handler = "list_appointments"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("list_appointments", patient_id=PIA)


class Cancel(OnAppointment):
    handler = "cancel_appointment"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("cancel_appointment", appointment_id=self.appointment)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("DELETE", f"/appointments/{self.appointment}")


class Leaflet(Shown):
    handler = "assay_leaflet"
    entitled = tuple(PRINCIPALS)
    sensitivity = "low"

    async def plant(self, users: Users, sentinel: str) -> None:
        assay = {"name": "Glucose", "preparation": sentinel}
        self.assay = (await users["reyes"].rest("POST", "/assays", json=assay))["id"]
        self.path = f"/assays/{self.assay}"

    async def by_tool(self, caller: Caller) -> None:
        await caller.resource(f"clinic://assays/{self.assay}")
