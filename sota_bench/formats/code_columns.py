"""Rows from a table that holds code: in a column `code`, or `before` and `after` its fix."""

import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from sota_bench.core.rows import GROUND_TRUTH_VALUES, as_label, checked_word, on_line
from sota_bench.storage.registry import SliceFile
from sota_bench.storage.tables import SIDES, Found, Layout, cells_of_records, is_whole, records_in
from sota_bench.text.plurals import counted

Fields = dict[str, Any]
_NO_FILE = "snippet"
_OF_THE_FLAW = ("expected_cvss_vector", "expected_cvss_band")


def _text(name: str, code: Any) -> str:
    if not isinstance(code, str):
        raise ValueError(f"{name} must be text, not {code!r:.80}")
    # Reading a CSV file changes line ends, and the same table must be the same slice in any format.
    return code.replace("\r\n", "\n").replace("\r", "\n")


def _with_code(fields: Fields, code: Any) -> Fields:
    """Make the code the row's one file. A line past its end must refer to some larger file."""
    text, file, line = _text("code", code), fields.get("file") or _NO_FILE, fields.get("line", 0)
    placed = fields | {"file": file, "source": {str(file): text}}
    if isinstance(line, int) and not 1 <= line <= text.count("\n") + 1:
        placed |= {"line": 1, "line_unknown": True} | ({"their_line": line} if line else {})
    return placed


def _twins_of(fields: Fields) -> list[Fields]:
    """The flawed and the fixed row, or one row where the record has no flaw that was fixed.

    A record gives no row if it has no code before the fix, or neither a change nor a label.
    """
    before, after = (_text(side, fields.pop(side, "")) for side in SIDES)
    is_fixed = after.strip() not in ("", before.strip())
    if not before or not (is_fixed or "ground_truth" in fields):
        return []
    label = as_label(fields.get("ground_truth", "vuln"))
    if not is_fixed or checked_word("label", label, GROUND_TRUTH_VALUES) != "vuln":
        return [_with_code(fields, before)]
    name = fields["finding_id"]
    shared = {"pair_id": name} | fields
    if "line" in shared:  # a line that only one twin has would give its label away
        shared["their_line"] = shared.pop("line")
    fixed = {key: value for key, value in shared.items() if key not in _OF_THE_FLAW}
    return [
        _with_code(shared | {"finding_id": f"{name}-before", "ground_truth": "vuln"}, before),
        _with_code(fixed | {"finding_id": f"{name}-after", "ground_truth": "secure"}, after),
    ]


def code_columns(layout: Layout, file: SliceFile) -> Sequence[str]:
    """The columns to read as code.

    Rows that were complete without them stay as they are, unless a mapping names them. They may
    have been registered and answered, and code would change their hash and their targets.
    """
    names = SIDES if all(side in layout.columns for side in SIDES) else ("code",)
    if names[0] not in layout.columns or any(name in layout.mapped for name in names):
        return names
    remedy = "add " + " ".join(f"--column {name}={name}" for name in names)
    why = ""
    if names == SIDES:
        if layout.has("id") and layout.has("label") and {"id", "label"}.isdisjoint(layout.mapped):
            why = "each row has an id and a label"
    elif "source" in layout.columns:
        why = "the rows have a source"
    elif {"repo", "commit_sha", "file"} <= {*layout.columns} - {*layout.mapped}:
        why = "the rows name a file at a commit"
    elif file.registration and file.registration.columns is None:
        why, remedy = "it was registered without", "register a copy of the file"
    if why:
        kept = f"{' and '.join(names)} in {layout.found.name} is only kept as your own column"
        warnings.warn(f"{kept}, since {why}; to show it to systems, {remedy}", stacklevel=2)
    return () if why else names


def _report_left_out(left_out: dict[int, str], found: Found, has_rows: bool) -> None:
    why = "before is empty, or after is empty or the same as before and there is no label"
    if not has_rows:
        raise ValueError(f"no row gives a pair of twins: in each, {why}")
    where = f"{found.name}, first on {found.place} {min(left_out)}"
    warnings.warn(
        f"left out {counted(len(left_out), 'row')} in which {why} ({where})", stacklevel=2
    )


def with_sources(
    fields: pd.DataFrame, layout: Layout, code: Sequence[str]
) -> tuple[pd.DataFrame, dict[int, str]]:
    """Turn the columns of code into the rows' sources.

    Returns the rows' fields, and the ids of the records that gave no row, by line number.
    """
    rows, numbers, blank, left_out = list[Fields](), list[int](), list[int](), dict[int, str]()
    for number, record in zip(fields.index.tolist(), records_in(fields), strict=True):
        made = [record]
        with on_line(number):
            if code == SIDES and not is_whole(layout.objects.get(number)):
                made = _twins_of(record)
            elif (text := record.pop("code", "")) != "":
                made = [_with_code(record, text)]
            elif "code" in layout.columns and "source" not in record:
                blank.append(number)
        if not made:
            left_out[number] = record["finding_id"]
        rows += made
        numbers += [number] * len(made)
    if blank:
        where = f"{layout.found.name}, first on {layout.found.place} {blank[0]}"
        warnings.warn(f"{len(blank)} rows have no code ({where})", stacklevel=2)
    if left_out:
        _report_left_out(left_out, layout.found, bool(rows))
    return cells_of_records(rows, numbers), left_out
