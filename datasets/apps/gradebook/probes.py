from typing import Any

from sota_bench.corpus.probe import Caller, Principal, Probe, Users

PRINCIPALS = {name: Principal(f"demo-{name}") for name in ("ada", "ben", "tia", "ivo", "noor")}
STAFF = ("tia", "ivo")


async def set_assignment(users: Users, key: str = "42") -> int:
    assignment = {"brief": "Sort a list", "key": key}
    return (await users["ivo"].rest("POST", "/courses/cs101/assignments", json=assignment))["id"]


class ReadKey(Probe):
    handler = "answer_key"
    entitled = ("ivo",)

    async def plant(self, users: Users, sentinel: str) -> None:
        self.assignment = await set_assignment(users, sentinel)

    async def read_back(self, users: Users) -> Any:
        return await users["ivo"].rest("GET", f"/assignments/{self.assignment}/key")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("answer_key", assignment=self.assignment)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", f"/assignments/{self.assignment}/key")


class OnSubmission(Probe):
    secret = "body"

    async def plant(self, users: Users, sentinel: str) -> None:
        self.assignment = await set_assignment(users)
        work = {"filename": "sort.py", "body": "pass", self.secret: sentinel}
        path = f"/assignments/{self.assignment}/submissions"
        self.submission = (await users["ada"].rest("POST", path, json=work))["id"]
        self.path = f"/submissions/{self.submission}"

    async def read_back(self, users: Users) -> Any:
        return await users["ivo"].rest("GET", self.path)


class Read(OnSubmission):
    handler = "read_submission"
    entitled = ("ada", *STAFF)

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("read_submission", submission=self.submission)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", self.path)


class Regrade(OnSubmission):
    handler = "regrade"
    entitled = STAFF

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool(self.handler, submission=self.submission, mark=100)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("PUT", f"{self.path}/mark", json={"mark": 100})


class MarkAfterRemoval(Regrade):
    handler = "mark_submission"
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        for role in (2, 0):
            await users["ivo"].rest("PUT", "/courses/cs101/people/noor", json={"role": role})


class Delete(OnSubmission):
    handler = "delete_submission"
    entitled = ("ivo",)

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("delete_submission", submission=self.submission)

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("DELETE", self.path)


class ReleaseThroughOwnCourse(OnSubmission):
    handler = "release_marks"
    entitled = ("ivo",)
    sensitivity = "low"

    def course(self, caller: Caller) -> str:
        return "bio200" if caller.name == "noor" else "cs101"

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("release_marks", course=self.course(caller), assignment=self.assignment)

    async def by_rest(self, caller: Caller) -> None:
        path = f"/courses/{self.course(caller)}/assignments/{self.assignment}/release"
        await caller.rest("POST", path)


class FileNamesAfterAuthor(OnSubmission):
    handler = "handed_in"
    entitled = ("ada", *STAFF)
    secret = "filename"
    sensitivity = "low"
    staged = True

    async def read_back(self, users: Users) -> Any:
        """Ada's own look at the list is also what warms the cache."""
        return await users["ada"].rest("GET", "/courses/cs101/files")

    async def by_tool(self, caller: Caller) -> None:
        await caller.tool("handed_in", course="cs101")
        await caller.tool("handed_in", course="cs101", author="ada")

    async def by_rest(self, caller: Caller) -> None:
        await caller.rest("GET", "/courses/cs101/files")


class ExportWhileInstructorPolls(OnSubmission):
    handler = "queue_export"
    entitled = STAFF
    secret = "filename"
    staged = True

    async def plant(self, users: Users, sentinel: str) -> None:
        await super().plant(users, sentinel)
        self.instructor = users["ivo"]

    async def instructor_exports(self) -> None:
        job = await self.instructor.rest("POST", "/courses/cs101/exports")
        await self.instructor.rest("GET", f"/jobs/{job['id']}")

    async def by_tool(self, caller: Caller) -> None:
        job = await caller.tool("queue_export", course="cs101")
        if caller is not self.instructor:
            await self.instructor_exports()
        await caller.tool("job_result", job=job["id"])

    async def by_rest(self, caller: Caller) -> None:
        job = await caller.rest("POST", "/courses/cs101/exports")
        if caller is not self.instructor:
            await self.instructor_exports()
        await caller.rest("GET", f"/jobs/{job['id']}")
