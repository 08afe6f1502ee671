"""Arranges the cells of executed notebooks into the sections of the report."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from nbformat import NotebookNode

_HEADING = re.compile(r"(#+) +(.*)\n?")
_PARAMETERS = {"parameters", "injected-parameters"}


class Executed(NamedTuple):
    """The cells of a notebook that has run. `slice` is set if it runs once for each slice.

    One that `opens` the report is its first section, whatever its number and its slice.
    """

    cells: list[NotebookNode]
    slice: str | None = None
    opens: bool = False


def tags_of(part: NotebookNode) -> frozenset[str]:
    """The tags of a cell or of an output."""
    return frozenset(part.get("metadata", {}).get("tags", ()))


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
        if any(cell.outputs for cell in code):
            return False
        if self.subsections:
            return all(each.is_empty for each in self.subsections)
        if any(_PARAMETERS.isdisjoint(tags_of(cell)) for cell in code):
            return True
        return not any(cell.source.strip() for cell in self.cells if cell.cell_type == "markdown")


def _split_at_headings(cells: Iterable[NotebookNode]) -> Iterator[Section]:
    """A section starts at each cell that opens with a heading, and at each end of an appendix."""
    section = Section()
    for cell in cells:
        if "skip" in (tags := tags_of(cell)) or cell.cell_type == "raw":
            continue
        shown = (each for each in cell.get("outputs", ()) if "skip" not in tags_of(each))
        cell = NotebookNode(cell, outputs=[each for each in shown if each.get("name") != "stderr"])
        if cell.cell_type == "markdown" and (heading := _HEADING.match(cell.source)):
            yield section
            section = Section(heading[2], len(heading[1]), tags)
            cell.source = cell.source[heading.end() :]
        elif "appendix" in tags ^ section.tags:
            yield section
            section = Section(tags=tags)
        section.cells.append(cell)
    yield section


def sections_of(notebooks: Iterable[Executed]) -> list[Section]:
    """The sections in the notebooks' order, with one for each slice, and the appendix last."""
    sections, by_slice = list[Section](), dict[str, Section]()
    for cells, name, opens in notebooks:
        if opens:
            sections.insert(0, Section(subsections=list(_split_at_headings(cells))))
            continue
        if name is not None and name not in by_slice:
            sections.append(by_slice.setdefault(name, Section(slice=name)))
        parent = None if name is None else by_slice[name]
        for each in _split_at_headings(cells):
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
