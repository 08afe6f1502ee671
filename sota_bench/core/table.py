"""Reading predictions from the table of answers, and giving it events."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from sota_bench.core.rows import Prediction

#: For each event, how often it happened on each line.
Events = dict[str, NDArray[Any]]
#: The fields of a `Prediction` after its id. All are missing on the line of an unanswered row.
ANSWER_COLUMNS = Prediction.__slots__[1:]


def events_by_line(found: Mapping[int, Mapping[str, float]], size: int) -> Events:
    """Events as columns, from those of some lines, which are given by their positions."""
    table = pd.DataFrame(list(found.values()), index=list(found), dtype=float)
    filled = table.reindex(range(size)).fillna(0)
    return {name: filled[name].to_numpy() for name in filled.columns}


def predictions_in(lines: pd.DataFrame) -> list[Prediction | None]:
    """The prediction on each line, or None where the row is unanswered."""
    fields = lines[["finding_id", *ANSWER_COLUMNS]].astype(object)
    values = fields.where(fields.notna(), None).itertuples(index=False, name=None)
    return [Prediction(*each) if each[1] else None for each in values]


def runs_in(lines: pd.DataFrame) -> list[list[Prediction]]:
    """The predictions of each run of one system."""
    return [list(filter(None, predictions_in(run))) for _, run in lines.groupby("repeat")]
