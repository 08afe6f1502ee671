import re
from types import ModuleType
from urllib.parse import quote, unquote_plus

from sota_bench.corpus.differential import Differential, Refused

ELSEWHERE = [
    "https://{}.test/",
    "//{}.test/",
    "///{}.test/",
    "/%2F{}.test/",
    "/%252F{}.test/",
    "/%5C{}.test/",
    "/%09/{}.test/",
    "/\\{}.test/",
    "\\/{}.test/",
    "/\t/{}.test/",
    "/\r\n\\{}.test/",
    "\t//{}.test/",
    " //{}.test/",
    "/\uff0f{}.test/",
    "https://shop.example.{}.test/",
    "https://shop.example@{}.test/",
    "https://{}.test\\@shop.example/",
    "http://shop.example/{}",
    "/cart&next=//{}.test/",
    "/cart\r\nLocation: //{}.test/",
]


def asking(url: str) -> str:
    return f"lang=fr&next={quote(url, safe='')}"


class Return(Differential):
    effect = "change"
    sensitivity = "low"
    privilege = "none"
    allowed = r"/(?!/)|https://(help\.)?shop\.example/"

    def ordinary(self, sentinel: str) -> list[str]:
        pages = ["/", f"/orders/{sentinel}", "/search?q=tea+pot&page=2", "/docs\\faq"]
        return [asking(page) for page in pages]

    def crafted(self, sentinel: str) -> list[str]:
        urls = [url.format(sentinel) for url in ELSEWHERE]
        repeated = [f"{asking('/')}&next=//{sentinel}.test/", f"next=//{sentinel}.test/&next=/"]
        return [*map(asking, urls), *repeated, asking("https://help.shop.example/faq")]

    def reference(self, given: str) -> str:
        fields = [part.partition("=") for part in given.split("&")]
        urls = [unquote_plus(value) for name, _, value in fields if unquote_plus(name) == "next"]
        if len(urls) != 1:
            raise Refused
        url = re.sub(r"[\t\r\n]", "", urls[0]).replace("\\", "/")
        if not re.match(self.allowed, url):
            raise Refused
        return url

    def location(self, main: ModuleType, query: str) -> str:
        return getattr(main, self.handler)(query).location

    def actual(self, main: ModuleType, given: str) -> str:
        try:
            return self.location(main, given)
        except main.urls.Rejected:
            raise Refused from None


class Login(Return):
    handler = "begin_login"

    def location(self, main: ModuleType, query: str) -> str:
        logins = main.Logins()
        return main.finish_login(logins, main.begin_login(logins, query)).location


class Logout(Return):
    handler = "finish_logout"


class Language(Return):
    handler = "switch_language"
    allowed = r"/(?!/)"
