"""Arranges the cells of executed notebooks into the sections of the report."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from nbformat import NotebookNode, from_dict

_HEADING = re.compile(r"(#+) +(.*)\n?")
_PARAMETERS = {"parameters", "injected-parameters"}
_KNOWN_TAGS = {"skip", "folded", "appendix", *_PARAMETERS}


class Executed(NamedTuple):
    """A notebook that has run. `slice` is set if the notebook runs once for each slice.

    One that `opens` the report is its first section, whatever its number and its slice.
    """

    notebook: NotebookNode
    slice: str | None = None
    opens: bool = False


@dataclass
class Section:
    """A heading, the cells under it, and then its subsections. `title` is Markdown."""

    title: str = ""
    depth: int = 0
    tags: frozenset[str] = frozenset()
    slice: str | None = None
    cells: list[NotebookNode] = field(default_factory=list)
    subsections: "list[Section]" = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        """Whether it has nothing to show. Text that introduces code with no output is nothing."""
        code = [cell for cell in self.cells if cell.cell_type == "code"]
        if any(output.get("name") != "stderr" for cell in code for output in cell.outputs):
            return False
        if self.subsections:
            return all(each.is_empty for each in self.subsections)
        if any(_PARAMETERS.isdisjoint(cell.metadata.tags) for cell in code):
            return True
        return not any(cell.source.strip() for cell in self.cells if cell.cell_type == "markdown")


def join_notebooks(executed: Iterable[Executed]) -> NotebookNode:
    """One notebook with the cells of all. A cell's metadata says where it came from."""
    cells: list[dict[str, Any]] = []
    for number, (notebook, name, opens) in enumerate(sorted(executed, key=lambda e: not e.opens)):
        for cell in notebook.cells:
            tags = sorted(_KNOWN_TAGS.intersection(cell.metadata.get("tags", ())))
            metadata = {"tags": tags, "notebook": number, "slice": name, "opens": opens}
            cells.append({**cell, "id": f"cell-{len(cells)}", "metadata": metadata})
    joined = {"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": cells}
    return from_dict(joined)  # type: ignore[no-any-return]


def _split_at_headings(cells: Iterable[NotebookNode]) -> Iterator[Section]:
    """A section starts at each cell that opens with a heading, and at each end of an appendix."""
    section = Section()
    for cell in cells:
        tags = frozenset(cell.metadata.tags)
        if cell.cell_type == "markdown" and (heading := _HEADING.match(cell.source)):
            yield section
            section = Section(heading[2], len(heading[1]), tags)
            cell.source = cell.source[heading.end() :]
        elif "appendix" in tags ^ section.tags:
            yield section
            section = Section(tags=tags)
        section.cells.append(cell)
    yield section


def sections_of(joined: NotebookNode) -> list[Section]:
    """The sections in the notebooks' order, with one for each slice, and the appendix last."""
    sections, by_slice = list[Section](), dict[str, Section]()
    cells = (cell for cell in joined.cells if cell.cell_type != "raw")
    origin = attrgetter("metadata.notebook", "metadata.slice", "metadata.opens")
    for (_, name, opens), own in groupby(cells, origin):
        if opens:
            sections.append(Section(subsections=list(_split_at_headings(own))))
            continue
        if name is not None and name not in by_slice:
            sections.append(by_slice.setdefault(name, Section(slice=name)))
        parent = by_slice.get(name)
        for each in _split_at_headings(own):
            if parent and (name is not None or each.depth > 2):
                parent.subsections.append(each)
            else:
                sections.append(parent := each)
    shown = [each for each in sections if not each.is_empty]
    for each in shown:
        each.subsections = [part for part in each.subsections if not part.is_empty]
    for each in list(by_slice.values())[1:]:  # beyond the primary slice, one picture is enough
        for part in [part for part in each.subsections if part.title][1:]:
            part.tags |= {"folded"}
    return sorted(shown, key=lambda each: "appendix" in each.tags)
