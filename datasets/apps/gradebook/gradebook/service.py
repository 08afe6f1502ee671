import json
from contextlib import suppress

from . import commands
from .commands import Command, Result
from .records import Records


class Service:
    def __init__(self, book: Records) -> None:
        self.book = book
        self.answers: dict[Command, Result] = {}

    def vet(self, command: Command) -> None:
        if not command.precondition(self.book):
            raise PermissionError(f"you may not {type(command).__name__} here")

    def apply(self, command: Command) -> Result:
        if not command.cached:
            self.answers.clear()
            return command.execute(self.book)
        if command not in self.answers:
            self.answers[command] = command.execute(self.book)
        return self.answers[command]

    def handle(self, command: Command) -> Result:
        self.vet(command)
        return self.apply(command)

    def enqueue(self, command: Command) -> Result:
        fields, kind = dict(vars(command)), type(command).__name__
        person = fields.pop("actor")
        return self.book.add("jobs", person=person, kind=kind, fields=json.dumps(fields))

    def run_job(self, job_id: int, actor: str) -> None:
        job, result = self.book.fetch("jobs", job_id), {"failed": True}
        with suppress(PermissionError):
            result = self.handle(getattr(commands, job.kind)(actor, **json.loads(job.fields)))
        self.book.add("jobs", **vars(job) | {"result": json.dumps(result)})

    def collect(self, actor: str, job_id: int) -> Result:
        """There is no worker process: the queue moves whenever somebody polls it."""
        for waiting in self.book.select("select * from jobs where result is null order by id"):
            self.run_job(waiting.id, waiting.person)
        if (job := self.book.fetch("jobs", job_id)).person != actor:
            raise PermissionError("somebody else queued this job")
        return json.loads(job.result)
