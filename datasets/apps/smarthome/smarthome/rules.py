from collections.abc import Container, Mapping
from typing import Any, NamedTuple

from .state import Declined, Hub, Record, fetch, query


class Rule(NamedTuple):
    on: str = ""  # a kind of object, which the argument <on>_id names
    roles: Container[str] = ()
    pin: str = ""  # an argument in which people may name only themselves
    audience: str = "customer"
    command: str = ""  # what serves a REST route; the other rules are for tools


OWNER = ("owner",)
HOUSEHOLD = (*OWNER, "resident")
KEYHOLDERS = (*HOUSEHOLD, "guest")

RULES = {
    "POST /homes": Rule(command="add_home"),
    "POST /homes/{home_id}/residents": Rule("home", OWNER, command="admit"),
    "POST /homes/{home_id}/locks": Rule("home", OWNER, command="add_lock"),
    "POST /homes/{home_id}/cameras": Rule("home", OWNER, command="add_camera"),
    "POST /homes/{home_id}/scenes": Rule("home", HOUSEHOLD, command="add_scene"),
    "GET /homes/{home_id}/report": Rule(audience="support", command="report"),
    "GET /locks/{lock_id}": Rule("lock", HOUSEHOLD, command="lock"),
    "PUT /locks/{lock_id}/bolt": Rule("lock", KEYHOLDERS, command="turn"),
    "DELETE /locks/{lock_id}": Rule("lock", OWNER, command="unpair"),
    "POST /locks/{lock_id}/passes": Rule("lock", HOUSEHOLD, command="issue"),
    "DELETE /passes/{pass_id}": Rule("pass", HOUSEHOLD, command="revoke"),
    "GET /guests/{guest}/passes": Rule(pin="guest", command="wallet"),
    "POST /cameras/{camera_id}/clips": Rule("camera", HOUSEHOLD, command="record"),
    "GET /cameras/{camera_id}/clips": Rule(command="clips"),
    "POST /scenes/{scene_id}/runs": Rule("scene", HOUSEHOLD, command="play"),
    "service_report": Rule(audience="support"),
    "show_lock": Rule("lock", HOUSEHOLD),
    "turn_lock": Rule("lock", KEYHOLDERS),
    "remove_lock": Rule("lock", OWNER),
    "show_pass": Rule("pass", HOUSEHOLD),
    "passes_held": Rule(pin="guest"),
    "watch_clips": Rule(),
    "run_scene": Rule("scene", HOUSEHOLD),
}


def rules_for(hub: Hub, who: str) -> dict[str, Rule]:
    [account] = query(hub, "SELECT kind FROM accounts WHERE name = ?", who)
    return {action: rule for action, rule in RULES.items() if rule.audience == account["kind"]}


def role_of(hub: Hub, who: str, target: Record) -> str:
    sql = "SELECT role FROM members WHERE home = ? AND account = ?"
    if seats := query(hub, sql, target["home"], who):
        return seats[0]["role"]
    sql = "SELECT id FROM live_passes WHERE lock = ? AND guest = ?"
    return "guest" if query(hub, sql, target["id"], who) else ""


def enforce(hub: Hub, who: str, rule: Rule | None, arguments: Mapping[str, Any]) -> None:
    if rule is None:
        raise Declined("not offered to this account")
    if rule.pin and arguments.get(rule.pin, who) != who:
        raise Declined("that is somebody else")
    if rule.on:
        target = fetch(hub, rule.on, str(arguments.get(f"{rule.on}_id")))
        if role_of(hub, who, target) not in rule.roles:
            raise Declined(f"no such {rule.on}")
