"""One session of an agent: its folder, its sandbox, and the record of what it spends and says."""

import json
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

from sota_bench.core.digests import slug
from sota_bench.core.targets import Target
from sota_bench.core.task import Assignment
from sota_bench.replies.predictions import is_failure
from sota_bench.runs.budget import Amounts, greatest
from sota_bench.runs.commands import Finished, Recent, run_command
from sota_bench.runs.errors import CallError, NoAnswerError, StopError, TransientError, stopping
from sota_bench.runs.failures import cause_in
from sota_bench.runs.hosts import Blocked, explained
from sota_bench.runs.journal import session_entry
from sota_bench.runs.meter import Meter
from sota_bench.runs.network import Network
from sota_bench.runs.sandbox import isolated_sandbox, scratch_folder
from sota_bench.runs.system import Setup
from sota_bench.runs.usage import Usage, usage_from
from sota_bench.storage.layout import transcripts_folder
from sota_bench.systems.gateway import json_object
from sota_bench.systems.working_copy import is_for_agents, prompt_variable, working_copy

_PROJECT, _HOME, _USAGE_FILE = Path("/project"), Path("/home/agent"), "usage.json"
#: A command that reports no usage counts as one call.
_NO_REPORT: Usage = {"calls": 1}


@dataclass(frozen=True)
class Agent:
    """What all sessions of one run are given. `ask` answers a question by a new session."""

    setup: Setup
    meter: Meter
    seconds: float
    sandbox: bool
    hosts: Sequence[str]
    variables: Mapping[str, str]
    readable: Sequence[Path]

    def ask(self, new_session: Callable[..., "Session"], question: Target) -> Any:
        if not (given := self.setup.task.assignment(question, self.setup)):
            raise NoAnswerError("the task cannot give this question to an agent")
        withheld: set[str] = set()

        def withhold(path: str) -> bool:
            withheld.update([path] * is_for_agents(path))
            return path in withheld

        with scratch_folder() as scratch, working_copy(given, withhold) as root:
            if stopping().is_set():
                raise StopError("the run is ending")
            self.meter.writer.keep_prompt(question.target_id, given.prompt)
            session = new_session(self, question.target_id, given, root, scratch)
            try:
                reply = self.setup.task.hand_in(given, withheld, root, session.last_words())
                if isinstance(reply, str) and not reply.strip():
                    raise NoAnswerError("the agent ended without an answer")
                if is_failure(reply) and session.blocked.counts:
                    raise CallError(str(reply["error"]))
            except CallError as error:
                raise session.explained(error) from None
        return reply


