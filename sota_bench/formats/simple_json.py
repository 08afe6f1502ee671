"""The format for wrappers around any scanner: `{"findings": [{"path": ...}]}`."""

from typing import Any

from sota_bench.core.findings import Finding
from sota_bench.formats.scanner_fields import (
    MISSHAPEN,
    Scan,
    TreePaths,
    band_of,
    complaint,
    cwes_of,
    line_of,
    text_of,
)


def _first(record: dict[str, Any], *keys: str) -> Any:
    return next((record[key] for key in keys if record.get(key) not in (None, [])), None)


def _finding(record: dict[str, Any], paths: TreePaths) -> Finding:
    path = text_of("path", record.get("path") or record["file" if "file" in record else "path"])
    rule, severity = _first(record, "ruleId", "rule"), record.get("severity")
    return Finding(
        paths[path] if path else None,
        line_of(_first(record, "line", "startLine")),
        str(rule) if type(rule) is int else text_of("ruleId", rule),
        cwes_of(_first(record, "cweIds", "cwes", "cwe")),
        "medium" if severity in (None, "") else band_of(severity),
        text_of("message", record.get("message")),
    )


def read_simple(document: dict[str, Any], paths: TreePaths) -> Scan:
    if not isinstance(document.get("findings"), list):
        raise ValueError('the simple format needs a list under "findings"')
    findings = []
    for number, record in enumerate(document["findings"], 1):
        try:
            findings.append(_finding(record, paths))
        except MISSHAPEN as error:
            raise complaint(f"finding {number}", error) from None
    return Scan(findings, [str(why)] if (why := document.get("error")) else [])
