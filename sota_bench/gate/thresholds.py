"""The thresholds file."""

import math
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from sota_bench.core.task import METRICS
from sota_bench.measure.confidence import UNTESTED
from sota_bench.measure.scores import GENERAL_SCORES
from sota_bench.storage.files import MOST_SETTINGS, StrPath, parse_json, reading
from sota_bench.text.titles import is_share

#: Those of ProofDrift Bench.
DEFAULTS = {
    "max_fpr": 0.05,
    "max_fnr": 0.05,
    "min_pair_accuracy": 0.9,
    "max_pair_baseline_fpr": 0.05,
    "max_pair_fnr": 0.05,
}
_ALIASES = {
    "fpr": "fp_rate",
    "pair_accuracy": "pair_correct",
    "decision_accuracy": "decision_exact",
    "evidence_completeness": "evidence_complete",
}
Thresholds = StrPath | Mapping[str, float] | None


class Limit(NamedTuple):
    name: str
    value: float

    @property
    def label(self) -> str:
        """The metric as the file names it."""
        return self.name[4:]

    @property
    def metric(self) -> str:
        return _ALIASES.get(self.label, self.label)

    @property
    def is_most(self) -> bool:
        return self.name.startswith("max_")

    def allows(self, found: float | None) -> bool:
        if found is None:
            return False
        return (
            math.isclose(found, self.value, abs_tol=1e-12) or (found < self.value) == self.is_most
        )


def _limit(name: str, value: Any) -> Limit:
    known = {*GENERAL_SCORES, *METRICS, *_ALIASES}
    if name not in (names := [f"{side}_{metric}" for side in ("max", "min") for metric in known]):
        near = "".join(f", such as {each}" for each in get_close_matches(name, names, 1))
        raise ValueError(f"{name!r:.80} is no threshold; write max_ or min_ before a metric{near}")
    if type(value) not in (int, float) or not abs(value) < 1e15:
        raise ValueError(f"{name} must be a number, not {value!r:.80}")
    limit = Limit(name, value)
    is_fraction = limit.metric in UNTESTED or (limit.metric in METRICS and is_share(limit.metric))
    if is_fraction and value > 1:
        raise ValueError(f"{name} is a fraction; write {value}% as {value / 100:g}")
    return limit


def _limits(given: Any) -> list[Limit]:
    if not isinstance(given, Mapping):
        raise ValueError("thresholds are an object of names and numbers")
    given = dict(given)
    if (version := given.pop("format_version", 1)) != 1:
        raise ValueError(f"format_version {version!r:.20} needs a newer sota_bench")
    if isinstance(inner := given.get("thresholds"), dict):
        if outside := [name for name in given if name.startswith(("max_", "min_"))]:
            raise ValueError(f"{outside[0]} is outside `thresholds`; move it inside")
        given = inner
    if not given:
        raise ValueError("there is no threshold, so the gate could never fail")
    return [_limit(name, value) for name, value in given.items()]


def read_limits(thresholds: Thresholds) -> list[Limit]:
    if thresholds is None or isinstance(thresholds, Mapping):
        return _limits(DEFAULTS if thresholds is None else thresholds)
    with reading(thresholds, MOST_SETTINGS) as file:
        text = file.read()
        is_json = text.lstrip().startswith("{") or Path(thresholds).suffix == ".json"
        return _limits(parse_json(text) if is_json else tomllib.loads(text))
