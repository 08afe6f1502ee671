"""Figures for a paper: the report's charts as PDF, PNG or SVG files."""

from collections.abc import Iterator
from pathlib import Path

import altair as alt
import pandas as pd
import vl_convert

from sota_bench.measure.comparison import Comparison
from sota_bench.release.lineups import SEPARATOR
from sota_bench.release.results import Release
from sota_bench.storage.files import write_atomically
from sota_bench.workbench import charts, frames, metrics_by, palette
from sota_bench.workbench.charts import Chart
from sota_bench.workbench.vega import specification

#: A paper has no tooltips, so its figures shorten no name of a usual length.
_LONGEST_NAME = 200
#: By its suffix, how a file is made from SVG.
_FORMATS = {
    ".pdf": vl_convert.svg_to_pdf,
    ".png": lambda svg: vl_convert.svg_to_png(svg, scale=2),
    ".svg": str.encode,
}


def _save(chart: Chart, *files: Path) -> None:
    whole_names = chart.configure_axisYDiscrete(labelExpr="datum.label").configure_title(limit=0)
    svg = vl_convert.vegalite_to_svg(specification(whole_names))
    for file in files:
        write_atomically(file, _FORMATS[file.suffix.lower()](svg))


def write_forest(comparison: Comparison, file: Path) -> None:
    """Draw the gains of one comparison that have a verdict."""
    if file.suffix.lower() not in _FORMATS:
        raise ValueError(f"a figure is a .pdf, .png or .svg file, not {file}")
    if not comparison.tested:
        raise ValueError("no metric is defined for both systems, so there is nothing to draw")
    lines = pd.DataFrame(each.to_dict() for each in comparison.tested)
    lines = lines.assign(with_method=lines["method"], label="Method minus naive")
    _save(charts.deltas(lines), file)


def _names(lines: pd.DataFrame, *columns: str) -> "pd.Series[str]":
    """Each line's name, from the last of the columns and any others in which the lines differ."""
    telling = [name for name in columns[:-1] if lines[name].nunique() > 1]
    return lines[[*telling, columns[-1]]].agg(SEPARATOR.join, axis="columns")


def _history(lines: pd.DataFrame) -> Chart:
    """A forest plot for each metric, since their scales differ."""
    against = (" against " + lines["fixed_reference"]).fillna("")
    is_series = lines.duplicated(["slice", "method", "release"], keep=False)
    date = (" on " + lines["date"]).where(is_series).fillna("")
    lines = lines.assign(label=_names(lines, "slice", "method", "release") + date + against)
    by_metric = lines.sort_values(["slice", "method"], kind="stable").groupby("metric", sort=False)
    panels = (charts.deltas(part, _LONGEST_NAME) for _, part in by_metric)
    return alt.vconcat(*panels).resolve_scale(color="independent", shape="independent")


def paper_charts(release: Release) -> Iterator[tuple[str, Chart]]:
    """The name and the chart of each figure for which the release has data."""
    if len(deltas := frames.deltas(release)):
        labelled = deltas.assign(label=_names(deltas, "slice", "method"))
        yield "deltas", charts.deltas(labelled, _LONGEST_NAME)
    answers = release.answers().query("headline")
    for name, outcomes, title in (
        ("twin_outcomes", palette.TWINS, "Share of the twin pairs"),
        ("repairs", palette.REPAIRS, "Share of the cases"),
    ):
        if len(shares := metrics_by(answers, ["slice", "system"], outcomes).dropna().reset_index()):
            shares = shares.assign(system=_names(shares, "slice", "system")).drop(columns="slice")
            yield name, charts.outcomes(shares, outcomes, title)
    if len(counts := frames.severities(answers)):
        panels = charts.severities(counts, charts.system_colours(release), side=200)
        yield "severities", alt.concat(*panels, columns=3)
    history = frames.history(release).query("not marks.str.contains('revised since')")
    for has_reference, lines in history.groupby(history["fixed_reference"].notna()):
        yield "against_references" if has_reference else "history", _history(lines)


def write_figures(release: Release, folder: Path) -> None:
    """Write each figure as PNG and as PDF."""
    for name, chart in paper_charts(release):
        _save(chart, folder / f"{name}.png", folder / f"{name}.pdf")
