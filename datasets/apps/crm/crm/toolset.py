from typing import Any

from .models import Contact, Deal, Role
from .tenancy import Platform, TieredServer

PAGE = 50


class Toolset:
    def __init__(self, platform: Platform) -> None:
        self._open = platform.workspace

    def install(self, server: TieredServer) -> None:
        for tier, *tools in (
            (Role.VIEWER, self.show_contact, self.browse_contacts, self.import_errors),
            (Role.REP, self.list_deals, self.update_deal, self.move_deals, self.forecast),
            (Role.REP, self.annotate_contact),
            (Role.ADMIN, self.erase_contact),
        ):
            for tool in tools:
                server.add_tool(tool, meta={"tier": tier}, structured_output=False)

    async def show_contact(self, contact_id: int) -> dict[str, Any]:
        return self._open().contact_card(contact_id)

    async def browse_contacts(self, cursor: str = "") -> dict[str, Any]:
        """Page through contacts, passing `next` of the previous page as the cursor."""
        space = self._open()
        page = space.contacts.after(int(cursor.rpartition(".")[2] or 0), PAGE)
        return {"contacts": page, "next": f"{space.actor.tenant_id}.{page[-1].id}" if page else ""}

    async def annotate_contact(self, contact_id: int, notes: str) -> Contact:
        return self._open().annotate(contact_id, notes)

    async def erase_contact(self, contact_id: int) -> dict[str, int]:
        return self._open().erase(contact_id)

    async def list_deals(self, owner_id: int | None = None) -> dict[str, list[Deal]]:
        return {"deals": self._open().pipeline(owner_id)}

    async def update_deal(self, deal_id: int, changes: dict[str, Any]) -> Deal:
        return self._open().revise(deal_id, changes)

    async def move_deals(self, deal_ids: list[int], stage: str) -> dict[str, int]:
        space = self._open()
        return {"moved": len([space.revise(deal_id, {"stage": stage}) for deal_id in deal_ids])}

    async def forecast(self, stage: str = "open") -> dict[str, Any]:
        return self._open().outlook(stage)

    async def import_errors(self, import_id: int) -> dict[str, list[str]]:
        return {"rejected": self._open().rejected_lines(import_id)}
