import re
from typing import NamedTuple

LINE = re.compile(rb"([\w.-]+) (\d{1,9}) (\d{1,9})")


class Rejected(Exception):
    pass


class Entry(NamedTuple):
    name: str
    offset: int
    size: int


def split(bundle: bytes) -> tuple[list[Entry], bytes]:
    head, gap, data = bundle.partition(b"\n\n")
    index = []
    for line in head.split(b"\n"):
        if not gap or not (found := LINE.fullmatch(line)):
            raise Rejected("the index is malformed")
        index.append(Entry(found[1].decode(), int(found[2]), int(found[3])))
    return index, data


def contents(index: list[Entry], data: bytes) -> list[tuple[str, bytes]]:
    if any(offset + size > len(data) for _, offset, size in index):
        raise Rejected("an entry is out of range")
    return [(name, data[offset : offset + size]) for name, offset, size in index]


def by_name(members: list[tuple[str, bytes]]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for name, content in members:
        files.setdefault(name, content)
    return files
