"""The verdict task."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from sota_bench import strategies
from sota_bench.core.capabilities import Classifies, HasAnswerKey, TakesScanners
from sota_bench.core.context import Context
from sota_bench.core.metrics import Metric
from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.core.severity import reference_severity
from sota_bench.core.table import Events
from sota_bench.core.targets import IN_FOLDER, Target, code_target, require_inputs
from sota_bench.core.task import Assignment, Graded, Task
from sota_bench.core.units import has_pairs
from sota_bench.findings import Finding
from sota_bench.replies.predictions import read_answer
from sota_bench.source.remarks import miss_reasons
from sota_bench.tasks.verdict.injected_errors import INJECTED_ERRORS
from sota_bench.tasks.verdict.scoring import GUESSES, VERDICT_METRICS, guessed, verdict_events

OUTCOMES = {
    ("vuln", "vuln"): "found",
    ("vuln", "secure"): "missed",
    ("secure", "secure"): "cleared",
    ("secure", "vuln"): "false alarm",
}


class VerdictTask(Task, Classifies, TakesScanners, HasAnswerKey):
    """Is there a flaw in this function? The answer is a label, with a severity and grounds."""

    name = "verdict"
    metrics: Mapping[str, Metric] = VERDICT_METRICS
    shown_metrics = (
        "pair_correct",
        "recall",
        "specificity",
        "precision",
        "youden_j",
        "vd_s",
        "roc_auc",
    )
    strategies = {name.replace("_", "-"): getattr(strategies, name) for name in strategies.__all__}
    example = Target("", {"file": "a.py", "line": 1, "files": {"a.py": "pass\n"}})
    wording = example.prompt
    chance_floors = GUESSES
    injected_errors = INJECTED_ERRORS

    def target(self, row: BenchEntry) -> Target:
        return code_target(row)

    def question(self, row: BenchEntry, target: Target) -> Target:
        require_inputs([row])
        return target

    def show(self, question: Target, context: Context, with_source: bool) -> Target:
        """A row at a commit as its file and its `tree`, without names that could be looked up."""
        seen = question.input
        if "files" in seen or not with_source:
            return question
        tree = context.files(seen["repo"], seen["commit"])
        if seen["file"] not in tree:
            raise ValueError(f"{seen['repo']} has no file {seen['file']!r} at {seen['commit']}")
        source = {"files": {seen["file"]: tree[seen["file"]]}, "tree": tree}
        return Target(question.target_id, {"file": seen["file"], "line": seen["line"], **source})

    def assignment(self, question: Target, context: Context) -> Assignment:
        shown = self.show(question, context, with_source=True)
        files = shown.input.get("tree", shown.input["files"])
        return Assignment(IN_FOLDER + shown.instructions, files)

    def read(self, finding_id: str, reply: Any) -> Prediction:
        return read_answer(finding_id, reply)

    def read_findings(self, row: BenchEntry, findings: Sequence[Finding]) -> Sequence[Finding]:
        return findings

    def evaluate(
        self, rows: Sequence[BenchEntry], answers: Mapping[str, Any], context: Context
    ) -> Graded:
        # It is slow to import, and only a scanner's findings need it.
        from sota_bench.tasks.verdict.matching import scan_predictions

        predictions = scan_predictions(rows, answers, context)
        return Graded(predictions, miss_reasons(predictions))

    def is_right(self, row: BenchEntry, answer: Prediction) -> bool:
        return (row.ground_truth == "vuln") == (answer.predicted_label == "vuln")

    def outcome(self, row: BenchEntry, answer: Prediction) -> str:
        return OUTCOMES[row.ground_truth, answer.predicted_label]

    def events(self, answers: pd.DataFrame) -> Events:
        return verdict_events(answers)

    def default_metric(self, rows: Sequence[BenchEntry]) -> str:
        if has_pairs(rows):
            return "pair_correct"
        labels = " ".join({row.ground_truth for row in rows})
        return {"vuln": "recall", "secure": "specificity"}.get(labels, "youden_j")

    def guesses(self, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        return guessed(rows)

    def key(self, row: BenchEntry) -> Prediction:
        return Prediction(
            *(row.finding_id, row.ground_truth, reference_severity(row)),
            score=float(row.ground_truth == "vuln"),
            finding_names=tuple(row.expected_findings or ()),
            decisions=tuple(row.expected_decisions or ()),
            evidence=tuple(row.required_evidence or ()),
        )
