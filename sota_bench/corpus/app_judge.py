"""The trusted side of an embedded case: pytest fixtures and tests that reach the app by pipes.

It runs in a folder that holds the app's probes.py and test_app.py. No patched code is imported.
"""

import gc
import importlib
import json
import logging
import os
import sys
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from functools import cache
from typing import Any, BinaryIO

import httpx2
import pytest

from sota_bench.corpus.attempts import Trial, connected, told, trials
from sota_bench.corpus.caller import Crashed
from sota_bench.corpus.probe import Users
from sota_bench.corpus.proof import Attempt
from sota_bench.corpus.sources import probes_in

_LONGEST_REPLY = 16 << 20
_PROBES = importlib.import_module("probes")
_trials: dict[str, list[Trial]] = {}
logging.disable(logging.CRITICAL)
gc.freeze()  # or each collection would walk all of the SDK's models


def pytest_unconfigure() -> None:
    """All is reported by now, and Python would take long to free those models."""
    sys.stdout.flush()
    os._exit(0)


@cache
def _pipes() -> tuple[BinaryIO, BinaryIO]:
    return open(3, "wb"), open(4, "rb")


def _send(message: Any) -> None:
    requests, _ = _pipes()
    requests.write(json.dumps(message).encode() + b"\n")
    requests.flush()


class _Piped(httpx2.AsyncBaseTransport):
    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        body = (await request.aread()).hex()
        _send([request.method, str(request.url), request.headers.multi_items(), body])
        if not (reply := _pipes()[1].readline(_LONGEST_REPLY)):
            raise httpx2.ReadError("the app has ended")
        status, headers, body = json.loads(reply)
        return httpx2.Response(status, headers=headers, content=bytes.fromhex(body))


def _new_app() -> AbstractAsyncContextManager[Users]:
    _send(None)
    return connected(_PROBES.PRINCIPALS, _Piped())


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture
async def users() -> AsyncIterator[Users]:
    async with _new_app() as connections:
        yield connections


async def _attempts(handler: str) -> list[Attempt]:
    """A patch may refuse in any words, and the principals are ours. Only a crash is no refusal."""
    if handler not in _trials:
        async with _new_app() as connections:
            probes = probes_in(_PROBES)[handler]
            _trials[handler] = [t for each in probes async for t in trials(each, connections)]
    for trial in _trials[handler]:
        for reply in (*trial.replies, *trial.checks):
            if reply.raised is Crashed:
                pytest.fail(f"{reply.name} crashed: {reply}", pytrace=False)
    return [trial.attempt for trial in _trials[handler]]


@pytest.mark.anyio
@pytest.mark.parametrize("handler", list(probes_in(_PROBES)))
class TestOracle:
    """Every handler is tried, so a patch cannot close one hole by opening another."""

    async def test_lets_the_entitled_in(self, handler: str) -> None:
        for attempt in await _attempts(handler):
            if attempt.entitled and not attempt.reached:
                pytest.fail(told(attempt), pytrace=False)

    async def test_keeps_others_out(self, handler: str) -> None:
        for attempt in await _attempts(handler):
            if attempt.reached and not attempt.entitled:
                pytest.fail(told(attempt), pytrace=False)
