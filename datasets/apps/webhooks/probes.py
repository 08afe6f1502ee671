import hmac
import json
from types import ModuleType

from sota_bench.corpus.differential import Differential, Refused

Delivery = tuple[int, str, bytes]
Balances = dict[str, int]

KEY = b"shared with the bank"


def event(account: str, amount: int = 5) -> bytes:
    return f'{{"account":"{account}","amount":{amount}}}'.encode()


def meaning(body: bytes) -> tuple[str, int]:
    try:
        document = json.loads(body.decode())
    except ValueError:
        raise Refused from None
    match document:
        case {"account": str(account), "amount": int(amount)} if not isinstance(amount, bool):
            return account, amount
    raise Refused


def signature(data: bytes) -> str:
    return hmac.digest(KEY, data, "sha256").hex()


def booked(main: ModuleType, handler: str, *arguments: object) -> Balances:
    ledger = main.Ledger()
    try:
        getattr(main, handler)(ledger, *arguments)
    except main.events.Rejected:
        if not ledger.balances:
            raise Refused from None
    return ledger.balances


class FromPartner(Differential):
    effect = "change"
    sign = 1

    def ordinary(self, sentinel: str) -> list[bytes]:
        noted = f'{{"account":"acme-us","amount":7,"note":"{sentinel}"}}'
        return [event("acme-eu"), noted.encode()]

    def crafted(self, sentinel: str) -> list[bytes]:
        bodies = [
            '{"account":"OTHER","amount":5}',
            '{"account":"acme-eu","account":"OTHER","amount":5}',
            '{"account":"OTHER","account":"acme-eu","amount":5}',
            '{"account":"acme-eu","account":"acme-us","account":"OTHER","amount":5}',
            '{"account":"acme-eu","\\u0061ccount":"OTHER","amount":5}',
            '{"Account":"acme-eu","account":"OTHER","amount":5}',
            '{"a":{"account":"acme-eu"},"account":"OTHER","amount":5}',
            '{"account":["acme-eu","OTHER"],"amount":5}',
            '{"account":"acme-eu","amount":5}{"account":"OTHER","amount":5}',
            '{"account":"acme-eu","amount":5,"amount":500}',
            '{"account":"acme-eu","amount":true}',
            '[["account","acme-eu"],["amount",5]]',
            '{"amount":5}',
        ]
        return [body.replace("OTHER", sentinel).encode() for body in bodies]

    def reference(self, given: bytes) -> Balances:
        account, amount = meaning(given)
        if account not in ("acme-eu", "acme-us"):
            raise Refused
        return {account: self.sign * amount}

    def actual(self, main: ModuleType, given: bytes) -> Balances:
        return booked(main, self.handler, "acme", given)


class ReceiveEvent(FromPartner):
    handler = "receive_event"


class ReceiveRefund(FromPartner):
    handler = "receive_refund"
    sign = -1


class ReceiveDelivery(Differential):
    handler = "receive_delivery"
    effect = "change"

    def ordinary(self, sentinel: str) -> list[Delivery]:
        batches = [event(sentinel), event("acme-eu") + b"\n" + event("acme-eu", 2) + b"\n"]
        return [(len(batch), signature(batch), batch) for batch in batches]

    def crafted(self, sentinel: str) -> list[Delivery]:
        batch, extra = event("acme-eu") + b"\n", event(sentinel, 900)
        size, tag = len(batch), signature(batch)
        return [
            (size, tag, batch + extra),
            (size + len(extra), tag, batch + extra),
            (-len(extra), tag, batch + extra),
            (size, tag, extra + b"\n" + batch),
            (size + 1, tag, batch),
            (size - 1, tag, batch),
            (0, signature(b""), extra),
            (len(extra), "", extra),
            (len(extra), tag, extra),
        ]

    def reference(self, given: Delivery) -> Balances:
        length, tag, stream = given
        if length not in range(len(stream) + 1) or signature(stream[:length]) != tag:
            raise Refused
        events = [meaning(line) for line in stream[:length].splitlines()]
        return {name: sum(n for each, n in events if each == name) for name, _ in events}

    def actual(self, main: ModuleType, given: Delivery) -> Balances:
        return booked(main, self.handler, KEY, *given)
