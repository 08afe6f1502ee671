"""The runner: it calls a system on several targets at a time, and journals each reply."""

import json
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future, wait
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

import psutil
from tqdm.auto import tqdm

from sota_bench.core.targets import Target
from sota_bench.core.task import Ask
from sota_bench.replies.predictions import is_failure
from sota_bench.runs.allowance import Allowance
from sota_bench.runs.errors import CallError, Ending, NoAnswerError, StopError
from sota_bench.runs.failures import CAUSES, cause_of
from sota_bench.runs.interrupts import Interrupts
from sota_bench.runs.journal import Entry, Writer
from sota_bench.runs.keys import note_environment, redacted

#: After this many failures of the key or the credit in a row, the run stops.
_FAILURES_OF_THE_ACCOUNT = 3
#: How long calls whose programs were killed get to remove their files and note what they spent.
_SECONDS_TO_CLEAN_UP = 2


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


def _called(ask: Ask, target: Target) -> Entry:
    start = time.perf_counter()
    outcome: Entry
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


class _Pool:
    """The calls under way. Threads need no event loop, so a notebook's own is not in the way."""

    def __init__(
        self,
        ask: Ask,
        record: Callable[[Entry], None],
        executor: Executor | None,
        timeout: float,
        ending: Ending,
    ) -> None:
        self.ask, self.record, self.executor, self.timeout = ask, record, executor, timeout
        self.ending = ending
        self.calls: dict[Future[Entry], tuple[Target, float]] = {}
        self.finished: SimpleQueue[Future[Entry]] = SimpleQueue()
        self.stop: StopError | None = None
        self.queued: SimpleQueue[tuple[Target, Future[Entry]] | None] = SimpleQueue()
        #: Threads are reused: waiting for each new one to start would hold up all other calls.
        self.idle = threading.Semaphore(0)

    def _work(self) -> None:
        for target, future in iter(self.queued.get, None):
            try:
                with self.ending.applied():
                    entry = _called(self.ask, target)
            except BaseException as error:
                future.set_exception(error)
                return
            self.idle.release()
            future.set_result(entry)
        self.queued.put(None)  # for the next thread

    def start(self, target: Target) -> None:
        if self.executor:
            future = self.executor.submit(_called, self.ask, target)
        else:
            self.queued.put((target, future := Future()))
            if not self.idle.acquire(blocking=False):
                # A daemon, unlike a pool's thread, lets the process end while a call hangs.
                threading.Thread(target=self._work, daemon=True).start()
        self.calls[future] = target, time.monotonic()
        future.add_done_callback(self.finished.put)

    def _end(self, stop: StopError) -> None:
        self.stop = self.stop or stop
        self.ending.stopping.set()

    def _record(self, entry: Entry) -> None:
        try:
            self.record(entry)
        except StopError as stop:
            self._end(stop)

    def _fail(self, future: Future[Entry], why: str, cause: str) -> None:
        target, began = self.calls.pop(future)
        seconds = round(time.monotonic() - began, 4)
        self._record(
            {"target_id": target.target_id, "error": why, "cause": cause, "seconds": seconds}
        )

    def _finish_one(self) -> None:
        oldest, (_, began) = next(iter(self.calls.items()))
        left = began + self.timeout - time.monotonic()
        try:
            future = self.finished.get(timeout=min(max(left, 0), 1))
        except Empty:
            if left <= 1:
                self._fail(oldest, f"timed out after {self.timeout:g} s", "time_limit")
            return
        if future not in self.calls:
            return
        match None if future.cancelled() else future.exception() or future.result():
            case dict(entry):
                self._record(entry)
                del self.calls[future]
            case StopError() as stop:
                self._end(stop)
                del self.calls[future]
            case lost:
                self._fail(future, f"the call was lost: {lost!r}", "error")

    def _may_start(self, jobs: int, admits: Callable[[int], bool]) -> bool:
        if self.ending.stopping.is_set() or len(self.calls) >= jobs:
            return False
        try:
            return admits(len(self.calls))
        except StopError as stop:
            self._end(stop)
            return False

    def run_all(self, waiting: deque[Target], jobs: int, admits: Callable[[int], bool]) -> None:
        try:
            while True:
                while waiting and self._may_start(jobs, admits):
                    self.start(waiting.popleft())
                if not self.calls:
                    break
                self._finish_one()
        finally:
            self.queued.put(None)
        if self.stop:
            raise self.stop


@dataclass(frozen=True)
class Calls:
    """How a system is called: `jobs` at a time, on threads or on the `executor`.

    With none of `jobs`, `timeout` and `executor`, calls are made one by one on the caller's thread.
    A call past its `timeout` is given up, not killed.
    """

    load: Callable[[Writer], Ask]
    jobs: int | None = None
    timeout: float | None = None
    executor: Executor | None = None
    #: Makes a target fit to be sent to the executor.
    pack: Callable[[Target], Target] | None = None


def _classified(entry: Entry, is_system: bool) -> Entry:
    """The entry with its cause. Our own steps quote others' logs, so their words tell none."""
    if not (cause := cause_of(entry)):
        return entry
    if not (is_system or cause.name == "time_limit" or entry.get("final")):
        cause = CAUSES["error"]
    return entry | {"cause": cause.name} | ({"final": True} if cause.is_final else {})


def _drop(calls: Iterable[Future[Entry]], processes: list[psutil.Process]) -> None:
    """End what is still at work. Nothing is recorded, since no system is to blame for it."""
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    if processes:
        wait(calls, _SECONDS_TO_CLEAN_UP)


def run(
    calls: Calls,
    targets: Iterable[Target],
    writer: Writer,
    title: str,
    after_each: Callable[[], None],
    *,
    is_system: bool = True,
    allowance: Allowance | None = None,
) -> None:
    """Call the system for each target.

    After a `StopError` or a signal, nothing new starts. The calls under way are journalled, and
    then the error or a KeyboardInterrupt is raised. A second signal drops those calls.
    """
    waiting = deque(map(calls.pack, targets) if calls.pack else targets)
    ask, failed, in_a_row = calls.load(writer), 0, 0
    note_environment()  # loading may have read a .env file
    admits = allowance.admits if allowance else lambda _: True
    with tqdm(total=len(waiting), desc=title, unit="target", disable=None, leave=False) as bar:

        def record(entry: Entry) -> None:
            nonlocal failed, in_a_row
            writer.append(entry := _classified(entry, is_system))
            after_each()
            if allowance:
                allowance.pay(entry)
            if "error" in entry:
                bar.set_postfix(failed=(failed := failed + 1), refresh=False)
            bar.update()
            in_a_row = in_a_row + 1 if entry.get("cause") in ("bad_key", "no_credit") else 0
            if in_a_row >= _FAILURES_OF_THE_ACCOUNT:
                raise StopError(f"{title}: {entry['error']}; {CAUSES[entry['cause']].remedy}")

        pool = _Pool(ask, record, calls.executor, calls.timeout or math.inf, ending := Ending())
        with Interrupts(ending) as interrupts, ending.applied():
            try:
                if calls.jobs or calls.timeout or calls.executor:
                    pool.run_all(waiting, calls.jobs or 1, admits)
                else:
                    while waiting and not ending.stopping.is_set():
                        admits(0)
                        entry = _called(ask, waiting.popleft())
                        # The system may have made an answer of its own interruption.
                        if not (interrupts.is_repeated or interrupts.has_hit_a_child):
                            record(entry)
            finally:
                ending.kill()
                if interrupts.is_repeated:
                    _drop(pool.calls, interrupts.new_processes())
