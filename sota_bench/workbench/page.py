"""Converts the executed notebooks into one HTML page that needs no network, with nbconvert."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import vl_convert
from jinja2 import FileSystemLoader, Template
from nbconvert.exporters import TemplateExporter
from nbconvert.filters.markdown_mistune import InvalidNotebook, IPythonRenderer, MarkdownWithMath
from nbformat.v4 import new_notebook
from platformdirs import user_cache_path

from sota_bench.release.results import Release
from sota_bench.storage.files import write_atomically
from sota_bench.workbench.layout import Executed, sections_of

#: The kinds of output that the page shows. Of an output that has several, the first is taken.
_OUTPUT_TYPES = [
    *("application/vnd.vegalite.v5+json", "application/vnd.vegalite.v6+json"),
    *("text/html", "text/markdown", "image/svg+xml", "image/png", "image/jpeg", "text/plain"),
]


@cache
def _vega_bundle() -> str:
    cached = user_cache_path("sota_bench") / f"vega-{version('vl-convert-python')}.js"
    if cached.is_file():
        return cached.read_text(encoding="utf-8")
    bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(OSError):  # a home that is read-only costs two seconds, not the report
        write_atomically(cached, bundle)
    return bundle


def _markdown(text: str, attachments: dict[str, Any] | None = None) -> str:
    """Markdown as Jupyter renders it, with a cell's pasted images and no links on headings."""
    renderer = IPythonRenderer(escape=False, exclude_anchor_links=True, attachments=attachments)
    try:
        return MarkdownWithMath(renderer).render(text)
    except InvalidNotebook as error:
        raise ValueError(f"the notebook cell that starts {text[:40]!r} has a {error}") from None


@cache
def _exporter() -> TemplateExporter:
    exporter = TemplateExporter(
        template_name="base",
        template_file="report.html.j2",
        extra_loaders=[FileSystemLoader(Path(__file__).with_name("templates"))],
        extra_template_basedirs=[],  # by default, a folder `base` in the workspace would be read
        default_preprocessors=[],
        exclude_input=True,
        filters={
            "markdown": _markdown,
            "filter_data_type": lambda data: [each for each in _OUTPUT_TYPES if each in data][:1],
        },
    )
    # nbconvert escapes nothing by itself. With this, only what a template marks `safe` is markup.
    exporter.environment.autoescape = True
    exporter.environment.trim_blocks = True
    exporter.environment.globals["vega_bundle"] = _vega_bundle
    return exporter


def template(name: str) -> Template:
    """One of our templates, for a page that is not made of notebooks."""
    found: Template = _exporter().environment.get_template(name)
    return found


def write_report(release: Release, notebooks: Iterable[Executed], file: Path) -> None:
    """Write the notebooks' text and outputs, without their code, as one page."""
    settings = release.settings
    resources = {
        "label": settings.label,
        "date": settings.date,
        "models": [each.model for each in settings.by_label.values()],
        "primary": release.primary[0],
        "sections": sections_of(notebooks),
    }
    page, _ = _exporter().from_notebook_node(new_notebook(), resources)
    write_atomically(file, page)
