"""The row explorer: a slice's rows and each system's answers, as HTML that needs no kernel."""

from functools import cache
from pathlib import Path

from IPython.display import display

from sota_bench.release.results import Release
from sota_bench.text.display import NO_MATH
from sota_bench.workbench.explorer import contents
from sota_bench.workbench.listing import VIEWER_SCRIPT, VIEWER_STYLE

_ASSETS = Path(__file__).with_name("assets")
#: They share one scope. The last one starts the explorer.
_SCRIPTS = ("controls", "query", "bars", "filters", "list", "code", "answers", "row", "explorer")
_WITHOUT_SCRIPTS = "To open the rows, run this cell again or allow this page's scripts."


@cache
def _style_and_script() -> str:
    style = (_ASSETS / "explorer.css").read_text(encoding="utf-8")
    script = "\n".join((_ASSETS / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS)
    return (
        f"<template><style>{VIEWER_STYLE}{style}</style></template>"
        f'<script>(() => {{"use strict";\n{VIEWER_SCRIPT}\n{script}}})();</script>'
    )


def rows_html(release: Release, slice_name: str | None = None) -> str:
    """What `show_rows` displays, as HTML for a page of your own, to be saved as UTF-8.

    Args:
        release: A measured release.
        slice_name: One of its slices. By default the primary one.

    Returns:
        One element, which needs no network.

    Example:
        >>> from sota_bench import open_release
        >>> rows_html(open_release(), "decode_v1").startswith('<div class="sb-rows')
        True
    """
    [name] = release.only(slice_name).slices
    return (
        f'<div class="sb-rows {NO_MATH}" data-lm-suppress-shortcuts="true">{_WITHOUT_SCRIPTS}'
        f'<script type="application/json">{contents.contents(release, name)}</script>'
        f"{_style_and_script()}</div>"
    )


def show_rows(release: Release, slice_name: str | None = None) -> None:
    """Display a slice's rows, to filter them and to open one with each system's answer.

    docs/report.md says which rows a large slice shows, and what is left out.

    Args:
        release: A measured release.
        slice_name: One of its slices. By default the primary one.

    Example:
        >>> from sota_bench import open_release
        >>> show_rows(open_release(), "decode_v1")  # doctest: +ELLIPSIS
        {'text/html': '<div class="sb-rows...
    """
    plain = "The rows, to filter and open in a notebook or a report."
    display({"text/html": rows_html(release, slice_name), "text/plain": plain}, raw=True)
