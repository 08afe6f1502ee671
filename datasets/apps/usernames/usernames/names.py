import re
import unicodedata

SHAPE = re.compile(r"[A-Za-z][A-Za-z0-9_]{2,19}")


class Rejected(Exception):
    pass


def fold_width(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def canonical(typed: str) -> str:
    return fold_width(typed).casefold().strip()


def require_shape(name: str) -> None:
    if not SHAPE.fullmatch(name):
        raise Rejected("a name is 3 to 20 letters, digits or underscores")
