"""The one formatter of tables, for the report, the review widget, notebooks and papers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from html import escape
from typing import Any

import pandas as pd

from sota_bench.core.task import METRICS
from sota_bench.text.titles import (
    CONFIDENCE_TITLES,
    METRIC_TOOLTIPS,
    THESE,
    column_title,
    is_share,
    metric_title,
)

#: The classes with which JupyterLab leaves "$5 and $6" as text.
NO_MATH = "tex2jax_ignore mathjax_ignore"
MISSING = "–"
#: Columns that hold a score, or a difference of scores, of the metric in their row's `metric`.
_SCORES = {"naive", "method", "with_method", "value", "mean", "median", "original", "minted"}
DIFFERENCES = {"delta", "moved", "gap", "answered_only"}
_SHARES = {"share", "naive_recall", "confidence", "vulnerable", "vd_s", "roc_auc"}
_P_VALUES = {"p_value", "holm_p", "corrected_p"}
_MOST_COLUMNS_ON_A_PHONE = 3

NumberFormat = Callable[[float], str]


def cell_text(value: Any) -> str:
    """A value that has no known unit, as text."""
    if value is None or value != value:
        return "n/a"
    if not isinstance(value, float):
        return str(value)
    if value.is_integer():
        return str(int(value))
    return f"{value:.3f}" if abs(value) >= 0.001 else f"{value:.1e}"


def _format_number(
    value: float, column: str, metric: str | None, plain: NumberFormat | None, decimals: int
) -> str:
    if column in METRICS and METRICS[column].trials:  # a metric without trials is a count
        column, metric = "value", column
    if metric and column in _SCORES | DIFFERENCES:
        if is_share(metric):
            return f"{100 * value:+z.1f}" if column in DIFFERENCES else f"{value:z.1%}"
        if not plain:
            return f"{value:+z.2f}" if column in DIFFERENCES else f"{value:z.2f}"
    if column in _SHARES:
        return f"{value:.1%}"
    if column in _P_VALUES and value < 0.001:
        return "<0.001"
    if column in _P_VALUES or column in CONFIDENCE_TITLES:
        return f"{value:z.3f}"
    if plain:
        return plain(value)
    return f"{value:.1e}" if 0 < abs(value) < 0.001 else f"{value:z.{decimals}f}"


def _decimals(values: list[Any]) -> int:
    """The fewest decimals, up to three, that show every number of a column."""
    numbers = [each for each in values if isinstance(each, float) and each == each]
    return next((n for n in range(3) if all(round(x, n) == round(x, 3) for x in numbers)), 3)


def _metrics_by_name() -> dict[str, str]:
    """A `metric` column may hold a metric's key or its title. This maps both to the key."""
    return {metric_title(key): key for key in METRICS} | {key: key for key in METRICS}


def format_cells(frame: pd.DataFrame, plain: NumberFormat | None = None) -> pd.DataFrame:
    """Turn every cell of a frame into the text that a reader should see.

    Shares are given in percent, and their differences in percentage points. Empty columns are
    dropped. The columns `low` and `high` become one column, `interval`, in the unit of the
    column before them. A `scope` is shown only if some result is not general.

    Args:
        frame: The data. A column `metric` tells the unit of the scores in its row.
        plain: Replaces the default formats of numbers that are neither shares nor p-values.
    """
    if "scope" in frame and {*frame["scope"]} <= {"general", "these"}:
        narrow = frame["scope"].replace("these", f"only {THESE}")
        frame = frame.assign(scope=narrow if "these" in {*frame["scope"]} else None)
    frame = frame.replace("", None).dropna(axis="columns", how="all").rename(columns=str)
    known, has_interval = _metrics_by_name(), "low" in frame and "high" in frame
    metrics = [known.get(str(name)) for name in frame.get("metric", [None] * len(frame))]

    def text(value: Any, unit: str, metric: str | None, decimals: int) -> str:
        if pd.isna(value) is True:
            return MISSING
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, int | float):
            return _format_number(value, unit, metric, plain, decimals)
        return metric_title(metric) if metric and unit == "metric" else str(value)

    columns, cells, previous = frame.to_dict("list"), {}, ""

    def texts(column: str, unit: str) -> list[str]:
        decimals = _decimals(values := columns[column])
        return [text(v, unit, m, decimals) for v, m in zip(values, metrics, strict=True)]

    for column in map(str, columns):
        if not (has_interval and column in ("low", "high")):
            cells[column], previous = texts(column, column), column
        elif column == "low":
            bounds = zip(texts("low", previous), texts("high", previous), strict=True)
            cells["interval"] = [
                MISSING if MISSING in ends else " to ".join(ends) for ends in bounds
            ]
    return pd.DataFrame(cells, dtype=object)


def _html_text(text: str, tooltip: str = "") -> str:
    text = escape(" ".join(text.split()))  # pandas would show a line break as a backslash and n
    return f'<abbr title="{escape(tooltip)}">{text}</abbr>' if tooltip else text


def html_table(frame: pd.DataFrame) -> str:
    """A frame as an HTML table with titles and tooltips. All of its text is escaped."""
    if "slice" in frame and frame["slice"].nunique() == 1 < frame.columns.size:
        frame = frame.drop(columns="slice")
    cells = format_cells(frame)
    titles = {column: column_title(column) for column in cells.columns}
    tooltips = {metric_title(key): tooltip for key, tooltip in METRIC_TOOLTIPS.items()}

    def cell(column: str, text: str) -> str:
        # On a phone, the style sheet shows `data-title` above each cell of a wide table.
        content = _html_text(text, tooltips.get(text, "") if column == "metric" else "")
        return f'<span data-title="{_html_text(titles[column][0])}">{content}</span>'

    rows = [list(map(cell, titles, row)) for row in cells.to_numpy()]
    header = [_html_text(*title) for title in titles.values()]
    marked_up = pd.DataFrame(rows, columns=header, dtype=object)
    table = marked_up.to_html(index=False, escape=False, border=0, justify="left")
    wide = " wide" if len(titles) > _MOST_COLUMNS_ON_A_PHONE else ""
    return f'<div class="table{wide} {NO_MATH}">{table}</div>'


class Tabular(ABC):
    """A result that converts to a DataFrame, and shows as a table in a notebook."""

    @abstractmethod
    def _records(self) -> list[dict[str, Any]]: ...

    def to_frame(self) -> pd.DataFrame:
        """This result as a pandas DataFrame."""
        return pd.DataFrame(self._records())

    def _repr_html_(self) -> str:
        return html_table(self.to_frame())
