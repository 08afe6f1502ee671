"""A table of known flaws, each with its repository, commit, file and lines, as an audit's key."""

import re
from dataclasses import replace
from typing import Any

from sota_bench.core.cells import as_whole
from sota_bench.core.rows import on_line
from sota_bench.slices.columns import Layout, cells_of_records, is_whole, records_in
from sota_bench.source.places import Place, parse_place
from sota_bench.storage.repositories import repo_key

#: The columns that may hold each field. The first that is filled is used.
_COLUMNS = {
    "repo": ("repo", "repository", "repo_url"),
    "commit_sha": ("commit_sha", "commit"),
    "file": ("file", "path"),
    "line": ("line", "lines", "start_line"),
}
_SET_ASIDE = {"oos", "wontfix", "undecidable"}
_HASH = re.compile(r"[0-9a-f]{7,64}")
_LINES = re.compile(r"L?(\d+)(?: *[-–] *L?(\d+))?")


def lists_known_flaws(layout: Layout) -> bool:
    """Whether the table places flaws at commits, and has no label that asks for a verdict.

    A review may have set some of its flaws aside, and so have added a column `label`.
    """
    has = {ours for ours, names in _COLUMNS.items() if not {*names}.isdisjoint(layout.columns)}
    is_placed = has >= ({"repo", "commit_sha"} if layout.has("places") else _COLUMNS.keys())
    if not is_placed or layout.has("code") or layout.guesses("label"):
        return False
    own = layout.cells[layout.is_theirs].filter(["label", "ground_truth"])
    return bool(own.isna().all(axis=1).any() and (own.isna() | own.isin(_SET_ASIDE)).all(axis=None))


def _places(listed: Any, file: str, lines: str, end_line: Any) -> list[Place]:
    if listed:
        texts = listed if isinstance(listed, list) else re.split(r"[;,\n]", str(listed))
        return [parse_place(text) for each in texts if (text := str(each).strip())]
    if end_line:
        lines += f"-{as_whole(end_line)}"
    if re.fullmatch(r"\d{1,3},\d{3}", lines):
        raise ValueError(f"{lines} may be one line or two; drop the comma, or add a space after it")
    spans = [_LINES.fullmatch(each.strip()) for each in re.split("[;,]", lines)]
    if not all(spans):
        raise ValueError(f"write a flaw's lines such as 42 or 10-24, 31, not {lines!r:.80}")
    return [parse_place(f"{file}:{each[1]}-{each[2] or each[1]}") for each in filter(None, spans)]


def _taken(record: dict[str, Any], names: tuple[str, ...]) -> str:
    """Remove the first of these cells that the record has, and give its text."""
    return next((str(as_whole(record.pop(name))) for name in names if name in record), "")


def _flaw(record: dict[str, Any]) -> dict[str, Any]:
    """The fields of an audit's row, and the record's other cells."""
    given = {ours: _taken(record, names) for ours, names in _COLUMNS.items()}
    places = record.pop("places", None)
    for ours in ("repo", "commit_sha") if places else _COLUMNS:
        if not given[ours]:
            raise ValueError(f"the flaw has no {' or '.join(_COLUMNS[ours][:2])}")
    if not _HASH.fullmatch(commit := given["commit_sha"].lower()):
        raise ValueError(f"give the commit as its hash, not {given['commit_sha']!r:.80}")
    if not (found := _places(places, given["file"], given["line"], record.get("end_line"))):
        raise ValueError("the flaw has no place")
    defaults = {"task": "audit", "group": repo_key(given["repo"])}
    if "ground_truth" not in record:
        defaults["label"] = "vuln"
    where = {"repo": given["repo"], "commit_sha": commit, "places": list(map(str, found))}
    return (
        defaults | record | where | dict(zip(("file", "line", "end_line"), found[0], strict=True))
    )


def as_audit_key(layout: Layout) -> Layout:
    """The table with a row of an audit for each flaw. Repositories are its groups."""
    numbers, records = layout.cells.index.tolist(), records_in(layout.cells)
    for at, number in enumerate(numbers):
        if not is_whole(layout.objects.get(number)):
            with on_line(number):
                records[at] = _flaw(records[at])
    # The cells are no longer all text.
    found, cells = replace(layout.found, is_text=False), cells_of_records(records, numbers)
    return replace(layout, found=found, cells=cells, columns={*layout.columns, "label"})
