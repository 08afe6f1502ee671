"""A repository's own past fixes as twins: each fix's parent, and the fix."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any

from sota_bench.core.flaw_classes import checked_class
from sota_bench.core.records import sparse_row
from sota_bench.core.rows import CVSS_BANDS, NOT_GIVEN, BenchEntry, as_list, checked_word
from sota_bench.cvss import vector_score
from sota_bench.findings import field_cwes
from sota_bench.formats.imports import as_date, read_rows, store_import
from sota_bench.formats.slices import read_slice
from sota_bench.source.files import is_test_or_doc
from sota_bench.storage import diffs
from sota_bench.storage.diffs import Change
from sota_bench.storage.files import StrPath
from sota_bench.storage.git import HASH, git, is_shallow
from sota_bench.storage.layout import imported_file
from sota_bench.storage.repositories import Repositories

#: A scanner points at the harmful statement, and a new check is added next to it.
_NEAR = 3
#: By a row's field, the columns that may give it. The first that is filled counts.
_COLUMNS = {
    "evidence_date": ("evidence_date", "date", "published", "published_at", "disclosed"),
    "expected_cvss_vector": ("expected_cvss_vector", "cvss_vector", "vector", "cvss"),
    "expected_cvss_band": ("expected_cvss_band", "severity"),
    "public_url": ("public_url", "url", "advisory_url", "link"),
    **{name: (name,) for name in ("group", "family", "split", "vertical", "notes")},
}
_OF_THE_FLAW = ("expected_cvss_vector", "expected_cvss_band")
_NOT_CODE = re.compile(
    r"(^|/)(tests?|docs?)/|(^|/)test_|[._](test|spec)\.|\.(md|rst|txt|gitmodules)$", re.IGNORECASE
)
_COMMIT_URL = re.compile(rf"https://\S+/commits?/({HASH})\b\S*")


def _commits(cell: str, clone: Path) -> tuple[str, str, str]:
    """The fix, its first parent and its date. A merge thus brings the whole of its branch."""
    if len(cell.split()) > 1 or "," in cell:
        raise ValueError(f"fix_commit is {cell!r:.80}; give one commit, such as the fix's merge")
    name = found[1] if (found := _COMMIT_URL.fullmatch(cell)) else cell
    form = ("--no-commit-header", "--format=%H %cs %P", "--end-of-options")
    try:
        listed = git(clone, "rev-list", "-1", *form, f"{name}^{{commit}}", "--")
    except ValueError:
        raise ValueError(f"{clone} lacks {cell!r:.80}; correct it, or fetch all history") from None
    fix, date, *parents = listed.decode().split()
    if not parents:
        if is_shallow(clone):
            raise ValueError(f"{clone} lacks the parent of {name:.12}; run git fetch --unshallow")
        raise ValueError(f"{name:.12} is a root commit, with no flaw before it; name the fix")
    return fix, parents[0], date


def _why_none(changes: Sequence[Change], modules: Sequence[str]) -> str:
    if modules:
        return (
            f"only moves the submodule {modules[0]}, whose code is not in this repository; "
            "import the fix from a clone of the submodule"
        )
    if not changes:
        return "changes no file against its first parent; name the commit that has the fix"
    first = min(changes, key=lambda each: (not _is_code(each.old_path), each.status != "D"))
    if first.status == "D":
        return f"deletes {first.old_path}, so there is no fixed twin to ask about; leave it out"
    if first.status == "A":
        return f"adds {first.new_path}, and changes no code that was there; leave it out"
    if first.old_blob == first.new_blob:
        return f"changes no line of {first.old_path}; name the commit that has the fix"
    return f"changes only tests and docs; if {first.old_path} is flawed, name it as `file`"


def _is_code(path: str) -> bool:
    return not _NOT_CODE.search(path)


def _with_rewrites(changes: list[Change]) -> list[Change]:
    """To git, a file that was moved and much changed is one deleted and another added."""
    gone, new = ([c for c in changes if c.status == s and _is_code(c.old_path)] for s in "DA")
    if len(gone) == len(new) == 1 and Path(gone[0].old_path).suffix == Path(new[0].new_path).suffix:
        moved = gone[0]._replace(status="R", new_path=new[0].new_path, new_blob=new[0].new_blob)
        return [moved, *(each for each in changes if each not in gone + new)]
    return changes


def _fixed_file(clone: Path, parent: str, fix: str, given: str | None) -> Change:
    """The one flawed file that a fix changes. `given` is its path before or after the fix."""
    listed = diffs.changes(clone, [(parent, fix)], (), "--ignore-submodules=none")[fix]
    changes = _with_rewrites([each for each in listed if each.is_file])
    modules = [each.new_path for each in listed if "160000" in each.modes]
    if given:
        given = given.replace("\\", "/").removeprefix("./")
        named = [each for each in changes if given in (each.old_path, each.new_path)]
        modules = [path for path in modules if f"{given}/".startswith(f"{path}/")]
        if changes and not (named or modules):
            paths = ", ".join(each.new_path for each in changes[:8])
            raise ValueError(f"{fix[:10]} does not change {given!r:.80}; as `file`, choose {paths}")
        changes = named
    code = [each for each in changes if each.is_edit and (given or _is_code(each.old_path))]
    code = [each for each in code if not is_test_or_doc(each.old_path)] or code
    if all(each.status == "D" for each in code):
        raise ValueError(f"{fix[:10]} {_why_none(changes, modules)}")
    if code[1:] or modules:
        paths = ", ".join([*modules, *(each.old_path for each in code)][:8])
        raise ValueError(f"{fix[:10]} changes {paths}; name the flawed one in a column `file`")
    return code[0]


def _checked(field: str, column: str, cell: str) -> str | None:
    """None for a cell of a column that means something else, such as a score under `cvss`."""
    if field == "evidence_date":
        return as_date(column, cell)
    try:
        if field == "expected_cvss_vector":
            vector_score(cell)
        if field == "expected_cvss_band":
            return checked_word(column, cell, CVSS_BANDS)
        return checked_class(column, cell) if field == "vertical" else cell
    except ValueError as error:
        if column in ("severity", "vertical") or (column in ("cvss", "vector") and ":" not in cell):
            return None
        raise ValueError(f"{column}: {error}; correct the cell, or leave it empty") from None


def _described(cells: Mapping[str, str]) -> dict[str, Any]:
    """The fields that the cells give, with the user's other columns under `extra`."""
    fields: dict[str, Any] = {}
    others = {k: v for k, v in cells.items() if k not in ("id", "fix_commit", "cwe", "file")}
    for field, names in _COLUMNS.items():
        for name in (name for name in names if others.get(name) not in NOT_GIVEN):
            if value := _checked(field, name, others[name]):
                fields[field] = value
                del others[name]
                break
    return fields | {"extra": others or None}


