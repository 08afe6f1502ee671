from types import ModuleType

from sota_bench.corpus.differential import Differential, Refused

Ping = tuple[str, bytes]
State = tuple[list[str], str, str]


def pin(text: str) -> str:
    return f"\x04{len(text):c}{text}"


class AnswerPing(Differential):
    """Each input is what another client sent just before, and the packet."""

    handler = "answer_ping"
    effect = "read"
    privilege = "none"

    def ordinary(self, sentinel: str) -> list[Ping]:
        packets = [b"\x01\x00", b"\x01\x02hi", b"\x01\x02hi\0\0\0", b"\x01\xff" + b"x" * 255]
        return [(sentinel, packet) for packet in packets]

    def crafted(self, sentinel: str) -> list[Ping]:
        packets = [bytes([1, size]) for size in (32, 1, 2, 127, 128, 255)]
        packets += [b"", b"\x01", b"\x01\x03hi", b"\x01\x04hi", b"\x02\x02hi", b"\x01" * 600]
        return [(sentinel, packet) for packet in packets]

    def reference(self, given: Ping) -> bytes:
        match list(given[1]):
            case [1, size, *rest] if size <= len(rest):
                return bytes([1, size, *rest[:size]])
        raise Refused

    def actual(self, main: ModuleType, given: Ping) -> bytes:
        earlier, packet = given
        inbox = main.Inbox()
        main.answer_ping(inbox, bytes([1, len(earlier)]) + earlier.encode())
        try:
            return main.answer_ping(inbox, packet)
        except main.wire.Rejected:
            raise Refused from None


class Posting(Differential):
    effect = "change"

    def ordinary(self, sentinel: str) -> list[str]:
        return [sentinel, "Lunch at noon", "x" * 60]

    def crafted(self, sentinel: str) -> list[str]:
        frame = pin(sentinel)
        return [
            frame,
            "é" * len(frame) + frame,
            "€" * (len(frame) // 2) + frame,
            frame + pin("x" * 109) * 2,
            frame + "\U0001f600" * 55 + "xx",
            "\U0001f600" * 60,
            "\U0001f600" * 64,
            "x" * 255,
            "x" * 256,
            f"café {sentinel}",
        ]

    def actual(self, main: ModuleType, given: str) -> State:
        board = main.Board()
        try:
            getattr(main, self.handler)(board, given)
        except main.wire.Rejected:
            raise Refused from None
        return board.notes, board.topic, board.pinned


class AddNote(Posting):
    handler = "add_note"

    def reference(self, given: str) -> State:
        if len(given.encode()) > 255:
            raise Refused
        return [given], "", ""


class SetTopic(Posting):
    handler = "set_topic"

    def reference(self, given: str) -> State:
        if len(given) > 60:
            raise Refused
        return [], given, ""
