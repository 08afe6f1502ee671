"""The events that a verdict's details earn: its findings on twins, and its grounds."""

from collections.abc import Iterable, Sequence
from typing import Any

from sota_bench.core.rows import BenchEntry
from sota_bench.tasks.verdict.located import sorted_findings


def _on_known_flaw(
    prefix: str, correct: bool, own: int, known: int, benign: int
) -> dict[str, bool]:
    """`own` findings are on the flawed twin alone, and `benign` ones on the fixed twin alone."""
    return {
        f"{prefix}rigorous": correct and 0 < known == own,
        f"{prefix}flexible": 0 < known == own and not benign,
        f"{prefix}known_flaw": known > 0,
        f"{prefix}benign_only": benign > 0,
    }


def finding_events(twins: Sequence[BenchEntry], lines: Sequence[Any]) -> dict[str, Any]:
    """The events of a pair whose two lines have findings, judged elsewhere or located by us."""
    (flawed, fixed), events = lines, dict[str, Any]()
    correct = (flawed.predicted_label, fixed.predicted_label) == ("vuln", "secure")
    if flawed.judged and fixed.judged:
        own, known = flawed.judged
        events |= {"judged": 1} | _on_known_flaw("", correct, own, known, fixed.judged[0])
    if None not in (flawed.findings, fixed.findings) and all(row.source for row in twins):
        flagged = (each.findings if each.predicted_label == "vuln" else None for each in lines)
        counts = sorted_findings(twins, *flagged)
        events |= {"located": 1} | _on_known_flaw("located_", correct, *counts)
    return events


def _overlap(kind: str, wanted: Iterable[str], given: Iterable[str] | None) -> dict[str, float]:
    wanted, given = set(wanted), set(given or ())
    return {
        f"{kind}_rows": 1,
        f"{kind}_exact": wanted == given,
        f"{kind}_covered": wanted <= given,
        f"{kind}_matched": len(wanted & given),
        f"{kind}_wanted": len(wanted),
        f"{kind}_given": len(given),
    }


def grounds_events(row: BenchEntry, line: Any) -> dict[str, float]:
    """The events of one line. An unanswered row earns nothing, even where the key is empty."""
    events = _overlap("finding", row.expected_findings or (), line.finding_names)
    events["finding_exact"] *= isinstance(line.predicted_label, str)
    holds = [line.predicted_label == line.ground_truth, events["finding_exact"]]
    if row.expected_decisions:
        events |= _overlap("decision", row.expected_decisions, line.decisions)
        holds.append(events["decision_exact"])
    if row.required_evidence:
        events |= _overlap("evidence", row.required_evidence, line.evidence)
        # Citing every field would cover any key.
        is_padded = events["evidence_given"] > 2 * events["evidence_wanted"]
        holds += [events["evidence_covered"], not is_padded]
    return events | {"grounded": all(holds)}
