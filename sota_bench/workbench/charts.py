"""The charts that notebooks and a paper's figures share, with their colours and guide lines."""

from collections.abc import Iterable, Mapping
from typing import Any

import altair as alt
import pandas as pd

from sota_bench.release import Release
from sota_bench.text.display import format_cells
from sota_bench.text.titles import metric_title
from sota_bench.workbench import palette

Chart = Any  # Altair's layered and concatenated charts share no useful type
_LONGEST_IN_LEGEND = 40
#: For an axis of gains.
POINTS = alt.Axis(labelExpr="datum.value ? format(100 * datum.value, '+~g') : '0'")
#: With these, a verdict can be read in black and white too.
_SHAPES = {"better": "triangle-right", "worse": "triangle-left", "UNDERPOWERED": "square"}


def coloured(field: str, colours: Mapping[str, str]) -> alt.Color:
    """The encoding that gives each value of a field its colour, with a legend that fits."""
    longest = min(max(map(len, colours), default=0), _LONGEST_IN_LEGEND)
    legend = alt.Legend(
        columns=max(90 // (longest + 5), 1),
        labelExpr=f"truncate(datum.label, {_LONGEST_IN_LEGEND}, 'center')",
    )
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    return alt.Color(f"{field}:N", title=None, scale=scale, legend=legend)


def colours_of(release: Release, names: Iterable[str]) -> dict[str, str]:
    """The colour that each of these systems has throughout a report."""
    names = list(names)
    colours = palette.of_systems([*(each.name for each in release.settings.systems), *names])
    return {name: colours[name] for name in names}


def system_colours(release: Release, names: Iterable[str] | None = None) -> alt.Color:
    """The encoding that colours the field `system`, by default for all the release's systems."""
    if names is None:
        names = (system for each in release.slices.values() for system in each.systems)
    return coloured("system", colours_of(release, names))


def scoped(title: str, frame: pd.DataFrame) -> str | list[str]:
    """An axis title, with a second line if any result in the frame has the scope "these"."""
    scopes = set(frame["scope"])
    if "these" not in scopes:
        return title
    return [title, "Holds only for this data" + " where marked †" * ("general" in scopes)]


def cost_title(release: Release) -> str:
    """The title of an axis of costs, with their currency. List prices are in US dollars."""
    currency = release.settings.currency or ("USD" if release.bill.price_sources else "")
    return f"Cost of a run, in {currency or 'the currency of your prices'}"


def dashed_line(*position: Any) -> Chart:
    """A guide line at these datums, as a layer."""
    line = alt.Chart(alt.InlineData(values=[{}]))
    return line.mark_rule(color=palette.GREY, strokeDash=[4, 3]).encode(*position)


def diagonal(top: float) -> Chart:
    """A dashed line from the origin to the point (`top`, `top`), as a layer."""
    return dashed_line(alt.XDatum(0), alt.YDatum(0), alt.X2Datum(top), alt.Y2Datum(top))


def _labels(lines: pd.DataFrame) -> "pd.Series[str]":
    """Each gain's name, and below it the two scores that the gain lies between."""
    names = lines.get("label", lines["method"])
    if lines["scope"].nunique() > 1:
        names = names.mask(lines["scope"] == "these", names + " †")
    cells = format_cells(lines[["metric", "with_method", "naive"]]).set_index(lines.index)
    scores = cells["metric"] + " " + cells["with_method"] + " vs " + cells["naive"]
    if "beats_chance" in lines:
        scores = scores.mask(lines["beats_chance"].eq(False), scores + ", not above chance")
    return names.str.cat(scores, sep="\n")


def deltas(lines: pd.DataFrame, longest_name: int = 54) -> Chart:
    """A forest plot of gains, such as those of `frames.deltas` or `frames.history`.

    A line is named by its `method`, or by its `label` if the frame has that column.
    """
    lines = lines.assign(label=_labels(lines), verdict=lines["verdict"].fillna("no verdict"))
    colours = {name: palette.VERDICTS.get(name, palette.FLOOR) for name in lines["verdict"]}
    shapes = alt.Scale(domain=list(colours), range=[_SHAPES.get(k, "circle") for k in colours])
    name, scores = (f"split(datum.label, '\\n')[{part}]" for part in (0, 1))
    two_lines = f"[truncate({name}, {longest_name}, 'center'), {scores}]"
    marks = alt.Chart(lines).encode(
        alt.Y("label:N", sort=None).axis(labelExpr=two_lines, labelOffset=-7),
        coloured("verdict", colours),
    )
    gain = alt.X("low:Q", title=scoped("Gain in points, with 95% interval", lines), axis=POINTS)
    intervals = marks.mark_rule(strokeWidth=2.5).encode(gain, x2="high:Q")
    dots = marks.mark_point(size=150, opacity=1, filled=True).encode(
        alt.X("delta:Q"), alt.Shape("verdict:N", title=None, scale=shapes)
    )
    return (dashed_line(alt.XDatum(0)) + intervals + dots).properties(height=alt.Step(38))


def outcomes(shares: pd.DataFrame, colours: Mapping[str, str], title: str) -> Chart:
    """A stacked bar for each `system`, of the metrics that `colours` names."""
    titled = shares.rename(columns=metric_title)
    parts = titled.melt("system", var_name="outcome", value_name="share").reset_index()
    share = alt.X("share:Q", title=title).axis(format="%").scale(domain=[0, 1])
    system = alt.Y("system:N", sort=list(shares["system"]))
    outcome = coloured("outcome", {metric_title(name): each for name, each in colours.items()})
    return alt.Chart(parts).mark_bar().encode(share, system, outcome, order="index:Q")


def severities(counts: pd.DataFrame, colour: alt.Color, side: int = 340) -> list[Chart]:
    """A panel for each system of `frames.severities`. A larger dot holds more flaws."""
    corners = pd.DataFrame({"x": [2, 8], "y": [9.5, 0.5], "text": ["Inflation", "Deflation"]})
    words = alt.Chart(corners).mark_text(color="grey", size=13).encode(x="x", y="y", text="text")
    encodings = (
        alt.X("true_severity:Q", title="True CVSS score").scale(domain=[0, 10]),
        alt.Y("predicted_severity:Q", title="Predicted CVSS score").scale(domain=[0, 10]),
        alt.Size("answers:Q", legend=None).scale(domain=[0, counts["answers"].max()], rangeMin=20),
        colour.legend(None),
    )
    panels = []
    for (name, system), part in counts.groupby(["slice", "system"], sort=False):
        title = [system, name] if counts["slice"].nunique() > 1 else system
        dots = alt.Chart(part, title=title, width=side, height=side).mark_circle(opacity=0.6)
        panels.append(dots.encode(*encodings) + diagonal(10) + words)
    return panels
