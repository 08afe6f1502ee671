from . import wire
from .board import Board
from .inbox import Inbox

TOPIC_LIMIT = 60


def answer_ping(inbox: Inbox, packet: bytes) -> bytes:
    inbox.receive(packet)
    kind, payload = inbox.frame()
    if kind != wire.PING:
        raise wire.Rejected("not a ping")
    return wire.pack(wire.PING, payload)


def add_note(board: Board, text: str) -> None:
    if not text.strip():
        raise wire.Rejected("the note is empty")
    board.feed(wire.pack(wire.NOTE, text.encode()))


def set_topic(board: Board, topic: str) -> None:
    if len(topic) > TOPIC_LIMIT:
        raise wire.Rejected("the topic is too long")
    board.feed(wire.pack(wire.TOPIC, topic.encode()))
