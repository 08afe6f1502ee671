"""A source file's functions, comments and names, as tree-sitter parses them."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib import import_module
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query


class Span(NamedTuple):
    """Lines of a file, counted from 1. The other fields are those of a function."""

    first: int
    last: int
    name: str = ""
    #: The class, receiver or function that it belongs to.
    owner: str = ""
    #: The line of its name, below any decorators.
    line: int = 0
    #: Whether a call registers it under a string, as in `router.get("/orders", …)`.
    is_registered: bool = False

    @property
    def size(self) -> int:
        return self.last - self.first + 1

    @property
    def lines(self) -> range:
        return range(self.first, self.last + 1)


class Grammar(NamedTuple):
    """The module `tree_sitter_NAME`, and the kinds of node that we look for in its trees."""

    name: str
    declared: str
    anonymous: str = ""
    comments: str = "(comment)"
    loader: str = "language"


_DOCSTRING = "(expression_statement . (string) .)"
_TWO_COMMENTS = "(line_comment) (block_comment)"
_METHODS = "method_declaration constructor_declaration"
_JAVASCRIPT = Grammar(
    "javascript",
    "function_declaration generator_function_declaration method_definition",
    "arrow_function function_expression generator_function",
)
_TYPESCRIPT = _JAVASCRIPT._replace(name="typescript", loader="language_typescript")
_BY_ENDINGS = {
    "py": Grammar("python", "function_definition", comments=f"(comment) {_DOCSTRING}"),
    "go": Grammar("go", "function_declaration method_declaration", "func_literal"),
    "java": Grammar(
        "java", f"{_METHODS} compact_constructor_declaration", "lambda_expression", _TWO_COMMENTS
    ),
    "js jsx mjs cjs": _JAVASCRIPT,
    "ts mts cts": _TYPESCRIPT,
    "tsx": _TYPESCRIPT._replace(loader="language_tsx"),
    "php": Grammar(
        "php",
        "function_definition method_declaration",
        "anonymous_function arrow_function",
        loader="language_php",
    ),
    "rb rake": Grammar("ruby", "method singleton_method", "do_block block"),
    "c": Grammar("c", "function_definition"),
    "h cc cpp cxx hh hpp hxx": Grammar("cpp", "function_definition", "lambda_expression"),
    "cs": Grammar(
        "c_sharp",
        f"{_METHODS} destructor_declaration local_function_statement accessor_declaration",
        "lambda_expression",
    ),
    "rs": Grammar("rust", "function_item", "closure_expression", _TWO_COMMENTS),
}
_GRAMMARS = {f".{end}": each for endings, each in _BY_ENDINGS.items() for end in endings.split()}

_DECORATED = {"decorated_definition", "template_declaration"}
_DECORATORS = {"decorator", "attribute_item"}
_ARGUMENTS = {"arguments", "argument_list"}
_NAMES = ("identifier", "name", "constant")
#: Nodes that stand between a value and what receives it.
_WRAPPERS = {"argument", "expression_list", "literal_element", "lambda"}
#: Nodes whose children are statements, members or items.
_LISTS = re.compile(
    r"program|source_file|.*_unit|.*block|.*body.*|compound_statement|(statement|declaration)_list"
    r"|var_spec_list|object|array|literal_value|ERROR"
)
_DECLARATION = re.compile(
    r".*_(declaration|definition|item|specifier|def)|declaration|assignment|class|module"
    r"|export_statement"
)


def grammar_of(path: str) -> Grammar | None:
    return _GRAMMARS.get(PurePosixPath(path).suffix.lower())


@cache
def _loaded(grammar: Grammar) -> tuple["Language", "Query"]:
    from tree_sitter import Language, Query

    language = Language(getattr(import_module(f"tree_sitter_{grammar.name}"), grammar.loader)())
    kinds = f"{grammar.declared} {grammar.anonymous}".split()
    functions = " ".join(f"({kind} body: (_))" for kind in kinds)
    return language, Query(language, f"[{functions}] @function [{grammar.comments}] @comment")


def _text(node: "Node | None") -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _field(node: "Node", *names: str) -> "Node | None":
    for name in names:
        if found := node.child_by_field_name(name):
            return found
    return None


def _ancestors(node: "Node") -> Iterator["Node"]:
    while parent := node.parent:
        yield (node := parent)


@lru_cache(maxsize=8192)  # the versions of a file share most of their names
def _words_in(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"~?[\w$]+[?!]?", re.sub(r"<.*>|\[.*\]", "", text)))


def _words(node: "Node | None") -> tuple[str, ...]:
    """The words of a name, such as `Orders` and `show` of `Orders<T>::show`."""
    return _words_in(_text(node)[-200:]) if node else ()


def _name(node: "Node") -> "Node | None":
    """What a declaration, an assignment or a pair names. C nests it in declarators."""
    found = _field(node, "name", "declarator", "left", "key", "pattern", "property")
    if found and found.type.endswith("declarator"):
        return _name(found) or next(map(_name, found.named_children), None) or found
    return found


def _owner(node: "Node") -> str:
    if receiver := _field(node, "receiver"):
        return "".join(_words(receiver)[-1:])
    for each in _ancestors(node):
        named = _field(each, "type" if each.type == "impl_item" else "name")
        if named and _field(each, "body"):
            return "".join(_words(named)[-1:])
    return ""


def _span(whole: "Node", name: str, owner: str, named: "Node") -> Span:
    first = whole
    while (before := first.prev_named_sibling) and before.type in _DECORATORS:
        first = before
    last = whole.end_point[0] + bool(whole.end_point[1])
    return Span(first.start_point[0] + 1, last, name, owner, named.start_point[0] + 1)


def _declared(node: "Node") -> Span:
    named = _name(node)
    *scopes, name = _words(named) or [""]
    whole = node.parent if node.parent and node.parent.type in _DECORATED else node
    return _span(whole, name, scopes[-1] if scopes else _owner(node), named or node)


def _anonymous(node: "Node", is_nested: bool) -> Span | None:
    """An anonymous function, under the name that it is registered with or assigned to.

    Inside another function, a mere callback is part of that function.
    """
    holders = [node]
    for each in _ancestors(node):
        if _LISTS.fullmatch(each.type):
            break
        holders.append(each)
    receiver = next((each for each in holders[1:] if each.type not in _WRAPPERS), node)
    # In Ruby, the block follows the arguments.
    arguments = receiver if receiver.type in _ARGUMENTS else _field(receiver, "arguments")
    key = _text(arguments.named_children[0]) if arguments and arguments.named_children else ""
    if arguments and key.startswith(("'", '"', "`")):
        name = " ".join([*_words(arguments.prev_named_sibling)[-1:], key[:80]])
        return _span(receiver, name, _owner(node), receiver)._replace(is_registered=True)
    if is_nested and (arguments or not _name(receiver)):
        return None
    bindings = (each for each in holders[1:] if not _field(each, "arguments", "object"))
    named = next(filter(None, map(_name, bindings)), None)
    name = "".join(_words(named)[-1:]) or _text(holders[-1]).partition("\n")[0][:80]
    return _span(holders[-1], name, _owner(node), named or holders[-1])


class Syntax:
    """One parsed file. Where it has a syntax error, the rest of it is still read."""

    def __init__(self, grammar: Grammar, text: str) -> None:
        from tree_sitter import Parser, QueryCursor

        language, query = _loaded(grammar)
        self._anonymous = grammar.anonymous.split()
        self._source = text.encode(errors="replace")
        self._root = Parser(language).parse(self._source).root_node
        self._found = QueryCursor(query).captures(self._root)

    def functions(self) -> list[Span]:
        """The functions with their decorators. An inner one comes after the one around it."""
        found, end = dict[Span, None](), 0
        for node in sorted(self._found.get("function", ()), key=lambda each: each.start_byte):
            if node.type not in self._anonymous:
                found[_declared(node)] = None
            elif span := _anonymous(node, is_nested=node.start_byte < end):
                found[span] = None
            end = max(end, node.end_byte)
        return sorted(found, key=lambda each: (each.first, -each.last))

    def without_comments(self) -> str:
        """The text with blanks in place of its comments and docstrings."""
        source = bytearray(self._source)
        for node in self._found.get("comment", ()):
            part = slice(node.start_byte, node.end_byte)
            source[part] = re.sub(rb"[^\n]", b" ", source[part])
        return source.decode(errors="replace")

    def declares(self, line: int) -> bool:
        """Whether the outermost statement at a line defines a class, a type, a constant or such."""
        nodes = (each for each in self._root.named_children if each.end_point[0] >= line - 1)
        node = next((each for each in nodes if not each.is_extra), self._root)
        if node.type == "expression_statement":
            node = node.named_children[0]
        return bool(_DECLARATION.fullmatch(node.type))

    def uses(self, name: str) -> Iterator[int]:
        """The lines that have this name in their code, and not just in a string or a comment."""
        for found in re.finditer(re.escape(name.encode()), self._source):
            node = self._root.descendant_for_byte_range(*found.span())
            if node and node.byte_range == found.span() and node.type.endswith(_NAMES):
                yield node.start_point[0] + 1
