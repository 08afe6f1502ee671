"""One run of one system: it asks about the targets that the journal lacks, several at a time."""

import json
import math
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager
from contextvars import copy_context
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from tqdm.auto import tqdm

from sota_bench.core.targets import Target
from sota_bench.core.task import Ask
from sota_bench.replies.predictions import is_failure
from sota_bench.runs.errors import CallError, Ending, NoAnswerError, StopError
from sota_bench.runs.failures import CAUSES, cause_of
from sota_bench.runs.fingerprint import Fingerprint, watching
from sota_bench.runs.interrupts import Interrupts
from sota_bench.runs.journal import Entry, Journal, Writer, appending, read_journal
from sota_bench.runs.keys import note_environment, redacted
from sota_bench.runs.meter import Meter
from sota_bench.storage.files import write_atomically

#: After this many failures of the key or the credit in a row, the run stops.
_FAILURES_OF_THE_ACCOUNT = 3


@dataclass(frozen=True)
class Calls:
    """How a system is called: `jobs` at a time, on threads or on the `executor`.

    With none of `jobs`, `timeout` and `executor`, calls are made one by one on the caller's thread.
    A call past its `timeout` is given up, not killed.
    """

    ask: Ask
    jobs: int | None = None
    timeout: float | None = None
    executor: Executor | None = None
    #: Makes a target fit to be sent to the executor.
    pack: Callable[[Target], Target] = lambda target: target
    #: Holds the calls to a budget.
    meter: Meter | None = None


class Earlier(NamedTuple):
    """Marks a run that was made under conditions that no longer hold. It is never continued."""

    #: How they differed, as it reads after "was made with".
    conditions: str
    #: The file that records which of today's fingerprints the run is used for.
    marker: Path
    fingerprint: str


@dataclass(frozen=True)
class Job:
    """The questions of one run, and the journal that holds its answers.

    `targets` are by row, and rows may share one. `header` names the system, slice and repeat.
    """

    journal: Path
    header: Mapping[str, Any]
    targets: Mapping[str, Target]
    #: Loads the system. It is called only if a target is waiting.
    calls: Callable[[Writer], AbstractContextManager[Calls]]
    #: None for a step of our own, such as grading a patch.
    fingerprint: Fingerprint | None = None
    #: For messages, where the system's own name would not tell it from others.
    shown_as: str = ""
    earlier: Earlier | None = None

    @property
    def title(self) -> str:
        return f"{self.shown_as or self.header['system']} on {self.header['slice']}"

    @property
    def distinct(self) -> list[Target]:
        return list({each.target_id: each for each in self.targets.values()}.values())

    def read(self) -> Journal:
        return read_journal(self.journal)

    def waiting(self, journal: Journal) -> list[Target]:
        if self.earlier:
            return []
        return [each for each in self.distinct if not journal.is_settled(each.target_id)]

    def do(self) -> Journal:
        """Ask for what the journal lacks, and return it.

        After a `StopError` or a signal, nothing new starts. The calls under way are journalled, and
        then the error or a KeyboardInterrupt is raised. A second signal drops those calls.
        """
        if self.earlier:
            write_atomically(self.earlier.marker, self.earlier.fingerprint)
            return self.read()
        programs = self.fingerprint.programs if self.fingerprint else {}
        with appending(self.journal, {**self.header, "programs": programs}) as writer:
            before = writer.earlier.header.get("programs", {})
            if changed := [name for name, now in programs.items() if before.get(name, now) != now]:
                warnings.warn(
                    f"the program {', '.join(changed)} has changed since the run in {self.journal} "
                    "began, and its answers are still used. For a new run, move that file away",
                    stacklevel=2,
                )
            if not (waiting := self.waiting(writer.earlier)):
                return writer.earlier
            # Targets that failed go last, so that they cannot keep the others from their turn.
            waiting.sort(key=lambda target: target.target_id in writer.earlier.entries)
            try:
                with self.calls(writer) as calls:
                    note_environment()  # loading may have read a .env file
                    with watching(self.fingerprint, calls.jobs or 1) as after_each:
                        _Run(self, calls, writer, after_each).ask(deque(waiting))
            except StopError as stop:  # it is printed, and does not pass the journal
                raise StopError(redacted(str(stop))) from None
        return self.read()


def _plain(value: Any) -> Any:
    """NumPy's scalars, which detectors often return."""
    if not hasattr(value, "item"):
        shown = redacted(repr(value))[:80]
        raise TypeError(f"return text, true or false, or a dict of plain values, not {shown}")
    return value.item()


def _failure(error: Exception) -> Entry:
    note_environment()  # the system may have set one since it was loaded
    if not isinstance(error, CallError):
        # The SDKs' errors have a status, but not all of them print it.
        status = getattr(error, "status_code", None)
        is_told = not isinstance(status, int) or f"code: {status}" in str(error)
        return {"error": f"{type(error).__name__}: {'' if is_told else f'HTTP {status}: '}{error}"}
    known = {"final": isinstance(error, NoAnswerError), "cause": error.cause}
    return {"error": str(error)} | {name: value for name, value in known.items() if value}


