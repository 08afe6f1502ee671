"""A table of known flaws, each with its repository, commit, file and lines, as an audit's rows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from sota_bench.core.rows import NOT_GIVEN, BenchEntry, as_whole, on_line
from sota_bench.findings import field_cwes
from sota_bench.formats.advice import likely_columns
from sota_bench.source.places import Place, parse_place
from sota_bench.storage.git import HASH
from sota_bench.storage.repositories import is_same_commit, repo_key
from sota_bench.storage.tables import Layout, cells_of_records, is_whole, records_in

Cells = dict[str, Any]

#: The columns that may hold each required field. The first that is filled is used.
_COLUMNS = {
    "repo": ("repo", "repository", "repo_url"),
    "commit_sha": ("commit_sha", "commit"),
    "file": ("file", "path", "file_path"),
    "line": ("line", "lines", "start_line", "line_number"),
}
_CWE_COLUMNS = ("cwe", "cwes", "cwe_id")
_SET_ASIDE = {"oos", "wontfix", "undecidable"}
#: A review's labels get a column of their own. Under `label` they would ask for verdicts.
_REVIEWED = "reviewed_label"
_LINES = re.compile(r"L?(\d+)(?: *[-–] *L?(\d+))?")


def _missing_fields(layout: Layout) -> list[str]:
    needed = ("repo", "commit_sha") if layout.has("places") else _COLUMNS
    return [ours for ours in needed if {*_COLUMNS[ours]}.isdisjoint(layout.columns)]


def _verdict_columns(layout: Layout) -> list[str]:
    """The columns that suggest a table of verdicts whose labels have a name that we do not know."""
    code = [name for name in ("code", "source") if name in layout.columns]
    return code + likely_columns(layout, "label")


def lists_known_flaws(layout: Layout) -> bool:
    """Whether the table locates flaws at commits, and its only labels set some of them aside."""
    if _missing_fields(layout) or _verdict_columns(layout):
        return False
    own = layout.cells[layout.is_theirs].filter(["label", "ground_truth"])
    return bool(own.isna().all(axis=1).any() and (own.isna() | own.isin(_SET_ASIDE)).all(axis=None))


def advice_on_known_flaws(layout: Layout) -> str:
    """How to make a table without labels one of known flaws, if it is nearly one already."""
    if len(missing := _missing_fields(layout)) > 1:
        return ""
    steps = [f"give it a column {name}" for name in missing]
    steps += [f"add --column {name}=extra" for name in _verdict_columns(layout)]
    return f"A table of known flaws needs no labels. If this is one, {' and '.join(steps)}.\n"


def reviewed_cells(corrected: Cells, row: BenchEntry, table: Iterable[Cells], label: Any) -> Cells:
    """Name a row's corrected fields for a copy of its table, whose column of labels is `label`."""
    is_known_flaw = row.task == "audit" and any(label not in record for record in table)
    names = {"ground_truth": _REVIEWED} if is_known_flaw else {}
    return {names.get(field, field): value for field, value in corrected.items()}


def _listed_places(listed: Any) -> list[Place]:
    texts = listed if isinstance(listed, list) else re.split(r"[;,\n]", str(listed))
    return [parse_place(text) for each in texts if (text := str(each).strip().lstrip("/"))]


def _spans(file: str, lines: str, end_line: Any) -> list[str]:
    """Each line or range in a cell, as `path:first-last`."""
    if end_line:
        lines += f"-{as_whole(end_line)}"
    if re.fullmatch(r"\d{1,3},\d{3}", lines):
        raise ValueError(f"{lines} may be one line or two; drop the comma, or add a space after it")
    spans = [_LINES.fullmatch(each.strip()) for each in re.split("[;,]", lines)]
    if not all(spans):
        raise ValueError(f"write a flaw's lines such as 42 or 10-24, 31, not {lines!r:.80}")
    return [f"{file}:{each[1]}-{each[2] or each[1]}" for each in filter(None, spans)]


def _cwes(cell: str) -> list[str]:
    """A flaw without a CWE is matched by any finding, so a cell that names none is an error."""
    cwes = field_cwes([part.strip() for part in re.split(r"[,;|\[\]']", cell)])
    if not cwes and cell not in (*NOT_GIVEN, "[]"):
        raise ValueError(f"write a CWE such as CWE-89 or 89, or leave it blank, not {cell!r:.80}")
    return list(cwes)


def _pop_text(record: Cells, names: Sequence[str]) -> str:
    """Remove the first of these cells that the record has, and return its text."""
    return next((str(as_whole(record.pop(name))) for name in names if name in record), "")


def _flaw(record: Cells) -> Cells:
    """The fields of an audit's row, together with the record's other cells."""
    given = {ours: _pop_text(record, names) for ours, names in _COLUMNS.items()}
    places = record.pop("places", None)
    for ours in ("repo", "commit_sha") if places else _COLUMNS:
        if not given[ours]:
            raise ValueError(f"the flaw has no {' or '.join(_COLUMNS[ours][:2])}")
    if not re.fullmatch(HASH, commit := given["commit_sha"].lower()):
        raise ValueError(f"give the commit as its hash, not {given['commit_sha']!r:.80}")
    places = places or _spans(given["file"], given["line"], record.get("end_line"))
    if not (found := _listed_places(places)):
        raise ValueError("the flaw has no location")
    label = _pop_text(record, ("ground_truth", "label")) or "vuln"
    fields = {
        "repo": given["repo"],
        "commit_sha": commit,
        "ground_truth": record.pop(_REVIEWED, label),
        "cwe": _cwes(_pop_text(record, _CWE_COLUMNS)),
        "places": list(map(str, found)),
        **dict(zip(("file", "line", "end_line"), found[0], strict=True)),
    }
    return {"task": "audit", "group": repo_key(given["repo"])} | record | fields


def as_audit_rows(layout: Layout) -> Layout:
    """The table with a row of an audit for each flaw. Repositories are its groups."""
    numbers, records = layout.cells.index.tolist(), list(records_in(layout.cells))
    first_spelling: dict[tuple[str, str], Cells] = {}
    for at, number in enumerate(numbers):
        if not is_whole(layout.objects.get(number)):
            with on_line(number):
                flaw = records[at] = _flaw(records[at])
            # Two spellings of a repository or a hash would split one tree in two.
            tree = repo_key(flaw["repo"]), flaw["commit_sha"][:7]
            first = first_spelling.setdefault(tree, flaw)
            if is_same_commit(first["commit_sha"], flaw["commit_sha"]):
                flaw |= {"repo": first["repo"], "commit_sha": first["commit_sha"]}
    # The cells are no longer all text.
    found, cells = replace(layout.found, is_text=False), cells_of_records(records, numbers)
    return replace(layout, found=found, cells=cells, columns={*layout.columns, "label"})
