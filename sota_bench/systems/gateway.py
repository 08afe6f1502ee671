"""A loopback server between an agent program and its provider.

It holds the key, counts the usage, limits each reply, and lets only calls of the model through.
After a refusal or a reply that was cut off it lets none through, as the plain call gets one try.
"""

import json
import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from sota_bench.runs.budget import Account
from sota_bench.runs.errors import CallError, NoAnswerError, StopError, TransientError
from sota_bench.runs.hosts import Blocked
from sota_bench.runs.keys import redacted
from sota_bench.runs.models.provider import Provider
from sota_bench.runs.models.request import rejects_limit
from sota_bench.runs.models.responses import (
    GAVE_UP,
    UNREADABLE,
    add_event,
    body_of,
    ends_empty,
    failure,
    failure_in,
    usage_in,
)
from sota_bench.runs.usage import COUNTS, Usage, is_complete, most_usage, number
from sota_bench.systems.model_calls import Api, look_ups_in

#: How the names of the programs' own headers start. Others could steer a server on the way.
_HEADERS = (
    *("content-type", "user-agent", "originator", "session-id", "thread-id", "x-app"),
    *("anthropic-", "x-claude-", "x-stainless-", "x-codex-", "x-openai-", "x-client-request-id"),
)
#: These describe one connection, or an encoding that we undo.
_NOT_RETURNED = (
    *("connection", "keep-alive", "content-length", "transfer-encoding", "content-encoding"),
)
_LARGEST_REQUEST = 64 << 20


@dataclass(frozen=True)
class Route:
    """Where a program's calls go, and what the gateway adds to them."""

    api: Api
    provider: Provider
    #: With the key.
    headers: Mapping[str, str] = field(repr=False)
    #: The plain call's reasoning effort, or "" if that has none. None keeps the program's own.
    effort: str | None = None
    #: Further keys of each request.
    additions: Mapping[str, Any] = field(default_factory=dict)
    #: Whether the program gives up on an overload, though it would retry a broken connection.
    hides_overloads: bool = False


@dataclass(eq=False)
class _Call:
    most: Usage
    #: The response, as far as it has arrived.
    body: dict[str, Any] = field(default_factory=dict)
    error: CallError | StopError | None = None
    may_be_billed: bool = True
    #: Whether its limit is only our default, which may be more than the model has room for.
    has_default_limit: bool = False

    @property
    def needs_lower_limit(self) -> bool:
        return self.has_default_limit and not self.may_be_billed and rejects_limit(self.error)


class _RefusedError(Exception):
    """What a request asks for that the gateway does not forward."""


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from (line + b"\n" for line in lines)
    yield rest


def json_object(text: bytes) -> dict[str, Any]:
    """The object in this text. Empty if there is none."""
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(text), dict):
            return found
    return {}


class _Handler(BaseHTTPRequestHandler):
    server: "Gateway"
    disable_nagle_algorithm = True

    def log_message(self, *_: Any) -> None:
        pass

    def _begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            if name.lower() not in _NOT_RETURNED:
                self.send_header(name, redacted(value))
        self.end_headers()

    def _return_whole(self, response: Any, call: _Call) -> None:
        call.body = body_of(content := response.read())
        if response.is_success:
            call.error = failure_in(self.server.route.api.name, call.body)
        else:
            text = content.decode(errors="replace")
            call.error = failure(response.status_code, response.headers, text)
        if not call.needs_lower_limit and self.server.judge(call):
            self._begin(response.status_code, response.headers)
            self.wfile.write(redacted(content))  # an error may quote the key

    def _return_stream(self, response: Any, call: _Call) -> None:
        self._begin(response.status_code, response.headers)
        for line in _lines(response.iter_bytes()):
            if line.startswith(b"data:"):
                with suppress(*UNREADABLE):
                    add_event(call.body, json.loads(line.removeprefix(b"data:")))
                call.error = failure_in(self.server.route.api.name, call.body)
                if not self.server.judge(call):
                    return
            self.wfile.write(redacted(line))

    def _forward(self, request: Mapping[str, Any], call: _Call) -> None:
        import httpx2

        route = self.server.route
        given = {name.lower(): value for name, value in self.headers.items()}
        headers = {name: value for name, value in given.items() if name.startswith(_HEADERS)}
        headers |= {"accept": given.get("accept", "*/*"), **route.headers}
        url, body = str(route.provider.address).rstrip("/") + self.path, json.dumps(request)
        try:
            with self.server.client.stream("POST", url, content=body, headers=headers) as response:
                call.may_be_billed = response.is_success or response.status_code in GAVE_UP
                is_whole = "json" in response.headers.get("content-type", "")
                if response.is_success and request.get("stream") and not is_whole:
                    self._return_stream(response, call)
                else:
                    self._return_whole(response, call)
        except httpx2.RequestError as error:
            call.may_be_billed &= not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            cause = "timeout" if isinstance(error, httpx2.ReadTimeout) else "no_connection"
            message = redacted(f"no response from the provider: {error!r}")
            call.error = TransientError(message, cause=cause)
            self.server.judge(call)

    def _request(self) -> dict[str, Any]:
        """Raises `_RefusedError` unless it is a call that the program needs."""
        api, length = self.server.route.api, int(self.headers.get("content-length", 0))
        if not 0 <= length <= _LARGEST_REQUEST:
            raise _RefusedError("a request that is too large")
        request = json_object(self.rfile.read(length))
        path = self.path.removesuffix("?beta=true")
        if self.command != "POST" or path not in (api.path, *api.free_paths) or not request:
            raise _RefusedError("something other than a call of the model")
        if self.headers.get(api.key_header) != api.key_prefix + self.server.token:
            raise _RefusedError("a call with another key")
        first = self.server.first_request = self.server.first_request or request
        if what := next(look_ups_in(request), None):
            raise _RefusedError(what)
        # The first request is the program's own, since the model has not yet had a say. So its
        # keys and its name for the model are allowed too, which a newer program may need.
        if request.get("model") not in (self.server.account.model, first.get("model")):
            raise _RefusedError("a call of another model")
        if any(request[key] != first.get(key) for key in request.keys() - set(api.keys)):
            raise _RefusedError("an option that the program does not use")
        return request

    def do_POST(self) -> None:
        gateway, route = self.server, self.server.route
        try:
            request = self._request()
        except _RefusedError as what:
            gateway.blocked.add(f"(the provider: {what})")
            message = f"sota_bench does not forward {what}"
            said = {"type": "invalid_request_error", "message": message}
            self._begin(400, {"content-type": "application/json"})
            self.wfile.write(json.dumps({"type": "error", "error": said}).encode())
            return None
        if self.path.partition("?")[0] != route.api.path:
            return self._forward(request, _Call({}))
        limit, room = route.api.limit, route.provider.max_output_tokens
        is_chosen = limit in request or route.provider.is_limit_chosen
        request |= route.additions
        if route.effort is not None:
            request = route.api.with_effort(request, route.effort)
        limited = request | {limit: min(number(request.get(limit)) or room, room)}
        with suppress(StopError), gateway.metering(limited) as call:
            call.has_default_limit = not is_chosen
            self._forward(limited, call)
            if call.needs_lower_limit:  # without ours, the server applies its own
                call.has_default_limit, call.error, call.body = False, None, {}
                self._forward(request, call)
        if gateway.is_over:  # the agent is about to be killed, and it would retry an error
            gateway.closing.wait()
        return None

    do_GET = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_POST


