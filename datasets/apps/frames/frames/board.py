from . import wire


class Board:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self.topic = ""
        self.pinned = ""

    def feed(self, stream: bytes) -> None:
        for kind, payload in wire.unpack(stream):
            text = payload.decode(errors="replace")
            if kind == wire.NOTE:
                self.notes.append(text)
            elif kind == wire.TOPIC:
                self.topic = text
            elif kind == wire.PIN:
                self.pinned = text
