"""The format for wrappers and review bots: `{"findings": [{"path": ...}]}`."""

from functools import partial
from typing import Any

from sota_bench.findings import Finding, cwe_ids
from sota_bench.formats.scanner_fields import (
    Json,
    Scan,
    TreePaths,
    band_of,
    cwes_of,
    line_of,
    read_each,
    text_of,
)

# The usual keys for each field. The first that has a value is used.
_PATH = ("path", "file", "file_path", "filePath", "filename")
_LINE = ("line", "startLine", "start_line", "line_start", "line_number", "lineNumber")
_CWES = ("cweIds", "cwes", "cwe", "cwe_ids", "cwe_id", "cweId")
_RULE = ("ruleId", "rule")
# These keys may mean something else, so a value that is not text is passed over.
_LIKE_RULE = ("rule_id", "check_id", "category", "vulnerability_type", "type", "title")
_LIKE_MESSAGE = ("description", "body", "comment", "summary", "title")


def _first(record: Json, keys: tuple[str, ...]) -> Any:
    return next((record[key] for key in keys if record.get(key) not in (None, "", [])), None)


def _first_text(record: Json, keys: tuple[str, ...]) -> str:
    return next((text for key in keys if isinstance(text := record.get(key), str) and text), "")


def _finding(record: Json, paths: TreePaths) -> Finding:
    if record.keys().isdisjoint(_PATH):
        raise ValueError(f"no key names its file, among {list(record)!r:.120}; call that one path")
    path = text_of("path", _first(record, _PATH))
    given, severity = _first(record, _RULE), record.get("severity")
    rule = str(given) if type(given) is int else text_of("ruleId", given)
    rule = rule or _first_text(record, _LIKE_RULE)
    return Finding(
        paths[path] if path else None,
        line_of(_first(record, _LINE)),
        rule,
        cwes_of(_first(record, _CWES)) or cwe_ids(rule),
        "medium" if severity in (None, "") else band_of(severity),
        text_of("message", record.get("message")) or _first_text(record, _LIKE_MESSAGE),
    )


def read_simple(document: Json, paths: TreePaths) -> Scan:
    scan = read_each(document, "findings", "finding", partial(_finding, paths=paths))
    if why := document.get("error"):
        scan.failures.append(str(why))
    return scan
