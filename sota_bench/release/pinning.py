"""Each model's own pins and movements, as a release file for that model alone would give them."""

import datetime
import math
from dataclasses import replace
from pathlib import Path

from sota_bench.core.units import about
from sota_bench.grading import Grader
from sota_bench.measure.comparison import change_of_delta
from sota_bench.measure.scores import RepeatScores
from sota_bench.measure.wording import with_scope
from sota_bench.release.history import ROLES, Pins, graded_before, pin_for
from sota_bench.release.repeats import as_varying
from sota_bench.release.results import Movement, SliceResult
from sota_bench.release.settings import ReleaseFile
from sota_bench.storage.pins import (
    DeltaResult,
    facts,
    is_rule_based,
    last_revisions,
    order,
    scores_alike,
    series,
)


def _alone(result: SliceResult, method: str, settings: ReleaseFile) -> SliceResult:
    """One method and its plain call, under the names that they have without their model's."""
    own, selection, naive = settings.of_system(method), result.selection, result.naive_of(method)
    names = {name: settings.own_name(name) for name in (naive, method)}
    systems = [
        s.model_copy(update={"name": names[s.name]}) for s in selection.systems if s.name in names
    ]
    contamination = selection.contamination
    if own.model_cutoff and contamination == settings.missing_cutoffs:
        contamination = None  # it is another model's cutoff that is missing
    return replace(
        result,
        selection=selection.amended(
            systems=systems, contamination=contamination, dataset_hash=selection.dataset_hash
        ),
        systems={plain: result.systems[name] for name, plain in names.items()},
        comparisons={names[method]: result.comparisons[method]},
        models={plain: result.models[name] for name, plain in names.items()},
        naives={names[method]: names[naive]},
    )


def _came_before(one: DeltaResult, other: DeltaResult) -> bool:
    """Whether two dates, or two sequence numbers, put one model of a file before another."""
    first, second = ((facts(pin)["date"], facts(pin).get("sequence", 0)) for pin in (one, other))
    return bool(first[0]) == bool(second[0]) and first < second


def _scored_again(
    before: DeltaResult, result: SliceResult, workspace: Path
) -> list[RepeatScores] | None:
    """A pin's two systems and then the present two, on the rows that all were scored on.

    It is None if the pin's runs were not kept.
    """
    selection, now = result.selection, list(result.systems.values())
    (names, naive), (_, method) = (
        graded_before(before, role, selection.everything, selection.targets, workspace)
        for role in ROLES
    )
    if not (naive and method):
        return None
    rows = [row for row in selection.rows if row.finding_id in names]
    grader, runs = Grader(rows, selection.task), [naive, method, *(each.runs for each in now)]
    tables = (grader.score(about(rows, each)).answers for each in runs)
    # The earlier systems are taken to vary from run to run if the present ones do.
    varies = [each.scores.sums.varies for each in now] * 2
    return list(map(grader.scores_of, map(as_varying, tables, varies)))


def _moved(
    pin: DeltaResult, before: DeltaResult, result: SliceResult, systems: list[RepeatScores] | None
) -> tuple[float | None, float | None, float | None, str]:
    """How far the delta has moved, the bounds of its interval, and the basis of these figures."""
    metric = result.primary_metric
    if not systems:
        is_alike = scores_alike(pin.scorer_version, before.scorer_version)
        if pin.dataset_hash != before.dataset_hash or not is_alike:
            return None, None, None, "other rows or another scorer, and the runs were not kept"
        moved = pin.delta[metric] - before.delta.get(metric, math.nan)
        basis = "the pins; an interval needs the runs"
        return None if math.isnan(moved) else moved, None, None, basis
    rows = f"the {systems[0].answers['finding_id'].nunique()} rows scored in both"
    if (found := change_of_delta(metric, systems)) is None:
        return None, None, None, f"{metric} is undefined on {rows}"
    basis = with_scope(f"both graded again on {rows}", found.scope)
    if any(facts(each).get("contamination") for each in (before, pin)):
        basis += "; possibly contaminated"
    return found.value, found.low, found.high, basis


def _previous(pin: DeltaResult, history: Pins) -> DeltaResult | None:
    """The last result before this one, of the same method on the same slice."""
    earlier = (
        each
        for each in last_revisions(history).values()
        if (series(each), is_rule_based(each)) == (series(pin), is_rule_based(pin))
        if order(each) < order(pin)
    )
    return max(earlier, key=order, default=None)


def pins_and_movements(
    results: dict[str, SliceResult],
    settings: ReleaseFile,
    primary: tuple[str, str],
    stored: Pins,
    shown: Pins,
    workspace: Path,
) -> tuple[Pins, list[Movement]]:
    """The release's pins, and how far each gain has moved since the result before it.

    `stored` are all earlier pins. A movement is measured only from those in `shown`.
    """
    pins, parts = Pins(), dict[tuple[str, str], tuple[str, SliceResult]]()
    # The new pins share one time, which is how `follow_in_time` knows that they are one release.
    now = datetime.datetime.now(datetime.UTC).isoformat()
    for name, result in results.items():
        for method in result.comparisons:
            own, alone = settings.of_system(method), _alone(result, method, settings)
            path, pin = pin_for(alone, own, stored, now, is_primary=(name, method) == primary)
            pins[path], parts[name, method] = pin, (path, alone)
    of_release = {(pins[k].model_label, *series(pins[k])): alone for k, alone in parts.values()}
    others = {k: p for k, p in shown.items() if (p.model_label, *series(p)) not in of_release}
    movements = []
    for (name, method), (path, alone) in parts.items():
        pin = pins[path]
        history = others | {k: each for k, each in pins.items() if _came_before(each, pin)}
        history |= {k: each for k, each in shown.items() if each.model_label == pin.model_label}
        if not (before := _previous(pin, history | {path: pin})):
            continue
        if (since := before.model_label) == pin.model_label:
            since, other = facts(before)["date"] or since, None
        else:  # the runs of another model of this release are not stored yet
            other = of_release.get((since, *series(pin)))
        systems = other and [s.scores for each in (other, alone) for s in each.systems.values()]
        moved = _moved(pin, before, alone, systems or _scored_again(before, alone, workspace))
        movements.append(Movement(name, method, since, alone.primary_metric, *moved))
    return pins, movements
