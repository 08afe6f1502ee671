"""Importing an app from a row's source, and its probes from their file."""

import importlib.util
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from sota_bench.corpus.differential import Differential
from sota_bench.corpus.probe import Principal, Probe
from sota_bench.storage.checkout import Checkout, version_of

Source = Mapping[str, str]


@contextmanager
def imported(path: Path) -> Iterator[ModuleType]:
    """Import a file under a name of its own, so that variants of one app never share state."""
    name = f"_sota_bench_{secrets.token_hex(6)}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ValueError(f"{path} is not a Python file")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
        yield module
    finally:
        for loaded in [each for each in sys.modules if each.startswith(name)]:
            del sys.modules[loaded]


@contextmanager
def main_module(source: Source) -> Iterator[ModuleType]:
    """The `main` module of the one package in `source`."""
    with Checkout() as checkout:
        mains = list(checkout.show(version_of(source)).glob("*/main.py"))
        if len(mains) != 1:
            raise ValueError("the source must hold one package with a main.py")
        with imported(mains[0].with_name("__init__.py")) as package:
            yield importlib.import_module(".main", package.__name__)


def probes_in(module: ModuleType) -> dict[str, list[Any]]:
    """A new instance of each probe in a module, by handler."""
    by_handler: dict[str, list[Any]] = {}
    for each in vars(module).values():
        is_probe = isinstance(each, type) and issubclass(each, Probe | Differential)
        if is_probe and hasattr(each, "handler"):
            by_handler.setdefault(each.handler, []).append(each())
    return by_handler


def read_probes(probe_file: Path) -> tuple[list[str], dict[str, Principal]]:
    """The handlers that a file probes, and its principals."""
    try:
        with imported(probe_file) as module:
            handlers = list(probes_in(module)) if hasattr(module, "PRINCIPALS") else []
    except Exception as error:
        raise ValueError(f"cannot load {probe_file}: {type(error).__name__}: {error}") from None
    if not handlers:
        raise ValueError(f"{probe_file} needs PRINCIPALS and a Probe subclass with a handler")
    match module.PRINCIPALS:
        case {**principals} if all(isinstance(each, Principal) for each in principals.values()):
            return handlers, dict(module.PRINCIPALS)
    raise ValueError(f'in {probe_file}, write PRINCIPALS as {{"owner": Principal(…), …}}')
