"""Registers the built-in kinds of system, and makes a system from its table in a release file."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import PlainValidator, RootModel

from sota_bench.runs.system import SYSTEM_KINDS, register_system
from sota_bench.storage.settings import validated
from sota_bench.systems.agent import AgentSystem
from sota_bench.systems.base import BaseSystem
from sota_bench.systems.command import CommandSystem
from sota_bench.systems.function import FunctionSystem
from sota_bench.systems.recorded import RecordedSystem
from sota_bench.systems.scanner import ScannerSystem
from sota_bench.systems.strategy import PromptSystem, StrategySystem

register_system("strategy")(StrategySystem)
register_system("prompt")(PromptSystem)
register_system("python")(FunctionSystem)
register_system("command")(CommandSystem)
register_system("agent")(AgentSystem)
register_system("scanner")(ScannerSystem)
register_system("predictions")(RecordedSystem)


def _system(given: Any) -> Any:
    if isinstance(given, BaseSystem):
        return given
    table = {"strategy": given} if isinstance(given, str) else given
    if not isinstance(table, dict):
        raise ValueError("a system is a table, or the name of a strategy")
    table = {key: value for key, value in table.items() if value or key not in SYSTEM_KINDS}
    keys = table.keys() & SYSTEM_KINDS.keys()
    if any("prompt" in SYSTEM_KINDS[key].model_fields for key in keys - {"prompt"}):
        keys -= {"prompt"}  # a plugin's kind has a key of that name
    if len(keys) != 1:
        raise ValueError(f"give exactly one of {', '.join(f'`{key}`' for key in SYSTEM_KINDS)}")
    return SYSTEM_KINDS[keys.pop()].model_validate(table)


NamedSystem = Annotated[BaseSystem, PlainValidator(_system)]


def system_from(table: Mapping[str, Any]) -> BaseSystem:
    """Make a system from the keys that a release file gives it."""
    return validated(RootModel[NamedSystem], dict(table)).root
