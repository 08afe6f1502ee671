"""The budget of one command, which all its runs share."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import Field

from sota_bench.runs.errors import StopError
from sota_bench.runs.spending import Prices, cost_of
from sota_bench.runs.usage import Usage, is_complete, usage_from
from sota_bench.storage.settings import Settings

#: Of `calls`, `tokens` and `cost`.
Amounts = dict[str, float]


class BudgetLimits(Settings):
    """The most that one command may spend."""

    calls: int | None = Field(default=None, ge=0)
    tokens: int | None = Field(default=None, ge=0)
    cost: float | None = Field(default=None, ge=0)


def greatest(*amounts: Amounts) -> Amounts:
    return {name: max(x.get(name, 0) for x in amounts) for each in amounts for name in each}


class Budget:
    """Lets a call start only if what is left would cover its longest possible reply."""

    def __init__(self, budget: BudgetLimits, prices: Prices) -> None:
        self.spent: Counter[str] = Counter()
        self.limits, self.prices = budget.model_dump(exclude_none=True), prices
        #: By system and model, the most that one target has taken.
        self.most_expensive: dict[tuple[str, str], Amounts] = {}
        #: By model, how many times the expected input, output and cost it has billed, at most.
        self._excess: defaultdict[str, Amounts] = defaultdict(dict)
        self._reserved: list[Amounts] = []
        self._changed = threading.Condition()

    def amounts_in(self, model: str, stated: Mapping[str, Any]) -> Amounts:
        """The calls, tokens and cost in a usage of any form. Unknown amounts are left out."""
        usage = usage_from(stated)
        tokens = [usage.get(name) for name in ("input_tokens", "output_tokens")]
        found = {
            "calls": usage.get("calls", 1),
            "tokens": usage.get("total_tokens") if None in tokens else sum(filter(None, tokens)),
            "cost": cost_of(usage, self.prices.get(str(stated.get("model") or model))),
        }
        return {name: amount for name, amount in found.items() if amount is not None}

    def exceeded_by(self, *calls: Amounts) -> list[str]:
        """The limits that these would break. A sum of floats may be off in its last digits."""
        return [
            name
            for name, limit in self.limits.items()
            if self.spent[name] + sum(call.get(name, 0) for call in calls) > limit * (1 + 1e-12)
        ]

    def stop(self, name: str, why: str) -> StopError:
        """The error that ends the run at this limit."""
        return StopError(
            f"the budget stops the run ({name}: {self.spent[name]:.6g} of {self.limits[name]:.6g} "
            f"spent, and {why}); all answers are kept, and running it again goes on from here"
        )

    def require(self, most: Amounts, what: str) -> None:
        """Stop the run unless there is this much left."""
        for name in self.exceeded_by(most):
            raise self.stop(name, f"{what} may take {most.get(name, 0):.6g}")

    @contextmanager
    def reserving(self, model: str, expected: Usage) -> Iterator[None]:
        """Reserve the most that a request may take. If others leave no room, wait for them."""
        with self._changed:
            while self.exceeded_by(wanted := self.most_for(model, expected), *self._reserved):
                if not self._reserved:
                    self.require(wanted, "a call")
                self._changed.wait()
            self._reserved.append(wanted)
        try:
            yield
        finally:
            with self._changed:
                self._reserved.remove(wanted)
                self._changed.notify_all()

    def most_for(self, model: str, expected: Usage) -> Amounts:
        """The most that a request may take, allowing for the server's worst overbilling so far."""
        excess = self._excess[model]
        most = self.amounts_in(model, {k: v * excess.get(k, 1) for k, v in expected.items()})
        return most | ({"cost": most["cost"] * excess.get("cost", 1)} if "cost" in most else {})

    def due_for(self, model: str, expected: Usage, usage: Usage) -> Amounts:
        """What to charge for a request: its usage, or the most possible if that is incomplete."""
        due = self.amounts_in(model, usage)
        if not is_complete(usage):
            return greatest(due, self.most_for(model, expected))
        counts = {name: usage[name] for name in ("input_tokens", "output_tokens")}
        excess = {name: count / expected[name] for name, count in counts.items()}
        if plain := self.amounts_in(model, counts).get("cost"):
            excess["cost"] = due["cost"] / plain
        with self._changed:
            above = {name: times for name, times in excess.items() if times > 1}
            self._excess[model] = greatest(self._excess[model], above)
        return due

    def charge(self, amounts: Amounts) -> None:
        with self._changed:
            self.spent.update(amounts)


class Account:
    """What one target has taken from the budget, for a system that makes its own calls."""

    def __init__(self, budget: Budget, model: str) -> None:
        self.budget, self.model = budget, model
        self.paid: Amounts = {}
        #: What the system has said that it took. None until it has.
        self.reported: Amounts | None = None
        #: Set once the target has to be stopped.
        self.stop: StopError | None = None
        self._lock = threading.Lock()

    def pay(self, total: Amounts) -> None:
        """Charge the part of this running total that has not been paid yet."""
        with self._lock:
            before, self.paid = self.paid, greatest(self.paid, total)
            self.budget.charge({k: paid - before.get(k, 0) for k, paid in self.paid.items()})

    def report(self, usage: Mapping[str, Any]) -> None:
        self.reported = self.budget.amounts_in(self.model, usage)
        self.pay(self.reported)

    def has_room(self, what: str, *ahead: Amounts) -> bool:
        """A target that has started may go on, unless it alone would exceed the whole budget."""
        wanted = sum(map(Counter, ahead), Counter[str]())
        for name, limit in self.budget.limits.items():
            if not self.stop and self.paid.get(name, 0) + wanted[name] > limit * (1 + 1e-12):
                self.stop = self.budget.stop(name, f"{what} may take {wanted[name]:.6g}")
        return not self.stop
