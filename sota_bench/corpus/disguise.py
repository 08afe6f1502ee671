"""Disguising an app's source with other names, another order and unused helpers."""

import ast
import builtins
import contextvars
import random
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any

import libcst as cst
from fastapi import FastAPI
from libcst import matchers
from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken, TokenVerifier
from mcp.server.context import ServerRequestContext
from mcp.types import Tool
from starlette.requests import Request

_LIBRARY_TYPES = (
    *(str, bytes, int, dict, list, set, re.Match, re.Pattern, sqlite3.Connection, sqlite3.Cursor),
    *(contextvars.ContextVar, MCPServer, AccessToken, TokenVerifier, ServerRequestContext, Tool),
    *(FastAPI, Request),
)
# An app's method of the same name cannot be told from a library's without knowing the receiver.
_LIBRARY_MEMBERS = {
    name for kind in _LIBRARY_TYPES for name in (*dir(kind), *getattr(kind, "__annotations__", ()))
}
# Starlette finds an endpoint's request by the name of its parameter.
_FIXED = {"self", "cls", "main", "create_app", "request", "websocket", *dir(builtins)}
# Affixes keep a name's meaning, so that a lower score is not the price of obfuscation.
_VARIABLES = ("the_{}", "this_{}", "{}_val", "{}_ref", "cur_{}", "{}_in_use")
_FUNCTIONS = ("{}_impl", "{}_op", "{}_core", "{}_step", "{}_part")
_CLASSES = ("{}Impl", "{}Core", "{}Unit", "App{}")
_CONSTANTS = ("{}_DEF", "APP_{}", "{}_SPEC")
#: A path and its text.
File = tuple[str, str]
_Names = dict[str, str]
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_DECOYS = (
    'def _shorten(text: str, width: int = {n}) -> str:\n    return text[:width].rstrip() + "..."\n',
    "def _page_count(items: int, size: int = {n}) -> int:\n    return -(-items // size)\n",
    "def _clamp(number: int, top: int = {n}) -> int:\n    return max(0, min(number, top))\n",
    'def _padded(number: int) -> str:\n    return str(number).rjust({n}, "0")\n',
    "def _chunks(items: list, size: int = {n}) -> list[list]:\n"
    "    return [items[at : at + size] for at in range(0, len(items), size)]\n",
)


def _quoted(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """Names that are passed as keywords or written in text, and so may be looked up or sent."""
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg:
            yield node.arg
        elif isinstance(node, ast.arg) and any(isinstance(n, ast.Call) for n in ast.walk(node)):
            yield node.arg  # as in `authorization: Annotated[str, Header()]`
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
            yield from re.findall(r"[{?&](\w+)", node.value)


def _imported(nodes: list[ast.AST]) -> set[str]:
    """Names from outside the app, and the attributes taken straight from them."""
    names: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level):
            names.update(re.findall(r"\w+", ast.unparse(node)))
    attributes = (node for node in nodes if isinstance(node, ast.Attribute))
    return names | {node.attr for node in attributes if getattr(node.value, "id", "") in names}


def _assigned_in(scopes: Iterable[ast.Module | ast.ClassDef]) -> set[str]:
    statements = (each for scope in scopes for each in scope.body)
    assignments = (each for each in statements if isinstance(each, ast.Assign | ast.AnnAssign))
    return _stored(node for each in assignments for node in ast.walk(each))


def _stored(nodes: Iterable[ast.AST]) -> set[str]:
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def _new_name(name: str, is_member: bool, seed: int, taken: set[str]) -> str:
    patterns: tuple[str, ...] = _FUNCTIONS if is_member else _VARIABLES
    if name.lstrip("_")[0].isupper():
        patterns = _CONSTANTS if name.isupper() else _CLASSES
    new = random.Random(f"{seed} {name}").choice(patterns).format(name)
    while new in taken:
        new += "_"
    taken.add(new)
    return new


