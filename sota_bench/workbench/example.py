"""One flaw beside its fix, with the question and each system's answer, for a report's opening."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from html import escape
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

from sota_bench.core.capabilities import ListsFlaws
from sota_bench.core.rows import BenchEntry
from sota_bench.release.results import Release
from sota_bench.source.places import Place, places_of
from sota_bench.systems.strategy import PromptSystem
from sota_bench.workbench.explorer.contents import Rows
from sota_bench.workbench.listing import Excerpt, split_lines
from sota_bench.workbench.palette import ROW_OUTCOMES

_CANDIDATES, _CONTEXT, _MOST_LINES, _LONGEST_LINE, _LONGEST_TEXT = 20, 3, 16, 160, 200
_TITLES = ("With the flaw", "With the fix")
_STYLE = (Path(__file__).with_name("assets") / "example.css").read_text("utf-8")


class _Passage(NamedTuple):
    """Some lines of a file, each with whether it is one of those that matter."""

    path: str
    lines: list[tuple[str, bool]]

    @property
    def size(self) -> int:
        return sum(len(line) for line, _ in self.lines)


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


def _candidates(release: Release) -> list[list[BenchEntry]]:
    """Flaws with their twins, on which the primary comparison went the way that it did overall."""
    name, method = release.primary
    result = release.slices[name]
    comparison, grader = result.comparisons[method], result.selection.grader
    hits = grader.metrics[result.primary_metric].hits
    naive, ours = (
        each.sums.by_run.sum_of(hits)[0] for each in (comparison.naive, comparison.method)
    )
    lead = (ours - naive) * (1 if ours.sum() >= naive.sum() else -1)
    lines = grader.lines
    flaws = lines.loc[lines["ground_truth"] == "vuln", "unit"].unique()
    units = flaws[(-lead[flaws]).argsort(kind="stable")]
    units = units[lead[units] == lead[units[:1]]][:_CANDIDATES]
    return [list(map(grader.row, lines["finding_id"][lines["unit"] == unit])) for unit in units]


def _brief(text: str, most: int = _LONGEST_TEXT) -> str:
    return escape(text if len(text) <= most else text[:most] + "…")


def _code(passage: _Passage) -> str:
    shown = passage.lines[:_MOST_LINES]
    texts = dedent("\n".join(line for line, _ in shown)).split("\n")
    tags = ("mark" if matters else "span" for _, matters in shown)
    lines = (f"<{t}>{_brief(x, _LONGEST_LINE)}</{t}>" for t, x in zip(tags, texts, strict=False))
    return f"<pre>{''.join(lines)}</pre>"


def _answer(release: Release, shown: Rows, system: str, row: BenchEntry) -> str:
    table = release.slices[release.primary[0]].systems[system].table
    line = table[table["finding_id"] == row.finding_id].iloc[0]
    style = ROW_OUTCOMES.get(line["outcome"])
    words = f"{'✓' if line['correct'] else '✗'} {style.words if style else line['outcome']}"
    reply = " ".join(shown.reply(system, row).split())
    quoted = f"<br><small>“{_brief(reply)}”</small>" if reply else ""
    return f"<p>{escape(system)}: <strong>{escape(words)}</strong>{quoted}</p>"


def example_html(release: Release) -> str:
    """The shortest such example, from the first run. It is empty if the page may show no code."""
    name, method = release.primary
    shown = Rows(release, name, units := list(map(tuple, _candidates(release))))
    is_audit = isinstance(release.slices[name].selection.task, ListsFlaws)
    found = [(x, unit) for unit in units if (x := _passages(unit, shown.code(unit), is_audit))]
    if not found:
        return ""
    passages, unit = min(found, key=lambda each: sum(side.size for side in each[0]))
    systems = release.slices[name].naive_of(method), method
    sides = (
        f"<div><h4>{_TITLES[row.ground_truth == 'secure']} <small>{escape(passage.path)}</small>"
        f"</h4>{_code(passage)}{''.join(_answer(release, shown, k, row) for k in systems)}</div>"
        for row, passage in zip(unit, passages, strict=True)
    )
    question = " ".join(shown.question(unit[0]).split())
    told = {"The question": question}
    for system in release.slices[name].selection.systems:
        if system.name in systems and isinstance(system, PromptSystem):
            told[f"{system.name} is also told"] = system.text(release.workspace)
    told["What decides it"] = unit[0].fp_killer
    lines = (f"<p><strong>{escape(k)}:</strong> {_brief(v, 600)}</p>" for k, v in told.items() if v)
    body = shown.paths.hidden_in_data(f'{"".join(lines)}<div class="sides">{"".join(sides)}</div>')
    return f'<style>{_STYLE}</style><div class="sb-example">{body}</div>'
