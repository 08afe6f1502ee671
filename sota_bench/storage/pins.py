"""Pins: a measured delta, written once and checked whenever it is read."""

import json
import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from sota_bench.core.digests import digest
from sota_bench.storage.files import StrPath, json_text, parse_json, reading, write_atomically
from sota_bench.text.display import Tabular

FORMAT_VERSION = 3
SCORER_VERSION_UNSET = "unset"
DATASET_HASH_UNHASHED = "legacy-unhashed"

_METRIC_MAPS = ("naive_metrics", "method_metrics", "delta")
_OUR_SCORERS = {"1", "2", "3", "4", "5"}


@dataclass(frozen=True)
class DeltaResult(Tabular):
    """Method minus naive for one model. `details` has the intervals, verdict and provenance."""

    model_label: str
    dataset_fingerprint: str
    naive_metrics: dict[str, float]
    method_metrics: dict[str, float]
    delta: dict[str, float]
    dataset_hash: str = ""
    scorer_version: str = SCORER_VERSION_UNSET
    significance: dict[str, float] | None = None
    format_version: int = FORMAT_VERSION
    details: dict[str, Any] | None = field(default=None, repr=False)

    def _records(self) -> list[dict[str, Any]]:
        return [
            {"metric": k, "naive": v, "method": self.method_metrics[k], "delta": self.delta[k]}
            for k, v in self.naive_metrics.items()
        ]


def as_floats(metrics: Mapping[str, float | None]) -> dict[str, float]:
    # Always the one NaN object, so that equal results compare equal.
    return {k: math.nan if v is None or math.isnan(v) else float(v) for k, v in metrics.items()}


def signed_delta(
    method_metrics: Mapping[str, float], naive_metrics: Mapping[str, float]
) -> dict[str, float]:
    """First minus second, for each metric."""
    if odd := method_metrics.keys() ^ naive_metrics.keys():
        raise ValueError(f"metric keys differ; only one side has {', '.join(sorted(odd))}")
    return as_floats({name: value - naive_metrics[name] for name, value in method_metrics.items()})


def _check_delta(result: DeltaResult) -> None:
    expected = signed_delta(result.method_metrics, result.naive_metrics)
    stored = as_floats(result.delta)
    for name in expected.keys() | stored.keys():
        one, other = expected.get(name, math.inf), stored.get(name, math.inf)
        if one is not other and not math.isclose(one, other, abs_tol=1e-9):
            raise ValueError(f"the delta of {name} is not method minus naive: the pin was edited")


def _checksum(stored: Mapping[str, Any]) -> str:
    sealed = [*_METRIC_MAPS, "details"]
    if "pinned_at" in stored["details"]:  # a release's pin is history, so its names are sealed too
        sealed += [
            "significance",
            "model_label",
            "dataset_fingerprint",
            "dataset_hash",
            "scorer_version",
        ]
    return digest([stored.get(key) for key in sealed])


def pin_baseline(result: DeltaResult, path: StrPath, *, overwrite: bool = False) -> None:
    """Write a pin atomically. Raises `FileExistsError` if one is there, unless `overwrite`."""
    stored = {key: value for key, value in vars(result).items() if key != "details"}
    for key in _METRIC_MAPS:
        stored[key] = {k: None if v is math.nan else v for k, v in as_floats(stored[key]).items()}
    if result.details is not None:
        stored["details"] = json.loads(json_text(result.details))
        stored["checksum"] = _checksum(stored)
    is_empty = Path(path).is_file() and not Path(path).stat().st_size
    try:
        write_atomically(path, json_text(stored), replace=overwrite or is_empty)
    except FileExistsError:
        raise FileExistsError(f"{path} is pinned already, and pins are write-once") from None


def _from_stored(stored: Any) -> DeltaResult:
    if not isinstance(stored, dict):
        raise ValueError("a pin is a JSON object")
    version = stored.get("format_version", 1)
    if type(version) is not int or version > FORMAT_VERSION:
        raise ValueError(f"format_version {version!r} is not one that this sota_bench can read")
    names = [each.name for each in fields(DeltaResult)]
    if missing := [name for name in names[:5] if name not in stored]:
        raise ValueError(f"the pin is missing {', '.join(missing)}")
    known = {name: stored[name] for name in names if name in stored}
    for key in _METRIC_MAPS:
        try:
            known[key] = as_floats(stored[key])
        except (AttributeError, TypeError):
            raise ValueError(f"{key} must map names to numbers") from None
    absent: dict[str, Any] = {"dataset_hash": DATASET_HASH_UNHASHED, "format_version": version}
    result = DeltaResult(**absent | known)
    _check_delta(result)
    if not isinstance(result.details, dict | None):
        raise ValueError("details must be a JSON object")
    if result.details is not None and stored.get("checksum") != _checksum(stored):
        raise ValueError("the checksum does not match: the pin was edited")
    return result


