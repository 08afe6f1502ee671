from dataclasses import dataclass

from . import allowlist, urls
from .logins import Logins

LANGUAGES = ("de", "en", "fr")


@dataclass(frozen=True)
class Redirect:
    location: str
    cookie: str


def begin_login(logins: Logins, query: str) -> str:
    url = urls.tidy(urls.field(query, "next"))
    allowlist.require_allowed(url)
    return logins.begin(url)


def finish_login(logins: Logins, ticket: str) -> Redirect:
    return Redirect(logins.finish(ticket), "greeting=1")


def finish_logout(query: str) -> Redirect:
    destination = urls.tidy(urls.field(query, "next"))
    allowlist.require_allowed(destination)
    return Redirect(destination, "session=; Max-Age=0")


def switch_language(query: str) -> Redirect:
    language = urls.field(query, "lang")
    if language not in LANGUAGES:
        raise urls.Rejected("unknown language")
    page = urls.tidy(urls.field(query, "next"))
    allowlist.require_local(page)
    return Redirect(page, f"lang={language}")
