"""What a model is sent in each API, and what to send instead when a server rejects our defaults."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from sota_bench.runs.models.adapter import Schema

OpenAIAPI = Literal["responses", "chat"]
#: The room to think and reply that the plain call and the agent presets have by default.
MAX_OUTPUT_TOKENS = 32_000
#: The default makes way for a prompt down to here. With less, thinking could crowd out the answer.
AMPLE_OUTPUT_TOKENS = 8192
#: The limits that models with less room than the default usually have.
_LOWER_LIMITS = (16_384, AMPLE_OUTPUT_TOKENS, 4096)
#: Anthropic's API has refused these since its version 2026-10-21, and always with thinking.
SAMPLING_OPTIONS = frozenset(("temperature", "top_p", "top_k"))
#: The keys of Chat Completions that the Responses API lacks, except `reasoning_effort`.
_CHAT_OPTIONS = frozenset(
    (
        *("audio", "frequency_penalty", "function_call", "functions", "logit_bias", "logprobs"),
        *("max_completion_tokens", "modalities", "n", "prediction", "presence_penalty"),
        *("response_format", "seed", "stop", "verbosity", "web_search_options"),
    )
)
_PATHS = {"messages": "/v1/messages", "responses": "/responses", "chat": "/chat/completions"}
_UNKNOWN_KEY = re.compile(r"unsupported|not supported|unknown|unrecognized|extra", re.IGNORECASE)
_LIMIT_KEY = re.compile(r"max_(\w+_)?tokens|(output|completion) tokens", re.IGNORECASE)


def default_output_tokens(context_tokens: int | None) -> int:
    """The longest reply if the user sets none. In a small context, half is left for the prompt."""
    if not context_tokens:
        return MAX_OUTPUT_TOKENS
    return min(MAX_OUTPUT_TOKENS, max(context_tokens // 2, AMPLE_OUTPUT_TOKENS))


def openai_api_for(options: Mapping[str, Any]) -> OpenAIAPI:
    return "chat" if options.keys() & _CHAT_OPTIONS else "responses"


def thinks_by_default(options: Mapping[str, Any], limit: int) -> bool:
    """Whether a Claude model is asked to think, as Claude Code asks it."""
    return limit >= AMPLE_OUTPUT_TOKENS and not options.keys() & {"thinking", *SAMPLING_OPTIONS}


@dataclass(frozen=True)
class RequestForm:
    """The parts of a request on which servers and models differ."""

    api: Literal["messages"] | OpenAIAPI
    #: Only a stream shows that a model is still at work.
    stream: bool = True
    #: For Anthropic's API: the type of thinking.
    thinking: Literal["adaptive", "enabled"] | None = None
    #: For Chat Completions. OpenAI's reasoning models refuse this name, and some servers the other.
    limit_key: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"

    @property
    def path(self) -> str:
        return _PATHS[self.api]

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


def lower_limit(limit: int, cause: str | None, rejection: str) -> int | None:
    """The limit to try if a server has no room for so long a reply, alone or with the prompt."""
    if cause == "too_long" or (cause == "bad_request" and _LIMIT_KEY.search(rejection)):
        return next((lower for lower in _LOWER_LIMITS if lower < limit), None)
    return None
