import posixpath

from .access import Rejected

MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


def media_type(path: str) -> str:
    return MEDIA_TYPES.get(posixpath.splitext(path)[1], "text/plain")


class Tree:
    def __init__(self, files: dict[str, str]) -> None:
        self.files = dict(files)

    def read(self, path: str) -> str:
        if path not in self.files:
            raise Rejected("no such page")
        return self.files[path]

    def names(self, folder: str) -> list[str]:
        prefix = folder.rstrip("/") + "/"
        below = [path.removeprefix(prefix) for path in self.files if path.startswith(prefix)]
        if not below:
            raise Rejected("no such page")
        return sorted({path.partition("/")[0] for path in below})