def load_baseline(path: StrPath) -> DeltaResult:
    """Read a pin, refusing one whose numbers were edited."""
    with reading(path) as file:
        return _from_stored(parse_json(file.read()))


def scores_alike(scorer: str, other: str) -> bool:
    """Whether two versions give the same predictions the same scores, intervals aside."""
    return scorer == other or {scorer, other} <= _OUR_SCORERS


def delta_vs_baseline(new_result: DeltaResult, baseline: DeltaResult) -> dict[str, float]:
    """How far each delta has moved since a pin on the same rows and the same scorer."""
    for what, key, unknown, agree in (
        ("corpus", "dataset_hash", ("", DATASET_HASH_UNHASHED), operator.eq),
        ("scorer", "scorer_version", ("", SCORER_VERSION_UNSET), scores_alike),
    ):
        new, old = getattr(new_result, key), getattr(baseline, key)
        if not agree(new, old) or new in unknown:
            raise ValueError(
                f"{what} mismatch: {key} is {new!r} and the pin's is {old!r}; "
                "both must be known and equal"
            )
    pinned = baseline.delta
    if baseline.scorer_version in _OUR_SCORERS:
        # An older pin lacks the metrics that were added since, and lists those of other tasks.
        pinned = {name: pinned.get(name, math.nan) for name in new_result.delta}
    return signed_delta(new_result.delta, pinned)


def pins_under(folder: Path) -> dict[str, DeltaResult]:
    names = (file.relative_to(folder).as_posix() for file in sorted(folder.glob("**/*.json")))
    return {name: load_baseline(folder / name) for name in names if "/." not in f"/{name}"}


def facts(pin: DeltaResult) -> dict[str, Any]:
    """A pin's details, with what a pin from `pin_baseline` alone does not know left empty."""
    unknown = {"method": "method", "primary_metric": "youden_j", "interval": {}, "revision": 1}
    # Before format 3, every interval and verdict was taken across groups.
    return {"date": "", "pinned_at": "", "scope": "general", **unknown, **(pin.details or {})}


def order(pin: DeltaResult) -> tuple[str, int, str]:
    known = facts(pin)
    return known["date"], known.get("sequence", 0), known["pinned_at"]


def series(pin: DeltaResult) -> tuple[str, str]:
    return pin.dataset_fingerprint, facts(pin)["method"]


def follow_in_time(pins: Iterable[DeltaResult]) -> bool:
    """Whether the pins form a series over time.

    One pin does not. Nor do the models of one release, unless they have dates or sequence numbers.
    """
    known = list(map(facts, pins))
    keys = ("pinned_at", "date", "sequence")
    return any(len({each[key] for each in known if each.get(key)}) > 1 for key in keys)


def basis(pin: DeltaResult) -> str:
    """Two results have the same basis if they have the same rows and the same scorer."""
    return f"{pin.dataset_hash.removeprefix('sha256:')[:8]}/{pin.scorer_version[:15]}"


def is_rule_based(pin: DeltaResult) -> bool:
    """A reference detector may share its name with a strategy, and is no earlier model."""
    return "reference detector" in facts(pin).get("kinds", {}).values()


def _replaces(pin: DeltaResult, before: DeltaResult) -> bool:
    """Whether it has the same answers, and grades them anew or corrects their date.

    The same result on a later date replaces nothing: it is the next night of a nightly run.
    """
    new, old = facts(pin), facts(before)
    if (pin.dataset_hash, new.get("runs")) != (before.dataset_hash, old.get("runs")):
        return False
    is_same = basis(pin) == basis(before) and new.get("tested") == old.get("tested")
    return not (is_same and new["date"] > old["date"] > "")


def last_revisions(pins: Mapping[str, DeltaResult]) -> dict[str, DeltaResult]:
    """The pins that no revision replaces: for each label, slice and method, one for each date."""
    current, last = dict[tuple[Any, ...], str](), dict[tuple[str, ...], DeltaResult]()
    for name in sorted(
        pins, key=lambda k: (facts(pins[k])["revision"], facts(pins[k])["pinned_at"])
    ):
        pin = pins[name]
        before = last.get(key := (pin.model_label, *series(pin)))
        if before and _replaces(pin, before):
            del current[key, facts(before)["date"]]
        current[key, facts(pin)["date"]], last[key] = name, pin
    return {name: pins[name] for name in current.values()}
