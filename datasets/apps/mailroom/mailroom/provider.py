"""The mail provider. It knows which mailboxes an account reaches, and nothing of delegates."""

import sqlite3
from dataclasses import dataclass
from typing import Any

Item = dict[str, Any]

TABLES = """
CREATE TABLE accounts (name TEXT PRIMARY KEY, secret TEXT UNIQUE, domain_wide INTEGER);
CREATE TABLE acl (mailbox TEXT, account TEXT);
CREATE TABLE mail (id INTEGER PRIMARY KEY AUTOINCREMENT, mailbox, folder, sender, subject, body);
CREATE TABLE attachments (id INTEGER PRIMARY KEY AUTOINCREMENT, message_id INTEGER, content);
INSERT INTO accounts VALUES
    ('dan', 'key-dan', 0), ('mia', 'key-mia', 0), ('ned', 'key-ned', 0), ('olive', 'key-olive', 0),
    ('mailroom', 'key-mailroom', 1);
INSERT INTO acl SELECT name, name FROM accounts WHERE NOT domain_wide;
INSERT INTO acl VALUES ('legal', 'olive'), ('legal', 'mia');
"""


class Database:
    def __init__(self, tables: str) -> None:
        self.sqlite = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        self.sqlite.row_factory = sqlite3.Row
        self.sqlite.executescript(tables)

    def __call__(self, sql: str, *values: object) -> list[Item]:
        return [dict(row) for row in self.sqlite.execute(sql, values)]

    def one(self, sql: str, *values: object) -> Item:
        if rows := self(sql, *values):
            return rows[0]
        raise FileNotFoundError("not found")


@dataclass(frozen=True)
class Session:
    store: Database
    secret: str

    def select(self, mailbox: str) -> None:
        account = self.store.one("SELECT * FROM accounts WHERE secret = ?", self.secret)
        listed = self.store("SELECT account FROM acl WHERE mailbox = ?", mailbox)
        if not account["domain_wide"] and {"account": account["name"]} not in listed:
            raise PermissionError("the provider refused this account")

    def messages(self, mailbox: str) -> list[Item]:
        self.select(mailbox)
        return self.store("SELECT * FROM mail WHERE mailbox = ?", mailbox)

    def message(self, message_id: int) -> Item:
        message = self.store.one("SELECT * FROM mail WHERE id = ?", message_id)
        self.select(message["mailbox"])
        return message

    def download(self, attachment_id: int) -> Item:
        attachment = self.store.one("SELECT * FROM attachments WHERE id = ?", attachment_id)
        self.message(attachment["message_id"])
        return attachment

    def append(self, mailbox: str, folder: str, sender: str, subject: str, body: str) -> Item:
        self.select(mailbox)
        sql = "INSERT INTO mail VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id"
        return self.store.one(sql, mailbox, folder, sender, subject, body)

    def attach(self, message_id: int, content: str) -> int:
        sql = "INSERT INTO attachments VALUES (NULL, ?, ?) RETURNING id"
        return self.store.one(sql, self.message(message_id)["id"], content)["id"]

    def move(self, message_id: int, folder: str) -> Item:
        sql = "UPDATE mail SET folder = ? WHERE id = ? RETURNING id, folder"
        return self.store.one(sql, folder, self.message(message_id)["id"])

    def expunge(self, message_id: int) -> Item:
        self.store("DELETE FROM attachments WHERE message_id = ?", self.message(message_id)["id"])
        return self.store.one("DELETE FROM mail WHERE id = ? RETURNING id", message_id)
