"""A release's pins, the pins before it, and the movement between them."""

import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sota_bench._files import digest, json_lines, jsonl_text, reading, write_atomically
from sota_bench._jackknife import Sample
from sota_bench._metrics import METRICS
from sota_bench._pins import DeltaResult, as_floats, load_baseline, pin_baseline, signed_delta
from sota_bench._toml import slug
from sota_bench.corpus.registry import EMBEDDED
from sota_bench.formats.predictions import prediction_record, read_answer
from sota_bench.release._answers import about
from sota_bench.release._results import Movement, Release, SliceResult
from sota_bench.release._settings import ReleaseFile
from sota_bench.scorer import SCORER_VERSION, score_repeats

Pins = dict[str, DeltaResult]
_ROLES = ("naive", "method")


def stored_pins(workspace: Path) -> Pins:
    """Those that ship with us, and the workspace's own."""
    return {
        file.relative_to(folder).as_posix(): load_baseline(file)
        for folder in (EMBEDDED / "baselines", workspace / "baselines")
        for file in sorted(folder.glob("**/*.json"))
        if not any(part.startswith(".") for part in file.relative_to(folder).parts)
    }


def facts(pin: DeltaResult) -> dict[str, Any]:
    """A pin's details, with what a pin from `pin_baseline` alone does not know left empty."""
    unknown = {"method": "method", "primary_metric": "youden_j", "interval": {}, "revision": 1}
    return {"date": "", "pinned_at": "", **unknown, **(pin.details or {})}


def order(pin: DeltaResult) -> tuple[str, str]:
    return facts(pin)["date"], facts(pin)["pinned_at"]


def series(pin: DeltaResult) -> tuple[str, str]:
    return pin.dataset_fingerprint, facts(pin)["method"]


def _graded_copies(result: SliceResult, system: str) -> dict[str, str]:
    """Each run as it was graded, by its digest: journals grow, and recorded files can change."""
    selection, copies = result.selection, {}
    for repeat, run in enumerate(result.systems[system].runs, 1):
        answers = {answer.finding_id: prediction_record(answer) for answer in run}
        text = jsonl_text(
            {"target_id": selection.targets[name].target_id}
            | answers.get(name, {"finding_id": name, "error": "unanswered"})
            for name in sorted(row.finding_id for row in selection.rows)
        )
        copies[f"{digest(text)[:16]}-{repeat}"] = text
    return copies


def _pin(result: SliceResult, method: str, settings: ReleaseFile, is_primary: bool) -> DeltaResult:
    comparison, selection = result.comparisons[method], result.selection
    registration, kinds = selection.slice.registration, {s.name: s.kind for s in settings.systems}
    names = dict(zip(_ROLES, (settings.naive.name, method), strict=True))
    details = comparison._pinned() | names
    details |= {
        "date": settings.date.isoformat(),
        "pinned_at": datetime.datetime.now(datetime.UTC).isoformat(),
        "model": settings.model,
        "model_cutoff": settings.model_cutoff and settings.model_cutoff.isoformat(),
        "is_primary": is_primary,
        "contamination": selection.contamination,
        "after_the_fact": not registration or registration.after_the_fact,
        "credit": registration.credit if registration else "",
        "kinds": {role: kinds[name] for role, name in names.items()},
        "medians": {role: result.systems[name].scores.median for role, name in names.items()},
        "runs": {role: list(_graded_copies(result, name)) for role, name in names.items()},
    }
    naive, ours = as_floats(comparison.naive.mean), as_floats(comparison.method.mean)
    return DeltaResult(
        settings.label,
        selection.slice.name,
        naive,
        ours,
        signed_delta(ours, naive),
        selection.dataset_hash,
        SCORER_VERSION,
        comparison.significance,
        details=details,
    )


