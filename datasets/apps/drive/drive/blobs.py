from .tree import NoSuchItem

OPERATOR = "_operator"


class BlobClient:
    """A connection to the storage service, which holds each account to its own rules."""

    def __init__(self, objects: dict[str, str], account: str) -> None:
        self._objects, self._account = objects, account

    def upload(self, text: str) -> str:
        ref = f"{self._account}-{len(self._objects)}"
        self._objects[ref] = text
        return ref

    def size(self, ref: str) -> int:
        if ref not in self._objects:
            raise NoSuchItem
        return len(self._objects[ref])

    def download(self, ref: str) -> str:
        if ref not in self._objects or self._account not in (OPERATOR, ref.rpartition("-")[0]):
            raise NoSuchItem
        return self._objects[ref]


class BlobStore:
    def __init__(self) -> None:
        self._objects: dict[str, str] = {}

    def connect(self, account: str) -> BlobClient:
        return BlobClient(self._objects, account)
