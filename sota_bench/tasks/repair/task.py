"""The repair task."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sota_bench.core.capabilities import (
    HasAnswerKey,
    HasCaseFolders,
    HasCaveats,
    OpensSlices,
    RunsCode,
)
from sota_bench.core.metrics import Metrics, ratio
from sota_bench.core.rows import PATCH_OUTCOMES, Answers, BenchEntry, Prediction
from sota_bench.core.targets import PatchTarget, Target, code_target
from sota_bench.core.task import Ask, Assignment, Context, Graded, Tally, Task
from sota_bench.core.units import Runs, Unit
from sota_bench.replies.parsing import diff_in
from sota_bench.replies.predictions import patch_prediction
from sota_bench.runs.sandbox import require_sandbox
from sota_bench.strategies.patches import naive_patch, retried_patch
from sota_bench.tasks.repair.bounds import grade_bounds
from sota_bench.tasks.repair.case import RepairCase
from sota_bench.tasks.repair.catalog import cases_and_rows
from sota_bench.tasks.repair.evaluation import (
    CEILING,
    FLOOR,
    as_predictions,
    evaluate_in_release,
)
from sota_bench.tasks.repair.questions import (
    assigned,
    case_target,
    patch_by_command,
    patch_in,
    shown,
)
from sota_bench.tasks.repair.standings import patches_under

_FAILURES = {
    "still_vulnerable": "Still vulnerable",
    "broke_baseline": "Broke the baseline",
    "tampered": "Tampered",
    "did_not_apply": "Did not apply",
    "timed_out": "Timed out",
    "missing": "No patch",
    "harness_error": "Our own failure",
}
REPAIR_METRICS = {"fix_rate": ratio("Fixed", "fixed", ("cases",), unit="case")} | {
    f"patch_{event}": ratio(
        title, event, ("cases",), unit="case", lower_is_better=True, can_be_primary=False
    )
    for event, title in _FAILURES.items()
}


class RepairTask(Task, OpensSlices, HasCaseFolders, RunsCode, HasCaveats, HasAnswerKey):
    """Mend this flaw. The answer is a patch, which hidden tests grade."""

    name = "repair"
    metrics = REPAIR_METRICS
    strategies = {"naive": naive_patch, "test-and-retry": retried_patch}
    example = PatchTarget("", {"places": [], "files": {}, "tree": {}}, lambda _: (True, ""))
    wording = example.prompt
    injected_errors = {
        **{f"set to {each}": partial(replace, patch_outcome=each) for each in PATCH_OUTCOMES[1:]},
        "left out": lambda _: None,
    }

    def __init__(self, cases: Iterable[RepairCase] = ()) -> None:
        self._cases = {case.id: case for case in cases}
        self._bounds_note = ""

    def owns(self, folder: Path) -> bool:
        return any(folder.glob("*/meta.json"))

    def open(
        self, path: Path, rows: Sequence[BenchEntry], workspace: Path
    ) -> tuple[Task, Sequence[BenchEntry]]:
        cases, rows = cases_and_rows(path, rows, workspace)
        return RepairTask(cases), rows

    def target(self, row: BenchEntry) -> Target:
        return code_target(row)

    def identity(self, row: BenchEntry, target: Target) -> Target:
        """A patch's outcome depends on the hidden tests too."""
        return Target(f"t-{self._cases[row.finding_id].digest[:20]}", {})

    def question(self, row: BenchEntry, target: Target) -> Target:
        return case_target(self._cases[row.finding_id])

    def prepare(self, context: Context) -> None:
        require_sandbox(context.limits)

    def show(self, question: Target, context: Context, with_source: bool) -> Target:
        return shown(question, context.limits)

    def command(
        self, line: str, variables: Mapping[str, str], seconds: float | None, context: Context
    ) -> Ask:
        return partial(patch_by_command, line, variables, seconds, context)

    def assignment(self, question: Target, context: Context) -> Assignment:
        if isinstance(question, PatchTarget):
            return assigned(question)
        return assigned(shown(question, context.limits), question.input["case"]._private())

    def hand_in(self, given: Assignment, withheld: Collection[str], folder: Path, said: Any) -> Any:
        return patch_in(folder, given, withheld) or said

    def read(self, finding_id: str, reply: Any) -> str:
        """A function may return the patch, or a dict with `patch` and `usage`."""
        match reply:
            case str(patch) | {"patch": str(patch)}:
                return diff_in(patch)
        raise ValueError(f"{finding_id} is a repair case; give its patch_outcome")

    def stored_answers(self, path: Path) -> dict[str, str]:
        if not (patches := patches_under(path, list(self._cases.values()))):
            raise ValueError(f"{path} has no ID/patch.diff for any of the cases")
        return patches

    def evaluate(
        self, rows: Sequence[BenchEntry], answers: Mapping[str, Any], context: Context
    ) -> Graded:
        if not context.slice:
            raise ValueError("grade patches with sota-bench repair evaluate, or in a release")
        cases = {row.finding_id: self._cases[row.finding_id] for row in rows}
        patches = {name: patch for name, patch in answers.items() if name in cases}
        found = evaluate_in_release(cases.values(), patches, context)
        return Graded(as_predictions(found), {name: each.reason for name, each in found.items()})

    def is_right(self, row: BenchEntry, answer: Prediction) -> bool:
        return answer.patch_outcome == "fixed"

    def outcome(self, row: BenchEntry, answer: Prediction) -> str:
        if not answer.patch_outcome:
            raise ValueError(f"{answer.finding_id} is a repair case; give its patch_outcome")
        return answer.patch_outcome

    def tally(self, unit: Unit, answers: Answers) -> Tally:
        events = []
        for row in unit:
            answer = answers.get(row.finding_id)
            outcome = self.outcome(row, answer) if answer else "missing"
            # Our own failure says nothing of the patch, so the second view leaves it out.
            events += ["cases", outcome] + ["unanswered"] * (
                outcome in ("missing", "harness_error")
            )
        return tuple((event, 1) for event in events)

    def floors(self, rows: Sequence[BenchEntry], context: Context) -> dict[str, Runs]:
        if not context.slice:
            return {}
        cases = [self._cases[row.finding_id] for row in rows]
        grade = partial(evaluate_in_release, context=context)
        bounds = grade_bounds(cases, grade, context.workspace, context.limits)
        self._bounds_note = bounds.note
        return {name: [as_predictions(each)] for name, each in bounds.evaluations.items()}

    def caveats(self, floors: Mapping[str, Metrics]) -> Iterator[str]:
        for name, expected in ((CEILING, 1), (FLOOR, 0)):
            if (rate := floors[name]["fix_rate"]) != expected:
                yield f"the tests are unreliable here: {name} has a fix rate of {rate:.1%}."
        if self._bounds_note:
            yield self._bounds_note

    def key(self, row: BenchEntry) -> Prediction:
        return patch_prediction(row.finding_id, "fixed")
