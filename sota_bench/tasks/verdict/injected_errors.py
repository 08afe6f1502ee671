"""The errors that a gate injects into right verdicts, to test itself."""

from dataclasses import replace
from functools import partial

from sota_bench.core.capabilities import InjectedError
from sota_bench.core.rows import Prediction


def _said(label: str, key: Prediction) -> Prediction:
    return Prediction(key.finding_id, label, score=float(label == "vuln"))


def _padded(key: Prediction) -> Prediction:
    grounds = (key.finding_names, key.decisions, key.evidence)
    findings, decisions, evidence = ((*(each or ()), *"abcdefghij") for each in grounds)
    return replace(key, finding_names=findings, decisions=decisions, evidence=evidence)


INJECTED_ERRORS: dict[str, InjectedError] = {
    "reversed": lambda key: _said("vuln" if key.predicted_label == "secure" else "secure", key),
    "flagged": partial(_said, "vuln"),
    "cleared": partial(_said, "secure"),
    "padded": _padded,
    "rated 10": lambda key: replace(key, predicted_cvss_score=10),
    "rated 0": lambda key: replace(key, predicted_cvss_score=0),
    "left out": lambda _: None,
}
