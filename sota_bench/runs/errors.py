"""The ways in which a call fails, by what should happen next."""

import threading
from contextvars import ContextVar

from sota_bench.runs.usage import Usage

STOPPING: ContextVar[threading.Event] = ContextVar("stopping")


def stopping() -> threading.Event:
    """Set once the run that this call belongs to is ending. Whatever waits should watch it."""
    return STOPPING.get(threading.Event())


class StopError(ValueError):
    """No other target would fare better: a bad key, a spent budget, a missing program."""


class CallError(ValueError):
    """One target's failure. `cause` is a name in `failures.CAUSES`, or else the message tells."""

    def __init__(self, message: str = "", *, cause: str | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        #: What it took. Empty if it may have been billed for an unknown amount, None if not billed.
        self.usage: Usage | None = None


class NoAnswerError(CallError):
    """The reply holds no answer. Asking until one does would give the system extra tries."""


class PassingError(CallError):
    """The same call may work later."""

    def __init__(self, message: str, retry_after: float = 0, *, cause: str | None = None) -> None:
        super().__init__(message, cause=cause)
        self.retry_after = retry_after
