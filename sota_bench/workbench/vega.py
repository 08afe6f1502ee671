"""Altair charts as notebook outputs that need no network, in the report's style."""

from typing import Any

import altair as alt

# Altair announces a newer Vega-Lite than JupyterLab has a renderer for.
VEGA_LITE = "application/vnd.vegalite.v5+json"
_SCHEMA = "https://vega.github.io/schema/vega-lite/v5.json"
_STYLE: dict[str, dict[str, Any]] = {
    "view": {"stroke": None, "continuousWidth": 440, "continuousHeight": 200, "step": 26},
    "axis": {"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": "normal"},
    "axisQuantitative": {"tickCount": 5, "gridColor": "#e9ecef"},
    "axisYDiscrete": {
        **{"title": None, "ticks": False, "domain": False, "labelPadding": 8, "labelLimit": 0},
        # Long names mostly differ at their ends.
        "labelExpr": "truncate(datum.label, 50, 'center')",
    },
    "legend": {"orient": "top", "title": None, "labelFontSize": 12, "labelLimit": 0, "columns": 3},
    "title": {"anchor": "start", "fontSize": 13, "limit": 340},
    "mark": {"tooltip": True},
}


def _styled(spec: dict[str, Any]) -> dict[str, Any]:
    own = spec.get("config", {})
    # Altair's default theme sets only the view's size.
    own = {k: v for k, v in own.items() if v != {"continuousWidth": 300, "continuousHeight": 300}}
    config = own | {part: style | own.get(part, {}) for part, style in _STYLE.items()}
    return spec | {"$schema": _SCHEMA, "config": config}


def specification(chart: Any) -> dict[str, Any]:
    """A chart as Vega-Lite, with all of its data."""
    with alt.data_transformers.enable("default", max_rows=None):
        return _styled(chart.to_dict(validate=False))


def output(spec: dict[str, Any]) -> dict[str, Any]:
    """Vega-Lite as the output of a cell."""
    return {VEGA_LITE: spec, "text/plain": "A chart"}


def draw_offline() -> None:
    """Let a cell end in any Altair chart. Its default renderer loads scripts from the web."""
    alt.renderers.register("sota_bench", lambda spec: output(_styled(spec)))
    if alt.renderers.active in ("default", "html"):
        alt.renderers.enable("sota_bench")
