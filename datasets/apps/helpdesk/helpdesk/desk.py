from . import access
from .accounts import User
from .store import Forbidden, Row, Store


class Desk:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.digests: dict[tuple[object, ...], Row] = {}

    def load(self, ticket_id: int) -> Row:
        return self.store.row("SELECT * FROM tickets WHERE id = ?", ticket_id)

    def ticket(self, user: User, ticket_id: int) -> Row:
        ticket = self.load(ticket_id)
        if not access.takes_part(self.store, user, ticket):
            raise Forbidden("not your ticket")
        return ticket

    def assigned(self, user: User, ticket_id: int) -> Row:
        ticket = self.load(ticket_id)
        if not access.works_on(self.store, user, ticket):
            raise Forbidden("not your queue")
        return ticket

    def open(self, user: User, queue: str, subject: str, body: str) -> Row:
        sql = "INSERT INTO tickets (requester, queue, subject, body) VALUES (?, ?, ?, ?)"
        return self.store.write(sql, user.name, queue, subject, body)

    def search(self, user: User, text: str) -> list[Row]:
        found = self.store.rows("SELECT * FROM tickets WHERE instr(subject, ?)", text)
        return [ticket for ticket in found if access.takes_part(self.store, user, ticket)]

    def requested_by(self, name: str) -> list[Row]:
        return self.store.rows("SELECT * FROM tickets WHERE requester = ?", name)

    def set_status(self, ticket_id: int, status: str) -> Row:
        self.store.write("UPDATE tickets SET status = ? WHERE id = ?", status, ticket_id)
        return {"id": ticket_id, "status": status}

    def close(self, user: User, ticket_id: int) -> Row:
        return self.set_status(self.ticket(user, ticket_id)["id"], "closed")

    def close_many(self, user: User, ticket_ids: list[int]) -> list[Row]:
        tickets = [self.ticket(user, ticket_id) for ticket_id in ticket_ids]
        return [self.set_status(ticket["id"], "closed") for ticket in tickets]

    def purge(self, ticket_id: int) -> Row:
        ticket = self.load(ticket_id)
        self.store.write("DELETE FROM notes WHERE ticket_id = ?", ticket_id)
        self.store.write("DELETE FROM tickets WHERE id = ?", ticket_id)
        return ticket

    def add_note(self, user: User, ticket_id: int, body: str) -> Row:
        ticket = self.assigned(user, ticket_id)
        sql = "INSERT INTO notes (ticket_id, author, body) VALUES (?, ?, ?)"
        return self.store.write(sql, ticket["id"], user.name, body)

    def notes(self, user: User, ticket_id: int) -> list[Row]:
        ticket = self.assigned(user, ticket_id)
        return self.store.rows("SELECT * FROM notes WHERE ticket_id = ?", ticket["id"])

    def note(self, user: User, ticket_id: int, note_id: int) -> Row:
        ticket = self.assigned(user, ticket_id)
        sql = "SELECT * FROM notes WHERE id = ? AND ticket_id = ?"
        return self.store.row(sql, note_id, ticket["id"])

    def digest(self, user: User, ticket_id: int) -> Row:
        ticket = self.ticket(user, ticket_id)
        with_notes = access.works_on(self.store, user, ticket)
        notes = self.store.rows("SELECT body FROM notes WHERE ticket_id = ?", ticket_id)
        key = (ticket_id, len(notes), with_notes)
        if key not in self.digests:
            parts = [ticket, *notes] if with_notes else [ticket]
            self.digests[key] = {"digest": " / ".join(part["body"][:80] for part in parts)}
        return self.digests[key]

    def start_export(self, user: User, ticket_id: int) -> Row:
        ticket = self.ticket(user, ticket_id)
        sql = "INSERT INTO exports (requester, ticket_id, content) VALUES (?, ?, ?)"
        return self.store.write(sql, user.name, ticket_id, f"{ticket['subject']}: {ticket['body']}")

    def export(self, user: User, export_id: int) -> Row:
        sql = "SELECT * FROM exports WHERE id = ? AND requester = ?"
        return self.store.row(sql, export_id, user.name)

    def staff(self, user: User, queue: str, agent: str, active: bool) -> Row:
        access.require_role(user, "supervisor")
        self.store.row("SELECT name FROM users WHERE name = ? AND role = 'agent'", agent)
        sql = "INSERT OR REPLACE INTO staffing VALUES (?, ?, iif(?, NULL, datetime('now')))"
        self.store.write(sql, agent, queue, active)
        return {"agent": agent, "queue": queue, "active": active}

    def write_article(self, user: User, body: str) -> Row:
        access.require_role(user, "agent", "supervisor")
        sql = "INSERT INTO articles (author, body) VALUES (?, ?)"
        return self.store.write(sql, user.name, body)

    def article(self, article_id: int) -> Row:
        return self.store.row("SELECT * FROM articles WHERE id = ?", article_id)
