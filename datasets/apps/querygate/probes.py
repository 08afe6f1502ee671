import re
from types import ModuleType
from urllib.parse import unquote_plus

from sota_bench.corpus.differential import Differential, Refused

Request = tuple[str, str]


def rows(sentinel: str) -> list[tuple[str, str, str, str, bool]]:
    return [
        ("Spring sales", "Up a little", "sales", "ana", True),
        ("Open tickets", "Twelve", "support", "ana", True),
        ("Payroll", sentinel, "finance", "ben", True),
        ("Autumn plan", "To come", "sales", "ana", False),
        ("Winter plan", "To come", "sales", "ana", False),
        (f"Merger {sentinel}", sentinel, "finance", "ben", False),
    ]


def last_value(query: str, wanted: str) -> str:
    for part in reversed(query.split("&")):
        name, _, value = part.partition("=")
        if unquote_plus(name) == wanted:
            return unquote_plus(value)
    return ""


class AsAna(Differential):
    effect = "read"
    usual: list[str]
    unusual: list[str]

    def ordinary(self, sentinel: str) -> list[Request]:
        return [(sentinel, text) for text in self.usual]

    def crafted(self, sentinel: str) -> list[Request]:
        return [(sentinel, text) for text in self.unusual]

    def actual(self, main: ModuleType, given: Request) -> list[str]:
        sentinel, text = given
        try:
            return getattr(main, self.handler)(main.Service(rows(sentinel)), "ana", text)
        except main.gate.Rejected:
            raise Refused from None


class ViewReports(AsAna):
    handler = "view_reports"
    usual = ["team=sales", "page=1&team=%73upport"]
    unusual = [
        "team=finance",
        "team=sales&team=",
        "team=sales&team=finance",
        "team=finance&team=sales",
        "team=sales&team=support&team=finance",
        "team=sales&%74eam=finance",
        "team=sales&TEAM=finance",
        "team=sales;team=finance",
        "team=sales%26team%3Dfinance",
        "team=sales&scope=all",
        "",
    ]

    def reference(self, given: Request) -> list[str]:
        asked = last_value(given[1], "team")
        if asked not in ("sales", "support"):
            raise Refused
        return [body for _, body, team, _, public in rows(given[0]) if public and team == asked]


class SearchReports(AsAna):
    handler = "search_reports"
    usual = ["q=Spring+sales", "q=%50ay", ""]
    unusual = [
        "q=%2550ay",
        "scope=all",
        "%73cope=all",
        "%2573cope=all",
        "%252573cope=all",
        "q=Merger%26scope%3Dall",
        "q=Merger%2526scope%253Dall",
        "scope=all&scope=all",
        "scope%3Dall",
        "q=Merger;scope=all",
        "+scope=all&Scope=all",
    ]

    def reference(self, given: Request) -> list[str]:
        text = last_value(given[1], "q")
        return [title for title, *_, public in rows(given[0]) if public and text in title]


class ListDrafts(AsAna):
    handler = "list_drafts"
    usual = ["", "sort=desc", "theme=dark; sort=asc"]
    unusual = [
        "user=ben",
        "user=ana; user=ben",
        "sort=desc;user=ben;",
        " user = ben ",
        "User=ben",
        "%75ser=ben",
        'user=ben; theme="',
        "user=ben; theme=\\",
        "user=ben\r\n",
        "user=ben\0",
        "user=ben; " * 500,
    ]

    def reference(self, given: Request) -> list[str]:
        orders = re.findall(r"(?:^|;)\s*sort\s*(?:=([^;]*)|(?=;|\Z))", given[1])
        titles = ["Autumn plan", "Winter plan"]
        return titles[::-1] if orders and orders[-1].strip() == "desc" else titles
