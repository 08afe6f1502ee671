"""The release file."""

import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sota_bench._toml import Name, Settings
from sota_bench.runs.systems import System, Texts
from sota_bench.scorer import _FLOORS


def _not_a_number(value: Any) -> Any:
    if isinstance(value, int | float) or str(value).isdecimal():  # pydantic would read a timestamp
        raise ValueError("write a date as YYYY-MM-DD")
    return value


Date = Annotated[datetime.date, BeforeValidator(_not_a_number)]


class Primary(Settings):
    slice: str | None = None
    method: str | None = None


class ReleaseFile(Settings):
    format_version: Literal[1] = 1
    label: Name
    date: Date = Field(default_factory=datetime.date.today)
    model: Name | None = None
    model_cutoff: Date | None = None
    keep_older_rows: bool = False
    slices: Texts = Field(min_length=1)
    repeats: int = Field(1, ge=1, le=100)
    primary: Primary = Primary()
    naive: System
    methods: list[System] = Field(min_length=1)

    @property
    def systems(self) -> list[System]:
        return [self.naive, *self.methods]

    @property
    def model_name(self) -> str:
        return self.model or self.label

    @property
    def uses_a_model(self) -> bool:
        return any(system.kind != "reference detector" for system in self.systems)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        names = [*_FLOORS, *(system.name.casefold() for system in self.systems)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the system name {repeated[0]!r} is taken; give each its own")
        if self.primary.slice not in (None, *self.slices):
            raise ValueError(f"the primary slice {self.primary.slice!r} is not among the slices")
        if self.primary.method not in (None, *(method.name for method in self.methods)):
            raise ValueError(f"the primary method {self.primary.method!r} is not among the methods")
        return self
