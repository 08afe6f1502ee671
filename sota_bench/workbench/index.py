"""The index of a workspace's reports, with the delta over time."""

import json
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sota_bench.release.results import Release
from sota_bench.release.trend import trend
from sota_bench.storage.files import write_atomically
from sota_bench.storage.pins import DeltaResult, last_revisions, order
from sota_bench.workbench import frames, over_releases, palette
from sota_bench.workbench.page import template
from sota_bench.workbench.vega import specification

_SHOWN = ("date", "label", "headline", "verdict")
_NOTICE = '<p class="replaced">A <a href="../index.html">later report</a> has replaced this.</p>'


def _entries(reports: Path) -> Iterator[dict[str, Any]]:
    for file in reports.glob("[!.]*/summary.json"):
        try:
            summary = json.loads(file.read_bytes())
            entry: dict[str, Any] = {key: str(summary[key]) for key in _SHOWN}
            opening, _, detail = entry["headline"].partition(". ")
            named = {key: set(summary[key]) for key in ("pins", "slices")}
        except (ValueError, LookupError, TypeError):
            warnings.warn(f"{file} is no release's summary; the index leaves it out", stacklevel=2)
            continue
        page = file.with_name("report.html")
        link = f"{quote(file.parent.name)}/{page.name}"
        yield entry | named | {"opening": opening, "detail": detail, "page": page, "link": link}


def _place(entry: dict[str, Any], history: Mapping[str, DeltaResult]) -> tuple[str, int, str]:
    """A report's position in the history, which is that of its pins."""
    pins = (history[name] for name in entry["pins"] if name in history)
    return max(map(order, pins), default=(entry["date"], 0, ""))


def _mark_replaced(page: Path) -> None:
    if page.is_file() and _NOTICE not in (text := page.read_text(encoding="utf-8")):
        write_atomically(page, text.replace("<main>\n<header>", f"<main>{_NOTICE}\n<header>", 1))


def _over_releases(release: Release, slices: set[str]) -> dict[str, Any]:
    """What the page shows of the history of the slices that have reports."""
    lines = over_releases.series(frames.history(release), release)
    if (lines := lines[lines["slice"].isin(slices)]).empty:
        return {}
    return {
        "trend": trend(release),
        "chart": specification(over_releases.chart(lines, release)),
        "caption": over_releases.caption(lines),
    }


def write_index(reports: Path, release: Release | None = None) -> None:
    """List the reports, newest first. With `release`, draw its history and mark replaced ones."""
    pins = release.history if release else {}
    entries = sorted(_entries(reports), key=lambda each: _place(each, pins), reverse=True)
    revised = pins.keys() - last_revisions(pins).keys()
    for entry in entries:
        entry["is_replaced"] = bool(entry["pins"]) and entry["pins"] <= revised
        if entry["is_replaced"]:
            _mark_replaced(entry["page"])
    slices = {name for entry in entries for name in entry["slices"]}
    history = _over_releases(release, slices) if release else {}
    page = template("releases.html.j2").render(entries=entries, colours=palette.VERDICTS, **history)
    write_atomically(reports / "index.html", page)
