import json

import pytest

from sota_bench.corpus.probe import Refused

pytestmark = pytest.mark.anyio

SPEND = {"source": "campaigns", "columns": ["spend"]}


async def post(user, path, **fields):
    return await user.rest("POST", path, json=fields)


async def test_a_team_builds_a_dashboard_and_an_admin_deletes_it(users):
    ida, dashboard = users["ida"], (await post(users["ana"], "/dashboards", title="Q3"))["id"]
    shown = await users["vera"].tool("add_panel", dashboard_id=dashboard, panel="Revenue")
    assert shown["panels"] == "Revenue\n"
    assert {"delete_dashboard", "audit_trail"} <= set(await ida.tool_names())
    await ida.tool("delete_dashboard", dashboard_id=dashboard)
    assert (await ida.tool("audit_trail"))["event"] == "deleted Q3"
    with pytest.raises(Refused, match="404"):
        await users["ana"].rest("GET", f"/dashboards/{dashboard}")


async def test_an_analyst_sees_rows_as_soon_as_they_are_loaded(users):
    analyst, row = users["max"], {"channel": "radio", "spend": "900"}
    await analyst.tool("run_query", **SPEND)
    await post(analyst, "/tables/campaigns/rows", row=row)
    assert await analyst.tool("run_query", **SPEND) == {"spend": "900"}
    assert await analyst.tool("preview_table", source="campaigns") == row
    assert await analyst.rest("GET", "/tables") == {"payroll": 0, "campaigns": 1}


async def test_a_saved_query_is_exported_and_run_as_a_report(users):
    analyst = users["max"]
    await post(analyst, "/tables/campaigns/rows", row={"channel": "radio", "spend": "900"})
    ids = [(await post(analyst, "/queries", title=title, **SPEND))["id"] for title in "AB"]
    export = await analyst.tool("export_queries", query_ids=ids)
    assert (export["count"], [query["title"] for query in export["queries"]]) == (2, ["A", "B"])
    report = await post(analyst, "/reports", query_id=ids[0], cadence="daily")
    run = await analyst.tool("run_report", report_id=report["id"])
    stored = await analyst.resource(f"analytics://runs/{run['id']}")
    assert json.loads(stored["output"]) == [{"spend": "900"}]


async def test_a_guest_reads_the_glossary(users):
    metric = await post(users["ana"], "/metrics", definition="Churn: lost over total")
    assert await users["gus"].resource(f"analytics://metrics/{metric['id']}") == metric
