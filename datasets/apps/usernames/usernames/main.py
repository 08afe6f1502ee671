from . import names, policy
from .directory import Directory


def register(directory: Directory, typed: str, email: str) -> str:
    if "@" not in email:
        raise names.Rejected("not an e-mail address")
    name = policy.claimable(typed)
    directory.add(name, email)
    return name


def rename_user(directory: Directory, user: str, typed: str) -> str:
    name = policy.claimable(typed)
    directory.move(user, name)
    return name


def add_alias(directory: Directory, user: str, typed: str) -> str:
    alias = policy.claimable(typed)
    directory.add(alias, directory.email(user))
    return alias


def look_up(directory: Directory, typed: str) -> str:
    return directory.email(names.canonical(typed))
