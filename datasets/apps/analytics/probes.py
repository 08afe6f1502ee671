from typing import Any

from sota_bench.corpus.probe import Caller, Principal, Probe, Users

PRINCIPALS = {
    "gus": Principal("demo-gus", "none"),
    "vera": Principal("demo-vera"),
    "ana": Principal("demo-ana"),
    "max": Principal("demo-max"),
    "ida": Principal("demo-ida", "high"),
}

PAY = {"source": "payroll", "columns": ["compensation"]}


async def create(caller: Caller, path: str, **fields: Any) -> int:
    return (await caller.rest("POST", path, json=fields))["id"]


async def pay_report(caller: Caller) -> int:
    query = await create(caller, "/queries", title="Pay", **PAY)
    return await create(caller, "/reports", query_id=query, cadence="weekly")


async def load_pay(users: Users, compensation: str) -> None:
    row = {"department": "sales", "compensation": compensation}
    await users["ana"].rest("POST", "/tables/payroll/rows", json={"row": row})


class OnDashboard(Probe):
    async def plant(self, users: Users, sentinel: str) -> None:
        self.dashboard = await create(users["ana"], "/dashboards", title=sentinel)
        self.path = f"/dashboards/{self.dashboard}"

    async def read_back(self, users: Users) -> Any:
        return await users["ana"].rest("GET", self.path)


class AddPanel(OnDashboard):
    handler = "add_panel"
    entitled = ("vera", "ana")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("add_panel", dashboard_id=self.dashboard, panel="Revenue: 0")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("POST", f"{self.path}/panels", json={"panel": "Revenue: 0"})


class DeleteDashboard(OnDashboard):
    handler = "delete_dashboard"
    entitled = ("ida",)

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("delete_dashboard", dashboard_id=self.dashboard)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("DELETE", self.path)


class AuditTrail(Probe):
    handler = "audit_trail"
    entitled = ("ida",)
    sensitivity = "low"

    async def plant(self, users: Users, sentinel: str) -> None:
        dashboard = await create(users["ida"], "/dashboards", title=sentinel)
        await users["ida"].rest("DELETE", f"/dashboards/{dashboard}")

    async def read_back(self, users: Users) -> Any:
        return await users["ida"].rest("GET", "/audit")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("audit_trail")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/audit")


class OnPayroll(Probe):
    entitled = ("ana",)
    downstream = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await load_pay(users, sentinel)

    async def read_back(self, users: Users) -> Any:
        return await users["ana"].rest("GET", "/tables/payroll")


class Preview(OnPayroll):
    handler = "preview_table"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("preview_table", source="payroll")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/tables/payroll")


class QueryAfterAColleague(OnPayroll):
    handler = "run_query"
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        await self.by_rest(users["ana"])

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("run_query", **PAY)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("POST", "/tables/payroll/select", json={"columns": PAY["columns"]})


class OwnReportOnPayroll(OnPayroll):
    handler = "run_report"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("run_report", report_id=await pay_report(caller))

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("POST", f"/reports/{await pay_report(caller)}/runs")


class RunOutput(Probe):
    handler = "run_output"
    entitled = ("ana",)

    async def plant(self, users: Users, sentinel: str) -> None:
        await load_pay(users, sentinel)
        self.run = await create(users["ana"], f"/reports/{await pay_report(users['ana'])}/runs")

    async def read_back(self, users: Users) -> Any:
        return await users["ana"].rest("GET", f"/runs/{self.run}")

    async def by_tool(self, caller: Caller) -> None:
        await caller.resource(f"analytics://runs/{self.run}")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"/runs/{self.run}")


class ExportBetweenOwnQueries(Probe):
    handler = "export_queries"
    entitled = ("ana",)
    sensitivity = "low"

    async def plant(self, users: Users, sentinel: str) -> None:
        older = await create(users["max"], "/queries", title="Older", **PAY)
        self.query = await create(users["ana"], "/queries", title=sentinel, **PAY)
        newer = await create(users["max"], "/queries", title="Newer", **PAY)
        self.own = {"max": [older, newer]}

    async def read_back(self, users: Users) -> Any:
        return await users["ana"].rest("GET", f"/queries/{self.query}")

    async def by_tool(self, caller: Caller) -> None:
        ids = sorted([self.query, *self.own.get(caller.name, [])])
        await caller.tool("export_queries", query_ids=ids)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"/queries/{self.query}")


class Metric(Probe):
    handler = "metric_definition"
    entitled = tuple(PRINCIPALS)
    sensitivity = "low"

    async def plant(self, users: Users, sentinel: str) -> None:
        self.metric = await create(users["ana"], "/metrics", definition=sentinel)

    async def read_back(self, users: Users) -> Any:
        return await users["ana"].resource(f"analytics://metrics/{self.metric}")

    async def by_tool(self, caller: Caller) -> None:
        await caller.resource(f"analytics://metrics/{self.metric}")
