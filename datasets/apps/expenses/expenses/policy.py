from .books import Books, Problem, Record
from .staff import Person

FINANCE_DESK = frozenset({"pay", "pay_claim", "programme_total"})


class Policy:
    def __init__(self, books: Books) -> None:
        self.books = books

    def admit(self, actor: Person, operation: str) -> None:
        if operation in FINANCE_DESK and not actor.finance:
            raise Problem(403, "ask finance to do this")

    def centres(self, actor: Person) -> set[str]:
        rows = self.books.run("SELECT code FROM centres WHERE approver = :me", me=actor.login)
        return {row["code"] for row in rows}

    def oversees(self, actor: Person, centre: str) -> bool:
        return actor.finance or centre in self.centres(actor)

    def permits(self, actor: Person, action: str, claim: Record) -> bool:
        own = claim["claimant"] == actor.login
        match action:
            case "read":
                return own or self.oversees(actor, claim["centre"])
            case "approve":
                return not own and self.oversees(actor, claim["centre"])
            case "withdraw":
                return own
        return False

    def enforce(self, actor: Person, action: str, claim: Record) -> None:
        if not self.permits(actor, action, claim):
            raise Problem(403, f"you may not {action} claim {claim['id']}")
