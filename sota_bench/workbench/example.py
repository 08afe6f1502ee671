"""One flaw beside its fix, with the question and each system's answer, for a report's opening."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from html import escape
from typing import NamedTuple

from sota_bench.core.rows import BenchEntry
from sota_bench.release.results import Release
from sota_bench.source.places import places_of
from sota_bench.workbench.explorer.contents import Rows
from sota_bench.workbench.listing import Excerpt, split_lines
from sota_bench.workbench.palette import ROW_OUTCOMES

_CANDIDATES, _CONTEXT, _MOST_LINES, _LONGEST_LINE, _LONGEST_TEXT = 20, 4, 16, 160, 200
_TITLES = ("With the flaw", "With the fix")
_STYLE = """
.sb-example .sides { display: grid; grid-template-columns: repeat(auto-fit, minmax(280px, 1fr)); gap: 4px 16px; }
.sb-example h4 { margin: 0.4em 0 0.2em; font-size: 1em; overflow-wrap: anywhere; }
.sb-example pre { margin: 0 0 0.4em; padding: 6px 0; background: #8881; font-size: 12px; line-height: 1.4; white-space: pre-wrap; overflow-wrap: anywhere; }
.sb-example pre > * { display: block; min-height: 1.4em; padding: 0 8px; color: inherit; }
.sb-example mark { background: #d55e0033; }
.sb-example .sides > :nth-child(2) mark { background: #009e7333; }
.sb-example p { margin: 0.3em 0; overflow-wrap: anywhere; }
"""  # noqa: E501


class _Passage(NamedTuple):
    """Some lines of a file, and the positions of those among them that matter."""

    path: str
    lines: list[str]
    marked: range


def _passage(path: str, text: str, start: int, end: int) -> _Passage:
    first = max(start - _CONTEXT, 0)
    lines = split_lines(text)[first : end + _CONTEXT]
    return _Passage(path, lines, range(start - first, end - first))


def _passages(rows: Sequence[BenchEntry], trees: list[dict[str, Excerpt]]) -> list[_Passage]:
    """For twins, the lines around their change nearest to the flaw. For a lone row, its own."""
    flaw = next(iter(places_of(rows[0])), None)
    for path, excerpt in trees[0].items():
        line = flaw.first - excerpt.first_line if flaw and flaw.path == path else 0
        if len(rows) == 1:
            end = line + flaw.last - flaw.first + 1 if flaw and flaw.path == path else line
            return [_passage(path, excerpt.text, line, end)]
        texts = [excerpt.text, trees[1].get(path, Excerpt("")).text]
        opcodes = SequenceMatcher(None, split_lines(texts[0]), split_lines(texts[1])).get_opcodes()
        if changes := [spans for kind, *spans in opcodes if kind != "equal"]:
            spans = min(changes, key=lambda each: abs(each[0] - line))
            return [_passage(path, texts[0], *spans[:2]), _passage(path, texts[1], *spans[2:])]
    return []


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
    return [lines.loc[lines["unit"] == unit, "row"].tolist() for unit in units]


def _effort_to_read(passages: list[_Passage]) -> tuple[int, float]:
    """Few marked lines are easiest, and among those, lines that differ visibly."""
    marked = ["".join(each.lines[each.marked.start : each.marked.stop]) for each in passages]
    likeness = SequenceMatcher(None, marked[0], marked[-1]).quick_ratio()
    return max(len(each.marked) for each in passages), likeness


def _brief(text: str, most: int = _LONGEST_TEXT) -> str:
    return escape(text if len(text) <= most else text[:most] + "…")


def _code(passage: _Passage) -> str:
    tags = ("mark" if at in passage.marked else "span" for at in range(_MOST_LINES))
    lines = zip(tags, passage.lines, strict=False)
    return f"<pre>{''.join(f'<{t}>{_brief(x, _LONGEST_LINE)}</{t}>' for t, x in lines)}</pre>"


def _answer(release: Release, shown: Rows, system: str, row: BenchEntry) -> str:
    table = release.slices[release.primary[0]].systems[system].table
    line = table[table["finding_id"] == row.finding_id].iloc[0]
    style = ROW_OUTCOMES.get(line["outcome"])
    words = f"{'✓' if line['correct'] else '✗'} {style.words if style else line['outcome']}"
    reply = " ".join(shown.reply(system, row).split())
    quoted = f"<br><small><code>{_brief(reply)}</code></small>" if reply else ""
    return f"<p>{escape(system)}: <strong>{escape(words)}</strong>{quoted}</p>"


def example_html(release: Release) -> str:
    """The shortest such example, from the first run. It is empty if the page may show no code."""
    name, method = release.primary
    shown = Rows(release, name, units := list(map(tuple, _candidates(release))))
    found = [(each, unit) for unit in units if (each := _passages(unit, shown.code(unit)))]
    if not found:
        return ""
    passages, unit = min(found, key=lambda each: _effort_to_read(each[0]))
    systems = release.slices[name].naive_of(method), method
    sides = (
        f"<div><h4>{_TITLES[row.ground_truth == 'secure']} <small>{escape(passage.path)}</small>"
        f"</h4>{_code(passage)}{''.join(_answer(release, shown, k, row) for k in systems)}</div>"
        for row, passage in zip(unit, passages, strict=True)
    )
    told = {"The question": shown.question(unit[0]), "What decides it": unit[0].fp_killer}
    lines = (f"<p><strong>{k}:</strong> {_brief(v, 600)}</p>" for k, v in told.items() if v)
    body = shown.paths.hidden_in_data(f'{"".join(lines)}<div class="sides">{"".join(sides)}</div>')
    return f'<style>{_STYLE}</style><div class="sb-example">{body}</div>'
