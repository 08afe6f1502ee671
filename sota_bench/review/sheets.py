"""Review in a spreadsheet: rows go out in the queue's order, and come back as decisions."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from sota_bench.core.digests import digest
from sota_bench.core.records import user_columns
from sota_bench.core.rows import GROUND_TRUTH_VALUES, BenchEntry, cell_of, column_name, on_line
from sota_bench.core.targets import has_input
from sota_bench.core.units import DRAFT, is_draft
from sota_bench.review.blinding import Mask, alias
from sota_bench.review.code import Code, carried, content_of
from sota_bench.review.locations import listed_places, own_columns, read_places, suggestions
from sota_bench.review.log import Entry, Reviewer, as_classes
from sota_bench.review.review import Review
from sota_bench.review.state import State
from sota_bench.review.table_edits import set_cell
from sota_bench.storage import tables
from sota_bench.storage.files import StrPath, reading, write_atomically

_IDS = ("row", "finding_id")
_FILLED_IN = ("decision", "cwe", "owasp", "vector", "reason")
_CELL_LIMIT = 32_000  # Excel's is 32,767
#: After a row's alias: whether its label was shown, its content, and its slice.
_TIE = re.compile(r"(r-[0-9a-f]{12})-([bo])([0-9a-f]{8})-([0-9a-f]{4})")


def _slice_mark(review: Review) -> str:
    return digest(Path(review.disk.name).with_suffix("").as_posix())[:4]


def _cut(text: str) -> str:
    return text if len(text) <= _CELL_LIMIT else text[:_CELL_LIMIT] + "\n[cut: too long for a cell]"


def _located_code(row: BenchEntry, code: Code) -> dict[str, Any]:
    """Where the row is, and the lines of its locations, or else all the files that it carries."""
    files = sorted(carried(row).items(), key=lambda item: item[0] != row.file)
    whole = "\n".join(f"# {path}\n{text}" for path, text in files)
    where = {"repo": row.repo, "commit": row.commit_sha, "file": row.file, "line": row.line or ""}
    return where | {"code": _cut(code.excerpts(row) if row.places or not files else whole)}


def _suggested(row: BenchEntry) -> dict[str, str]:
    """Each kind of suggestion in the form of the cell that accepts it, and the reasons for it."""
    cells = {}
    for part in ("places", "cwe"):
        own = [each for each in suggestions(row) if each.part == part]
        cells[f"suggested_{part}"] = "; ".join(each.value for each in own)
        cells[f"suggested_{part}_why"] = _cut("\n".join(each.reason for each in own))
    return cells


def _cells(review: Review, row: BenchEntry, mask: Mask | None, is_audit: bool) -> dict[str, Any]:
    code, blind = review.code, mask is not None
    files = code.files(row)
    # Without code, the reviewer has to look the row up, and may come upon its label.
    is_sealed = mask is not None and bool(carried(row) or row.file in files)
    tie = f"{'b' if is_sealed else 'o'}{content_of(row)[:8]}-{_slice_mark(review)}"
    cells: dict[str, Any] = {"row": f"{alias(row.finding_id)}-{tie}"}
    cells |= dict.fromkeys(_FILLED_IN, "")
    if is_audit:
        cells |= {"places": "; ".join(listed_places(row))}
        cells |= {"same_as": ""} if review.known else _suggested(row)
    if mask and is_sealed:
        return cells | _located_code(mask.masked(row, files), code)
    if not (blind and has_input(row)):
        cells |= {"finding_id": row.finding_id}
    if not blind:
        cells |= {"present_label": DRAFT if is_draft(row) else row.ground_truth}
        cells |= {"deciding_check": row.fp_killer}
    cells |= _located_code(row, code)
    if is_audit:
        told = {"present_cwe": ", ".join(row.cwe), "notes": row.notes}
        cells |= told | {"outcome": _cut(row.realized_outcome), "fix": _cut(code.fix(row))}
    if not blind:  # a column of the user's may tell the label
        theirs = {column_name(name): value for name, value in own_columns(row).items()}
        own = user_columns({*cells, *_IDS, "places", "same_as"}, theirs)
        cells |= {name: _cut(cell_of(value)) for name, value in own.items()}
    return cells


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.worksheet.datavalidation import DataValidation

    sheet = (book := Workbook()).worksheets[0]
    for number, values in enumerate([table.columns, *table.to_numpy()], 1):
        for column, value in enumerate(values, 1):
            set_cell(sheet.cell(number, column), value)
    labels, cells = ",".join(sorted(GROUND_TRUTH_VALUES)), f"B2:B{len(table) + 1}"
    sheet.add_data_validation(DataValidation(type="list", formula1=f'"{labels}"', sqref=cells))
    sheet.freeze_panes = "C2"
    sheet.sheet_format.defaultColWidth = 20
    book.save(path)


def export_sheet(review: Review, path: StrPath, *, blind: bool = True) -> int:
    """Write a new CSV or xlsx file with empty columns to fill in. Returns the number of rows."""
    path = Path(path)
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise ValueError(f"name a .csv or .xlsx file, not {path}")
    if path.exists():
        raise FileExistsError(f"{path} exists and may hold decisions; choose another name")
    private, folders = review.disk.logs.folder.parent.resolve(), path.resolve().parents
    if review.known and review.disk.root in folders and private not in folders:
        raise ValueError(f"unmatched findings stay private; keep their sheet in {private}")
    order, state = review.queue(), review.now()
    is_audit = state.stored.is_audit
    mask = Mask(state.rows.values()) if blind and not is_audit else None
    if not (records := [_cells(review, state.rows[name], mask, is_audit) for name in order]):
        raise ValueError(f"{review.slice.name} has no row that is open to review")
    blank = {name: "" for each in records for name in each}
    table = pd.DataFrame([blank | each for each in records], dtype=object)
    if tables.is_workbook(path):
        _write_workbook(table, path)
    else:
        guarded = table.map(tables.as_text_in_csv).rename(columns=tables.as_text_in_csv)
        # Without the mark at its start, Excel misreads UTF-8.
        write_atomically(path, "\ufeff" + guarded.to_csv(index=False, lineterminator="\r\n"))
    return len(records)


def _check_tie(tie: re.Match[str], review: Review, state: State, shown: str) -> None:
    """Raise unless the line was exported from this slice, with the code that its row has now."""
    if tie[4] != _slice_mark(review):
        raise ValueError(
            f"this sheet was not exported from {review.disk.name}; if that slice has only moved, "
            f"replace -{tie[4]} with -{_slice_mark(review)} in the column `row`"
        )
    stored, name = state.stored, state.stored.latest.get(shown, shown)
    if name in stored.live and not stored.content_as_shown(name, shown).startswith(tie[3]):
        raise ValueError("this row was edited after the export; clear its line, and export again")


def _parts(cells: Mapping[str, str], exported: BenchEntry | None) -> dict[str, Any]:
    """What was filled in. The locations count only if they differ from those that were exported."""
    parts: dict[str, Any] = {"label": cells["decision"]} if "decision" in cells else {}
    parts |= {key: as_classes(cells[key]) for key in ("cwe", "owasp") if key in cells}
    parts |= {key: cells[key] for key in ("vector", "reason", "same_as") if key in cells}
    # A path that starts like a formula was exported with an apostrophe before it.
    places = read_places(re.sub(r"^'(?=[-=+@])", "", cells.get("places", "")))
    if places and exported and set(places) != set(listed_places(exported)):
        parts["places"] = places
    return parts


def _filled_in(entry: Entry) -> tuple[str, object]:
    return entry.reviewer, entry.decision and entry.decision.model_dump(exclude={"fixed_places"})


def import_sheet(review: Review, path: StrPath, reviewer: Reviewer) -> int:
    """Save a sheet's decisions: all of them, or none if one is wrong. Returns how many were new."""
    state = review.now()
    rows = state.stored.by_id | state.rows
    aliases = {alias(name): name for name in rows}
    entries, numbered, seen = [], [], review.seen(reviewer)
    with reading(path) as file:
        for number, cells in tables.rows_of_table(path, file, _IDS):
            given = cells.get("row") or cells.get("finding_id", "")
            tie = _TIE.fullmatch(given)  # sheets from before version 2 of the log have none
            shown = aliases.get(tie[1] if tie else given, given)
            name = state.stored.latest.get(shown, shown)
            with on_line(number):
                if not (parts := _parts(cells, rows.get(shown))):
                    continue
                if tie:
                    _check_tie(tie, review, state, shown)
                if "label" not in parts:
                    raise ValueError("fill in the decision too")
                blind = (
                    (tie[2] == "b" if tie else given in aliases)
                    and cells.keys().isdisjoint({"finding_id", "present_label"})
                    and not (name in state.rows and seen.covers(state, state.rows[name]))
                )
                entry = review.decision(reviewer, state, name, blind=blind, **parts)
            numbered.append((number, name))
            # An old sheet that is imported again must not take back later decisions.
            lapsed = (e for e in state.outdated.get(name, []) if e.content == entry.content)
            said = (*state.entries.get(name, []), *lapsed)
            if _filled_in(entry) not in map(_filled_in, said):
                entries.append(entry)
        tables.refuse_repeats(numbered)
        if not numbered:
            raise ValueError("no row has anything in a column named decision")
    if entries:
        review.save(reviewer, state, entries)
    return len(entries)
