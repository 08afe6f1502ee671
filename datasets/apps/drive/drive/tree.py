from collections.abc import Iterator
from dataclasses import astuple, dataclass
from itertools import count
from sqlite3 import Connection

from mcp.server.mcpserver.exceptions import ResourceNotFoundError


class DriveError(ResourceNotFoundError):
    """The SDK passes this message on to the client, from tools and resources alike."""

    status = 409


class NoSuchItem(DriveError):
    """What is missing and what is out of reach get the same answer."""

    status = 404

    def __init__(self) -> None:
        super().__init__("no such item")


@dataclass
class Node:
    id: str
    parent: str | None
    kind: str
    name: str
    author: str
    ref: str  # a file's blob, or a shortcut's target


class Tree:
    def __init__(self, db: Connection) -> None:
        self.db, self.ids = db, (f"n{number}" for number in count(1))
        db.execute("CREATE TABLE nodes (id PRIMARY KEY, parent, kind, name, author, ref)")
        db.execute("CREATE TABLE revisions (file, ref)")

    def save(self, node: Node) -> None:
        self.db.execute("REPLACE INTO nodes VALUES (?, ?, ?, ?, ?, ?)", astuple(node))

    def select(self, **columns: str) -> list[Node]:
        where = " AND ".join(f"{column} = :{column}" for column in columns)
        found = self.db.execute(f"SELECT * FROM nodes WHERE {where}", columns)
        return [Node(*row) for row in found]

    def one(self, **columns: str) -> Node:
        for node in self.select(**columns):
            return node
        raise NoSuchItem

    def walk(self, node: Node) -> Iterator[Node]:
        yield node
        for child in self.select(parent=node.id):
            yield from self.walk(child)

    def trail(self, folder_id: str, path: str) -> Iterator[str]:
        node = self.one(id=folder_id, kind="folder")
        yield node.id
        for name in path.split("/"):
            node = self.one(id=node.parent) if name == ".." else self.one(parent=node.id, name=name)
            yield node.id

    def prune(self, node: Node) -> None:
        self.db.executemany("DELETE FROM nodes WHERE id = ?", [(n.id,) for n in self.walk(node)])

    def revise(self, file: Node, ref: str) -> None:
        self.db.execute("INSERT INTO revisions VALUES (?, ?)", (file.id, file.ref))
        file.ref = ref
        self.save(file)

    def history(self, file_id: str) -> list[str]:
        sql = "SELECT ref FROM revisions WHERE file = ? ORDER BY rowid"
        return [ref for (ref,) in self.db.execute(sql, (file_id,))]
