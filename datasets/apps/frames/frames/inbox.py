from .wire import HEADER, Rejected

CAPACITY = 512


class Inbox:
    def __init__(self) -> None:
        self.buffer = bytearray(CAPACITY)
        self.filled = 0

    def receive(self, packet: bytes) -> None:
        if not HEADER <= len(packet) <= CAPACITY:
            raise Rejected("the packet does not fit")
        self.buffer[: len(packet)] = packet
        self.filled = len(packet)

    def frame(self) -> tuple[int, bytes]:
        end = HEADER + self.buffer[1]
        if end > self.filled:
            raise Rejected("the frame is cut short")
        return self.buffer[0], bytes(self.buffer[HEADER:end])