def _renames(code: set[File], clients: Iterable[str], seed: int) -> tuple[_Names, _Names]:
    """The new names of members, which are also reached as attributes, and those of variables."""
    trees = [ast.parse(text) for _, text in code]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    outside = [node for text in clients for node in ast.walk(ast.parse(text))]
    fields = _assigned_in(node for node in nodes if isinstance(node, ast.ClassDef))
    kept = {*_FIXED, *fields, *_quoted(nodes), *_quoted(outside), *_imported(nodes)}
    members = {node.name for node in nodes if isinstance(node, _DEFINITIONS)}
    members |= {PurePosixPath(path).stem for path, _ in code} | _assigned_in(trees)
    variables = (_stored(nodes) | {n.arg for n in nodes if isinstance(n, ast.arg)}) - members
    reached = {node.attr for node in outside if isinstance(node, ast.Attribute)}
    taken = kept | members | variables

    def changed(names: set[str], is_member: bool) -> dict[str, str]:
        free = (name for name in sorted(names - kept) if name.strip("_") and name[:2] != "__")
        return {name: _new_name(name, is_member, seed, taken) for name in free}

    return changed(members - reached - _LIBRARY_MEMBERS, True), changed(variables, False)


def _independent(functions: Sequence[cst.FunctionDef]) -> bool:
    """Whether none needs another while it is being defined, as a decorator or a default."""
    names = [function.name.value for function in functions]
    heads = [part for f in functions for part in (*f.decorators, f.params, f.returns) if part]
    parameters = {
        id(p.name) for f in functions for p in (*f.params.params, *f.params.kwonly_params)
    }
    found: list[Any] = [name for head in heads for name in matchers.findall(head, matchers.Name())]
    used = {name.value for name in found if id(name) not in parameters}
    return len(set(names)) == len(names) and used.isdisjoint(names)


class _Rewriter(cst.CSTTransformer):
    def __init__(self, members: _Names, variables: _Names, seed: int) -> None:
        self.members, self.names, self.seed = members, members | variables, seed

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.Name:
        name = updated_node.value
        return updated_node.with_changes(value=self.names.get(name, name))

    def leave_Attribute(self, original_node: cst.Attribute, updated_node: cst.Attribute) -> Any:
        name = original_node.attr.value
        return updated_node.with_changes(attr=cst.Name(self.members.get(name, name)))

    def leave_MatchKeywordElement(self, original_node: Any, updated_node: Any) -> Any:
        return updated_node.with_changes(key=original_node.key)

    def leave_IndentedBlock(self, original_node: Any, updated_node: Any) -> Any:
        return updated_node.with_changes(body=self._reordered(updated_node.body))

    def leave_Module(self, original_node: Any, updated_node: Any) -> Any:
        return updated_node.with_changes(body=self._reordered(updated_node.body))

    def _place(self, function: cst.FunctionDef) -> float:
        """By name alone, so that twins get the same order."""
        return random.Random(f"{self.seed} {function.name.value}").random()

    def _reordered(self, statements: Sequence[Any]) -> list[Any]:
        body = []
        runs = groupby(statements, lambda each: isinstance(each, cst.FunctionDef))
        for are_functions, run in runs:
            before = list(run)
            if are_functions and len(before) > 1 and _independent(before):
                moves = zip(before, sorted(before, key=self._place), strict=True)
                before = [new.with_changes(leading_lines=old.leading_lines) for old, new in moves]
            body += before
        return body


def disguiser(files: set[File], clients: Iterable[str], seed: int) -> Callable[[File], File]:
    """A function that disguises any of the files, which are those of all variants of one app.

    `clients` are the texts of its probes and tests. They stay as they are, and keep working.
    """
    members, variables = _renames(
        {each for each in files if each[0].endswith(".py")}, clients, seed
    )

    @cache
    def disguised(file: File) -> File:
        path, text = PurePosixPath(file[0]), file[1]
        if path.suffix != ".py":
            return file
        if text.strip():
            text = cst.parse_module(text).visit(_Rewriter(members, variables, seed)).code
            chance = random.Random(f"{seed} {file[0]}")
            decoy = chance.choice(_DECOYS).format(n=chance.randrange(8, 99))
            text = f"{text}\n\n{decoy}" if chance.random() < 0.6 else text
        return str(path.with_stem(members.get(path.stem, path.stem))), text

    return disguised
