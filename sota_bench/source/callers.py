"""The routes and handlers that reach a function, found by following its name through a tree."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from os.path import commonpath
from pathlib import PurePosixPath
from typing import NamedTuple

from sota_bench.source.handlers import is_route, takes_requests
from sota_bench.source.outline import Outline, outline
from sota_bench.source.places import Place
from sota_bench.source.syntax import Span, grammar_of

#: The most calls between an entry point and the function.
_DEPTH = 3
#: A name with more definitions, or in more files, is too common to be followed by itself.
_MOST_NAMESAKES, _MOST_FILES = 3, 25
#: A check that a framework runs before the method it is named for, as `CanDelete` before `Delete`.
_GUARD = re.compile(r"(?:[Cc]an|[Mm]ay|[Aa]uthorize|has)_?(\w+?)(?:_permission|\?)?")
#: Takes the place of a function's name in the span of a route's line.
_ROUTE = "<route>"


class Located(NamedTuple):
    """A function, or a block of a script, and the line in it that matters."""

    path: str
    span: Span
    line: int


def _names_in(route: str) -> list[tuple[str, str]]:
    """The names among a route's arguments, each after its class or module, if it has one."""
    arguments = re.sub(r"([\"'`]).*?\1", "", route).partition("(")[2]
    return re.findall(r"(?:(\w+)(?:\.|::|->))?(\w+)\b(?!\.|::|->)", arguments)


class CallGraph:
    """Calls are matched by name, without types. The context decides among functions of one name."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self.files = files
        self._paths_with: dict[str, set[str]] = defaultdict(set)
        for path in filter(grammar_of, files):
            for word in set(re.findall(r"\w+", files[path])):
                self._paths_with[word].add(path)
        self._callers, self._is_common = cache(self._find_callers), cache(self._is_common_name)

    def _code(self, path: str) -> Outline:
        return outline(path, self.files[path])

    def _paths(self, name: str) -> set[str]:
        return self._paths_with[name.rstrip("?!")]

    def _is_common_name(self, name: str) -> bool:
        """A common name is usually that of an interface's method, which a framework calls."""
        paths = self._paths(name)
        if len(paths) > _MOST_FILES:
            return True
        return sum(bool(self._code(path).named(name)) for path in paths) > _MOST_NAMESAKES

    def _uses(self, path: str, name: str) -> Iterator[Located]:
        """Outside any function, a name is used by a route or a script, or is merely declared."""
        code = self._code(path)
        for line in sorted(set(code.uses(name)).intersection(code.statements)):
            function = code.function_at(line)
            if is_route(code.lines[line]) and not (function and function.line == line):
                if any(name == each for _, each in _names_in(code.lines[line])):
                    yield Located(path, Span(line, line, _ROUTE), line)
            elif function:
                if function.name != name:
                    yield Located(path, function, line)
            elif f"{name}(" in code.lines[line] and not code.declares(line):
                yield Located(path, code.around(line), line)

    def _find_callers(self, path: str, function: Span) -> list[Located]:
        """The uses of a function, with those in its own file first.

        In a file that defines the same name, and for a common name, a use counts only if the
        function's class or module comes before it.
        """
        name, holder = function.name, function.owner or PurePosixPath(path).stem
        is_common, paths = self._is_common(name), self._paths(name)
        qualified = re.compile(rf"\b(?i:{re.escape(holder)})(\(\))?(\.|::|->){re.escape(name)}\b")
        found = [each for each in self._uses(path, name) if self._is_own_call(each, function)]
        for other in sorted(paths - {path}):
            if is_common and not qualified.search(self.files[other]):
                continue
            code = self._code(other)
            is_clear = not (is_common or code.named(name))
            uses = self._uses(other, name)
            found += [u for u in uses if is_clear or qualified.search(code.lines[u.line])]
        return [each for each in found if each.span.name == _ROUTE] or found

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

    def _handler_of(self, path: str, line: int) -> Iterator[tuple[Place, str]]:
        """The function that a route names. Middleware is on many routes, so the rarest counts."""
        names = reversed(_names_in(self._code(path).lines[line]))
        for holder, name in sorted(names, key=lambda each: self.files[path].count(each[1])):
            defined = [
                (holder in (each.owner, *re.split(r"[/.]", other)), other, each)
                for other in sorted(self._paths(name))
                for each in self._code(other).named(name)
            ]
            if defined:
                _, other, handler = max(defined, key=lambda d: (d[0], commonpath([path, d[1]])))
                yield self._place(Located(other, handler, handler.line)), "handles a changed route"
                return

    def _routes_to(self, path: str, function: Span) -> list[Located]:
        return [each for each in self._callers(path, function) if each.span.name == _ROUTE]

    def _is_handler(self, path: str, span: Span) -> bool:
        """Whether it handles requests. A block of a script, which has no name, does so too."""
        if not span.name or span.is_registered or takes_requests(self._code(path), span):
            return True
        return bool(self._routes_to(path, span))

    def _function_at(self, place: Place) -> Span | None:
        return self._code(place.path).function_over(place.first, place.last)

    def _is_route(self, place: Place) -> bool:
        return place.first == place.last and is_route(self._code(place.path).lines[place.first])

    def route_or_handler(self, place: Place) -> Iterator[tuple[Place, str]]:
        """The handler of a route's line, or the routes of a handler, each with its reason."""
        if self._is_route(place):
            yield from self._handler_of(place.path, place.first)
        elif function := self._function_at(place):
            for each in self._routes_to(place.path, function):
                yield Place(each.path, each.line, each.line), f"registers {function.name}"

    def entry_points(self, place: Place) -> Iterator[tuple[Place, str]]:
        """The nearest handlers that reach the function at a location, each with its reason.

        A direct caller counts too if it has a common name or no caller of its own, since a
        framework or a library's user may call it.
        """
        if self._is_route(place) or not (function := self._function_at(place)):
            return
        if guarded := list(self._guarded(place.path, function)):
            yield from ((self._place(each), f"is guarded by {function.name}") for each in guarded)
            return
        level = {(place.path, function): [function.name]}
        seen, has_handler = set(level), False
        while level and not has_handler:
            callees, level = level, {}
            for callee, chain in callees.items():
                for each in self._callers(*callee):
                    if (caller := (each.path, each.span)) in seen or each.span.name == _ROUTE:
                        continue
                    seen.add(caller)
                    reason = f"calls {', which calls '.join(chain)}"
                    if self._is_handler(*caller):
                        has_handler = True
                        yield self._place(each), reason
                    elif self._is_common(each.span.name) or not self._callers(*caller):
                        if len(chain) == 1:
                            yield self._place(each), reason
                    elif len(chain) < _DEPTH:
                        level[caller] = [each.span.name, *chain]

    def _place(self, located: Located) -> Place:
        return Place(located.path, *self._code(located.path).around(located.line)[:2])
