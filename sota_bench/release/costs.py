"""What a method's gain cost, and what each flaw cost to find."""

from sota_bench.core.capabilities import ListsFlaws
from sota_bench.measure.scores import RepeatScores
from sota_bench.release.results import SliceResult
from sota_bench.runs.spending import Spending


def _spent(result: SliceResult, method: str) -> tuple[Spending, Spending] | None:
    naive, ours = (
        result.systems[name].origin.spending for name in (result.naive_of(method), method)
    )
    return (naive, ours) if naive and ours and method in result.comparisons else None


def price_of_gain(result: SliceResult, method: str) -> tuple[float | None, float | None]:
    """The cost of a run above naive's, and that for each hundredth gained, if there is a gain."""
    match _spent(result, method):
        case Spending(cost=float(naive)), Spending(cost=float(ours)):
            primary = result.comparisons[method].primary
            gained = primary.delta * 100 if primary else 0
            return ours - naive, (ours - naive) / gained if gained > 1e-9 else None
    return None, None


def flaws_found(scores: RepeatScores) -> float:
    """How many of an audit's known flaws the mean run found."""
    return (scores.mean["n_flaws"] or 0) * (scores.mean["recall"] or 0)


def cost_per_flaw(result: SliceResult, system: str) -> float | None:
    """On an audit, the cost of a run over the known flaws that it found, if it found any."""
    if not isinstance(result.selection.task, ListsFlaws) or system not in result.costs:
        return None
    found = flaws_found(result.systems[system].scores)
    return result.costs[system] / found if found else None


def cost_sentences(result: SliceResult, method: str) -> list[str]:
    sentences = _run_sentences(result, method)
    ours, naive = (cost_per_flaw(result, name) for name in (method, result.naive_of(method)))
    if ours is not None and naive is not None and (ours or naive):
        sentences.append(f"Each known flaw that is found costs {ours:,.4g} against {naive:,.4g}.")
    return sentences


def _run_sentences(result: SliceResult, method: str) -> list[str]:
    if not (both := _spent(result, method)):
        return []
    sentences = _compared(*both)
    if sentences and (count := sum(each.unstated for each in both)):
        calls = "call" if count == 1 else "calls"
        sentences.append(f"That leaves out {count:,} {calls} of unknown size.")
    return sentences


def _compared(naive: Spending, ours: Spending) -> list[str]:
    if naive.cost and ours.cost is not None:
        times = f"{ours.cost / naive.cost:.1f} times as much"
        return [f"A run costs {ours.cost:,.4g} against {naive.cost:,.4g}, {times}."]
    theirs, taken = ((x.input_tokens or 0) + (x.output_tokens or 0) for x in (naive, ours))
    if theirs and taken:
        times = f"{taken / theirs:.1f} times as many"
        return [f"A run takes {taken:,.0f} tokens against {theirs:,.0f}, {times}."]
    return []
