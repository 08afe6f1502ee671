"""The `leaderboard` command."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from sota_bench.cli import options
from sota_bench.cli.command import Output, text_table
from sota_bench.cli.scores import missing_floors

if TYPE_CHECKING:
    from sota_bench.measure.ranking import Leaderboard, Standing


def _cost(flag: str) -> tuple[str, float]:
    name, _, amount = flag.rpartition("=")
    try:
        return name, float(amount)
    except ValueError:
        raise ValueError(f"write --cost as NAME=NUMBER, not {flag!r}") from None


def _line(each: "Standing", board: "Leaderboard") -> dict[str, Any]:
    from sota_bench.text.display import cell_text

    line = {
        "rank": each.rank,
        "could be": each.rank_interval and " to ".join(map(str, sorted({*each.rank_interval}))),
        "system": each.name,
        board.metric: None if each.value is None else f"{each.value:.3f}",
        "95% interval": each.interval and "{:.3f} to {:.3f}".format(*each.interval),
    }
    if any(system.unanswered for system in board.systems):
        line["unanswered"] = round(each.unanswered or 0.0)
    if any(system.cost is not None for system in board.systems):
        line["cost"] = cell_text(each.cost) + " (frontier)" * bool(each.on_frontier)
    return line


def _notes(board: "Leaderboard") -> Iterator[str]:
    from sota_bench.measure.wording import NARROW_SCOPE, floors_sentence
    from sota_bench.text.titles import metric_title

    direction = "lower" if board.lower_is_better else "higher"
    yield f"{metric_title(board.metric)}: {direction} is better."
    if any(each.unanswered for each in board.systems):
        yield "Unanswered rows count as wrong."
    if board.scope == "these":
        yield NARROW_SCOPE
    if board.floors:
        yield floors_sentence(board.floors, board.metric)
    if not board.pairs:
        yield "This metric has no test between two systems, so each could have any rank."
        return
    yield "With 95% confidence, every system's true rank is in the range under “could be”."
    differing = [pair for pair in board.pairs if pair.differs]
    yield f"After Holm's correction, {len(differing)} of {len(board.pairs)} pairs differ."
    for name in dict.fromkeys(pair.system for pair in differing):
        yield f"  {name} beats {', '.join(p.other for p in differing if p.system == name)}"
    if weak := sum(pair.verdict == "UNDERPOWERED" for pair in board.pairs):
        yield f"Pairs with too little evidence for a verdict (UNDERPOWERED): {weak}."


def leaderboard(
    dataset: options.Dataset,
    predictions: Annotated[
        list[str], Argument(help="For each system, a file of predictions or a folder of repeats.")
    ],
    metric: options.Metric = None,
    split: options.Split = None,
    cost: Annotated[
        tuple[str, ...],
        Option(metavar="NAME=X", help="What one run of a system costs. May be repeated."),
    ] = (),
    repo: options.Clones = (),
    cwe_map: options.CweMap = None,
) -> Output:
    """Rank many systems, with an interval for each score and each rank."""
    from sota_bench.api import ranking
    from sota_bench.api.measuring import load_slice
    from sota_bench.storage.repositories import Repositories

    costs = dict(map(_cost, cost))
    rows, repos = load_slice(dataset), Repositories.from_flags(repo).mapped
    board = ranking.leaderboard(
        rows, predictions, metric=metric, costs=costs, split=split, repos=repos, cwe_map=cwe_map
    )
    lines = [_line(each, board) for each in board.systems]
    table = text_table([list(lines[0]), *(list(line.values()) for line in lines)])
    notes = filter(None, [*_notes(board), missing_floors(rows, bool(board.floors))])
    return Output("\n".join([table, "", *notes]), board.to_dict())
