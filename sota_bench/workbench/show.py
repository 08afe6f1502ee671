"""Putting frames, charts and the verdict into a notebook's output."""

from collections.abc import Callable, Iterable, Sequence
from html import escape

import pandas as pd
from IPython.display import display

from sota_bench.release import Release, sentences
from sota_bench.release.failures import leading_failures
from sota_bench.text.display import NO_MATH, html_table
from sota_bench.workbench import overview, palette
from sota_bench.workbench.charts import Chart
from sota_bench.workbench.example import example_html
from sota_bench.workbench.vega import chart_output, draw_offline

_MOST_ROWS, _MOST_LOSSES = 300, 5

draw_offline()


def _html(markup: str, *tags: str) -> None:
    output = {"text/html": f'<div class="{NO_MATH}">{markup}</div>'}
    display(output, raw=True, metadata={"tags": list(tags)})


def _folded(title: str, markup: str) -> str:
    return f"<details><summary>{escape(title)}</summary>{markup}</details>" if markup else ""


def _list(lines: Iterable[str]) -> str:
    items = "".join(f"<li>{escape(line)}</li>" for line in lines)
    return f'<ul class="notes">{items}</ul>' if items else ""


def _paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts)


def _box(release: Release, kind: str, markup: str) -> str:
    name, method = release.primary
    colour = palette.VERDICTS[release.slices[name].comparisons[method].verdict]
    style = f"border-left: 5px solid {colour}; padding: 0.5em 1em"
    return f'<div class="{kind}" style="{style}">{markup}</div>'


def _failures(release: Release) -> str:
    style = f"border-left: 5px solid {palette.VERDICTS['worse']}; padding: 0.5em 1em"
    lines = _paragraphs(leading_failures(release))
    return f'<div class="failures" role="alert" style="{style}">{lines}</div>' if lines else ""


def _verdict(release: Release) -> str:
    opening, *detail = map(escape, sentences.verdict_of(release, *release.primary))
    return _box(release, "verdict", f"<strong>{opening}</strong> {' '.join(detail)}")


def show_lead(release: Release) -> None:
    """Show the primary result in one sentence, below a warning if many answers failed.

    With many systems, their ranking comes first. With earlier releases, the trend follows.
    """
    first, *others = filter(None, overview.opening(release))
    verdict, stop, detail = first.partition(". ")
    about = filter(None, [release.settings.description])
    _html(
        _failures(release)
        + _paragraphs(about)
        + _box(release, "lead", f"<strong>{escape(verdict + stop)}</strong>{escape(detail)}")
        + _paragraphs(others)
    )


def show_example(release: Release) -> None:
    """Show one flaw beside its fix, with the question and what the two primary systems said."""
    if markup := example_html(release):
        _html(markup)


def show_notes(lines: Iterable[str], *, folded: str | None = None) -> None:
    """Show sentences as a list. If `folded` is given, the list is collapsed under that title."""
    if listed := _list(lines):
        _html(_folded(folded, listed) if folded else listed)


def show_slice(release: Release) -> None:
    """Show the primary slice's description, its primary verdict and the caveats."""
    result = release.slices[release.primary[0]]
    about = getattr(result.selection.slice.registration, "description", "")
    if (more := len(losses := sentences.other_losses(release)) - _MOST_LOSSES) > 0:
        losses[_MOST_LOSSES:] = [f"The other results hold {more} more of these losses."]
    names = tuple(f"{name}: " for name in result.systems)  # which keep their own spelling
    caveats = sentences.slice_caveats(result)
    notes = (each if each.startswith(names) else each[0].upper() + each[1:] for each in caveats)
    _html(
        f"<p>{escape(about)}</p>" * bool(about)
        + _verdict(release)
        + _list([*losses, *notes])
        + _folded("The other results in words", _list(sentences.secondary(release)))
    )


def show(
    frame: pd.DataFrame,
    chart: Chart | Callable[[pd.DataFrame], Chart] | None = None,
    *,
    empty: str = "No data.",
    folded: str | None = None,
    hidden: Sequence[str] = (),
) -> None:
    """A frame's chart and table.

    Args:
        frame: The data. Beside a `metric` column, scores and gains are shown in percent and points.
        chart: An Altair chart, or a function that draws the frame.
        empty: What a notebook says if the frame is empty. The report leaves that out.
        folded: The title under which the table is closed. With a chart it always is.
        hidden: The columns that the table leaves out.
    """
    if frame.empty:
        _html(f"<p><em>{escape(empty)}</em></p>", "skip")
        return
    if chart is not None:
        display(chart_output(chart(frame) if callable(chart) else chart), raw=True)
        folded = folded or "The numbers"
    table = html_table(frame.head(_MOST_ROWS).drop(columns=list(hidden)))
    if len(frame) > _MOST_ROWS:
        table += f"<p>The first {_MOST_ROWS} of {len(frame):,} rows.</p>"
    _html(_folded(folded, table) if folded else table)
