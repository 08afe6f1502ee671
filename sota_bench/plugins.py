"""For writing a task or a kind of system outside this package. docs/plugins.md shows how."""

from sota_bench.core.metrics import Metric, ratio
from sota_bench.core.targets import id_of
from sota_bench.core.task import Context, Graded, Task, register_task
from sota_bench.runs.system import Setup, register_system
from sota_bench.systems.base import BaseSystem

__all__ = [
    "BaseSystem",
    "Context",
    "Graded",
    "Metric",
    "Setup",
    "Task",
    "id_of",
    "ratio",
    "register_system",
    "register_task",
]
