"""What applying a review would change, and what it would hold back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sota_bench.core.digests import digest
from sota_bench.core.rows import BenchEntry
from sota_bench.core.units import is_draft
from sota_bench.review.adjudication import decided
from sota_bench.review.log import Entry, check_impact
from sota_bench.review.state import State
from sota_bench.slices.lineage import REVIEWED
from sota_bench.slices.validation import problems_in

#: Between the id that a row began with and the rest of its correction's id.
_IN_ID = ".review-"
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
    """The faults that new rows would bring into the slice, by the ids that reviewers saw."""
    if not (new and (found := set(problems_in([*stored, *new])))):
        return {}
    if not (found := found - (known := set(problems_in(stored)))):
        return {}
    # A fault names only its first few rows.
    faults = sorted(found | set(problems_in([*new, *stored])) - known)
    named = ((row, fault) for fault in faults for row in new if row.finding_id in fault)
    return {subject_of(r): fault.replace(r.finding_id, subject_of(r)) for r, fault in named}


def signed(row: BenchEntry, entries: Sequence[Entry], *, with_reasons: bool = True) -> BenchEntry:
    """The row with a note of who decided it, and why."""
    notes = [row.notes]
    for each in entries:
        who = f"{'Model-labelled' if each.by == 'model' else 'Labelled'} by {each.reviewer}"
        reason = with_reasons and each.decision and each.decision.reason
        notes.append(f"{who}: {reason}" if reason else f"{who}.")
    date = max(each.time for each in entries).date().isoformat()
    text = "\n".join(filter(None, notes))
    return replace(row, notes=text, verified_state=REVIEWED, verified_at=date)


def plan_for(state: State) -> Plan:
    """A new row for each that was added, changed or confirmed. A fault holds back only its row."""
    new, held = [], dict[str, str]()
    for name in state.reviewed():
        row, entries = state.rows[name], state.in_force(name)
        if not (decision := state.agreed(name)):
            continue
        try:
            if decision.vector != row.expected_cvss_vector:
                check_impact(decision.label, decision.vector)
        except ValueError as error:
            held[name] = str(error)
            continue
        changed = decided(row, decision)
        if name not in state.stored.by_id:
            new.append(signed(changed, entries))
        elif changed != row or is_draft(row):
            ending = digest([name, [each.id for each in entries]])[:8]
            new_id = name.partition(_IN_ID)[0] + _IN_ID + ending
            new.append(replace(signed(changed, entries), finding_id=new_id, supersedes=name))
    while faults := _faults(state.stored.rows, new):
        held |= faults
        new = [row for row in new if subject_of(row) not in faults]
    return Plan(new, held)
