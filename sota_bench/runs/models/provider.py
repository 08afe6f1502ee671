"""The release file's `provider`: where the model is, and the defaults of a request to it."""

import json
import os
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, PrivateAttr, model_validator

from sota_bench.runs.errors import StopError
from sota_bench.runs.keys import note_key
from sota_bench.runs.models.adapter import Reply
from sota_bench.runs.usage import Usage, most_usage
from sota_bench.storage.settings import Settings

_KNOWN = ("anthropic", "openai", "openai-compatible")
_ADDRESSES = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
_KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}
#: The default makes way for a prompt down to here. With less, thinking could crowd out the answer.
AMPLE_OUTPUT_TOKENS = 8192
#: Anthropic's API has refused these since its version 2026-10-21, and always with thinking.
SAMPLING_OPTIONS = {"temperature", "top_p", "top_k"}
#: The keys of Chat Completions that the Responses API lacks, except `reasoning_effort`.
_CHAT_OPTIONS = {
    *("audio", "frequency_penalty", "function_call", "functions", "logit_bias", "logprobs"),
    *("max_completion_tokens", "modalities", "n", "prediction", "presence_penalty"),
    *("response_format", "seed", "stop", "verbosity", "web_search_options"),
}


class Provider(Settings):
    #: One that we know, or the "module:name" of a `ModelAdapter` or its class.
    name: str
    base_url: str | None = None
    key_env: str | None = None
    api: Literal["responses", "chat"] | None = None
    max_output_tokens: int = Field(default=32_000, ge=1)
    context_tokens: int | None = Field(default=None, ge=1)
    structured: bool = True
    #: Further keys of each request, or the keyword arguments of the user's class.
    options: dict[str, JsonValue] = {}
    concurrency: int = Field(default=8, ge=1, le=512)
    timeout: float = Field(default=600, gt=0, le=86400)
    retries: int | None = Field(default=None, ge=0, le=100)
    #: By model, the connection that all runs share.
    _connections: dict[str, Callable[..., Reply]] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.is_known and not all(self.name.partition(":")):
            raise ValueError(f'choose {", ".join(_KNOWN)} or "module:name", not {self.name!r}')
        if self.name == "openai-compatible" and not self.base_url:
            raise ValueError('give the server\'s base_url, such as "http://127.0.0.1:8080/v1"')
        if self.api and not self.name.startswith("openai"):
            raise ValueError("api is only for the providers openai and openai-compatible")
        # Neither value is quoted back: it may be a key.
        if self.base_url and not re.fullmatch(r"https?://[^\s@?#]+", self.base_url):
            raise ValueError("base_url starts with http:// or https://, and holds no credentials")
        if self.key_env and not re.fullmatch(r"[A-Z][A-Z0-9_]{0,50}", self.key_env):
            raise ValueError("key_env is the name of an environment variable, never the key itself")
        if self.context_tokens and not self.is_limit_chosen:
            half = max(self.context_tokens // 2, AMPLE_OUTPUT_TOKENS)
            # Written directly, since the model is frozen and the key must still count as left out.
            vars(self)["max_output_tokens"] = min(self.max_output_tokens, half)
        if self.context_tokens and self.context_tokens <= self.max_output_tokens:
            raise ValueError("context_tokens must leave room for a prompt; lower max_output_tokens")
        if self.is_known and (taken := self.options.keys() & {"max_tokens", "stream"}):
            raise ValueError(f"{min(taken)} is not an option: see max_output_tokens and timeout")
        return self

    @property
    def is_known(self) -> bool:
        return self.name in _KNOWN

    @property
    def address(self) -> str | None:
        """Where its requests go. None for the user's own adapter."""
        if self.name not in _ADDRESSES:
            return self.base_url if self.is_known else None
        from_environment = os.environ.get(f"{self.name.upper()}_BASE_URL")
        return self.base_url or from_environment or _ADDRESSES[self.name]

    @property
    def has_usual_key(self) -> bool:
        """Whether it is Anthropic or OpenAI, with the key in that maker's own variable."""
        return self.name in _KEY_VARIABLES and self.key_env in (None, _KEY_VARIABLES[self.name])

    def key(self) -> str:
        """Read the API key. A compatible server gets one only if `key_env` names it."""
        if not (name := self.key_env or _KEY_VARIABLES.get(self.name)):
            return "none"
        if not (key := os.environ.get(name, "").strip()):
            raise StopError(f"set the environment variable {name} to your API key")
        if not (key.isascii() and key.isprintable()):
            raise StopError(f"{name} holds a character that no API key has; copy the key again")
        note_key(name, key)
        return key

    def key_headers(self) -> dict[str, str]:
        """A gateway to Anthropic gets the key twice, since gateways differ in what they read."""
        bearer = {"authorization": f"Bearer {self.key()}"}
        if self.name != "anthropic":
            return bearer
        return {"x-api-key": self.key()} | ({} if self.has_usual_key else bearer)

    @property
    def is_limit_chosen(self) -> bool:
        """Whether the user has set `max_output_tokens`. Only the default is ever lowered."""
        return "max_output_tokens" in self.model_fields_set

    @property
    def first_api(self) -> str:
        """The API in which a model is first asked: "messages", "responses" or "chat"."""
        if self.name == "anthropic":
            return "messages"
        needs_chat = self.name != "openai" or self.options.keys() & _CHAT_OPTIONS
        return self.api or ("chat" if needs_chat else "responses")

    @property
    def thinks(self) -> bool:
        """Whether we ask a Claude model to think, as Claude Code asks it."""
        has_room = self.name == "anthropic" and self.max_output_tokens >= AMPLE_OUTPUT_TOKENS
        return has_room and not self.options.keys() & {"thinking", *SAMPLING_OPTIONS}

    @property
    def effort(self) -> str:
        """The reasoning effort that `options` ask for, or "" if they leave it to the provider."""
        match self.options:
            case {"reasoning_effort": str(effort)} | {"reasoning": {"effort": str(effort)}}:
                return effort
            case {"output_config": {"effort": str(effort)}}:
                return effort
        return ""

    @property
    def identity(self) -> list[Any]:
        """The settings that can change an answer, and the defaults that follow from them."""
        given = [self.name, self.base_url, self.max_output_tokens, self.structured, self.options]
        if self.first_api == "responses":
            return [*given, {"api": "responses"}]
        return [*given, {"thinking": True}] if self.thinks else given

    def most_usage(self, prompt: str, schema: Any) -> Usage:
        """The most that one request may take."""
        sent = [self.options, schema] if self.structured and schema else [self.options]
        text = prompt + "".join(json.dumps(each) for each in sent if each and self.is_known)
        return most_usage(text, {"max_tokens": self.max_output_tokens} | self.options)


NamedProvider = Annotated[
    Provider, BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value)
]
