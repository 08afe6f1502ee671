from .archive import Entry, Rejected


class Shelf:
    def __init__(self) -> None:
        self.heap = bytearray()
        self.slots: dict[str, tuple[list[Entry], int, int]] = {}

    def put(self, user: str, index: list[Entry], data: bytes) -> None:
        self.slots[user] = (index, len(self.heap), len(data))
        self.heap += data

    def read(self, user: str, name: str) -> bytes:
        index, base, extent = self.slots.get(user, ([], 0, 0))
        entry = next((each for each in index if each.name == name), None)
        if entry is None:
            raise Rejected("no such entry")
        if entry.offset + entry.size > extent:
            raise Rejected("the entry is out of range")
        start = base + entry.offset
        return bytes(self.heap[start : start + entry.size])
