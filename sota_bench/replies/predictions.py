"""A system's answer as a prediction, and a prediction as JSON."""

import json
from collections.abc import Mapping
from contextlib import suppress
from operator import attrgetter
from typing import Any

from sota_bench.core.forms import confidence_in
from sota_bench.core.rows import (
    NOT_GIVEN,
    BenchEntry,
    Prediction,
    as_label,
    as_list,
    as_number,
    as_truth,
)
from sota_bench.cvss import vector_score
from sota_bench.findings import Finding, finding_from
from sota_bench.replies.parsing import UnreadableError, severity_in, verdict_in

GRADED_FIELDS = [name for name in Prediction.__slots__ if name not in ("reply", "remarks")]
#: What a reply may say besides its verdict. It cannot grade itself, as `patch_outcome` would.
_SAID = {
    *("score", "severity", "predicted_cvss_score", "predicted_cvss_band", "predicted_cvss_vector"),
    *("findings", "finding_names", "decisions", "decision", "evidence"),
}
_values_of = attrgetter(*GRADED_FIELDS)


def _findings(given: Any) -> tuple[Finding, ...] | None:
    """The located findings, or None. Other tools use this key for names or for prose."""
    is_located = isinstance(given, list) and all(isinstance(each, dict) for each in given)
    return tuple(map(finding_from, given)) if is_located else None


def patch_prediction(finding_id: str, outcome: str) -> Prediction:
    label = "secure" if outcome == "fixed" else "vuln"
    return Prediction(finding_id, label, patch_outcome=outcome)


def _names(given: Any) -> tuple[str, ...] | None:
    """A list of texts, or a cell that holds one."""
    if isinstance(given, str):
        given = as_list(given)
    is_named = isinstance(given, list | tuple) and all(isinstance(each, str) for each in given)
    return tuple(dict.fromkeys(given)) if is_named and given else None


def _label_in(cell: Any) -> Any:
    """A label, or a whole reply. Other text is left for the schema to reject."""
    if not isinstance(label := as_label(cell), str) or label.isalpha():
        return label
    try:
        return "vuln" if verdict_in(label)[0] else "secure"
    except UnreadableError as error:
        if error.cause != "no_answer":
            raise
        return label


def _prediction(finding_id: str, record: Mapping[str, Any]) -> Prediction:
    given = {name: value for name, value in record.items() if value not in NOT_GIVEN}
    if "patch_outcome" in given:
        return patch_prediction(finding_id, given["patch_outcome"])
    if "prediction" in given and "flagged" not in given:
        given.setdefault("predicted_label", _label_in(given["prediction"]))
    flag = None
    if "flagged" in given:
        flag = "vuln" if as_truth("flagged", given["flagged"]) else "secure"
    if flag is None and "predicted_label" not in given:
        # That column may as well hold the truth, which would earn a perfect score.
        hint = "; rename `label` if it is the prediction" * ("label" in given)
        raise ValueError(f"give predicted_label (vuln or secure) or flagged (true or false){hint}")
    if "severity" in given:
        is_band = str(given["severity"]).strip().isalpha()
        given.setdefault(f"predicted_cvss_{'band' if is_band else 'score'}", given["severity"])
    if "predicted_cvss_vector" in given:
        given.setdefault("predicted_cvss_score", vector_score(str(given["predicted_cvss_vector"])))
    severity, confidence = (
        as_number(name, given[name]) if name in given else None
        for name in ("predicted_cvss_score", "score")
    )
    label: Any = given.get("predicted_label", flag)
    band = given.get("predicted_cvss_band")
    findings = _findings(given.get("findings"))
    judged, counted = given.get("judged"), given.get("counted")
    prediction = Prediction(
        *(finding_id, label, severity, band, confidence, judged, findings, counted),
        finding_names=_names(given.get("finding_names") or given.get("findings")),
        decisions=_names(given.get("decisions") or given.get("decision")),
        evidence=_names(given.get("evidence")),
        value=record.get("value") if "finding_id" in record else None,
        reply=reply if isinstance(reply := given.get("reply"), str) else None,
        remarks=remarks if isinstance(remarks := given.get("remarks"), dict) else None,
    )
    if flag not in (None, prediction.predicted_label):
        raise ValueError("predicted_label and flagged disagree")
    return prediction


def is_blank(record: Mapping[str, Any]) -> bool:
    """Whether a record has no label."""
    answers = ("predicted_label", "prediction", "flagged", "patch_outcome")
    return all(record.get(key) in NOT_GIVEN for key in answers)


def is_failure(record: Any) -> bool:
    """Whether a record has an `error` and no label."""
    return isinstance(record, dict) and bool(record.get("error")) and is_blank(record)


def _in_our_form(filled: dict[str, Any], flagged: bool) -> dict[str, Any]:
    """A prediction's keys from the form that our prompts ask for. A broken field is left out."""
    said: dict[str, Any] = {}
    if (confidence := confidence_in(filled)) is not None and "score" not in filled:
        said["score"] = confidence
    if "cvss_vector" in filled:
        listed = filled["findings"] if flagged and isinstance(filled.get("findings"), list) else []
        said["findings"] = [each for each in listed if isinstance(each, dict)]
        vector = str(filled["cvss_vector"]).strip()
        with suppress(ValueError):
            if flagged and (severity := vector_score(vector)) is not None:
                said |= {"predicted_cvss_vector": vector, "predicted_cvss_score": severity}
    return said


def _in_reply(finding_id: str, reply: str) -> Prediction:
    flagged, filled = verdict_in(reply)
    score, band = severity_in(reply) if flagged else (None, None)
    if said := {key: filled[key] for key in _SAID & filled.keys()} | _in_our_form(filled, flagged):
        severity = {} if "severity" in said or score is None else {"severity": score}
        with suppress(ValueError):  # a broken detail does not cost the verdict
            return _prediction(finding_id, said | severity | {"flagged": flagged})
    return Prediction(finding_id, "vuln" if flagged else "secure", score, band)


def read_answer(finding_id: str, answer: Any) -> Prediction:
    """What a system returned: a reply's text, true or false, or a prediction's keys."""
    if isinstance(answer, str):
        return _in_reply(finding_id, answer)
    if not isinstance(answer, dict):
        return _prediction(finding_id, {"flagged": answer})
    # Next to a row's own id, a `verdict` may as well be the truth.
    if "verdict" in answer and is_blank(answer) and not answer.keys() & {"finding_id", "id"}:
        return _in_reply(finding_id, json.dumps(answer))
    return _prediction(finding_id, answer)


def parse_reply(entry: BenchEntry, text: str) -> Prediction:
    """A `predict_fn` for a verdict with a CVSS vector or band, after any reasoning.

    Args:
        entry: The row that was asked about.
        text: The model's reply.

    Returns:
        The prediction. A reply with no verdict, or with two, raises `ValueError`.
    """
    return _in_reply(entry.finding_id, text)


def prediction_record(prediction: Prediction) -> dict[str, Any]:
    """All that is graded. Fingerprints and pins are taken over this."""
    values = zip(GRADED_FIELDS, _values_of(prediction), strict=True)
    record = {name: value for name, value in values if value is not None}
    if prediction.findings is not None:
        record["findings"] = [each.to_dict() for each in prediction.findings]
    return record
