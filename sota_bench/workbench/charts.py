"""Altair charts of deltas, and the colours, axes and guide lines that notebooks share."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any

import altair as alt
import pandas as pd

from sota_bench.release import Release
from sota_bench.text.display import format_cells
from sota_bench.text.titles import metric_title
from sota_bench.workbench import palette

Chart = Any  # Altair's layered and concatenated charts share no useful type
_LONGEST_NAME, _WIDTH = 40, 440
#: For an axis whose labels have a second line.
TWO_LINES = alt.Axis(
    labelExpr="[truncate(split(datum.label, '\\n')[0], 54, 'center'),"
    " split(datum.label, '\\n')[1]]",
    labelOffset=-7,
)
#: For an axis of gains.
POINTS = alt.Axis(labelExpr="datum.value ? format(100 * datum.value, '+~g') : '0'")


def coloured(field: str, colours: Mapping[str, str]) -> alt.Color:
    """The encoding that gives each value of a field its colour, with a legend that fits."""
    longest = min(max(map(len, colours), default=0), _LONGEST_NAME)
    legend = alt.Legend(
        columns=max(90 // (longest + 5), 1),
        labelExpr=f"truncate(datum.label, {_LONGEST_NAME}, 'center')",
    )
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    return alt.Color(f"{field}:N", title=None, scale=scale, legend=legend)


def colours_of(release: Release, names: Iterable[str]) -> dict[str, str]:
    """The colour that each of these systems has throughout a report."""
    names = list(names)
    colours = palette.of_systems([*(each.name for each in release.settings.systems), *names])
    return {name: colours[name] for name in names}


def system_colours(release: Release, column: "pd.Series[str] | None" = None) -> alt.Color:
    """The encoding that gives each system one colour throughout a report.

    It is for the field `system`, or for another `column` of systems' names.
    """
    ours = [system for each in release.slices.values() for system in each.systems]
    field, names = ("system", ours) if column is None else (str(column.name), list(column))
    return coloured(field, colours_of(release, names))


def scoped(title: str, frame: pd.DataFrame) -> str | list[str]:
    """An axis title, with a second line if any result in the frame has the scope "these"."""
    scopes = set(frame.get("scope", ()))
    if "these" not in scopes:
        return title
    return [title, "Holds only for this data" + " where marked †" * ("general" in scopes)]


def marked(labels: "pd.Series[str]", frame: pd.DataFrame) -> "pd.Series[str]":
    """The labels of a frame's lines, with the mark that `scoped` explains if scopes are mixed."""
    if "scope" not in frame or frame["scope"].nunique() < 2:
        return labels
    return labels.mask(frame["scope"] == "these", labels + " †")


def with_levels(gains: pd.DataFrame) -> pd.DataFrame:
    """Give each `label` a second line, with the two scores that the gain lies between."""
    cells = format_cells(gains[["metric", "with_method", "naive"]]).set_index(gains.index)
    levels = cells["metric"] + " " + cells["with_method"] + " vs " + cells["naive"]
    warning = gains["beats_chance"].map({False: ", not above chance"}).fillna("")
    names = marked(gains["label"], gains)
    return gains.assign(label=names.str.cat(levels.str.cat(warning), sep="\n"))


def cost_title(release: Release) -> str:
    """The title of an axis of costs, with their currency. List prices are in US dollars."""
    currency = release.settings.currency or ("USD" if release.bill.price_sources else "")
    return f"Cost of a run, in {currency or 'the currency of your prices'}"


def dashed_line(*position: Any) -> Chart:
    """A guide line at these datums, as a layer."""
    line = alt.Chart(alt.InlineData(values=[{}]))
    return line.mark_rule(color=palette.GREY, strokeDash=[4, 3]).encode(*position)


def zero_line() -> Chart:
    """A dashed line at no gain, as a layer."""
    return dashed_line(alt.XDatum(0))


def _for_each_slice(draw: Callable[[pd.DataFrame], Chart]) -> Callable[[pd.DataFrame], Chart]:
    """Make a chart function draw one titled panel for each slice of its frame."""

    @wraps(draw)
    def in_panels(frame: pd.DataFrame) -> Chart:
        if "slice" not in frame:
            return draw(frame)
        parts = frame.groupby("slice", sort=False)
        drawn = [draw(part).properties(title=str(name)) for name, part in parts]
        return alt.vconcat(*drawn, spacing=28, resolve=alt.Resolve(scale={"color": "independent"}))

    return in_panels


def _with_tooltips(frame: pd.DataFrame) -> Chart:
    """A layer with no data. Altair is faster if the frame is given once, to the whole chart."""
    tooltips = [
        alt.Tooltip(field=name, type="quantitative", format=".3~g")
        if frame[name].dtype.kind == "f"
        else alt.Tooltip(field=name, type="nominal")
        for name in frame.columns
    ]
    return alt.Chart().encode(tooltip=tooltips)


@_for_each_slice
def deltas(frame: pd.DataFrame) -> Chart:
    """A forest plot of `frames.deltas`, or of one comparison's `to_frame()`."""
    frame = frame[frame["verdict"] != ""]  # one comparison's frame has untested metrics too
    label = marked(frame["metric"].map(metric_title), frame)
    # In the frame of one comparison, `method` is its score.
    if has_several := frame["method"].dtype.kind != "f" and frame["method"].nunique() > 1:
        label = frame["method"] + "\n" + label
    frame = frame.assign(comparison=label)
    marks = _with_tooltips(frame).encode(
        y=alt.Y(
            "comparison:N",
            sort=list(label),
            axis=TWO_LINES if has_several else alt.Axis(title=None),
        ),
        color=coloured("verdict", {name: palette.VERDICTS[name] for name in frame["verdict"]}),
    )
    x = alt.X("low:Q", title=scoped("Gain in points, with 95% interval", frame), axis=POINTS)
    bars = marks.mark_rule(strokeWidth=2).encode(x, x2="high:Q")
    points = marks.mark_circle(size=90, opacity=1).encode(x="delta:Q")
    height = alt.Step(34 if has_several else 24)
    return alt.layer(zero_line(), bars, points, data=frame).properties(
        width=_WIDTH - 80, height=height
    )


def gains(frame: pd.DataFrame) -> Chart:
    """Plot `overview.gains` or `overview.published`: each gain's interval, and its two scores."""
    verdicts = {name: palette.VERDICTS[name] for name in frame["verdict"]}
    rows = alt.Chart(with_levels(frame)).encode(
        alt.Y("label:N", sort=None).axis(TWO_LINES), color=coloured("verdict", verdicts)
    )
    gain = alt.X("low:Q", title=scoped("Gain in points, with 95% interval", frame), axis=POINTS)
    lines = rows.mark_rule(strokeWidth=2.5).encode(gain, x2="high:Q")
    dots = rows.mark_circle(size=110, opacity=1).encode(x="delta:Q")
    return (zero_line() + lines + dots).properties(height=alt.Step(38))


def diagonal(top: float) -> Chart:
    """A dashed line from the origin to the point (`top`, `top`), as a layer."""
    return dashed_line(alt.XDatum(0), alt.YDatum(0), alt.X2Datum(top), alt.Y2Datum(top))
