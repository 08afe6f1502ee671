"""What the calls that a release still has to make will take, for a dry run."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from sota_bench.core.targets import Target
from sota_bench.release.bill import amounts_in_words
from sota_bench.release.jobs import Run
from sota_bench.runs.spending import Prices, estimated_tokens, spending_in
from sota_bench.systems.strategy import StrategySystem
from sota_bench.text.plurals import counted

_REHEARSED = ("calls", "calls_at_most", "input_tokens", "input_cost", "output_tokens_at_most")
_MEASURED = ("calls", "input_tokens", "output_tokens", "seconds", "cost")


def _rehearsed(run: Run, targets: Sequence[Target], prices: Prices) -> dict[str, Any]:
    """What a strategy's prompts show without a call. Other systems' prompts are not known."""
    if not (isinstance(run.system, StrategySystem) and (provider := run.setup.provider)):
        return dict.fromkeys(_REHEARSED)
    sizes, most = list[int](), 0
    for target in targets:
        sizes += map(estimated_tokens, run.system.rehearse(target, run.setup, longest=False))
        most += len(run.system.rehearse(target, run.setup, longest=True))
    price = prices.get(run.setup.model)
    cost = sum(price.for_input(size).of(size, 0) for size in sizes) if price else None
    values = (len(sizes), most, sum(sizes), cost, most * provider.max_output_tokens)
    return dict(zip(_REHEARSED, values, strict=True))


def estimate(run: Run, repeats: Sequence[Run], prices: Prices) -> dict[str, Any]:
    """The number of a run's targets that wait, and what they will take.

    `expected` scales up what the system took so far, in the one of its `repeats` that has come
    furthest. It is None if nothing waits, or if nothing has been asked.
    """
    waiting = run.job.waiting(run.job.read())
    found = {"waiting": len(waiting), **_rehearsed(run, waiting, prices), "expected": None}
    if not waiting:
        return found
    journals = [each.job.read() for each in repeats]
    journal = min(journals, key=lambda each: len(run.job.waiting(each)))
    if not (sample := [each for each in run.job.distinct if journal.is_settled(each.target_id)]):
        return found
    factor = len(waiting) / len(sample)
    # Where the prompts are known their size counts, since one tree may be a hundred times another.
    if found["input_tokens"] and (size := _rehearsed(run, sample, prices)["input_tokens"]):
        factor = found["input_tokens"] / size
    spent = spending_in([journal], (each.target_id for each in sample), run.setup.model, prices)
    expected = {key: (amount := getattr(spent, key)) and amount * factor for key in _MEASURED}
    return found | {"expected": {"sampled": len(sample), **expected}}


def _amounts(expected: Sequence[dict[str, Any]]) -> list[str]:
    calls, read, written, seconds, cost = (sum(x[key] or 0 for x in expected) for key in _MEASURED)
    minutes = f"{seconds / 60:,.1f} minutes if asked one at a time"
    return [*amounts_in_words(calls, read + written, cost or None), minutes]


def estimate_sentences(runs: Sequence[Run], records: Sequence[dict[str, Any]]) -> Iterator[str]:
    """For each system what its `estimate` expects over all repeats, and then the whole bill."""
    pairs = zip(runs, records, strict=True)
    due = [(run.job.title, run, each) for run, each in pairs if each["waiting"]]
    costs, unsampled, unpriced = [], [], []
    for title, group in groupby(due, itemgetter(0)):
        _, (run, *_), own = zip(*group, strict=True)
        is_billed = run.system.uses_a_model(False)
        if not all(expected := [each["expected"] for each in own]):
            unsampled += [title] * is_billed
            continue
        if expected[0]["cost"] is None:
            unpriced += [title] * is_billed
        else:
            costs += [each["cost"] for each in expected]
        yield (
            f"{title}: going by {counted(expected[0]['sampled'], 'target')} so far, the "
            f"{sum(each['waiting'] for each in own):,} to come will take about "
            f"{', '.join(_amounts(expected))}."
        )
    if costs:
        others = ", without the systems named below" * bool(unsampled or unpriced)
        yield f"The rest of the bill is about {sum(costs):,.4g}{others}."
    if unpriced:
        yield f"No cost is known for {', '.join(unpriced)}; give a `usage` and the model's prices."
    if unsampled:
        yield f"To estimate the whole cost of {', '.join(unsampled)}, first use `run --sample N`."
