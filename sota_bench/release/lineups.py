"""The systems of several models on one slice, under names that tell them apart."""

from collections.abc import Mapping

from sota_bench.systems.base import BaseSystem
from sota_bench.systems.recorded import RecordedSystem
from sota_bench.systems.strategy import StrategySystem

#: Between a model's label and a system's own name.
SEPARATOR = " · "


def with_model(system: BaseSystem, model: str) -> BaseSystem:
    """Fill in `{model}` in the paths of recorded answers."""
    if not isinstance(system, RecordedSystem):
        return system
    paths = [path.replace("{model}", model) for path in system.predictions]
    return system.model_copy(update={"predictions": paths})


def other_models(system: BaseSystem) -> list[str]:
    """The models that a system calls in addition to the release's own, such as a verifier."""
    return system.other_models if isinstance(system, StrategySystem) else []


def is_per_model(system: BaseSystem) -> bool:
    """Whether another model would get other answers from it."""
    if system.per_model is not None:
        return system.per_model
    if isinstance(system, RecordedSystem):
        return any("{model}" in path for path in system.predictions)
    # A scanner uses none, unless its command passes the model's name on.
    return system.uses_a_model(False) or "SOTA_BENCH_MODEL" in repr(system)


def for_models(systems: list[BaseSystem], models: Mapping[str, str]) -> list[BaseSystem]:
    """The systems of each model in turn, each with its plain call first.

    `models` are the models' names by label. A system that uses no model keeps its name and is
    listed once, unless it is a method that is compared with each model's own plain call.
    """
    found: dict[str, BaseSystem] = {}
    for label, model in models.items():
        for system in systems:
            per_model = is_per_model(system)
            is_qualified = per_model or is_per_model(systems[0])
            name = label + SEPARATOR + system.name if is_qualified else system.name
            fields = {"name": name, "per_model": per_model}
            found[name] = with_model(system, model).model_copy(update=fields)
    return list(found.values())
