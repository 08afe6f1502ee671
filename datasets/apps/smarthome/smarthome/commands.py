import json
from collections import deque
from typing import Literal, NamedTuple

from .rules import RULES, enforce
from .state import Declined, Hub, Record, fetch, insert, query

Bolt = Literal["locked", "unlocked"]
Step = tuple[Bolt | Literal["scene"], str]

MAX_JOBS = 20


class Job(NamedTuple):
    steps: list[Step]
    origin: str
    account: str | None = None  # None for the hub's own housekeeping


def perform(hub: Hub, first: Job) -> None:
    queue = deque([first])
    for _ in range(MAX_JOBS):
        job = queue.popleft()
        for verb, serial in job.steps:
            if job.account is not None:
                rule = RULES["run_scene" if verb == "scene" else "turn_lock"]
                enforce(hub, job.account, rule, {f"{rule.on}_id": serial})
            if verb == "scene":
                steps = json.loads(fetch(hub, "scene", serial)["steps"])
                queue.append(Job(steps, job.origin, job.account))
            else:
                sql = "UPDATE locks SET bolt = ?, moved_by = ? WHERE id = ?"
                query(hub, sql, verb, job.origin, fetch(hub, "lock", serial)["id"])
        if not queue:
            return
    raise Declined("too many scenes within scenes")


def add_home(hub: Hub, who: str, /, address: str) -> Record:
    home = insert(hub, "home", address=address)
    query(hub, "INSERT INTO members VALUES (?, ?, 'owner')", home["id"], who)
    return home


def admit(hub: Hub, who: str, /, home_id: str, name: str) -> None:
    home = fetch(hub, "home", home_id)
    query(hub, "INSERT INTO members VALUES (?, ?, 'resident')", home["id"], name)


def report(hub: Hub, who: str, /, home_id: str) -> Record:
    home = fetch(hub, "home", home_id)
    return {**home, "locks": query(hub, "SELECT id, bolt FROM locks WHERE home = ?", home["id"])}


def add_lock(hub: Hub, who: str, /, home_id: str, keypad: str) -> Record:
    return insert(hub, "lock", home=fetch(hub, "home", home_id)["id"], keypad=keypad)


def lock(hub: Hub, who: str, /, lock_id: str) -> Record:
    return fetch(hub, "lock", lock_id)


def turn(hub: Hub, who: str, /, lock_id: str, bolt: Bolt) -> None:
    perform(hub, Job([(bolt, lock_id)], who, who))


def unpair(hub: Hub, who: str, /, lock_id: str) -> None:
    query(hub, "DELETE FROM locks WHERE id = ?", fetch(hub, "lock", lock_id)["id"])


def issue(hub: Hub, who: str, /, lock_id: str, guest: str, code: str) -> Record:
    door = fetch(hub, "lock", lock_id)
    return insert(hub, "pass", home=door["home"], lock=door["id"], guest=guest, code=code)


def revoke(hub: Hub, who: str, /, pass_id: str) -> None:
    ended = fetch(hub, "pass", pass_id)
    query(hub, "INSERT INTO revocations VALUES (?, ?)", ended["id"], who)
    doors = query(hub, "SELECT id FROM locks WHERE id = ?", ended["lock"])
    perform(hub, Job([("locked", door["id"]) for door in doors], "hub"))


def wallet(hub: Hub, who: str, /, guest: str) -> list[Record]:
    return query(hub, "SELECT * FROM live_passes WHERE guest = ?", guest or who)


def add_camera(hub: Hub, who: str, /, home_id: str) -> Record:
    camera = insert(hub, "camera", home=fetch(hub, "home", home_id)["id"])
    hub.cloud.enrol(hub.cloud.sign_in(hub.partner_secret, subject=who), camera["id"])
    return camera


def record(hub: Hub, who: str, /, camera_id: str, clip: str) -> None:
    token = hub.cloud.sign_in(hub.partner_secret, label="recorder")
    hub.cloud.record(token, fetch(hub, "camera", camera_id)["id"], clip)


def clips(hub: Hub, who: str, /, camera_id: str) -> list[str]:
    token = hub.cloud.sign_in(hub.partner_secret, subject=who)
    try:
        return hub.cloud.footage(token, camera_id)
    except PermissionError as error:
        raise Declined(str(error)) from error


def add_scene(hub: Hub, who: str, /, home_id: str, steps: list[Step]) -> Record:
    return insert(hub, "scene", home=fetch(hub, "home", home_id)["id"], steps=json.dumps(steps))


def play(hub: Hub, who: str, /, scene_id: str) -> None:
    perform(hub, Job(json.loads(fetch(hub, "scene", scene_id)["steps"]), who, who))
