"""The runner: it calls a system on several targets at a time, and journals each reply."""

import json
import math
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

from tqdm.auto import tqdm

from sota_bench.core.answers import is_failure
from sota_bench.core.targets import Target
from sota_bench.core.task import Ask
from sota_bench.runs.errors import STOPPING, NoAnswerError, StopError
from sota_bench.runs.journal import Entry, Writer


def _plain(value: Any) -> Any:
    """NumPy's scalars, which detectors often return."""
    if not hasattr(value, "item"):
        raise TypeError(f"return text, true or false, or a dict of plain values, not {value!r:.80}")
    return value.item()


def _called(ask: Ask, target: Target) -> Entry:
    start = time.perf_counter()
    outcome: Entry
    try:
        # A copy, so that no system can change what the next one sees.
        answer = json.loads(json.dumps(ask(deepcopy(target)), default=_plain))
        outcome = {"error": str(answer["error"])} if is_failure(answer) else {"answer": answer}
    except StopError:
        raise
    except NoAnswerError as error:
        outcome = {"error": str(error), "final": True, "cause": error.cause}
    except Exception as error:
        outcome = {"error": f"{type(error).__name__}: {error}"}
    seconds = round(time.perf_counter() - start, 4)
    return {"target_id": target.target_id, **outcome, "seconds": seconds}


class _Pool:
    """The calls under way. Threads need no event loop, so a notebook's own is not in the way."""

    def __init__(
        self, ask: Ask, record: Callable[[Entry], None], executor: Executor | None, timeout: float
    ) -> None:
        self.ask, self.record, self.executor, self.timeout = ask, record, executor, timeout
        self.calls: dict[Future[Entry], tuple[Target, float]] = {}
        self.finished: SimpleQueue[Future[Entry]] = SimpleQueue()
        self.stopping = threading.Event()
        self.stop: StopError | None = None
        self.queued: SimpleQueue[tuple[Target, Future[Entry]] | None] = SimpleQueue()
        #: Threads are reused: waiting for each new one to start would hold up all other calls.
        self.idle = threading.Semaphore(0)

    def _work(self) -> None:
        STOPPING.set(self.stopping)
        for target, future in iter(self.queued.get, None):
            try:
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

    def _fail(self, future: Future[Entry], why: str) -> None:
        target, began = self.calls.pop(future)
        seconds = round(time.monotonic() - began, 4)
        self.record({"target_id": target.target_id, "error": why, "seconds": seconds})

    def _finish_one(self) -> None:
        oldest, (_, began) = next(iter(self.calls.items()))
        left = began + self.timeout - time.monotonic()
        try:
            future = self.finished.get(timeout=min(max(left, 0), 1))
        except Empty:
            if left <= 1:
                self._fail(oldest, f"timed out after {self.timeout:g} s")
            return
        if future not in self.calls:
            return
        match None if future.cancelled() else future.exception() or future.result():
            case dict(entry):
                self.record(entry)
                del self.calls[future]
            case StopError() as stop:
                self.stop = self.stop or stop
                self.stopping.set()
                del self.calls[future]
            case lost:
                self._fail(future, f"the call was lost: {lost!r}")

    def run_all(self, waiting: deque[Target], jobs: int) -> None:
        try:
            while (waiting and not self.stop) or self.calls:
                while waiting and not self.stop and len(self.calls) < jobs:
                    self.start(waiting.popleft())
                self._finish_one()
        except KeyboardInterrupt:
            self.stopping.set()
            print("Waiting for the calls under way. Interrupt again to drop them.", file=sys.stderr)
            with suppress(KeyboardInterrupt):
                while self.calls:
                    self._finish_one()
            raise
        finally:
            self.stopping.set()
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


def run(
    calls: Calls,
    targets: Iterable[Target],
    writer: Writer,
    title: str,
    after_each: Callable[[], None],
) -> None:
    """Call the system for each target. A `StopError` is raised once the other calls have ended."""
    waiting = deque(map(calls.pack, targets) if calls.pack else targets)
    ask, failed = calls.load(writer), 0
    with tqdm(total=len(waiting), desc=title, unit="target", disable=None, leave=False) as bar:

        def record(entry: Entry) -> None:
            nonlocal failed
            writer.append(entry)
            after_each()
            if "error" in entry:
                bar.set_postfix(failed=(failed := failed + 1), refresh=False)
            bar.update()

        if calls.jobs or calls.timeout or calls.executor:
            pool = _Pool(ask, record, calls.executor, calls.timeout or math.inf)
            pool.run_all(waiting, calls.jobs or 1)
        else:
            for target in waiting:
                record(_called(ask, target))
