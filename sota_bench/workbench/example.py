"""One flaw next to its fix, with the question and each system's answer, for a report's opening."""

import math
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from textwrap import dedent
from typing import NamedTuple

from jinja2 import Environment, PackageLoader

from sota_bench.core.capabilities import ListsFlaws
from sota_bench.core.rows import BenchEntry
from sota_bench.release.results import Release
from sota_bench.source.places import Place, places_of
from sota_bench.systems.strategy import PromptSystem
from sota_bench.workbench.explorer.rows import Rows
from sota_bench.workbench.frames import primary_slice
from sota_bench.workbench.listing import Excerpt, split_lines
from sota_bench.workbench.palette import ROW_OUTCOMES

_CANDIDATES, _CONTEXT, _MOST_LINES = 20, 3, 16
_TEMPLATES = Environment(loader=PackageLoader("sota_bench.workbench"), autoescape=True)


class _Passage(NamedTuple):
    """Some lines of a file, each with whether it is one of those that matter."""

    path: str
    lines: list[tuple[str, bool]]

    @property
    def size(self) -> int:
        return sum(len(line) for line, _ in self.lines)

    def shown(self) -> Iterator[tuple[str, bool]]:
        """Its first lines, without the indentation that they share."""
        texts = dedent("\n".join(line for line, _ in self.lines[:_MOST_LINES])).split("\n")
        return zip(texts, (matters for _, matters in self.lines), strict=False)


def _alone(flaw: Place, excerpt: Excerpt) -> _Passage:
    """The lines of a flaw that has no twin, and a few around them."""
    numbered = enumerate(split_lines(excerpt.text), excerpt.first_line)
    near = ((n, line) for n, line in numbered if flaw.first - _CONTEXT <= n <= flaw.last + _CONTEXT)
    return _Passage(flaw.path, [(line, flaw.first <= n <= flaw.last) for n, line in near])


def _hunks(path: str, before: Excerpt, after: Excerpt) -> Iterator[tuple[Place, list[_Passage]]]:
    """Each change of a file: where it lies in the flawed version, and its two sides."""
    old, new = split_lines(before.text), split_lines(after.text)
    for hunk in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        sides = (
            [(line, kind != "equal") for kind, start, end, _, _ in hunk for line in old[start:end]],
            [(line, kind != "equal") for kind, _, _, start, end in hunk for line in new[start:end]],
        )
        changed = [before.first_line + at for op in hunk if op[0] != "equal" for at in op[1:3]]
        yield Place(path, changed[0], changed[-1]), [_Passage(path, lines) for lines in sides]


def _passages(
    rows: Sequence[BenchEntry], trees: list[dict[str, Excerpt]], has_other_flaws: bool
) -> list[_Passage]:
    """One for each row, or none if there is no code to show.

    Twins are shown at a change within the flaw's locations. Failing that, any change will do,
    unless it could be the fix of another flaw.
    """
    flaw = [place for place in places_of(rows[0]) if place.path in trees[0]]
    if len(rows) == 1:
        return [_alone(place, trees[0][place.path]) for place in flaw[:1]]
    hunks = [
        hunk
        for path, excerpt in trees[0].items()
        if excerpt.has_changes
        for hunk in _hunks(path, excerpt, trees[1].get(path, Excerpt("")))
    ]
    for at, sides in hunks:
        if any(map(at.overlaps, flaw)):
            return sides
    return hunks[0][1] if hunks and not has_other_flaws else []


def _candidates(release: Release) -> list[list[str]]:
    """Flaws with their twins, on which the primary comparison went the way that it did overall."""
    result = primary_slice(release)
    comparison = result.comparisons[release.primary[1]]
    hits = result.selection.grader.metrics[result.primary_metric].hits
    naive, ours = (x.sums.by_run.sum_of(hits)[0] for x in (comparison.naive, comparison.method))
    lead = (ours - naive) * (1 if ours.sum() >= naive.sum() else -1)
    lines = result.selection.grader.lines
    flaws = lines.loc[lines["ground_truth"] == "vuln", "unit"].unique()
    units = flaws[lead[flaws] == lead[flaws].max(initial=-math.inf)][:_CANDIDATES]
    return [lines.loc[lines["unit"] == unit, "finding_id"].tolist() for unit in units]


def _answer(release: Release, shown: Rows, system: str, row: BenchEntry) -> tuple[str, str, str]:
    """The system's name, its outcome and its own words."""
    table = primary_slice(release).systems[system].table
    line = table[table["finding_id"] == row.finding_id].iloc[0]
    style = ROW_OUTCOMES.get(line["outcome"])
    outcome = f"{'✓' if line['correct'] else '✗'} {style.words if style else line['outcome']}"
    return system, outcome, " ".join(shown.replies[system].words(row).split())


def example_html(release: Release) -> str:
    """The shortest such example, from the first run. It is empty if the page may show no code."""
    result, method = primary_slice(release), release.primary[1]
    shown, systems = Rows(release, _candidates(release)), (result.naive_of(method), method)
    is_audit = isinstance(result.selection.task, ListsFlaws)
    found = [
        (x, unit) for unit in shown.units if (x := _passages(unit, shown.code(unit), is_audit))
    ]
    if not found:
        return ""
    passages, unit = min(found, key=lambda each: sum(side.size for side in each[0]))
    told = {"The question": " ".join(shown.question(unit[0]).split())}
    for system in result.selection.systems:
        if system.name in systems and isinstance(system, PromptSystem):
            told[f"{system.name} is also told"] = system.text(release.workspace)
    told["What decides it"] = unit[0].fp_killer
    answers = ([_answer(release, shown, system, row) for system in systems] for row in unit)
    sides = zip(unit, passages, answers, strict=True)
    page = _TEMPLATES.get_template("example.html.j2").render(told=told, sides=sides)
    return shown.pool.paths.hidden_in_data(page)
