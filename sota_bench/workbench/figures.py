"""Figures for a paper. A system has one colour in all of them, and deltas are in points."""

import math
import textwrap
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import PercentFormatter

from sota_bench.measure.comparison import Comparison
from sota_bench.release.lineups import SEPARATOR
from sota_bench.release.results import Release
from sota_bench.tasks.repair.task import REPAIR_METRICS
from sota_bench.text.titles import THESE, metric_title
from sota_bench.workbench import frames, metrics_by, palette

#: Fills a figure, and says how many inches high it should be.
Drawing = Callable[[Figure, pd.DataFrame], float]

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titley": 1.0,  # or each drawing measures all ticks again, to place the title
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.unicode_minus": False,  # outside Latin-1, a PDF embeds the font again, which is slow
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,
}
_LABEL_WIDTH = 48
_TWIN_METRICS = [
    f"pair_{name}" for name in ("correct", "both_flagged", "both_cleared", "reversed", "unanswered")
]
_GUIDE: dict[str, Any] = {"color": palette.GREY, "linewidth": 0.8, "linestyle": "--"}
#: Colour names the system, so shape tells the verdict, also in black and white.
_MARKERS: dict[str, dict[str, Any]] = {
    "better": {"marker": ">"},
    "worse": {"marker": "<"},
    "no detectable difference": {"marker": "o", "markerfacecolor": "white"},
    "UNDERPOWERED": {"marker": "x"},
    "no verdict": {"marker": "."},
}


def _labels(frame: pd.DataFrame, *columns: str) -> list[str]:
    """Rows named in full by the columns that tell them apart, and always by the last."""
    telling = [name for name in columns[:-1] if frame[name].nunique() > 1]
    return [
        textwrap.fill(" · ".join(row), _LABEL_WIDTH)
        for row in frame[[*telling, columns[-1]]].values
    ]


def _inches(labels: list[str]) -> float:
    return len(labels) * (0.08 + 0.13 * max(label.count("\n") + 1 for label in labels))


def _forest(axes: Axes, frame: pd.DataFrame) -> None:
    points = frame[["delta", "low", "high"]].astype(float).reset_index(drop=True) * 100
    axes.axvline(0, **_GUIDE)
    axes.hlines(points.index, points["low"], points["high"], colors=frame["colour"].tolist())
    for line, (colour, verdict) in enumerate(frame[["colour", "verdict"]].to_numpy()):
        axes.plot(points["delta"][line], line, ls="", ms=5, color=colour, **_MARKERS[verdict])
    axes.set_yticks(points.index, frame["label"])
    axes.set_ylim(len(frame) - 0.5, -0.5)


def _forests(what: str, figure: Figure, frame: pd.DataFrame) -> float:
    """An axis for each `panel` of the frame, and a line for each `label`."""
    frame = frame.assign(verdict=frame["verdict"].fillna("no verdict"))
    frame["label"] += frame["scope"].map({"these": f"\n({THESE})", "general": ""})
    parts = {str(title): part for title, part in frame.groupby("panel", sort=False)}
    heights = [_inches(part["label"].tolist()) for part in parts.values()]
    panels = figure.subplots(len(parts), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (title, part) in zip(panels, parts.items(), strict=True):
        _forest(axes, part)
        axes.set_title(title, loc="left", size=9)  # bold would be a second font, slow to embed
    panels[-1].set_xlabel(f"{what}, in percentage points,\nwith 95% interval")
    shown = [name for name in _MARKERS if name in set(frame["verdict"])]
    keys = [Line2D([], [], ls="", ms=5, color="black", **_MARKERS[name]) for name in shown]
    figure.legend(keys, shown, loc="upper center", ncols=len(shown))
    return 0.6 + 0.45 * len(parts) + sum(heights)


def _deltas(figure: Figure, frame: pd.DataFrame) -> float:
    labels = _labels(frame, "slice", "method", "metric")
    return _forests("Method minus naive", figure, frame.assign(panel="", label=labels))


def _standing(history: pd.DataFrame, is_fixed: bool) -> pd.DataFrame:
    is_revised = history["marks"].str.contains("revised since")
    latest = history[~is_revised & (history["fixed_reference"].notna() == is_fixed)]
    return latest.sort_values(["slice", "method"], kind="stable", ignore_index=True)


def _history(figure: Figure, frame: pd.DataFrame) -> float:
    frame = frame.assign(panel=frame["metric"], label=_labels(frame, "slice", "method", "release"))
    return _forests("Method minus naive", figure, frame)


def _against_references(figure: Figure, frame: pd.DataFrame) -> float:
    frame = frame.assign(release=frame["release"] + " against " + frame["fixed_reference"])
    frame = frame.assign(panel=frame["metric"], label=_labels(frame, "slice", "method", "release"))
    return _forests("Minus a fixed reference", figure, frame)


def _stacked(colours: Mapping[str, str], title: str, figure: Figure, frame: pd.DataFrame) -> float:
    axes, frame = figure.subplots(), frame.assign(label=_labels(frame, "slice", "system"))
    frame["left"] = frame.groupby("label")["share"].cumsum() - frame["share"]
    for outcome, part in frame.groupby("outcome", sort=False):
        colour = colours[str(outcome)]
        axes.barh(part["label"], part["share"], left=part["left"], color=colour, label=outcome)
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel=title, xlim=(0, 1))
    figure.legend(loc="upper center", ncols=3)
    return 1.1 + 1.2 * _inches(frame["label"].unique().tolist())


