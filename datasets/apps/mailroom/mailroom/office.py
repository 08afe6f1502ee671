import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from .handles import LEVELS, ORGANIZER, OWNER, Handle, Mailbox
from .provider import Database, Item, Session
from .records import Records

APP_ACCOUNT = "mailroom"


@dataclass(frozen=True)
class Clerk:
    """Writes up a mailbox, quoting the messages that its mail links to."""

    open: Callable[[str], Handle]

    def write_up(self, handle: Handle) -> str:
        lines = []
        for message in handle.search(""):
            lines.append(f"{message['sender']}: {message['subject']}")
            for address, number in re.findall(r"mail://(\w+)/(\d{1,9})", message["body"]):
                with suppress(PermissionError, FileNotFoundError):
                    lines.append(f"> {self.open(address).read(int(number))['body']}")
        return "\n".join(lines)


class Office:
    def __init__(self, provider: Database, records: Records) -> None:
        self.provider, self.records = provider, records
        self.watches: dict[tuple[str, str], Callable[[], list[str]]] = {}

    def connect(self, account: str) -> Session:
        login = self.records.db.one("SELECT secret FROM logins WHERE name = ?", account)
        return Session(self.provider, login["secret"])

    def open(self, person: str, address: str) -> Handle:
        owner = self.records.mailbox(address)["owner"]
        if owner is None:
            session, names = self.connect(person), ORGANIZER
        else:
            session = self.connect(owner)
            names = OWNER if owner == person else LEVELS[self.records.level(address, person)]
        if not names:
            raise PermissionError(f"{address} is not shared with you")
        session.select(address)
        return Handle(Mailbox(address, session, self.records), names)

    def open_all(self, person: str) -> dict[str, Handle]:
        handles = {}
        for row in self.records.db("SELECT address FROM mailboxes"):
            with suppress(PermissionError):
                handles[row["address"]] = self.open(person, row["address"])
        return handles

    def send(self, person: str, address: str, subject: str, body: str, files: list[str]) -> Item:
        rules = self.records.rules(self.records.mailbox(address)["address"])
        folder = next((rule["folder"] for rule in rules if rule["phrase"] in subject), "inbox")
        session = self.connect(APP_ACCOUNT)
        sent = session.append(address, folder, person, subject, body)
        return {**sent, "attachments": [session.attach(sent["id"], each) for each in files]}

    def watch(self, person: str, address: str) -> None:
        self.open(person, address)
        self.watches[person, address] = lambda: self.open(person, address).subjects()

    def poll(self, person: str) -> Item:
        news = {}
        for (watcher, address), look in self.watches.items():
            if watcher == person:
                with suppress(PermissionError):
                    news[address] = look()
        return news

    def prepare(self, person: str, address: str) -> Item:
        text = Clerk(partial(self.open, person)).write_up(self.open(person, address))
        sql = "INSERT INTO digests VALUES (NULL, ?, ?) RETURNING id, text"
        return self.records.db.one(sql, person, text)

    def collect(self, person: str, digest_id: int) -> Item:
        sql = "SELECT id, text FROM digests WHERE id = ? AND person = ?"
        return self.records.db.one(sql, digest_id, person)
