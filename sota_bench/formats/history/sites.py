"""The lines that a fix changed, and finding them again in another version of their file."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import groupby

from sota_bench.source.handlers import is_route
from sota_bench.source.outline import Outline
from sota_bench.source.syntax import Span
from sota_bench.storage.diffs import Change, Hunk

#: Statements on each side of a change, by which it is recognised.
_CONTEXT = 3
_DECLARES = "the fix declares something new here"
_VERSION = re.compile(r"(?<![\d.])\d+\.\d+\.\d+(?![\d.])")


def _statements(code: Outline, lines: range) -> list[int]:
    found = code.statements
    return found[bisect_left(found, lines.start) : bisect_left(found, lines.stop)]


def _name(function: Span | None) -> tuple[str, str]:
    return (function.owner, function.name) if function else ("", "")


def _texts(code: Outline, span: Span) -> set[str]:
    return set(code.lines[span.first : span.last + 1])


@dataclass(frozen=True)
class Site:
    """Some statements of one function, or of none, in one version of a file."""

    code: Outline
    lines: tuple[int, ...]

    @property
    def texts(self) -> set[str]:
        return {self.code.lines[number] for number in self.lines}

    @property
    def function(self) -> Span | None:
        return self.code.function_at(self.lines[0])

    def _is_namesake(self, other: Outline, function: Span | None) -> bool:
        """Whether a function of another version is more like some other function of this one."""
        if not function:
            return False
        theirs = _texts(other, function)

        def likeness(span: Span) -> tuple[bool, float, bool]:
            ours = _texts(self.code, span)
            shared = len(ours & theirs) / len(ours | theirs)
            return span.owner == function.owner, shared, span == self.function

        likest = max(self.code.named(function.name), key=likeness, default=self.function)
        return likest != self.function

    def _best_match(self, other: Outline, scopes: list[Span]) -> tuple[float, list[int]]:
        """The share of the site and its context that a scope has, and the site's lines there."""
        own = _statements(self.code, (self.function or self.code.whole).lines)
        first = bisect_left(own, self.lines[0])
        start = max(first - _CONTEXT, 0)
        wanted = [self.code.lines[n] for n in own[start : first + len(self.lines) + _CONTEXT]]
        best: tuple[float, list[int]] = 0, []
        for scope in sorted(scopes, key=lambda each: abs(each.first - self.lines[0])):
            if not (there := _statements(other, scope.lines)):
                continue
            texts = [other.lines[n] for n in there]
            runs = SequenceMatcher(None, wanted, texts, autojunk=False).get_matching_blocks()
            # A function that has grown since cannot have had all of the context.
            possible = min(len(wanted), max(len(there), _CONTEXT))
            if (share := sum(run.size for run in runs) / possible) > best[0] or not best[1]:
                longest = max(runs, key=lambda run: run.size)
                at = longest.b - longest.a + first - start if longest.size else 0
                indices = (min(max(at + n, 0), len(there) - 1) for n in range(len(self.lines)))
                best = share, [there[index] for index in indices]
        return best

    def find(self, other: Outline, least: float) -> list[Span]:
        """Its functions or blocks in another version, if that has `least` of its statements."""
        lines = list(self.lines)
        if other is not self.code:
            named = (each for each in other.functions if _name(each) == _name(self.function))
            scopes = [each for each in named if not self._is_namesake(other, each)]
            share, lines = self._best_match(other, scopes or [other.whole])
            # Without the name, more has to agree.
            if share < (least if scopes else 0.75 if self.function else 0.5):
                return []
            is_renamed = self.function and not scopes
            if is_renamed and self._is_namesake(other, other.function_at(lines[0])):
                return []
        spans: list[Span] = []
        for line in lines:
            if not (spans and line in spans[-1].lines):
                spans.append(other.around(line))
        return spans


