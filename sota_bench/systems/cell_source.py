"""Writes a function from a notebook's cell as a module, with all that it uses of the notebook.

The module's text is the function's fingerprint, and the file as which it is saved. A value that
cannot be written as Python is replaced by its hash, so it counts but cannot be saved. cloudpickle
would not do: its bytes for a class or a set differ after a restart, and cannot be saved as source.
"""

import ast
import dis
import inspect
import io
import math
import pathlib
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from sota_bench.core.digests import digest
from sota_bench.runs.keys import note_environment, note_settings, redacted


@dataclass
class _Definition:
    """The Python that gives a name its value."""

    text: str = ""
    imports: set[str] = field(default_factory=set)
    can_be_saved: bool = True


#: A function may change a value itself, such as a cache, and that is no edit. So by the hash of a
#: definition as a run left it, this holds the definition as it was before.
_BEFORE_RUNS: dict[str, _Definition] = {}


def _is_in_a_module(name: str | None) -> bool:
    return name != "__main__" and name in sys.modules


def import_path(value: Any) -> str | None:
    """The "module:name" under which a function or class can be imported, if there is one."""
    owner = type(value.__self__) if inspect.isbuiltin(value) and not value.__module__ else value
    module, name = getattr(owner, "__module__", ""), getattr(value, "__name__", None)
    if _is_in_a_module(module) and getattr(sys.modules[module], str(name), None) is value:
        return f"{module}:{name}"
    return None


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of the code, and of the functions and comprehensions in it."""
    for each in dis.get_instructions(code):
        yield from _instructions(each.argval) if inspect.iscode(each.argval) else [each]


def _submodules(module: ModuleType, names: set[str]) -> Iterator[str]:
    """`import urllib` alone would not load `urllib.request`."""
    for name in names if hasattr(module, "__path__") else ():
        child = getattr(module, name, None)
        if isinstance(child, ModuleType) and child.__name__ == f"{module.__name__}.{name}":
            yield from (child.__name__, *_submodules(child, names))


def _plain_source(name: str, function: Any) -> str | None:
    """The source of a `def` of this name, if running it again would give the same function."""
    if not isinstance(function, FunctionType) or function.__closure__:
        return None
    if _is_in_a_module(function.__globals__.get("__name__")):
        return None
    with suppress(OSError, SyntaxError):  # there is no source, or the `def` is indented
        source = inspect.getsource(function).rstrip()
        match ast.parse(source).body:
            case [ast.FunctionDef() | ast.AsyncFunctionDef() as node] if node.name == name:
                return None if node.decorator_list else source
    return None


class _CodeFinder(pickle.Pickler):
    """Finds the notebook's functions and classes within an object."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.found: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType | type) and not _is_in_a_module(value.__module__):
            self.found.append(value)
            return str, ()
        return NotImplemented


