"""A coding agent that works in a folder of the target's source. docs/agents.md describes it."""

import os
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import model_validator

from sota_bench.core.task import Ask
from sota_bench.runs.errors import StopError
from sota_bench.runs.fingerprint import Identity
from sota_bench.runs.hosts import with_provider
from sota_bench.runs.keys import note_key
from sota_bench.runs.meter import Meter
from sota_bench.runs.models.provider import NamedProvider, Provider
from sota_bench.runs.network import PROXY_VARIABLES
from sota_bench.runs.sandbox import require_bubblewrap
from sota_bench.runs.system import Setup
from sota_bench.storage.settings import Texts
from sota_bench.systems.command import ShellSystem
from sota_bench.systems.gateway import Route
from sota_bench.systems.presets import PRESETS, Preset
from sota_bench.systems.readable import contents_digest, readable_paths
from sota_bench.systems.sessions import Agent, CommandSession
from sota_bench.systems.working_copy import AGENT_SECONDS

_SHORTEST_KEY = 16
_HEADERS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS")
_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)


def _network() -> tuple[dict[str, str], list[Path]]:
    """The variables of this machine's proxies and certificates, and the certificates' files."""
    variables = {k: value for k, value in os.environ.items() if k.upper() in PROXY_VARIABLES}
    files = []
    for name in filter(os.environ.get, _CERTIFICATES):
        paths = [Path(each).resolve() for each in os.environ[name].split(":") if each]
        variables[name] = ":".join(map(str, paths))
        files += paths
    return variables, files


def _headers_in(variables: dict[str, str]) -> dict[str, str]:
    """Those that Claude Code would make of its variables, which may hold keys."""
    token, custom = (variables.get(name, "") for name in _HEADERS)
    lines = (line.partition(":") for line in custom.splitlines() if ":" in line)
    headers = {name.strip().lower(): value.strip() for name, _, value in lines}
    return headers | ({"authorization": f"Bearer {token.strip()}"} if token else {})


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

    needs_source: ClassVar[bool] = True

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

    def _provider(self, preset: type[Preset], setup: Setup) -> Provider:
        provider = self.provider or setup.provider or Provider(name=preset.providers[0])
        if provider.name not in preset.providers:
            raise ValueError(
                f"{self.agent} cannot use the provider {provider.name}; give it its own, such as "
                f'provider = {{ name = "{preset.providers[0]}", base_url = "…" }}'
            )
        # It has the plain call's room for a reply, unless its own provider sets another.
        if setup.provider and not provider.is_limit_chosen:
            room = setup.provider.max_output_tokens
            if room != provider.max_output_tokens:
                return provider.model_copy(update={"max_output_tokens": room})
        return provider

    def _effort(self, setup: Setup) -> str | None:
        """A preset reasons as hard as the plain call, unless the user gives it an effort."""
        if not setup.provider or any("effort" in word for word in self.arguments):
            return None
        return (self.provider and self.provider.effort) or setup.provider.effort

    def check(self, setup: Setup) -> None:
        if not setup.task.assignment(setup.task.example, setup):
            raise ValueError(f"an agent cannot do the {setup.task.name} task")
        budget = setup.budget
        if self._preset and "cost" in budget.limits and setup.model not in budget.prices:
            raise ValueError(f"a budget on cost needs prices for {setup.model}")

    def identity(self, setup: Setup) -> Identity:
        what: list[Any] = [self.kind, self.agent, self.readable, self.variables, self.sandbox]
        extras: dict[str, Any] = {"closed_network": self.sandbox, "hosts": self.hosts}
        extras["readable"] = contents_digest(self.readable, setup)
        if preset := self._preset:
            provider = self._provider(preset, setup)
            what += [preset.options, self.arguments, provider.name, provider.base_url]
            extras["max_output_tokens"] = provider.max_output_tokens
            extras["effort"] = self._effort(setup)
        example = setup.task.assignment(setup.task.example, setup)
        command = preset.program if preset else self.agent
        prompt = example and example.prompt
        return self.identity_of(what, setup, command=command, prompt=prompt, **extras)

    def load(self, setup: Setup, meter: Meter) -> Ask:
        if self.sandbox:
            require_bubblewrap(
                f"give {self.name} `sandbox = false` to run it with your permissions"
            )
        if unset := [name for name in self.variables if name not in os.environ]:
            raise StopError(f"set the environment variable {unset[0]}, which {self.name} needs")
        given = {name: os.environ[name] for name in self.variables}
        for name, value in given.items():  # any of them may be a key, whatever its name
            if len(value) >= _SHORTEST_KEY and not os.path.exists(value):
                note_key(name, value)
        session: Any = partial(CommandSession, command=self.agent)
        hosts = with_provider(self.hosts, setup.provider)
        if preset := self._preset:  # only its gateway has the keys, and reaches the provider
            provider, hosts = self._provider(preset, setup), self.hosts
            headers = provider.key_headers() | _headers_in(given)
            keys = {each.removeprefix("Bearer ") for each in headers.values()}
            given = {k: v for k, v in given.items() if k not in _HEADERS and v.strip() not in keys}
            route = Route(preset.api, provider, headers, self._effort(setup))
            session = partial(preset, route=route, arguments=self.arguments)
            preset.installed()
        # A run with earlier answers may have only its unlucky targets left.
        meter.has_replied |= any(map(meter.writer.earlier.is_settled, meter.writer.earlier.entries))
        variables, readable = _network()
        readable += readable_paths(self.name, self.readable, setup)
        seconds = self.timeout or AGENT_SECONDS
        agent = Agent(setup, meter, seconds, self.sandbox, hosts, variables | given, readable)
        return partial(agent.ask, session)
