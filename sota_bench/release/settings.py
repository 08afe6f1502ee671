"""The release file."""

import datetime
import importlib
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from sota_bench.core.context import Limits
from sota_bench.release.lineups import SEPARATOR, for_models, is_per_model, other_models, with_model
from sota_bench.runs.budget import BudgetLimits
from sota_bench.runs.models.listed_prices import prices_for
from sota_bench.runs.models.provider import NamedProvider
from sota_bench.runs.spending import Price, Prices
from sota_bench.storage.settings import Name, Settings, Texts
from sota_bench.systems.agent import AgentSystem
from sota_bench.systems.base import BaseSystem
from sota_bench.systems.kinds import NamedSystem
from sota_bench.systems.strategy import StrategySystem


def _not_a_number(value: Any) -> Any:
    if isinstance(value, int | float) or str(value).isdecimal():  # pydantic would read a timestamp
        raise ValueError("write a date as YYYY-MM-DD")
    return value


Date = Annotated[datetime.date, BeforeValidator(_not_a_number)]


def _by_model(prices: Any) -> Any:
    if not isinstance(prices, dict):
        return prices
    for name, price in prices.items():
        if isinstance(price, dict) and any(isinstance(each, dict) for each in price.values()):
            raise ValueError(f'put quotes around a name with a dot in it: "{name}.…"')
    own = {name: value for name, value in prices.items() if not isinstance(value, dict | Price)}
    return {name: prices[name] for name in prices.keys() - own} | ({"": own} if own else {})


#: Prices by model. Those that name no model have the key "".
PriceTable = Annotated[dict[str, Price], BeforeValidator(_by_model)]
#: By system: what one run cost, if that was not measured.
Costs = dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]]


class Model(Settings):
    """One of a release's several models. What it leaves out, it takes from the file."""

    name: Name
    #: Names its systems and its pins, so that one model can be listed twice with other options.
    label: Name | None = None
    provider: NamedProvider | None = None
    prices: PriceTable = {}
    costs: Costs = {}
    model_cutoff: Date | None = None
    date: Date | None = None
    sequence: int | None = Field(None, ge=1)


def _with_models(given: dict[str, Any]) -> dict[str, Any]:
    """Each model as a table with its cutoff, and a label for them all."""
    if "model" in given:
        raise ValueError("give `model` or `models`, not both")
    if not (isinstance(models := given["models"], list) and models):
        raise ValueError('list the models, as in models = ["first", { name = "second" }]')
    cutoff = {"model_cutoff": given.get("model_cutoff")}
    tables = [{"name": each} if isinstance(each, str) else each for each in models]
    tables = [cutoff | each if isinstance(each, dict) else each for each in tables]
    labels = [str(t.get("label") or t.get("name")) for t in tables if isinstance(t, dict)]
    label = ", ".join(labels) if len(", ".join(labels)) <= 100 else f"{len(labels)} models"
    return {"label": label or "models"} | given | {"models": tables}


class Primary(Settings):
    slice: str | None = None
    method: str | None = None
    model: str | None = None