class _Writer:
    """Collects the definitions that a function needs, each after those that it refers to."""

    def __init__(self) -> None:
        #: By name, as they are now.
        self.definitions: dict[str, _Definition] = {}
        #: The types of which we cannot tell whether a value has changed.
        self.unhashable = set[str]()
        self._begun = set[str]()
        #: The definition that is being written, and the ids of the values that it is inside of.
        self._current, self._parents = _Definition(), list[int]()

    def define(self, name: str, value: Any) -> None:
        if name not in self._begun:
            self._begun.add(name)
            outer = self._current, self._parents
            self._current, self._parents = _Definition(), []
            self._write(name, value)
            self.definitions[name] = self._current
            self._current, self._parents = outer

    def _write(self, name: str, value: Any) -> None:
        # A detector's constant may well be named TOKEN or PASSWORD, so then only its form tells.
        note_settings({name if "key" in name.lower() else "key": value})
        text = ""
        if isinstance(value, ModuleType):
            self._import(value.__name__, f" as {name}" * (name != value.__name__))
        elif path := import_path(value):
            module, _, member = path.partition(":")
            line = f"from {module} import {member}" + f" as {name}" * (name != member)
            self._current.imports.add(line)
        elif source := _plain_source(name, value):
            self._define_globals(value)
            text = self._with_defaults(source, value)
        else:
            text = f"{name} = {self._expression(value)}"
        has_key = redacted(text) != text
        self._current.text = f"{name} = {self._hashed(text)}" if has_key else text

    def _import(self, module: str, alias: str = "") -> None:
        self._current.imports.add(f"import {module}{alias}")

    def _with_defaults(self, source: str, function: FunctionType) -> str:
        """A default such as `limit=LIMIT` has the value that `LIMIT` had when the cell was run."""
        [node] = ast.parse(source).body
        assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        nodes = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        lines = source.encode().split(b"\n")  # the nodes' columns count bytes
        for each, value in reversed(list(zip(nodes, values, strict=False))):
            first, last = each.lineno - 1, (each.end_lineno or 0) - 1
            before, after = lines[first][: each.col_offset], lines[last][each.end_col_offset :]
            lines[first : last + 1] = [before + self._expression(value).encode() + after]
        return b"\n".join(lines).decode()

    def _define_globals(self, function: FunctionType) -> None:
        instructions = list(_instructions(function.__code__))
        names = {each.argval for each in instructions if each.opcode in dis.hasname}
        for each in instructions:
            if each.opname in ("LOAD_GLOBAL", "LOAD_NAME") and each.argval in function.__globals__:
                self.define(each.argval, value := function.__globals__[each.argval])
                if isinstance(value, ModuleType):
                    for module in _submodules(value, names):
                        self._import(module)

    def _expression(self, value: Any) -> str:
        if id(value) in self._parents:  # it holds itself
            return self._hashed(None)
        self._parents.append(id(value))
        text = self._literal(value) or self._hashed(self._parts(value))
        self._parents.pop()
        return text

    def _literal(self, value: Any) -> str | None:
        kind, write = type(value), self._expression
        if kind in (type(None), bool, int, str, bytes, range):
            return repr(value)
        if kind is float:
            return repr(value) if math.isfinite(value) else f"float('{value}')"
        if kind is list:
            return f"[{', '.join(map(write, value))}]"
        if kind is tuple:
            return f"({', '.join(map(write, value))}{',' * (len(value) == 1)})"
        if kind in (set, frozenset):  # their order differs from one process to the next
            return f"{kind.__name__}([{', '.join(sorted(map(write, value)))}])"
        if kind is dict:
            return "{" + ", ".join(f"{write(k)}: {write(v)}" for k, v in value.items()) + "}"
        if kind is re.Pattern:
            self.define("re", re)
            return f"re.compile({value.pattern!r}, {int(value.flags)})"
        if isinstance(value, pathlib.Path):
            self.define("pathlib", pathlib)
            return f"pathlib.Path({str(value)!r})"
        if kind is FunctionType and value.__globals__.get(value.__name__) is value:
            self.define(value.__name__, value)
            # A function whose definition is still being written cannot be referred to yet.
            return value.__name__ if value.__name__ in self.definitions else None
        return None

    def _hashed(self, parts: Any) -> str:
        self._current.can_be_saved = False
        return repr(f"<{digest(parts)[:16]}>")

    def _parts(self, value: Any) -> Any:
        """What tells apart two values that cannot be written as Python."""
        kind, write = type(value), self._expression
        path = value.__name__ if isinstance(value, ModuleType) else import_path(value)
        if path:
            self._import(path.partition(":")[0])
            return path
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, CodeType):
            return [value.co_code.hex(), value.co_names, value.co_varnames, write(value.co_consts)]
        if isinstance(value, type):
            return self._class_parts(value)
        if isinstance(value, partial):
            return write([value.func, value.args, value.keywords])
        if isinstance(value, MethodType):
            return write([value.__func__, value.__self__])
        if isinstance(value, property):
            return write(value.fget)
        if callable(value) or isinstance(value, classmethod):
            with suppress(AttributeError):  # as `functools.cache` gives
                return write(value.__wrapped__)
        if not _is_in_a_module(kind.__module__) or "<locals>" in kind.__qualname__:
            items = list(value) if isinstance(value, list | tuple) else []
            items += value.items() if isinstance(value, dict) else []
            slots = [getattr(value, name, None) for name in getattr(kind, "__slots__", ())]
            return write([kind, getattr(value, "__dict__", None), slots, items])
        return self._object_parts(value)

    def _object_parts(self, value: Any) -> Any:
        """For an object of a library. Its pickle holds only the names of the notebook's code."""
        import joblib  # it loads slowly, and few functions need it

        self._import(type(value).__module__)
        finder, content = _CodeFinder(), type(value).__name__
        try:
            finder.dump(value)
            content = joblib.hash(value)
        except Exception:  # an object may refuse to be pickled with any error
            self.unhashable.add(content)
        return [content, self._expression(finder.found)]

    def _class_parts(self, kind: type) -> Any:
        """Python keeps no source of a class that is defined in a cell."""
        members = {
            name: each
            for name, each in vars(kind).items()
            if inspect.isfunction(each) or not name.startswith(("__", "_abc_"))
            if not inspect.ismemberdescriptor(each)
        }
        fields = [vars(kind).get(name) for name in ("__annotations__", "__pydantic_fields__")]
        return [kind.__name__, repr(fields), self._expression([kind.__bases__, members])]

    def _function_parts(self, function: FunctionType) -> Any:
        """For a lambda, a closure or a decorated function, whose source would not tell all."""
        if _is_in_a_module(module := function.__globals__.get("__name__")):
            self._import(str(module))
        else:
            self._define_globals(function)
        for each in _instructions(code := function.__code__):
            if each.opname == "IMPORT_NAME" and each.argval:
                self._import(each.argval)
        captured = {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it has no value yet
                captured[name] = cell.cell_contents
        defaults = [function.__defaults__, function.__kwdefaults__]
        return self._expression([code, captured, defaults])


class CellFunction:
    """A function, or any other system's code, that lives only in this Python process."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self.function = name, function
        written = self._written()
        definitions = self._before_runs(written)
        #: The names whose values cannot be written as Python.
        self.unsaved = [name for name, each in definitions.items() if not each.can_be_saved]
        self.unhashable = sorted(written.unhashable)
        imports = sorted({line for each in definitions.values() for line in each.imports})
        head = "\n".join(["from __future__ import annotations\n", *imports])
        texts = (each.text for each in definitions.values() if each.text)
        self.source = "\n\n\n".join([head.rstrip(), *texts]) + "\n"

    def _written(self) -> _Writer:
        note_environment()
        (writer := _Writer()).define(self.name, self.function)
        return writer

    @staticmethod
    def _before_runs(written: _Writer) -> dict[str, _Definition]:
        return {k: _BEFORE_RUNS.get(digest(v.text), v) for k, v in written.definitions.items()}

    @contextmanager
    def running(self) -> Iterator[None]:
        """Note the values that change meanwhile, so that they start no new run."""
        before = self._before_runs(start := self._written())
        try:
            yield
        finally:
            for name, now in self._written().definitions.items():
                if name in before and now != start.definitions[name]:
                    _BEFORE_RUNS[digest(now.text)] = before[name]
