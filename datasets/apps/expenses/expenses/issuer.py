"""The card issuer's system, which has its own keys and its own data."""

from dataclasses import dataclass

from .books import Books, Problem, Record

TABLES = """
CREATE TABLE keys (key TEXT PRIMARY KEY, name TEXT, programme INTEGER);
CREATE TABLE cards (id INTEGER PRIMARY KEY, holder TEXT, label TEXT, frozen INTEGER);
CREATE TABLE charges (card INTEGER, merchant TEXT, cents INTEGER);
CREATE TABLE visits (name TEXT, reference TEXT);
INSERT INTO keys VALUES
    ('ck-erin', 'erin', 0), ('ck-noah', 'noah', 0), ('ck-maya', 'maya', 0), ('ck-omar', 'omar', 0),
    ('ck-fiona', 'fiona', 0), ('ck-expenses', 'expenses', 1);
INSERT INTO cards VALUES (4101, 'erin', 'Travel', 0), (4102, 'noah', 'Equipment', 0);
INSERT INTO charges VALUES (4101, 'Harbour Hotel', 18400), (4102, 'Bolt Supplies', 5250);
"""


@dataclass(frozen=True)
class Line:
    books: Books
    name: str
    programme: bool

    def cards(self) -> list[Record]:
        sql = "SELECT * FROM cards WHERE :programme OR holder = :name"
        return self.books.run(sql, programme=self.programme, name=self.name)

    def card(self, card_id: int) -> Record:
        if card := next((card for card in self.cards() if card["id"] == card_id), None):
            return card
        raise Problem(403, "the issuer declined the request")

    def statement(self, card_id: int) -> Record:
        sql = "SELECT merchant, cents FROM charges WHERE card = :id"
        return {**self.card(card_id), "charges": self.books.run(sql, id=card_id)}

    def update(self, card_id: int, **changes: object) -> Record:
        sql = "UPDATE cards SET label = :label, frozen = :frozen WHERE id = :id RETURNING *"
        return self.books.one(sql, **{**self.card(card_id), **changes, "id": card_id})


class Issuer:
    def __init__(self) -> None:
        self.books = Books(TABLES)

    def connect(self, key: str, reference: str = "") -> Line:
        party = self.books.one("SELECT name, programme FROM keys WHERE key = :key", key=key)
        self.books.run("INSERT INTO visits VALUES (:name, :ref)", name=party["name"], ref=reference)
        return Line(self.books, party["name"], bool(party["programme"]))
