from .books import Record
from .issuer import Issuer
from .staff import Person


class Wallet:
    def __init__(self, issuer: Issuer, key: str) -> None:
        self.issuer = issuer
        self.key = key

    def statement(self, actor: Person, card_id: int) -> Record:
        return self.issuer.connect(actor.card_key).statement(card_id)

    def update(self, actor: Person, card_id: int, **changes: object) -> Record:
        return self.issuer.connect(actor.card_key).update(card_id, **changes)

    def programme_total(self, actor: Person) -> Record:
        line = self.issuer.connect(self.key, actor.login)
        statements = [line.statement(card["id"]) for card in line.cards()]
        return {"cents": sum(charge["cents"] for each in statements for charge in each["charges"])}