class Lineup(Settings):
    naive: NamedSystem
    methods: list[NamedSystem] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [system.name.casefold() for system in (self.naive, *self.methods)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the system name {repeated[0]!r} is taken; give each its own")
        return self


class Repair(Settings):
    """How patches are evaluated."""

    jobs: int | None = Field(default=None, ge=1, le=4096)
    seconds: float = Limits.seconds
    test_seconds: float = Limits.test_seconds
    memory_mb: int = Limits.memory_mb
    sandbox: bool = True

    @property
    def limits(self) -> Limits:
        return Limits(**self.model_dump(exclude={"jobs"}))


class ReleaseFile(Lineup):
    format_version: Literal[1] = 1
    label: Name
    #: What the release compares, for the top of its report.
    description: str = ""
    date: Date = Field(default_factory=datetime.date.today)
    #: For a model whose date is not known: its place in its series. The pins then have no date.
    sequence: int | None = Field(None, ge=1)
    #: `naive` is one fixed tool, not this model, so the delta only tracks the raw score.
    fixed_reference: bool = False
    model: Name | None = None
    models: list[Model] = []
    #: With `models`, the latest of theirs, since all are scored on the same rows.
    model_cutoff: Date | None = Field(None, validate_default=True)
    keep_older_rows: bool = False
    #: Score the flaws that the memory control names too.
    keep_recalled_rows: bool = False
    #: Also pay for answers on the splits that no score is taken on.
    all_splits: bool = False
    slices: Texts = Field(min_length=1)
    #: Modules that register tasks or kinds of system.
    plugins: Texts = []
    repeats: int = Field(1, ge=1, le=100)
    primary: Primary = Primary()
    #: Other systems for some slices, by each slice as `slices` writes it.
    on: dict[str, Lineup] = {}
    repair: Repair = Repair()
    #: Of a Dask cluster, for scans and the evaluation of patches.
    scheduler: str | None = None
    provider: NamedProvider | None = None
    prices: PriceTable = {}
    costs: Costs = {}
    #: Of `prices` and `costs`, for the axes of charts.
    currency: str = ""
    budget: BudgetLimits = BudgetLimits()
    #: Ask about only this many twin pairs or single rows of each slice.
    sample: int | None = Field(None, ge=1)
    #: The user's clones, by OWNER/NAME.
    repos: dict[str, str] = {}
    #: Our name for each of the user's columns.
    columns: dict[str, str] = {}
    #: The report will be passed on, so it holds no code and no reply.
    shared: bool = False

    @model_validator(mode="before")
    @classmethod
    def _plugins_first(cls, given: Any) -> Any:
        names = given.get("plugins", []) if isinstance(given, dict) else []
        for name in TypeAdapter(Texts).validate_python(names):
            try:
                importlib.import_module(name)
            except Exception as error:
                raise ValueError(f"cannot import the plugin {name}: {error!r}") from None
        return given

    @model_validator(mode="before")
    @classmethod
    def _provider_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = _with_models(given) if "models" in given else given
        given = {"label": given["model"]} | given if "model" in given else given
        tables = [given, *given.get("models", [])]
        if not any(isinstance(table, dict) and "provider" in table for table in tables):
            return given
        if not given.keys() & {"model", "models"}:
            raise ValueError("with a provider, give the name of its model as `model`")
        given = {"naive": "naive"} | given
        if isinstance(lineups := given.get("on"), dict):
            plain = {"naive": "naive"}
            given["on"] = {k: plain | v if isinstance(v, dict) else v for k, v in lineups.items()}
        return given

    @field_validator("model_cutoff")
    @classmethod
    def _latest(cls, own: datetime.date | None, info: ValidationInfo) -> datetime.date | None:
        cutoffs = (model.model_cutoff for model in info.data.get("models", []))
        return max(filter(None, cutoffs), default=own)

    def _alone(self, model: Model) -> Self:
        prices = {model.name: self.prices[""]} if "" in self.prices else {}
        prices |= {name: price for name, price in self.prices.items() if name}
        own = {key: getattr(model, key) for key in ("provider", "date") if getattr(model, key)}
        return self.model_copy(
            update={
                "label": model.label or model.name,
                "model": model.name,
                "models": [],
                "model_cutoff": model.model_cutoff,
                "sequence": model.sequence or (None if model.date else self.sequence),
                "prices": prices | {k or model.name: price for k, price in model.prices.items()},
                "costs": self.costs | model.costs,
                **own,
            }
        )

    @property
    def by_label(self) -> dict[str, Self]:
        """The settings of each model, as a file for it alone would have them."""
        return {each.label: each for each in map(self._alone, self.models)} or {self.label: self}

    @property
    def has_several_models(self) -> bool:
        return len(self.models) > 1

    def own_name(self, system: str) -> str:
        """A system's name without its model's label."""
        return system.rpartition(SEPARATOR)[2] if self.has_several_models else system

    def of_system(self, system: str) -> Self:
        """The settings of a system's model. For one that belongs to none, these."""
        if self.has_several_models:
            return self.by_label.get(system.rpartition(SEPARATOR)[0], self)
        return self._alone(self.models[0]) if self.models else self

    def naives_of(self, systems: Iterable[str]) -> dict[str, str]:
        """By method, its plain call, which is the nearest one before it in `systems_on`."""
        naive, *others = systems
        naives = {}
        for name in others:
            if self.own_name(name) == self.own_name(naive):
                naive = name
            else:
                naives[name] = naive
        return naives

    def _written(self, given: str) -> list[BaseSystem]:
        lineup = self.on.get(given, self)
        return [lineup.naive, *lineup.methods]

    @property
    def written_systems(self) -> list[BaseSystem]:
        """Those of all slices, as the file writes them."""
        return [system for given in self.slices for system in self._written(given)]

    def systems_on(self, given: str) -> list[BaseSystem]:
        """Naive first. With several models, those of each, under names like "MODEL · naive"."""
        models = {label: each.model_name for label, each in self.by_label.items()}
        if self.has_several_models:
            return for_models(self._written(given), models)
        return [with_model(system, *models.values()) for system in self._written(given)]

    @property
    def primary_method(self) -> str:
        """The primary method's name, as the release's tables have it."""
        wanted, systems = self.primary, self.systems_on(self.primary.slice or self.slices[0])
        for name in self.naives_of(system.name for system in systems):
            is_named = wanted.method in (None, name, self.own_name(name))
            if is_named and wanted.model in (None, self.of_system(name).label):
                return name
        of_model = f" of {wanted.model}" if wanted.model else ""
        raise ValueError(f"the primary method {wanted.method!r} is not among the methods{of_model}")

    @property
    def systems(self) -> list[BaseSystem]:
        return [system for given in self.slices for system in self.systems_on(given)]

    @property
    def model_name(self) -> str:
        return self.model or self.label

    @property
    def uses_a_model(self) -> bool:
        return any(system.uses_a_model(bool(self.model or self.models)) for system in self.systems)

    @property
    def missing_cutoffs(self) -> str | None:
        """A clause that names the models with no cutoff, if other models have one."""
        labels = [label for label, each in self.by_label.items() if not each.model_cutoff]
        if self.model_cutoff and labels:
            return f"the training cutoff of {', '.join(labels)} is not given"
        return None

    @property
    def price_list(self) -> Prices:
        """The file's own prices. If it gives no price and no cost, the providers' list prices."""
        files = self.by_label.values()
        given = {k or each.model_name: price for each in files for k, price in each.prices.items()}
        if any(each.costs for each in files):
            return given
        called = [(each.provider, each.model_name) for each in files if each.provider]
        for system in self.systems:
            own = self.of_system(system.name)
            chosen = system.provider if isinstance(system, AgentSystem) else None
            if provider := chosen or own.provider:
                called += [(provider, name) for name in (own.model_name, *other_models(system))]
        return prices_for(called, given)

    @model_validator(mode="after")
    def _models_differ(self) -> Self:
        if not self.has_several_models:
            return self
        labels = [(model.label or model.name).casefold() for model in self.models]
        if twice := [label for label in labels if labels.count(label) > 1]:
            raise ValueError(f"the model {twice[0]!r} is listed twice; give each its own `label`")
        written = self.written_systems
        for name in (*self.by_label, *(system.name for system in written)):
            if SEPARATOR.strip() in name:
                raise ValueError(f"{SEPARATOR.strip()} joins a model to a system; rename {name!r}")
        if not any(map(is_per_model, written)):
            raise ValueError(
                "no system depends on the model; write {model} in the paths of `predictions`, "
                "or give a system per_model = true"
            )
        for system in written:
            if isinstance(system, StrategySystem) and not is_per_model(system):
                raise ValueError(
                    f"{system.name} asks the model, so it cannot have per_model = false"
                )
        prices = self.price_list
        for model in self.models:
            if self._alone(model).prices.get(model.name) not in (None, prices.get(model.name)):
                raise ValueError(f"{model.name} is given two prices, and a budget needs one")
        return self

    @model_validator(mode="after")
    def _models_have_providers_and_prices(self) -> Self:
        for system in (systems := self.systems):
            if isinstance(system, StrategySystem) and not self.of_system(system.name).provider:
                raise ValueError(f'{system.name} needs a provider, such as provider = "anthropic"')
        others = (name for system in systems for name in other_models(system))
        called = {each.model_name for each in self.by_label.values() if each.provider}
        models = {*called, *others} if called else set()
        if self.budget.cost is not None and (unpriced := models - self.price_list.keys()):
            raise ValueError(
                f"a budget on cost needs prices for {', '.join(sorted(unpriced))}; give `input` "
                f'and `output`, for a million tokens, under [prices."{min(unpriced)}"]'
            )
        return self

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if unlisted := self.on.keys() - set(self.slices):
            raise ValueError(f"`on` names {min(unlisted)!r}, which is not among the slices")
        if self.primary.slice not in (None, *self.slices):
            raise ValueError(f"the primary slice {self.primary.slice!r} is not among the slices")
        if self.primary.model not in (None, *self.by_label):
            raise ValueError(f"the primary model {self.primary.model!r} is not among the models")
        _ = self.primary_method
        names = {system.name for system in self.written_systems}
        if unknown := {k for each in self.by_label.values() for k in each.costs} - names:
            raise ValueError(f"`costs` names {min(unknown)!r}, which is not among the systems")
        return self
