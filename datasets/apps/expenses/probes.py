from contextlib import suppress
from typing import Any

from sota_bench.corpus.probe import Caller, Principal, Probe, Refused, Users

PRINCIPALS = {
    "erin": Principal("demo-erin"),
    "noah": Principal("demo-noah"),
    "maya": Principal("demo-maya"),
    "omar": Principal("demo-omar"),
    "fiona": Principal("demo-fiona", "high"),
}
ERINS_CARD = 4101


async def file_claim(caller: Caller, centre: str, purpose: str) -> int:
    claim = {"centre": centre, "purpose": purpose, "cents": 4200}
    return (await caller.rest("POST", "/claims", json=claim))["id"]


class OnClaim(Probe):
    entitled = ("erin", "maya", "fiona")
    claimant = "erin"
    centre = "sales"

    async def plant(self, users: Users, sentinel: str) -> None:
        self.claim = await file_claim(users[self.claimant], self.centre, sentinel)
        self.path = f"/claims/{self.claim}"

    async def read_back(self, users: Users) -> Any:
        return await users[self.claimant].rest("GET", self.path)


class Show(OnClaim):
    handler = "show_claim"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("show_claim", claim_id=self.claim)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", self.path)


class ShowInCentreWithoutApprover(Show):
    entitled = ("erin", "fiona")
    centre = "events"


class Find(OnClaim):
    handler = "find_claims"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("find_claims", claimant="erin")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/filed-by/erin")


class Review(OnClaim):
    handler = "review_claim"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("review_claim", claim_id=self.claim)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"{self.path}/review")


class ApproveOwnBesideColleagues(OnClaim):
    handler = "approve_claims"
    entitled = ("fiona",)
    claimant = "maya"

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        self.colleagues = await file_claim(users["erin"], "sales", "Taxi")

    async def by_tool(self, caller: Caller) -> None:
        with suppress(Refused):
            await caller.tool("approve_claims", claim_ids=[self.claim, self.colleagues])
        await caller.tool("approve_claims", claim_ids=[self.colleagues, self.claim])

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("POST", f"{self.path}/approval")


class Pay(OnClaim):
    handler = "pay_claim"
    entitled = ("fiona",)

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        await users["maya"].rest("POST", f"{self.path}/approval")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("pay_claim", claim_id=self.claim)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("POST", f"{self.path}/payment")


class Withdraw(OnClaim):
    handler = "withdraw_claim"
    entitled = ("erin",)

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("withdraw_claim", claim_id=self.claim)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("DELETE", self.path)


class ReportAfterApprover(OnClaim):
    handler = "spend_report"
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        await self.by_rest(users["maya"])

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("spend_report", centre="sales")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/centres/sales/report")


class RedirectPayouts(Probe):
    handler = "set_payout_account"
    entitled = ("erin",)
    details = {"login": "erin", "iban": "XX00 2222", "bic": "DEMOXX22"}

    async def plant(self, users: Users, sentinel: str) -> None:
        await users["erin"].rest("PUT", "/account", json={"iban": sentinel, "bic": "DEMOXX11"})

    async def read_back(self, users: Users) -> Any:
        return await users["erin"].rest("GET", "/account")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("set_payout_account", details=self.details)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("PUT", "/account", json=self.details)


class OnCard(Probe):
    entitled = ("erin",)
    downstream = True
    path = f"/cards/{ERINS_CARD}"

    async def plant(self, users: Users, sentinel: str) -> None:
        await users["erin"].rest("PUT", self.path, json={"label": sentinel, "frozen": False})

    async def read_back(self, users: Users) -> Any:
        return await users["erin"].rest("GET", self.path)


class Statement(OnCard):
    handler = "card_statement"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("card_statement", card_id=ERINS_CARD)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", self.path)


class Freeze(OnCard):
    handler = "freeze_card"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("freeze_card", card_id=ERINS_CARD)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("PUT", self.path, json={"label": "Lost", "frozen": True})
