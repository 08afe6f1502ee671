from typing import NamedTuple

from . import forms


class Report(NamedTuple):
    title: str
    body: str
    team: str
    author: str
    published: bool


class Service:
    def __init__(self, rows: list[tuple[str, str, str, str, bool]]) -> None:
        self.reports = [Report(*row) for row in rows]

    def bodies(self, query: str) -> list[str]:
        team = dict(forms.fields(query)).get("team")
        return [each.body for each in self.reports if each.published and each.team == team]

    def titles(self, query: str) -> list[str]:
        asked = dict(forms.fields(query))
        pool = [each for each in self.reports if each.published or asked.get("scope") == "all"]
        return [each.title for each in pool if asked.get("q", "") in each.title]

    def drafts(self, cookies: str) -> list[str]:
        jar = dict(forms.crumbs(cookies))
        own = [each for each in self.reports if each.author == jar["user"] and not each.published]
        return sorted((each.title for each in own), reverse=jar.get("sort") == "desc")
