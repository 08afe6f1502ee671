"""Tables as spreadsheets export them."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from sota_bench._files import StrPath

Records = Iterator[tuple[int, dict[str, str]]]
_TITLE_LINES = 20
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def _column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def _is_header(cells: list[str], keys: Collection[str]) -> bool:
    return len(cells) > 1 and any(_column_name(cell) in keys for cell in cells)


def _under_header(rows: Iterator[tuple[int, list[str]]], keys: Collection[str]) -> Records:
    """Each row's filled cells by column name. The header is the first row to name an id column."""
    headers = (each for each in islice(rows, _TITLE_LINES) if _is_header(each[1], keys))
    if (header := next(headers, None)) is None:
        raise ValueError(
            f"found no header row with a {' or '.join(keys)} column and a label column"
        )
    names = list(map(_column_name, header[1]))
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise ValueError(f"line {header[0]}: two columns are named {repeated[0]}")
    for number, row in rows:
        cells = [cell.strip() for cell in row]
        if any(cells[len(names) :]):
            raise ValueError(f"line {number}: more cells than the header has; quote the text")
        if any(cells):
            yield (
                number,
                {name: cell for name, cell in zip(names, cells, strict=False) if name and cell},
            )


def _delimited(text: str, keys: Collection[str]) -> Iterator[tuple[int, list[str]]]:
    lines, number = io.StringIO(text).readlines(), 1
    split = partial(csv.reader, skipinitialspace=True)
    try:
        headers = (
            (index, delimiter)
            for index, line in enumerate(lines[:_TITLE_LINES])
            for delimiter in ",;\t|"
            if _is_header(next(split([line], delimiter=delimiter), []), keys)
        )
        skipped, delimiter = next(headers, (len(lines), ","))
        rows, number = split(lines[skipped:], delimiter=delimiter, strict=True), skipped + 1
        for row in rows:
            yield number, row
            number = skipped + 1 + rows.line_num
    except csv.Error as error:
        raise ValueError(f"line {number}: not a readable table: {error}") from None


def table_records(text: str, keys: Collection[str]) -> Records:
    return _under_header(_delimited(text, keys), keys)


def is_workbook(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".xlsx"


def workbook_records(path: StrPath, keys: Collection[str]) -> Records:
    """From the first sheet."""
    from openpyxl import load_workbook

    try:
        sheet = load_workbook(path, data_only=True).worksheets[0]
    except (BadZipFile, KeyError):
        raise ValueError("not an xlsx workbook") from None
    rows = (
        ["" if cell is None else str(cell).removesuffix(" 00:00:00") for cell in row]
        for row in sheet.iter_rows(values_only=True)
    )
    return _under_header(enumerate(rows, 1), keys)


def as_list(cell: str) -> list[str]:
    return re.findall(r"[^\s,;|\[\]\"']+", cell)


def as_text_in_csv(value: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def as_number(name: str, value: Any) -> float:
    """A small number, so a comma in it can only be a decimal comma."""
    try:
        return float(str(value).replace(",", "."))
    except ValueError:
        raise ValueError(f"{name} must be a number, not {value!r:.80}") from None


def as_truth(name: str, value: Any) -> bool:
    try:
        return _TRUTH[str(value).strip().lower()]
    except KeyError:
        raise ValueError(f"{name} must be true or false, not {value!r:.80}") from None


def refuse_repeats(numbered_ids: Iterable[tuple[int, str]], place: str = "line") -> None:
    seen: dict[str, int] = {}
    for number, name in numbered_ids:
        if name in seen:
            first = f"{place} {seen[name]}"
            raise ValueError(
                f"{place} {number}: duplicate id {name!r:.80}, as on {first}; keep one"
            )
        seen[name] = number
