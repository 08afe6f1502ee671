"""The findings in an audit's reply, in the spellings that models and tools use."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sota_bench.core.rows import CVSS_BANDS
from sota_bench.findings import KEYS, Finding, finding_from, first_given, plain_keys

# Unlike a scanner's finding, an audit's may give a range of lines, or a location such as a.py:5.
_PATH = (*KEYS["path"], "location")
_LINE = ("line", "lines", *KEYS["line"], "linenumbers", "linerange")
_END = ("endline", "lineend")
_LINES = re.compile(
    r"\s*(?:lines? *|L)?(\d{1,9})(?!\d)(?::\d+)?(?: *(?:[-–—]|\.\.|to) *L?(\d{1,9})(?!\d))?", re.I
)
_PATH_WITH_LINES = re.compile(r"(.+?)(?::|#(?=L))(L?\d[\dL:, –-]{0,200})")


def _fields(given: Mapping[Any, Any]) -> dict[str, Any]:
    fields = plain_keys(given)
    if isinstance(inner := fields.get("location"), dict):
        return _fields(inner) | {k: v for k, v in fields.items() if k != "location"}
    return fields


def _lines_in(said: Any) -> tuple[int | None, int | None]:
    found = _LINES.match(str(said))
    return (int(found[1]), int(found[2] or 0) or None) if found else (None, None)


def _span(said: Any) -> tuple[int | None, int | None]:
    """The first line, and the last one of a range. Of scattered lines only the first counts."""
    if isinstance(said, dict):
        said = [said.get("start"), said.get("end")]
    if not (isinstance(said, list) and said):
        return _lines_in(said)
    (first, last), final = _lines_in(said[0]), _lines_in(said[-1])[0]
    is_range = len(said) == 2 or (first and final == first + len(said) - 1)
    return first, last or (final if is_range else None)


def _finding(given: Mapping[Any, Any]) -> Finding:
    fields = _fields(given)
    path, lines = first_given(fields, _PATH), first_given(fields, _LINE)
    if both := _PATH_WITH_LINES.fullmatch(str(path)):
        path, lines = both[1], lines or both[2]
    elif both := _PATH_WITH_LINES.fullmatch(str(fields.get("location"))):
        lines = lines or both[2]
    line, last = _span(lines)
    last = last or _span(first_given(fields, _END))[0]
    severity = str(fields.get("severity") or "").strip().lower()
    finding = finding_from(
        {
            "path": path,
            "line": line,
            "rule": fields.get("rule"),
            "cwes": first_given(fields, ("cwes", "cwe", *KEYS["cwes"])),
            "severity": severity if severity in CVSS_BANDS else None,
            "message": first_given(fields, ("message", "description")),
        }
    )
    has_unknown_keys = (not path and fields.keys().isdisjoint(_PATH)) or (
        not lines and fields.keys().isdisjoint(_LINE)
    )
    if given and has_unknown_keys:
        warnings.warn(
            f"no location can be read in a finding with the keys {sorted(map(str, given))!s:.200}; "
            "give each finding a `path` and a `line`",
            stacklevel=2,
        )
    return replace(finding, end_line=last) if line and last and last > line else finding


def read_finding(given: Any) -> Finding:
    """One item of `findings`: an object, or a text such as `app.py:5`.

    An item with no location is kept, since it takes a rank like any other.
    """
    if isinstance(given, str) and _PATH_WITH_LINES.fullmatch(given):
        return _finding({"location": given})
    return _finding(given) if isinstance(given, dict) else Finding()
