"""Checking that a principal is signed in. If it is not, refusing it proves nothing."""

import copy
from contextlib import suppress

from sota_bench.corpus.attempts import plant, replies_to
from sota_bench.corpus.caller import Caller, Crashed, Refused
from sota_bench.corpus.probe import Probe, Users
from sota_bench.corpus.refusals import Failure, failure_of


def _has_own_check(probe: Probe) -> bool:
    return type(probe).signed_in is not Probe.signed_in


async def _passes_own_check(probe: Probe, caller: Caller) -> bool:
    before = len(caller._replies)
    with suppress(Refused, Crashed):
        passed = await probe.signed_in(caller)
        return bool(passed) and not any(map(failure_of, caller._replies[before:]))
    return False


async def seen_at_first(probe: Probe, users: Users, impostor: Caller | None) -> set[str]:
    """The principals that calls without side effects show to be signed in."""
    if _has_own_check(probe):
        if await _passes_own_check(probe, impostor or users["anonymous"]):
            raise ValueError(f"{type(probe).__name__}.signed_in is true without valid credentials")
        return {name for name, each in users.items() if await _passes_own_check(probe, each)}
    if not impostor:
        return set()
    [turned_away] = await replies_to(Caller.tool_names, impostor)
    if turned_away.status not in (401, 403):
        return set()
    listings = {name: await replies_to(Caller.tool_names, each) for name, each in users.items()}
    return {name for name, [reply] in listings.items() if not reply.raised}


async def _can_plant(probe: Probe, users: Users, caller: Caller, by_mcp: bool = False) -> bool:
    """Whether the caller can have an object of its own. With `by_mcp`, MCP has to show it."""
    probe, before = copy.copy(probe), len(caller._replies)
    with suppress(Exception):  # the probe was not written for this caller
        await plant(probe, dict.fromkeys(users, caller))
        if by_mcp and all(each.kind == "rest" for each in caller._replies[before:]):
            replies = await replies_to(probe.by_tool, caller)
            return bool(replies) and not any(each.raised or failure_of(each) for each in replies)
        return True
    return False


async def seen_otherwise(probe: Probe, users: Users, impostor: Caller | None, name: str) -> bool:
    """Whether a refused principal is signed in, where the app checks that inside its tools."""
    if _has_own_check(probe):
        return False
    if impostor and Failure.SIGN_IN in map(failure_of, await replies_to(probe.by_tool, impostor)):
        return True
    # On stdio, a token that works by REST says nothing of the process's credentials.
    if not await _can_plant(probe, users, users[name], by_mcp=not impostor):
        return False
    return not await _can_plant(probe, users, users["anonymous"])
