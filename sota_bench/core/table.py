"""The table of answers, which has a line for each run and row.

A line holds its row, the fields of the prediction, and the events that the task counted for it.
Twins are on adjacent lines, with the vulnerable one first.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, repeat
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sota_bench.core.metrics import EVENT_PREFIX
from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.core.units import by_unit

#: For each event, how often it happened on each line.
Events = dict[str, NDArray[Any]]
#: The fields of a `Prediction` after its id. All are missing on the line of an unanswered row.
ANSWER_COLUMNS = Prediction.__slots__[1:]
_NUMBERS = ("predicted_cvss_score", "score")
_UNANSWERED = SimpleNamespace(**dict.fromkeys(ANSWER_COLUMNS))


def objects(values: Iterable[Any]) -> "pd.Series[Any]":
    """A column that holds the values as they are. pandas would convert texts and unpack tuples."""
    return pd.Series(np.fromiter(values, object), dtype=object, copy=False)


def _fixes(rows: Sequence[BenchEntry]) -> list[str | None]:
    """For each row, a commit that names its fix. Rows that a shared commit links get the same."""
    linked: dict[str, set[str]] = {}
    commits = list(map(attrgetter("fix_commits"), rows))
    for own in filter(None, commits):
        joined = set(own).union(*(linked.get(commit, ()) for commit in own))
        linked |= dict.fromkeys(joined, joined)
    return [min(linked[own[0]]) if own else None for own in commits]


def _expects_grounds(row: BenchEntry) -> bool:
    """Whether a right answer also has to name findings, decisions or evidence."""
    has_others = row.expected_decisions or row.required_evidence
    return row.expected_findings is not None or bool(has_others)


def row_lines(rows: Sequence[BenchEntry]) -> pd.DataFrame:
    """A line for each row, as yet without an answer."""
    ordered, units = by_unit(rows)
    fields = ("finding_id", "group", "ground_truth", "task")
    lines = pd.DataFrame({name: objects(map(attrgetter(name), ordered)) for name in fields})
    return lines.assign(
        group=lines["group"].where(lines["group"] != "", None),
        fix=objects(_fixes(ordered)),
        expects_grounds=np.fromiter(map(_expects_grounds, ordered), bool),
        unit=units,
        row=objects(ordered),
    )


def with_answers(lines: pd.DataFrame, runs: Sequence[Mapping[str, Prediction]]) -> pd.DataFrame:
    """The rows' lines once for each run, with its predictions, which are given by their ids."""
    names = lines["finding_id"].tolist()
    answers = objects(chain.from_iterable(map(run.get, names, repeat(_UNANSWERED)) for run in runs))
    # Many rows may share one prediction, whose fields are then read only once.
    kinds, identities = pd.factorize(np.fromiter(map(id, answers.to_numpy()), np.uintp))
    distinct = np.empty(len(identities), object)
    distinct[kinds] = answers
    columns = {name: objects(map(attrgetter(name), distinct)) for name in ANSWER_COLUMNS}
    columns |= {name: columns[name].astype(float) for name in _NUMBERS}
    said = pd.DataFrame(columns).take(kinds).set_axis(range(len(kinds)))
    repeats = np.repeat(np.arange(1, len(runs) + 1), len(lines))
    rows = pd.concat([lines] * len(runs), ignore_index=True).assign(repeat=repeats)
    return pd.concat([rows, said], axis=1)


def with_events(lines: pd.DataFrame, events: Events) -> pd.DataFrame:
    """The lines with these events in place of any that they had.

    An event that never happened gets no column, and counts as zero.
    """
    columns = {
        EVENT_PREFIX + k: each.astype(float, copy=False) for k, each in events.items() if each.any()
    }
    counted = pd.DataFrame(columns, index=lines.index, copy=False)
    return pd.concat([lines.drop(columns=event_columns(lines)), counted], axis=1)


def event_columns(lines: pd.DataFrame) -> list[str]:
    return [name for name in lines.columns if name.startswith(EVENT_PREFIX)]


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