def _call(ask: Ask, target: Target) -> Entry:
    """Ask about one target, and return the answer or the failure as a line of the journal."""
    start = time.perf_counter()
    try:
        # A copy, so that no system can change what the next one sees.
        answer = json.loads(json.dumps(ask(deepcopy(target)), default=_plain))
        outcome = {"answer": answer}
        if is_failure(answer):
            outcome = {name: answer[name] for name in ("usage", "cause") if name in answer}
            outcome["error"] = str(answer["error"])
    except StopError:
        raise
    except Exception as error:
        outcome = _failure(error)
    seconds = round(time.perf_counter() - start, 4)
    return {"target_id": target.target_id, **outcome, "seconds": seconds}


class _Threads(Executor):
    """Daemons, which unlike those of `ThreadPoolExecutor` let the process end while a call hangs.

    They are reused, since waiting for each new one to start would hold up all other calls.
    """

    def __init__(self) -> None:
        self._queued = SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]()
        self._idle = threading.Semaphore(0)

    def submit(self, call: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        self._queued.put((future := Future[Any](), partial(call, *arguments, **named)))
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=copy_context().run, args=(self._work,), daemon=True).start()
        return future

    def _work(self) -> None:
        for future, call in iter(self._queued.get, None):
            try:
                result = call()
            except BaseException as error:
                future.set_exception(error)
                return
            self._idle.release()
            future.set_result(result)
        self.shutdown()  # for the next thread

    def shutdown(self, *_: Any, **__: Any) -> None:
        self._queued.put(None)


@dataclass
class _Run:
    """The calls of a job. Threads need no event loop, so a notebook's own is not in the way."""

    job: Job
    calls: Calls
    writer: Writer
    after_each: Callable[[], None]

    def __post_init__(self) -> None:
        self.title, self.ending = f"{self.job.title}, run {self.job.header['repeat']}", Ending()
        #: The target of each call under way, and when it began. The oldest comes first.
        self.running: dict[Future[Entry], tuple[Target, float]] = {}
        self.finished = SimpleQueue[Future[Entry]]()
        self.failures = 0
        self.last_causes = deque[str | None](maxlen=_FAILURES_OF_THE_ACCOUNT)

    def ask(self, waiting: deque[Target]) -> None:
        calls, count = self.calls, len(waiting)
        self.bar = tqdm(total=count, desc=self.title, unit="target", disable=None, leave=False)
        with self.bar, self.ending.applied(), Interrupts(self.ending, self.running) as interrupts:
            if calls.jobs or calls.timeout or calls.executor:
                with _Threads() as threads:
                    return self._ask_concurrently(waiting, calls.executor or threads)
            while waiting and self._may_start():
                entry = _call(calls.ask, waiting.popleft())
                # The system may have made an answer of its own interruption.
                if not (interrupts.is_repeated or interrupts.has_hit_a_child):
                    self._record(entry)

    def _may_start(self) -> bool:
        if self.ending.stopping.is_set() or len(self.running) >= (self.calls.jobs or 1):
            return False
        return not self.calls.meter or self.calls.meter.admits(len(self.running))

    def _ask_concurrently(self, waiting: deque[Target], executor: Executor) -> None:
        stop = None
        while self.running or (waiting and not self.ending.stopping.is_set()):
            try:
                if waiting and self._may_start():
                    target = waiting.popleft()
                    future = executor.submit(_call, self.calls.ask, self.calls.pack(target))
                    self.running[future] = target, time.monotonic()
                    future.add_done_callback(self.finished.put)
                elif self.running:
                    self._finish_one()
            except StopError as error:
                stop = stop or error
                self.ending.stopping.set()
        if stop:
            raise stop

    def _finish_one(self) -> None:
        """Journal the next call that ends or passes its time-out. Waits for a second at most."""
        oldest, (_, began) = next(iter(self.running.items()))
        left = began + (self.calls.timeout or math.inf) - time.monotonic()
        try:
            future = self.finished.get(timeout=min(max(left, 0), 1))
        except Empty:
            if left <= 1:
                self._give_up(oldest, f"timed out after {self.calls.timeout:g} s", "time_limit")
            return
        if future not in self.running:
            return
        match None if future.cancelled() else future.exception() or future.result():
            case dict(entry):
                del self.running[future]
                self._record(entry)
            case StopError() as stop:
                del self.running[future]
                raise stop
            case lost:
                self._give_up(future, f"the call was lost: {lost!r}", "error")

    def _give_up(self, future: Future[Entry], why: str, cause: str) -> None:
        target, began = self.running.pop(future)
        entry = {"target_id": target.target_id, "error": why, "cause": cause}
        self._record({**entry, "seconds": round(time.monotonic() - began, 4)})

    def _record(self, entry: Entry) -> None:
        if cause := cause_of(entry):
            # Our own steps quote others' logs, so their words tell no cause.
            if not (self.job.fingerprint or cause.name == "time_limit" or entry.get("final")):
                cause = CAUSES["error"]
            entry |= {"cause": cause.name} | ({"final": True} if cause.is_final else {})
            self.failures += 1
            self.bar.set_postfix(failed=self.failures, refresh=False)
        self.writer.append(entry)
        self.after_each()
        if self.calls.meter:
            self.calls.meter.settle(entry)
        self.bar.update()
        self.last_causes.append(entry.get("cause"))
        of_the_account = sum(each in ("bad_key", "no_credit") for each in self.last_causes)
        if cause and of_the_account == _FAILURES_OF_THE_ACCOUNT:
            raise StopError(f"{self.title}: {entry['error']}; {cause.remedy}")
