import posixpath
from urllib.parse import unquote

from .access import ROOT, Rejected


def decode(target: str) -> str:
    try:
        return unquote(target, errors="strict")
    except UnicodeDecodeError:
        raise Rejected("the path is not UTF-8") from None


def with_index(name: str) -> str:
    return f"{name}index.html" if name.endswith("/") else name


def resolve(name: str) -> str:
    return posixpath.normpath(f"{ROOT}/{name}".replace("\\", "/"))


def locate(target: str) -> str:
    return resolve(decode(target))
