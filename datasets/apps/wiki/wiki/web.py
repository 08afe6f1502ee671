from pydantic import validate_call
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from . import content
from .db import Database, WikiError
from .guards import Operation, Role, admins_only, identify, needs


def routes(db: Database) -> list[Route]:
    def route(method: str, path: str, operation: Operation) -> Route:
        call = validate_call(operation, config={"arbitrary_types_allowed": True})

        async def endpoint(request: Request) -> JSONResponse:
            token = request.headers.get("authorization", "").removeprefix("Bearer ")
            if (actor := identify(db, token)) is None:
                return JSONResponse({"error": "sign in first"}, 401)
            try:
                fields = dict(await request.json()) if await request.body() else {}
                return JSONResponse(call(actor, **fields | request.path_params))
            except WikiError as error:
                return JSONResponse({"error": str(error)}, error.status)
            except (TypeError, ValueError):
                return JSONResponse({"error": "malformed request"}, 422)

        return Route(path, endpoint, methods=[method])

    return [
        route("GET", "/spaces/{space}", content.about),
        route("PATCH", "/spaces/{space}", content.describe),
        route("PUT", "/spaces/{space}/roles/{grantee}", content.assign),
        route("GET", "/spaces/{space}/export", content.as_markdown),
        route("GET", "/spaces/{space}/pages", content.list_pages),
        route("POST", "/spaces/{space}/pages", content.create_page),
        route("GET", "/people/{author}/pages", content.written_by),
        route("GET", "/pages/{page_id:int}", content.view_page),
        route("PUT", "/pages/{page_id:int}", content.save_page),
        route("DELETE", "/pages/{page_id:int}", needs(Role.MANAGER)(content.discard)),
        route("POST", "/pages/{page_id:int}/move", content.relocate),
        route("GET", "/pages/{page_id:int}/revisions", content.revisions),
        route("POST", "/pages/{page_id:int}/drafts", content.start_draft),
        route("GET", "/drafts/{draft_id:int}", content.find_draft),
        route("POST", "/drafts/{draft_id:int}/publish", content.publish_draft),
        route("DELETE", "/trash", admins_only(content.erase_trashed)),
    ]
