"""The function or block around a line. A parser finds functions, and indentation blocks."""

import re
from functools import cached_property, lru_cache

from sota_bench.source.syntax import Grammar, Span, Syntax, grammar_of

#: In a function with more lines, a location is one block of it.
LONGEST = 120
#: Without a parser, nothing tells a function from a whole class or page, so a block is shorter.
_LONGEST_UNPARSED = 30
_NEAR = 3
#: For a file that has no parser.
_COMMENT = re.compile(r"#|//|/\*|\*(\s|/|$)|--\s|<!--|\{#")
_WORD = re.compile(r"\w")
_IMPORT = re.compile(
    r"(import|package)[\s(]|from \S+ import|(use|using) [\w\\.:{]|require(_once)?[\s(]"
    r"|(const|let|var) [^=]+= require\(|#include"
)
_CLOSER = re.compile(r"[)\]}]|</|(\{[%{]-? ?|<% )?end(if|for|block|with)?\b")


class Outline:
    """A text file's structure. Lines count from 1."""

    def __init__(self, grammar: Grammar | None, text: str) -> None:
        self._grammar, self._text = grammar, text
        self._raw = ["", *text.removesuffix("\n").split("\n")]
        #: The lines by number, without their indentation.
        self.lines = [line.strip() for line in self._raw]
        self.whole = Span(1, len(self.lines) - 1)

    @cached_property
    def _syntax(self) -> Syntax | None:
        return Syntax(self._grammar, self._text) if self._grammar else None

    @cached_property
    def _code(self) -> list[str]:
        """The lines without their comments."""
        if self._syntax:
            return ["", *map(str.strip, self._syntax.without_comments().split("\n"))]
        return ["" if _COMMENT.match(line) else line for line in self.lines]

    def _depth(self, number: int) -> int:
        return len(self._raw[number]) - len(self._raw[number].lstrip())

    def _is_code(self, number: int) -> bool:
        return bool(self._code[number])

    def _end(self, first: int) -> int:
        """The last line of the statement that starts at `first`."""
        depth, last = self._depth(first), first
        in_braces = self.lines[first].endswith("{")
        for number in filter(self._is_code, range(first + 1, len(self.lines))):
            line, level = self.lines[number], self._depth(number)
            if level == depth and (line == "{" or _CLOSER.match(line)):
                in_braces = line.endswith("{")
            elif level <= depth and not in_braces:
                break
            last = number
        return last

    @cached_property
    def functions(self) -> list[Span]:
        """The functions with their decorators. An inner one comes after the one around it."""
        return self._syntax.functions() if self._syntax else []

    def uses(self, name: str) -> list[int]:
        """The lines whose code has this name. Without a parser, those that have it as a word."""
        if self._syntax:
            return list(self._syntax.uses(name))
        word = re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")
        return [number for number, line in enumerate(self._code) if word.search(line)]

    def named(self, name: str) -> list[Span]:
        """The functions of this name. Without a parser, the first line that has it."""
        if self._syntax:
            return [each for each in self.functions if each.name == name]
        return [Span(line, line, name, line=line) for line in self.uses(name)[:1]]

    def declares(self, line: int) -> bool:
        """Whether a line outside any function is in a declaration, and not in a script's logic."""
        if self.function_at(line) or not self._syntax:
            return False
        return self._syntax.declares(line)

    def header(self, function: Span) -> str:
        """A function's text from its decorators to the end of its parameters."""
        below = range(function.line, function.last + 1)
        last = next((number for number in below if ")" in self.lines[number]), function.line)
        return "\n".join(self.lines[function.first : last + 1])

    @cached_property
    def statements(self) -> list[int]:
        """The lines that do something: no comment, import or lone bracket."""
        found, after_import = [], 1
        for number, line in enumerate(self._raw):
            if _IMPORT.match(line):
                after_import = self._end(number) + 1
            if number >= after_import and _WORD.search(self._code[number]):
                found.append(number)
        return found

    def function_at(self, line: int) -> Span | None:
        """The innermost function that holds a line."""
        return self._innermost.get(line)

    def function_over(self, first: int, last: int) -> Span | None:
        """The innermost function that holds all of these lines, or else the one at their start."""
        holding = (f for f in reversed(self.functions) if f.first <= first and last <= f.last)
        return next(holding, self.function_at(first))

    @cached_property
    def _innermost(self) -> dict[int, Span]:
        return {line: each for each in self.functions for line in each.lines}

    def _blocks_around(self, line: int, within: Span) -> list[Span]:
        blocks, depth = [], self._depth(line) + 1
        for number in filter(self._is_code, range(line, max(line - LONGEST, within.first - 1), -1)):
            text = self.lines[number]
            if self._depth(number) < depth and text != "{" and not _CLOSER.match(text):
                blocks.append(Span(number, self._end(number)))
                depth = self._depth(number)
        return blocks[::-1]

    def header_above(self, line: int) -> int | None:
        """The first line of the block, such as a class, that holds the statement at this line."""
        above = filter(self._is_code, range(line - 1, 0, -1))
        outer = (n for n in above if self._depth(n) < self._depth(line))
        return next((n for n in outer if re.match(r"\w", self.lines[n])), None)

    def around(self, line: int) -> Span:
        """The widest function around a line that is not too long, or else the widest such block.

        A registered handler goes before the function that registers it, and may register others.
        """
        longest = LONGEST if self._grammar else _LONGEST_UNPARSED

        def widest(spans: list[Span]) -> Span | None:
            return next((s for s in spans if line in s.lines and s.size <= longest), None)

        if function := widest(sorted(self.functions, key=lambda each: not each.is_registered)):
            return function
        within = self.function_at(line) or self.whole
        block = widest(self._blocks_around(line, within))
        if block and block.size > 1:
            return block
        return Span(max(line - _NEAR, within.first), min(line + _NEAR, within.last))


_outline = lru_cache(maxsize=256)(Outline)


def outline(path: str, text: str) -> Outline:
    """The path's ending chooses the parser, which is loaded when it is first needed."""
    return _outline(grammar_of(path), text)
