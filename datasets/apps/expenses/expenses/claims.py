import asyncio
from contextvars import ContextVar, copy_context

from .books import Books, Problem, Record
from .policy import Policy
from .staff import Person

SCREENER = Person("screener", card_key="", finance=True)


class Claims:
    def __init__(self, books: Books, policy: Policy) -> None:
        self.books = books
        self.policy = policy
        self.reviewer = ContextVar("reviewer", default=SCREENER)
        self.reports: dict[tuple[str, str], tuple[int, Record]] = {}

    def file(self, actor: Person, centre: str, purpose: str, cents: int) -> Record:
        if not isinstance(cents, int) or cents <= 0:
            raise Problem(422, "the amount must be a positive number of cents")
        self.books.one("SELECT code FROM centres WHERE code = :code", code=centre)
        sql = "INSERT INTO claims VALUES (NULL, :me, :centre, :text, :cents, 'pending') RETURNING *"
        claim = self.books.one(sql, me=actor.login, centre=centre, text=purpose, cents=cents)
        return self.screen(claim["id"])

    def record(self, claim_id: int) -> Record:
        return self.books.one("SELECT * FROM claims WHERE id = :id", id=claim_id)

    def fetch(self, actor: Person, action: str, claim_id: int) -> Record:
        claim = self.record(claim_id)
        self.policy.enforce(actor, action, claim)
        return claim

    def matching(self, actor: Person, **wanted: object) -> list[Record]:
        return [
            claim
            for claim in self.books.run("SELECT * FROM claims")
            if wanted.items() <= claim.items() and self.policy.permits(actor, "read", claim)
        ]

    def expect(self, claim: Record, state: str) -> Record:
        if claim["state"] != state:
            raise Problem(409, f"claim {claim['id']} is not {state}")
        return claim

    def advance(self, claim: Record, state: str) -> Record:
        sql = "UPDATE claims SET state = :state WHERE id = :id RETURNING id, state"
        return self.books.one(sql, id=claim["id"], state=state)

    def approve(self, actor: Person, claim_id: int) -> Record:
        claim = self.fetch(actor, "approve", claim_id)
        return self.advance(self.expect(claim, "pending"), "approved")

    def approve_batch(self, actor: Person, claim_ids: list[int]) -> list[Record]:
        batch = [self.fetch(actor, "approve", claim_id) for claim_id in claim_ids]
        ready = [self.expect(claim, "pending") for claim in batch]
        return [self.advance(claim, "approved") for claim in ready]

    def pay(self, claim_id: int) -> Record:
        return self.advance(self.expect(self.record(claim_id), "approved"), "paid")

    def discard(self, claim: Record) -> Record:
        self.expect(claim, "pending")
        return self.books.one("DELETE FROM claims WHERE id = :id RETURNING id", id=claim["id"])

    def report(self, actor: Person, centre: str) -> Record:
        key = (centre, actor.login)
        revision, report = self.reports.get(key, (-1, {}))
        if revision != self.books.db.total_changes:
            lines = self.matching(actor, centre=centre)
            report = {"cents": sum(line["cents"] for line in lines), "lines": lines}
            self.reports[key] = (self.books.db.total_changes, report)
        return report

    def screen(self, claim_id: int) -> Record:
        reviewer = self.reviewer.get()
        claim = self.fetch(reviewer, "read", claim_id)
        alike = self.matching(reviewer, claimant=claim["claimant"], cents=claim["cents"])
        return {**claim, "duplicates": [other["id"] for other in alike if other != claim]}

    async def review(self, actor: Person, claim_id: int) -> Record:
        job = copy_context()
        job.run(self.reviewer.set, actor)
        return await asyncio.to_thread(job.run, self.screen, claim_id)
