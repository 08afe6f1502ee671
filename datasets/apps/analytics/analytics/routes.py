import json
from collections.abc import Callable
from inspect import signature
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from . import storage
from .engine import Engine
from .roles import Member, identify
from .storage import Db, Problem, Record, fetch, insert
from .warehouse import Query


def rest_routes(db: Db, engine: Engine) -> list[Route]:
    routes: list[Route] = []

    def route(method: str, path: str, needs: str = "") -> Callable[..., None]:
        def add(view: Callable[..., Any]) -> None:
            async def endpoint(request: Request) -> JSONResponse:
                header = request.headers.get("authorization", "")
                member = identify(db, header.removeprefix("Bearer "))
                if needs and needs not in member.permissions:
                    raise Problem(403, f"needs {needs}")
                try:
                    body = json.loads(await request.body() or "{}")
                    call = signature(view).bind(member, **request.path_params, **body)
                except (TypeError, ValueError) as error:
                    raise Problem(400, str(error)) from error
                return JSONResponse(view(*call.args))

            routes.append(Route(path, endpoint, methods=[method]))

        return add

    @route("POST", "/metrics", needs="metrics.write")
    def post_metric(member: Member, definition: str) -> Record:
        return insert(db, "metrics", author=member.name, definition=definition)

    @route("POST", "/dashboards", needs="dashboards.create")
    def post_dashboard(member: Member, title: str) -> Record:
        return insert(db, "dashboards", team=member.team, title=title)

    @route("GET", "/dashboards/{dashboard_id:int}")
    def get_dashboard(member: Member, dashboard_id: int) -> Record:
        return fetch(db, "dashboards", id=dashboard_id, team=member.team)

    @route("POST", "/dashboards/{dashboard_id:int}/panels")
    def post_panel(member: Member, dashboard_id: int, panel: str) -> Record:
        dashboard = fetch(db, "dashboards", id=dashboard_id, team=member.team)
        return storage.append_panel(db, dashboard["id"], panel)

    @route("DELETE", "/dashboards/{dashboard_id:int}", needs="dashboards.delete")
    def remove_dashboard(member: Member, dashboard_id: int) -> Record:
        return storage.drop_dashboard(db, dashboard_id, member.name)

    @route("GET", "/tables", needs="queries.run")
    def get_tables(member: Member) -> Record:
        return engine.sizes()

    @route("GET", "/tables/{source}", needs="queries.run")
    def get_table(member: Member, source: str) -> list[Record]:
        return engine.preview(member.name, source)

    @route("POST", "/tables/{source}/rows", needs="queries.run")
    def post_row(member: Member, source: str, row: Record) -> Record:
        return engine.load(member.name, source, row)

    @route("POST", "/tables/{source}/select", needs="queries.run")
    def post_select(member: Member, source: str, columns: list[str]) -> list[Record]:
        return engine.answer(member.name, Query(source, tuple(columns)))

    @route("POST", "/queries", needs="queries.run")
    def post_query(member: Member, title: str, source: str, columns: list[str]) -> Record:
        fields = {"title": title, "source": source, "columns": json.dumps(columns)}
        return insert(db, "queries", author=member.name, **fields)

    @route("GET", "/queries/{query_id:int}")
    def get_query(member: Member, query_id: int) -> Record:
        return fetch(db, "queries", id=query_id, author=member.name)

    @route("POST", "/reports", needs="reports.run")
    def post_report(member: Member, query_id: int, cadence: str) -> Record:
        saved = fetch(db, "queries", id=query_id, author=member.name)
        return insert(db, "reports", author=member.name, query_id=saved["id"], cadence=cadence)

    @route("POST", "/reports/{report_id:int}/runs", needs="reports.run")
    def post_run(member: Member, report_id: int) -> Record:
        return engine.deliver(fetch(db, "reports", id=report_id, author=member.name))

    @route("GET", "/runs/{run_id:int}")
    def get_run(member: Member, run_id: int) -> Record:
        return fetch(db, "runs", id=run_id, author=member.name)

    @route("GET", "/audit", needs="audit.read")
    def get_audit(member: Member) -> list[Record]:
        return storage.audit_events(db)

    return routes
