"""A system as a release file names it: Python code to call, or recorded answers."""

import hashlib
import importlib.util
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from glob import glob
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, JsonValue, model_validator

from sota_bench._files import digest
from sota_bench._toml import Name, Settings
from sota_bench.adapters import ModelAdapter
from sota_bench.runs._imports import own_sources
from sota_bench.runs.runner import Ask
from sota_bench.targets import _QUESTION

Texts = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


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
                del sys.modules[name]


class System(Settings):
    name: Name
    #: "module:name" of a function of a `Target`, or of a `ModelAdapter` or its class.
    python: str | None = None
    #: Keyword arguments for that function or class.
    settings: dict[str, JsonValue] = {}
    #: Patterns of further files, such as prompts, whose change makes a new run.
    watch: Texts = []
    #: Files or folders of recorded answers, a file for each repeat. "{slice}" is the slice's name.
    predictions: Texts = []

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.python) == bool(self.predictions):
            raise ValueError("give either `python` or `predictions`")
        if self.python and not all(self.python.partition(":")):
            raise ValueError(f'write python as "module:name", not {self.python!r}')
        return self

    @property
    def kind(self) -> str:
        if not self.python:
            return "recorded answers"
        return "reference detector" if self.python.startswith("sota_bench.reference") else "code"

    def _source_files(self, workspace: Path) -> list[Path]:
        module = str(self.python).partition(":")[0]
        try:
            spec = importlib.util.find_spec(module)
        except Exception as error:
            raise ValueError(f"{self.name}: cannot import {module}: {error}") from None
        if spec is None or spec.origin is None:
            raise ValueError(f"{self.name}: no module {module}; put it beside the release file")
        return own_sources(module, Path(spec.origin), workspace)

    def fingerprint(self, model: str, workspace: Path) -> str:
        """Changes with the model, the prompt, a setting, or any of the system's own source."""
        files = self._source_files(workspace)
        for pattern in self.watch:
            watched = [
                workspace / name for name in glob(pattern, root_dir=workspace, recursive=True)
            ]
            if not any(map(Path.is_file, watched)):
                raise ValueError(f"{self.name}: watch = {pattern!r} matches no file")
            files += sorted(filter(Path.is_file, watched))
        contents = [(file.name, hashlib.sha256(file.read_bytes()).hexdigest()) for file in files]
        return digest([model, self.python, self.settings, _QUESTION, contents])[:16]

    def load(self) -> Ask:
        try:
            found: Any = pkgutil.resolve_name(str(self.python))
            if isinstance(found, type):
                found = found(**self.settings)
            elif self.settings:
                found = partial(found, **self.settings)
        except Exception as error:
            raise ValueError(f"{self.name}: cannot load {self.python}: {error!r}") from None
        if isinstance(found, ModelAdapter):
            return lambda target: found.run(target.prompt)
        if not callable(found):
            raise ValueError(f"{self.name}: {self.python} is no function and no ModelAdapter")
        ask: Ask = found
        return ask
