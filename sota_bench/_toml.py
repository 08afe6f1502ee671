"""Settings files that people type, checked against a model."""

import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from sota_bench._files import reading


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, protected_namespaces=())


_S = TypeVar("_S", bound=Settings)
_PLAINER = {"extra_forbidden": "unknown key; check its spelling", "missing": "this key is required"}


def read_toml(path: Path, model: type[_S]) -> _S:
    with reading(path) as file:
        try:
            return model.model_validate(tomllib.loads(file.read()))
        except ValidationError as error:
            problems = []
            for each in error.errors():
                parts = (part + 1 if isinstance(part, int) else part for part in each["loc"])
                where = ".".join(map(str, parts))
                what = _PLAINER.get(each["type"], each["msg"].removeprefix("Value error, "))
                problems.append(f"{where}: {what}" if where else what)
            raise ValueError("; ".join(problems)) from None
