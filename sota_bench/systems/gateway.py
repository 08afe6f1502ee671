"""A loopback server between an agent and its provider, which holds each request to the budget.

Watching the agent's output would be too late: by then its next request is on its way.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from sota_bench.runs.errors import StopError
from sota_bench.runs.models.clients import GAVE_UP
from sota_bench.runs.models.provider import Provider
from sota_bench.runs.models.responses import body_of, usage_in
from sota_bench.runs.spending import Amounts, Budget
from sota_bench.runs.usage import COUNTS, Usage, is_complete, most_usage

#: These describe one connection, or an encoding that we undo.
_NOT_PASSED = (
    *("host", "connection", "keep-alive", "content-length", "transfer-encoding"),
    *("accept-encoding", "content-encoding"),
)


def _passed(headers: Any) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in _NOT_PASSED}


@dataclass(eq=False)
class _Request:
    most: Usage
    #: Gives back its room in the budget.
    room: ExitStack = field(default_factory=ExitStack)
    response: bytearray = field(default_factory=bytearray)
    may_be_billed: bool = True


class _Handler(BaseHTTPRequestHandler):
    server: "Gateway"
    disable_nagle_algorithm = True

    def log_message(self, *_: Any) -> None:
        pass

    def _forward(self, body: bytes, request: _Request) -> None:
        import httpx2

        address = f"{str(self.server.provider.base_url).rstrip('/')}/{self.path.lstrip('/')}"
        send = partial(self.server.client.stream, content=body, headers=_passed(self.headers))
        try:
            with send(self.command, address) as response:
                request.may_be_billed = response.is_success or response.status_code in GAVE_UP
                self.send_response_only(response.status_code)
                for name, value in _passed(response.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                for chunk in response.iter_bytes():
                    request.response += chunk
                    self.wfile.write(chunk)
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            request.may_be_billed = False
            self.send_error(502, explain=f"no response from the provider: {error!r}")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if not body or self.path.partition("?")[0].endswith("/count_tokens"):
            return self._forward(body, _Request({}))
        with suppress(StopError), self.server.metering(body) as request:
            return self._forward(body, request)
        self.server.closing.wait()  # the agent is about to be killed, and an error would be retried

    do_GET = do_HEAD = do_POST


class Gateway(ThreadingHTTPServer):
    """Serves one session at `url`. It adds no key, and leads only to the provider's `base_url`."""

    def __init__(
        self, provider: Provider, model: str, budget: Budget, charge: Callable[[Amounts], None]
    ) -> None:
        """`charge` is told all that is due so far, after each request."""
        import httpx2

        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.provider = f"http://127.0.0.1:{self.server_port}", provider
        self.client, self.closing = httpx2.Client(timeout=provider.timeout), threading.Event()
        #: So far. `unstated` counts the requests that did not say all that they took.
        self.usage = Counter[str]()
        self.stop: StopError | None = None
        self.is_used = False
        self._model, self._budget, self._charge = model, budget, charge
        self._due, self._open, self._lock = Counter[str](), set[_Request](), threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, *_: Any) -> None:
        """A connection that breaks on one side is closed on the other, and the agent judges it."""

    def _settle(self, request: _Request) -> None:
        with self._lock:
            if request not in self._open:
                return
            self._open.remove(request)
            usage = usage_in(body_of(bytes(request.response)))
            if usage or request.may_be_billed:
                self._due.update(self._budget.due_for(self._model, request.most, usage))
                self._charge(dict(self._due))
                stated = {name: usage[name] for name in (*COUNTS, "cost") if name in usage}
                self.usage += Counter(stated | {"calls": 1, "unstated": not is_complete(usage)})
            request.room.close()

    @contextmanager
    def metering(self, body: bytes) -> Iterator[_Request]:
        self.is_used = True
        keys = {"max_tokens": self.provider.max_output_tokens} | body_of(body)
        request = _Request(most_usage(body.decode(errors="replace"), keys))
        most = partial(self._budget.most_for, self._model, request.most)
        try:
            request.room.enter_context(self._budget.reserving(most))
        except StopError as stop:
            self.stop = stop
            raise
        with self._lock:
            if self.closing.is_set():
                request.room.close()
                raise StopError("the session has ended")
            self._open.add(request)
        try:
            yield request
        finally:
            self._settle(request)

    def __exit__(self, *_: object) -> None:
        """A request that is still under way is counted now, as far as it has come."""
        with self._lock:
            self.closing.set()
            left = list(self._open)
        for request in left:
            self._settle(request)
        self.shutdown()
        self.server_close()
        self.client.close()
