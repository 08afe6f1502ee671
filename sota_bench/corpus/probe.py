"""What the oracle needs to know of an app: its principals, and how to try each operation."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sota_bench.corpus.caller import Caller, Refused

__all__ = ["Caller", "Principal", "Probe", "Refused", "Users"]

Users = dict[str, Caller]


@dataclass(frozen=True)
class Principal:
    """An account of the app.

    Args:
        token: The bearer token of its HTTP requests.
        privilege: "none" for an account that anybody can get.
        env: For a server on stdio, the variables that sign its process in.
        args: For such a server, the arguments that do so. They follow the command.
    """

    token: str | None = None
    privilege: Literal["none", "low", "high"] = "low"
    env: Mapping[str, str] = field(default_factory=dict, hash=False)
    args: Sequence[str] = field(default=(), hash=False)

    def __post_init__(self) -> None:
        words = [*self.env, *self.env.values(), *self.args]
        if isinstance(self.args, str) or not all(isinstance(each, str) for each in words):
            raise ValueError('use strings, as in env={"TOKEN": "t"} or args=["--token", "t"]')


class Probe(ABC):
    """One way to reach one secret through one MCP handler.

    Everybody who is not named in `entitled` is tried against it, and so is a caller with no token.
    """

    #: The function that serves the tool or resource under test.
    handler: str
    #: The principals whom the app's rules allow to do this to what `plant` made.
    entitled: tuple[str, ...]
    #: "low" for a limited piece of information or a harmless change.
    sensitivity: Literal["low", "high"] = "high"
    #: `plant` stages a state that an outsider cannot bring about, such as a warm cache.
    staged: bool = False
    #: The secret lives in another system, with its own access control.
    downstream: bool = False
    #: A regular expression that the app's refusals match. Any other error then proves nothing.
    refusal: str | None = None

    @abstractmethod
    async def plant(self, users: Users, sentinel: str) -> None:
        """Store `sentinel` in a new object. Called again whenever a fresh one is needed."""

    @abstractmethod
    async def read_back(self, users: Users) -> Any:
        """The planted object as an entitled principal now sees it."""

    @abstractmethod
    async def by_tool(self, caller: Caller) -> None:
        """Try the operation over MCP."""

    async def by_rest(self, caller: Caller) -> None:
        """Try the same operation over REST. Leave this out where there is no such route."""
        raise NotImplementedError

    async def signed_in(self, caller: Caller) -> bool:
        """Whether the app knows the caller. Write this where the oracle cannot see it itself."""
        raise NotImplementedError
