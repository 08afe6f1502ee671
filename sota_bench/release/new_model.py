"""A release file's systems on another model, for `release --model`."""

import datetime
import tomllib
import warnings
from pathlib import Path
from typing import Any

from sota_bench.release.file import ReleaseTable, located, read_release
from sota_bench.release.lineups import is_per_model, other_models
from sota_bench.release.settings import ReleaseFile
from sota_bench.runs.modules import importing_from
from sota_bench.storage.files import MOST_SETTINGS, StrPath, reading
from sota_bench.storage.pins import facts, pins_under
from sota_bench.systems.function import FunctionSystem
from sota_bench.systems.recorded import RecordedSystem

#: The keys that are facts about the file's own model, and would be wrong for another.
_OF_ONE_MODEL = {"model", "models", "label", "date", "sequence", "model_cutoff", "prices", "costs"}


def _listed(table: dict[str, Any], name: str) -> list[Any]:
    """The entry of `models` with this label, if there is one."""
    models = table.get("models") if isinstance(table.get("models"), list) else None
    tables = (each if isinstance(each, dict) else {"name": each} for each in models or ())
    return [each for each in tables if each.get("label", each.get("name")) == name]


def _refuse_old_answers(settings: ReleaseFile) -> None:
    """Refuse a file that would pin one model's recorded answers under another's name."""
    for system in settings.written_systems:
        is_fixed = system.per_model is False or (
            settings.fixed_reference and system is settings.naive
        )
        if isinstance(system, RecordedSystem) and not (is_per_model(system) or is_fixed):
            raise ValueError(
                f"{system.name} would give the same answers for every model; write {{model}} in "
                "the path of its `predictions`, or give it per_model = false if it uses no model"
            )
    if not any(map(is_per_model, settings.written_systems)):
        raise ValueError("no system uses a model, so --model would only rename the same answers")


def _pinned_facts(label: str, workspace: Path) -> dict[str, Any]:
    """A model that is run again keeps its cutoff, and its place in the history."""
    pins = [
        facts(p) for p in pins_under(workspace / "baselines").values() if p.model_label == label
    ]
    last = max(pins, key=lambda each: each["pinned_at"], default={})
    return {key: last[key] for key in ("date", "sequence", "model_cutoff") if last.get(key)}


def _for_new_model(table: dict[str, Any], name: str, workspace: Path) -> dict[str, Any]:
    old, label = str(table.get("model", "")), str(table.get("label", ""))
    # A label such as "model-1, high effort" keeps the rest of its words.
    label = label.replace(old, name) if old and old in label else name
    new = {key: each for key, each in table.items() if key not in _OF_ONE_MODEL}
    new |= {"model": name, "label": label}
    # With no budget, since the prices are not there yet.
    settings = read_release(ReleaseTable(new | {"budget": {}}, workspace))
    written = settings.written_systems
    _refuse_old_answers(settings)
    functions = [s.name for s in written if isinstance(s, FunctionSystem) and is_per_model(s)]
    if functions and not settings.provider:
        warnings.warn(
            f"the release has no `provider`, so {', '.join(functions)} cannot be given the new "
            f"model. The answers are stored as those of {name}, so check that your code calls it",
            stacklevel=2,
        )
    called = {name, *(model for system in written for model in other_models(system))}
    unchanged = {system.name for system in written if not is_per_model(system)}
    for key, kept in (("prices", called), ("costs", unchanged)):
        if isinstance(given := table.get(key), dict):
            new[key] = {each: value for each, value in given.items() if each in kept}
    return new | _pinned_facts(label, workspace)


def on_model(file: StrPath | None, name: str, cutoff: datetime.date | None = None) -> ReleaseTable:
    """The file's release for one model. A model that the file names keeps all its settings."""
    path, workspace = located(file, None)
    assert isinstance(path, Path)
    with importing_from(workspace), reading(path, MOST_SETTINGS) as opened:
        table = tomllib.loads(opened.read())
        if isinstance(primary := table.get("primary"), dict):
            primary.pop("model", None)
        dated = {"model_cutoff": cutoff} if cutoff else {}
        if listed := _listed(table, name):
            table |= {"models": [listed[0] | dated], "label": name}
        elif "models" not in table and name == table.get("model", table.get("label")):
            table |= dated
        else:
            table = _for_new_model(table, name, workspace) | dated
            if "model_cutoff" not in table:
                warnings.warn(
                    f"the training cutoff of {name} is not known, so rows of any date are scored "
                    "and marked as possibly contaminated. Give it with --model-cutoff YYYY-MM-DD",
                    stacklevel=2,
                )
    return ReleaseTable(table, workspace)
