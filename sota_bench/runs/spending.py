"""Prices, and what the calls in a journal have cost."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import Field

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


def estimated_tokens(text: str) -> int:
    """Near the count of tokenizers that split code finely, and above that of the others."""
    return len(text.encode(errors="replace")) // 3 + 1


def cost_of(usage: Usage, price: Price | None) -> float | None:
    """What was billed, or else what the prices give, or else what a program estimates."""
    if "cost" in usage or not (price and {"input_tokens", "output_tokens"} <= usage.keys()):
        return number(usage.get("cost", usage.get("list_cost")))
    # Of several calls only the sum is known, so each is priced by their mean input.
    price = price.for_input(usage["input_tokens"] / (usage.get("calls") or 1))
    return price.of(**{name: usage[name] for name in COUNTS[1:] if name in usage})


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
        per_run(lambda usage: cost_of(usage, prices.get(usage["model"]))),
        sorted({str(usage.get("served_by") or usage["model"]) for usage in answering}),
        sum(bool(usage.get("truncated")) for usage in usages),
        sum(usage.get("unstated", 0) for usage in usages) + reports.count(None) * any(reports),
    )
