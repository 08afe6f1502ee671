"""The user's Python modules: which files they depend on, and importing them afresh."""

import ast
import hashlib
import importlib.util
import inspect
import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from sota_bench.runs.fingerprint import file_hash, hashes_of
from sota_bench.runs.keys import redacted

_RELEASED = Path(__file__).with_name("released_sources.json")


@lru_cache(maxsize=1024)
def _imports_in(source: bytes) -> list[ast.AST]:
    nodes = ast.walk(ast.parse(source))
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def _imported_names(file: Path, root: Path, source: bytes = b"") -> Iterator[tuple[str, ...]]:
    try:
        imports = _imports_in(source or file.read_bytes())
    except SyntaxError as error:
        raise ValueError(f"{file}, line {error.lineno}: {error.msg}") from None
    for node in imports:
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = file.relative_to(root).parts[: -node.level] if node.level else ()
            module = (*base, *(node.module.split(".") if node.module else ()))
            yield from ((*module, alias.name) for alias in node.names)


def _files_of(name: tuple[str, ...], root: Path) -> Iterator[Path]:
    for depth in range(1, len(name) + 1):
        path = root.joinpath(*name[:depth])
        yield from filter(Path.is_file, (path.with_name(f"{path.name}.py"), path / "__init__.py"))


def own_sources(module: str, file: Path, workspace: Path, source: bytes = b"") -> list[Path]:
    """The module and all that it imports from its own package, or from the workspace.

    `source` is the text of a module whose file need not exist.
    """
    name = tuple(module.split("."))
    root = file.parents[len(name) - (file.name != "__init__.py")]
    found, waiting = set(), list(_imported_names(file, root, source)) if source else [name]
    while waiting:
        wanted = waiting.pop()
        is_local = root.samefile(workspace) and wanted[0] != "sota_bench"
        for each in _files_of(wanted, root) if is_local or wanted[0] == name[0] else ():
            if each not in found:
                found.add(each)
                waiting += _imported_names(each, root)
    return sorted(found | {file})


def _file_of(module: str) -> Path:
    try:
        spec = importlib.util.find_spec(module)
    except Exception as error:
        raise ValueError(f"cannot import {module}: {error}") from None
    if spec is None or spec.origin is None:
        raise ValueError(f"no module {module}; put it in the release file's folder")
    return Path(spec.origin)


def module_hashes(name: str, workspace: Path) -> list[tuple[str, str]]:
    """The name and hash of each file that `module:name` depends on, found without running it."""
    module = name.partition(":")[0]
    # Our own systems never change their answers, so moving our code must not lose their runs.
    if released := json.loads(_RELEASED.read_bytes()).get(".".join(module.split(".")[:2])):
        return list(map(tuple, released))
    return hashes_of(own_sources(module, _file_of(module), workspace))


def imports_of(module: str, source: str = "") -> list[tuple[str, ...]]:
    """The parts of each name that a module imports. `source` stands in for its file."""
    file = Path(f"{module}.py") if source else _file_of(module)
    return list(_imported_names(file, Path(file.anchor), source.encode()))


def source_hashes(module: str, source: str, workspace: Path) -> list[tuple[str, str]]:
    """What `module_hashes` would give if this source were saved as a module of the workspace."""
    name, text = f"{module}.py", source.encode()
    own = workspace.resolve() / name
    roots = filter(Path.is_dir, {own.parent, Path.cwd()})  # a notebook imports from its folder too
    files = {file for root in roots for file in own_sources(module, root / name, root, text)}
    imported = sorted({file for file in files if file.name != name} | {own})
    own_hash = hashlib.sha256(text).hexdigest()
    return [(file.name, own_hash if file == own else str(file_hash(file))) for file in imported]


def refuse_edited(hashes: Iterable[tuple[str, str]]) -> None:
    """Refuse a module of these files whose loaded code is older than the file.

    Its answers would be stored as those of the edited file.
    """
    hashes = set(hashes)
    names = {name for name, _ in hashes}
    for module in list(sys.modules.values()):
        spec = inspect.getattr_static(module, "__spec__", None)
        if spec and spec.origin and os.path.basename(spec.origin) in names:
            file = Path(spec.origin)
            if (file.name, now := file_hash(file)) not in hashes:
                continue
            # Importing a module again gives it a new spec.
            if vars(spec).setdefault("_sota_bench_hash", now) != now:
                raise ValueError(
                    f"{file} was edited after it was imported; restart the kernel, or load the "
                    f"module again with importlib.reload and repeat the import of {spec.name}"
                )


def takes_model(function: Any) -> bool:
    try:
        return "model" in inspect.signature(function).parameters
    except ValueError:  # built-in callables have no signature
        return False


@contextmanager
def loading(failure: str) -> Iterator[None]:
    """Turn any error of the user's code into a message that starts with `failure`."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"{failure}: {redacted(repr(error))}") from None


@contextmanager
def importing_from(workspace: Path) -> Iterator[None]:
    """Let systems be modules that lie in the workspace, as they are on disk now."""
    folder, before = workspace.resolve(), set(sys.modules)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        # In a notebook, a module kept from an earlier release would answer for its edited file.
        for name in set(sys.modules) - before:
            top = name.partition(".")[0]
            if top not in before and ((folder / top).is_dir() or (folder / f"{top}.py").exists()):
                compiled = getattr(sys.modules.pop(name), "__cached__", None) or ""
                # Python would reuse this after an edit of the same size, in the same second.
                if "__pycache__" in compiled and Path(compiled).is_relative_to(folder):
                    with suppress(OSError):
                        os.remove(compiled)
