from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping


class ModelAdapter(ABC):
    """A model, or a whole method built on one."""

    @abstractmethod
    def run(self, prompt: str) -> str:
        """The reply to a prompt. Raise if there is none: an error must never read as a verdict."""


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
