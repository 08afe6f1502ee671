"""A system's way to the model. Every request counts against the budget, and is paid for once."""

import pkgutil
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from sota_bench.core.digests import digest
from sota_bench.core.forms import Schema
from sota_bench.core.targets import Target
from sota_bench.core.task import Ask
from sota_bench.runs.errors import CallError, NoAnswerError, StopError, stopping
from sota_bench.runs.failures import CAUSES
from sota_bench.runs.meter import Meter
from sota_bench.runs.models.adapter import ModelAdapter, Reply, Replying
from sota_bench.runs.models.provider import AMPLE_OUTPUT_TOKENS, Provider
from sota_bench.runs.modules import loading, takes_model
from sota_bench.runs.spending import estimated_tokens
from sota_bench.runs.usage import Usage

#: Turns all but letters into spaces. A pattern would take ten times as long to count the words.
_LETTERS_ONLY = bytes(byte if bytes([byte]).isalpha() else ord(" ") for byte in range(256))


def _looks_truncated(prompt: str, counted: int | None) -> bool:
    """Some servers drop what exceeds their context. No tokenizer has fewer tokens than words."""
    if not counted or counted * 4 > len(prompt):
        return False
    return len(prompt.encode(errors="replace").translate(_LETTERS_ONLY).split()) > counted


def _connect(provider: Provider, model: str) -> Callable[..., Reply]:
    """A function like `Client.reply`, for a provider that we know or the user's own adapter."""
    if provider.is_known:
        from sota_bench.runs.models.client import Client  # the HTTP library loads slowly

        return Client(provider, model).reply
    with loading(f"cannot load the provider {provider.name}"):
        if isinstance(found := pkgutil.resolve_name(provider.name), type):
            found = found(**({"model": model} if takes_model(found) else {}) | provider.options)
    if not isinstance(found, ModelAdapter):
        raise ValueError(f"the provider {provider.name} is no ModelAdapter")
    return lambda prompt, schema, meter: meter(partial(found._counted_reply, prompt, schema))


class _Conversation:
    """One target's calls. After a crash, those already made are replayed from the journal."""

    def __init__(self, provider: Provider, meter: Meter, target_id: str) -> None:
        self._provider, self._meter, self._target_id = provider, meter, target_id
        self._earlier = list(meter.writer.earlier.calls.get(target_id, []))
        # Kept here, since a thread that the system starts itself does not inherit it.
        self._stopping = stopping()
        #: Why the run has to end, if a call has found that it must.
        self.stop: StopError | None = None

    def reply(self, model: str, prompt: str, schema: Schema | None) -> Reply:
        request = digest([model, prompt])[:20]
        for call in self._earlier:
            if call["request"] == request:
                self._earlier.remove(call)
                return Reply(**call["reply"])
        try:
            return self._call(request, model, prompt, schema)
        except StopError as error:
            self.stop = error
            raise

    def _call(self, request: str, model: str, prompt: str, schema: Schema | None) -> Reply:
        provider, size = self._provider, estimated_tokens(prompt)
        room = provider.max_output_tokens if provider.is_limit_chosen else AMPLE_OUTPUT_TOKENS
        if provider.context_tokens and size + room > provider.context_tokens:
            raise CallError(
                f"too large for the context: about {size:,} tokens and a reply of {room:,} "
                f"exceed context_tokens, {provider.context_tokens:,}",
                cause="too_long",
            )
        self._meter.writer.keep_prompt(self._target_id, prompt)
        metered = partial(
            self._metered, request, model, prompt, provider.most_usage(prompt, schema)
        )
        try:
            return provider._connections[model](prompt, schema, metered)
        except CallError as error:
            if error.cause != "too_long" and not isinstance(error, NoAnswerError):
                self._meter.note_failure(self._target_id, model, error)
            raise

    def _metered(
        self, request: str, model: str, prompt: str, most: Usage, send: Callable[[], Reply]
    ) -> Reply:
        """Send one request within the budget, and journal it."""
        budget = self._meter.budget

        def record(usage: Usage, **entry: Any) -> None:
            if budget.limits:
                budget.charge(budget.due_for(model, most, usage))
            entry["seconds"] = round(time.perf_counter() - start, 4)
            self._meter.writer.append({"call_for": self._target_id, "model": model, **entry})

        with budget.reserving(model, most):
            if self._stopping.is_set():
                raise StopError("the run is ending")
            start = time.perf_counter()
            try:
                reply = send()
            except StopError:
                raise
            except Exception as error:
                # Of the user's own adapter, any failure may have been billed.
                ours = error if isinstance(error, CallError) else None
                if (usage := ours.usage if ours else {}) is not None:
                    cause = CAUSES[(ours and ours.cause) or "error"]
                    said = usage | {"failure": cause.summary}
                    record(usage, request="", reply=said, cause=cause.name)
                raise
            usage = stated = {k: value for k, value in vars(reply).items() if value is not None}
            if not self._provider.is_known:  # it counts no tokens, and is told no longest reply
                texts = {"input_tokens": prompt, "output_tokens": reply.text}
                usage = {name: estimated_tokens(text) for name, text in texts.items()} | stated
            truncated = _looks_truncated(prompt, reply.input_tokens)
            record(usage, request=request, reply=stated, truncated=truncated)
        self._meter.has_replied = True
        return reply


def over_models(
    function: Callable[..., Any], provider: Provider, meter: Meter, **models: str
) -> Ask:
    """Call `function` with each target, and with a metered adapter for each of these keywords."""
    for name in set(models.values()) - provider._connections.keys():
        provider._connections[name] = _connect(provider, name)  # a missing key stops the run here

    def ask(target: Target) -> Any:
        conversation = _Conversation(provider, meter, target.target_id)
        adapters = {k: Replying(partial(conversation.reply, name)) for k, name in models.items()}
        try:
            return function(target, **adapters)
        finally:
            if conversation.stop:  # a system that catches it must not turn it into an answer
                raise conversation.stop

    return ask
