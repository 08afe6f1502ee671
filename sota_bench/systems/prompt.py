"""A prompt as a system: the plain call, with a file's text added to the task's question."""

from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any, Literal

from pydantic import model_validator

from sota_bench.core.task import Strategy
from sota_bench.runs.fingerprint import Identity
from sota_bench.runs.spending import estimated_tokens
from sota_bench.runs.system import Setup
from sota_bench.storage.files import MOST_SETTINGS, reading
from sota_bench.systems.plain_call import with_instructions
from sota_bench.systems.strategy import StrategySystem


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
