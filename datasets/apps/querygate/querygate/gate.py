from urllib.parse import urlencode

from . import forms

TEAMS = {"ana": ("sales", "support"), "ben": ("finance",)}


class Rejected(Exception):
    pass


def require_user(user: str) -> None:
    if user not in TEAMS:
        raise Rejected("unknown user")


def require_member(user: str, query: str) -> None:
    if dict(forms.fields(query)).get("team") not in TEAMS[user]:
        raise Rejected("not your team")


def forwarded_query(query: str) -> str:
    return urlencode([(name, value) for name, value in forms.fields(query) if name != "scope"])


def forwarded_cookies(user: str, cookies: str) -> str:
    kept = [f"{name}={value}" for name, value in forms.crumbs(cookies) if name != "user"]
    return "; ".join([*kept, f"user={user}"])
