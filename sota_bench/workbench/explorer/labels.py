"""What a row is called, and what is known of it."""

import re
from collections.abc import Container, Iterable, Mapping
from typing import Any

from sota_bench.core.records import user_columns
from sota_bench.core.rows import BenchEntry
from sota_bench.workbench.explorer.texts import shortened, without_folders

#: The fields that an open row shows, by their names in `Release.answers()`.
COLUMNS = {
    "ground_truth": "Label",
    "fp_killer": "Deciding check",
    "family": "Family",
    "group": "Group",
    "cwe": "CWE",
    "owasp_labels": "OWASP",
    "expected_cvss_band": "Severity",
    "expected_cvss_vector": "CVSS vector",
    "changed_paths": "Changed fields",
    "expected_findings": "Expected findings",
    "expected_decisions": "Expected decisions",
    "required_evidence": "Required evidence",
    "realized_outcome": "Basis of the label",
    "notes": "Notes",
    "variant": "Variant",
    "vertical": "Kind of flaw",
    "split": "Split",
    "repo": "Repository",
    "commit_sha": "Commit",
    "file": "File",
    "evidence_date": "Dated",
    "public_url": "Published at",
    "pair_id": "Pair",
    "finding_id": "Id",
}
_ADVISORY = re.compile(r"CVE-\d{4}-\d{4,}|GHSA(?:-[a-z0-9]{4}){3}")
_HASH, _WORD = re.compile(r"[0-9a-f]{12}"), re.compile(r"[^\W\d]{3}")
_LONGEST, _LONGEST_SHARED = 1500, 60


def _extra(row: BenchEntry) -> Mapping[str, Any]:
    return user_columns(COLUMNS, row.extra)


def own_columns(rows: Iterable[BenchEntry], *, shared: bool) -> list[str]:
    """The user's. One with long texts may hold code, so a shared page leaves it out."""
    fits: dict[str, bool] = {}
    for row in rows:
        for name, value in _extra(row).items():
            is_short = not shared or (
                len(text := str(value)) <= _LONGEST_SHARED and "\n" not in text
            )
            fits[name] = fits.get(name, True) and is_short
    return [name for name, is_short in fits.items() if is_short]


def _cell(value: Any) -> str | list[str] | None:
    """As JavaScript would write it, so that a chart's datum matches."""
    if isinstance(value, str):
        return shortened(value, _LONGEST) or None
    if value is None or value == []:
        return None
    if isinstance(value, list | tuple):
        return [shortened(str(each), 200) for each in value[:50]]
    if isinstance(value, bool | float):
        return str(value).lower().removesuffix(".0")
    return shortened(str(value), _LONGEST)


def cells(row: BenchEntry, own: Iterable[str]) -> list[str | list[str] | None]:
    """A value for each of `COLUMNS`, and then for each of the user's columns."""
    values = {name: getattr(row, name) for name in COLUMNS}
    values |= {name: without_folders(values[name] or "") for name in ("repo", "file")}
    if _HASH.match(row.file) and "." not in row.file:
        values["file"] = None
    return list(map(_cell, [*values.values(), *map(_extra(row).get, own)]))


def _if_words(text: Any) -> str:
    is_words = isinstance(text, str) and _WORD.search(text) and not _HASH.search(text)
    return without_folders(text)[:120] if is_words else ""


def _last_resort(row: BenchEntry) -> str:
    noun, name = ("Pair", row.pair_id) if row.pair_id else ("Row", row.finding_id)
    if _HASH.search(name) and row.repo and row.commit_sha:
        return f"{without_folders(row.repo)} at {row.commit_sha[:7]}"
    return _if_words(name) or f"{noun} {name[:24]}"


def names_of(row: BenchEntry, own: Container[str], *, by_file: bool) -> list[str]:
    """A title, and a few more words to know the row by. `by_file`: files tell the rows apart."""
    extra = {name.casefold(): value for name, value in _extra(row).items() if name in own}
    ids = f"{extra.get('cve')} {extra.get('cve_id')} {row.finding_id} {row.public_url}"
    file = _if_words(row.file)
    place = f"{file}:{row.line}" if file and row.line > 1 else file * by_file
    titles = [
        _if_words(extra.get("title")),
        found[0] if (found := _ADVISORY.search(ids)) else "",
        _if_words(row.pair_id),
        _if_words(extra.get("file_name")) or place,
    ]
    title, *others = list(filter(None, titles)) or [_last_resort(row)]
    context = (without_folders(each)[:120] for each in (row.group, row.family) if each)
    return [title, *dict.fromkeys(each for each in (*others, *context) if each not in title)]
