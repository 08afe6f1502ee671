"""What the widget shows of a row once its label may be seen."""

from itertools import starmap
from typing import Any

from sota_bench.core.rows import BenchEntry, cell_of
from sota_bench.core.units import is_draft
from sota_bench.review import Review
from sota_bench.review.code import carried
from sota_bench.review.locations import own_columns, suggestions
from sota_bench.review.log import Entry
from sota_bench.review.state import Stored
from sota_bench.storage.files import json_lines, reading
from sota_bench.storage.registry import EMBEDDED
from sota_bench.text.plurals import counted

_ANSWER = ["predicted_label", "predicted_cvss_score", "predicted_cvss_band", "score"]


def _answer_text(
    label: str | None, cvss: float | None, band: str | None, score: float | None
) -> str:
    details = [cvss or band, score is not None and f"{score:.0%} sure"]
    given = ", ".join(str(each) for each in details if each)
    return f"{label} ({given})" if given else label or "no answer"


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


def proofs(review: Review) -> dict[str, dict[str, Any]]:
    """The oracle's evidence on the slice, by row."""
    found = dict[str, dict[str, Any]]()
    for folder in (EMBEDDED / "datasets", review.slice.path.parent):
        if (file := folder / "evidence" / f"{review.slice.name}.jsonl").exists():
            with reading(file) as lines:
                found |= {proof["finding_id"]: proof for _, proof in json_lines(lines)}
    return found


def evidence(
    review: Review, stored: Stored, proofs: dict[str, dict[str, Any]], row: BenchEntry
) -> dict[str, Any]:
    """All that would tell the row's label."""
    ids = [row.finding_id, *(old for old, new in stored.latest.items() if new == row.finding_id)]
    proof = next((proofs[name] for name in ids if name in proofs), {})
    code = list(carried(row).values())
    facts = [
        ["Summary" if stored.is_audit else "Deciding check", row.fp_killer],
        ["Classes", ", ".join([*row.cwe, *row.owasp_labels])],
        ["Severity", row.expected_cvss_vector or row.expected_cvss_band],
        ["Outcome", row.realized_outcome],
        ["Notes", row.notes],
        ["Public", ", ".join(filter(None, [row.evidence_date, row.public_url]))],
        *([name, cell_of(value)] for name, value in own_columns(row).items() if value not in code),
        ["Id", row.finding_id],
        ["Oracle", proof.get("reason")],
    ]
    # Whoever chooses a flaw's locations should not know which system has missed it.
    if review.result and not stored.is_audit:
        for system, each in review.result.systems.items():
            lines = each.table.loc[each.table["finding_id"].isin(ids), _ANSWER].astype(object)
            answers = starmap(_answer_text, lines.where(lines.notna(), None).to_numpy())
            facts.append([system, "; ".join(answers) or "no answer"])
    return {
        "label": row.ground_truth,
        "draft": is_draft(row),
        "vector": row.expected_cvss_vector,
        "facts": facts,
        "suggestions": [each._asdict() for each in suggestions(row) if stored.is_audit],
        "attempts": list(map(_attempt, proof.get("attempts", []))),
    }
