"""Tables as spreadsheets export them."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

_TITLE_LINES = 20
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def _column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def _header(lines: list[str], keys: Collection[str]) -> tuple[int, str, list[str]]:
    """The first line that names an id column, which also tells the delimiter."""
    for index, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = list(map(_column_name, cells))
            if len(names) > 1 and any(key in names for key in keys):
                return index, delimiter, names
    raise ValueError(f"found no header row with a {' or '.join(keys)} column and a label column")


def table_records(text: str, keys: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's filled cells by column name, with its line number."""
    lines = io.StringIO(text).readlines()
    number = 1
    try:
        skipped, delimiter, names = _header(lines, keys)
        if repeated := [name for name in names if name and names.count(name) > 1]:
            raise ValueError(f"line {skipped + 1}: two columns are named {repeated[0]}")
        number = first = skipped + 2
        rows = csv.reader(
            lines[first - 1 :], delimiter=delimiter, skipinitialspace=True, strict=True
        )
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells[len(names) :]):
                raise ValueError(f"line {number}: more cells than the header has; quote the text")
            if any(cells):
                yield number, {k: cell for k, cell in zip(names, cells, strict=False) if k and cell}
            number = first + rows.line_num
    except csv.Error as error:
        raise ValueError(f"line {number}: not a readable table: {error}") from None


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
