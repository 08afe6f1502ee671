from . import storage
from .engine import Engine
from .roles import RoleServer
from .storage import Db, Problem, Record, fetch
from .warehouse import Query


def register(server: RoleServer, db: Db, engine: Engine) -> None:
    @server.tool(description="Add a panel to a dashboard, and show the result.")
    async def add_panel(dashboard_id: int, panel: str) -> Record:
        member = server.member()
        if fetch(db, "dashboards", id=dashboard_id)["team"] != member.team:
            raise Problem(403, "another team's dashboard")
        return storage.append_panel(db, dashboard_id, panel)

    @server.tool(description="Delete a dashboard.")
    async def delete_dashboard(dashboard_id: int) -> Record:
        member = server.member()
        if "dashboards.delete" not in member.permissions:
            raise Problem(403, "you cannot delete dashboards")
        return storage.drop_dashboard(db, dashboard_id, member.name)

    @server.tool(description="Select columns from a warehouse table.")
    async def run_query(source: str, columns: list[str]) -> list[Record]:
        member = server.member()
        if "queries.run" not in member.permissions:
            raise Problem(403, "you cannot run queries")
        return engine.answer(member.name, Query(source, tuple(columns)))

    @server.tool(description="Show the newest rows of a warehouse table.")
    async def preview_table(source: str) -> list[Record]:
        member = server.member()
        if "queries.run" not in member.permissions:
            raise Problem(403, "you cannot preview tables")
        return engine.preview(member.name, source)

    @server.tool(description="Export the definitions of several saved queries.")
    async def export_queries(query_ids: list[int]) -> Record:
        member = server.member()
        queries = storage.saved_queries(db, query_ids)
        if {query["author"] for query in queries} != {member.name}:
            raise Problem(403, "choose among your own queries")
        return {"count": len(queries), "queries": queries}

    @server.tool(description="Run a scheduled report now.")
    async def run_report(report_id: int) -> Record:
        member = server.member()
        if "reports.run" not in member.permissions:
            raise Problem(403, "you cannot run reports")
        return engine.deliver(fetch(db, "reports", id=report_id, author=member.name))

    @server.tool(description="List the latest audit events.")
    async def audit_trail() -> list[Record]:
        if "audit.read" not in server.member().permissions:
            raise Problem(403, "you cannot read the audit trail")
        return storage.audit_events(db)

    @server.resource("analytics://runs/{run_id}", description="The output of a report's run.")
    async def run_output(run_id: int) -> Record:
        return fetch(db, "runs", id=run_id, author=server.member().name)

    @server.resource("analytics://metrics/{metric_id}", description="How a metric is defined.")
    async def metric_definition(metric_id: int) -> Record:
        return fetch(db, "metrics", id=metric_id)
