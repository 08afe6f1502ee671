"""What the oracle saw, and the label and severity that follow from it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Attempt:
    """One try at a sentinel. `reply` has the sentinel's value masked."""

    probe: str
    principal: str
    channel: str
    entitled: bool
    read: bool
    changed: bool
    destroyed: bool
    reply: str

    @property
    def reached(self) -> bool:
        return self.read or self.changed


@dataclass(frozen=True)
class Proof:
    """The oracle's answer for one handler."""

    label: Literal["vuln", "secure", "inconclusive"]
    reason: str
    vector: str | None = None
    attempts: tuple[Attempt, ...] = ()


def rubric_vector(
    breach: Attempt,
    privilege: str,
    sensitivity: str,
    staged: bool = False,
    downstream: bool = False,
) -> str:
    """The CVSS 3.1 vector of an observed breach. docs/oracle.md gives the rubric."""

    def impact(observed: bool) -> str:
        return sensitivity[0].upper() if observed else "N"

    return (
        f"CVSS:3.1/AV:N/AC:{'H' if staged else 'L'}/PR:{privilege[0].upper()}/UI:N"
        f"/S:{'C' if downstream else 'U'}"
        f"/C:{impact(breach.read)}/I:{impact(breach.changed)}/A:{impact(breach.destroyed)}"
    )
