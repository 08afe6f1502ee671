"""Grading patches so that they cannot cheat. docs/repair.md describes each step."""

from sota_bench.core.context import Limits
from sota_bench.tasks.repair.catalog import load_cases
from sota_bench.tasks.repair.checks import check
from sota_bench.tasks.repair.evaluation import evaluate_patch
from sota_bench.tasks.repair.generation import generate
from sota_bench.tasks.repair.preparation import prepare
from sota_bench.tasks.repair.results import evaluate_agents

__all__ = [
    "Limits",
    "check",
    "evaluate_agents",
    "evaluate_patch",
    "generate",
    "load_cases",
    "prepare",
]
