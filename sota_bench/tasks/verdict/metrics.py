"""The metrics of verdicts. docs/metrics.md defines each."""

from dataclasses import replace
from functools import partial
from typing import Any

from sota_bench.core import metrics
from sota_bench.core.metrics import NEGATIVES, POSITIVES, Metric, ratio

PAIRS: tuple[str, ...] = ("pairs",)
_RIGHT, _BY_CLASS, _ALL = ("tp", "tn"), (POSITIVES, NEGATIVES), ((*POSITIVES, *NEGATIVES),)
_FLAGGED = ("tp", "fp", "stray")
_COUNTED = (POSITIVES, NEGATIVES, PAIRS, ("controls",))
#: Skipping a row never helps on these events, since an unanswered row counts as an fp or an fn.
_PRIMARY_EVENTS = ("pair_correct", "pair_grounded", "tp", "tn", "fp", "fn")


def _ratio(title: str, hit: str, trials: tuple[str, ...], **options: Any) -> Metric:
    return replace(
        ratio(title, hit, trials, **options),
        is_rate=trials in _COUNTED,
        can_be_primary=hit in _PRIMARY_EVENTS,
        unit="pair" if trials == PAIRS else "unit",
        model_judged=options.get("needs") == "judged",
    )


def _twin_failure(title: str, event: str) -> Metric:
    return _ratio(title, event, PAIRS, lower_is_better=True)


def _severity_error(title: str, event: str) -> Metric:
    return _ratio(title, event, ("rated",), lower_is_better=True, span=10)


def _metrics_of_grounds(kind: str, plural: str) -> dict[str, Metric]:
    matched, given, wanted = (f"{kind}_{event}" for event in ("matched", "given", "wanted"))

    f1 = partial(metrics.dice, matched, (given, wanted))
    return {
        f"{kind}_exact": _ratio(f"{plural}, exact", f"{kind}_exact", (f"{kind}_rows",)),
        f"{kind}_precision": _ratio(f"{plural}, precision", matched, (given,)),
        f"{kind}_recall": _ratio(f"{plural}, recall", matched, (wanted,)),
        f"{kind}_f1": Metric(
            f"{plural}, F1", f1, (f"{kind}_exact",), ((given, wanted),), can_be_primary=False
        ),
    }


GROUNDS_METRICS = {
    "semantic_complete": _ratio("Right, with grounds", "grounded", ("finding_rows",)),
    "semantic_pair_correct": _ratio(
        "Both twins right, with grounds", "pair_grounded", PAIRS, needs="finding_rows"
    ),
    **_metrics_of_grounds("finding", "Findings"),
    **_metrics_of_grounds("decision", "Decisions"),
    **_metrics_of_grounds("evidence", "Evidence"),
    "evidence_complete": _ratio("Evidence, complete", "evidence_covered", ("evidence_rows",)),
}
VERDICT_METRICS: dict[str, Metric] = {
    "pair_correct": _ratio("Both twins right", "pair_correct", PAIRS),
    "pair_both_flagged": _twin_failure("Both twins flagged", "pair_both_flagged"),
    "pair_both_cleared": _twin_failure("Both twins cleared", "pair_both_cleared"),
    "pair_reversed": _twin_failure("Twins reversed", "pair_reversed"),
    "pair_unanswered": _twin_failure("A twin unanswered", "pair_unanswered"),
    "recall": _ratio("Recall", "tp", POSITIVES, tested=True),
    "specificity": _ratio("Specificity", "tn", NEGATIVES, tested=True),
    "fp_rate": _ratio("False positive rate", "fp", NEGATIVES, lower_is_better=True),
    "precision": Metric("Precision", metrics.precision, _RIGHT, (_FLAGGED,), is_proportion=True),
    # Counting stray findings as trials would make this interval too narrow at a low recall.
    "f1": Metric("F1", metrics.f1, _RIGHT, (("tp", "fp", "fn"),)),
    "f2": Metric("F2", partial(metrics.f_of_findings, 2), _RIGHT, _ALL),
    "f3": Metric("F3", partial(metrics.f_of_findings, 3), _RIGHT, _ALL),
    "youden_j": Metric("Youden's J", metrics.youden_j, _RIGHT, _BY_CLASS, span=2),
    "balanced_accuracy": Metric("Balanced accuracy", metrics.balanced_accuracy, _RIGHT, _BY_CLASS),
    "accuracy": Metric("Accuracy", metrics.accuracy, _RIGHT, _ALL),
    "mcc": Metric("MCC", metrics.mcc, _RIGHT, _BY_CLASS, span=2),
    "pairwise_accuracy": Metric("Pairwise accuracy", metrics.pairwise_accuracy, _RIGHT, _BY_CLASS),
    "vuln_with_findings": _ratio("Vulnerable rows with findings", "tp", POSITIVES),
    "benign_with_findings": _ratio(
        "Secure rows with findings", "secure_flagged", NEGATIVES, lower_is_better=True
    ),
    "inflation_mae": _severity_error("Severity inflation", "inflation"),
    "deflation_mae": _severity_error("Severity deflation", "deflation"),
    "band_agreement": _ratio("Exact severity band", "band_right", ("rated",)),
    "severity_coverage": _ratio("True positives with a severity", "rated", ("tp",)),
    "pair_correct_rigorous": _ratio(
        "Both right, rigorous", "rigorous", PAIRS, needs="judged", tested=True
    ),
    "pair_correct_flexible": _ratio(
        "Both right, flexible", "flexible", PAIRS, needs="judged", tested=True
    ),
    "cve_recall": _ratio("CVE recall", "known_flaw", PAIRS, needs="judged", tested=True),
    "benign_only_findings": _ratio(
        "Benign-only findings", "benign_only", PAIRS, lower_is_better=True, needs="judged"
    ),
    "located_rigorous": _ratio(
        "Located, rigorous", "located_rigorous", PAIRS, needs="located", tested=True
    ),
    "located_flexible": _ratio(
        "Located, flexible", "located_flexible", PAIRS, needs="located", tested=True
    ),
    "located_recall": _ratio(
        "Known flaw located", "located_known_flaw", PAIRS, needs="located", tested=True
    ),
    "fnr": _ratio("False negative rate", "fn", POSITIVES, lower_is_better=True),
    "control_fpr": _ratio(
        "Secure rows without a twin flagged", "control_flagged", ("controls",), lower_is_better=True
    ),
    "pair_baseline_fpr": _twin_failure("Secure twin flagged", "twin_flagged"),
    "pair_fnr": _twin_failure("Vulnerable twin missed", "flaw_missed"),
    "pair_tpr": _ratio("Vulnerable twin found", "flaw_found", PAIRS),
    "pair_changed": _ratio("Twins labelled differently", "changed", PAIRS),
    "pair_direction": _ratio(
        "Right way round, if labelled differently", "pair_correct", ("changed",)
    ),
    **GROUNDS_METRICS,
}
