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

    def _paths_that_mean(self, path: str, function: Span) -> set[str]:
        """The files in which its name is likely to stand for this function."""
        file, paths = PurePosixPath(path), self._paths_with[function.name.rstrip("?!")]
        if len(paths) > _MOST_FILES:
            is_rare = False
        else:
            is_rare = sum(bool(self._code(p).named(function.name)) for p in paths) <= _MOST_NAMESAKES
        if not is_rare:
            paths = paths & self._paths_with[function.owner or file.stem]
        if len(paths) > _MOST_FILES:
            return {path}
        return {path} | {each for each in paths if not self._code(each).named(function.name)}

    def _find_callers(self, path: str, function: Span) -> list[Located]:
        # A handler's name also stands in the table of routes, which is no way into it.
        must_be_called = takes_requests(self._code(path), function)
        found: dict[tuple[str, Span], Located] = {}
        for other in sorted(self._paths_that_mean(path, function), key=lambda p: (p != path, p)):
            code = self._code(other)
            for line in set(code.uses(function.name)).intersection(code.statements):
                span = code.function_at(line) or code.around(line)
                is_call = f"{function.name}(" in code.lines[line]
                if span.name == function.name or code.declares(line):
                    continue
                if is_call or (span.name and not must_be_called):
                    found.setdefault((other, span), Located(other, span, line))
        return list(found.values())

    def _guarded(self, path: str, function: Span) -> Iterator[Located]:
        if function.owner and (guard := _GUARD.fullmatch(function.name)):
            folder = PurePosixPath(path).parent
            for other in sorted(self._paths_with[function.owner] & self._paths_with[guard[1]]):
                if PurePosixPath(other).parent == folder:
                    named = self._code(other).named(guard[1])
                    yield from (Located(other, f, f.line) for f in named if f.owner == function.owner)

    def entry_points(self, functions: Iterable[tuple[str, Span]]) -> Iterator[tuple[Place, str]]:
        """The places from which these functions are reached, nearest first, each with its reason.

        An entry point takes a request, or is where the trail of callers ends.
        """
        level = {each: [each[1].name] for each in functions if each[0] in self._files}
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
                    if each.span.name:
                        level[caller] = [each.span.name, *callees[callee]]

    def _is_entry(self, path: str, span: Span) -> bool:
        if not span.name or span.is_registered or takes_requests(self._code(path), span):
            return True
        return not self._callers(path, span)

    def _place(self, located: Located) -> Place:
        return Place(located.path, *self._code(located.path).around(located.line)[:2])