def _severities(figure: Figure, frame: pd.DataFrame) -> float:
    """A panel for each system, since on a shared one equal scores hide each other."""
    labels = [textwrap.fill(name, 28) for name in frame["system"]]
    if frame["slice"].nunique() > 1:
        labels = [
            f"{a}\n{textwrap.fill(b, 28)}" for a, b in zip(labels, frame["slice"], strict=True)
        ]
    parts = frame.assign(label=labels).groupby("label", sort=False)
    columns = 2 if len(parts) == 4 else min(len(parts), 3)
    rows = math.ceil(len(parts) / columns)
    for number, (label, part) in enumerate(parts, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.plot([0, 10], [0, 10], **_GUIDE)
        size = 10 + 110 * part["answers"] / frame["answers"].max()
        axes.scatter(part["true"], part["predicted"], size, color=part["colour"], alpha=0.7, lw=0)
        axes.set(title=label, xticks=[0, 5, 10], yticks=[0, 5, 10], aspect=1)
    figure.supxlabel("True CVSS score. Larger dots hold more true positives.", size=8)
    figure.supylabel("Predicted score", size=8)
    return 0.3 + rows * (2 + _inches(labels) / len(labels))


def _save(draw: Drawing, frame: pd.DataFrame, *files: Path) -> None:
    with matplotlib.rc_context(_STYLE):
        figure = Figure((6.5, 3), dpi=200)
        figure.set_figheight(min(draw(figure, frame), 60))
        # From Matplotlib 3.11, a ligature too would embed the font again.
        for text in figure.findobj(Text) if hasattr(Text, "set_fontfeatures") else ():
            text.set(fontfeatures=["-liga"])
        legend = sum(each.get_window_extent().height for each in figure.legends)
        # Once for all files. A figure that has a layout engine is drawn twice for each.
        TightLayoutEngine(pad=0.7, rect=(0, 0, 1, 1 - legend / figure.bbox.height)).execute(figure)
        for file in files:
            file.parent.mkdir(parents=True, exist_ok=True)
            figure.savefig(file, dpi=200)


def write_forest(comparison: Comparison, file: Path) -> None:
    if file.suffix.lower() not in (".pdf", ".png", ".svg"):
        raise ValueError(f"a figure is a .pdf, .png or .svg file, not {file}")
    if not comparison.tested:
        raise ValueError("no metric is defined for both systems, so there is nothing to draw")
    frame = pd.DataFrame(each.to_dict() for each in comparison.tested)
    frame = frame.assign(
        panel="", label=frame["metric"].map(metric_title), colour=palette.SYSTEMS[1]
    )
    _save(partial(_forests, "Method minus naive"), frame, file)


def _shares(answers: pd.DataFrame, metrics: Iterable[str]) -> pd.DataFrame:
    """A line for each system and outcome, where the outcomes are defined."""
    shares = metrics_by(answers, ["slice", "system"], metrics).rename(columns=metric_title)
    return shares.reset_index().melt(["slice", "system"], None, "outcome", "share").dropna()


def _severity_counts(answers: pd.DataFrame) -> pd.DataFrame:
    """How many true positives had each true and predicted score."""
    columns = {"true_severity": "true", "predicted_severity": "predicted"}
    is_found = (answers["ground_truth"] == "vuln") & (answers["predicted_label"] == "vuln")
    found = answers.loc[is_found, ["slice", "system", *columns]].rename(columns=columns)
    return found.groupby(list(found.columns), sort=False).size().reset_index(name="answers")


def drawings(release: Release) -> dict[str, tuple[Drawing, pd.DataFrame]]:
    """By name, the figures for which the release has data."""
    deltas, history = frames.deltas(release), frames.history(release)
    answers = release.answers().query("headline")
    own = [system.name for system in release.settings.systems]
    # A pin names its model and its method apart, which a release of several models joins.
    joined = history["release"] + SEPARATOR + history["method"]
    history["system"] = joined.where(joined.isin(own), history["method"])
    colours = palette.of_systems([*own, *history["system"]])
    found: dict[str, tuple[Drawing, pd.DataFrame]] = {
        "deltas": (_deltas, deltas.assign(system=deltas["method"])),
        "twin_outcomes": (
            partial(_stacked, palette.OUTCOMES, "Share of twin pairs"),
            _shares(answers, _TWIN_METRICS),
        ),
        "repairs": (
            partial(_stacked, palette.REPAIRS, "Share of cases"),
            _shares(answers, REPAIR_METRICS),
        ),
        "severities": (_severities, _severity_counts(answers)),
        "history": (_history, _standing(history, is_fixed=False)),
        "against_references": (_against_references, _standing(history, is_fixed=True)),
    }
    return {
        name: (draw, frame.assign(colour=frame["system"].map(colours)))
        for name, (draw, frame) in found.items()
        if not frame.empty
    }


def write_figures(release: Release, folder: Path) -> None:
    for name, (draw, frame) in drawings(release).items():
        _save(draw, frame, folder / f"{name}.png", folder / f"{name}.pdf")
