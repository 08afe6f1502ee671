from . import events, gate
from .ledger import Ledger


def receive_event(ledger: Ledger, partner: str, body: bytes) -> None:
    gate.admit(partner, body)
    ledger.book([events.parse(body)])


def receive_refund(ledger: Ledger, partner: str, body: bytes) -> None:
    refund = events.parse(body)
    if events.serialize(body) != body:
        raise events.Rejected("a refund has sorted keys and no spaces")
    gate.require_manager(partner, refund.account)
    ledger.book([events.Event(refund.account, -refund.amount)])


def receive_delivery(ledger: Ledger, key: bytes, length: int, tag: str, stream: bytes) -> None:
    lines = gate.signed_lines(key, length, tag, stream)
    ledger.book([events.parse(line) for line in lines])
