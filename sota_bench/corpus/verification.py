"""Proving labels: each row runs in a worker process, under a time limit."""

import asyncio
import logging
import os
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pebble import ProcessPool
from tqdm.auto import tqdm

from sota_bench.core.capabilities import LabelsByRule
from sota_bench.core.rows import BenchEntry
from sota_bench.core.task import find_task
from sota_bench.core.units import scored_rows
from sota_bench.corpus import differential, oracle
from sota_bench.corpus.completeness import Version, prove_trees
from sota_bench.corpus.differential import Differential
from sota_bench.corpus.proof import Proof
from sota_bench.corpus.sources import Source, imported, main_module, probes_in, read_probes
from sota_bench.formats import read_slice
from sota_bench.source.functions import function_at
from sota_bench.storage.files import StrPath
from sota_bench.storage.registry import app_folder, find_slice

_Job = Callable[[], Coroutine[Any, Any, Proof]]


async def _prove_handler(handler: str, probe_file: Path, source: Source) -> Proof:
    with imported(probe_file) as module:
        if not (probes := probes_in(module).get(handler)):
            raise ValueError(f"no probe names the handler {handler}")
        if isinstance(probes[0], Differential):
            with main_module(source) as main:
                return differential.prove(probes, main)
        principals = oracle.with_impostor(module.PRINCIPALS)
        async with oracle.running(source, principals) as callers:
            return await oracle.prove(probes, principals, callers)


async def _prove_row(row: BenchEntry, datasets: Path) -> Proof:
    if not row.source:
        raise ValueError("the row has no source to run")
    handler = function_at(row.source[row.file], row.line).name
    return await _prove_handler(handler, app_folder(row.repo, datasets) / "probes.py", row.source)


def _in_worker(prove: _Job) -> Proof:
    logging.disable(logging.CRITICAL)  # the apps log every request
    try:
        return asyncio.run(prove())
    except Exception as error:
        return Proof("inconclusive", oracle.described(error))


def in_workers(jobs: Sequence[_Job], timeout: float, workers: int | None = None) -> list[Proof]:
    """Run the jobs in processes, by default one for each core. One that hangs is killed."""
    proofs = []
    with ProcessPool(max(1, min(workers or os.cpu_count() or 1, len(jobs)))) as pool:
        try:
            futures = [pool.schedule(_in_worker, [job], timeout=timeout) for job in jobs]
            for future in tqdm(futures, desc="Proving", unit="label", disable=None, leave=False):
                try:
                    proofs.append(future.result())
                except TimeoutError:
                    proofs.append(Proof("inconclusive", f"no answer within {timeout:g} s"))
                except Exception as error:
                    proofs.append(Proof("inconclusive", f"the worker died: {error}"))
        finally:
            pool.stop()
    return proofs


def _prove_versions(
    datasets: Path, timeout: float, versions: Sequence[Version]
) -> dict[Version, dict[str, Proof]]:
    files = {app: app_folder(app, datasets) / "probes.py" for app, _ in versions}
    handlers = {app: read_probes(file)[0] for app, file in files.items()}
    jobs = [
        partial(_prove_handler, handler, files[app], dict(source))
        for app, source in versions
        for handler in handlers[app]
    ]
    proofs = iter(in_workers(jobs, timeout))
    return {each: {handler: next(proofs) for handler in handlers[each[0]]} for each in versions}


def prove_rows(rows: Sequence[BenchEntry], datasets: Path, timeout: float = 30) -> list[Proof]:
    """Run each row's source against its app's probes, found in `datasets/apps` or among ours."""
    tasks = {name: find_task(name) for name in {row.task for row in rows}}
    by_rule = {name: task for name, task in tasks.items() if isinstance(task, LabelsByRule)}
    if len(by_rule) == len(tasks):
        return [Proof(*by_rule[row.task].label_by_rule(row)) for row in rows]
    if all(row.source and row.places is not None for row in rows):
        return prove_trees(rows, partial(_prove_versions, datasets, timeout))
    return in_workers([partial(_prove_row, row, datasets) for row in rows], timeout)


@dataclass(frozen=True)
class Verification:
    """The oracle's proof for each row, and why each row in `failed` is not proven."""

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
