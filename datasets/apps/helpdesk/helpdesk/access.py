from .accounts import User
from .store import Forbidden, Row, Store


def require_role(user: User, *roles: str) -> None:
    if user.role not in roles:
        raise Forbidden(f"for {' or '.join(roles)} accounts")


def queues_of(store: Store, user: User) -> list[str]:
    rows = store.rows("SELECT queue FROM staffing WHERE agent = ? AND until IS NULL", user.name)
    return [row["queue"] for row in rows]


def works_on(store: Store, user: User, ticket: Row) -> bool:
    return user.role == "supervisor" or ticket["queue"] in queues_of(store, user)


def takes_part(store: Store, user: User, ticket: Row) -> bool:
    return ticket["requester"] == user.name or works_on(store, user, ticket)
