"""One of a task's own ways to ask the release's model."""

import inspect
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

from pydantic import model_validator

from sota_bench.core.targets import Target
from sota_bench.core.task import Ask, Strategy
from sota_bench.runs.fingerprint import Identity
from sota_bench.runs.meter import Meter, over_models
from sota_bench.runs.runner import Calls
from sota_bench.runs.system import Setup
from sota_bench.strategies.rehearsal import rehearse
from sota_bench.systems.base import BaseSystem
from sota_bench.systems.plain_call import room_for


class StrategySystem(BaseSystem):
    strategy: str

    @model_validator(mode="before")
    @classmethod
    def _with_a_name(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"name": given["strategy"]} | given

    @property
    def described(self) -> str:
        return f"strategy {self.strategy}"

    @property
    def needs_source(self) -> bool:
        return True

    @property
    def can_match_twins(self) -> bool:
        return False

    @property
    def other_models(self) -> list[str]:
        """The models that it calls in addition to the release's own."""
        return [str(self.settings["verifier"])] if "verifier" in self.settings else []

    def _parameters(self, setup: Setup) -> list[str]:
        return list(inspect.signature(setup.task.strategies[self.strategy]).parameters)[2:]

    def _room(self, setup: Setup) -> dict[str, int]:
        return room_for(setup.task.strategies[self.strategy], setup)

    def check(self, setup: Setup) -> None:
        task = setup.task
        if self.strategy.endswith((".md", ".txt")):
            raise ValueError(f'give a prompt as {{ prompt = "{self.strategy}" }}')
        if self.strategy not in task.strategies:
            raise ValueError(
                f"no strategy is named {self.strategy!r} for the {task.name} task; "
                f"choose from {', '.join(task.strategies) or 'other kinds of system'}"
            )
        allowed = [name for name in self._parameters(setup) if name != "prompt_tokens"]
        for key, value in self.settings.items():
            if key not in allowed:
                only = ", ".join(allowed) or "none"
                raise ValueError(f"{self.strategy} has no setting {key}, only: {only}")
            if key == "verifier" and not (isinstance(value, str) and value):
                raise ValueError("verifier is the name of a model of the same provider")
            if key != "verifier" and not (type(value) is int and 1 <= value <= 1000):
                raise ValueError(f"{key} is a whole number from 1 to 1000")

    def identity(self, setup: Setup) -> Identity:
        # The prompts count, and not the code around them.
        prompts = rehearse(setup.task.strategies[self.strategy], setup.task.example, longest=True)
        what = [self.kind, self.strategy]
        return self.identity_of(
            what, setup, prompt=prompts, uses_provider=True, room=self._room(setup)
        )

    def _strategy(self, setup: Setup) -> Strategy:
        settings = {name: value for name, value in self.settings.items() if name != "verifier"}
        return partial(setup.task.strategies[self.strategy], **settings, **self._room(setup))

    def load(self, setup: Setup, meter: Meter | None) -> Ask:
        if meter is None:
            raise ValueError(f"{self.name} needs a provider")
        verifier = dict(zip(["verifier"], self.other_models, strict=False))
        return over_models(self._strategy(setup), meter, model=setup.model, **verifier)

    def calls(self, setup: Setup) -> AbstractContextManager[Calls]:
        jobs = self.concurrency or (setup.provider.concurrency if setup.provider else None)
        return nullcontext(Calls(partial(self._asker, setup), jobs, self.timeout))

    def rehearse(self, question: Target, setup: Setup, *, longest: bool) -> list[str]:
        """The prompts that it would send, found without calling a model."""
        target = setup.task.show(question, setup, self.needs_source)
        return rehearse(self._strategy(setup), target, longest=longest)
