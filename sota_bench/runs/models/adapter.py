"""The interface to any model, its reply, and a stub for tests."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Self

from sota_bench.core.forms import Schema
from sota_bench.runs.errors import NoAnswerError
from sota_bench.runs.failures import CAUSES
from sota_bench.runs.keys import redacted
from sota_bench.runs.usage import Usage


@dataclass(frozen=True)
class Reply:
    """`failure` says why the text is no answer: a refusal, or a cut-off."""

    text: str
    failure: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    served_by: str | None = None
    #: The failure's name in `failures.CAUSES`.
    cause: str | None = None
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    cost: float | None = None
    list_cost: float | None = None

    @classmethod
    def of(cls, text: str, cause: str | None, usage: Usage, served_by: str | None = None) -> Self:
        failure = cause and f"{CAUSES[cause].summary}; {CAUSES[cause].remedy}"
        figures = {each.name: usage[each.name] for each in fields(cls) if each.name in usage}
        return cls(text, failure, served_by=served_by, cause=cause, **figures)

    def usable_text(self) -> str:
        if self.failure:
            raise NoAnswerError(f"{self.failure}: {self.text!r:.120}", cause=self.cause)
        return self.text


class ModelAdapter(ABC):
    """A model, or a whole method built on one."""

    @abstractmethod
    def run(self, prompt: str) -> str:
        """The reply to a prompt. Raise if there is none: an error must never read as a verdict."""

    def _counted_reply(self, prompt: str, schema: Schema | None) -> Reply:
        """Providers also enforce the schema, and count tokens."""
        if not isinstance(text := self.run(prompt), str):
            raise TypeError(f"a ModelAdapter's run() returns text, not {text!r:.80}")
        return Reply(redacted(text))


class Replying(ModelAdapter):
    """A model that is a function of a prompt and the schema of its reply."""

    def __init__(self, reply: Callable[[str, Schema | None], Reply]) -> None:
        self._reply = reply

    def run(self, prompt: str) -> str:
        return self._reply(prompt, None).usable_text()

    def _counted_reply(self, prompt: str, schema: Schema | None) -> Reply:
        return self._reply(prompt, schema)


class StubAdapter(ModelAdapter):
    """Fixed replies for tests, from a mapping of prompts or from a function."""

    def __init__(
        self, responses: Mapping[str, str] | Callable[[str], str], *, default: str | None = None
    ) -> None:
        if not (isinstance(responses, Mapping) or callable(responses)):
            raise TypeError(f"responses must be a mapping or a callable, not {responses!r:.80}")
        self._responses = responses
        self._default = default

    def run(self, prompt: str) -> str:
        if not isinstance(self._responses, Mapping):
            return self._responses(prompt)
        reply = self._responses.get(prompt, self._default)
        if reply is None:
            raise KeyError(f"no reply is set for the prompt {prompt!r:.80}")
        return reply
