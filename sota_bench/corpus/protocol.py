"""PROTOCOL.md, as checks on one slice."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sota_bench.core.task import METRICS
from sota_bench.corpus import ledger, vault
from sota_bench.formats import read_slice
from sota_bench.slices.validation import problems_in
from sota_bench.storage.files import StrPath
from sota_bench.storage.pins import DeltaResult, facts, last_revisions, order, pins_under
from sota_bench.storage.registry import EMBEDDED, Registration, SliceFile, find_slice, register
from sota_bench.tasks.drift.suite import departures

_HEADROOM_BELOW, _SATURATED_FROM, _FEWEST_FLAWS = 0.5, 0.8, 10


@dataclass(frozen=True)
class SliceStatus:
    """A slice under the protocol. It is sound when `problems` is empty."""

    rows: int
    registered: datetime.date | None
    version: int | None
    admission: str
    problems: list[str]
    recall_admission: str = "unmeasured"


def _measured(naive: Mapping[str, float | None], name: str) -> float | None:
    """The naive system's score, if it rests on enough flaws or cases."""
    flaws = (naive.get("tp") or 0) + (naive.get("fn") or 0)
    cases = (naive.get("n_entries") or 0) - (naive.get("n_withheld") or 0)
    size = flaws if flaws or naive.get("tn") or naive.get("fp") else cases
    value = naive.get(name)
    return value if size > _FEWEST_FLAWS - 0.5 and value == value else None


def admission(naive: Mapping[str, float | None], primary_metric: str) -> str:
    """Whether the naive system leaves a method anything to gain on the primary metric."""
    if (value := _measured(naive, primary_metric)) is None:
        return "unmeasured"
    value = round(1 - value if METRICS[primary_metric].lower_is_better else value, 9)
    if value < _HEADROOM_BELOW:
        return "headroom"
    return "narrow" if value < _SATURATED_FROM else "saturated"


def recall_admission(naive: Mapping[str, float | None]) -> str:
    """The rule that sota_bench 0.1 published. A system that flags every row saturates it."""
    if (recall := _measured(naive, "recall")) is None:
        return "unmeasured"
    return "headroom" if recall < _HEADROOM_BELOW else "saturated"


def stored_pins(workspace: Path) -> dict[str, DeltaResult]:
    """The pins that ship with the package, and the workspace's own."""
    return pins_under(EMBEDDED / "baselines") | pins_under(workspace / "baselines")


def _pins_on(found: SliceFile, pins: Mapping[str, DeltaResult]) -> list[DeltaResult]:
    return sorted((p for p in pins.values() if p.dataset_fingerprint == found.name), key=order)


def scored_unregistered(found: SliceFile, pins: Mapping[str, DeltaResult]) -> bool:
    """Whether answers were seen before the metric was fixed. Registering later does not undo it."""
    if not found.registration or found.registration.after_the_fact:
        return True
    return any(facts(pin).get("after_the_fact") for pin in _pins_on(found, pins))


def validate(dataset: StrPath, workspace: StrPath = ".") -> SliceStatus:
    """Check a slice's rows, its ledger, and that nothing embargoed is tracked or reported."""
    found = find_slice(dataset, Path(workspace))
    rows = read_slice(found.path)
    pins = _pins_on(found, last_revisions(stored_pins(Path(workspace))))
    naive = pins[-1].naive_metrics if pins else {}
    return SliceStatus(
        len(rows),
        found.registration.registered if found.registration else None,
        ledger.version_of(found, rows),
        admission(naive, found.primary_metric(rows)),
        [
            *problems_in(rows),
            *ledger.breaches(found, rows),
            *departures(found.registration, rows),
            *vault.leaks(Path(workspace), rows),
        ],
        recall_admission(naive),
    )


def register_slice(rows_file: StrPath, primary_metric: str | None = None) -> Registration:
    """Fix a slice's primary metric and its present rows, before anything is run on it."""
    if (found := find_slice(rows_file)).registration:
        raise ValueError(f"{found.name} was already registered on {found.registration.registered}")
    rows = read_slice(found.path)
    if problems := problems_in(rows):
        raise ValueError(f"fix this first, since registered rows cannot change: {problems[0]}")
    registration = Registration.today(primary_metric or found.primary_metric(rows))
    register(found.path, registration)
    ledger.record(find_slice(found.path), rows)
    return registration
