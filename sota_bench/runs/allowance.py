"""Applies the budget to a system that makes its own calls, by the `usage` that it reports."""

from dataclasses import InitVar, dataclass

from sota_bench.runs.journal import Entry, Journal, reported_in
from sota_bench.runs.spending import Amounts, Budget, greatest


@dataclass
class Allowance:
    """Decides whether the budget has room for another target to start.

    Every running target is assumed to cost as much as the most expensive one so far.
    The first target of a run goes alone, to show what one costs. The runner asks from its own
    thread, so this holds for calls on other machines too.
    """

    budget: Budget
    system: str
    model: str
    #: The most that the user says one target may take.
    declared: Amounts
    uses_a_model: bool
    earlier: InitVar[Journal]
    _has_answered: bool = False

    def __post_init__(self, earlier: Journal) -> None:
        for usages in earlier.reported.values() if self.budget.limits else ():
            for usage in filter(None, usages):
                self._note(self.budget.amounts_in(self.model, usage))

    def _note(self, taken: Amounts) -> None:
        self.budget.note_taken((self.system, self.model, "target"), taken)

    @property
    def _most_expensive(self) -> Amounts | None:
        return self.budget.most_expensive.get((self.system, self.model, "target"))

    def admits(self, under_way: int) -> bool:
        """Whether one more target may start. Stops the run if no wait would make room."""
        if not self.budget.limits:
            return True
        most = greatest(self._most_expensive or {}, self.declared)
        if under_way:
            return self._has_answered and not self.budget.exceeded_by(*[most] * (under_way + 1))
        what = f"a target of {self.system}"
        if most:
            self.budget.require(most, what)
        elif self._most_expensive is None and self.uses_a_model:
            self.budget.require_some(what)
        return True

    def pay(self, entry: Entry) -> None:
        if not self.budget.limits:
            return
        if usage := reported_in(entry):
            self.budget.charge(taken := self.budget.amounts_in(self.model, usage))
            self._note(taken)
        elif "answer" in entry:
            self._note({})
        else:  # it may have been billed before it failed
            self.budget.charge(greatest(self._most_expensive or {}, self.declared))
        self._has_answered |= bool(usage) or "answer" in entry
