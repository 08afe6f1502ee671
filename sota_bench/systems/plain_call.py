"""Makes `model.run(target.prompt)` in a user's function the very call that `naive` makes.

The text alone would not do. The plain call also has the provider enforce the reply's schema, and
divides a tree that does not fit the context. A method without those would lose for no fault of its
own.
"""

import inspect
import json
from collections.abc import Callable
from functools import partial
from typing import Any

from sota_bench.core.forms import Schema
from sota_bench.core.targets import Target
from sota_bench.core.task import Strategy
from sota_bench.runs.models.adapter import ModelAdapter, Reply, Replying
from sota_bench.runs.system import Setup


def room_for(strategy: Strategy | None, setup: Setup) -> dict[str, int]:
    """The argument `prompt_tokens`, if the strategy takes it and the context's size is known."""
    provider = setup.provider
    fills = strategy and "prompt_tokens" in inspect.signature(strategy).parameters
    if fills and provider and provider.context_tokens:
        return {"prompt_tokens": provider.context_tokens - provider.max_output_tokens}
    return {}


def _editing(model: ModelAdapter, edit: Callable[[str], str]) -> ModelAdapter:
    return Replying(lambda prompt, schema: model._counted_reply(edit(prompt), schema))


class _AsPlainCall(ModelAdapter):
    """Sends a prompt that holds `target.prompt` as the plain call would, and any other as it is."""

    def __init__(self, model: ModelAdapter, target: Target, naive: Strategy) -> None:
        self._model, self._target, self._naive = model, target, naive

    def run(self, prompt: str) -> str:
        target = self._target.with_source()
        before, question, after = prompt.partition(target.prompt)
        if not question:
            return self._model.run(prompt)
        answer = self._naive(target, _editing(self._model, lambda own: before + own + after))
        return answer if isinstance(answer, str) else json.dumps(answer)

    def _counted_reply(self, prompt: str, schema: Schema | None) -> Reply:
        return self._model._counted_reply(prompt, schema)


def with_instructions(naive: Strategy, text: str) -> Strategy:
    """The plain call, with `text` after the question, or first if a prompt starts otherwise."""

    def ask(target: Target, model: ModelAdapter) -> Any:
        def edit(prompt: str) -> str:
            question = target.task if prompt.startswith(target.task) else ""
            rest = prompt.removeprefix(question).lstrip("\n")
            return "\n\n".join(filter(None, [question.rstrip(), text, rest]))

        return naive(target, _editing(model, edit))

    return ask


def with_plain_call(function: Callable[..., Any], setup: Setup) -> Callable[..., Any]:
    """Wrap a function of a target and a `model`, so that its model knows the plain call."""
    if not (naive := setup.task.strategies.get("naive")):
        return function
    naive = partial(naive, **room_for(naive, setup))
    return lambda target, model: function(target, model=_AsPlainCall(model, target, naive))