@dataclass(frozen=True)
class Edit:
    """What a fix did to one function. `after` is None where it removed the function."""

    change: Change
    before: Site
    after: Site | None
    size: int
    #: Whether the fix took away the lines of `before`, or only wrote next to them.
    replaces: bool = False
    #: The text that the fix wrote there, with its comments.
    added: str = ""
    #: Why it may be no part of the flaw. If so, its location is only suggested.
    doubt: str = ""

    @property
    def function(self) -> tuple[str, str]:
        """The path and the name of the function that it changes."""
        return self.change.old_path, _name(self.before.function)[1]

    def flawed(self, other: Outline) -> list[Span]:
        """Where this version of the file has the code from before the fix."""
        spans = self.before.find(other, 0.5)
        there = {line for each in spans for line in _texts(other, each)}
        if self.replaces and there.isdisjoint(self.before.texts):
            return []
        # A copy of the fix may have got there first.
        if self._new_lines and self._new_lines <= there:
            return []
        return self._narrowed(self.before, other, spans)

    def _narrowed(self, site: Site, other: Outline, spans: list[Span]) -> list[Span]:
        """In a table of routes only the changed lines count, since the others are other routes."""
        if not (self.replaces and all(map(is_route, texts := site.texts))):
            return spans
        lines = sorted({n for each in spans for n in each.lines})
        return [Span(n, n) for n in lines if other.lines[n] in texts] or spans

    @cached_property
    def _new_lines(self) -> set[str]:
        was = self.before.function or self.before.code.around(self.before.lines[0])
        return self.after.texts - _texts(self.before.code, was) if self.after else set()

    def fixed(self, other: Outline) -> list[Span]:
        return self._narrowed(self.after, other, self.after.find(other, 0)) if self.after else []


def _by_function(code: Outline, lines: Iterable[int]) -> dict[tuple[str, str], tuple[int, ...]]:
    groups = groupby(lines, lambda line: _name(code.function_at(line)))
    return {name: tuple(some) for name, some in groups}


def _next_to_gap(code: Outline, gap: int, name: tuple[str, str]) -> tuple[int, ...]:
    """The statement next to a gap, if it is in the named function."""
    at = bisect_left(code.statements, gap)
    near = code.statements[max(at - 1, 0) : at + 1]
    return tuple(line for line in near if _name(code.function_at(line)) == name)[-1:]


def _only_changes_versions(old: Outline, new: Outline, hunk: Hunk) -> bool:
    was, now = (
        [_VERSION.sub("", code.lines[number]) for number in lines]
        for code, lines in ((old, hunk.removed), (new, hunk.added))
    )
    return was == now


def _in_functions(
    change: Change, old: Outline, new: Outline, hunks: Iterable[Hunk]
) -> Iterator[Edit]:
    for hunk in hunks:
        removed = _by_function(old, _statements(old, hunk.removed))
        added = _by_function(new, _statements(new, hunk.added))
        for name in removed | added:
            if not (before := removed.get(name) or _next_to_gap(old, hunk.removed.start, name)):
                continue
            after = added.get(name) or _next_to_gap(new, hunk.added.start, name)
            if not after and removed.keys() - added.keys() == {name}:  # it was renamed, if anything
                after = next((added[each] for each in added if each not in removed), ())
            size = len(removed.get(name, ())) + len(added.get(name, ()))
            only_declares = name not in removed and new.declares(after[0])
            yield Edit(
                change,
                Site(old, before),
                Site(new, after) if after else None,
                size,
                replaces=name in removed,
                added="\n".join(new.lines[hunk.added.start : hunk.added.stop]),
                doubt=_DECLARES if only_declares else "",
            )


def _in_classes(
    change: Change, old: Outline, new: Outline, hunks: Iterable[Hunk]
) -> Iterator[Edit]:
    for added in filter(None, (_statements(new, hunk.added) for hunk in hunks)):
        if (header := new.header_above(added[0])) and new.lines[header] in old.lines:
            before = Site(old, (old.lines.index(new.lines[header]),))
            yield Edit(change, before, Site(new, (added[0],)), len(added), doubt=_DECLARES)


def _is_new_global(edit: Edit) -> bool:
    """Whether it only adds a global, such as a constant. The code next to that is not at fault."""
    return bool(edit.doubt and edit.after and not edit.after.code.header_above(edit.after.lines[0]))


def edits(change: Change, old: Outline, new: Outline, hunks: Sequence[Hunk]) -> list[Edit]:
    """A file's edits. Changes to comments, imports and versions, and new functions, are left out.

    Where a file only gains methods, which can override a check, the edit is to their class.
    """
    hunks = [each for each in hunks if not _only_changes_versions(old, new, each)]
    found = [*_in_functions(change, old, new, hunks)] or [*_in_classes(change, old, new, hunks)]
    return [each for each in found if not _is_new_global(each)] or found
