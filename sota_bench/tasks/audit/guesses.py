"""Ways to name places in a tree without reading for a flaw. Each is a floor."""

import ast
import heapq
import random
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from posixpath import dirname
from typing import Any, NamedTuple

from sota_bench.core.flaw_classes import flaw_class
from sota_bench.core.targets import Target
from sota_bench.source.files import is_own_code
from sota_bench.source.handlers import is_serving_path, takes_requests
from sota_bench.source.mcp_handlers import mcp_handlers
from sota_bench.source.outline import outline
from sota_bench.source.program import Program
from sota_bench.source.syntax import Span

_DRAWS = 20
_REGISTERS_TOOLS = re.compile(r"\.(add_tool\(|tool\b)")
_WRITING_NAME = re.compile(
    r"create|update|delete|remove|post|put|patch|edit|save|set", re.IGNORECASE
)


class _Function(NamedTuple):
    """What can be seen of a function at a glance."""

    path: str
    span: Span
    #: How many of its words are typical of the class of flaw.
    words: int
    is_tool: bool
    #: It is a tool, takes a request, or has a route's decorator.
    is_handler: bool
    #: Its path has a word such as "api" or "views".
    is_served: bool
    #: Its name has a word such as "update" or "delete".
    writes: bool

    @property
    def signs(self) -> int:
        """How much it looks like a handler."""
        return self.is_handler + self.is_served


def _parses(code: str) -> bool:
    try:
        ast.parse(code)
    except (SyntaxError, ValueError, RecursionError):
        return False
    return True


def _tools(files: Mapping[str, str]) -> set[tuple[str, int]]:
    """Where Python's MCP handlers start. Only the folders that register some are parsed."""
    python = {path: code for path, code in files.items() if path.endswith(".py")}
    folders = {dirname(path) for path, code in python.items() if _REGISTERS_TOOLS.search(code)}
    with warnings.catch_warnings(action="ignore"):  # they are about other people's code
        near = {k: code for k, code in python.items() if dirname(k) in folders and _parses(code)}
        program = Program(Target("", {"files": near}))
    return {(each.path, each.line) for each in mcp_handlers(program)}


def _functions(files: Mapping[str, str], typical: re.Pattern[str]) -> Iterator[_Function]:
    """A file without any, such as a script, counts as one."""
    tools = _tools(files)
    for path, text in files.items():
        code, is_served = outline(path, text), is_serving_path(path)
        words = [len(typical.findall(line.lower())) for line in code.lines]
        for span in code.functions or [code.whole]:
            is_tool = (path, span.line) in tools
            yield _Function(
                path,
                span,
                words=sum(words[span.first : span.last + 1]),
                is_tool=is_tool,
                is_handler=is_tool or takes_requests(code, span),
                is_served=is_tool or is_served,
                writes=bool(_WRITING_NAME.search(span.name)),
            )


#: By floor, what puts a function first. Among equals, the order is drawn at random.
_DRAWN: dict[str, Callable[[_Function], Any]] = {
    "random-functions": lambda each: 0,
    "random-handlers": lambda each: (each.is_tool, each.signs),
}
#: Among equals, the order is that of the source.
_SORTED: dict[str, Callable[[_Function], Any]] = {
    "authorization-words": lambda each: each.words,
    "longest-handlers": lambda each: (each.signs, each.span.size),
    "wordiest-handlers": lambda each: (each.signs, each.words),
    "writing-handlers": lambda each: (each.signs + each.writes, each.words),
}
FLOORS = (*_DRAWN, *_SORTED)


def guessed_places(
    files: Mapping[str, str], most: int, seed: str, vertical: str = "authz"
) -> dict[str, list[list[tuple[str, int]]]]:
    """By floor, the path and line of the `most` findings of each run.

    Give each tree its own `seed`. Twins that drew alike would get no pair right, though guessing
    gets some.
    """
    own = {path: code for path, code in files.items() if is_own_code(path)}
    functions = list(_functions(own, flaw_class(vertical).code_words))

    def first(among: list[_Function], key: Callable[[_Function], Any]) -> list[tuple[str, int]]:
        chosen = heapq.nlargest(most, among, key=key)
        return [(each.path, (each.span.first + each.span.last + 1) // 2) for each in chosen]

    found = {name: list[list[tuple[str, int]]]() for name in _DRAWN}
    for draw in range(_DRAWS):
        shuffled = random.Random(f"{seed}-{draw}").sample(functions, len(functions))
        for name, key in _DRAWN.items():
            found[name].append(first(shuffled, key))
    return found | {name: [first(functions, key)] for name, key in _SORTED.items()}
