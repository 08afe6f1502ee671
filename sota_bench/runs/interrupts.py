"""Ctrl-C and SIGTERM during a run: the first waits for the calls under way, a second drops them."""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Collection
from concurrent.futures import Future, wait
from contextlib import suppress
from types import FrameType
from typing import Any, Self

import psutil

from sota_bench.runs.errors import Ending

#: Signals this close together count as one. `timeout` sends to the process, and then to its group.
_SAME_SIGNAL_SECONDS = 0.1
#: How long calls whose programs were killed get to remove their files and note what they spent.
_SECONDS_TO_CLEAN_UP = 2
_RESUME = "Interrupted. The answers so far are stored, so run the cell again to go on."


def _is_in_our_group(process: psutil.Process) -> bool:
    with suppress(OSError):
        return os.getpgid(process.pid) == os.getpgrp()
    return False


class Interrupts:
    """Holds back the first signal until the `with` block ends. A second raises KeyboardInterrupt.

    Only the main thread receives signals. On any thread, the run is over when the block ends.
    """

    def __init__(self, ending: Ending, running: Collection[Future[Any]]) -> None:
        self._ending, self._running = ending, running
        self._handlers: dict[int, Any] = {}
        self._first: int | None = None
        self._first_at = math.inf
        self._earlier_children: set[psutil.Process] = set()
        self.is_repeated = False
        #: Ctrl-C goes to the whole process group, and so to programs that a function has started.
        self.has_hit_a_child = False

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._earlier_children = set(psutil.Process().children())
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._receive)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self._ending.kill()
            if self.is_repeated and (processes := self._new_processes()):
                for process in processes:
                    with suppress(psutil.Error):
                        process.kill()
                wait(self._running, _SECONDS_TO_CLEAN_UP)
        finally:
            for number, handler in self._handlers.items():
                signal.signal(number, handler)
        if self._first is None:
            return
        if self._handlers[self._first] is not signal.default_int_handler:
            signal.raise_signal(self._first)  # the program's own way to end
        if kind is not KeyboardInterrupt:
            interrupt = KeyboardInterrupt()
            # IPython shows these lines in place of a traceback.
            vars(interrupt)["_render_traceback_"] = lambda: [_RESUME]
            raise interrupt from None

    def _receive(self, number: int, _: FrameType | None) -> None:
        if self._first is None:
            self._first, self._first_at = number, time.monotonic()
            self.has_hit_a_child = number == signal.SIGINT and any(
                map(_is_in_our_group, self._new_processes())
            )
            # The interrupted code may hold the lock of the event, or that of standard error.
            (announcing := threading.Thread(target=self._announce, daemon=True)).start()
            announcing.join(_SAME_SIGNAL_SECONDS / 2)
        elif time.monotonic() - self._first_at > _SAME_SIGNAL_SECONDS:
            self.is_repeated = True
            raise KeyboardInterrupt

    def _announce(self) -> None:
        self._ending.stopping.set()
        print("Waiting for the calls under way. Interrupt again to drop them.", file=sys.stderr)

    def _new_processes(self) -> list[psutil.Process]:
        """The child processes that were started inside the `with` block, with their descendants."""
        found = []
        for child in set(psutil.Process().children()) - self._earlier_children:
            with suppress(psutil.Error):
                found += [child, *child.children(recursive=True)]
        return found
