"""The JSON of one slice's explorer: exact counts over all rows, and the rows that fit."""

from typing import Any

from sota_bench.core.capabilities import ListsFlaws
from sota_bench.release.results import Release
from sota_bench.workbench.explorer import labels
from sota_bench.workbench.explorer.outcomes import by_priority, pair_outcomes, row_outcomes
from sota_bench.workbench.explorer.rows import Rows
from sota_bench.workbench.explorer.texts import script_json

#: Bytes, for all the explorers of a release together.
BUDGET = 6_000_000
#: These bound the time that one takes to build.
MOST_ROWS, _MOST_ANSWERS = 3000, 40_000


def _budget(release: Release, name: str) -> float:
    """One slice's bytes. A small slice needs fewer, and a very large one is sampled anyway."""
    sizes = {k: min(len(each.selection.rows), 500) + 50 for k, each in release.slices.items()}
    return BUDGET * sizes[name] / sum(sizes.values())


def contents(release: Release, name: str) -> str:
    """All that the explorer's script reads. A unit is a twin pair or a single row."""
    result = release.slices[name]
    task, systems = result.selection.task, list(result.systems)
    naive_of = {each: systems.index(result.naive_of(each)) for each in result.comparisons}
    method = release.primary[1] if release.primary[1] in naive_of else next(iter(naive_of))
    compared = systems.index(method), naive_of[method]
    lines = result.systems[method].scores.answers.query("repeat == 1")
    rows = row_outcomes(result, lines)
    views = {"pairs": (pairs := pair_outcomes(rows, lines)), "rows": rows}
    metric = task.metrics.get(result.primary_metric)
    view = "pairs" if len(pairs.units) and metric and metric.unit == "pair" else "rows"

    order = by_priority(rows, pairs, views[view], *compared)
    most_rows = min(MOST_ROWS, _MOST_ANSWERS // sum(map(len, rows.codes)))
    order = order[: most_rows * len(order) // len(lines)]
    spans = [range(*rows.units.searchsorted([unit, unit + 1])) for unit in order]
    ids = lines["finding_id"].tolist()
    shown = Rows(release.only(name), [[ids[at] for at in span] for span in spans])
    room, pooled, kept = _budget(release, name), 0, dict[int, str]()
    for number, span, unit in zip(order, spans, shown.units, strict=True):
        records = zip(shown.records(unit), span, strict=True)
        record: dict[str, Any] = {"rows": [row | {"codes": rows.of(at)} for row, at in records]}
        if unit[0].ground_truth != unit[-1].ground_truth:
            record["codes"] = pairs.of(int(pairs.units.searchsorted(number)))
        room -= len(encoded := shown.pool.paths.hidden_in_data(script_json(record))) + 1
        if kept and shown.pool.size > room:
            break
        kept[number], pooled = encoded, len(shown.pool.values)

    head = {
        "slice": name,
        "systems": [{"name": each, "naive": naive_of.get(each)} for each in systems],
        "method": compared[0],
        "view": view,
        "views": {key: each.summary(*compared) for key, each in views.items()},
        "columns": [*labels.COLUMNS.items(), *([each, each] for each in shown.own_columns)],
        "own": shown.own_columns,
        "shared": release.settings.shared,
        "quotes": not isinstance(task, ListsFlaws),
        "scans": any("n_counted" in each.table for each in result.systems.values()),
        "pool": shown.pool.values[:pooled],
    }
    return f'{script_json(head)[:-1]},"units":[{",".join(kept[k] for k in sorted(kept))}]}}'
