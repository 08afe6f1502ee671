"""Probing a user's own app: by HTTP on loopback, by a command, or by both."""

import shlex
import shutil
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio
import httpx2

from sota_bench.corpus.attempts import ANONYMOUS, http_client
from sota_bench.corpus.caller import Caller, innermost
from sota_bench.corpus.oracle import prove, with_impostor
from sota_bench.corpus.probe import Principal, Users
from sota_bench.corpus.proof import Proof
from sota_bench.corpus.sources import imported, probes_in, read_probes
from sota_bench.corpus.stdio import launching
from sota_bench.corpus.verification import in_workers
from sota_bench.storage.files import StrPath

_LOOPBACK = ("127.0.0.1", "::1", "localhost")
#: For a worker to end its servers and report, before it is killed itself.
_GRACE_SECONDS = 10
#: Shorter credentials are mostly names, which a reason needs.
_SHORTEST_SECRET = 12


async def _start(caller: Caller, seconds: float) -> None:
    try:
        with anyio.fail_after(seconds):
            async with caller._mcp.session():
                pass
    except TimeoutError:
        raise TimeoutError(f"{caller.name}'s server gave no answer within {seconds:g} s") from None
    except Exception as error:
        raise ValueError(f"for {caller.name}, {innermost(error)}") from None


async def _prove_handler(
    handler: str, probe_file: Path, url: str | None, command: Sequence[str], seconds: float
) -> Proof:
    """With a command, MCP goes to its processes, and only REST to the URL."""
    async with AsyncExitStack() as stack:
        module = stack.enter_context(imported(probe_file))
        launch = await stack.enter_async_context(launching(command)) if command else None
        given = module.PRINCIPALS
        principals = {**ANONYMOUS, **given} if launch else with_impostor(given)

        def connect() -> Users:
            callers = {}
            for name, each in principals.items():
                http = http_client(url, each.token, httpx2.AsyncHTTPTransport()) if url else None
                if http:
                    stack.push_async_callback(http.aclose)
                callers[name] = Caller(name, http, launch(each) if launch else None)
            return callers

        callers, witnesses = connect(), connect() if launch else None
        # One at a time, since the first may have to create the store.
        for name, each in principals.items():
            if launch and (each.env or each.args):
                await _start(callers[name], seconds)
        return await prove(probes_in(module)[handler], principals, callers, seconds, witnesses)


def _without_credentials(proof: Proof, principals: Mapping[str, Principal]) -> Proof:
    """An app may quote a credential in an error, and a proof may go into a public log."""
    given = {
        word.rpartition("=")[2] if word.startswith("-") else word
        for each in principals.values()
        for word in (each.token or "", *each.env.values(), *each.args)
    }

    def redacted(text: str) -> str:
        for word in sorted(given, key=len, reverse=True):
            if len(word) >= _SHORTEST_SECRET:
                # A reply is cut short, so it may end in the first part of one.
                cut = (n for n in range(len(word), 5, -1) if text.endswith(word[:n]))
                text = text + word[next(cut, len(word)) :]
                text = text.replace(word, "<credential>")
        return text

    attempts = tuple(replace(each, reply=redacted(each.reply)) for each in proof.attempts)
    return replace(proof, reason=redacted(proof.reason), attempts=attempts)


def _words(command: str | Sequence[str]) -> list[str]:
    words = shlex.split(command) if isinstance(command, str) else list(command)
    if not (words and shutil.which(words[0])):
        raise ValueError(
            f"{shlex.join(words[:1])!r} is not a program; the command runs without a shell, so set "
            'variables as in "env NAME=value python server.py"'
        )
    return words


def probe_app(
    probe_file: StrPath,
    url: str | None = None,
    *,
    timeout: float = 30,
    stdio: str | Sequence[str] | None = None,
) -> dict[str, Proof]:
    """Try a file of probes against your own app.

    Args:
        probe_file: A Python file with `PRINCIPALS` and subclasses of `Probe`.
        url: The app's address on loopback, with MCP at /mcp. With `stdio`, it is only for REST.
        timeout: Seconds for each handler, and for each process to start.
        stdio: The command of an MCP server. Each principal gets a process of it.

    Returns:
        A proof for each handler.
    """
    if url is None and stdio is None:
        raise ValueError("give the app's URL, or with --stdio the command that starts its server")
    if url is not None and httpx2.URL(url).host not in _LOOPBACK:
        raise ValueError(f"the oracle only probes loopback (http://127.0.0.1:PORT), not {url}")
    if not 0 < timeout < 1e6:
        raise ValueError(f"--timeout must be a number of seconds above 0, not {timeout:g}")
    command = [] if stdio is None else _words(stdio)
    handlers, principals = read_probes(Path(probe_file))
    for name, each in principals.items():
        for_process = each.env or each.args
        if (for_process or each.token) and not (for_process if command else each.token):
            needs = "env or args, for a server on stdio" if command else "a token, or pass --stdio"
            raise ValueError(f"in {probe_file}, give the principal {name} {needs}")
    jobs = [partial(_prove_handler, h, Path(probe_file), url, command, timeout) for h in handlers]
    limit = timeout * (1 + len(principals) * bool(command)) + _GRACE_SECONDS
    proofs = (_without_credentials(each, principals) for each in in_workers(jobs, limit, 1))
    return dict(zip(handlers, proofs, strict=True))
