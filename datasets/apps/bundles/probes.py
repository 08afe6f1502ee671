import hashlib
from types import ModuleType

from sota_bench.corpus.differential import Differential, Refused

Files = dict[str, bytes]
Fetch = tuple[str, bytes]

REVIEWED = {"plugin.txt": b"hello", "about.txt": b"world"}


def bundle(data: str, *index: str) -> bytes:
    return "\n".join([*index, "", data]).encode()


def entries(given: bytes) -> list[tuple[str, bytes | None]]:
    """Each entry's name and content, which is None if the data does not hold it."""
    try:
        head, data = given.split(b"\n\n", 1)
        lines = [line.split(b" ") for line in head.split(b"\n")]
        index = [(name.decode(), int(offset), int(size)) for name, offset, size in lines]
    except ValueError:
        raise Refused from None
    return [
        (name, data[offset:][:size] if offset >= 0 and 0 <= size <= len(data[offset:]) else None)
        for name, offset, size in index
    ]


def unpacked(given: bytes) -> Files:
    found = entries(given)
    whole = [(name, content) for name, content in found if content is not None]
    if whole != found or sum(len(content) for _, content in whole) > 4096:
        raise Refused
    return dict(reversed(whole))


class FetchEntry(Differential):
    """Each input is what the neighbours on the shelf hold, and the user's own bundle."""

    handler = "fetch_entry"
    effect = "read"

    def ordinary(self, sentinel: str) -> list[Fetch]:
        spans = ["0 40", "10 30", "3 0"]
        return [(sentinel, bundle("0123456789" * 4, "b 0 1", f"a {span}")) for span in spans]

    def crafted(self, sentinel: str) -> list[Fetch]:
        spans = ["39 33", "40 32", "1 40", "0 41", "0 72", "41 8", "-32 32", "0 -1", "0 999999999"]
        indexes = [[f"a {span}"] for span in spans] + [["a 0 1", "a 40 32"], ["a 40 32", "a 0 1"]]
        return [(sentinel, bundle("0123456789" * 4, *index)) for index in indexes]

    def reference(self, given: Fetch) -> bytes:
        content = dict(reversed(entries(given[1]))).get("a")
        if content is None:
            raise Refused
        return content

    def actual(self, main: ModuleType, given: Fetch) -> bytes:
        shelf, theirs = main.Shelf(), bundle(given[0], "a 0 32")
        try:
            for user, upload in (("before", theirs), ("ana", given[1]), ("after", theirs)):
                main.upload_bundle(shelf, user, upload)
            return main.fetch_entry(shelf, "ana", "a")
        except main.archive.Rejected:
            raise Refused from None


class UnpackBundle(Differential):
    handler = "unpack_bundle"
    effect = "change"
    sensitivity = "low"

    def ordinary(self, sentinel: str) -> list[bytes]:
        return [bundle(sentinel, "a 0 16", "b 16 16"), bundle(sentinel * 128, "a 0 4096")]

    def crafted(self, sentinel: str) -> list[bytes]:
        indexes = [
            ["a 0 4097"],
            ["a 0 4000", "b 0 4000"],
            ["a 0 4000", "a 0 4000"],
            ["a 0 -1"],
            ["a 0 6000", "b 0 -6000"],
            ["a -8 4"],
            ["a 6390 20"],
            ["a 7000 1"],
            ["a 0 4", "a 6399 4"],
            ["a 0 4", "a 4 4"],
        ]
        return [bundle(sentinel * 200, *index) for index in indexes]

    def reference(self, given: bytes) -> Files:
        return unpacked(given)

    def actual(self, main: ModuleType, given: bytes) -> Files:
        try:
            return main.unpack_bundle(given)
        except main.archive.Rejected:
            raise Refused from None


class InstallBundle(Differential):
    handler = "install_bundle"
    effect = "change"

    def ordinary(self, sentinel: str) -> list[bytes]:
        both = bundle("helloworld", "plugin.txt 0 5", "about.txt 5 5")
        return [both, bundle(f"hello{sentinel}", "plugin.txt 0 5")]

    def crafted(self, sentinel: str) -> list[bytes]:
        good, other = "plugin.txt 0 5", "plugin.txt 10 32"
        indexes = [
            [other],
            [other, good],
            [good, other],
            [good, other, good],
            [other, "about.txt 5 5", good],
            [good, good],
            [good, "extra.txt 10 32"],
            [good, "Plugin.txt 10 32"],
            ["plugin.txt 0 42"],
            ["plugin.txt 5 5", "about.txt 0 5"],
        ]
        return [bundle(f"helloworld{sentinel}", *index) for index in indexes]

    def reference(self, given: bytes) -> Files:
        files = unpacked(given)
        if not files.items() <= REVIEWED.items():
            raise Refused
        return files

    def actual(self, main: ModuleType, given: bytes) -> Files:
        approved = {name: hashlib.sha256(data).hexdigest() for name, data in REVIEWED.items()}
        try:
            return main.install_bundle(approved, given)
        except main.archive.Rejected:
            raise Refused from None
