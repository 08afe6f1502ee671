"""The entry points that reach a function, found by following its name through a tree."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple

from sota_bench.source.handlers import takes_requests
from sota_bench.source.outline import Outline, outline
from sota_bench.source.places import Place
from sota_bench.source.syntax import Span, grammar_of

#: The most calls between an entry point and the function.
_DEPTH = 3
#: A name with more definitions, or in more files, is too common to be followed by itself.
_MOST_NAMESAKES, _MOST_FILES = 3, 25
#: A check that a framework runs before the method it is named for, as `CanDelete` before `Delete`.
_GUARD = re.compile(r"(?:[Cc]an|[Mm]ay|[Aa]uthorize|has)_?(\w+?)(?:_permission|\?)?")


class Located(NamedTuple):
    """A function, or a block of a script, and the line in it that matters."""

    path: str
    span: Span
    line: int


class CallGraph:
    """There are no types, so a name that several functions have is settled by its context."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self._files = files
        self._paths_with: dict[str, set[str]] = defaultdict(set)
        for path in filter(grammar_of, files):
            for word in set(re.findall(r"\w+", files[path])):
                self._paths_with[word].add(path)
        self._callers = cache(self._find_callers)

    def _code(self, path: str) -> Outline:
        return outline(path, self._files[path])

    def _paths(self, name: str) -> set[str]:
        return self._paths_with[name.rstrip("?!")]

    def _is_common(self, name: str) -> bool:
        """Such a name is mostly that of an interface's method, which a framework calls."""
        paths = self._paths(name)
        if len(paths) > _MOST_FILES:
            return True
        return sum(bool(self._code(path).named(name)) for path in paths) > _MOST_NAMESAKES

    def _uses(self, path: str, name: str) -> Iterator[Located]:
        """A use outside any function is a script's call, or else a mere declaration."""
        code = self._code(path)
        for line in sorted(set(code.uses(name)).intersection(code.statements)):
            if function := code.function_at(line):
                if function.name != name:
                    yield Located(path, function, line)
            elif f"{name}(" in code.lines[line] and not code.declares(line):
                yield Located(path, code.around(line), line)

    def _find_callers(self, path: str, function: Span) -> list[Located]:
        """Those in its own file come first.

        A namesake hides it from that file. A common name counts only after its class or module.
        """
        name, holder = function.name, function.owner or PurePosixPath(path).stem
        is_common, paths = self._is_common(name), self._paths(name)
        qualified = re.compile(rf"\b(?i:{re.escape(holder)})(\(\))?(\.|::|->){re.escape(name)}\b")
        found = [each for each in self._uses(path, name) if self._is_own_call(each, function)]
        for other in sorted(paths - {path}):
            if is_common and not qualified.search(self._files[other]):
                continue
            code = self._code(other)
            is_clear = not (is_common or code.named(name))
            uses = self._uses(other, name)
            found += [u for u in uses if is_clear or qualified.search(code.lines[u.line])]
        if takes_requests(self._code(path), function):  # what else names it is a table of routes
            return [each for each in found if takes_requests(self._code(each.path), each.span)]
        return found

    def _is_own_call(self, use: Located, function: Span) -> bool:
        """Whether a use in the function's own file means it, and not a namesake."""
        if not self._is_common(function.name):
            return True
        on_itself = rf"(\b(self|this|cls)(\.|::|->)|(?<![\w.>])){re.escape(function.name)}\b"
        is_on_itself = re.search(on_itself, self._code(use.path).lines[use.line])
        return bool(is_on_itself) and function.owner in ("", use.span.owner)

    def _guarded(self, path: str, function: Span) -> Iterator[Located]:
        if function.owner and (guard := _GUARD.fullmatch(function.name)):
            folder = PurePosixPath(path).parent
            for other in sorted(self._paths_with[function.owner] & self._paths_with[guard[1]]):
                if PurePosixPath(other).parent == folder:
                    named = self._code(other).named(guard[1])
                    yield from (
                        Located(other, f, f.line) for f in named if f.owner == function.owner
                    )

    def entry_points(self, places: Iterable[Place]) -> Iterator[tuple[Place, str]]:
        """Those that reach the functions at these places, nearest first, each with its reason.

        An entry point takes a request, has a common name, or has no caller of its own.
        """
        level = {
            (path, function): [function.name]
            for path, first, last in places
            if path in self._files and (function := self._code(path).function_over(first, last))
        }
        seen = set(level)
        for path, function in level:
            for each in self._guarded(path, function):
                yield self._place(each), f"is guarded by {function.name}"
        for _ in range(_DEPTH):
            callees, level = level, {}
            for callee in sorted(callees, key=lambda each: len(self._callers(*each))):
                for each in self._callers(*callee):
                    if (caller := (each.path, each.span)) in seen:
                        continue
                    seen.add(caller)
                    if self._is_entry(*caller):
                        yield self._place(each), f"calls {', which calls '.join(callees[callee])}"
                    else:
                        level[caller] = [each.span.name, *callees[callee]]

    def _is_entry(self, path: str, span: Span) -> bool:
        if not span.name or span.is_registered or takes_requests(self._code(path), span):
            return True
        return self._is_common(span.name) or not self._callers(path, span)

    def _place(self, located: Located) -> Place:
        return Place(located.path, *self._code(located.path).around(located.line)[:2])
