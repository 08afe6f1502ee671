"""Proving labels: each row runs in a worker process, under a time limit."""

import asyncio
import logging
import os
import shlex
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
from pebble import ProcessPool
from tqdm.auto import tqdm

from sota_bench.core.capabilities import LabelsByRule
from sota_bench.core.rows import BenchEntry
from sota_bench.core.task import find_task
from sota_bench.core.units import scored_rows
from sota_bench.corpus import differential, oracle
from sota_bench.corpus.completeness import Version, prove_trees
from sota_bench.corpus.differential import Differential
from sota_bench.corpus.probe import Principal
from sota_bench.corpus.proof import Proof
from sota_bench.corpus.served import served, without_credentials
from sota_bench.corpus.sources import Source, imported, main_module, probes_in
from sota_bench.formats import read_slice
from sota_bench.source.functions import function_at
from sota_bench.storage.files import StrPath
from sota_bench.storage.registry import app_folder, find_slice

_LOOPBACK = ("127.0.0.1", "::1", "localhost")
#: For a worker to end its servers and report, before it is killed itself.
_GRACE_SECONDS = 10


async def _prove_row(row: BenchEntry, datasets: Path) -> Proof:
    if not row.source:
        raise ValueError("the row has no source to run")
    handler = function_at(row.source[row.file], row.line).name
    return await _prove_handler(handler, app_folder(row.repo, datasets) / "probes.py", row.source)


async def _prove_handler(handler: str, probe_file: Path, source: Source) -> Proof:
    with imported(probe_file) as module:
        probes = probes_in(module).get(handler)
        if not probes:
            raise ValueError(f"no probe names the handler {handler}")
        if isinstance(probes[0], Differential):
            with main_module(source) as main:
                return differential.prove(probes, main)
        impostor, everybody = oracle.with_impostor(module.PRINCIPALS)
        async with oracle.running(source, everybody) as users:
            participants = oracle.Participants(module.PRINCIPALS, users, users.pop(impostor))
            return await oracle.prove(probes, participants)


async def _prove_served(
    handler: str, probe_file: Path, url: str | None, command: Sequence[str], timeout: float
) -> Proof:
    with imported(probe_file) as module:
        async with served(module.PRINCIPALS, url, command, timeout) as participants:
            return await oracle.prove(probes_in(module)[handler], participants, timeout)


def _in_worker(prove: Callable[..., Any], *arguments: Any) -> Proof:
    logging.disable(logging.CRITICAL)  # the apps log every request
    try:
        proof: Proof = asyncio.run(prove(*arguments))
    except Exception as error:
        return Proof("inconclusive", oracle.described(error))
    return proof


def _collect(future: Future[Proof], timeout: float) -> Proof:
    try:
        return future.result()
    except TimeoutError:
        return Proof("inconclusive", f"no answer within {timeout:g} s")
    except Exception as error:
        return Proof("inconclusive", f"the worker died: {error}")


def _prove_all(jobs: Sequence[tuple[Any, ...]], workers: int, timeout: float) -> list[Proof]:
    with ProcessPool(max(1, min(workers, len(jobs)))) as pool:
        try:
            futures = [pool.schedule(_in_worker, list(job), timeout=timeout) for job in jobs]
            shown = tqdm(futures, desc="Proving", unit="label", disable=None, leave=False)
            return [_collect(future, timeout) for future in shown]
        finally:
            pool.stop()


def _read_probes(probe_file: Path) -> tuple[list[str], dict[str, Principal]]:
    """The handlers that a file probes, and its principals."""
    try:
        with imported(probe_file) as module:
            handlers = list(probes_in(module)) if hasattr(module, "PRINCIPALS") else []
    except Exception as error:
        raise ValueError(f"cannot load {probe_file}: {type(error).__name__}: {error}") from None
    if not handlers:
        raise ValueError(f"{probe_file} needs PRINCIPALS and a Probe subclass with a handler")
    match module.PRINCIPALS:
        case {**principals} if all(isinstance(each, Principal) for each in principals.values()):
            return handlers, dict(module.PRINCIPALS)
    raise ValueError(f'in {probe_file}, write PRINCIPALS as {{"owner": Principal(…), …}}')


def _prove_versions(
    datasets: Path, timeout: float, versions: Sequence[Version]
) -> dict[Version, dict[str, Proof]]:
    files = {app: app_folder(app, datasets) / "probes.py" for app, _ in versions}
    handlers = {app: _read_probes(file)[0] for app, file in files.items()}
    jobs = [
        (_prove_handler, handler, files[app], dict(source))
        for app, source in versions
        for handler in handlers[app]
    ]
    proofs = iter(_prove_all(jobs, os.cpu_count() or 1, timeout))
    return {each: {handler: next(proofs) for handler in handlers[each[0]]} for each in versions}


def prove_rows(rows: Sequence[BenchEntry], datasets: Path, timeout: float = 30) -> list[Proof]:
    """Run each row's source against its app's probes, found in `datasets/apps` or among ours."""
    tasks = {name: find_task(name) for name in {row.task for row in rows}}
    by_rule = {name: task for name, task in tasks.items() if isinstance(task, LabelsByRule)}
    if len(by_rule) == len(tasks):
        return [Proof(*by_rule[row.task].label_by_rule(row)) for row in rows]
    if all(row.source and row.places is not None for row in rows):
        return prove_trees(rows, partial(_prove_versions, datasets, timeout))
    return _prove_all([(_prove_row, row, datasets) for row in rows], os.cpu_count() or 1, timeout)


@dataclass(frozen=True)
class Verification:
    """The oracle's proof for each row, and why it fails to bear out those in `failed`."""

    proofs: dict[str, Proof]
    failed: dict[str, str]

    @property
    def proven(self) -> int:
        return len(self.proofs) - len(self.failed)


def verify_rows(rows: Sequence[BenchEntry], datasets: Path, timeout: float = 30) -> Verification:
    proofs, failed = {}, {}
    for row, proof in zip(rows, prove_rows(rows, datasets, timeout), strict=True):
        name = row.finding_id
        proofs[name] = proof
        if proof.label != row.ground_truth:
            failed[name] = f"labelled {row.ground_truth}, but found {proof.label}: {proof.reason}"
        elif proof.vector and row.expected_cvss_vector not in (None, proof.vector):
            failed[name] = f"rated {row.expected_cvss_vector}, but found {proof.vector}"
    return Verification(proofs, failed)


def verify(dataset: StrPath, *, timeout: float = 30) -> Verification:
    """Prove each scored row's label and vector. This runs the rows' code: trust the slice first."""
    path = find_slice(dataset).path
    rows = scored_rows(read_slice(path))
    if not any(row.source for row in rows):
        raise ValueError(f"no row of {dataset} has source that the oracle could run")
    return verify_rows(rows, path.parent, timeout)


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
    handlers, principals = _read_probes(Path(probe_file))
    for name, each in principals.items():
        launched = bool(each.env or each.args)
        if (command and each.token and not launched) or (
            not command and launched and not each.token
        ):
            needs = "env or args, for a server on stdio" if command else "a token, or pass --stdio"
            raise ValueError(f"in {probe_file}, give the principal {name} {needs}")
    jobs = [(_prove_served, each, Path(probe_file), url, command, timeout) for each in handlers]
    limit = timeout * (1 + len(principals) * bool(command)) + _GRACE_SECONDS
    proofs = (without_credentials(each, principals) for each in _prove_all(jobs, 1, limit))
    return dict(zip(handlers, proofs, strict=True))
