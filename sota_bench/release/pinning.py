"""Each model's own pins and movements, as a release file for that model alone would give them."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sota_bench.measure.comparison import change_of_delta
from sota_bench.measure.wording import with_scope
from sota_bench.release.history import Pins, movements, pins_of
from sota_bench.release.results import Movement, SliceResult
from sota_bench.release.settings import ReleaseFile
from sota_bench.storage.pins import DeltaResult, facts, series


class _Part(NamedTuple):
    """One comparison, with its model's settings and under its systems' own names."""

    settings: ReleaseFile
    result: SliceResult
    method: str


def _part(result: SliceResult, method: str, settings: ReleaseFile) -> _Part:
    own, selection, naive = settings.of_system(method), result.selection, result.naive_of(method)
    names = {name: settings.own_name(name) for name in (naive, method)}
    systems = [
        s.model_copy(update={"name": names[s.name]}) for s in selection.systems if s.name in names
    ]
    contamination = selection.contamination
    if own.model_cutoff and contamination == settings.missing_cutoffs:
        contamination = None  # it is another model's cutoff that is missing
    alone = replace(
        result,
        selection=replace(selection, systems=systems, contamination=contamination),
        systems={plain: result.systems[name] for name, plain in names.items()},
        comparisons={names[method]: result.comparisons[method]},
        models={plain: result.models[name] for name, plain in names.items()},
        naives={names[method]: names[naive]},
    )
    return _Part(own, alone, names[method])


def _came_before(one: DeltaResult, other: DeltaResult) -> bool:
    """Among one file's models, only two dates or two places in a series say so."""
    first, second = ((facts(pin)["date"], facts(pin).get("sequence", 0)) for pin in (one, other))
    return bool(first[0]) == bool(second[0]) and first < second


def _between(before: _Part, part: _Part, movement: Movement) -> Movement:
    """Two models of one release have their runs at hand, before either is stored."""
    systems = [each.scores for p in (before, part) for each in p.result.systems.values()]
    if (found := change_of_delta(movement.metric, systems)) is None:
        return movement
    basis = f"both graded on the {len(part.result.selection.rows)} rows of this release"
    basis = with_scope(basis, found.scope)
    if any(each.result.selection.contamination for each in (before, part)):
        basis += "; possibly contaminated"
    return replace(movement, moved=found.value, low=found.low, high=found.high, basis=basis)


def pins_and_movements(
    results: dict[str, SliceResult],
    settings: ReleaseFile,
    primary: tuple[str, str],
    stored: Pins,
    shown: Pins,
    workspace: Path,
) -> tuple[Pins, list[Movement]]:
    """`stored` are all earlier pins, and `shown` those from which a movement is taken."""
    pins, parts = Pins(), dict[tuple[str, str], tuple[_Part, Pins]]()
    for name, result in results.items():
        for method in result.comparisons:
            part = _part(result, method, settings)
            first = name, part.method if (name, method) == primary else ""
            pins |= (own := pins_of({name: part.result}, part.settings, first, stored))
            parts[name, method] = part, own
    by_label = {(p.settings.label, name, p.method): p for (name, _), (p, _) in parts.items()}
    others = {k: pin for k, pin in shown.items() if (pin.model_label, *series(pin)) not in by_label}
    moved = []
    for (name, method), (part, own) in parts.items():
        [now] = own.values()
        history = others | {k: pin for k, pin in pins.items() if _came_before(pin, now)}
        history |= {k: pin for k, pin in shown.items() if pin.model_label == now.model_label}
        for each in movements(own, history, {name: part.result}, workspace):
            before = by_label.get((each.since, name, part.method))
            moved.append(replace(_between(before, part, each) if before else each, method=method))
    return pins, moved
