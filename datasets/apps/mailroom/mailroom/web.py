from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from .office import Office


def dispatch(office: Office, me: str, request: list[str], form: dict[str, object]) -> object:
    match request, form:
        case ["POST", "outbox"], {"to": str(to), "subject": str(subject), "body": str(body)}:
            return office.send(me, to, subject, body, [str(f) for f in form.get("files", [])])
        case ["POST", "watches"], {"mailbox": str(address)}:
            return office.watch(me, address)
        case ["GET", "watches"], _:
            return office.poll(me)
        case ["POST", "digests"], {"mailbox": str(address)}:
            return office.prepare(me, address)
        case ["GET", "digests", number], _:
            return office.collect(me, int(number))
        case ["GET", "mailboxes", address, "messages", number], _:
            return office.open(me, address).read(int(number))
        case ["PATCH", "mailboxes", address, "messages", number], {"folder": str(folder)}:
            return office.open(me, address).file(int(number), folder)
        case ["DELETE", "mailboxes", address, "messages", number], _:
            return office.open(me, address).erase(int(number))
        case ["GET", "mailboxes", address, "attachments", number], _:
            return office.open(me, address).attachment(int(number))
        case ["GET", "mailboxes", address, "rules"], _:
            return office.open(me, address).rules()
        case ["POST", "mailboxes", address, "rules"], {"phrase": str(text), "folder": str(folder)}:
            return office.open(me, address).add_rule(text, folder)
        case ["PUT", "mailboxes", address, "delegates", person], {"level": str(level)}:
            return office.open(me, address).appoint(person, level)
        case ["PUT", "mailboxes", address, "away"], {"text": str(text)}:
            return office.open(me, address).set_away(text)
    raise HTTPException(404)


def api(office: Office) -> Route:
    async def serve(request: Request) -> JSONResponse:
        if not request.user.is_authenticated:
            raise HTTPException(401)
        words = [request.method, *request.path_params["path"].split("/")]
        try:
            form = await request.json() if await request.body() else {}
            return JSONResponse(dispatch(office, request.user.username, words, form))
        except (PermissionError, FileNotFoundError, ValueError) as error:
            status = {PermissionError: 403, FileNotFoundError: 404}.get(type(error), 400)
            raise HTTPException(status, str(error)) from error

    return Route("/api/{path:path}", serve, methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
