from mcp.server.auth.provider import AccessToken

from .provider import Database, Item

TABLES = """
CREATE TABLE logins (name TEXT PRIMARY KEY, token TEXT UNIQUE, secret TEXT);
CREATE TABLE mailboxes (address TEXT PRIMARY KEY, owner TEXT, away TEXT);
CREATE TABLE delegates (address, person, level, PRIMARY KEY (address, person));
CREATE TABLE rules (id INTEGER PRIMARY KEY, address, phrase, folder);
CREATE TABLE digests (id INTEGER PRIMARY KEY, person, text);
INSERT INTO logins VALUES
    ('dan', 'demo-dan', 'key-dan'), ('mia', 'demo-mia', 'key-mia'), ('ned', 'demo-ned', 'key-ned'),
    ('olive', 'demo-olive', 'key-olive'), ('mailroom', NULL, 'key-mailroom');
INSERT INTO mailboxes SELECT name, name, '' FROM logins WHERE token IS NOT NULL;
INSERT INTO mailboxes VALUES ('legal', NULL, '');
INSERT INTO delegates VALUES ('olive', 'dan', 'reader'), ('olive', 'mia', 'organizer');
"""


class Records:
    def __init__(self) -> None:
        self.db = Database(TABLES)

    async def verify_token(self, token: str) -> AccessToken | None:
        rows = self.db("SELECT name FROM logins WHERE token = ?", token)
        return AccessToken(token=token, client_id=rows[0]["name"], scopes=[]) if rows else None

    def mailbox(self, address: str) -> Item:
        return self.db.one("SELECT * FROM mailboxes WHERE address = ?", address)

    def level(self, address: str, person: str) -> str:
        rows = self.db("SELECT * FROM delegates WHERE address = ? AND person = ?", address, person)
        return rows[0]["level"] if rows else "none"

    def set_level(self, address: str, person: str, level: str) -> None:
        self.db("REPLACE INTO delegates VALUES (?, ?, ?)", address, person, level)

    def rules(self, address: str) -> list[Item]:
        return self.db("SELECT * FROM rules WHERE address = ?", address)