@dataclass
class Session(ABC):
    """Its usage goes into the journal and the budget while it runs, so a crash loses none."""

    agent: Agent
    target_id: str
    given: Assignment
    root: Path
    scratch: Path

    def __post_init__(self) -> None:
        self.name, self.start = uuid4().hex[:12], time.perf_counter()
        self.account = self.agent.meter.account(self.target_id)
        self.output, self.errors, self.blocked = Recent(), Recent(), Blocked()
        self.home = self.scratch / "home"
        self.home.mkdir()
        self.usage: Usage = {}
        self._journalled_hosts = 0

    @abstractmethod
    def work(self) -> Any:
        """Run the program, and return its last words."""

    @abstractmethod
    def may_go_on(self) -> bool:
        """Report its usage so far. If this returns false, the program is killed."""

    def last_words(self) -> Any:
        """As `work`, and however that ends, save the transcript and journal the final totals."""
        has_failed = True
        try:
            has_failed = is_failure(said := self.work())
            return said
        finally:
            folder = transcripts_folder(self.agent.meter.writer.path)
            folder.mkdir(exist_ok=True)
            file, errors = folder / f"{slug(self.target_id)}-{self.name}.log", self.errors.text()
            text = self.output.text() + "\n--- standard error ---\n" * bool(errors) + errors
            file.write_bytes(text.encode())
            unstated = {"unstated": 1} if has_failed and self.usage == _NO_REPORT else {}
            self._journal(self.usage | unstated, transcript=f"{folder.name}/{file.name}")

    def report(self, usage: Usage) -> None:
        """Charge and journal these running totals, if they or the blocked hosts have changed."""
        if usage != self.usage or len(self.blocked.counts) != self._journalled_hosts:
            self.usage = usage
            if usage == _NO_REPORT:
                self.account.pay(_NO_REPORT)
            else:
                self.account.report(usage)
            self._journal(usage)

    def _journal(self, usage: Usage, **more: str) -> None:
        meter, blocked = self.agent.meter, self.blocked.counts
        self._journalled_hosts, seconds = len(blocked), round(time.perf_counter() - self.start, 4)
        entry = session_entry(self.target_id, meter.model, self.name, usage, blocked)
        meter.writer.append({**entry, "seconds": seconds, **more})

    def run(
        self,
        words: Sequence[str],
        variables: Mapping[str, str],
        readable: Sequence[Path] = (),
        hosts: Sequence[str] = (),
    ) -> Finished:
        """Run a program in the project's folder, with these additions to what the agent has."""
        agent, folder, home, temporary = self.agent, self.root, self.home, self.scratch / "tmp"
        run: Callable[..., Finished] = run_command
        if agent.sandbox:
            hidden = [agent.setup.workspace, *agent.setup.private, *self.given.private]
            writable = {_PROJECT: folder, _HOME: home}
            walls = isolated_sandbox(self.scratch, [*agent.readable, *readable], writable, hidden)
            words = [*walls, "--chdir", str(_PROJECT), *words]
            folder, home, temporary = _PROJECT, _HOME, Path("/tmp")
            run = Network([*agent.hosts, *hosts], self.blocked).run
        env = {"PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8"}
        env |= {**agent.variables, **variables, "GIT_CEILING_DIRECTORIES": str(folder.parent)}
        env |= {"PWD": str(folder), "HOME": str(home), "TMPDIR": str(temporary)}
        stdin = self.given.prompt.encode()
        return run(
            words, cwd=self.root, timeout=agent.seconds, env=env, stdin=stdin, follow=self._follow
        )

    def _follow(self, output: bytes, errors: bytes) -> bool:
        self.output.add(output)
        self.errors.add(errors)
        return self.may_go_on()

    def check_ending(self, done: Finished) -> None:
        """Raise if the program was killed, or could not start."""
        if done.status and self.account.stop:
            raise self.account.stop
        if done.timed_out:
            late = f"the agent timed out after {self.agent.seconds:g} s"
            raise TransientError(late, cause="time_limit")
        if done.status in (126, 127) or (done.status and done.errors.startswith("bwrap: ")):
            raise StopError(
                f"{self.agent.meter.system} cannot be started ({done.exit_summary}); name its "
                "files by their full paths, and list those outside /usr in `readable`"
            )

    def explained(self, error: CallError) -> CallError:
        return explained(error, self.blocked.counts)


@dataclass
class CommandSession(Session):
    """A session of the user's own command. It prints its answer, and keeps its usage in a file."""

    command: str
    #: The most by which one of its reports has exceeded the one before.
    _step: Amounts = field(default_factory=dict)

    def _usage_in_file(self) -> Usage:
        """The agent could have put a link, a pipe or a huge file there."""
        with suppress(OSError):
            if (file := self.home / _USAGE_FILE).is_file() and not file.is_symlink():
                with file.open("rb") as opened:
                    return usage_from(json_object(opened.read(1 << 16)))
        return {}

    def may_go_on(self) -> bool:
        had_reported, before = self.account.reported, self.account.paid
        self.report(self.usage | self._usage_in_file())
        if had_reported:
            step = {name: paid - before.get(name, 0) for name, paid in self.account.paid.items()}
            self._step = greatest(self._step, step)
        return self.account.has_room("the next step", self._step)

    def work(self) -> Any:
        self.report(_NO_REPORT)
        home = _HOME if self.agent.sandbox else self.home
        variables = self.agent.setup.variables | {"SOTA_BENCH_USAGE": str(home / _USAGE_FILE)}
        variables |= prompt_variable(self.given.prompt, self.home, seen_as=home)
        self.check_ending(done := self.run(["/bin/sh", "-c", self.command], variables))
        said: Any = self.output.text()
        with suppress(ValueError, RecursionError):
            said = json.loads(said)
        told = said if isinstance(said, dict) else {}
        if isinstance(told.get("usage"), dict):
            self.report(self.usage | usage_from(told.pop("usage")))
        if done.status:
            # Only its last words can tell why: the lines before may quote the code that it read.
            cause = cause_in(str(told.get("error", "")) + done.errors.strip().rpartition("\n")[2])
            raise CallError(f"the agent failed with exit status {done.status}", cause=cause.name)
        return said
