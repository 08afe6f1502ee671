import inspect
from collections.abc import Callable
from enum import IntEnum
from functools import wraps
from typing import Any, NamedTuple

from .db import Database, Denied, Record

Operation = Callable[..., Any]


class Role(IntEnum):
    NONE = 0
    READER = 1
    EDITOR = 2
    MANAGER = 3


class Actor(NamedTuple):
    db: Database
    name: str
    admin: bool


def identify(db: Database, token: str) -> Actor | None:
    found = db.query("SELECT name, admin FROM people WHERE token = ?", token)
    return Actor(db, found[0]["name"], bool(found[0]["admin"])) if found else None


def role_in(actor: Actor, space: str | None) -> Role:
    sql = """SELECT coalesce(max(role), 0) FROM grants WHERE space = ?
             AND (grantee = ? OR grantee IN (SELECT team FROM teams WHERE person = ?))"""
    return Role(actor.db.scalar(sql, space, actor.name, actor.name))


def holds(actor: Actor, role: Role, space: str | None) -> bool:
    return actor.admin or role_in(actor, space) >= role


def space_of(db: Database, page_id: int) -> str | None:
    return db.scalar("SELECT space FROM pages WHERE id = ? AND NOT trashed", page_id)


def spaces_touched(db: Database, arguments: Record) -> list[str | None]:
    if "page_id" not in arguments:
        return [arguments["space"]]
    home = space_of(db, arguments["page_id"])
    return [home, arguments.get("space", home)]


def needs(role: Role) -> Callable[[Operation], Operation]:
    """Ask for a role, going by the operation's `space` and `page_id` arguments."""

    def decorate(operation: Operation) -> Operation:
        signature = inspect.signature(operation)

        @wraps(operation)
        def guarded(actor: Actor, *args: Any, **kwargs: Any) -> Any:
            arguments = signature.bind(actor, *args, **kwargs).arguments
            for space in spaces_touched(actor.db, arguments):
                if not holds(actor, role, space):
                    raise Denied(f"for {role.name.lower()}s of the space")
            return operation(actor, *args, **kwargs)

        return guarded

    return decorate


def admins_only(operation: Operation) -> Operation:
    @wraps(operation)
    def guarded(actor: Actor, *args: Any, **kwargs: Any) -> Any:
        if not actor.admin:
            raise Denied("for site admins")
        return operation(actor, *args, **kwargs)

    return guarded
