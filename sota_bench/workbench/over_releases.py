"""The chart over releases: each system's score, and beneath it each method's gain."""

import altair as alt
import pandas as pd

from sota_bench.release.results import Release
from sota_bench.storage.pins import follow_in_time
from sota_bench.workbench import charts, palette
from sota_bench.workbench.charts import Chart

#: Those of `series` that belong in a table under the chart.
COLUMNS = [
    *("release", "date", "method", "metric", "naive", "with_method"),
    *("delta", "low", "high", "verdict", "scope", "marks"),
]
_PLAIN_CALL = "plain call"
#: Results share a chart only if they agree in all of these.
_PANEL = ["slice", "metric", "against"]
_WIDTH, _AXIS_ROOM, _MOST_UPRIGHT = 560, 46, 4


def series(history: pd.DataFrame, release: Release) -> pd.DataFrame:
    """The lines of `frames.history` that have not been revised, of methods that have two or more.

    The new column `against` names the system that a method is compared with.
    """
    lines = history[~history["marks"].str.contains("revised since")].dropna(subset="delta")
    all_pins = release.history.values()
    timeless = [
        name
        for name in lines["slice"].unique()
        if not follow_in_time(pin for pin in all_pins if pin.dataset_fingerprint == name)
    ]
    lines = lines[~lines["slice"].isin(timeless)]
    is_rules = lines["marks"].str.contains("reference detectors")
    usual = is_rules.map({True: "rule-based baseline", False: _PLAIN_CALL})
    lines = lines.assign(against=lines["fixed_reference"].astype(object).fillna(usual))
    return lines[lines.duplicated([*_PANEL, "method"], keep=False)]


def caption(lines: pd.DataFrame) -> str:
    """How to read the chart of these lines."""
    text = "The upper chart has the scores, and the lower one each gain with its 95% interval."
    if ((lines["answered_only"].astype(float) - lines["delta"]).abs() > 1e-9).any():
        text += " A diamond is the gain on only the rows that both systems answered."
    if lines["fixed_reference"].notna().any():
        text += " The system compared with stays the same, so a gain only tracks the raw score."
    return text


def _on_axis(lines: pd.DataFrame) -> pd.DataFrame:
    """Add each release's label on the axis, and number the stretches that share a `basis`."""
    if lines["date"].isna().all():  # without dates, only the order within a series is known
        lines = lines.sort_values("method", kind="stable")
    before = lines.groupby("method")["basis"].shift()
    changed = before.notna() & (before != lines["basis"])
    dates = lines["date"].astype(object).fillna("")
    return lines.assign(
        when=dates if lines["release"].nunique() == 1 else lines["release"] + "\n" + dates,
        changed=changed,
        stretch=changed.groupby(lines["method"]).cumsum(),
    )


def _panel(lines: pd.DataFrame, colours: dict[str, str]) -> list[Chart]:
    name, metric, against = lines[_PANEL].iloc[0]
    lines = _on_axis(lines).assign(system=lambda frame: frame["method"])
    plain = lines.drop_duplicates("when").assign(system=against, with_method=lambda f: f["naive"])
    shown = {against: palette.GREY} | {method: colours[method] for method in lines["method"]}
    labels = (
        "[truncate(split(datum.label, '\\n')[0], 16, 'center'), split(datum.label, '\\n')[1] || '']"
    )
    angle = -40 if lines["when"].nunique() > _MOST_UPRIGHT else 0
    when = (
        alt.X("when:N", title=None)
        .scale(domain=list(lines["when"].unique()))
        .axis(labelExpr=labels, labelAngle=angle, labelOverlap=True, labelSeparation=6)
    )
    colour = charts.coloured("system", shown)

    score = (
        alt.Y("with_method:Q", title=metric)
        .axis(format="%", minExtent=_AXIS_ROOM)
        .scale(domainMax=1)
    )
    scores = alt.Chart(pd.concat([plain, lines])[["when", "system", "with_method", "stretch"]])
    scores = scores.encode(when, score, colour)
    # The plain call's dot is larger, so that an equal score does not hide it.
    size = alt.when(alt.datum.system == against).then(alt.value(170)).otherwise(alt.value(60))
    levels = scores.mark_line().encode(detail="stretch:N") + scores.mark_circle(opacity=1).encode(
        size=size
    )

    title = charts.scoped("Gain in points", lines)
    gain = alt.Y("delta:Q", title=title).axis(
        labelExpr=charts.POINTS["labelExpr"], minExtent=_AXIS_ROOM
    )
    marks = alt.Chart(lines).encode(when, color=colour.legend(None))
    if lines["when"].duplicated().any():
        marks = marks.encode(xOffset=alt.XOffset("system:N", sort=None).scale(paddingOuter=3))
    gains = alt.layer(
        charts.dashed_line(alt.YDatum(0)),
        marks.mark_line(point=alt.OverlayMarkDef(size=70)).encode(gain, detail="stretch:N"),
        marks.mark_rule(strokeWidth=2).encode(alt.Y("low:Q", title=title), y2="high:Q"),
        marks.transform_filter("isValid(datum.answered_only)")
        .transform_filter("abs(datum.answered_only - datum.delta) > 1e-9")
        .mark_point(shape="diamond", size=90, xOffset=10)
        .encode(alt.Y("answered_only:Q", title=title)),
    )

    changes = alt.Chart(lines.loc[lines["changed"], ["when"]].drop_duplicates())
    changes = changes.encode(when.bandPosition(0))
    rule = changes.mark_rule(color=palette.GREY, strokeDash=[2, 2])
    note = changes.mark_text(text=["New rows", "or scorer"], align="left", dx=4, y=8, tooltip=None)
    return [
        alt.layer(levels, rule, note, title=name).properties(width=_WIDTH, height=170),
        (gains + rule).properties(width=_WIDTH, height=130),
    ]


def chart(lines: pd.DataFrame, release: Release) -> Chart:
    """Plot the lines of `series`, with each method in the colour that it has in the release.

    A line breaks, at a dotted rule, where the rows or the scorer changed.
    """
    colours = charts.colours_of(release, lines["method"])
    primary_first = lines.sort_values("slice", key=lambda s: s != release.primary[0], kind="stable")
    panels = (_panel(part, colours) for _, part in primary_first.groupby(_PANEL, sort=False))
    return alt.vconcat(*(each for panel in panels for each in panel)).resolve_scale(
        color="independent"
    )
