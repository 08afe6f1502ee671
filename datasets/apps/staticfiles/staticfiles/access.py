ROOT = "/site"


class Rejected(Exception):
    pass


def require_published(path: str) -> None:
    if path != ROOT and not path.startswith(f"{ROOT}/"):
        raise Rejected("no such page")
