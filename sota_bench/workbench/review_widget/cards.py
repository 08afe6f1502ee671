"""What the widget shows of a row once its label may be seen."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sota_bench.core.rows import BenchEntry, Prediction, cell_of
from sota_bench.core.table import predictions_in
from sota_bench.core.units import is_draft
from sota_bench.review import Review
from sota_bench.review.code import carried
from sota_bench.review.log import Entry
from sota_bench.review.places import listed_places, own_columns, suggestions
from sota_bench.storage.files import json_lines, reading
from sota_bench.storage.registry import EMBEDDED
from sota_bench.text.plurals import counted


def _answer_text(answer: Prediction | None) -> str:
    if answer is None:
        return "no answer"
    details = [answer.predicted_cvss_score or answer.predicted_cvss_band]
    details += [answer.score is not None and f"{answer.score:.0%} sure"]
    given = ", ".join(str(each) for each in details if each)
    return answer.predicted_label + (f" ({given})" if given else "")


def opinion(entry: Entry) -> dict[str, Any]:
    """One reviewer's decision."""
    said = entry.decision.model_dump() if entry.decision else {}
    parts = [*(said["cwe"] or []), *(said["owasp"] or []), said["vector"]]
    if said["same_as"]:
        parts.append(f"as a location of {said['same_as']}")
    elif said["places"]:
        parts.append(counted(len(said["places"]), "location"))
    how = ", ".join([entry.by, *["blind"] * entry.blind, *["settled it"] * bool(entry.settles)])
    return {
        "id": entry.id,
        "reviewer": entry.reviewer,
        "how": how,
        "label": said["label"],
        "parts": ", ".join(filter(None, parts)),
        "places": said["places"] or [],
        "reason": said["reason"],
    }


def _attempt(attempt: dict[str, Any]) -> list[str]:
    who = attempt["principal"] + ("" if attempt["entitled"] else " (not entitled)")
    effects = " and ".join(each for each in ("read", "changed") if attempt[each])
    return [who, attempt["channel"], effects or "nothing", attempt["reply"]]


def known_flaw(first_id: str, flaw: BenchEntry) -> dict[str, Any]:
    """What a reviewer needs to tell whether an unmatched finding is this flaw."""
    return {"id": first_id, "summary": flaw.fp_killer, "places": listed_places(flaw)}


class Evidence:
    """All that would tell a row's label, indexed once so that each row is quick to show."""

    def __init__(self, review: Review) -> None:
        self._proofs: dict[str, dict[str, Any]] = {}
        for folder in (EMBEDDED / "datasets", review.slice.path.parent):
            if (file := folder / "evidence" / f"{review.slice.name}.jsonl").exists():
                with reading(file) as lines:
                    self._proofs |= {proof["finding_id"]: proof for _, proof in json_lines(lines)}
        stored = review._now().stored
        self._is_audit = stored.lists_flaws
        # Whoever chooses a flaw's places should not know which system has missed it.
        self._systems = review._result.systems if review._result and not self._is_audit else {}
        self._earlier = defaultdict(list)
        for old, new in stored.latest.items():
            self._earlier[new].append(old)

    def _answers(self, names: list[str]) -> Iterator[list[str]]:
        for system, answered in self._systems.items():
            lines = answered.table[answered.table["finding_id"].isin(names)]
            yield [
                system,
                "; ".join(map(_answer_text, predictions_in(lines))) or _answer_text(None),
            ]

    def of(self, row: BenchEntry) -> dict[str, Any]:
        names = [row.finding_id, *self._earlier[row.finding_id]]
        proof = next((self._proofs[name] for name in names if name in self._proofs), {})
        code = list(carried(row).values())
        return {
            "label": row.ground_truth,
            "draft": is_draft(row),
            "vector": row.expected_cvss_vector,
            "facts": [
                ["Summary" if self._is_audit else "Deciding check", row.fp_killer],
                ["Classes", ", ".join([*row.cwe, *row.owasp_labels])],
                ["Severity", row.expected_cvss_vector or row.expected_cvss_band],
                ["Outcome", row.realized_outcome],
                ["Notes", row.notes],
                ["Public", ", ".join(filter(None, [row.evidence_date, row.public_url]))],
                *([k, cell_of(v)] for k, v in own_columns(row).items() if v not in code),
                ["Id", row.finding_id],
                ["Oracle", proof.get("reason")],
                *self._answers(names),
            ],
            "suggestions": [each._asdict() for each in suggestions(row) if self._is_audit],
            "attempts": list(map(_attempt, proof.get("attempts", []))),
        }