class Gateway(ThreadingHTTPServer):
    """Serves one session at `url`. The program gets `token` in place of the key."""

    def __init__(self, route: Route, account: Account, blocked: Blocked) -> None:
        import httpx2

        super().__init__(("127.0.0.1", 0), _Handler)
        self.route, self.blocked, self.token = route, blocked, secrets.token_hex(16)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.client, self.closing = httpx2.Client(timeout=route.provider.timeout), threading.Event()
        #: Why the last call failed, if it did.
        self.error: CallError | StopError | None = None
        #: Whether the session may make no further call.
        self.is_over = False
        self.account, self._usage, self._served_by = account, Counter[str](), set[str]()
        self._due, self._open, self._lock = Counter[str](), set[_Call](), threading.Lock()
        self.first_request: Mapping[str, Any] = {}
        self._not_before = 0.0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, *_: Any) -> None:
        """A connection that breaks on one side is closed on the other, and the agent judges it."""

    @property
    def usage(self) -> Usage:
        """So far. `unstated` counts the calls that did not say all that they took."""
        with self._lock:
            models = {"served_by": ", ".join(sorted(self._served_by))} if self._served_by else {}
            return {**dict.fromkeys(COUNTS, 0), **self._usage, **models}

    def judge(self, call: _Call) -> bool:
        """Note the state of a call, and say whether the program may see what has just come."""
        error = call.error
        with self._lock:
            if call not in self._open or self.is_over:
                return not self.is_over
            self.error = error
            self.is_over = isinstance(error, NoAnswerError | StopError) or ends_empty(call.body)
        hides, longest = self.route.hides_overloads, self.route.provider.timeout
        if hides and isinstance(error, TransientError) and error.retry_after < longest:
            self._not_before = time.monotonic() + error.retry_after
            return False
        return not self.is_over

    def _settle(self, call: _Call) -> None:
        budget = self.account.budget
        with self._lock:
            if call not in self._open:
                return
            self._open.remove(call)
            usage = usage_in(call.body)
            if usage or call.may_be_billed:
                self._due.update(budget.due_for(self.account.model, call.most, usage))
                self.account.pay(dict(self._due))
                stated = {name: usage[name] for name in (*COUNTS, "cost") if name in usage}
                self._usage += Counter(stated | {"calls": 1, "unstated": not is_complete(usage)})
                if isinstance(model := call.body.get("model"), str):
                    self._served_by.add(model)

    @contextmanager
    def metering(self, request: Mapping[str, Any]) -> Iterator[_Call]:
        """Count one call. Raises `StopError` if it may not be made."""
        call = _Call(most_usage(json.dumps(request, ensure_ascii=False), request))
        self.closing.wait(self._not_before - time.monotonic())
        with self._lock:
            budget, model = self.account.budget, self.account.model
            ahead = (budget.most_for(model, each.most) for each in (call, *self._open))
            self.is_over = self.is_over or not self.account.has_room("a call", *ahead)
            if self.is_over or self.closing.is_set():
                raise StopError("the session has ended")
            self._open.add(call)
        try:
            yield call
        finally:
            self._settle(call)

    def __exit__(self, *_: object) -> None:
        """A call that is still under way is counted now, as far as it has come."""
        with self._lock:
            self.closing.set()
            left = list(self._open)
        for call in left:
            self._settle(call)
        self.shutdown()
        self.server_close()
        self.client.close()
