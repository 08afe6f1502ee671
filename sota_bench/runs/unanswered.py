"""A system's unanswered rows by cause, and what to tell the user of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sota_bench.core.task import Task
from sota_bench.runs.failures import CAUSES, Cause, cause_of

#: A cause leads the result once it holds this share of a system's answers, and two of them.
_MANY = 0.1


class FailureWarning(UserWarning):
    """Many rows of a file of predictions failed alike. A command prints this before its result."""


def unreadable(reply: Any, error: ValueError) -> dict[str, Any]:
    """The failure of a reply in which its task finds no answer, as a journal would hold it."""
    cause = getattr(error, "cause", None) or "no_answer"
    return {"error": str(error), "cause": cause, "answer": reply}


def cause_for(entry: Mapping[str, Any], task: Task) -> str | None:
    """The cause to give if a journal's entry leaves its row unanswered."""
    if "error" not in entry and isinstance(reply := entry.get("answer"), str):
        try:
            task.read("", reply)
        except ValueError as error:
            entry = unreadable(reply, error)
    if cause := cause_of(entry):
        return cause.name
    return "no_answer" if "answer" in entry else None


@dataclass(frozen=True)
class Failures:
    """Of one system's `asked` answers, how many failed for each cause, the commonest first."""

    asked: int
    counts: Mapping[Cause, int]

    @classmethod
    def of(cls, asked: int, causes: Iterable[str | None]) -> "Failures":
        counted = Counter(sorted(filter(None, causes))).most_common()
        return cls(asked, {CAUSES[name]: count for name, count in counted})

    def share(self, cause: Cause) -> float:
        return self.counts.get(cause, 0) / max(self.asked, 1)

    def commonest(self, *, own: bool) -> Cause | None:
        """Among the system's own failures, or else among ours and the provider's."""
        return next((cause for cause in self.counts if cause.is_final == own), None)

    def to_dict(self) -> dict[str, Any]:
        own, other = self.commonest(own=True), self.commonest(own=False)
        return {
            "refusal_rate": self.share(CAUSES["refused"]),
            "own_cause": own and own.name,
            "other_cause": other and other.name,
            "causes": {cause.name: count for cause, count in self.counts.items()},
        }


def _amount(failures: Failures, cause: Cause) -> str:
    return f"{failures.counts[cause]} of {failures.asked} ({failures.share(cause):.1%})"


def leading_sentences(by_system: Mapping[str, Failures]) -> dict[Cause, str]:
    """For each cause of which many rows failed, whose rows they are and the remedy."""
    found = [
        (failures.share(cause), cause, f"{_amount(failures, cause)} for {name}")
        for name, failures in by_system.items()
        for cause, count in failures.counts.items()
        if count > 1 and failures.share(cause) >= _MANY
    ]
    amounts = defaultdict(list)
    for _, cause, amount in sorted(found, key=lambda each: -each[0]):
        amounts[cause].append(amount)
    return {
        cause: f"Many answers are missing because {cause.summary}: {'; '.join(each)}. "
        f"They count as wrong. Remedy: {cause.remedy}."
        for cause, each in amounts.items()
    }


def failure_sentences(by_system: Mapping[str, Failures]) -> list[str]:
    """For each system that failed at all: any refusals, and each side's commonest cause."""
    sentences = []
    for name, failures in by_system.items():
        refused = failures.share(CAUSES["refused"])
        parts = [f"{name} refused {refused:.1%} of the time." if refused else f"{name}:"]
        for own, side in ((True, "of its own"), (False, "of ours or the provider's")):
            if cause := failures.commonest(own=own):
                parts.append(
                    f"Commonest failure {side}: {cause.summary}, {_amount(failures, cause)}."
                )
        sentences += [" ".join(parts)] if failures.counts else []
    return sentences
