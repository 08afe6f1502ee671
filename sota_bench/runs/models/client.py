"""Calls one model through the SDK of Anthropic or OpenAI.

An SDK sends each request, decodes its stream and raises its errors. We take the events as plain
JSON, because the SDKs' typed helpers fail on what some compatible servers send. Their own retries
are off: they would bypass the budget and the journal, sleep on after a run has ended, and go by the
status alone, so that a refusal or a spent quota could be asked again.
"""

import re
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import httpx2
import tenacity

from sota_bench.core.forms import Schema
from sota_bench.runs.errors import CallError, NoAnswerError, StopError, TransientError, stopping
from sota_bench.runs.keys import note_environment, redacted
from sota_bench.runs.models.adapter import Reply
from sota_bench.runs.models.provider import AMPLE_OUTPUT_TOKENS, SAMPLING_OPTIONS, Provider
from sota_bench.runs.models.request import PATHS, RequestForm, rejects_limit
from sota_bench.runs.models.responses import (
    GAVE_UP,
    UNREADABLE,
    add_event,
    body_of,
    failure,
    reply_in,
    usage_in,
)
from sota_bench.runs.spending import estimated_tokens
from sota_bench.runs.usage import Usage

_FIRST_WAIT, _LONGEST_BACKOFF, _LONGEST_WAIT = 0.5, 28.0, 600.0
#: Unless the user says. Those for an overload wait four to five minutes in all.
_RETRIES, _RETRIES_IF_OVERLOADED = 5, 15
#: Seconds for which a server may send nothing but pings, unless `timeout` is longer.
_LONGEST_THOUGHT = 3600
#: The limits that models with less room than the default usually have.
_LOWER_LIMITS = (16_384, AMPLE_OUTPUT_TOKENS, 4096)
#: How a server, a model or a restricted key turns down the Responses API.
_NO_RESPONSES_API = re.compile(r"^HTTP 40[45]|model_not_found|\bresponses\b", re.IGNORECASE)
#: The headers that say nothing of the user's account.
_PUBLIC = (
    *("host", "accept", "accept-encoding", "connection", "content-length", "content-type"),
    *("user-agent", "anthropic-version"),
)


class _LimitedPings(httpx2.SyncByteStream):
    """Each ping puts off the client's own time-out, so a stuck server could hold a call forever."""

    def __init__(self, stream: Any, seconds: float) -> None:
        self._stream, self._seconds = stream, seconds

    def __iter__(self) -> Iterator[bytes]:
        last_piece = time.monotonic()
        for chunk in self._stream:
            # In all three APIs, a piece of a reply has this key.
            if b'"delta"' in chunk:
                last_piece = time.monotonic()
            elif time.monotonic() - last_piece > self._seconds:
                raise httpx2.ReadTimeout(f"no part of a reply in {self._seconds:g} s")
            yield chunk

    def close(self) -> None:
        self._stream.close()


