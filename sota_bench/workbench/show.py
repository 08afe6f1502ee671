"""Putting frames, charts and the verdict into a notebook's output."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from html import escape

import pandas as pd
from IPython.display import display

from sota_bench.release import Release, sentences
from sota_bench.release.failures import leading_failures
from sota_bench.release.trend import trend
from sota_bench.text.display import NO_MATH, html_table
from sota_bench.workbench import palette
from sota_bench.workbench.charts import Chart
from sota_bench.workbench.example import example_html
from sota_bench.workbench.frames import primary_slice
from sota_bench.workbench.vega import draw_offline, output, specification

_MOST_ROWS, _MOST_LOSSES = 300, 5

draw_offline()


def _html(markup: str, *tags: str) -> None:
    data = {"text/html": f'<div class="{NO_MATH}">{markup}</div>'}
    display(data, raw=True, metadata={"tags": list(tags)})


def _folded(title: str, markup: str) -> str:
    return f"<details><summary>{escape(title)}</summary>{markup}</details>" if markup else ""


def _with_code(text: str) -> str:
    """A message as HTML, with the names that it has in backticks set as code."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def _list(lines: Iterable[str]) -> str:
    items = "".join(f"<li>{_with_code(line)}</li>" for line in lines)
    return f'<ul class="notes">{items}</ul>' if items else ""


def _paragraphs(*texts: str | None) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts if text)


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def _border(verdict: str) -> str:
    return f'style="border-left: 5px solid {palette.VERDICTS[verdict]}; padding: 0.5em 1em"'


def _verdict(release: Release, kind: str, text: str) -> str:
    """A box in the colour of the primary verdict, with its first sentence in bold."""
    verdict = primary_slice(release).comparisons[release.primary[1]].verdict
    first, stop, rest = escape(text).partition(". ")
    return f'<div class="{kind}" {_border(verdict)}><strong>{first}{stop}</strong>{rest}</div>'


def show_lead(release: Release) -> None:
    """Show the primary result in one sentence, below a warning if many answers failed.

    With many systems, their ranking comes first. With earlier releases, the trend follows.
    """
    if failures := "".join(f"<p>{_with_code(each)}</p>" for each in leading_failures(release)):
        failures = f'<div class="failures" role="alert" {_border("worse")}>{failures}</div>'
    ranking = [sentences.ranking(release)] if primary_slice(release).has_many_systems else []
    first, *others = *ranking, sentences.lead(release)
    above = failures + _paragraphs(release.settings.description)
    _html(above + _verdict(release, "lead", first) + _paragraphs(*others, trend(release)))


def show_example(release: Release) -> None:
    """Show one flaw next to its fix, with the question and what the two primary systems said."""
    if markup := example_html(release):
        _html(markup)


def show_notes(lines: Iterable[str], *, folded: str | None = None) -> None:
    """Show sentences as a list. If `folded` is given, the list is collapsed under that title."""
    if listed := _list(lines):
        _html(_folded(folded, listed) if folded else listed)


def show_slice(release: Release) -> None:
    """Show the primary slice's description, its primary verdict and the caveats."""
    result = primary_slice(release)
    about = getattr(result.selection.slice.registration, "description", "")
    if (more := len(losses := sentences.other_losses(release)) - _MOST_LOSSES) > 0:
        losses[_MOST_LOSSES:] = [f"The other results hold {more} more of these losses."]
    notes, by_system = [], defaultdict(list)
    for caveat in sentences.slice_caveats(result):
        if system := next((k for k in result.systems if caveat.startswith(f"{k}: ")), None):
            by_system[system].append(_capitalised(caveat.removeprefix(f"{system}: ")))
        else:
            notes.append(_capitalised(caveat))
    _html(
        _paragraphs(about)
        + _verdict(release, "verdict", sentences.headline(release))
        + _list([*losses, *notes])
        + "".join(_paragraphs(f"On the answers of {k}:") + _list(v) for k, v in by_system.items())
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
        frame: The data. With a `metric` column, scores and gains are shown in percent and points.
        chart: An Altair chart, or a function that draws the frame.
        empty: What a notebook says if the frame is empty. The report leaves that out.
        folded: The title under which the table is closed. With a chart it always is.
        hidden: The columns that the table leaves out.
    """
    if frame.empty:
        _html(f"<p><em>{escape(empty)}</em></p>", "skip")
        return
    if chart is not None:
        display(output(specification(chart(frame) if callable(chart) else chart)), raw=True)
        folded = folded or "The numbers"
    table = html_table(frame.head(_MOST_ROWS).drop(columns=list(hidden)))
    if len(frame) > _MOST_ROWS:
        table += f"<p>The first {_MOST_ROWS} of {len(frame):,} rows.</p>"
    _html(_folded(folded, table) if folded else table)
