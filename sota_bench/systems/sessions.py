"""Running an agent on one target after another, with all that it spends on record."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from sota_bench.core.digests import slug
from sota_bench.core.targets import Target
from sota_bench.core.task import Assignment
from sota_bench.replies.predictions import is_failure
from sota_bench.runs.commands import Finished, Recent, run_command
from sota_bench.runs.errors import CallError, NoAnswerError, StopError, TransientError, stopping
from sota_bench.runs.hosts import Blocked, explained, host_of
from sota_bench.runs.journal import Entry, Writer
from sota_bench.runs.network import Network
from sota_bench.runs.sandbox import isolated_sandbox, scratch_folder
from sota_bench.runs.spending import Amounts, greatest
from sota_bench.runs.system import Setup
from sota_bench.runs.usage import Usage
from sota_bench.storage.layout import transcripts_folder
from sota_bench.systems.charges import Charges
from sota_bench.systems.gateway import Gateway, Route
from sota_bench.systems.presets import USAGE_FILE, Launch, Session
from sota_bench.systems.working_copy import is_for_agents, prompt_variable, working_copy

_PROJECT, _HOME = Path("/project"), Path("/home/agent")
_FAILURES_BEFORE_A_REPLY = 4
_UNSTATED = {"calls": 1}


def session_entry(
    target_id: str, model: str, name: str, usage: Usage, blocked: Mapping[str, int]
) -> Entry:
    """A session's totals so far, as a line of the journal."""
    entry = {"call_for": target_id, "model": model, "request": "", "session": name, "reply": usage}
    return entry | ({"blocked": blocked} if blocked else {})


@dataclass
class _Account:
    """One session in the journal and the budget, kept up while it runs, so a crash loses none."""

    writer: Writer
    target_id: str
    session: Session
    bill: Charges
    name: str = field(default_factory=lambda: uuid4().hex[:12])
    start: float = field(default_factory=time.perf_counter)
    errors: Recent = field(default_factory=Recent)
    blocked: Blocked = field(default_factory=Blocked)
    usage: Usage = field(default_factory=dict)
    gateway: Gateway | None = None
    #: The most by which one of a command's reports has exceeded the one before.
    _step: Amounts = field(default_factory=dict)
    _recorded_hosts: int = 0

    def _usage(self) -> Usage:
        return self.gateway.usage if self.gateway else dict(self.session.usage)

    def _record(self, **more: str) -> None:
        bill, before = self.bill, self.bill.paid
        has_reported, self.usage = self.usage not in ({}, _UNSTATED), self._usage()
        bill.pay(bill.budget.amounts_in(bill.model, self.usage))
        if has_reported:
            step = {name: amount - before.get(name, 0) for name, amount in bill.paid.items()}
            self._step = greatest(self._step, step)
        self._recorded_hosts = len(blocked := self.blocked.counts)
        entry = session_entry(self.target_id, bill.model, self.name, self.usage, blocked)
        self.writer.append({**entry, "seconds": round(time.perf_counter() - self.start, 4), **more})

    def follow(self, output: bytes, errors: bytes) -> bool:
        """Take in what the agent has written, and say whether it may go on."""
        self.errors.add(errors)
        self.session.follow(output)
        if self._usage() != self.usage or len(self.blocked.counts) != self._recorded_hosts:
            self._record()
        if self.gateway:
            return not self.gateway.is_over
        return self.bill.has_room("the next step", self._step)

    def close(self) -> None:
        folder = transcripts_folder(self.writer.path)
        folder.mkdir(exist_ok=True)
        file = folder / f"{slug(self.target_id)}-{self.name}.log"
        errors = self.errors.text()
        text = self.session.output.text() + "\n--- standard error ---\n" * bool(errors) + errors
        file.write_bytes(text.encode())
        self._record(transcript=f"{folder.name}/{file.name}")


