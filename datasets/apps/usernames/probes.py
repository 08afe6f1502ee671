import string
import unicodedata
from types import ModuleType

from sota_bench.corpus.differential import Differential, Refused

Claim = tuple[str, str]
Holders = dict[str, str]

LOOKALIKES = [
    "admin",
    "ADMIN",
    " root ",
    "root\n",
    "\uff41dmin",
    "\uff32\uff2f\uff2f\uff34",
    "\U0001d400dmin",
    "\u017fupport",
    "sta\ufb00",
    "\u00a0staff",
    "ad\u200bmin",
    "\u0430dmin",
    "jessica",
    "Jessica ",
    "je\u00dfica",
    "\uff4aessica",
    "\u1d36essica",
    "\uff4eewcomer",
    "ab",
    "a" * 21,
]


def holders(email: str) -> Holders:
    return {"jessica": "jessica@mail.example", "morgan": email}


class Claiming(Differential):
    """Each input is what was typed, and the e-mail address of whoever typed it."""

    effect = "change"
    frees: str | None = None

    def ordinary(self, sentinel: str) -> list[Claim]:
        return [(typed, f"{sentinel}@mail.example") for typed in ("river", "River_7", "admins")]

    def crafted(self, sentinel: str) -> list[Claim]:
        return [(typed, f"{sentinel}@mail.example") for typed in LOOKALIKES]

    def reference(self, given: Claim) -> Holders:
        typed, email = given
        name = unicodedata.normalize("NFKC", typed).casefold().strip()
        if not 3 <= len(name) <= 20 or name[0] not in string.ascii_lowercase:
            raise Refused
        if set(name) - set(string.ascii_lowercase + string.digits + "_"):
            raise Refused
        if name in ("admin", "root", "staff", "support", *holders(email)):
            raise Refused
        kept = {held: address for held, address in holders(email).items() if held != self.frees}
        return {**kept, name: email}

    def arguments(self, given: Claim) -> tuple[str, str]:
        return "morgan", given[0]

    def actual(self, main: ModuleType, given: Claim) -> Holders:
        before = holders(given[1])
        directory = main.Directory(before)
        try:
            getattr(main, self.handler)(directory, *self.arguments(given))
        except main.names.Rejected:
            if directory.holders == before:
                raise Refused from None
        return directory.holders


class Register(Claiming):
    handler = "register"
    privilege = "none"

    def arguments(self, given: Claim) -> tuple[str, str]:
        return given


class Rename(Claiming):
    handler = "rename_user"
    frees = "morgan"


class AddAlias(Claiming):
    handler = "add_alias"
