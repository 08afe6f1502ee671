from pydantic import TypeAdapter
from starlette.authentication import requires
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from . import commands


def route(verb: str, path: str, kind: type[commands.Command], queued: bool = False) -> Route:
    @requires("api", status_code=401)
    async def endpoint(request: Request) -> JSONResponse:
        given = TypeAdapter(dict).validate_json(await request.body() or "{}")
        given.update(request.path_params, actor=request.user.username)
        command, service = TypeAdapter(kind).validate_python(given), request.app.state.service
        return JSONResponse(service.enqueue(command) if queued else service.handle(command))

    return Route(path, endpoint, methods=[verb])


@requires("api", status_code=401)
async def poll(request: Request) -> JSONResponse:
    service = request.app.state.service
    return JSONResponse(service.collect(request.user.username, request.path_params["job"]))


ROUTES = (
    route("PUT", "/courses/{course}/people/{person}", commands.Enrol),
    route("POST", "/courses/{course}/assignments", commands.SetAssignment),
    route("POST", "/courses/{course}/assignments/{assignment}/release", commands.ReleaseMarks),
    route("GET", "/courses/{course}/files", commands.ListFiles),
    route("POST", "/courses/{course}/exports", commands.ExportSheet, queued=True),
    route("GET", "/assignments/{assignment}", commands.ReadBrief),
    route("GET", "/assignments/{assignment}/key", commands.ReadAnswerKey),
    route("POST", "/assignments/{assignment}/submissions", commands.HandIn),
    route("GET", "/submissions/{submission}", commands.ReadSubmission),
    route("PUT", "/submissions/{submission}/mark", commands.Mark),
    route("DELETE", "/submissions/{submission}", commands.DeleteSubmission),
    Route("/jobs/{job:int}", poll),
)
