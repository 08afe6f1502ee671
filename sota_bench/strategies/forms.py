"""The JSON that a model is asked for, and what is kept of it."""

import json
from contextlib import suppress
from typing import Any

from sota_bench.core.cvss import vector_score
from sota_bench.core.replies import Filled, UnreadableError, choice_in, findings_in, verdict_in
from sota_bench.runs.errors import NoAnswerError
from sota_bench.runs.models.adapter import ModelAdapter, Schema


def text(description: str) -> Schema:
    return {"type": "string", "description": description}


def choice(*values: str) -> Schema:
    return {"type": "string", "enum": list(values)}


def record(**fields: Schema) -> Schema:
    """Every provider's strict mode wants all fields required, and no others allowed."""
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed}


def several(item: Schema) -> Schema:
    return {"type": "array", "items": item}


LINE: Schema = {"type": "integer"}
CONFIDENCE = {
    "type": "number",
    "description": "The probability, from 0 to 1, that it is vulnerable",
}


def finding_form(**proof: Schema) -> Schema:
    return record(
        description=text("The flaw, in a sentence or two"),
        **proof,
        cwe=text("The one CWE that fits best, as CWE-<number>"),
        file=text("The path of the file that has to change"),
        line=LINE | {"description": "The line that is wrong, or where a check is missing"},
    )


def answer_form(finding: Schema, **first: Schema) -> Schema:
    """The verdict comes last, so that it can follow from the findings."""
    return record(
        **first,
        findings=several(finding),
        verdict=choice("vulnerable", "not vulnerable"),
        confidence=CONFIDENCE,
        cvss_vector=text("The worst finding's CVSS 3.1 base vector; empty if there is none"),
    )


object_in = findings_in


def _filled(reply: str, form: Schema, optional: bool) -> Filled:
    """Servers that enforce no schema let a model write around its JSON, or leave it out."""
    for name, field in form["properties"].items():
        if name == "verdict":
            flagged, filled = verdict_in(reply)
            return filled | {name: "vulnerable" if flagged else "not vulnerable"}
        if "enum" in field:
            return choice_in(reply, name, field["enum"])
    return {"findings": findings_in(reply, optional=optional)}


def ask(model: ModelAdapter, prompt: str, form: Schema, *, optional: bool = False) -> Filled:
    """The model's filled form. Its choice, or else its list of findings, is checked."""
    # Local servers enforce a schema without showing it to the model.
    request = f"{prompt}\n\nReply with one JSON object that fits this schema:\n{json.dumps(form)}"
    try:
        return _filled(model._counted_reply(request, form).usable_text(), form, optional)
    except UnreadableError as error:
        raise NoAnswerError(str(error), cause=error.cause) from None


def confidence_in(filled: dict[str, Any]) -> float | None:
    value = filled.get("confidence")
    return float(value) if isinstance(value, int | float) and 0 <= value <= 1 else None


def as_answer(filled: dict[str, Any]) -> dict[str, Any]:
    """A broken confidence or vector costs only itself, not the verdict."""
    flagged, listed = filled["verdict"] == "vulnerable", filled.get("findings")
    findings = listed if flagged and isinstance(listed, list) else []
    answer = {
        "flagged": flagged,
        "score": confidence_in(filled),
        "findings": [each for each in findings if isinstance(each, dict)],
    }
    vector = str(filled.get("cvss_vector")).strip()
    with suppress(ValueError):
        if flagged and vector_score(vector) is not None:
            answer["predicted_cvss_vector"] = vector
    return answer
