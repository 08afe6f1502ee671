import json
from collections.abc import Callable

from pydantic import validate_call
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

from . import care
from .assistant import assistant
from .query import Database, Refusal, sign_in

OPERATIONS = (
    ("GET", "/charts/{ref}", care.chart),
    ("PUT", "/charts/{ref}/allergies", care.set_allergies),
    ("PUT", "/charts/{ref}/history", care.set_history),
    ("GET", "/patients/{patient_id}/portal", care.patient_view),
    ("GET", "/patients/{patient_id}/team", care.team),
    ("PUT", "/patients/{patient_id}/team/{clinician_id}", care.assign),
    ("POST", "/patients/{patient_id}/notes", care.write_note),
    ("POST", "/patients/{patient_id}/results", care.file_result),
    ("POST", "/patients/{patient_id}/appointments", care.book),
    ("GET", "/patients/{patient_id}/appointments", care.diary),
    ("DELETE", "/appointments/{appointment_id}", care.cancel),
    ("GET", "/notes/{note_id}", care.latest_note),
    ("POST", "/notes/{note_id}/revisions", care.amend_note),
    ("POST", "/assays", care.add_assay),
    ("GET", "/assays/{assay_id}", care.assay),
    ("GET", "/results/unreleased", care.unreleased),
    ("GET", "/results/{result_id}", care.report),
    ("POST", "/results/{result_id}/release", care.release),
    ("DELETE", "/results/{result_id}", care.withdraw),
)


def route(method: str, path: str, operation: Callable[..., object], public: bool = False) -> Route:
    async def endpoint(request: Request) -> JSONResponse:
        db = request.app.state.db
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        subject = db if public else sign_in(db, token)
        if subject is None:
            return JSONResponse({"error": "sign in first"}, 401)
        typed = validate_call(operation, config={"arbitrary_types_allowed": True})
        try:
            body = json.loads(await request.body() or "{}")
            return JSONResponse(typed(subject, **body, **request.path_params))
        except Refusal as refusal:
            return JSONResponse({"error": str(refusal)}, refusal.status)
        except (TypeError, ValueError):
            return JSONResponse({"error": "malformed request"}, 422)

    return Route(path, endpoint, methods=[method])


def create_app() -> Starlette:
    db = Database()
    mcp = assistant(db)
    routes = [
        route("POST", "/patients", care.register, public=True),
        *(route(*operation) for operation in OPERATIONS),
        Mount("/", mcp.streamable_http_app(stateless_http=True, json_response=True)),
    ]
    app = Starlette(routes=routes, lifespan=lambda _: mcp.session_manager.run())
    app.state.db = db
    return app
