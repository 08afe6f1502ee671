from . import gate
from .service import Service


def view_reports(service: Service, user: str, query: str) -> list[str]:
    gate.require_user(user)
    gate.require_member(user, query)
    return service.bodies(query)


def search_reports(service: Service, user: str, query: str) -> list[str]:
    gate.require_user(user)
    return service.titles(gate.forwarded_query(query))


def list_drafts(service: Service, user: str, cookies: str) -> list[str]:
    gate.require_user(user)
    return service.drafts(gate.forwarded_cookies(user, cookies))
