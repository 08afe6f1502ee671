"""What to tell a user whose table has columns under names that we do not know."""

import json
import re
import shlex
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sota_bench.core.rows import (
    GROUND_TRUTH_VALUES,
    as_label,
    as_list,
    as_whole,
    cell_of,
    checked_word,
    column_name,
)
from sota_bench.findings import cwe_ids
from sota_bench.storage.decoding import INDEX
from sota_bench.storage.tables import HEAD, SIDES, Columns, Found, Layout

#: The id of a row that has none. A bare number could be taken for an id of the user's.
ROW_NUMBER = re.compile(r"row-\d+")
_MOST_NAMED = 40
#: For suggestions only: nothing is read on a guess.
_USUAL = {
    "id": r"id|idx|index|key|uu?id|name|(?!commit|cve|cwe|pair|group|project|repo|run)\w+_id",
    "label": r"label|target|(is_?)?vul\w*|y|y_true|truth|gold|class|verdict",
    "code": r"code|func|function|source_code|snippet|contents?|text",
    "before": r"\w*before|before_\w+|(vul\w*|buggy)_(code|func\w*)",
    "after": r"\w*after|after_\w+|(fixed|patched)_(code|func\w*)",
    "group": r"project|repo|repository|app",
    "file": r"file_?(name|path)|path",
    "cwe": r"\w+",
    "prediction": r"\w*pred\w*|answer|verdict|output|result|label",
}


def _is_label(value: Any) -> bool:
    try:
        return bool(checked_word("label", as_label(value), GROUND_TRUTH_VALUES))
    except ValueError:
        return False


def _is_code(value: Any) -> bool:
    """Code is more than one word, unlike a count of lines, a flag or a commit's hash."""
    return isinstance(value, str) and not value.isalnum()


def _is_cwes(value: Any) -> bool:
    return all(map(cwe_ids, as_list(cell_of(value)) or [""]))


#: A familiar name is suggested only if at least half of the column's values are of the kind.
_KINDS: dict[str, Callable[[Any], bool]] = {
    "label": _is_label,
    "cwe": _is_cwes,
    **dict.fromkeys(("code", "before", "after"), _is_code),
}


def likely_columns(layout: Layout, ours: str) -> list[str]:
    free = (name for name in layout.theirs if name in layout.columns and not layout.has(ours))
    familiar = (name for name in free if re.fullmatch(_USUAL[ours], column_name(name)))
    return [name for name in familiar if _may_hold(layout, name, ours)]


def _may_hold(layout: Layout, name: str, ours: str) -> bool:
    values = [each for each in layout.values(name)[:HEAD] if each is not None]
    if ours == "id":
        return len(set(map(str, values))) == len(values)
    return ours not in _KINDS or 0 < len(values) <= 2 * sum(map(_KINDS[ours], values))


def advice(layout: Layout, needed: str, *others: str) -> str:
    """The columns, and the line that names the needed one and others that look familiar."""
    pairs = {next(iter(likely_columns(layout, needed)), "YOUR_COLUMN"): needed}
    for ours in others:
        pairs |= {name: ours for name in likely_columns(layout, ours)[:1] if name not in pairs}
    named = ", ".join(f"{name:.40}" for name in layout.theirs[:_MOST_NAMED])
    more = ", …" * (len(layout.theirs) > _MOST_NAMED)
    return f"The columns are: {named or 'none'}{more}. Name yours, as in\n{_spelled(pairs)}"


def with_default_ids(layout: Layout) -> Layout:
    """For a table with no id column: its index holds the ids, or else its lines are counted."""
    is_theirs = layout.is_theirs
    own = replace(layout, cells=layout.cells[is_theirs])
    index = list(map(as_whole, own.values(layout.found.index)))
    if None in index:
        index = list(range(len(index)))
    elif layout.found.index != INDEX or not all(str(each).isdecimal() for each in index):
        named = layout.with_ids(list(map(str, index)))
        return replace(named, cells=named.cells.drop(columns=layout.found.index))
    for name in likely_columns(layout, "id"):
        if len(set(map(str, own.values(name)))) == len(index):
            raise ValueError(f"no column is named id, but {name} may be. {advice(layout, 'id')}")
    numbers = iter(index)
    return layout.with_ids([f"row-{next(numbers)}" if each else None for each in is_theirs])


def _spelled(columns: Columns) -> str:
    """A mapping as it is written in a command, in a release file and in Python."""
    flags = " ".join(f"--column {shlex.quote(f'{k}={v}')}" for k, v in columns.items())
    table = ", ".join(
        f'{k if re.fullmatch("[A-Za-z0-9_]+", k) else json.dumps(k)} = "{v}"'
        for k, v in columns.items()
    )
    return (
        f"  a command:       {flags}\n"
        f"  a release file:  columns = {{ {table} }}   (or a [columns] table)\n"
        f"  Python:          columns={json.dumps(dict(columns))}\n"
    )


def explained(error: ValueError, found: Found) -> ValueError:
    """Add advice if a column of the user's may have one of our names and another meaning."""
    text = re.sub("^line", found.place, str(error))
    if clash := re.match(r"\w+ \d+: (source|task|vertical|line) must be", text):
        text += f"; if it is a column of your own, add --column {clash[1]}=extra"
        text += ", and if it is the code, --column source=code" * (clash[1] == "source")
    return ValueError(text)


def advice_on_labels(layout: Layout) -> str:
    """Twins need no label, since the code before a fix is the flawed side."""
    others = ("id", "group", "file", "cwe")
    if all(layout.has(side) or likely_columns(layout, side) for side in SIDES):
        missing = [side for side in SIDES if not layout.has(side)]
        return advice(layout, *missing, "label", *others)
    return advice(layout, "label", "code", *others)
