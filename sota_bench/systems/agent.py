"""A coding agent that works in a folder of the target's source. docs/agents.md describes it."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from sota_bench.runs.errors import StopError
from sota_bench.runs.fingerprint import Identity
from sota_bench.runs.keys import note_key
from sota_bench.runs.meter import Meter
from sota_bench.runs.models.clients import api_key
from sota_bench.runs.models.provider import NamedProvider, Provider
from sota_bench.runs.runner import Calls
from sota_bench.runs.sandbox import require_bubblewrap
from sota_bench.runs.system import Setup
from sota_bench.storage.settings import Texts
from sota_bench.systems.command import ShellSystem
from sota_bench.systems.presets import PRESETS, Launch, Preset, Session
from sota_bench.systems.sessions import Sessions
from sota_bench.systems.working_copy import AGENT_SECONDS

_SHORTEST_KEY = 16
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)


def _network() -> Launch:
    """How this machine reaches a server: its proxies, and the certificates that it trusts."""
    variables = {name: value for name, value in os.environ.items() if name.upper() in _PROXIES}
    readable = []
    for name in filter(os.environ.get, _CERTIFICATES):
        readable += (
            paths := [Path(each).resolve() for each in os.environ[name].split(":") if each]
        )
        variables[name] = ":".join(map(str, paths))
    return Launch([], variables, readable)


class AgentSystem(ShellSystem):
    #: A preset's name, or a shell command.
    agent: str
    #: Further words for a preset's command line.
    arguments: list[str] = []
    #: For a preset, in place of the release's.
    provider: NamedProvider | None = None
    #: Further paths that it may read, and the names of further variables that it gets.
    readable: Texts = []
    variables: Texts = []
    sandbox: bool = True

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_preset(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"name": given["agent"]} | given if str(given["agent"]) in PRESETS else given

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        if not self._preset and (self.arguments or self.provider):
            raise ValueError(f"only {' and '.join(PRESETS)} take `arguments` and `provider`")
        # Not quoted back: it may be a key.
        if not all(name.isidentifier() for name in self.variables):
            raise ValueError("`variables` lists the names of environment variables, not values")
        return self

    @property
    def can_match_twins(self) -> bool:
        return not self.sandbox

    @property
    def _preset(self) -> type[Preset] | None:
        return PRESETS.get(self.agent)

    @property
    def described(self) -> str:
        which = f"agent {self.agent}" if self._preset else "agent"
        return which if self.sandbox else f"{which}, without a sandbox"

    @property
    def needs_source(self) -> bool:
        return True

    def _provider(self, preset: type[Preset], setup: Setup) -> Provider:
        provider = (
            self.provider
            or setup.provider
            or Provider.model_validate({"name": preset.providers[0]})
        )
        if provider.name not in preset.providers:
            raise ValueError(
                f"{self.agent} cannot use the provider {provider.name}; give it its own, such as "
                f'provider = {{ name = "{preset.providers[0]}", base_url = "…" }}'
            )
        return provider

    def check(self, setup: Setup) -> None:
        if not setup.task.assignment(setup.task.example, setup):
            raise ValueError(f"an agent cannot do the {setup.task.name} task")
        tokens = {"input_tokens": 0, "output_tokens": 0}
        if self._preset and setup.budget.unknown_in(setup.budget.amounts_in(setup.model, tokens)):
            raise ValueError(f"a budget on cost needs prices for {setup.model}")

    def identity(self, setup: Setup) -> Identity:
        what: list[Any] = [self.kind, self.agent, self.readable, self.variables, self.sandbox]
        if preset := self._preset:
            provider = self._provider(preset, setup)
            what += [preset.options, self.arguments, provider.name, provider.base_url]
        example = setup.task.assignment(setup.task.example, setup)
        command = preset.program if preset else self.agent
        return self.identity_of(what, setup, command=command, prompt=example and example.prompt)

    def _readable(self, setup: Setup) -> Iterator[Path]:
        """The sandbox covers what is private inside one of these."""
        whole = {"the workspace": setup.workspace, "your home folder": Path.home()}
        for name in self.readable:
            path = Path(os.path.abspath(setup.workspace / os.path.expanduser(name)))
            problems = ["does not exist"] * (not path.exists())
            real = path.resolve()
            problems += [f"holds {k}" for k, v in whole.items() if v.resolve().is_relative_to(real)]
            if any(real.is_relative_to(each.resolve()) for each in setup.private):
                problems.append("could give answers away")
            if problems:
                raise StopError(
                    f"{self.name}: readable {name!r} {problems[0]}; name the agent's own files"
                )
            yield path

    def _own_launch(self, setup: Setup, gateway: str | None) -> Launch:
        if not (preset := self._preset):
            return Launch(["/bin/sh", "-c", self.agent], setup.variables)
        provider, key = self._provider(preset, setup), "none"
        # As in plain calls, a server that is only compatible does not get its maker's key.
        if provider.key_env or provider.name == preset.providers[0]:
            key = api_key(provider.key_env or f"{provider.name.upper()}_API_KEY")
        provider = provider.model_copy(update={"base_url": gateway or provider.base_url})
        return preset.launch(setup.model, provider, key, self.arguments)

    def _launch(self, setup: Setup, gateway: str | None = None) -> Launch:
        own, network = self._own_launch(setup, gateway), _network()
        given = {name: os.environ[name] for name in self.variables}
        variables = network.variables | given | own.variables
        for name in ("NO_PROXY", "no_proxy") if gateway else ():
            others = os.environ.get(name) or os.environ.get(name.swapcase())
            variables[name] = ",".join(filter(None, ["127.0.0.1", others]))
        readable = [*network.readable, *own.readable, *self._readable(setup)]
        return Launch(own.words, variables, readable)

    def load(self, setup: Setup, meter: Meter | None) -> Sessions:
        if self.sandbox:
            require_bubblewrap(
                f"give {self.name} `sandbox = false` to let it run with your own rights"
            )
        if unset := [name for name in self.variables if name not in os.environ]:
            raise StopError(f"set the environment variable {unset[0]}, which {self.name} is to get")
        # Any of them may be a key, whatever its name.
        for name in self.variables:
            if len(value := os.environ[name]) >= _SHORTEST_KEY and not os.path.exists(value):
                note_key(name, value)
        self._launch(setup)  # a missing key or program stops the run before it starts
        server = None
        if (preset := self._preset) and setup.budget.limits:
            provider = self._provider(preset, setup)
            server = provider.model_copy(update={"base_url": preset.address(provider)})
        kind, seconds = preset or Session, self.timeout or AGENT_SECONDS
        launch = partial(self._launch, setup)
        return Sessions(self.name, setup, kind, launch, seconds, self.sandbox, server)

    def calls(self, setup: Setup) -> AbstractContextManager[Calls]:
        """An agent is killed at its time-out, so the runner needs none."""
        sessions = self.load(setup, None)
        setup.task.prepare(setup)
        return nullcontext(Calls(sessions.recorded_by, self.concurrency or 1))