@dataclass
class Sessions:
    """Answers a question by one session of an agent. The targets of one run share it."""

    name: str
    setup: Setup
    kind: type[Session]
    launch: Callable[[Gateway | None], Launch]
    seconds: float
    sandbox: bool
    #: The hosts that it may reach in addition to its gateway.
    hosts: Sequence[str]
    #: For a preset, whose calls pass a gateway.
    route: Route | None = None
    writer: Writer = field(init=False)
    #: The charges of sessions that failed before they reported any usage.
    _unstated: list[Charges] = field(default_factory=list)
    _failures: int = 0
    _has_had_reply: bool = False

    @property
    def _key(self) -> tuple[str, str, str]:
        return self.name, self.setup.model, "session"

    @property
    def most_expensive(self) -> Amounts:
        """What the most expensive session so far took. A new one needs this much room."""
        return self.setup.budget.most_expensive.get(self._key) or {"calls": 1}

    def recorded_by(self, writer: Writer) -> Self:
        self.writer = writer
        return self

    def _run(self, given: Assignment, root: Path, scratch: Path, account: _Account) -> Finished:
        folder, home, temporary = root, account.session.home, scratch / "tmp"
        launch = self.launch(account.gateway)
        words: Sequence[str] = launch.words
        run: Callable[..., Finished] = run_command
        if self.sandbox:
            hidden = [self.setup.workspace, *self.setup.private, *given.private]
            walls = isolated_sandbox(
                scratch, launch.readable, {_PROJECT: root, _HOME: home}, hidden
            )
            words = [*walls, "--chdir", str(_PROJECT), *words]
            folder, home, temporary = _PROJECT, _HOME, Path("/tmp")
            gateways = [host_of(account.gateway.url)] if account.gateway else []
            run = Network([*self.hosts, *gateways], account.blocked).run
        places = {"PWD": folder, "HOME": home, "TMPDIR": temporary}
        places |= {"GIT_CEILING_DIRECTORIES": folder.parent}
        env = {"PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8"}
        env |= launch.variables | {name: str(path) for name, path in places.items()}
        if not account.gateway:
            env["SOTA_BENCH_USAGE"] = str(home / USAGE_FILE)
            env |= prompt_variable(given.prompt, account.session.home, seen_as=home)
        return run(
            words,
            cwd=root,
            timeout=self.seconds,
            env=env,
            stdin=given.prompt.encode(),
            follow=account.follow,
        )

    def _said(self, done: Finished, account: _Account) -> Any:
        if done.status and account.bill.stop:
            raise account.bill.stop
        last_error = account.gateway.error if account.gateway else None
        if account.gateway and account.gateway.is_over:
            if last_error:
                raise last_error
            return ""  # the model ended with no words, but a repair's edits still count
        if done.timed_out:
            raise TransientError(
                f"the agent timed out after {self.seconds:g} s", cause="time_limit"
            )
        if done.status in (126, 127) or (done.status and done.errors.startswith("bwrap: ")):
            raise StopError(
                f"{self.name} cannot be started ({done.exit_summary}); name its files by their "
                "full paths, and list those outside /usr in `readable`"
            )
        if done.status and isinstance(last_error, CallError):
            if last_error.cause == "too_long":
                raise NoAnswerError("the agent reached a limit of its own (its context)")
            raise last_error
        return account.session.answer(done)

    def _close(self, account: _Account, has_failed: bool) -> None:
        budget = self.setup.budget
        if has_failed and not account.gateway and account.session.usage == _UNSTATED:
            account.session.usage["unstated"] = 1
            self._unstated.append(account.bill)
        account.close()
        self._has_had_reply |= bool(account.usage.get("calls"))
        budget.note_taken(self._key, budget.amounts_in(self.setup.model, account.usage))
        # Sessions that reported no usage pay as much as the most expensive one so far.
        for bill in self._unstated:
            bill.pay(self.most_expensive)

    def _session(self, given: Assignment, root: Path, scratch: Path, account: _Account) -> Any:
        has_failed = True
        try:
            with ExitStack() as stack:
                if self.route:
                    gateway = Gateway(self.route, account.bill, account.blocked)
                    account.gateway = stack.enter_context(gateway)
                done = self._run(given, root, scratch, account)
            said = self._said(done, account)
            has_failed = is_failure(said)
            return said
        finally:
            self._close(account, has_failed)

    def _reply(self, given: Assignment, scratch: Path, account: _Account) -> Any:
        withheld: set[str] = set()

        def withhold(path: str) -> bool:
            withheld.update([path] * is_for_agents(path))
            return path in withheld

        with working_copy(given, withhold) as root:
            if stopping().is_set():
                raise StopError("the run is ending")
            self.writer.keep_prompt(account.target_id, given.prompt)
            account.start = time.perf_counter()
            said = self._session(given, root, scratch, account)
            reply = self.setup.task.hand_in(given, withheld, root, said)
        if isinstance(reply, str) and not reply.strip():
            raise NoAnswerError("the agent ended without an answer")
        if is_failure(reply) and account.blocked.counts:
            raise CallError(str(reply["error"]))
        return reply

    def __call__(self, question: Target) -> Any:
        if not (given := self.setup.task.assignment(question, self.setup)):
            raise NoAnswerError("the task cannot give this question to an agent")
        budget = self.setup.budget
        bill = Charges(budget, self.setup.model)
        with (
            budget.reserving(lambda: self.most_expensive, "an agent's session"),
            scratch_folder() as scratch,
        ):
            (home := scratch / "home").mkdir()
            account = _Account(self.writer, question.target_id, self.kind(home), bill)
            try:
                return self._reply(given, scratch, account)
            except CallError as error:
                if isinstance(error, TransientError) or error.cause == "forbidden":
                    self._give_up_if_dead(error)
                if account.gateway and error is account.gateway.error:
                    raise
                raise explained(error, account.blocked.counts) from None

    def _give_up_if_dead(self, error: CallError) -> None:
        self._failures += 1
        # A run with earlier answers may have only its unlucky targets left.
        earlier = map(self.writer.earlier.is_settled, self.writer.earlier.entries)
        if self._failures >= _FAILURES_BEFORE_A_REPLY and not (self._has_had_reply or any(earlier)):
            raise StopError(f"{self.setup.model} has given no reply so far: {error}") from None
