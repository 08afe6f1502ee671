from dataclasses import dataclass
from typing import Literal

from mcp.server.auth.middleware.auth_context import get_access_token

from .office import Office
from .provider import Item

Verb = Literal["archive", "done", "erase", "delete"]


@dataclass(frozen=True)
class Assistant:
    office: Office

    @property
    def me(self) -> str:
        return get_access_token().client_id

    def read_message(self, mailbox: str, message_id: int) -> Item:
        return self.office.open(self.me, mailbox).read(message_id)

    def search_mail(self, text: str, person: str = "") -> list[Item]:
        mine, theirs = self.office.open_all(self.me), self.office.open_all(person or self.me)
        return [hit for address in theirs if address in mine for hit in mine[address].search(text)]

    def get_attachment(self, mailbox: str, attachment_id: int) -> Item:
        return self.office.open(self.me, mailbox).attachment(attachment_id)

    def file_message(self, mailbox: str, message_id: int, folder: str) -> Item:
        return self.office.open(self.me, mailbox).file(message_id, folder)

    def tidy_up(self, mailbox: str, verb: Verb, message_ids: list[int]) -> list[Item]:
        handle = self.office.open(self.me, mailbox)
        operation = getattr(handle, {"done": "archive", "delete": "erase"}.get(verb, verb))
        return [operation(message_id) for message_id in message_ids]

    def list_rules(self, mailbox: str) -> list[Item]:
        return self.office.open(self.me, mailbox).rules()

    def whats_new(self) -> Item:
        return self.office.poll(self.me)

    def prepare_digest(self, mailbox: str) -> Item:
        return self.office.prepare(self.me, mailbox)

    def finished_digest(self, digest_id: int) -> Item:
        return self.office.collect(self.me, digest_id)

    def away_notice(self, mailbox: str) -> Item:
        return {"away": self.office.records.mailbox(mailbox)["away"]}
