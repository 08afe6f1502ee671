"""A task's own ways to ask the release's model, and its plain call with the user's text added."""

import inspect
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any, ClassVar, Literal

from pydantic import model_validator

from sota_bench.core.targets import PatchTarget, Target
from sota_bench.core.task import Ask, Strategy
from sota_bench.runs.fingerprint import Identity
from sota_bench.runs.meter import Meter
from sota_bench.runs.models.adapter import StubAdapter
from sota_bench.runs.models.conversation import over_models
from sota_bench.runs.runner import Calls
from sota_bench.runs.spending import estimated_tokens
from sota_bench.runs.system import Setup
from sota_bench.storage.files import MOST_SETTINGS, reading
from sota_bench.systems.base import BaseSystem
from sota_bench.systems.plain_call import room_for, with_instructions


def rehearse(strategy: Strategy, target: Target, *, longest: bool) -> list[str]:
    """The prompts that a strategy sends if the model ends at once, or takes every further step."""
    prompts = []
    going_on = {"verdict": "vulnerable", "findings": [{}] * 1000, "action": "list"}
    ending = {"verdict": "not vulnerable", "action": "answer", "findings": []}
    reply = json.dumps({"ruling": "rejected"} | (going_on if longest else ending))

    def model(prompt: str) -> str:
        prompts.append(prompt)
        return reply

    if isinstance(target, PatchTarget):
        target = replace(target, try_patch=lambda _: (not longest, ""))
    strategy(target, StubAdapter(model))
    return prompts


class StrategySystem(BaseSystem):
    strategy: str

    needs_source: ClassVar[bool] = True
    can_match_twins: ClassVar[bool] = False

    @model_validator(mode="before")
    @classmethod
    def _with_a_name(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"name": given["strategy"]} | given

    @property
    def described(self) -> str:
        return f"strategy {self.strategy}"

    @property
    def other_models(self) -> list[str]:
        """The models that it calls in addition to the release's own."""
        return [str(self.settings["verifier"])] if "verifier" in self.settings else []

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
        parameters = list(inspect.signature(task.strategies[self.strategy]).parameters)[2:]
        allowed = [name for name in parameters if name != "prompt_tokens"]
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

    def load(self, setup: Setup, meter: Meter) -> Ask:
        if not setup.provider:
            raise ValueError(f"{self.name} needs a provider")
        models = dict(zip(["model", "verifier"], [setup.model, *self.other_models], strict=False))
        return over_models(self._strategy(setup), setup.provider, meter, **models)

    @contextmanager
    def calls(self, setup: Setup, meter: Meter) -> Iterator[Calls]:
        jobs = self.concurrency or (setup.provider.concurrency if setup.provider else None)
        yield Calls(self._asker(setup, meter), jobs, self.timeout)

    def rehearse(self, question: Target, setup: Setup, *, longest: bool) -> list[str]:
        """The prompts that it would send, found without calling a model."""
        return rehearse(self._strategy(setup), self._shown(question, setup), longest=longest)


class PromptSystem(StrategySystem):
    #: The path of a text file.
    prompt: str
    strategy: Literal["naive"] = "naive"

    @model_validator(mode="before")
    @classmethod
    def _with_a_name(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"name": PurePath(str(given["prompt"])).stem} | given

    @property
    def described(self) -> str:
        return f"the plain call with {PurePath(self.prompt).name}"

    def text(self, workspace: Path) -> str:
        """What it adds to the question."""
        if not (path := workspace / self.prompt).is_file():
            raise ValueError(f"`prompt` names a text file, and there is none at {str(path)!r:.200}")
        with reading(path, MOST_SETTINGS) as file:
            if not (text := file.read().strip()):
                raise ValueError("the prompt is empty")
            if "\0" in text:
                raise ValueError("the prompt is not plain text; save it again as UTF-8")
        return text

    def _room(self, setup: Setup) -> dict[str, int]:
        taken = estimated_tokens(self.text(setup.workspace))
        return {name: tokens - taken for name, tokens in super()._room(setup).items()}

    def identity(self, setup: Setup) -> Identity:
        plain = super().identity(setup)
        return replace(plain, facts=[*plain.facts, self.text(setup.workspace)])

    def _strategy(self, setup: Setup) -> Strategy:
        return with_instructions(super()._strategy(setup), self.text(setup.workspace))
