"""What a model is sent in each API, and what to send instead when a server rejects our defaults."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from sota_bench.core.forms import Schema

PATHS = {"messages": "/v1/messages", "responses": "/responses", "chat": "/chat/completions"}
_UNKNOWN_KEY = re.compile(r"unsupported|not supported|unknown|unrecognized|extra", re.IGNORECASE)
_LIMIT_KEY = re.compile(r"max_(\w+_)?tokens|(output|completion) tokens", re.IGNORECASE)


@dataclass(frozen=True)
class RequestForm:
    """The parts of a request on which servers and models differ."""

    api: str
    #: Only a stream shows that a model is still at work.
    stream: bool = True
    #: For Anthropic's API: the type of thinking.
    thinking: Literal["adaptive", "enabled"] | None = None
    #: For Chat Completions. OpenAI's reasoning models refuse this name, and some servers the other.
    limit_key: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"

    def body(
        self, prompt: str, schema: Schema | None, limit: int, options: Mapping[str, Any]
    ) -> dict[str, Any]:
        """All of the request but the model's name."""
        messages = [{"role": "user", "content": prompt}]
        named_schema: dict[str, Any] = {"name": "answer", "strict": True, "schema": schema}
        body: dict[str, Any] = dict(options) | ({"stream": True} if self.stream else {})
        match self.api:
            case "messages":
                body |= {"messages": messages, "max_tokens": limit}
                if self.thinking:
                    budget = {"budget_tokens": limit - 1} if self.thinking == "enabled" else {}
                    body["thinking"] = {"type": self.thinking} | budget
                if schema:
                    form = {"type": "json_schema", "schema": schema}
                    body["output_config"] = body.get("output_config", {}) | {"format": form}
            case "responses":
                # Unlike Chat Completions, it would keep the user's code at OpenAI by default.
                body = {"store": False, "max_output_tokens": limit} | body | {"input": messages}
                if effort := body.pop("reasoning_effort", None):
                    body["reasoning"] = {"effort": effort} | body.get("reasoning", {})
                if schema:
                    form = {"type": "json_schema", **named_schema}
                    body["text"] = body.get("text", {}) | {"format": form}
            case "chat":
                body["messages"] = messages
                if "max_completion_tokens" not in options:
                    body[self.limit_key] = limit
                if self.stream:
                    body["stream_options"] = {"include_usage": True}
                if schema:
                    body["response_format"] = {"type": "json_schema", "json_schema": named_schema}
        return body

    def instead(self, rejection: str) -> Self | None:
        """The form to try after a server has rejected this one in these words, if there is one."""
        if self.thinking and re.search(r"thinking|reasoning", rejection, re.IGNORECASE):
            return replace(self, thinking="enabled" if self.thinking == "adaptive" else None)
        if self.stream and re.search(r"\bstream(ing|_options)?\b", rejection, re.IGNORECASE):
            return replace(self, stream=False)
        if self.api == "chat" and self.limit_key in rejection and _UNKNOWN_KEY.search(rejection):
            is_old = self.limit_key == "max_tokens"
            return replace(self, limit_key="max_completion_tokens" if is_old else "max_tokens")
        return None


def rejects_limit(error: Exception | None) -> bool:
    """Whether the server has no room for so long a reply, alone or with the prompt."""
    cause = getattr(error, "cause", None)
    return cause == "too_long" or (cause == "bad_request" and bool(_LIMIT_KEY.search(str(error))))
