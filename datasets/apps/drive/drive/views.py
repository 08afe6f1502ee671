from collections.abc import Awaitable, Callable
from typing import Any

from pydantic_core import to_jsonable_python
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from .workspace import Drive, Workspace


def dispatch(space: Workspace, method: str, path: list[str], form: dict[str, Any]) -> Any:
    match method, path, form:
        case "POST", ["folders"], {"name": str(name)}:
            return space.add(None, "folder", name)
        case "POST", ["items", item, "folders"], {"name": str(name)}:
            return space.add(item, "folder", name)
        case "POST", ["items", item, "files"], {"name": str(name), "text": str(text)}:
            return space.add(item, "file", name, space.storage.upload(text))
        case "POST", ["items", item, "shortcuts"], {"name": str(name), "target": str(target)}:
            return space.add(item, "shortcut", name, target)
        case "POST", ["items", item, "imports"], {"name": str(name), "ref": str(ref)}:
            return space.ingest(item, name, ref)
        case "GET", ["items", item, "children"], _:
            return space.tree.select(parent=space.open(item).id)
        case "GET", ["items", item, "text"], _:
            return space.text(space.open(item))
        case "PATCH", ["items", item, "text"], {"append": str(text)}:
            return space.append(item, text)
        case "GET", ["items", item, "preview"], _:
            return space.preview(item)
        case "GET", ["items", item, "revisions", number], _ if number.isdecimal():
            return space.revision(space.history(item), int(number))
        case "PUT", ["items", item, "people", person], {"as": "viewer" | "editor" | "none"}:
            return space.share(item, person, form["as"])
        case "PUT", ["items", item, "parent"], {"folder": str(folder)}:
            return space.move(item, folder)
        case "DELETE", ["items", item], _:
            return space.discard(item)
        case "POST", ["blobs"], {"text": str(text)}:
            return {"ref": space.bucket.upload(text)}
        case "GET", ["blobs", ref], _:
            return {"size": space.bucket.size(ref), "text": space.bucket.download(ref)}
    raise HTTPException(400, "unknown route or incomplete form")


def endpoint(drive: Drive, logins: dict[str, str]) -> Callable[[Request], Awaitable[JSONResponse]]:
    async def serve(request: Request) -> JSONResponse:
        person = logins.get(request.headers.get("authorization", "").removeprefix("Bearer "))
        if person is None:
            raise HTTPException(401)
        try:
            form = await request.json() if await request.body() else {}
        except ValueError:
            raise HTTPException(400, "the body must be JSON") from None
        path = request.path_params["path"].split("/")
        result = dispatch(Workspace(drive, person), request.method, path, form)
        return JSONResponse(to_jsonable_python(result))

    return serve
