"""GitLab's SAST report, `gl-sast-report.json`."""

from functools import partial

from sota_bench.findings import Finding
from sota_bench.formats.scanner_fields import (
    Json,
    Scan,
    TreePaths,
    band_of,
    cwes_of,
    in_part,
    items_of,
    line_of,
    read_each,
    text_of,
)


def _finding(record: Json, paths: TreePaths) -> Finding:
    """The first identifier is the primary one, which names the rule."""
    location = record.get("location") or {}
    path = text_of("location.file", location.get("file"))
    identifiers = [
        (text_of("type", each.get("type")).lower(), str(value))
        for each in items_of("identifiers", record.get("identifiers"))
        if (value := each.get("value") or each.get("name"))
    ]
    # Reports before version 15 of the schema may have only `message`.
    message = record.get("description") or record.get("message") or record.get("name")
    return Finding(
        paths[path] if path else None,
        line_of(location.get("start_line")),
        identifiers[0][1] if identifiers else "",
        cwes_of([value for kind, value in identifiers if kind == "cwe"]),
        band_of(record.get("severity")),
        text_of("description", message),
    )


def _add_status(status: Json, scan: Scan) -> None:
    for message in items_of("messages", status.get("messages")):
        text = text_of("value", message.get("value"))
        if message.get("level") == "fatal":
            scan.failures.append(text)
        elif message.get("level") == "warn":
            scan.note("notified", text)
    if status.get("status") == "failure":
        scan.failures.append("scan.status is failure")


def read_gitlab(document: Json, paths: TreePaths) -> Scan:
    scan = read_each(document, "vulnerabilities", "vulnerability", partial(_finding, paths=paths))
    with in_part("scan"):
        _add_status(document.get("scan") or {}, scan)
    return scan
