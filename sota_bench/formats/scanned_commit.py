"""Whether a scanner's output was made from a given commit, as far as the output shows."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from sota_bench.formats.scanner_fields import Scan
from sota_bench.source.paths import PathIndex
from sota_bench.storage.git import FilesAt
from sota_bench.storage.repositories import is_same_commit


def _letters(code: str) -> str:
    """Only the letters and digits, since scanners change the spacing and encoding of a quote."""
    return re.sub(r"\W", "", code, flags=re.ASCII)


def _misquotes(region: Any, lines: list[str]) -> bool:
    """Whether a snippet differs from its lines. It may hold less than those lines, or more."""
    match region:
        case {"snippet": {"text": str(snippet)}, "startLine": int(first)}:
            last = region["endLine"] if type(region.get("endLine")) is int else first
            quoted, own = _letters(snippet), list(map(_letters, lines[first - 1 : last]))
            return not (quoted in "".join(own) or (any(own) and all(x in quoted for x in own)))
    return False


def signs_of_another_commit(
    scan: Scan, commit: str, files: Mapping[str, str] | None
) -> Iterator[str]:
    """A clause for each kind of sign. Without the commit's `files`, only its hash is compared."""
    if commit and scan.revisions and not any(is_same_commit(commit, r) for r in scan.revisions):
        yield f"its revisionId is {scan.revisions[0]!r:.70}"
    if not files:
        return
    index, named = PathIndex(files), {each.path for each in scan.findings if each.path}
    paths = sorted(named & index.paths)
    texts = files.read_all(paths) if isinstance(files, FilesAt) else map(files.__getitem__, paths)
    lines = {path: re.split(r"\r\n?|\n", text) for path, text in zip(paths, texts, strict=True)}
    signs = {
        "files that the tree lacks": {path for path in named if not index.fitting(path)},
        "lines past the end of their files": {
            f"{each.path}:{each.line}"
            for each in scan.findings
            if each.path in lines and (each.line or 0) > len(lines[each.path])
        },
        "snippets that differ from the code": {
            f"{path}:{region['startLine']}"
            for written, region in scan.quoted
            if len(fitting := index.fitting(written)) == 1
            and (path := fitting[0]) in lines
            and _misquotes(region, lines[path])
        },
    }
    for what, places in signs.items():
        if places:
            yield f"it has {what} ({len(places)}, such as {min(places)!r:.120})"
