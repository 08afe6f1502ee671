"""Making and storing a release's pins, and the graded answers that are kept with them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from operator import itemgetter
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from sota_bench.core.digests import digest, slug
from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import Target, input_part
from sota_bench.core.units import Runs
from sota_bench.corpus import ledger
from sota_bench.formats.imports import predictions_text
from sota_bench.release.answers import Answered
from sota_bench.release.results import Release, SliceResult
from sota_bench.release.settings import ReleaseFile
from sota_bench.replies.predictions import GRADED_FIELDS, read_answer
from sota_bench.scorer import SCORER_VERSION
from sota_bench.slices.lineage import latest_ids
from sota_bench.storage.files import json_lines, jsonl_text, reading, write_atomically
from sota_bench.storage.layout import graded_file, run_file, run_numbers, system_folder
from sota_bench.storage.pins import (
    DeltaResult,
    as_floats,
    facts,
    last_revisions,
    pin_baseline,
    series,
    signed_delta,
)
from sota_bench.storage.tables import records_in

Pins = dict[str, DeltaResult]
ROLES = ("naive", "method")
_ONLY_IF_SET = ("sequence", "fixed_reference")


def _graded_lines(run: pd.DataFrame, targets: Mapping[str, Target]) -> Iterator[dict[str, Any]]:
    """One run's predictions as JSON objects, in the order of their ids."""
    cells = run[GRADED_FIELDS].dropna(axis="columns", how="all").astype(object)
    for said in sorted(records_in(cells.where(cells.notna(), None)), key=itemgetter("finding_id")):
        line = {"target_id": targets[said["finding_id"]].target_id}
        if "findings" in said:
            # These copies may be committed, and a message could describe an undisclosed flaw.
            said["findings"] = [each.to_dict() | {"message": ""} for each in said["findings"]]
        yield line | said | ({} if "predicted_label" in said else {"error": "unanswered"})


#: Each system's runs as they are kept with a pin. They are made once, since that takes time.
_COPIES = WeakKeyDictionary[Answered, dict[str, str]]()


def _graded_copies(answered: Answered) -> dict[str, str]:
    """Each run as it was graded, by its digest: journals grow, and recorded files can change."""
    if answered not in _COPIES:
        targets, copies = answered.selection.targets, {}
        for repeat, run in answered.scores.answers.groupby("repeat"):
            text = jsonl_text(_graded_lines(run, targets))
            copies[f"{digest(text)[:16]}-{repeat}"] = text
        _COPIES[answered] = copies
    return _COPIES[answered]