def _file_name(pin: DeltaResult) -> str:
    """Named for what was measured, so the same result finds its pin and another gets its own."""
    known = facts(pin)
    verdicts = [estimate["verdict"] for estimate in known["tested"]]
    content = [
        pin.dataset_hash,
        pin.scorer_version,
        known["runs"],
        known["primary_metric"],
        verdicts,
    ]
    name = f"{slug(pin.dataset_fingerprint)}--{slug(known['method'])}"
    return f"{slug(pin.model_label)}/{name}--{digest([content, known['contamination']])[:8]}.json"


def pins_of(
    results: Mapping[str, SliceResult],
    settings: ReleaseFile,
    primary: tuple[str, str],
    stored: Pins,
) -> Pins:
    pins = {}
    for name, result in results.items():
        for method in result.comparisons:
            pin = _pin(result, method, settings, (name, method) == primary)
            same = (p for p in stored.values() if p.model_label == pin.model_label)
            assert pin.details is not None
            pin.details["revision"] = 1 + sum(series(each) == series(pin) for each in same)
            pins[_file_name(pin)] = stored.get(_file_name(pin), pin)
    return pins


def _graded_file(workspace: Path, name: str) -> Path:
    return workspace / "runs" / "graded" / f"{slug(name)}.jsonl"


def store(release: Release) -> None:
    for result in release.slices.values():
        for system in result.systems:
            for name, text in _graded_copies(result, system).items():
                write_atomically(_graded_file(release.workspace, name), text)
    for name, pin in release.pins.items():
        if not (file := release.workspace / "baselines" / name).exists():
            pin_baseline(pin, file)


def _graded_before(pin: DeltaResult, role: str, workspace: Path) -> list[dict[str, Any]]:
    """An earlier release's runs by target id, or none if they were not kept."""
    files = [_graded_file(workspace, name) for name in facts(pin).get("runs", {}).get(role, [])]
    runs = []
    for file in files if all(map(Path.exists, files)) else []:
        with reading(file) as lines:
            runs.append({record["target_id"]: record for _, record in json_lines(lines)})
    return runs


def _moved(
    pin: DeltaResult, before: DeltaResult, result: SliceResult, workspace: Path
) -> tuple[float | None, float | None, float | None, str]:
    selection, metric = result.selection, result.primary_metric
    then = [_graded_before(before, role, workspace) for role in _ROLES]
    if not all(then):
        if (pin.dataset_hash, pin.scorer_version) != (before.dataset_hash, before.scorer_version):
            return None, None, None, "other rows or another scorer, and the runs were not kept"
        moved = pin.delta[metric] - before.delta.get(metric, float("nan"))
        return moved if moved == moved else None, None, None, "the pins; an interval needs the runs"
    ids = {row.finding_id: selection.targets[row.finding_id].target_id for row in selection.rows}
    rows = [row for row in selection.rows if ids[row.finding_id] in then[0][0]]
    asked = [(row.finding_id, ids[row.finding_id]) for row in rows]
    old = [
        [[read_answer(name, run[t]) for name, t in asked if "error" not in run[t]] for run in runs]
        for runs in then
    ]
    new = [about(rows, result.systems[facts(pin)[role]].runs) for role in _ROLES]
    sample = Sample(*(score_repeats(rows, runs)._outcomes for runs in (*old, *new)))
    if (found := sample.contrast(METRICS[metric], (1, -1, -1, 1))) is None:
        return None, None, None, f"{metric} is undefined on the {len(rows)} rows scored in both"
    basis = f"both graded again on the {len(rows)} rows scored in both"
    if selection.contamination or facts(before).get("contamination"):
        basis += "; possibly contaminated"
    return found.value, found.low, found.high, basis


def movements(
    pins: Pins, history: Pins, results: Mapping[str, SliceResult], workspace: Path
) -> list[Movement]:
    found = []
    for pin in pins.values():
        earlier = [
            each
            for each in history.values()
            if series(each) == series(pin)
            and each.model_label != pin.model_label
            and order(each) < order(pin)
        ]
        if earlier:
            before, result = max(earlier, key=order), results[pin.dataset_fingerprint]
            moved = _moved(pin, before, result, workspace)
            name, method = series(pin)
            found.append(Movement(name, method, before.model_label, result.primary_metric, *moved))
    return found
