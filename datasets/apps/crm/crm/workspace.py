import sqlite3
from typing import Any

from .models import Contact, CrmError, Deal, ImportJob, Member, Role
from .storage import ContactRepository, DealRepository, ImportRepository, MemberRepository


class Workspace:
    """A tenant, as one of its members works in it."""

    def __init__(self, db: sqlite3.Connection, reports: dict[tuple, Any], actor: Member) -> None:
        self.db, self.reports, self.actor = db, reports, actor
        self.members = MemberRepository(db, actor.tenant_id)
        self.contacts = ContactRepository(db, actor.tenant_id)
        self.deals = DealRepository(db, actor.tenant_id)
        self.imports = ImportRepository(db, actor.tenant_id)

    def handles(self, item: Deal | ImportJob) -> bool:
        return self.actor.role is Role.ADMIN or item.owner_id == self.actor.id

    def claim(self, item: Deal | ImportJob) -> Any:
        if self.handles(item):
            return item
        raise CrmError("this belongs to a colleague")

    def set_role(self, member_id: int, role: int) -> Member:
        return self.members.save(self.members[member_id].model_copy(update={"role": Role(role)}))

    def add_contact(self, email: str, notes: str = "") -> Contact:
        return self.contacts.save(Contact(added_by=self.actor.id, email=email, notes=notes))

    def contact_card(self, contact_id: int) -> dict[str, Any]:
        contact = self.contacts[contact_id]
        return contact.model_dump() | {"handle": self.members[contact.added_by].handle}

    def erase(self, contact_id: int) -> dict[str, int]:
        self.contacts.remove(self.contacts[contact_id])
        return {"erased": contact_id}

    def annotate(self, contact_id: int, notes: str) -> Contact:
        return self.contacts.save(Contact(**dict(self.contacts[contact_id], notes=notes)))

    def open_deal(self, title: str, amount: int) -> Deal:
        return self.deals.save(Deal(owner_id=self.actor.id, title=title, amount=amount))

    def pipeline(self, owner_id: int | None = None) -> list[Deal]:
        deals = filter(self.handles, self.deals.after())
        return [deal for deal in deals if owner_id in (None, deal.owner_id)]

    def revise(self, deal_id: int, changes: dict[str, Any]) -> Deal:
        deal = self.claim(self.deals[deal_id])
        edits = {name: changes[name] for name in ("title", "amount", "stage") if name in changes}
        return self.deals.save(Deal(**deal.model_dump() | edits))

    def outlook(self, stage: str) -> dict[str, Any]:
        key = (self.actor.tenant_id, self.actor.id, self.actor.role, stage)
        version, report = self.reports.get(key, (None, None))
        if version != self.db.total_changes:
            deals = [deal for deal in self.pipeline() if deal.stage == stage]
            report = {"total": sum(d.amount for d in deals), "deals": [d.title for d in deals]}
            self.reports[key] = self.db.total_changes, report
        return report

    def run_import(self, lines: list[str]) -> ImportJob:
        added = [self.add_contact(line) for line in lines if "@" in line]
        job = self.imports.save(ImportJob(owner_id=self.actor.id, added=len(added)))
        self.imports.reject(job.id, [line for line in lines if "@" not in line])
        return job

    def rejected_lines(self, import_id: int) -> list[str]:
        return self.imports.rejects(self.claim(self.imports[import_id]).id)
