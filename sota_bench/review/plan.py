"""What applying a review would change, and what it would hold back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sota_bench.core.rows import BenchEntry
from sota_bench.review import adjudication
from sota_bench.review.log import check_impact
from sota_bench.review.state import State
from sota_bench.slices.validation import problems_in

_CORRECTED = (
    *("ground_truth", "cwe", "owasp_labels", "expected_cvss_vector", "expected_cvss_band"),
    *("places", "fixed_commit", "fixed_places"),
)


class Plan(NamedTuple):
    rows: list[BenchEntry]
    #: Why a row's decisions are not applied, by its id.
    held: dict[str, str]


def subject_of(new: BenchEntry) -> str:
    """The id of the row that reviewers saw."""
    return new.supersedes or new.finding_id


def differences(old: BenchEntry | None, new: BenchEntry) -> dict[str, tuple[Any, Any]]:
    """The value before and after, for each field that review has changed."""
    both = {name: (getattr(old, name, None), getattr(new, name)) for name in _CORRECTED}
    return {name: (was, now) for name, (was, now) in both.items() if (was or None) != (now or None)}


def _faults(stored: Sequence[BenchEntry], new: Sequence[BenchEntry]) -> dict[str, str]:
    """By subject, a fault that a new row would bring into the slice."""
    if not (new and (found := set(problems_in([*stored, *new])))):
        return {}
    if not (found := found - (known := set(problems_in(stored)))):
        return {}
    # A fault names only its first few rows.
    faults = sorted(found | set(problems_in([*new, *stored])) - known)
    named = ((row, fault) for fault in faults for row in new if row.finding_id in fault)
    return {subject_of(r): fault.replace(r.finding_id, subject_of(r)) for r, fault in named}


def plan_for(state: State) -> Plan:
    """One row's fault holds back that row alone."""
    new, held = [], dict[str, str]()
    for name in state.reviewed():
        row, standing = state.rows[name], state.standing(name)
        if not (decision := adjudication.settled(standing)):
            continue
        try:
            if decision.vector != row.expected_cvss_vector:
                check_impact(decision.label, decision.vector)
        except ValueError as error:
            held[name] = str(error)
            continue
        if name not in state.stored.by_id:
            new.append(adjudication.signed(adjudication.decided(row, decision), standing))
        elif corrected := adjudication.correction(row, standing):
            new.append(corrected)
    while faults := _faults(state.stored.rows, new):
        held |= faults
        new = [row for row in new if subject_of(row) not in faults]
    return Plan(new, held)
