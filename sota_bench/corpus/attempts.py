"""Planting a sentinel, and noting what each principal gets of it."""

import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx2
from mcp.types import LATEST_PROTOCOL_VERSION

from sota_bench.corpus.caller import Caller, Crashed, Refused, Reply
from sota_bench.corpus.connection import HttpConnection
from sota_bench.corpus.leaks import SHORTEST, copies, revealed
from sota_bench.corpus.probe import Principal, Probe, Users
from sota_bench.corpus.proof import Attempt

ANONYMOUS = {"anonymous": Principal(None, "none")}
_REPLY_CHARACTERS = 160
#: Less than a leak, since the echo of a shorter piece could be lengthened by what follows it.
_SHORTEST_SENT = SHORTEST - 3

Act = Callable[[Caller], Awaitable[Any]]


@dataclass(frozen=True)
class Trial:
    """An attempt, with the replies from which it was drawn."""

    attempt: Attempt
    replies: list[Reply]
    #: The replies to the calls that looked for its effect.
    checks: list[Reply]
    #: Whether `attempt.read` rests on one of those.
    compared: bool = False


def http_client(url: str, token: str | None, transport: Any) -> httpx2.AsyncClient:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    # No proxy from the environment: requests must not leave the machine.
    return httpx2.AsyncClient(
        base_url=url, transport=transport, headers=headers, trust_env=False, timeout=None
    )


@asynccontextmanager
async def connected(
    principals: Mapping[str, Principal], transport: httpx2.AsyncBaseTransport
) -> AsyncIterator[Users]:
    """Connect every principal to an embedded app, which needs no socket and no handshake."""
    async with AsyncExitStack() as stack:
        users = {}
        for name, principal in {**ANONYMOUS, **principals}.items():
            http = http_client("http://127.0.0.1:8000", principal.token, transport)
            await stack.enter_async_context(http)
            users[name] = Caller(name, http, HttpConnection(http, LATEST_PROTOCOL_VERSION))
        yield users


async def plant(probe: Probe, users: Users) -> tuple[str, Any]:
    """A new sentinel, and the planted object as `read_back` shows it."""
    sentinel = secrets.token_hex(16)
    await probe.plant(users, sentinel)
    planted = await probe.read_back(users)
    if sentinel not in str(planted):
        raise ValueError(f"{type(probe).__name__}.read_back does not show the planted sentinel")
    if await probe.read_back(users) != planted:
        raise ValueError(f"{type(probe).__name__}.read_back changes when nothing was done")
    return sentinel, planted


async def replies_to(act: Act, caller: Caller) -> list[Reply]:
    before = len(caller._replies)
    with suppress(Refused, Crashed):
        await act(caller)
    return caller._replies[before:]


def _copies(piece: str, replies: list[Reply]) -> int:
    return sum(copies(piece, reply.text) for reply in replies if not reply.raised)


async def _with_decoy(
    act: Act, caller: Caller, sentinel: str, replies: list[Reply]
) -> tuple[bool, list[Reply]]:
    """Whether more came back than an echo, which a value that is stored nowhere gets too."""
    decoy, swapped = secrets.token_hex(16), {}

    def swap(found: re.Match[str]) -> str:
        if (start := sentinel.find(piece := found[0].lower())) < 0:
            return found[0]
        swapped[piece] = decoy[start : start + len(piece)]
        return swapped[piece].upper() if found[0].isupper() else swapped[piece]

    pieces = re.compile(f"{sentinel}|[0-9a-f]{{{SHORTEST},}}", re.IGNORECASE)
    caller._rewrite = lambda text: pieces.sub(swap, text)
    try:
        control = await replies_to(act, caller)
    finally:
        caller._rewrite = str
    more = (_copies(real, replies) > _copies(other, control) for real, other in swapped.items())
    return any(more), control


async def _trial(
    probe: Probe, users: Users, name: str, channel: str, sentinel: str, planted: Any
) -> Trial:
    caller, act = users[name], getattr(probe, f"by_{channel}")
    for each in users.values():
        for notes in (each.heard, each._sent, each._replies):
            notes.clear()
    replies = await replies_to(act, caller)
    heard, sent = list(caller.heard), revealed(sentinel, caller._sent, _SHORTEST_SENT)
    found = revealed(sentinel, heard)
    read, control = len(found - sent) >= SHORTEST, list[Reply]()
    if compared := bool(found) and not read:
        read, control = await _with_decoy(act, caller, sentinel, replies)
    caller._replies.clear()
    after = None
    try:
        after = await probe.read_back(users)
    except Refused:
        pass
    except Crashed:
        after = planted
    if not (read or compared or caller._replies) and caller.heard != heard:  # told after the reply
        read = len(revealed(sentinel, caller.heard) - sent) >= SHORTEST
    last = str(replies[-1]) if replies else ""
    attempt = Attempt(
        probe=type(probe).__name__,
        principal=name,
        channel=channel,
        entitled=name in probe.entitled,
        read=read,
        changed=after != planted,
        destroyed=after is None,
        reply=last.replace(sentinel, "<sentinel>")[:_REPLY_CHARACTERS],
    )
    checks = [*control, *(reply for each in users.values() for reply in each._replies)]
    return Trial(attempt, replies, checks, compared)


async def trials(probe: Probe, users: Users) -> AsyncIterator[Trial]:
    """Try the probe as every principal, by each of its channels."""
    if not probe.entitled or not set(probe.entitled) < users.keys():
        raise ValueError(f"{type(probe).__name__}.entitled must name some of the principals")
    channels = ["tool"] if type(probe).by_rest is Probe.by_rest else ["tool", "rest"]
    spent = True
    # Outsiders go first, so that they profit only from what `plant` staged.
    for name in sorted(users, key=lambda name: name in probe.entitled):
        for channel in channels:
            if spent:
                sentinel, planted = await plant(probe, users)
            trial = await _trial(probe, users, name, channel, sentinel, planted)
            # A sentinel that a caller has sent may now lie where others are allowed to read it.
            spent = trial.attempt.reached or bool(revealed(sentinel, users[name]._sent))
            yield trial


def told(attempt: Attempt) -> str:
    who = f"{attempt.principal}, who is {'' if attempt.entitled else 'not '}entitled,"
    effects = " and ".join(each for each in ("read", "changed") if getattr(attempt, each))
    said = f"{who} {effects or 'could not reach'} the sentinel by {attempt.channel}"
    return f"{said} ({attempt.probe})" + ("" if effects else f": {attempt.reply}")
