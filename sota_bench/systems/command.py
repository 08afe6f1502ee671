"""A shell command that answers one target."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Self
from uuid import uuid4

from pydantic import model_validator

from sota_bench.core.capabilities import RunsCode
from sota_bench.core.targets import Target
from sota_bench.core.task import Ask
from sota_bench.runs.commands import run_command
from sota_bench.runs.errors import StopError
from sota_bench.runs.failures import cause_in
from sota_bench.runs.fingerprint import Identity
from sota_bench.runs.hosts import Hosts, with_provider
from sota_bench.runs.journal import session_entry
from sota_bench.runs.meter import Meter
from sota_bench.runs.runner import Calls
from sota_bench.runs.system import Setup
from sota_bench.storage.git import FilesAt
from sota_bench.systems.base import BaseSystem


class ShellSystem(BaseSystem):
    """A system that is a command line. A report leaves the line out, since it may hold a key."""

    #: The hosts that it may reach from a sandbox, in addition to its provider.
    hosts: Hosts = []

    @model_validator(mode="after")
    def _has_no_settings(self) -> Self:
        if self.settings:
            raise ValueError("a command has no settings; write them into the command")
        return self

    @contextmanager
    def calls(self, setup: Setup, meter: Meter) -> Iterator[Calls]:
        """A command is killed at its time-out, so the runner needs none."""
        yield Calls(self.load(setup, meter), self.concurrency or 1)


class CommandSystem(ShellSystem):
    command: str

    def identity(self, setup: Setup) -> Identity:
        what = [self.kind, self.command]
        is_enclosed = setup.limits.sandbox and isinstance(setup.task, RunsCode)
        return self.identity_of(
            what, setup, command=self.command, closed_network=is_enclosed, hosts=self.hosts
        )

    def load(self, setup: Setup, meter: Meter) -> Ask:
        if not isinstance(setup.task, RunsCode):
            return partial(self._answer, setup, meter)

        def record(target_id: str, blocked: Mapping[str, int]) -> None:
            name = uuid4().hex[:12]
            meter.writer.append(session_entry(target_id, setup.model, name, {"calls": 1}, blocked))

        hosts = with_provider(self.hosts, setup.provider)
        context = replace(setup, hosts=hosts, record_session=record)
        return setup.task.command(self.command, setup.variables, self.timeout, context)

    def _answer(self, setup: Setup, meter: Meter, question: Target) -> Any:
        target = self._shown(question, setup)
        meter.writer.keep_prompt(target.target_id, target.prompt)
        # A tree that is read on demand cannot be sent.
        seen = {
            name: value for name, value in target.input.items() if not isinstance(value, FilesAt)
        }
        asked = {"target_id": target.target_id, "input": seen, "prompt": target.prompt}
        done = run_command(
            self.command,
            cwd=setup.workspace,
            timeout=self.timeout,
            env=os.environ | setup.variables,
            stdin=json.dumps(asked).encode() + b"\n",
        )
        if done.status in (126, 127):
            raise StopError(f"{self.name}: the command cannot be started ({done.exit_summary})")
        said: Any = done.output.decode(errors="replace")
        with suppress(ValueError):
            said = json.loads(said)
        if not done.status and done.output.strip():
            return said
        # What it printed before it failed may tell why, and what it took.
        told = said if isinstance(said, dict) else {}
        cause = cause_in(f"{told.get('error', '')}{done.errors}").name
        return {
            "error": f"the command gave no answer ({done.exit_summary})",
            "cause": "time_limit" if done.timed_out else cause,
        } | ({"usage": told["usage"]} if "usage" in told else {})
