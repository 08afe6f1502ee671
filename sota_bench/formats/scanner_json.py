"""Reports that are a list of findings: Semgrep's, GitLab's, and the simple format of wrappers."""

from collections.abc import Callable

from sota_bench.findings import KEYS, Finding, cwe_ids, field_cwes, first_given, plain_keys
from sota_bench.formats.scanner_fields import Json, Scan, TreePaths, band_of, in_part, line_of

# These keys may mean something else, so a value that is not text is passed over.
_LIKE_RULE = ("checkid", "category", "vulnerabilitytype", "type", "title")
_LIKE_MESSAGE = ("description", "body", "comment", "summary", "title")


def _read_list(document: Json, key: str, noun: str, read: Callable[[Json], Finding | None]) -> Scan:
    """Read each record in the list under `key`. `read` returns None for a suppressed one."""
    if not isinstance(document.get(key), list):
        raise ValueError(f'this format needs a list under "{key}"')
    scan = Scan()
    for number, record in enumerate(document[key], 1):
        if record is not None:
            with in_part(f"{noun} {number}"):
                if finding := read(record):
                    scan.findings.append(finding)
                else:
                    scan.note("suppressed")
    return scan


def read_semgrep(document: Json, paths: TreePaths) -> Scan:
    """The output of `semgrep --json`."""

    def finding(result: Json) -> Finding | None:
        if (extra := result.at("extra")).get("is_ignored"):
            return None
        metadata = extra.at("metadata")
        return Finding(
            paths[result.text("path")] if result["path"] else None,
            line_of(result.at("start").get("line")),
            result.text("check_id"),
            field_cwes(metadata.get("cwe")),
            band_of(metadata.get("security-severity")) or band_of(extra.get("severity")),
            extra.text("message"),
        )

    scan = _read_list(document, "results", "result", finding)
    with in_part("errors"):
        for error in document.each("errors"):
            level = str(error.get("level")).lower()
            text = str(first_given(error, ("message", "long_msg", "type")))
            # An error about one file, such as a syntax error in it, does not fail the scan.
            if level == "error" and not error.get("path"):
                scan.failures.append(text)
            elif level != "info":
                scan.note("notified", text)
        if document.at("paths").get("scanned") == []:
            scan.note("no_files")
    return scan


def read_gitlab(document: Json, paths: TreePaths) -> Scan:
    """GitLab's SAST report, `gl-sast-report.json`."""

    def finding(record: Json) -> Finding:
        location = record.at("location")
        identifiers = [
            (each.text("type").lower(), str(value))
            for each in record.each("identifiers")
            if (value := each.get("value") or each.get("name"))
        ]
        return Finding(
            paths[path] if (path := location.text("file")) else None,
            line_of(location.get("start_line")),
            identifiers[0][1] if identifiers else "",  # the first is the primary one
            field_cwes([value for kind, value in identifiers if kind == "cwe"]),
            band_of(record.get("severity")),
            # Reports before version 15 of the schema may have only `message`.
            record.text("description") or record.text("message") or record.text("name"),
        )

    scan = _read_list(document, "vulnerabilities", "vulnerability", finding)
    with in_part("scan"):
        for message in document.at("scan").each("messages"):
            if message.get("level") == "fatal":
                scan.failures.append(message.text("value"))
            elif message.get("level") == "warn":
                scan.note("notified", message.text("value"))
        if document.at("scan").get("status") == "failure":
            scan.failures.append("scan.status is failure")
    return scan


def _first_text(record: Json, keys: tuple[str, ...]) -> str:
    return next((text for key in keys if isinstance(text := record.get(key), str) and text), "")


def read_simple(document: Json, paths: TreePaths) -> Scan:
    """The format for wrappers and review bots: `{"findings": [{"path": ...}]}`."""

    def finding(given: Json) -> Finding:
        record = Json(plain_keys(given))
        if record.keys().isdisjoint(KEYS["path"]):
            keys = f"{list(given)!r:.120}"
            raise ValueError(f"no key names its file, among {keys}; call that one path")
        record.update({name: first_given(record, keys) for name, keys in KEYS.items()})
        rule = first_given(record, ("ruleid", "rule"))
        record["rule"] = str(rule) if type(rule) is int else rule
        rule = record.text("rule") or _first_text(record, _LIKE_RULE)
        return Finding(
            paths[record.text("path")] if record["path"] else None,
            line_of(record["line"]),
            rule,
            field_cwes(record["cwes"]) or cwe_ids(rule),
            "medium" if record.get("severity") in (None, "") else band_of(record["severity"]),
            record.text("message") or _first_text(record, _LIKE_MESSAGE),
        )

    scan = _read_list(document, "findings", "finding", finding)
    if why := document.get("error"):
        scan.failures.append(str(why))
    return scan
