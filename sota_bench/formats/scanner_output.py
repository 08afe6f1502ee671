"""A scanner's output as findings, whatever its format. docs/findings.md gives the rules."""

import json
import os
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from sota_bench.findings import Finding
from sota_bench.formats.cwe_map import CweMap, with_cwes
from sota_bench.formats.sarif import read_sarif
from sota_bench.formats.scanner_fields import Json, Scan, TreePaths
from sota_bench.formats.scanner_json import read_gitlab, read_semgrep, read_simple
from sota_bench.source.paths import PathIndex, is_absolute
from sota_bench.source.remarks import path_remark, remark_sentences
from sota_bench.storage.files import StrPath, reading, refuse_large

_READERS = {
    "sarif": read_sarif,
    "simple": read_simple,
    "semgrep": read_semgrep,
    "gitlab": read_gitlab,
}
FORMATS = ("auto", *_READERS)
_ACCEPTED = 'SARIF 2.1.0, Semgrep\'s JSON, GitLab\'s SAST report, or {"findings": [{"path": ...}]}'
_MAX_BYTES = 512 * 2**20
_OPENING = re.compile(r"^[ \t]*(?=\{)", re.MULTILINE)
_MORE_JSON = re.compile(r"^[ \t]*[,{}\]]", re.MULTILINE)


def _quoted(text: str) -> str:
    return repr(text[:1000].strip().partition("\n")[0][:120])


def _document(text: str) -> Json:
    """The one JSON object, without the lines that a scanner prints before and after it."""
    opening = None if re.match(r"\s*\[\s*[{\]]", text) else _OPENING.search(text)
    start = opening.end() if opening else len(text) - len(text.lstrip())
    if start == len(text):
        raise ValueError(f"the output is empty; expected {_ACCEPTED}")
    try:
        document, end = json.JSONDecoder(object_hook=Json).raw_decode(text, start)
    except json.JSONDecodeError as error:
        reason = f"not valid JSON: {error.msg}; the output starts with {_quoted(text)}"
        raise ValueError(f"line {error.lineno}: {reason}") from None
    if _MORE_JSON.search(text[end:]):
        raise ValueError(f"more JSON follows the first value, {_quoted(text)}; expected only one")
    if not isinstance(document, Json):
        raise ValueError(f"the output, {_quoted(text)}, is no JSON object; expected {_ACCEPTED}")
    return document


def _format_of(document: Json) -> str | None:
    match document:
        case {"runs": _, "version": _} | {"runs": _, "$schema": _}:
            return "sarif"
        case {"findings": _}:
            return "simple"
        # Snyk and npm use this key too, with no `scan` and no `location`.
        case (
            {"vulnerabilities": list(), "scan": _}
            | {"vulnerabilities": [], "version": _}
            | {"vulnerabilities": [{"location": _}, *_]}
        ):
            return "gitlab"
        case {"results": _, "metrics": _, "generated_at": _}:
            return "bandit"
        case {"results": [{"check_id": _}, *_]} | {"results": [] | [None, *_], "errors": _}:
            return "semgrep"
    return None


def is_sarif(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".sarif"


def is_scanner_json(path: Path, ids: Collection[str]) -> bool:
    """Whether it is in a scanner's format. Findings with one of `ids` are a prediction."""
    try:
        with reading(path, _MAX_BYTES) as file:
            format = _format_of(document := _document(file.read()))
    except ValueError:
        return False
    return document.keys().isdisjoint(ids) if format == "simple" else format is not None


def _files_under(root: StrPath) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        start = Path(folder).relative_to(root)
        yield from ((start / name).as_posix() for name in names)


def _resolve(scan: Scan, root: StrPath) -> None:
    """Resolve the paths that are not files under the root, and count those that fit no one file.

    If the root is not on this machine, only the paths that lie outside it can be recognised.
    """
    paths = {each.path for each in scan.findings if each.path}
    strange = {path for path in paths if is_absolute(path) or path.startswith("../")}
    if os.path.isdir(root):
        strange |= {path for path in paths if not os.path.isfile(os.path.join(root, path))}
    if strange:
        index = PathIndex({*_files_under(root), *(paths - strange if os.path.isdir(root) else ())})
        for each in scan.findings:
            if each.path in strange and (kind := path_remark(each, index)):
                scan.note(kind, each.path)
        scan.findings = index.resolved(scan.findings)


def read_scan(output: bytes, root: StrPath | None, format: str) -> Scan:
    """All that a scanner's output says. `check_scan` tells whether its findings count."""
    if format not in FORMATS:
        raise ValueError(f"the format is one of {', '.join(FORMATS)}, not {format!r}")
    refuse_large(len(output), _MAX_BYTES)
    try:
        document = _document(output.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("the output is not UTF-8 text; have it written as UTF-8") from None
    except RecursionError:
        raise ValueError("the output is nested too deeply to read") from None
    if (found := _format_of(document) if format == "auto" else format) == "bandit":
        raise ValueError("this is Bandit's own JSON; run Bandit with -f sarif")
    if found is None:
        keys = f"{list(document)!r:.120}"
        raise ValueError(f"JSON of unknown shape, with the keys {keys}; expected {_ACCEPTED}")
    scan = _READERS[found](document, TreePaths(root))
    scan.add_usage(document.get("usage"))
    if root is not None:
        _resolve(scan, root)
    if scan.failures:
        scan.note("failed", scan.failures[0])
    return scan


def read_scan_file(path: StrPath, root: StrPath | None = None, format: str = "auto") -> Scan:
    with reading(path, _MAX_BYTES) as file:
        return read_scan(file.buffer.read(_MAX_BYTES + 1), root, format)


def check_scan(scan: Scan, file: StrPath | None = None) -> None:
    """Refuse a failed scan, unless it has findings: SpotBugs fails for any missing class."""
    if scan.failures and not scan.findings:
        reasons = "; ".join(f"{each!r:.200}" for each in scan.failures[:3])
        where = f" (in {file})" if file else ""
        raise ValueError(f"the scanner reports that it failed: {reasons}{where}")


def warn_of_remarks(counts: Mapping[str, int], examples: Mapping[str, str], where: str) -> None:
    for sentence in remark_sentences(counts, examples):
        warnings.warn(f"{where}: {sentence}", stacklevel=3)


def read_findings(
    path: StrPath,
    root: StrPath | None = None,
    format: str = "auto",
    *,
    cwe_map: CweMap | None = None,
) -> list[Finding]:
    """The active findings in a file, with paths from `root`, the folder that was scanned.

    Warnings count what was left out, what the scanner complains of, and paths not in the tree.
    """
    scan = read_scan_file(path, root, format)
    check_scan(scan, path)
    warn_of_remarks(scan.remarks, scan.examples, str(path))
    findings = with_cwes(scan.findings, cwe_map) if cwe_map else scan.findings
    warn_if_no_cwe(findings, str(path))
    return findings


def warn_if_no_cwe(findings: Sequence[Finding], where: str) -> None:
    """Findings are matched by CWE, so without any a scanner would score a quiet zero."""
    if findings and not any(each.cwes for each in findings):
        commonest = Counter(each.rule for each in findings).most_common(5)
        rules = ", ".join(f"{rule!r:.80}" for rule, _ in commonest)
        warnings.warn(
            f"NO CWE in any of the {len(findings)} findings of {where}, so none can match a flaw "
            f"by its class. Map the rules ({rules}) to CWEs in a table with the columns rule and "
            "cwe, and give it as --cwe-map FILE, or as cwe_map in a release file",
            stacklevel=2,
        )
