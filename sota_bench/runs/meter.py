"""Holds one run to the budget, target by target, and stops it if the model never replies."""

import warnings
from dataclasses import dataclass

from sota_bench.runs.budget import Account, Amounts, Budget, greatest
from sota_bench.runs.errors import CallError, StopError
from sota_bench.runs.failures import CAUSES
from sota_bench.runs.journal import Entry, Writer, reported_in

_FAILURES_BEFORE_A_REPLY = 4


@dataclass
class Meter:
    """What the targets of one run share.

    A system that makes its own calls is held to the usage that it reports. Each target under way
    is assumed to cost as much as the most expensive one so far. The first goes alone, to show what
    one costs.
    """

    system: str
    model: str
    budget: Budget
    writer: Writer
    #: The most that the user says one target may take.
    declared: Amounts
    uses_a_model: bool

    def __post_init__(self) -> None:
        self._accounts: dict[str, Account] = {}
        #: Those of targets that failed without a report. They may have been billed all the same.
        self._unreported: list[Account] = []
        self._is_cost_known = False
        self._failed_targets = set[str]()
        # A run with earlier replies may have only its unlucky targets left.
        earlier = self.writer.earlier
        self.has_replied = any(call["request"] for each in earlier.calls.values() for call in each)
        for usages in earlier.reported.values() if self.budget.limits else ():
            for usage in filter(None, usages):
                self._note(self.budget.amounts_in(self.model, usage))

    @property
    def _most_expensive(self) -> Amounts | None:
        return self.budget.most_expensive.get((self.system, self.model))

    @property
    def _expected(self) -> Amounts:
        return greatest(self._most_expensive or {}, self.declared)

    def _note(self, taken: Amounts) -> None:
        before = self._most_expensive or {}
        most = self.budget.most_expensive[self.system, self.model] = greatest(before, taken)
        for account in self._unreported if most != before else ():
            account.pay(self._expected)
        for name in self.budget.limits.keys() - most if taken else ():
            unlimited = f"{self.system} does not report its {name}, so the budget cannot limit that"
            warnings.warn(unlimited, stacklevel=2)

    def account(self, target_id: str) -> Account:
        """For a system that reports its usage while it works on this target."""
        return self._accounts.setdefault(target_id, Account(self.budget, self.model))

    def admits(self, under_way: int) -> bool:
        """Whether one more target may start. Stops the run if no wait would make room."""
        budget, most, what = self.budget, self._expected, f"a target of {self.system}"
        if under_way:
            return self._is_cost_known and not budget.exceeded_by(*[most] * (under_way + 1))
        if most:
            budget.require(most, what)
        elif self._most_expensive is None and self.uses_a_model:
            budget.require({"calls": 1}, what)
            for name, limit in budget.limits.items():
                if budget.spent[name] and budget.spent[name] >= limit:
                    raise budget.stop(name, f"what {what} takes is not yet known")
        return True

    def settle(self, entry: Entry) -> None:
        """Charge for a target that has been answered, or has failed."""
        account = self.account(entry["target_id"])
        if usage := reported_in(entry):
            account.report(usage)
        if account.reported or "answer" in entry:
            self._note(account.reported or account.paid)
            self._is_cost_known = True
        else:
            self._unreported.append(account)
            account.pay(self._expected)

    def note_failure(self, target_id: str, model: str, error: CallError) -> None:
        """Stop the run if several targets have failed before the model's first reply."""
        self._failed_targets.add(target_id)
        if len(self._failed_targets) >= _FAILURES_BEFORE_A_REPLY and not self.has_replied:
            remedy = CAUSES[error.cause or "error"].remedy
            raise StopError(f"{model} has given no reply so far: {error}; {remedy}") from None
