from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .provider import Item, Session
from .records import Records

READER = ("read", "search", "subjects", "attachment")
ORGANIZER = (*READER, "file", "archive")
OWNER = (*ORGANIZER, "erase", "rules", "add_rule", "appoint", "set_away")
LEVELS = {"none": (), "reader": READER, "organizer": ORGANIZER}


@dataclass(frozen=True)
class Mailbox:
    address: str
    session: Session
    records: Records

    def read(self, message_id: int) -> Item:
        message = self.session.message(message_id)
        if message["mailbox"] != self.address:
            raise FileNotFoundError("not found")
        return message

    def search(self, text: str) -> list[Item]:
        return [each for each in self.session.messages(self.address) if text in each["subject"]]

    def subjects(self) -> list[str]:
        return [each["subject"] for each in self.search("") if each["folder"] == "inbox"]

    def attachment(self, attachment_id: int) -> Item:
        attachment = self.session.download(attachment_id)
        self.read(attachment["message_id"])
        return attachment

    def file(self, message_id: int, folder: str) -> Item:
        return self.session.move(self.read(message_id)["id"], folder)

    def archive(self, message_id: int) -> Item:
        return self.file(message_id, "archive")

    def erase(self, message_id: int) -> Item:
        return self.session.expunge(self.read(message_id)["id"])

    def rules(self) -> list[Item]:
        return self.records.rules(self.address)

    def add_rule(self, phrase: str, folder: str) -> None:
        self.records.db("INSERT INTO rules VALUES (NULL, ?, ?, ?)", self.address, phrase, folder)

    def appoint(self, person: str, level: str) -> None:
        if level not in LEVELS:
            raise FileNotFoundError(f"no level called {level}")
        self.records.set_level(self.address, person, level)

    def set_away(self, text: str) -> None:
        self.records.db("UPDATE mailboxes SET away = ? WHERE address = ?", text, self.address)


class Handle:
    """Some of one mailbox's operations. Whoever holds the handle may call them."""

    def __init__(self, mailbox: Mailbox, names: Iterable[str]) -> None:
        self.address = mailbox.address
        self.operations = {name: getattr(mailbox, name) for name in names}

    def __getattr__(self, name: str) -> Callable[..., object]:
        if name not in self.operations:
            raise PermissionError(f"{name} is not offered on {self.address}")
        return self.operations[name]
