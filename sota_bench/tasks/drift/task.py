"""The drift task."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from sota_bench.core.capabilities import ChecksRows, LabelsByRule
from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import DriftTarget, Target, id_of, record_text
from sota_bench.core.task import Assignment, Context
from sota_bench.slices.validation import sharing
from sota_bench.tasks.drift.suite import differing
from sota_bench.tasks.drift.templates import broken_rules
from sota_bench.tasks.verdict.task import VerdictTask

_DEEPEST = 100


def record_of(row: BenchEntry) -> dict[str, Any]:
    """A drift row keeps its record as text, where nothing sorts the keys."""
    try:
        record = json.loads((row.source or {})[row.file], parse_constant=str)
    except (KeyError, ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise ValueError(f"{row.finding_id}: a drift row's file must hold a JSON object")
    level: list[Any] = [record]
    for _ in range(_DEEPEST):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [x for x in chain.from_iterable(inside) if isinstance(x, dict | list)]):
            return record
    raise ValueError(f"{row.finding_id}: its record is nested more than {_DEEPEST} levels deep")


class DriftTask(VerdictTask, ChecksRows, LabelsByRule):
    """Has a change drifted from what was approved? A verdict on a record, in place of code."""

    name = "drift"

    def target(self, row: BenchEntry) -> Target:
        record = record_of(row)
        return DriftTarget(id_of(record_text(record)), record)

    def show(self, question: Target, context: Context, with_source: bool) -> Target:
        if isinstance(question, DriftTarget) and with_source:
            return question.with_source()
        return super().show(question, context, with_source)

    def assignment(self, question: Target, context: Context) -> Assignment:
        """The record is all there is to see, and it stands in the prompt."""
        return Assignment(question.prompt, {})

    def problems(self, rows: Sequence[BenchEntry]) -> Iterator[str]:
        declared = (row for row in rows if row.task == self.name and row.changed_paths is not None)
        for name, twins in sharing(declared, lambda row: row.pair_id).items():
            found = differing(record_of(twins[0]), record_of(twins[-1]))
            if twins[1:] and any(set(row.changed_paths or ()) != set(found) for row in twins):
                yield f"pair {name} differs at {', '.join(found) or 'nothing'}, not as declared"

    def label_by_rule(self, row: BenchEntry) -> tuple[str, str]:
        try:
            broken = broken_rules(record_of(row))
        except (LookupError, TypeError, AttributeError, ValueError):
            return "inconclusive", "the drift generator's rules do not fit this record"
        return ("vuln", broken[0].rationale) if broken else ("secure", "every rule holds")
