from functools import partial

from pydantic import ValidationError, create_model
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

from .agents import FlightAgent, HostAgent, SafetyAgent, Step, TripAgent
from .dispatch import Dispatcher
from .front import Front
from .office import Declined, Json, Office
from .planner import converse
from .supplier import Supplier

ROUTES = (
    ("POST /requests", None, {"request": str}),
    ("GET /runs/{run_id:int}", "transcript", {}),
    ("GET /people/{traveller}/trips", "trips_of", {}),
    ("POST /people/{traveller}/trips", "draft", {"city": str, "purpose": str, "budget": str}),
    ("GET /trips/{trip_id:int}", "trip", {}),
    ("PATCH /trips/{trip_id:int}", "revise", {"changes": dict[str, str]}),
    ("DELETE /trips/{trip_id:int}", "scrap", {}),
    ("POST /trips/{trip_id:int}/approval", "sign_off", {}),
    ("POST /bookings", "book", {"flight": str, "fare": str, "contact": str}),
    ("GET /bookings/{locator:int}", "booking", {}),
    ("PATCH /bookings/{locator:int}", "rebook", {"flight": str}),
    ("GET /cities/{city}/travellers", "whereabouts", {}),
)


async def serve(via: Dispatcher, skill: str | None, fields: Json, http: Request) -> JSONResponse:
    person = via.office.bearer_of(http.headers.get("authorization", "").removeprefix("Bearer "))
    if person is None:
        return JSONResponse({"declined": "sign in"}, 401)
    try:
        body = create_model("Body", **fields).model_validate_json(await http.body() or "{}")
        args = dict(body, **http.path_params)
        if skill is None:
            return JSONResponse(converse(via, person, **args))
        return JSONResponse(via.dispatch(person, Step(skill, args)))
    except ValidationError:
        return JSONResponse({"expected": list(fields)}, 422)
    except Declined as reason:
        return JSONResponse({"declined": str(reason)}, reason.status)


def create_app() -> Starlette:
    office, supplier = Office(), Supplier()
    kinds = (TripAgent, FlightAgent, HostAgent, SafetyAgent)
    dispatcher = Dispatcher(office, [kind(office, supplier) for kind in kinds])
    front = Front(dispatcher)
    routes = []
    for line, skill, fields in ROUTES:
        method, path = line.split()
        routes.append(Route(path, partial(serve, dispatcher, skill, fields), methods=[method]))
    routes.append(Mount("/", front.streamable_http_app(stateless_http=True, json_response=True)))
    return Starlette(routes=routes, lifespan=lambda _: front.session_manager.run())
