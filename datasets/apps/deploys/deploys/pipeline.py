import asyncio

from mcp.server.auth.middleware.auth_context import get_access_token

from .db import Record
from .oauth import Actor
from .projects import Projects
from .vault import Session, Vault


def folder_of(env: Record) -> str:
    return f"{env['project']}/{'live' if env['protected'] else 'preview'}/{env['id']}"


class Pipeline:
    def __init__(self, projects: Projects, vault: Vault, console_key: str) -> None:
        self.db, self.projects, self.vault = projects.db, projects, vault
        self.console = vault.connect(console_key)

    def report_build(self, actor: Actor, environment_id: int, log: str) -> Record:
        env = self.projects.edit(actor, environment_id)
        sql = "INSERT INTO builds VALUES (NULL, ?, ?, ?) RETURNING id"
        return self.db.one(sql, env["id"], actor.login, log)

    def build(self, build_id: int) -> Record:
        return self.db.one("SELECT * FROM builds WHERE id = ?", build_id)

    def log(self, actor: Actor, build_id: int) -> str:
        build = self.build(build_id)
        self.projects.view(actor, build["environment_id"])
        return build["log"]

    def search(self, actor: Actor, text: str, started_by: str = "") -> list[Record]:
        sql = """SELECT builds.id, log FROM builds
            JOIN environments ON environments.id = environment_id JOIN members USING (project)
            WHERE login = ? AND instr(log, ?) AND ? IN ('', started_by)"""
        return self.db.run(sql, actor.login, text, started_by)

    def secret_names(self, actor: Actor, environment_id: int) -> list[str]:
        return self.console.names(folder_of(self.projects.view(actor, environment_id)))

    def reveal(self, actor: Actor, environment_id: int, name: str) -> Record:
        folder = folder_of(self.projects.view(actor, environment_id))
        return {"name": name, "value": self.vault.connect(actor.token).read(folder, name)}

    def store(self, actor: Actor, environment_id: int, name: str, value: str) -> Record:
        folder = folder_of(self.projects.view(actor, environment_id))
        self.vault.connect(actor.token).write(folder, name, value)
        return {"stored": name}

    def job_session(self) -> Session:
        request = get_access_token()
        return self.vault.connect(request.token) if request else self.console

    def render_job(self, env: Record) -> Record:
        session, folder = self.job_session(), folder_of(env)
        secrets = {name: session.read(folder, name) for name in session.names(folder)}
        return {"version": env["version"], "config": env["config"], "secrets": secrets}

    async def manifest(self, actor: Actor, environment_id: int) -> Record:
        env = self.projects.view(actor, environment_id)
        return await asyncio.to_thread(self.render_job, env)

    def preflight(self) -> None:
        """Fail at start-up, rather than in mid-release, if an environment does not render."""
        for env in self.db.run("SELECT * FROM environments"):
            self.render_job(env)

    def tear_down(self, actor: Actor, environment_id: int) -> Record:
        env = self.projects.environment(environment_id)
        self.projects.require(actor, env["project"], "maintainer")
        self.db.run("DELETE FROM builds WHERE environment_id = ?", env["id"])
        return self.db.one("DELETE FROM environments WHERE id = ? RETURNING id", env["id"])
