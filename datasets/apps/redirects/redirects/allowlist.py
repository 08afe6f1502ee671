from .urls import Rejected

SITES = ("https://shop.example/", "https://help.shop.example/")


def is_local(url: str) -> bool:
    return url.startswith("/") and not url.startswith("//")


def require_allowed(url: str) -> None:
    if not (is_local(url) or url.startswith(SITES)):
        raise Rejected("cannot return there")


def require_local(url: str) -> None:
    if not is_local(url):
        raise Rejected("not a page of this site")
