"""A system's way to the model. Every request counts against the budget, and is paid for once."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sota_bench.core.digests import digest
from sota_bench.core.targets import Target
from sota_bench.core.task import Ask
from sota_bench.runs.errors import CallError, NoAnswerError, StopError, stopping
from sota_bench.runs.failures import CAUSES
from sota_bench.runs.journal import Writer
from sota_bench.runs.models.adapter import Attempt, ModelAdapter, Reply, Schema
from sota_bench.runs.models.provider import Provider
from sota_bench.runs.spending import Budget, estimated_tokens
from sota_bench.runs.usage import Usage

_FAILURES_BEFORE_A_REPLY = 4
#: Turns all but letters into spaces. A pattern would take ten times as long to count the words.
_LETTERS_ONLY = bytes(byte if bytes([byte]).isalpha() else ord(" ") for byte in range(256))


def _looks_truncated(prompt: str, counted: int | None) -> bool:
    """Some servers drop what exceeds their context. No tokenizer has fewer tokens than words."""
    if not counted or counted * 4 > len(prompt):
        return False
    return len(prompt.encode(errors="replace").translate(_LETTERS_ONLY).split()) > counted


@dataclass
class Meter:
    """Shared by the targets of one run."""

    provider: Provider
    budget: Budget
    writer: Writer
    replies: int = 0
    failed_targets: set[str] = field(default_factory=set)

    def _attempt(
        self, target_id: str, model: str, prompt: str, most: Usage, send: Attempt
    ) -> Reply:
        """One request, within the budget and on record."""
        with self.budget.reserving(partial(self.budget.most_for, model, most)):
            if stopping().is_set():
                raise StopError("the run is ending")
            start = time.perf_counter()

            def record(usage: Usage, **entry: Any) -> None:
                if self.budget.limits:
                    self.budget.charge(self.budget.due_for(model, most, usage))
                seconds = round(time.perf_counter() - start, 4)
                self.writer.append(
                    {"call_for": target_id, "model": model, **entry, "seconds": seconds}
                )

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
            stated = {name: value for name, value in vars(reply).items() if value is not None}
            guessed = {}
            if not self.provider.is_known:  # it counts no tokens, and is told no longest reply
                texts = {"input_tokens": prompt, "output_tokens": reply.text}
                guessed = {name: estimated_tokens(text) for name, text in texts.items()}
            truncated = _looks_truncated(prompt, reply.input_tokens)
            request = _request(model, prompt)
            record(guessed | stated, request=request, reply=stated, truncated=truncated)
            self.replies += 1
        return reply

    def _give_up_if_dead(self, model: str, error: CallError) -> None:
        # A run with earlier replies may have only its unlucky targets left.
        earlier = (call["request"] for each in self.writer.earlier.calls.values() for call in each)
        is_many = len(self.failed_targets) >= _FAILURES_BEFORE_A_REPLY
        if is_many and not (self.replies or any(earlier)):
            remedy = CAUSES[error.cause or "error"].remedy
            raise StopError(f"{model} has given no reply so far: {error}; {remedy}") from None

    def call(self, target_id: str, model: str, prompt: str, schema: Schema | None) -> Reply:
        size, longest = estimated_tokens(prompt), self.provider.least_output_tokens
        if (context := self.provider.context_tokens) and size + longest > context:
            raise CallError(
                f"too large for the context: about {size:,} tokens and a reply of {longest:,} "
                f"exceed context_tokens, {context:,}",
                cause="too_long",
            )
        self.writer.keep_prompt(target_id, prompt)
        most = self.provider.most_usage(prompt, schema)
        attempt = partial(self._attempt, target_id, model, prompt, most)
        try:
            return self.provider.connection(model)._metered_reply(prompt, schema, attempt)
        except CallError as error:
            if error.cause != "too_long" and not isinstance(error, NoAnswerError):
                self.failed_targets.add(target_id)
                self._give_up_if_dead(model, error)
            raise


def _request(model: str, prompt: str) -> str:
    return digest([model, prompt])[:20]


class Conversation:
    """One target's calls. After a crash, those already made are replayed from the journal."""

    def __init__(self, meter: Meter, target_id: str) -> None:
        self._meter, self._target_id = meter, target_id
        self._earlier = list(meter.writer.earlier.calls.get(target_id, []))
        self._failure: ValueError | None = None
        # Kept here, since a thread that the system starts itself does not inherit it.
        self._stopping = stopping()

    def reply(self, model: str, prompt: str, schema: Schema | None) -> Reply:
        for call in self._earlier:
            if call["request"] == _request(model, prompt):
                self._earlier.remove(call)
                return Reply(**call["reply"])
        try:
            if self._stopping.is_set():
                raise StopError("the run is ending")
            return self._meter.call(self._target_id, model, prompt, schema)
        except StopError as error:
            self._failure = error
            raise

    def held_by(self, system: Callable[[], Any]) -> Any:
        """A system that catches the end of the run must not turn it into an answer."""
        try:
            return system()
        finally:
            if self._failure:
                raise self._failure


class Metered(ModelAdapter):
    def __init__(self, conversation: Conversation, model: str) -> None:
        self._conversation, self._model = conversation, model

    def run(self, prompt: str) -> str:
        return self._counted_reply(prompt, None).usable_text()

    def _counted_reply(self, prompt: str, schema: Schema | None) -> Reply:
        return self._conversation.reply(self._model, prompt, schema)


def over_models(function: Callable[..., Any], meter: Meter, **models: str) -> Ask:
    """Call `function` with each target, and with a metered adapter for each of these keywords."""
    for name in models.values():
        meter.provider.connection(name)  # a missing key stops the run before it starts

    def ask(target: Target) -> Any:
        conversation = Conversation(meter, target.target_id)
        adapters = {role: Metered(conversation, name) for role, name in models.items()}
        return conversation.held_by(partial(function, target, **adapters))

    return ask
