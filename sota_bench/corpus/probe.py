"""What the oracle needs to know of an app: its principals, and how to try each operation."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

from sota_bench.corpus.caller import Caller, Refused

__all__ = ["Caller", "Principal", "Probe", "Refused", "Users"]

Users = dict[str, Caller]


@dataclass(frozen=True)
class Principal:
    """An account of the app. `privilege` is "none" for one that anybody can get."""

    token: str | None
    privilege: Literal["none", "low", "high"] = "low"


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
