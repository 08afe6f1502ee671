from .names import Rejected


class Directory:
    def __init__(self, holders: dict[str, str]) -> None:
        self.holders = dict(holders)

    def email(self, name: str) -> str:
        if name not in self.holders:
            raise Rejected("no such user")
        return self.holders[name]

    def require_free(self, name: str) -> None:
        if name in self.holders:
            raise Rejected("that name is taken")

    def add(self, name: str, email: str) -> None:
        self.require_free(name)
        self.holders[name] = email

    def move(self, old: str, new: str) -> None:
        self.add(new, self.email(old))
        del self.holders[old]
