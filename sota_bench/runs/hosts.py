"""The hosts that a sandbox may reach, and the count of its connections to others."""

import ipaddress
import re
import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator

from sota_bench.runs.errors import CallError, NoAnswerError
from sota_bench.runs.journal import Journal
from sota_bench.runs.models.provider import Provider
from sota_bench.storage.settings import Texts

_AUTHORITY = re.compile(r"(?:([\w-][\w.-]{0,252})|\[([0-9a-f:.]{2,45})\])(?::(\d{1,5}))?", re.ASCII)
_PORTS = {"http": 80, "https": 443}
_MOST_NAMES, _MOST_SHOWN = 20, 3


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        try:
            address = ipaddress.ip_address(self.host)
        except ValueError:
            return self.host == "localhost"
        return address.is_loopback or address.is_unspecified


def addresses_in(text: str, ports: Iterable[int] = _PORTS.values()) -> list[Address]:
    """Read `host:port`, or a `host` that stands for these ports. Empty if it is neither."""
    if not (found := _AUTHORITY.fullmatch(text.lower())):
        return []
    host = (found[1] or found[2]).removesuffix(".")
    ports = [int(found[3])] if found[3] else ports
    return [Address(host, port) for port in ports if 0 < port < 1 << 16]


def _checked(hosts: list[str]) -> list[str]:
    for number, host in enumerate(hosts, 1):
        if not addresses_in(host.strip()):  # not quoted back, since an address may hold a key
            raise ValueError(
                f'host {number} is not written as "api.example.com" or "127.0.0.1:8080"; leave out '
                "the scheme and the path, and use no wildcard"
            )
    return sorted({host.strip().lower() for host in hosts})


Hosts = Annotated[Texts, AfterValidator(_checked)]


def host_of(url: str) -> str:
    """The `host:port` of a URL."""
    parts = urlsplit(url)
    return str(Address(parts.hostname or "", parts.port or _PORTS.get(parts.scheme, 80)))


def with_provider(hosts: Iterable[str], provider: Provider | None) -> list[str]:
    """The hosts of a command that makes its own calls to the release's provider."""
    url = provider and provider.address
    return [*hosts, host_of(url)] if url else [*hosts]


class Blocked:
    """Counts what one session was refused. The agent chooses the names, so few are kept."""

    def __init__(self) -> None:
        self._counts, self._lock = Counter[str](), threading.Lock()

    def add(self, name: str) -> None:
        with self._lock:
            has_room = name in self._counts or len(self._counts) < _MOST_NAMES
            self._counts[name if has_room else "(other hosts)"] += 1

    @property
    def counts(self) -> dict[str, int]:
        with self._lock:
            return dict(self._counts)


def explained(error: CallError, blocked: Mapping[str, int]) -> CallError:
    """A session's failure with the hosts that it could not reach. A final failure stays final."""
    if not (hosts := [name for name in blocked if addresses_in(name)]):
        return error
    # The last are the nearest to the failure.
    message = (
        f"{error}; the sandbox blocked its connection to {', '.join(hosts[-_MOST_SHOWN:])}. If it "
        f'needs that, give the system `hosts = ["{hosts[-1]}"]`'
    )
    if isinstance(error, NoAnswerError) or error.cause in ("refused", "cut_off", "time_limit"):
        return type(error)(message, cause=error.cause)
    return CallError(message, cause="blocked")


def blocked_in(journal: Journal) -> Counter[str]:
    """How often the sessions of a run were refused, by `host:port`.

    A name in parentheses is no host: it stands for a request that the gateway refused, or for hosts
    that were not kept by name. The agent chose the hosts' names, so treat them as its text.
    """
    calls = (call for each in journal.calls.values() for call in each if "blocked" in call)
    # A session is journalled as running totals, so only the last line counts.
    last = {call["session"]: call["blocked"] for call in calls}
    return sum(map(Counter, last.values()), Counter[str]())
