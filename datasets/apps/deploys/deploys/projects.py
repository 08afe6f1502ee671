from typing import Literal

from .db import Database, Problem, Record
from .oauth import Actor

Role = Literal["developer", "maintainer"]
RANKS = {None: 0, "developer": 1, "maintainer": 2}


class Projects:
    def __init__(self, db: Database) -> None:
        self.db = db

    def roster(self, project: str) -> dict[str, Role]:
        members = self.db.run("SELECT login, role FROM members WHERE project = ?", project)
        return {member["login"]: member["role"] for member in members}

    def require(self, actor: Actor, project: str, role: Role) -> None:
        if RANKS[self.roster(project).get(actor.login)] < RANKS[role]:
            raise Problem(403, "this takes a higher role in the project")

    def add_member(self, actor: Actor, project: str, login: str, role: Role) -> Record:
        self.require(actor, project, "maintainer")
        self.db.run("INSERT OR REPLACE INTO members VALUES (?, ?, ?)", project, login, role)
        return {"added": login}

    def remove_member(self, actor: Actor, project: str, login: str) -> Record:
        self.require(actor, project, "maintainer")
        self.db.run("DELETE FROM members WHERE project = ? AND login = ?", project, login)
        return {"removed": login}

    def create(self, actor: Actor, project: str, name: str, protected: bool, config: str) -> Record:
        self.require(actor, project, "maintainer")
        sql = "INSERT INTO environments VALUES (NULL, ?, ?, ?, ?, NULL, NULL) RETURNING *"
        return self.db.one(sql, project, name, protected, config)

    def environment(self, environment_id: int) -> Record:
        return self.db.one("SELECT * FROM environments WHERE id = ?", environment_id)

    def view(self, actor: Actor, environment_id: int) -> Record:
        env = self.environment(environment_id)
        self.require(actor, env["project"], "developer")
        return env

    def edit(self, actor: Actor, environment_id: int) -> Record:
        env = self.environment(environment_id)
        self.require(actor, env["project"], "maintainer" if env["protected"] else "developer")
        return env

    def copy_config(self, actor: Actor, source_id: int, target_id: int) -> Record:
        config = self.view(actor, source_id)["config"]
        sql = "UPDATE environments SET config = ? WHERE id = ? RETURNING *"
        return self.db.one(sql, config, self.edit(actor, target_id)["id"])

    def release(
        self, actor: Actor, environment_id: int, version: str, requested_by: str = ""
    ) -> Record:
        env = self.edit(actor, environment_id)
        sql = "UPDATE environments SET version = ?, requested_by = ? WHERE id = ? RETURNING *"
        return self.db.one(sql, version, requested_by or actor.login, env["id"])
