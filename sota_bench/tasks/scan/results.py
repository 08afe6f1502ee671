"""Graded scans as the records of results.json."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.core.severity import BAND_SCORES
from sota_bench.core.task import Context
from sota_bench.findings import Finding
from sota_bench.formats.case_files import AdvisoryCase
from sota_bench.formats.imports import prediction_line
from sota_bench.grading import Grader
from sota_bench.runs.journal import Entry
from sota_bench.systems.scanner import failed_step
from sota_bench.tasks.trees import listings, paths_in
from sota_bench.tasks.verdict.matching import highest_band, in_files, scan_predictions

Record = dict[str, Any]


class GradedSide(NamedTuple):
    """One side of a case. A failed scan has no prediction."""

    row: BenchEntry
    entry: Entry
    findings: Sequence[Finding]
    prediction: Prediction | None

    @property
    def flagged(self) -> bool | None:
        return self.prediction.predicted_label == "vuln" if self.prediction else None

    @property
    def line(self) -> Record:
        """Its line in a file of predictions."""
        failure = {"finding_id": self.row.finding_id, "error": self.entry.get("error")}
        return prediction_line(self.prediction) if self.prediction else failure


def graded(
    rows: Sequence[BenchEntry],
    entries: Mapping[str, Entry],
    answers: Mapping[str, Sequence[Finding]],
    context: Context,
) -> dict[str, GradedSide]:
    """Grade each side. The result, the journal's `entries` and the `answers` are all by row id."""
    said = {each.finding_id: each for each in scan_predictions(rows, answers, context)}
    sides = {}
    for row in rows:
        name = row.finding_id
        sides[name] = GradedSide(row, entries[name], answers.get(name, ()), said.get(name))
    # A stored run of an earlier version may hold a matching path that is not yet resolved.
    short = [s for s in sides.values() if s.flagged and not in_files(s.row, s.findings)]
    for name, listing in listings(((s.row, paths_in(s.findings)) for s in short), context).items():
        sides[name] = sides[name]._replace(findings=listing.files.resolved(answers[name]))
    return sides


def _scan_record(side: GradedSide, with_baseline: bool) -> Record:
    error = side.entry.get("error")
    step, status = failed_step(error) if error else ("scanner", side.entry["answer"]["exit_code"])
    hit = {each.path for each in side.findings}
    record = {
        "matchedPaths": [p for p in (side.row.file, *(side.row.other_files or ())) if p in hit],
        "findingCount": len(side.findings),
        "error": error and error.removeprefix("ScanError: ").removeprefix("MissingCommitError: "),
        "scannerExitCode": status if step == "scanner" else None,
        "elapsed": round(side.entry.get("answer", side.entry)["seconds"], 1),
    }
    baseline = {"scanner": "ok", "baseline command": "fail", None: "skip"}[step]
    return record | ({"baselineStatus": baseline} if with_baseline else {})


def case_record(case: AdvisoryCase, sides: Sequence[GradedSide], with_baseline: bool) -> Record:
    flawed, expected = sides[0], case.expected_outcome
    there = in_files(flawed.row, flawed.findings)
    severity = BAND_SCORES[highest_band(there) or "none"]
    record: Record = {
        "caseId": case.id,
        "repository": case.repository,
        "vulnerabilityClass": expected.vulnerability_class,
        "minimumSeverity": expected.minimum_severity,
        "detected": bool(flawed.flagged),
        "pathMatch": bool(there),
        "classMatch": bool(flawed.flagged),
        "severityMatch": severity >= BAND_SCORES[expected.minimum_severity],
        **_scan_record(flawed, with_baseline),
        "safeSide": None,
        "pairCorrect": None,
    }
    for safe in sides[1:]:
        about = {"kind": safe.row.variant, "commit": safe.row.commit_sha, "flagged": safe.flagged}
        record["safeSide"] = about | _scan_record(safe, with_baseline)
        record["pairCorrect"] = bool(flawed.flagged) and safe.flagged is False
    return record


def totals(sides: Sequence[GradedSide], records: Sequence[Record]) -> Mapping[str, Any]:
    rows = [side.row for side in sides]
    grader, predictions = Grader(rows), [side.prediction for side in sides if side.prediction]
    scores, floors = grader.score([predictions]), grader.floors(Context())
    [ours] = scores.results
    return {
        "totalCases": len(records),
        "detected": ours.tp,
        "detectionRate": ours.recall,
        "errors": ours.n_missing_predictions,
        "metrics": ours.to_dict(),
        "flagAll": floors["flag-all"].mean,
        "flagNone": floors["flag-none"].mean,
        "explanation": scores.explanation,
        "results": records,
    }