def _pin(result: SliceResult, settings: ReleaseFile, is_primary: bool, now: str) -> DeltaResult:
    [(method, comparison)], selection = result.comparisons.items(), result.selection
    registration, kinds = selection.slice.registration, {s.name: s.kind for s in selection.systems}
    names = dict(zip(ROLES, (result.naive, method), strict=True))
    details = comparison._pinned() | names
    details |= {
        "date": "" if settings.sequence else settings.date.isoformat(),
        **settings.model_dump(include=set(_ONLY_IF_SET), exclude_defaults=True),
        "pinned_at": now,
        "model": settings.model,
        "model_cutoff": settings.model_cutoff and settings.model_cutoff.isoformat(),
        "is_primary": is_primary,
        "contamination": selection.contamination,
        "after_the_fact": selection.after_the_fact,
        "slice_version": selection.version,
        "credit": registration.credit if registration else "",
        "kinds": {role: kinds[name] for role, name in names.items()},
        "medians": {role: result.systems[name].scores.median for role, name in names.items()},
        "spending": {
            role: asdict(spent)
            for role, name in names.items()
            if (spent := result.systems[name].origin.spending) and spent.calls
        },
        "runs": {role: list(_graded_copies(result.systems[name])) for role, name in names.items()},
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


def _margin_of(pin: DeltaResult) -> float | None:
    return (facts(pin).get("non_inferiority") or {}).get("margin")


def predates_margin(answered: Answered, label: str, method: str, stored: Pins) -> bool:
    """Whether the first pin of this method, or of its answers, lacked the present margin."""
    found, runs = answered.selection.slice, _graded_copies(answered).keys()
    own = [
        pin
        for pin in stored.values()
        if pin.dataset_fingerprint == found.name
        if (pin.model_label, facts(pin)["method"]) == (label, method)
        or any(runs & each for each in facts(pin).get("runs", {}).values())
    ]
    first = min(own, key=lambda pin: facts(pin)["pinned_at"], default=None)
    return first is not None and _margin_of(first) != found.settings.get("margin")


def _essentials(pin: DeltaResult, with_date: bool) -> list[Any]:
    """What makes two pins the same result."""
    known = facts(pin)
    verdicts = [estimate["verdict"] for estimate in known.get("tested", [])]
    keys = ("runs", "naive", "primary_metric", "contamination", "model", *["date"] * with_date)
    added = [[key, known[key]] for key in _ONLY_IF_SET if key in known]
    if margin := _margin_of(pin):
        added.append([margin, known["no_worse_and_cheaper"]])
    return [pin.dataset_hash, pin.scorer_version, verdicts, *map(known.get, keys), *added]


def pin_for(
    result: SliceResult, settings: ReleaseFile, stored: Pins, now: str, *, is_primary: bool
) -> tuple[str, DeltaResult]:
    """The path and pin of a result with one method: a stored pin that equals it, or a revision."""
    pin = _pin(result, settings, is_primary, now)
    own = {
        name: each
        for name, each in last_revisions(stored).items()
        if (each.model_label, series(each)) == (pin.model_label, series(pin))
    }
    revision = max((facts(each)["revision"] for each in own.values()), default=0) + 1
    with_date = "date" in settings.model_fields_set
    for name, current in own.items():
        is_candidate = with_date or facts(current)["revision"] == revision - 1
        if is_candidate and _essentials(current, with_date) == _essentials(pin, with_date):
            return name, current
    # The digest keeps two clones from writing different pins under one name.
    name = "--".join([*map(slug, series(pin)), f"{revision}-{digest(_essentials(pin, True))[:8]}"])
    return f"{slug(pin.model_label)}/{name}.json", replace(
        pin, details=facts(pin) | {"revision": revision}
    )


def keep_latest(workspace: Path, slice_name: str, system: str, runs: Runs) -> None:
    """Write a system's predictions to its folder `latest`, for `gate`, `score` and `compare`."""
    folder = system_folder(workspace, slice_name, system)
    for repeat in run_numbers(folder, "latest"):
        run_file(folder, "latest", repeat).unlink()
    for repeat, answers in enumerate(runs, 1):
        write_atomically(run_file(folder, "latest", repeat), predictions_text(answers))


def store(release: Release) -> None:
    for result in release.slices.values():
        if not result.selection.everything.is_derived:
            ledger.record(result.selection.slice, result.selection.everything)
        for system, answered in result.systems.items():
            if answered.origin.spending:  # recorded answers are in a file already
                keep_latest(release.workspace, result.selection.slice.name, system, answered.runs)
            for name, text in _graded_copies(answered).items():
                write_atomically(graded_file(release.workspace, name), text)
    for name, pin in release.pins.items():
        if not (file := release.workspace / "baselines" / name).exists():
            pin_baseline(pin, file)


def graded_before(
    pin: DeltaResult,
    role: str,
    everything: Sequence[BenchEntry],
    targets: Mapping[str, Target],
    workspace: Path,
) -> tuple[set[str], Runs]:
    """The rows whose input is still the same, and a pin's runs on them, if those were kept."""
    files = [graded_file(workspace, name) for name in facts(pin).get("runs", {}).get(role, [])]
    latest, names, runs = latest_ids(everything), set[str](), []
    inputs = {name: input_part(target.target_id) for name, target in targets.items()}
    for file in files if all(map(Path.exists, files)) else []:
        with reading(file) as opened:
            if not file.name.startswith(digest(text := opened.read())[:16]):
                raise ValueError("these answers were edited after they were pinned; restore them")
        stored = (record for _, record in json_lines(text.split("\n")))
        records = {latest.get(r["finding_id"], r["finding_id"]): r for r in stored}
        same = {k: r for k, r in records.items() if inputs.get(k) == input_part(r["target_id"])}
        runs.append([read_answer(k, r) for k, r in same.items() if "error" not in r])
        names.update(same)
    return names, runs
