"""What calls cost, and a budget that they may not exceed."""

import threading
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from sota_bench.runs.errors import StopError
from sota_bench.runs.journal import Journal
from sota_bench.runs.usage import COUNTS, Usage, is_complete, number, usage_from
from sota_bench.storage.settings import Settings


class Price(Settings):
    """For a million tokens, in any one currency."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)
    cached_input: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    #: By default 1.25 and 2 times `input`, as Anthropic charges.
    cache_write: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    cache_write_1h: float | None = Field(default=None, ge=0, allow_inf_nan=False)

    def for_input(self, tokens: float) -> "Price":
        """The price of a call with this much input. Some list prices rise for a long one."""
        return self

    def of(
        self,
        input_tokens: float,
        output_tokens: float,
        cached_tokens: float = 0,
        cache_write_tokens: float = 0,
        cache_write_1h_tokens: float = 0,
    ) -> float:
        """Each count of cached or written tokens is part of the input, as in a `Usage`."""
        parts = (
            (cached_tokens, self.cached_input, 1),
            (cache_write_tokens - cache_write_1h_tokens, self.cache_write, 1.25),
            (cache_write_1h_tokens, self.cache_write_1h, 2),
        )
        extra = sum(
            count * ((self.input * usual if price is None else price) - self.input)
            for count, price, usual in parts
        )
        return max(input_tokens * self.input + output_tokens * self.output + extra, 0) / 1e6


Prices = Mapping[str, Price]
#: Of `calls`, `tokens` and `cost`.
Amounts = dict[str, float]


class BudgetLimits(Settings):
    """The most that one command may spend."""

    calls: int | None = Field(default=None, ge=0)
    tokens: int | None = Field(default=None, ge=0)
    cost: float | None = Field(default=None, ge=0)


def estimated_tokens(text: str) -> int:
    """Near the count of tokenizers that split code finely, and above that of the others."""
    return len(text.encode(errors="replace")) // 3 + 1


def _cost(usage: Usage, price: Price | None) -> float | None:
    """What was billed, or else what the prices give, or else what a program estimates."""
    if "cost" in usage or not (price and {"input_tokens", "output_tokens"} <= usage.keys()):
        return number(usage.get("cost", usage.get("list_cost")))
    # Of several calls only the sum is known, so each is priced by their mean input.
    price = price.for_input(usage["input_tokens"] / (usage.get("calls") or 1))
    return price.of(**{name: usage[name] for name in COUNTS[1:] if name in usage})


def greatest(*amounts: Amounts) -> Amounts:
    return {name: max(x.get(name, 0) for x in amounts) for each in amounts for name in each}


class Budget:
    """Lets a call start only if what is left would cover its longest possible reply."""

    def __init__(self, budget: BudgetLimits, prices: Prices) -> None:
        self.spent: Counter[str] = Counter()
        self.limits, self._prices = budget.model_dump(exclude_none=True), prices
        #: By system, model and "target" or "session": the most that one has taken.
        self.most_expensive: dict[tuple[str, str, str], Amounts] = {}
        #: By model, how many times the expected input, output and cost it has billed, at most.
        self._excess: defaultdict[str, Amounts] = defaultdict(dict)
        self._held: defaultdict[str, list[Amounts]] = defaultdict(list)
        self._changed = threading.Condition()

    def amounts_in(self, model: str, stated: Mapping[str, Any]) -> Amounts:
        """The calls, tokens and cost in a usage of any form. Unknown amounts are left out."""
        usage = usage_from(stated)
        tokens = [usage.get(name) for name in ("input_tokens", "output_tokens")]
        found = {
            "calls": usage.get("calls", 1),
            "tokens": usage.get("total_tokens") if None in tokens else sum(filter(None, tokens)),
            "cost": _cost(usage, self._prices.get(str(stated.get("model") or model))),
        }
        return {name: amount for name, amount in found.items() if amount is not None}

    def unknown_in(self, amounts: Amounts) -> list[str]:
        """The limits for which these amounts have no figure."""
        return [name for name in self.limits if name not in amounts]

    def note_taken(self, key: tuple[str, str, str], taken: Amounts) -> None:
        """Update `most_expensive`, and warn of any limit for which the system reports no usage."""
        with self._changed:
            self.most_expensive[key] = greatest(self.most_expensive.get(key, {}), taken)
        for name in self.unknown_in(self.most_expensive[key]) if taken else ():
            warnings.warn(
                f"{key[0]} does not report its {name}, so the budget cannot limit that",
                stacklevel=2,
            )

    def exceeded_by(self, *calls: Amounts) -> list[str]:
        """The limits that these would break. A sum of floats may be off in its last digits."""
        return [
            name
            for name, limit in self.limits.items()
            if self.spent[name] + sum(call.get(name, 0) for call in calls) > limit * (1 + 1e-12)
        ]

    def _stop(self, name: str, why: str) -> None:
        raise StopError(
            f"the budget stops the run ({name}: {self.spent[name]:.6g} of {self.limits[name]:.6g} "
            f"spent, and {why}); all answers are kept, and running it again goes on from here"
        )

    def require(self, most: Amounts, what: str = "a call") -> None:
        """Stop the run unless there is this much left."""
        for name in self.exceeded_by(most):
            self._stop(name, f"{what} may take {most.get(name, 0):.6g}")

    def require_some(self, what: str) -> None:
        """Stop the run if a limit has been reached, before something of unknown size."""
        self.require({"calls": 1}, what)
        for name, limit in self.limits.items():
            if self.spent[name] and self.spent[name] >= limit:
                self._stop(name, f"what {what} takes is not yet known")

    @contextmanager
    def reserving(self, most: Callable[[], Amounts], what: str = "a call") -> Iterator[None]:
        """Reserve `most()` of the budget, after waiting for running calls if they leave no room."""
        with self._changed:
            held = self._held[what]
            while self.exceeded_by(wanted := most(), *held):
                # A stop would kill the agents at work, for which there is room.
                if not held:
                    self.require(wanted, what)
                self._changed.wait()
            held.append(wanted)
        try:
            yield
        finally:
            with self._changed:
                held.remove(wanted)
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


@dataclass(frozen=True)
class Spending:
    """One system's mean run. None where a call's tokens or price are not known."""

    calls: float | None
    input_tokens: float | None
    output_tokens: float | None
    #: Summed over targets, so it does not shrink with concurrency.
    seconds: float
    cost: float | None
    models: list[str]
    #: Calls in which the server counted fewer tokens than the prompt has words.
    truncated: int
    #: In all runs, the calls that did not state all that they took, as when they timed out.
    unstated: int = 0


def _usages(journal: Journal, target_id: str, model: str) -> Iterator[Usage]:
    """The calls that we made for a target, and those that the system says it made."""
    # An agent's session is journalled as running totals, so only the last line counts.
    calls = enumerate(journal.calls.get(target_id, []))
    for call in {str(call.get("session", index)): call for index, call in calls}.values():
        reply = call["reply"]
        usage = usage_from(reply)
        is_unstated = "session" not in call and bool(reply.get("partial") or not is_complete(usage))
        yield usage | {
            "model": call["model"],
            "served_by": reply.get("served_by"),
            "truncated": call.get("truncated"),
            "unstated": reply.get("unstated", is_unstated),
            "failed": "cause" in call,
        }
    for said in filter(None, journal.reported.get(target_id, [])):
        yield usage_from(said) | {"model": str(said.get("model") or model)}


def spending_in(
    journals: Sequence[Journal], target_ids: Iterable[str], model: str, prices: Prices
) -> Spending:
    # In a fixed order, or the last digit of a sum could change from one process to the next.
    asked = [(journal, name) for name in sorted(set(target_ids)) for journal in journals]
    usages = [usage for each in asked for usage in _usages(*each, model)]

    def per_run(figure: Callable[[Usage], float | None]) -> float | None:
        """A call that states nothing must not hide what all the others took."""
        values = [each for u in usages if (each := figure(u)) is not None or not u.get("unstated")]
        known = [value for value in values if value is not None]
        return round(sum(known) / len(journals), 9) if known and known == values else None

    seconds = sum(journal.entries.get(name, {}).get("seconds", 0) for journal, name in asked)
    answering = [usage for usage in usages if not usage.get("failed")]
    reports = [each for journal, name in asked for each in journal.reported.get(name, [])]
    return Spending(
        per_run(lambda usage: usage.get("calls", 1)),
        per_run(lambda usage: usage.get("input_tokens")),
        per_run(lambda usage: usage.get("output_tokens")),
        round(seconds / len(journals), 3),
        per_run(lambda usage: _cost(usage, prices.get(usage["model"]))),
        sorted({str(usage.get("served_by") or usage["model"]) for usage in answering}),
        sum(bool(usage.get("truncated")) for usage in usages),
        sum(usage.get("unstated", 0) for usage in usages) + reports.count(None) * any(reports),
    )
