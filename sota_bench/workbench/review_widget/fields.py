"""What is typed with a label, and what is wrong with it."""

import re
from collections.abc import Callable
from typing import Any

from sota_bench.cvss import severity_band, vector_score
from sota_bench.review.log import Decision, as_classes, check_impact, checked_cwe
from sota_bench.triad import cia_concession_lint

_LONGEST_NOTE = 20_000


class FieldError(ValueError):
    """The page shows each problem next to its field."""

    def __init__(self, problems: dict[str, str]) -> None:
        super().__init__("; ".join(problems.values()))
        self.problems = problems


def _owasp(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z]+(0?[1-9]|10)(:20[0-9]{2})?", text):
        raise ValueError(f"write an OWASP class as A01:2021 or API1:2023, not {text!r:.40}")
    return text.upper()


def _vector(text: str, label: str | None) -> str:
    check_impact(label, text.strip())
    return text.strip()


def _note(text: str) -> str:
    if len(text) > _LONGEST_NOTE:
        raise ValueError(f"a note has at most {_LONGEST_NOTE:,} characters")
    return text


def parts_of(label: str | None, cwe: str, owasp: str, vector: str, reason: str) -> dict[str, Any]:
    """The fields as the parts of a decision."""
    readers: dict[str, Callable[[], Any]] = {
        "cwe": lambda: list(map(checked_cwe, as_classes(cwe))) or None,
        "owasp": lambda: list(map(_owasp, as_classes(owasp))) or None,
        "vector": lambda: (label != "secure" and _vector(vector, label)) or None,
        "reason": lambda: _note(reason),
    }
    parts, problems = {}, {}
    for name, read in readers.items():
        try:
            parts[name] = read()
        except ValueError as error:
            problems[name] = str(error)
    if problems:
        raise FieldError(problems)
    return parts


def form_of(said: Decision | None) -> dict[str, str]:
    """A decision as the fields that would give it."""
    return {
        "cwe": ", ".join(said.cwe or []) if said else "",
        "owasp": ", ".join(said.owasp or []) if said else "",
        "vector": said.vector or "" if said else "",
        "reason": said.reason if said else "",
        "places": "; ".join(said.places or []) if said else "",
    }


def rating(label: str | None, present: str | None, **typed: str) -> dict[str, Any]:
    """The score of the typed vector or else the `present` one, with errors and warnings."""
    problems, vector = {}, typed["vector"].strip() or present
    try:
        parts_of(label or "vuln", **typed)
    except FieldError as error:
        problems = error.problems
    try:
        score = f"{vector_score(vector)} {severity_band(vector_score(vector))}" if vector else ""
    except ValueError:
        score = ""
    warnings = cia_concession_lint(typed["reason"], vector)["reasons"]
    if label == "secure" and typed["vector"].strip():
        warnings.append("A secure row has no vector, so this one is not saved.")
    return {"score": score, "problems": problems, "warnings": warnings}


def new_row(file: str, line: str, code: str, **texts: str) -> dict[str, Any]:
    """The fields of an added row."""
    file, lines, problems = file.strip(), len(code.splitlines()), {}
    if not file:
        problems["file"] = "give the file's name"
    if not (line.strip().isdecimal() and 0 < int(line) <= (lines or int(line))):
        problems["line"] = f"give a line from 1 to {lines}" if lines else "give a line's number"
    if problems:
        raise FieldError(problems)
    place = {"file": file, "line": int(line), "source": {file: code} if code else None}
    return place | {key: text.strip() for key, text in texts.items() if text.strip()}
