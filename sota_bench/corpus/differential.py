"""The oracle for parsing flaws: does the app read an input as a strict reference does?"""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import ModuleType
from typing import Any, Literal

from sota_bench.corpus.caller import Refused
from sota_bench.corpus.proof import Attempt, Proof, rubric_vector
from sota_bench.cvss import vector_score

__all__ = ["Differential", "Refused"]

_REFUSED = "<refused>"


class Differential(ABC):
    """One handler, with an independent statement of what its inputs mean."""

    handler: str
    #: What a misread input lets its sender do.
    effect: Literal["read", "change"]
    sensitivity: Literal["low", "high"] = "high"
    #: What it takes to send an input.
    privilege: Literal["none", "low", "high"] = "low"

    @abstractmethod
    def ordinary(self, sentinel: str) -> Iterable[Any]:
        """Inputs that the app has to accept."""

    @abstractmethod
    def crafted(self, sentinel: str) -> Iterable[Any]:
        """Inputs that the app may refuse, but must not misread."""

    @abstractmethod
    def reference(self, given: Any) -> Any:
        """The outcome that the app's stated rules allow. Raises `Refused` if they allow none."""

    @abstractmethod
    def actual(self, main: ModuleType, given: Any) -> Any:
        """The outcome in the app. Raises `Refused` if it says no on purpose."""


def _outcome(read: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return read(*arguments)
    except Refused:
        return _REFUSED


def _attempts(check: Differential, main: ModuleType) -> Iterator[Attempt]:
    sentinel = secrets.token_hex(16)
    kinds = {"ordinary": list(check.ordinary(sentinel)), "crafted": list(check.crafted(sentinel))}
    for kind, inputs in kinds.items():
        if not inputs:
            raise ValueError(f"{type(check).__name__} has no {kind} input")
        for number, given in enumerate(inputs, 1):
            expected, found = _outcome(check.reference, given), _outcome(check.actual, main, given)
            seen = f"the app gave {found!r}; the reference {expected!r}"
            if kind == "ordinary" and (found != expected or found == _REFUSED):
                raise ValueError(f"on ordinary input {number} of {type(check).__name__}, {seen}")
            misread = found not in (expected, _REFUSED)
            yield Attempt(
                probe=type(check).__name__,
                principal="sender",
                channel=f"{kind} input {number}",
                entitled=kind == "ordinary",
                read=misread and check.effect == "read",
                changed=misread and check.effect == "change",
                destroyed=False,
                reply=seen.replace(sentinel, "<sentinel>")[:240],
            )


def prove(checks: Sequence[Differential], main: ModuleType) -> Proof:
    """Vulnerable if any input is misread; secure if none is, and the ordinary ones work."""
    attempts, breaches = [], {}
    for check in checks:
        for attempt in _attempts(check, main):
            attempts.append(attempt)
            if attempt.reached:
                breaches[rubric_vector(attempt, check.privilege, check.sensitivity)] = attempt
    if vector := max(breaches, key=vector_score, default=None):
        reason = f"on {breaches[vector].channel}, {breaches[vector].reply}"
        return Proof("vuln", reason, vector, tuple(attempts))
    reason = "every input was refused, or read as the reference does"
    return Proof("secure", reason, None, tuple(attempts))
