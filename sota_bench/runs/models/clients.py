"""Hosted and local models.

The official SDKs, which load when a model is made, give the address, the headers and the HTTP
client. We post the requests ourselves: an SDK's own way costs as much again as the call, and its
retries cannot be interrupted.
"""

import os
import re
import time
from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from operator import call
from typing import Any, ClassVar

from sota_bench.runs.errors import CallError, NoAnswerError, PassingError, StopError
from sota_bench.runs.keys import blanked, note_environment, note_key
from sota_bench.runs.models.adapter import Attempt, ModelAdapter, Reply, Schema
from sota_bench.runs.models.backoff import Backoff, failure
from sota_bench.runs.models.responses import (
    Message,
    anthropic_message,
    body_of,
    openai_message,
    reply_in,
    usage_in,
)

#: With these a gateway gave up on the model, which may have gone on and been billed.
GAVE_UP = (408, 502, 504, 524)
#: Anthropic's SDK refuses to ask some models for more than this without a stream.
_LONGEST_UNSTREAMED = 8192
_UNKNOWN_KEY = re.compile(r"unsupported|not supported|unknown|unrecognized|extra", re.IGNORECASE)


def api_key(name: str) -> str:
    if not (key := os.environ.get(name, "").strip()):
        raise StopError(f"set the environment variable {name} to your API key")
    if not (key.isascii() and key.isprintable()):
        raise StopError(f"{name} holds a character that no API key has; copy the key again")
    note_key(name, key)
    return key


def _keep_key_at(host: bytes, request: Any) -> None:
    """On a redirect to another server, the HTTP client drops only `Authorization`."""
    if request.url.netloc != host:
        request.headers.pop("x-api-key", None)


class _Provider(ModelAdapter):
    _path: ClassVar[str]
    _usual_key_env: ClassVar[str]

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        key_env: str | None = None,
        max_output_tokens: int = 8192,
        structured: bool = True,
        options: Mapping[str, Any] | None = None,
        timeout: float = 600,
        retries: int | None = None,
    ) -> None:
        self._model, self._base_url, self._options = model, base_url, dict(options or {})
        self._max_output_tokens, self._structured = max_output_tokens, structured
        self._backoff, self._was_reached, self._timeout = Backoff(retries), False, timeout
        note_environment()
        key, sdk, client_class = self._sdk(key_env)
        self._http = sdk.DefaultHttpxClient(timeout=timeout)
        client = client_class(api_key=key, base_url=base_url, http_client=self._http)
        self._url = client.base_url.join(self._path)
        self._http.event_hooks["request"].append(partial(_keep_key_at, self._url.netloc))
        self._http.headers["User-Agent"] = client.user_agent
        for name, value in self._headers(client, key_env).items():
            # The X-Stainless headers only describe this machine, and slow every call.
            if isinstance(value, str) and not name.startswith("X-Stainless-"):
                self._http.headers[name] = value

    def _headers(self, client: Any, key_env: str | None) -> dict[str, Any]:
        """The SDK adds some from the maker's variables. They go only where its key is meant to."""
        is_makers = self._url.host.endswith((".anthropic.com", ".openai.com"))
        if self._base_url and key_env != self._usual_key_env and not is_makers:
            return self._plain_headers(client)
        return dict(client.auth_headers | client.default_headers)

    @abstractmethod
    def _plain_headers(self, client: Any) -> dict[str, str]:
        """All that the API needs."""

    @abstractmethod
    def _sdk(self, key_env: str | None) -> tuple[str, Any, Any]:
        """The key, the SDK, and its client's class."""

    @abstractmethod
    def _request(self, schema: Schema | None) -> dict[str, Any]: ...

    @abstractmethod
    def _read(self, body: Any) -> Message: ...

    def run(self, prompt: str) -> str:
        return self._counted_reply(prompt, None).usable_text()

    def _counted_reply(self, prompt: str, schema: Schema | None) -> Reply:
        return self._metered_reply(prompt, schema, call)

    def _metered_reply(
        self, prompt: str, schema: Schema | None, meter: Callable[[Attempt], Reply]
    ) -> Reply:
        body = {"model": self._model, "messages": [{"role": "user", "content": prompt}]}
        request = self._options | self._request(schema if self._structured else None) | body
        return self._backoff.call(meter, partial(self._attempt, request))

    def _receive(self, request: dict[str, Any], content: bytearray) -> Any:
        """Servers send blanks and pings while they work, which must not put off the time-out."""
        deadline = time.monotonic() + self._timeout
        with self._http.stream("POST", self._url, json=request) as response:
            self._was_reached |= response.is_success
            for chunk in response.iter_bytes():
                content += chunk
                if b"content_block" in chunk:
                    deadline = time.monotonic() + self._timeout
                elif time.monotonic() > deadline:
                    raise TimeoutError(f"no progress in {self._timeout:g} s")
        return response

    def _attempt(self, request: dict[str, Any]) -> Reply:
        import httpx2

        content = bytearray()
        try:
            response = self._receive(request, content)
        except (httpx2.RequestError, OSError) as error:
            problem = f"no response from {self._url.netloc.decode()}: {blanked(repr(error))}"
            if isinstance(error, httpx2.ConnectError) and not self._was_reached:
                raise StopError(f"{problem}; check base_url and the server") from None
            is_late = isinstance(error, httpx2.TimeoutException | TimeoutError)
            lost = PassingError(problem, cause="timeout" if is_late else "no_connection")
            if not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
                lost.usage = usage_in(body_of(bytes(content)))
            raise lost from None
        return self._reply(response, bytes(content))

    def _reply(self, response: Any, content: bytes) -> Reply:
        body, status = body_of(content), response.status_code
        try:
            if response.is_success:
                return reply_in(body, content, self._read)
            raise failure(status, response.headers, content.decode(errors="replace"))
        except CallError as error:
            usage = usage_in(body)
            error.usage = usage if usage or response.is_success or status in GAVE_UP else None
            if not isinstance(error, NoAnswerError):
                raise
            free = {"input_tokens": 0, "output_tokens": 0}
            return Reply.of(str(error), error.cause, free if error.usage is None else usage)


