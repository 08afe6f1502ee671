"""The audit task, and its paired form."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sota_bench.core.capabilities import (
    ChecksRows,
    ExplainsMisses,
    HasAnswerKey,
    HasCaveats,
    InjectedError,
    ListsFlaws,
    OpensSlices,
    TakesScanners,
    TakesSettings,
)
from sota_bench.core.flaw_classes import flaw_class
from sota_bench.core.metrics import Metrics, total
from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.core.severity import BAND_SCORES, reference_severity
from sota_bench.core.table import Events
from sota_bench.core.targets import DEFAULT_CAP, IN_FOLDER, AuditTarget, Target, id_of
from sota_bench.core.task import Assignment, Context, Graded, RowOf, Task
from sota_bench.core.units import Runs, scored_rows
from sota_bench.findings import Finding
from sota_bench.grading import has_pairs
from sota_bench.replies.parsing import findings_in
from sota_bench.slices.validation import sharing
from sota_bench.source.files import is_own_code, own_code
from sota_bench.source.places import parse_place, places_of
from sota_bench.source.remarks import Reported, explanation, miss_reasons
from sota_bench.strategies.audits import memory_control, plain_audit, read_only_audit
from sota_bench.tasks.audit.floors import CLASS_WORDS, floor_findings
from sota_bench.tasks.audit.guesses import FLOORS
from sota_bench.tasks.audit.matching import TreeAudit
from sota_bench.tasks.audit.reading import read_finding
from sota_bench.tasks.trees import listings, paths_in, tree_of
from sota_bench.tasks.verdict.injected_errors import INJECTED_ERRORS
from sota_bench.tasks.verdict.metrics import VERDICT_METRICS
from sota_bench.tasks.verdict.task import OUTCOMES, verdict_events

_FORM = 'an audit is answered with "findings": a list, each with path and line'
_SHARED = (
    *("recall", "precision", "specificity", "pair_correct", "pair_both_flagged"),
    *("pair_both_cleared", "pair_reversed", "pair_unanswered"),
    *("inflation_mae", "deflation_mae", "band_agreement", "severity_coverage"),
)


def _with_error(error: InjectedError, key: Prediction) -> Prediction | None:
    """Inject a verdict's error, but keep the `value`, which marks an audit's answer as graded."""
    return (wrong := error(key)) and replace(wrong, value=key.value)


def trees_of(rows: Iterable[BenchEntry]) -> list[list[BenchEntry]]:
    """The rows, grouped by the target that they share."""
    return list(sharing(rows, lambda row: (row.vertical, tree_of(row))).values())


@dataclass(frozen=True)
class AuditTask(
    Task,
    TakesSettings,
    OpensSlices,
    ChecksRows,
    ListsFlaws,
    TakesScanners,
    ExplainsMisses,
    HasCaveats,
    HasAnswerKey,
):
    """Find the flaws of one class in a whole tree. A row is one flaw, with all its locations."""

    cap: int = DEFAULT_CAP
    complete_key: bool = False

    name = "audit"
    metrics = {name: VERDICT_METRICS[name] for name in _SHARED} | {
        "unmatched": total("Unmatched findings", "unmatched"),
        "n_flaws": total("Flaws", "tp", "fn"),
    }
    shown_metrics = ("recall", "precision", "pair_correct", "unmatched")
    strategies = {
        "naive": plain_audit,
        "read-only-agent": read_only_audit,
        "memory": memory_control,
    }
    chance_floors = (*FLOORS, CLASS_WORDS)
    explanation = staticmethod(explanation)
    injected_errors = {name: partial(_with_error, each) for name, each in INJECTED_ERRORS.items()}

    def __post_init__(self) -> None:
        files = {"a.py": "pass\n"}
        seen = {"vertical": "authz", "cap": self.cap, "project": "a", "files": files, "tree": files}
        object.__setattr__(self, "example", example := AuditTarget("", seen))
        object.__setattr__(self, "wording", example.instructions)

    def registered(self, registration: Mapping[str, Any]) -> Task:
        cap, complete = registration.get("cap"), registration.get("complete_key")
        return replace(self, cap=cap or DEFAULT_CAP, complete_key=bool(complete))

    def open(
        self, path: Path, rows: Sequence[BenchEntry], workspace: Path
    ) -> tuple[Task, Sequence[BenchEntry]]:
        for row in scored_rows(rows):
            if problem := _row_problem(row):
                raise ValueError(f"{row.finding_id}: {problem} (in {path})")
        return self, rows

    def problems(self, rows: Sequence[BenchEntry]) -> Iterator[str]:
        yield from (f"{row.finding_id}: {why}" for row in rows if (why := _row_problem(row)))
        for first, *others in trees_of(rows):
            if len(others) >= self.cap:
                yield f"a tree of {first.repo} has over {self.cap} flaws; register a higher `cap`"

    def target(self, row: BenchEntry) -> Target:
        seen: dict[str, Any] = {"repo": row.repo, "commit": row.commit_sha}
        if row.source:
            seen = {"files": dict(sorted(row.source.items()))}
        seen["vertical"] = row.vertical
        return AuditTarget(id_of(seen), seen | {"cap": self.cap})

    def _tree(self, question: Target, context: Context) -> Mapping[str, str]:
        seen = question.input
        return seen.get("files") or context.files(seen["repo"], seen["commit"])

    def show(self, question: Target, context: Context, with_source: bool) -> Target:
        """`files` are the project's own code, and `tree` has everything."""
        if not with_source:
            return question
        seen, tree = question.input, self._tree(question, context)
        shown = {"vertical": seen["vertical"], "cap": seen["cap"], "files": own_code(tree)}
        return AuditTarget(
            question.target_id, shown | {"tree": tree, "project": seen.get("repo", "unpublished")}
        )

    def unshown(self, rows: Sequence[BenchEntry]) -> list[BenchEntry]:
        """The flaws that have no place in the `files` that `show` gives, with their twins."""
        flaws = [
            row
            for row in rows
            if row.ground_truth == "vuln" and not any(is_own_code(p.path) for p in places_of(row))
        ]
        names = {row.pair_id or row.finding_id for row in flaws}
        return [row for row in rows if (row.pair_id or row.finding_id) in names]

    def assignment(self, question: Target, context: Context) -> Assignment:
        asked = AuditTarget(question.target_id, question.input).instructions
        return Assignment(IN_FOLDER + asked, self._tree(question, context))

    def read(self, finding_id: str, reply: Any) -> list[Finding]:
        match findings_in(reply) if isinstance(reply, str) else reply:
            case {"findings": list(listed)} | list(listed):
                return list(map(read_finding, listed))
        raise ValueError(_FORM)

    def read_findings(self, row: BenchEntry, findings: Sequence[Finding]) -> list[Finding]:
        """A scanner is not told the class of flaw, so only its findings of that class count."""
        own, others = [], []
        for each in findings:
            if cwes := tuple(filter(flaw_class(row.vertical).overlaps, each.cwes)):
                own.append(replace(each, cwes=cwes))
            else:
                others.append(each)
        own.sort(key=lambda each: -BAND_SCORES.get(each.severity or "", 0))
        return Reported(own, getattr(findings, "remarks", {}), others)

    def _audits(
        self, rows: Sequence[BenchEntry], answers: Mapping[str, Any], context: Context
    ) -> Iterator[TreeAudit]:
        """One for each tree that was answered."""
        trees, wanted = [], []
        for tree in trees_of(rows):
            if names := [row.finding_id for row in tree if row.finding_id in answers]:
                known = {place.path for row in tree for place in places_of(row)}
                trees.append(tree)
                wanted.append((tree[0], known | paths_in(answers[names[0]])))
        listed = listings(wanted, context)
        return (TreeAudit(t, answers, listed.get(t[0].finding_id), self.cap) for t in trees)

    def unmatched(
        self, rows: Sequence[BenchEntry], answers: Mapping[str, Any], context: Context
    ) -> Iterator[tuple[BenchEntry, Finding]]:
        for audit in self._audits(rows, answers, context):
            yield from ((audit.rows[0], finding) for finding in audit.matches.unmatched)

    def _predictions(self, audits: Iterable[TreeAudit]) -> list[Prediction]:
        predictions = []
        for audit in audits:
            found = audit.matches
            for row in audit.asked:
                rank, finding = found.matched.get(row.finding_id, (None, Finding()))
                value: dict[str, Any] = {"rank": rank}
                value["unmatched"] = len(found.unmatched) / len(audit.asked)
                value["complete_key"] = self.complete_key
                remarks: dict[str, int] = {}
                if row is audit.asked[0]:
                    value["left_out_found"] = found.left_out
                    remarks |= audit.remarks
                if not rank and row.ground_truth == "vuln":
                    remarks |= audit.remarks_on_miss(row)
                label, band = "vuln" if rank else "secure", finding.severity
                predictions.append(
                    Prediction(row.finding_id, label, None, band, value=value, remarks=remarks)
                )
        return predictions

    def evaluate(
        self, rows: Sequence[BenchEntry], answers: Mapping[str, Any], context: Context
    ) -> Graded:
        predictions = self._predictions(self._audits(rows, answers, context))
        return Graded(predictions, miss_reasons(predictions))

    def is_right(self, row: BenchEntry, answer: Prediction) -> bool:
        return answer.predicted_label == row.ground_truth

    def outcome(self, row: BenchEntry, answer: Prediction) -> str:
        return OUTCOMES[row.ground_truth, answer.predicted_label]

    def events(self, answers: pd.DataFrame, row_of: RowOf) -> Events:
        """A finding that matches no known flaw is a false alarm only if all flaws are known."""
        unmatched, is_complete = np.zeros(len(answers)), np.zeros(len(answers), bool)
        is_answered = answers["predicted_label"].notna().to_numpy()
        for at in np.flatnonzero(is_answered):
            match answers["value"].iloc[at]:
                case {"rank": _, "unmatched": int() | float() as share} as value:
                    unmatched[at], is_complete[at] = share, value.get("complete_key") is True
                case _:
                    name = answers["finding_id"].iloc[at]
                    raise ValueError(f"{name} has a label but no location; {_FORM}")
        return verdict_events(answers, row_of) | {
            "unmatched": unmatched,
            "stray": unmatched * is_complete,
            "incomplete": is_answered & ~is_complete,
        }

    def default_metric(self, rows: Sequence[BenchEntry]) -> str:
        return "pair_correct" if has_pairs(rows) else "recall"

    def floors(self, rows: Sequence[BenchEntry], context: Context) -> dict[str, Runs]:
        counted = {row.finding_id for row in rows}
        trees = [
            (self.target(tree[0]), tree)
            for tree in trees_of([*rows, *context.left_out])
            if tree[0].finding_id in counted
        ]

        def audits(run: Mapping[str, list[Finding]]) -> Iterator[TreeAudit]:
            for target, tree in trees:
                asked = (row.finding_id for row in tree if row.finding_id in counted)
                yield TreeAudit(tree, dict.fromkeys(asked, run[target.target_id]), None, self.cap)

        found = floor_findings((target for target, _ in trees), self.cap, context)
        return {k: [self._predictions(audits(run)) for run in runs] for k, runs in found.items()}

    def caveats(self, floors: Mapping[str, Metrics]) -> Iterator[str]:
        if not self.complete_key:
            yield "not all its flaws are known, so an unmatched finding is not counted as false."
        if not floors:
            yield "its floors are missing, since they need the source of every tree."
            return
        best = max(reversed(list(floors)), key=lambda name: floors[name]["recall"] or 0)
        yield f"with no skill, {best} has a recall of {floors[best]['recall'] or 0:.1%}."
        if len(floors) < len(FLOORS):
            yield (
                "its floors are those that an earlier version stored, and may be too low. "
                "The present ones need the source of every tree."
            )

    def key(self, row: BenchEntry) -> Prediction:
        value = {"rank": 1, "unmatched": 0, "complete_key": self.complete_key}
        return Prediction(row.finding_id, row.ground_truth, reference_severity(row), value=value)


