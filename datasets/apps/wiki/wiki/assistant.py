from . import content
from .db import Record
from .gateway import Gateway
from .guards import Actor, Role, admins_only, needs


def register(server: Gateway) -> None:
    @server.tool()
    @server.acting
    def read_page(actor: Actor, page_id: int) -> Record:
        """Show a page's current text."""
        return content.view_page(actor, page_id)

    @server.tool()
    @server.acting
    def pages_by(actor: Actor, author: str) -> list[Record]:
        """List the pages that a person created."""
        return content.written_by(actor, author)

    @server.tool()
    @server.acting
    def page_history(actor: Actor, page_id: int) -> list[Record]:
        """List a page's revisions, oldest first."""
        return content.revisions(actor, page_id)

    @server.tool()
    @server.acting
    def replace_text(actor: Actor, page_ids: list[int], old: str, new: str) -> list[Record]:
        """Find and replace across several pages."""
        return content.replace_in(actor, page_ids, old, new)

    @server.tool()
    @server.acting
    def open_draft(actor: Actor, draft_id: int = 0, page_id: int = 0) -> Record:
        """Open a draft by its id, or the latest one for a page."""
        return content.find_draft(actor, draft_id, page_id)

    @server.tool()
    @server.acting
    def move_page(actor: Actor, page_id: int, space: str) -> Record:
        """Move a page to another space."""
        return content.relocate(actor, page_id, space)

    @server.tool()
    @server.acting
    @needs(Role.MANAGER)
    def trash_page(actor: Actor, page_id: int) -> Record:
        """Put a page in the trash."""
        return content.discard(actor, page_id)

    @server.tool(meta={"audience": "admins"})
    @server.acting
    @admins_only
    def empty_trash(actor: Actor) -> Record:
        """Erase every page in the trash for good."""
        return content.erase_trashed(actor)

    @server.resource("wiki://spaces/{space}")
    @server.acting
    def space_card(actor: Actor, space: str) -> Record:
        """What a space is for, and who runs it."""
        return content.about(actor, space)

    @server.resource("wiki://spaces/{space}/export", mime_type="text/markdown")
    @server.acting
    def space_export(actor: Actor, space: str) -> str:
        """A space's pages as one document."""
        return content.as_markdown(actor, space)