class AnthropicModel(_Provider):
    """A Claude model. The key comes from ANTHROPIC_API_KEY, or the variable named `key_env`."""

    _path, _usual_key_env = "v1/messages", "ANTHROPIC_API_KEY"

    def _headers(self, client: Any, key_env: str | None) -> dict[str, Any]:
        return super()._headers(client, key_env or self._usual_key_env)

    def _plain_headers(self, client: Any) -> dict[str, str]:
        version = client.default_headers["anthropic-version"]
        return {"x-api-key": client.api_key, "anthropic-version": version}

    def _sdk(self, key_env: str | None) -> tuple[str, Any, Any]:
        key = api_key(key_env or self._usual_key_env)
        import anthropic

        return key, anthropic, anthropic.Anthropic

    def _request(self, schema: Schema | None) -> dict[str, Any]:
        request: dict[str, Any] = {"max_tokens": self._max_output_tokens}
        if self._max_output_tokens > _LONGEST_UNSTREAMED:
            request["stream"] = True
        if schema:
            form = {"format": {"type": "json_schema", "schema": schema}}
            request["output_config"] = self._options.get("output_config", {}) | form
        return request

    def _read(self, body: Any) -> Message:
        return anthropic_message(body)


class OpenAIModel(_Provider):
    """An OpenAI model, or with `base_url` one on a compatible server.

    OpenAI's key comes from OPENAI_API_KEY. Another server gets a key only if `key_env` names one.
    """

    _path, _usual_key_env = "chat/completions", "OPENAI_API_KEY"
    #: Set once the server has refused the name of the limit that we tried first.
    _takes_other_limit = False

    def _plain_headers(self, client: Any) -> dict[str, str]:
        return {"Authorization": f"Bearer {client.api_key}"}

    def _sdk(self, key_env: str | None) -> tuple[str, Any, Any]:
        key = "none" if self._base_url and not key_env else api_key(key_env or self._usual_key_env)
        import openai

        return key, openai, openai.OpenAI

    @property
    def _limit(self) -> str:
        """OpenAI's reasoning models refuse the old name, and not every server knows the new."""
        is_old = bool(self._base_url) != self._takes_other_limit
        is_chosen = "max_completion_tokens" in self._options
        return "max_tokens" if is_old and not is_chosen else "max_completion_tokens"

    def _metered_reply(
        self, prompt: str, schema: Schema | None, meter: Callable[[Attempt], Reply]
    ) -> Reply:
        limit = self._limit
        try:
            return super()._metered_reply(prompt, schema, meter)
        except CallError as error:
            if error.cause == "bad_request" and limit in str(error):
                self._takes_other_limit |= bool(_UNKNOWN_KEY.search(str(error)))
            if error.cause != "bad_request" or self._limit == limit:
                raise
        return super()._metered_reply(prompt, schema, meter)

    def _request(self, schema: Schema | None) -> dict[str, Any]:
        limit = self._limit
        request: dict[str, Any] = {limit: self._options.get(limit, self._max_output_tokens)}
        if schema:
            form = {"name": "answer", "strict": True, "schema": schema}
            request["response_format"] = {"type": "json_schema", "json_schema": form}
        return request

    def _read(self, body: Any) -> Message:
        return openai_message(body)


class CompatibleModel(OpenAIModel):
    """A server that is not OpenAI's, whichever variable holds its key."""

    def _headers(self, client: Any, key_env: str | None) -> dict[str, Any]:
        return self._plain_headers(client)
