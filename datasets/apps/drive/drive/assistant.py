from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token

from .tree import Node
from .workspace import Drive, Workspace


class Assistant:
    """What the drive offers over MCP."""

    def __init__(self, drive: Drive) -> None:
        self.drive = drive

    @property
    def space(self) -> Workspace:
        return Workspace(self.drive, get_access_token().client_id)

    def attach(self, server: MCPServer) -> None:
        reading = (self.read_file, self.read_path, self.preview_file, self.bundle_folder)
        changing = (self.append_text, self.import_blob, self.delete_item)
        for method in (*reading, *changing, self.added_by, self.read_blob):
            server.add_tool(method)
        server.resource("drive://files/{file_id}/revisions/{number}")(self.earlier_text)

    async def read_file(self, item_id: str) -> str:
        """The text of a file, or of the file that a shortcut points at."""
        return self.space.text(self.space.open(item_id))

    async def read_path(self, folder_id: str, path: str) -> str:
        """The text of the file at a relative path, such as a link in a document."""
        nodes = [self.space.open(step) for step in self.drive.tree.trail(folder_id, path)]
        return self.space.text(nodes[-1])

    async def preview_file(self, item_id: str) -> str:
        """The first few words of a file."""
        return self.space.preview(item_id)

    async def bundle_folder(self, folder_id: str) -> list[dict[str, str]]:
        """Every document under a folder, in one reply."""
        return self.space.bundle(folder_id)

    async def added_by(self, person: str) -> list[Node]:
        """The items that a person added."""
        return [node for node in self.drive.tree.select(author=person) if self.space.sees(node.id)]

    async def read_blob(self, ref: str) -> str:
        """The text of a blob that has yet to be imported."""
        return self.space.bucket.download(ref)

    async def append_text(self, file_id: str, text: str) -> str:
        """Add to the end of a file, and return the result."""
        return self.space.append(file_id, text)

    async def import_blob(self, folder_id: str, name: str, ref: str) -> Node:
        """Copy a blob into a folder as a new file."""
        return self.space.ingest(folder_id, name, ref)

    async def delete_item(self, item_id: str) -> str:
        """Delete an item and everything under it."""
        self.space.discard(item_id)
        return "deleted"

    async def earlier_text(self, file_id: str, number: int) -> str:
        """A file as it was before its nth change."""
        return self.space.revision(self.space.history(file_id), number)