def _twins(cells: Mapping[str, str], repo: str, clone: Path) -> Iterator[BenchEntry]:
    if cells.get("fix_commit") in NOT_GIVEN:
        raise ValueError("fix_commit is empty; give the hash of the fix, or remove the row")
    if not (cwes := field_cwes(as_list(cell := cells.get("cwe", "")))):
        raise ValueError(f"cwe is {cell or 'empty':.80}; give the flaw's class, such as CWE-89")
    fix, parent, date = _commits(cells["fix_commit"], clone)
    change = _fixed_file(clone, parent, fix, cells.get("file"))
    hunks, name = diffs.hunks_between(clone, change), cells.get("id") or fix[:10]
    flawed = {"evidence_date": date, "group": change.old_path, "family": cwes[0]}
    flawed |= _described(cells)
    fixed = {key: value for key, value in flawed.items() if key not in _OF_THE_FLAW}
    for truth, commit, file, spans, fields in (
        ("vuln", parent, change.old_path, [each[:2] for each in hunks], flawed),
        ("secure", fix, change.new_path, [each[2:] for each in hunks], fixed),
    ):
        yield sparse_row(
            finding_id=f"{name}-{truth}",
            ground_truth=truth,
            pair_id=name,
            repo=repo,
            commit_sha=commit,
            file=file,
            line=max(spans[0][0] - _NEAR, 1) if spans else 0,
            end_line=sum(spans[-1]) + _NEAR if spans else None,
            cwe=list(cwes),
            **fields,
        )


def _as_stored(rows: list[BenchEntry], file: Path) -> list[BenchEntry]:
    """A slice only grows, so a fix that it has keeps its rows, even if the table now says more."""
    stored = {row.finding_id: row for row in read_slice(file)} if file.exists() else {}
    same = attrgetter("commit_sha", "file", "cwe")
    kept = [
        replace(old, extra=row.extra)
        if (old := stored.get(row.finding_id)) and same(old) == same(row)
        else row
        for row in rows
    ]
    if differing := {row.pair_id for row, old in zip(rows, kept, strict=True) if row != old}:
        warnings.warn(
            f"{len(differing)} fixes stay as they were first imported, though their dates or other "
            f"cells now differ; for a slice with those, import a copy of the table (in {file})",
            stacklevel=3,
        )
    return kept


def import_fixes(
    path: StrPath, repositories: Repositories, workspace: StrPath = "."
) -> list[BenchEntry]:
    """Register a table of `fix_commit` and `cwe` as a slice with the table's name.

    When the table has grown, so does the slice.

    Args:
        path: The table. docs/scanners.md lists its other columns.
        repositories: The one clone that has the commits.
        workspace: The folder that gets the slice.

    Returns:
        Two rows for each fix: its parent, and itself.
    """
    if len(repositories.mapped) != 1:
        raise ValueError("name the one clone that has the fixes, as --repo OWNER/NAME=PATH")
    [(repo, clone)] = repositories.mapped.items()
    pairs = read_rows(
        path, ["fix_commit"], lambda cells: list(_twins(cells, repo, clone)), lambda p: p[0].pair_id
    )
    name, about = Path(path).stem, f"Past fixes of {repo}."
    rows = _as_stored(list(chain(*pairs)), imported_file(Path(workspace), name))
    store_import(workspace, name, rows, metric="pair_correct", may_grow=True, description=about)
    return rows
