from sqlite3 import Connection

LADDER = ("viewer", "editor", "owner")

RELATIONS = """
WITH RECURSIVE lineage(item) AS (
    VALUES (:item)
    UNION SELECT subject FROM tuples JOIN lineage ON object = item WHERE relation = 'parent'
)
SELECT relation FROM tuples JOIN lineage ON object = item WHERE subject = :subject
"""


class Graph:
    """Relationship tuples: (n7, viewer, user:vera), or (n7, parent, n3) for an item in a folder."""

    def __init__(self, db: Connection) -> None:
        self.db = db
        db.execute("CREATE TABLE tuples (object, relation, subject)")

    def write(self, *fact: str) -> None:
        self.db.execute("INSERT INTO tuples VALUES (?, ?, ?)", fact)

    def erase(self, *fact: str | None) -> None:
        self.db.execute("DELETE FROM tuples WHERE (object, relation, subject) = (?, ?, ?)", fact)

    def holds(self, subject: str, relation: str, item: str) -> bool:
        held = {row[0] for row in self.db.execute(RELATIONS, {"item": item, "subject": subject})}
        return not held.isdisjoint(LADDER[LADDER.index(relation) :])
