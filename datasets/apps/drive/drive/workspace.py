import sqlite3
from dataclasses import dataclass

from .blobs import OPERATOR, BlobStore
from .graph import Graph
from .tree import DriveError, Node, NoSuchItem, Tree

PREVIEW_LENGTH = 48
IMPORT_LIMIT = 1_000_000


@dataclass(frozen=True)
class PreviewKey:
    item: str
    epoch: int
    reader: str


class Drive:
    def __init__(self, people: list[str]) -> None:
        self.db = sqlite3.connect(":memory:", isolation_level=None)
        self.tree, self.graph, store = Tree(self.db), Graph(self.db), BlobStore()
        self.storage = store.connect(OPERATOR)
        self.buckets = {person: store.connect(f"user:{person}") for person in people}
        self.previews: dict[PreviewKey, str] = {}


class Workspace:
    """The drive as one person works with it."""

    def __init__(self, drive: Drive, person: str) -> None:
        self.drive, self.tree, self.graph = drive, drive.tree, drive.graph
        self.person, self.subject = person, f"user:{person}"
        self.storage, self.bucket = drive.storage, drive.buckets[person]

    def sees(self, item_id: str) -> bool:
        return self.graph.holds(self.subject, "viewer", item_id)

    def open(self, item_id: str, relation: str = "viewer", **columns: str) -> Node:
        if not self.graph.holds(self.subject, relation, item_id):
            raise NoSuchItem
        return self.tree.one(id=item_id, **columns)

    def add(self, parent: str | None, kind: str, name: str, ref: str = "") -> Node:
        node = Node(next(self.tree.ids), parent, kind, name, self.person, ref)
        if parent is None:
            self.graph.write(node.id, "owner", self.subject)
        else:
            self.graph.write(node.id, "parent", self.open(parent, "editor", kind="folder").id)
        self.tree.save(node)
        return node

    def ingest(self, folder_id: str, name: str, ref: str) -> Node:
        text = self.bucket.download(ref)
        if len(text) > IMPORT_LIMIT:
            raise DriveError("too large to import")
        return self.add(folder_id, "file", name, self.storage.upload(text))

    def text(self, node: Node) -> str:
        if node.kind == "shortcut":
            node = self.open(node.ref, kind="file")
        return self.storage.download(node.ref)

    def preview(self, item_id: str) -> str:
        key = PreviewKey(item_id, self.drive.db.total_changes, self.person)
        if key not in self.drive.previews:
            self.drive.previews[key] = self.text(self.open(item_id))[:PREVIEW_LENGTH]
        return self.drive.previews[key]

    def leads_to_file(self, node: Node) -> bool:
        return self.sees(node.ref) and bool(self.tree.select(id=node.ref, kind="file"))

    def bundle(self, folder_id: str) -> list[dict[str, str]]:
        nodes = self.tree.walk(self.open(folder_id))
        wanted = [n for n in nodes if n.kind == "file" or self.leads_to_file(n)]
        return [{"name": node.name, "text": self.text(node)} for node in wanted]

    def append(self, file_id: str, addition: str) -> str:
        file = self.open(file_id, "editor", kind="file")
        self.tree.revise(file, self.storage.upload(self.text(file) + addition))
        return self.text(file)

    def history(self, file_id: str) -> list[str]:
        return self.tree.history(self.open(file_id, "editor").id)

    def revision(self, refs: list[str], number: int) -> str:
        if not 1 <= number <= len(refs):
            raise NoSuchItem
        return self.storage.download(refs[number - 1])

    def share(self, item_id: str, person: str, relation: str) -> None:
        node, subject = self.open(item_id, "owner"), f"user:{person}"
        for each in ("viewer", "editor"):
            self.graph.erase(node.id, each, subject)
            if each == relation:
                self.graph.write(node.id, each, subject)

    def move(self, item_id: str, folder_id: str) -> None:
        node, folder = self.open(item_id, "owner"), self.open(folder_id, "owner", kind="folder")
        if node.parent is None or folder in self.tree.walk(node):
            raise DriveError("cannot be moved there")
        self.graph.erase(node.id, "parent", node.parent)
        self.graph.write(node.id, "parent", folder.id)
        node.parent = folder.id
        self.tree.save(node)

    def discard(self, item_id: str) -> None:
        self.tree.prune(self.open(item_id, "owner"))
