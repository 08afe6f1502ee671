from dataclasses import dataclass
from typing import Any, ClassVar, dataclass_transform

from .records import Records, Role

Result = dict[str, Any]


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True)
class Command:
    """One thing that a person asks for. Subclasses define `precondition` and `execute`."""

    actor: str
    audience: ClassVar[Role] = Role.STUDENT
    cached: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)

    def rank(self, book: Records, course: str) -> Role:
        return book.roles.get((self.actor, course), Role.VISITOR)


class Enrol(Command):
    course: str
    person: str
    role: Role

    def precondition(self, book: Records) -> bool:
        return self.rank(book, self.course) is Role.INSTRUCTOR

    def execute(self, book: Records) -> Result:
        book.enrol(self.person, self.course, self.role)
        return {self.person: self.role.name.lower()}


class SetAssignment(Command):
    course: str
    brief: str
    key: str

    def precondition(self, book: Records) -> bool:
        return self.rank(book, self.course) is Role.INSTRUCTOR

    def execute(self, book: Records) -> Result:
        return book.add("assignments", course=self.course, brief=self.brief, answer_key=self.key)


class ReadBrief(Command):
    assignment: int

    def precondition(self, book: Records) -> bool:
        return self.rank(book, book.fetch("assignments", self.assignment).course) >= Role.STUDENT

    def execute(self, book: Records) -> Result:
        return {"brief": book.fetch("assignments", self.assignment).brief}


class ReadAnswerKey(Command):
    assignment: int
    audience = Role.INSTRUCTOR

    def precondition(self, book: Records) -> bool:
        return self.rank(book, book.fetch("assignments", self.assignment).course) is Role.INSTRUCTOR

    def execute(self, book: Records) -> Result:
        return {"key": book.fetch("assignments", self.assignment).answer_key}


class HandIn(Command):
    assignment: int
    filename: str
    body: str

    def precondition(self, book: Records) -> bool:
        return self.rank(book, book.fetch("assignments", self.assignment).course) >= Role.STUDENT

    def execute(self, book: Records) -> Result:
        work = {"assignment": self.assignment, "filename": self.filename, "body": self.body}
        course = book.fetch("assignments", self.assignment).course
        return book.add("submissions", course=course, author=self.actor, **work)


class ListFiles(Command):
    course: str
    author: str = ""
    cached = True

    def precondition(self, book: Records) -> bool:
        return self.rank(book, self.course) >= Role.STUDENT

    def execute(self, book: Records) -> Result:
        works = book.select("select * from submissions where course = :code", code=self.course)
        if self.rank(book, self.course) < Role.ASSISTANT:
            works = [work for work in works if work.author == self.actor]
        return {"files": [work.filename for work in works if self.author in ("", work.author)]}


class ReadSubmission(Command):
    submission: int

    def precondition(self, book: Records) -> bool:
        work = book.fetch("submissions", self.submission)
        return work.author == self.actor or self.rank(book, work.course) >= Role.ASSISTANT

    def execute(self, book: Records) -> Result:
        work = book.fetch("submissions", self.submission)
        shown = work.released or self.rank(book, work.course) >= Role.ASSISTANT
        return {**vars(work), "mark": work.mark if shown else None}


class Mark(Command):
    submission: int
    mark: int
    audience = Role.ASSISTANT

    def precondition(self, book: Records) -> bool:
        return self.rank(book, book.fetch("submissions", self.submission).course) >= Role.ASSISTANT

    def execute(self, book: Records) -> Result:
        book.sql.execute("update submissions set mark = :mark where id = :submission", vars(self))
        return {"mark": self.mark}


class Regrade(Mark):
    def execute(self, book: Records) -> Result:
        return {"was": book.fetch("submissions", self.submission).mark, **super().execute(book)}


class DeleteSubmission(Command):
    submission: int
    audience = Role.INSTRUCTOR

    def precondition(self, book: Records) -> bool:
        return self.rank(book, book.fetch("submissions", self.submission).course) is Role.INSTRUCTOR

    def execute(self, book: Records) -> Result:
        book.sql.execute("delete from submissions where id = :submission", vars(self))
        return {"deleted": self.submission}


class ReleaseMarks(Command):
    course: str
    assignment: int
    audience = Role.INSTRUCTOR

    def precondition(self, book: Records) -> bool:
        return self.rank(book, self.course) is Role.INSTRUCTOR

    def execute(self, book: Records) -> Result:
        chosen = "course = :course and assignment = :assignment"
        cursor = book.sql.execute(f"update submissions set released = 1 where {chosen}", vars(self))
        return {"released": cursor.rowcount}


class ExportSheet(Command):
    course: str
    audience = Role.ASSISTANT

    def precondition(self, book: Records) -> bool:
        return self.rank(book, self.course) >= Role.ASSISTANT

    def execute(self, book: Records) -> Result:
        works = book.select("select * from submissions where course = :code", code=self.course)
        return {"sheet": [[work.author, work.filename, work.mark] for work in works]}
