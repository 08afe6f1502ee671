"""Whether answers are significantly worse than a pinned or an earlier run."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

from sota_bench.api.measuring import Study
from sota_bench.comparison import compare
from sota_bench.core.rows import BenchEntry, with_row_ids
from sota_bench.core.units import Runs, about, scored_rows
from sota_bench.gate.result import Check
from sota_bench.measure.wording import gap, shortfall, with_scope
from sota_bench.release.history import graded_before
from sota_bench.scorer import SCORER_VERSION, score_repeats
from sota_bench.slices.blinding import identities
from sota_bench.slices.content_hash import fingerprint_dataset
from sota_bench.storage.pins import DeltaResult, load_baseline, scores_alike
from sota_bench.storage.tables import Table


def _paired(
    rows: Sequence[BenchEntry], before: Runs, now: Runs, metric: str, notes: list[str]
) -> list[Check]:
    found = compare(rows, about(rows, before), about(rows, now), primary_metric=metric)
    if found.primary is None:
        return [Check(f"regression_{metric}", False, f"{metric} is undefined on the shared rows")]
    if found.verdict == "UNDERPOWERED" and found.primary.delta:
        notes.append(f"A regression cannot be shown here. {shortfall(found.primary)}")
    return [
        Check(
            f"regression_{each.metric}",
            each.verdict != "worse",
            f"{each.metric} moved by {gap(each)}: {with_scope(each.verdict, each.scope)}",
        )
        for each in found.tested
    ]


def _unpaired(pin: DeltaResult, rows: Sequence[BenchEntry], now: Runs, metric: str) -> Check:
    """The pinned run is taken to be as uncertain as this one, and independent of it."""
    splits = (None, *{row.split for row in rows})
    parts = ([row for row in rows if split in (None, row.split)] for split in splits)
    same = next((part for part in parts if fingerprint_dataset(part) == pin.dataset_hash), None)
    if same is None or not scores_alike(pin.scorer_version, SCORER_VERSION):
        raise ValueError(
            "the pin is of other rows or another scorer, and its answers are not in runs/graded/"
        )
    scores, pinned = score_repeats(same, about(same, now)), pin.method_metrics.get(metric, math.nan)
    found, bounds = scores.mean[metric], scores.interval_of(metric)
    if found is None or bounds is None or math.isnan(pinned):
        return Check(f"regression_{metric}", False, f"{metric} is undefined here or in the pin")
    sign = scores.metrics[metric].sign
    margin = math.sqrt(2) * abs(bounds[sign > 0] - found)
    detail = f"{metric} is {found:.4g} against the pin's {pinned:.4g}; chance allows {margin:.2g}"
    return Check(f"regression_{metric}", sign * (pinned - found) <= margin, detail)


def _is_pin(path: Path) -> bool:
    return path.suffix == ".json" and path.is_file() and b'"naive_metrics"' in path.read_bytes()


def regressions(against: Table, study: Study, now: Runs, notes: list[str]) -> list[Check]:
    """Compare the runs with earlier predictions, or with the method of a pin."""
    opened, rows, metric = study.everything, study.grader.rows, study.primary_metric
    if not (isinstance(against, str | os.PathLike) and _is_pin(Path(against))):
        return _paired(rows, list(map(with_row_ids, study.runs(against))), now, metric, notes)
    pin = load_baseline(against)
    targets = identities(opened.task, opened)
    names, before = graded_before(pin, "method", opened, targets, study.context.workspace)
    if shared := [row for row in scored_rows(rows) if row.finding_id in names]:
        return _paired(shared, before, now, metric, notes)
    notes.append("The pin's answers are not in runs/graded/, so the test is unpaired, and weaker.")
    return [_unpaired(pin, rows, now, metric)]
