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
from sota_bench.core.records import sparse_row
from sota_bench.core.rows import PATCH_OUTCOMES, Answers, BenchEntry, Prediction
from sota_bench.core.targets import PatchTarget, Target, code_target
from sota_bench.core.task import Ask, Assignment, Context, Graded, Tally, Task
from sota_bench.core.units import Runs, Unit
from sota_bench.replies.parsing import diff_in
from sota_bench.replies.predictions import patch_prediction
from sota_bench.runs.sandbox import require_sandbox
from sota_bench.strategies.patches import naive_patch, retried_patch
from sota_bench.tasks.repair import questions
from sota_bench.tasks.repair.bounds import CEILING, FLOOR, grade_bounds
from sota_bench.tasks.repair.case import Patch, RepairCase
from sota_bench.tasks.repair.catalog import find_cases, patches_under
from sota_bench.tasks.repair.evaluation import NO_PATCH, as_predictions, evaluate_in_release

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
    """Fix this flaw. The answer is a patch, which hidden tests grade."""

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
    ) -> tuple[Task, list[BenchEntry]]:
        """Each flaw becomes a repair row. One without a usable case is not scored."""
        cases = find_cases(path, rows, workspace)
        if path.is_dir():
            rows = [sparse_row(finding_id=c.id, ground_truth="vuln", group=c.group) for c in cases]
        digests = {case.id: case.digest for case in cases}
        return RepairTask(cases), [
            replace(
                row,
                task="repair",
                pair_id=None,
                source=None,
                source_digest=digests.get(row.finding_id),
                excluded_from_scoring=None if row.finding_id in digests else True,
            )
            for row in rows
            if row.ground_truth == "vuln" or row.embargo
        ]

    def target(self, row: BenchEntry) -> Target:
        return code_target(row)

    def identity(self, row: BenchEntry, target: Target) -> Target:
        """A patch's outcome depends on the hidden tests too."""
        return Target(f"t-{self._cases[row.finding_id].digest[:20]}", {})

    def question(self, row: BenchEntry, target: Target) -> Target:
        return questions.case_target(self._cases[row.finding_id])

    def prepare(self, context: Context) -> None:
        require_sandbox(context.limits)

    def show(self, question: Target, context: Context, with_source: bool) -> Target:
        return questions.shown(question, context.limits)

    def command(
        self, line: str, variables: Mapping[str, str], seconds: float | None, context: Context
    ) -> Ask:
        return partial(questions.patch_by_command, line, variables, seconds, context)

    def assignment(self, question: Target, context: Context) -> Assignment:
        return questions.assignment(question)

    def hand_in(self, given: Assignment, withheld: Collection[str], folder: Path, said: Any) -> Any:
        return questions.patch_in(folder, given, withheld) or said

    def read(self, finding_id: str, reply: Any) -> str:
        """A function may return the patch, or a dict with `patch` and `usage`."""
        match reply:
            case str(patch) | {"patch": str(patch)}:
                return diff_in(patch)
        raise ValueError(f"{finding_id} is a repair case; give its patch_outcome")

    def stored_answers(self, path: Path) -> dict[str, str]:
        if not (patches := patches_under(path, self._cases)):
            raise ValueError(f"{path} has no ID/patch.diff for any of the cases")
        return patches

    def evaluate(
        self, rows: Sequence[BenchEntry], answers: Mapping[str, Any], context: Context
    ) -> Graded:
        if not context.slice:
            raise ValueError("grade patches with sota-bench repair evaluate, or in a release")
        ids = [row.finding_id for row in rows]
        patches = {name: Patch(self._cases[name], answers[name]) for name in ids if name in answers}
        found = evaluate_in_release(patches, context)
        return Graded(as_predictions(found), {k: found.get(k, NO_PATCH).reason for k in ids})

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
            events += ["cases", outcome]
            if outcome in ("missing", "harness_error"):  # our failure says nothing of the patch
                events.append("unanswered")
        return tuple((event, 1) for event in events)

    def floors(self, rows: Sequence[BenchEntry], context: Context) -> dict[str, Runs]:
        if not context.slice:
            return {}
        cases = [self._cases[row.finding_id] for row in rows]
        grade = partial(evaluate_in_release, context=context)
        bounds, self._bounds_note = grade_bounds(cases, grade, context.workspace, context.limits)
        return {name: [as_predictions(each)] for name, each in bounds.items()}

    def caveats(self, floors: Mapping[str, Metrics]) -> Iterator[str]:
        for name, expected in ((CEILING, 1), (FLOOR, 0)):
            if (rate := floors[name]["fix_rate"]) != expected:
                yield f"the tests are unreliable here: {name} has a fix rate of {rate:.1%}."
        if self._bounds_note:
            yield self._bounds_note

    def key(self, row: BenchEntry) -> Prediction:
        return patch_prediction(row.finding_id, "fixed")
