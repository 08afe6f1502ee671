"""The output of `semgrep --json`."""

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


def _finding(result: Json, paths: TreePaths) -> Finding | None:
    if (extra := result.get("extra") or {}).get("is_ignored"):
        return None
    metadata, path = extra.get("metadata") or {}, text_of("path", result["path"])
    return Finding(
        paths[path] if path else None,
        line_of((result.get("start") or {}).get("line")),
        text_of("check_id", result.get("check_id")),
        cwes_of(metadata.get("cwe")),
        band_of(metadata.get("security-severity")) or band_of(extra.get("severity")),
        text_of("message", extra.get("message")),
    )


def _add_errors(document: Json, scan: Scan) -> None:
    """An error about one file, such as a syntax error in it, does not fail the scan."""
    for error in items_of("errors", document.get("errors")):
        level = str(error.get("level")).lower()
        text = str(error.get("message") or error.get("long_msg") or error.get("type"))
        if level == "error" and not error.get("path"):
            scan.failures.append(text)
        elif level != "info":
            scan.note("notified", text)
    if (document.get("paths") or {}).get("scanned") == []:
        scan.note("no_files")


def read_semgrep(document: Json, paths: TreePaths) -> Scan:
    scan = read_each(document, "results", "result", partial(_finding, paths=paths))
    with in_part("errors"):
        _add_errors(document, scan)
    return scan