def _row_problem(row: BenchEntry) -> str | None:
    try:
        places = [*places_of(row), *map(parse_place, row.fixed_places or ())]
    except ValueError as error:
        return str(error)
    needs = {
        "`task` set to audit": row.task == AuditTask.name,
        "a source or a commit": row.source or row.commit_sha,
        "a `group`, since the flaws of one repository are not independent": row.group,
        "a location": places or row.ground_truth != "vuln",
    }
    return next((f"a row of an audit needs {what}" for what, has in needs.items() if not has), None)


class PairedAuditTask(AuditTask):
    """`NAME:paired`: an audit, and then one of each tree after its fixes."""

    name = "paired"

    def open(
        self, path: Path, rows: Sequence[BenchEntry], workspace: Path
    ) -> tuple[Task, Sequence[BenchEntry]]:
        flaws = scored_rows(super().open(path, rows, workspace)[1])
        if unfixed := [row.finding_id for row in flaws if not row.fixed_commit]:
            raise ValueError(f"{unfixed[0]} has no fixed_commit to pair it with (in {path})")
        paired = [replace(row, pair_id=row.finding_id) for row in flaws]
        twins = (
            replace(
                row,
                finding_id=f"{row.finding_id}:fixed",
                ground_truth="secure",
                commit_sha=str(row.fixed_commit),
                places=row.fixed_places or [],
            )
            for row in paired
        )
        return AuditTask(self.cap, self.complete_key), [*paired, *twins]
