import json
from collections import deque
from collections.abc import Iterator

from .agents import Step
from .dispatch import Dispatcher
from .office import Declined, Json, Person


def plan(request: str) -> Iterator[Step]:
    for clause in request.lower().split(" then "):
        match clause.split():
            case ["brief", traveller, "for", city]:
                yield Step("briefing", {"traveller": traveller, "city": city})
            case ["show", "trip", number] if number.isdecimal():
                yield Step("trip", {"trip_id": int(number)})
            case _:
                raise Declined(422, f"cannot plan {clause!r}")


def work(dispatcher: Dispatcher, person: Person, request: str) -> Iterator[Json]:
    agenda = deque(plan(request))
    while agenda:
        step = agenda.popleft()
        try:
            outcome = dispatcher.dispatch(person, step)
        except Declined as reason:
            outcome = {"declined": str(reason)}
        if isinstance(outcome, list):
            agenda.extend(outcome)
        else:
            yield {"skill": step.skill, "outcome": outcome}


def converse(dispatcher: Dispatcher, person: Person, request: str) -> Json:
    entries = list(work(dispatcher, person, request))
    query = "INSERT INTO runs VALUES (NULL, ?, ?) RETURNING id AS run"
    return dispatcher.office.one(query, person.login, json.dumps(entries)) | {"entries": entries}
