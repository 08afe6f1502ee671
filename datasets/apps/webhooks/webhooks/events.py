import json
from typing import Any, NamedTuple


class Rejected(Exception):
    pass


class Event(NamedTuple):
    account: str
    amount: int


def load(body: bytes, build: type = dict) -> Any:
    try:
        document = json.loads(body.decode(), object_pairs_hook=build)
    except ValueError:
        raise Rejected("the body is not JSON") from None
    if not isinstance(document, build):
        raise Rejected("the body is not an object")
    return document


def parse(body: bytes) -> Event:
    document = load(body)
    account, amount = document.get("account"), document.get("amount")
    if type(account) is not str or type(amount) is not int:
        raise Rejected("an event has an account and an amount")
    return Event(account, amount)


def serialize(body: bytes) -> bytes:
    return json.dumps(load(body), sort_keys=True, separators=(",", ":")).encode()
