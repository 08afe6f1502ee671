"""The whole cost of a release's runs, including the calls that count for no score."""

from collections.abc import Iterable
from dataclasses import dataclass

from sota_bench.release.jobs import Run
from sota_bench.release.settings import ReleaseFile
from sota_bench.runs.models.listed_prices import sources_of
from sota_bench.runs.spending import spending_in
from sota_bench.text.plurals import counted


def amounts_in_words(calls: float, tokens: float, cost: float | None) -> list[str]:
    counts = {"call": calls, "token": tokens}
    words = [counted(round(count), noun) for noun, count in counts.items() if count]
    return words if cost is None else [*words, f"a cost of {cost:,.4g}"]


@dataclass(frozen=True)
class Bill:
    """The sum over every system, repeat and row that was asked, and the memory control."""

    calls: int
    tokens: int
    #: Of the runs whose cost is known. None if there is no such run.
    cost: float | None
    #: The systems that made calls at an unknown cost.
    unpriced: list[str]
    #: Whose prices were used, where the release file gives none.
    price_sources: list[str]

    @property
    def sentences(self) -> list[str]:
        if not self.calls:
            return []
        amounts = ", ".join(amounts_in_words(self.calls, self.tokens, self.cost))
        whole = f"The whole bill for all runs, repeats and rows: {amounts}."
        if self.cost is not None and self.unpriced:
            whole += f" The cost of {', '.join(self.unpriced)} is not known."
        return [whole, *(f"Costs are by {source}." for source in self.price_sources)]


def bill_of(runs: Iterable[Run], settings: ReleaseFile) -> Bill:
    """Add up the runs' journals. One that several runs share is counted once."""
    prices = settings.price_list
    calls, tokens, costs, unpriced = 0.0, 0.0, list[float](), set[str]()
    for run in {each.job.journal: each for each in runs if not each.system.is_rule_based}.values():
        journal = run.job.read()
        asked = [*journal.entries, *journal.calls]
        spent = spending_in([journal], asked, run.setup.model, prices)
        calls += spent.calls or 0
        tokens += (spent.input_tokens or 0) + (spent.output_tokens or 0)
        if spent.cost is not None:
            costs.append(spent.cost)
        elif spent.calls:
            unpriced.add(run.system.name)
    cost = sum(costs) if costs else None
    return Bill(round(calls), round(tokens), cost, sorted(unpriced), sources_of(prices))
