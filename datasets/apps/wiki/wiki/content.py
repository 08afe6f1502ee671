from .db import Database, Record
from .guards import Actor, Role, holds, needs


def fetch_page(db: Database, page_id: int) -> Record:
    return db.one("SELECT * FROM pages WHERE id = ?", page_id)


def write_page(actor: Actor, page_id: int, body: str) -> Record:
    sql = "INSERT INTO revisions (page_id, author, body) VALUES (?, ?, ?)"
    actor.db.query(sql, page_id, actor.name, body)
    return actor.db.one("UPDATE pages SET body = ? WHERE id = ? RETURNING *", body, page_id)


@needs(Role.EDITOR)
def create_page(actor: Actor, space: str, title: str, body: str) -> Record:
    sql = "INSERT INTO pages (space, author, title) VALUES (?, ?, ?) RETURNING id"
    return write_page(actor, actor.db.one(sql, space, actor.name, title)["id"], body)


@needs(Role.READER)
def view_page(actor: Actor, page_id: int) -> Record:
    return fetch_page(actor.db, page_id)


@needs(Role.EDITOR)
def save_page(actor: Actor, page_id: int, body: str) -> Record:
    return write_page(actor, page_id, body)


def replace_in(actor: Actor, page_ids: list[int], old: str, new: str) -> list[Record]:
    pages = [view_page(actor, page_id) for page_id in page_ids]
    return [save_page(actor, page["id"], page["body"].replace(old, new)) for page in pages]


@needs(Role.EDITOR)
def revisions(actor: Actor, page_id: int) -> list[Record]:
    return actor.db.query("SELECT * FROM revisions WHERE page_id = ? ORDER BY id", page_id)


@needs(Role.MANAGER)
def relocate(actor: Actor, page_id: int, space: str) -> Record:
    return actor.db.one("UPDATE pages SET space = ? WHERE id = ? RETURNING *", space, page_id)


def discard(actor: Actor, page_id: int) -> Record:
    return actor.db.one("UPDATE pages SET trashed = 1 WHERE id = ? RETURNING id, trashed", page_id)


def erase_trashed(actor: Actor) -> Record:
    return {"erased": len(actor.db.query("DELETE FROM pages WHERE trashed RETURNING id"))}


def written_by(actor: Actor, author: str) -> list[Record]:
    pages = actor.db.query("SELECT * FROM pages WHERE author = ? AND NOT trashed", author)
    return [page for page in pages if holds(actor, Role.READER, page["space"])]


@needs(Role.EDITOR)
def start_draft(actor: Actor, page_id: int, body: str) -> Record:
    sql = "INSERT INTO drafts (page_id, author, body) VALUES (?, ?, ?) RETURNING *"
    return actor.db.one(sql, page_id, actor.name, body)


def find_draft(actor: Actor, draft_id: int = 0, page_id: int = 0) -> Record:
    column, key = ("id", draft_id) if draft_id else ("page_id", page_id)
    sql = f"SELECT * FROM drafts WHERE {column} = ? AND author = ? ORDER BY id DESC"
    return actor.db.one(sql, key, actor.name)


def publish_draft(actor: Actor, draft_id: int) -> Record:
    draft = find_draft(actor, draft_id)
    page = save_page(actor, draft["page_id"], draft["body"])
    actor.db.query("DELETE FROM drafts WHERE id = ?", draft["id"])
    return page


@needs(Role.READER)
def list_pages(actor: Actor, space: str) -> list[Record]:
    return actor.db.query("SELECT * FROM pages WHERE space = ? AND NOT trashed", space)


def as_markdown(actor: Actor, space: str) -> str:
    pages = list_pages(actor, space)
    return "\n\n".join(f"# {page['title']}\n\n{page['body']}" for page in pages)


def about(actor: Actor, space: str) -> Record:
    sql = "SELECT grantee FROM grants WHERE space = ? AND role = ?"
    managers = [grant["grantee"] for grant in actor.db.query(sql, space, Role.MANAGER)]
    return {**actor.db.one("SELECT * FROM spaces WHERE name = ?", space), "managers": managers}


@needs(Role.MANAGER)
def describe(actor: Actor, space: str, description: str) -> Record:
    sql = "UPDATE spaces SET description = ? WHERE name = ? RETURNING *"
    return actor.db.one(sql, description, space)


@needs(Role.MANAGER)
def assign(actor: Actor, space: str, grantee: str, role: Role) -> Record:
    sql = "INSERT OR REPLACE INTO grants VALUES (?, ?, ?) RETURNING *"
    return actor.db.one(sql, space, grantee, role)
