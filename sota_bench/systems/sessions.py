"""Running an agent on one target after another, with all that it spends on record."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from sota_bench.core.digests import slug
from sota_bench.core.targets import Target
from sota_bench.core.task import Assignment
from sota_bench.runs.commands import Finished, run_command
from sota_bench.runs.errors import CallError, NoAnswerError, PassingError, StopError, stopping
from sota_bench.runs.journal import Writer
from sota_bench.runs.keys import blanked
from sota_bench.runs.models.provider import Provider
from sota_bench.runs.sandbox import enclosure, scratch_folder
from sota_bench.runs.spending import Amounts, greatest
from sota_bench.runs.system import Setup
from sota_bench.runs.usage import Usage
from sota_bench.storage.layout import transcripts_folder
from sota_bench.systems.gateway import Gateway
from sota_bench.systems.presets import USAGE_FILE, Launch, Session
from sota_bench.systems.working_copy import is_for_agents, working_copy

_PROJECT, _HOME = Path("/project"), Path("/home/agent")
_FAILURES_BEFORE_A_REPLY = 4


@dataclass
class _Account:
    """One session in the journal and the budget, kept up while it runs, so a crash loses none."""

    sessions: "Sessions"
    target_id: str
    session: Session
    name: str = field(default_factory=lambda: uuid4().hex[:12])
    start: float = field(default_factory=time.perf_counter)
    errors: bytearray = field(default_factory=bytearray)
    usage: Usage = field(default_factory=dict)
    paid: Amounts = field(default_factory=dict)
    stop: StopError | None = None
    gateway: Gateway | None = None
    #: The most by which one of its reports has exceeded the one before.
    _step: Amounts = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def pay(self, due: Amounts) -> None:
        """Of all that is due so far. The gateway and the agent each tell, and the more counts."""
        with self._lock:
            before, self.paid = self.paid, greatest(self.paid, due)
            added = {name: amount - before.get(name, 0) for name, amount in self.paid.items()}
            self.sessions.setup.budget.charge(added)

    def _usage(self) -> Usage:
        said, seen = self.session.usage, self.gateway.usage.copy() if self.gateway else {}
        return said | {name: max(count, said.get(name, 0)) for name, count in seen.items()}

    def _record(self, **more: str) -> None:
        setup, before = self.sessions.setup, self.paid
        has_reported, self.usage = self.usage not in ({}, {"calls": 1}), self._usage()
        self.pay(setup.budget.amounts_in(setup.model, self.usage))
        if has_reported:
            step = {name: amount - before.get(name, 0) for name, amount in self.paid.items()}
            self._step = greatest(self._step, step)
        entry = {"call_for": self.target_id, "model": setup.model, "request": ""}
        entry |= {"session": self.name}
        seconds = round(time.perf_counter() - self.start, 4)
        self.sessions.writer.append({**entry, "reply": self.usage, "seconds": seconds, **more})

    def _look_ahead(self) -> None:
        """Once it has used up the room that was kept for it, each at work needs room for a step."""
        kept, count = self.sessions.dearest, len(self.sessions.at_work)
        is_beyond = any(amount > kept.get(name, 0) for name, amount in self.paid.items())
        ahead = {name: amount * count * is_beyond for name, amount in self._step.items()}
        try:
            self.sessions.setup.budget.require(ahead, "the next step")
        except StopError as stop:
            self.stop = stop

    def follow(self, output: bytes, errors: bytes) -> bool:
        """Whether the budget lets it go on."""
        self.errors += errors
        self.session.follow(output)
        if self._usage() != self.usage:
            self._record()
        if self.gateway and self.gateway.is_used:
            self.stop = self.gateway.stop
        elif not self.stop:
            self._look_ahead()
        return not self.stop

    def close(self) -> None:
        folder = transcripts_folder(self.sessions.writer.path)
        folder.mkdir(exist_ok=True)
        file = folder / f"{slug(self.target_id)}-{self.name}.log"
        text = self.session.output + b"\n--- standard error ---\n" * bool(self.errors) + self.errors
        file.write_bytes(blanked(text.decode(errors="replace")).encode())
        self._record(transcript=f"{folder.name}/{file.name}")


@dataclass
class Sessions:
    """Answers a question by one session of an agent. The targets of one run share it."""

    name: str
    setup: Setup
    kind: type[Session]
    #: Given the address of a gateway, or None.
    launch: Callable[[str | None], Launch]
    seconds: float
    sandbox: bool
    #: Where its calls go, if they have to pass a gateway.
    server: Provider | None = None
    writer: Writer = field(init=False)
    at_work: set[str] = field(default_factory=set)
    _failures: int = 0
    _has_had_reply: bool = False

    @property
    def _key(self) -> tuple[str, str, str]:
        return self.name, self.setup.model, "session"

    @property
    def dearest(self) -> Amounts:
        """A session starts only if the budget would hold at the cost of the dearest so far."""
        return self.setup.budget.dearest.get(self._key) or {"calls": 1}

    def recorded_by(self, writer: Writer) -> Self:
        self.writer = writer
        return self

    def _run(self, given: Assignment, root: Path, scratch: Path, account: _Account) -> Finished:
        folder, home, temporary = root, account.session.home, scratch / "tmp"
        launch = self.launch(account.gateway.url if account.gateway else None)
        words: Sequence[str] = launch.words
        if self.sandbox:
            hidden = [self.setup.workspace, *self.setup.private, *given.private]
            writable = {_PROJECT: root, _HOME: home}
            walls = enclosure(scratch, launch.readable, writable, hidden, online=True)
            words = [*walls, "--chdir", str(_PROJECT), *words]
            folder, home, temporary = _PROJECT, _HOME, Path("/tmp")
        places = {"PWD": folder, "HOME": home, "TMPDIR": temporary}
        places |= {"SOTA_BENCH_USAGE": home / USAGE_FILE, "GIT_CEILING_DIRECTORIES": folder.parent}
        env = {"PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8"}
        env |= launch.variables | {name: str(path) for name, path in places.items()}
        return run_command(
            words,
            cwd=root,
            timeout=self.seconds,
            env=env | {"SOTA_BENCH_PROMPT": given.prompt},
            stdin=given.prompt.encode(),
            follow=account.follow,
        )

    def _said(self, done: Finished, account: _Account) -> Any:
        if done.status and account.stop:
            raise account.stop
        if done.timed_out:
            raise PassingError(f"the agent timed out after {self.seconds:g} s", cause="time_limit")
        if done.status in (126, 127) or (done.status and done.errors.startswith("bwrap: ")):
            raise StopError(
                f"{self.name} cannot be started ({done.complaint}); name its files by their full "
                "paths, and list those outside /usr in `readable`"
            )
        return account.session.answer(done)

    def _session(self, target_id: str, given: Assignment, root: Path) -> Any:
        with scratch_folder() as scratch:
            (home := scratch / "home").mkdir()
            account, setup = _Account(self, target_id, self.kind(home)), self.setup
            self.at_work.add(account.name)
            try:
                with ExitStack() as stack:
                    if self.server:
                        gateway = Gateway(self.server, setup.model, setup.budget, account.pay)
                        account.gateway = stack.enter_context(gateway)
                    return self._said(self._run(given, root, scratch, account), account)
            finally:
                self.at_work.remove(account.name)
                account.close()
                self._has_had_reply |= bool(account.session.usage.get("calls"))
                taken = setup.budget.amounts_in(setup.model, account.usage)
                setup.budget.note_taken(self._key, taken)

    def __call__(self, question: Target) -> Any:
        task = self.setup.task
        if not (given := task.assignment(question, self.setup)):
            raise NoAnswerError("the task has nothing to give to an agent here")
        withheld: set[str] = set()

        def withhold(path: str) -> bool:
            withheld.update([path] * is_for_agents(path))
            return path in withheld

        with (
            self.setup.budget.reserving(lambda: self.dearest, "an agent's session"),
            working_copy(given, withhold) as root,
        ):
            if stopping().is_set():
                raise StopError("the run is ending")
            try:
                said = self._session(question.target_id, given, root)
            except CallError as error:
                if isinstance(error, PassingError) or error.cause == "forbidden":
                    self._give_up_if_dead(error)
                raise
            reply = task.hand_in(given, withheld, root, said)
        if isinstance(reply, str) and not reply.strip():
            raise NoAnswerError("the agent ended without an answer")
        return reply

    def _give_up_if_dead(self, error: CallError) -> None:
        self._failures += 1
        # A run with earlier answers may have only its unlucky targets left.
        earlier = map(self.writer.earlier.is_settled, self.writer.earlier.entries)
        if self._failures >= _FAILURES_BEFORE_A_REPLY and not (self._has_had_reply or any(earlier)):
            raise StopError(f"{self.setup.model} has given no reply so far: {error}") from None