class Client:
    """All calls of one model share it, so all of them wait when the server asks one to."""

    def __init__(self, provider: Provider, model: str) -> None:
        self._provider, self._model, self._key_headers = provider, model, provider.key_headers()
        #: The form that the server last accepted, or else the first to try.
        self._form = RequestForm(
            provider.first_api,
            thinking="adaptive" if provider.thinks else None,
            limit_key="max_tokens" if provider.base_url else "max_completion_tokens",
        )
        self._was_reached, self._has_replied, self._not_before = False, False, 0.0
        note_environment()
        self._sdk: Any
        make: Callable[..., Any]
        if provider.name == "anthropic":
            import anthropic

            is_sampled = provider.options.keys() & SAMPLING_OPTIONS
            headers = {"anthropic-version": "2023-06-01"} if is_sampled else {}
            self._sdk, make = anthropic, partial(anthropic.Anthropic, default_headers=headers)
        else:
            import openai

            self._sdk, make = openai, openai.OpenAI
        hooks = {"request": [self._restrict_headers], "response": [self._limit_pings]}
        self._client: Any = make(
            api_key=provider.key(),
            base_url=provider.base_url,
            timeout=provider.timeout,
            max_retries=0,
            http_client=self._sdk.DefaultHttpxClient(event_hooks=hooks),
        )

    def _restrict_headers(self, request: httpx2.Request) -> None:
        """Keep the user's credentials from any server that they are not meant for.

        The SDKs add headers from their makers' variables, which only the maker or a gateway to it
        may see. On a redirect the HTTP client drops only `Authorization`.
        """
        provider, server = self._provider, self._client.base_url
        is_makers = not provider.base_url or server.host.endswith((".anthropic.com", ".openai.com"))
        is_redirected = request.url.netloc != server.netloc
        if is_redirected or not (is_makers or provider.has_usual_key):
            for name in request.headers.keys() - _PUBLIC:
                del request.headers[name]
            request.headers.update({} if is_redirected else self._key_headers)

    def _limit_pings(self, response: httpx2.Response) -> None:
        seconds = max(self._provider.timeout, _LONGEST_THOUGHT)
        response.stream = _LimitedPings(response.stream, seconds)

    def reply(self, prompt: str, schema: Schema | None, meter: Callable[..., Reply]) -> Reply:
        """Ask the model. Each request is a function that `meter` calls, since each may be billed.

        A request that is rejected for one of our own defaults costs nothing, and is amended.
        """
        provider, form, tried = self._provider, self._form, set[RequestForm]()
        wanted = provider.max_output_tokens
        if provider.context_tokens and not provider.is_limit_chosen:
            left = provider.context_tokens - estimated_tokens(prompt)
            wanted = min(wanted, max(left, AMPLE_OUTPUT_TOKENS))
        limit = wanted
        while True:
            tried.add(form)
            body = form.body(
                prompt, schema if provider.structured else None, limit, provider.options
            )
            try:
                reply = self._with_retries(partial(meter, partial(self._send, form.api, body)))
                break
            except (CallError, StopError) as error:
                if isinstance(error, TransientError) or getattr(error, "usage", None):
                    raise
                lower = next((each for each in _LOWER_LIMITS if each < limit), None)
                if (other := self._other_form(form, error)) and other not in tried:
                    form = other
                elif lower and rejects_limit(error) and not provider.is_limit_chosen:
                    limit = lower
                else:
                    raise
        if limit < wanted:
            rejected = f"the server of {self._model} rejects the default of max_output_tokens"
            warnings.warn(f"{rejected}, so it was asked for {limit:,} tokens", stacklevel=1)
        self._form, self._has_replied = form, True
        return reply

    def _other_form(self, form: RequestForm, error: Exception) -> RequestForm | None:
        # Once the Responses API has answered, no stray error may change the API.
        is_fixed = self._provider.api or (self._has_replied and self._form.api == "responses")
        if form.api == "responses" and not is_fixed and _NO_RESPONSES_API.search(str(error)):
            return replace(form, api="chat")
        return form.instead(str(error)) if getattr(error, "cause", None) == "bad_request" else None

    def _with_retries(self, attempt: Callable[[], Reply]) -> Reply:
        self._wait(0)
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            wait=tenacity.wait_exponential(_FIRST_WAIT, _LONGEST_BACKOFF)
            + tenacity.wait_random(0, _FIRST_WAIT),
            stop=self._is_last_try,
            sleep=self._wait,
            reraise=True,
        )(attempt)

    def _wait(self, seconds: float) -> None:
        end, stop = time.monotonic() + seconds, stopping()
        while not stop.is_set() and (left := max(end, self._not_before) - time.monotonic()) > 0:
            stop.wait(left)
        if stop.is_set():
            raise StopError("the run is ending")

    def _is_last_try(self, state: tenacity.RetryCallState) -> bool:
        """Also notes how long the server asks all calls to wait."""
        error, chosen = state.outcome and state.outcome.exception(), self._provider.retries
        assert isinstance(error, TransientError)
        if error.retry_after > _LONGEST_WAIT:
            wait = f"the server asks for a wait of {error.retry_after / 60:.0f} minutes"
            raise StopError(f"{error}; {wait}")
        self._not_before = max(self._not_before, time.monotonic() + error.retry_after)
        usual = _RETRIES_IF_OVERLOADED if error.cause == "overloaded" else _RETRIES
        return state.attempt_number > (usual if chosen is None else chosen)

    def _send(self, api: str, request: dict[str, Any]) -> Reply:
        body: dict[str, Any] = {}
        try:
            content = self._receive(PATHS[api], request | {"model": self._model}, body)
            return reply_in(api, body, content)
        except CallError as error:
            return _failed(error, usage_in(body))
        except self._sdk.APIStatusError as error:
            status, response = error.status_code, error.response
            usage = usage_in(body_of(response.content))
            billed = usage if usage or status in GAVE_UP else None
            return _failed(failure(status, response.headers, response.text), billed)
        except self._sdk.APIConnectionError as error:
            raise self._lost(error.__cause__ or error, body) from None
        except httpx2.RequestError as error:
            raise self._lost(error, body) from None

    def _receive(self, path: str, request: dict[str, Any], body: dict[str, Any]) -> bytes:
        """Fill `body` as the response arrives. Returns the bytes of one that is no stream."""
        events = self._sdk.Stream[object]
        post = partial(self._client.post, cast_to=object, stream=True, stream_cls=events)
        with post(path, body=request) as stream:
            self._was_reached = True
            if "text/event-stream" not in stream.response.headers.get("content-type", ""):
                content: bytes = stream.response.read()
                body |= body_of(content)
                return content
            try:
                with suppress(*UNREADABLE):  # then it has broken off
                    for event in stream:
                        add_event(body, event)
            except self._sdk.APIConnectionError:
                raise
            except self._sdk.APIError as error:
                body["error"] = error.body or error.message
        return b""

    def _lost(self, error: BaseException, body: dict[str, Any]) -> CallError | StopError:
        server = self._client.base_url.netloc.decode()
        problem = f"no response from {server}: {redacted(repr(error))}"
        if isinstance(error, httpx2.ConnectError) and not self._was_reached:
            return StopError(f"{problem}; check base_url and the server")
        is_late = isinstance(error, httpx2.TimeoutException)
        lost = TransientError(problem, cause="timeout" if is_late else "no_connection")
        if not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
            lost.usage = usage_in(body)
        return lost


def _failed(error: CallError | StopError, usage: Usage | None) -> Reply:
    """A refusal is a reply, and any other failure is raised. `usage` is None if none was billed."""
    if isinstance(error, NoAnswerError):
        free = {"input_tokens": 0, "output_tokens": 0}
        return Reply.of(str(error), error.cause, free if usage is None else usage)
    if isinstance(error, CallError):
        error.usage = usage
    raise error from None
