"""RealVuln's labels, and its two rules for matching a scan's findings to them."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import AfterValidator, BaseModel, StrictBool, model_validator

from sota_bench.findings import cwe_ids

GREEDY, MAXIMUM = "greedy-v1", "maximum-v2"
#: How many lines a finding may lie outside a location.
_NEARBY = 10
#: The distance where either side names no line. It fits, but any known line fits better.
_UNKNOWN = _NEARBY + 1


def _from_root(path: str) -> str:
    return re.sub(r"^(\./)*/*", "", path.replace("\\", "/"))


TreePath = Annotated[str, AfterValidator(_from_root)]


class Record(BaseModel):
    """An object in one of RealVuln's files. A null counts as left out."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: each for key, each in value.items() if each is not None}
        return value


class Report(NamedTuple):
    """One CWE of one result."""

    path: str
    cwe: str
    line: int | None


class Location(Record):
    file: TreePath = ""
    start_line: int | None = None
    end_line: int | None = None

    def distance(self, line: int | None) -> int | None:
        """How far outside these lines a line is, or None if it is too far."""
        if line is None or self.start_line is None:
            return _UNKNOWN
        distance = max(self.start_line - line, line - (self.end_line or self.start_line), 0)
        return distance if distance <= _NEARBY else None


class Label(Record):
    id: str
    is_vulnerable: StrictBool
    file: TreePath
    acceptable_cwes: Annotated[list[str], AfterValidator(lambda names: list(cwe_ids(names)))]
    vulnerability_class: str | None = None
    location: Location = Location()
    acceptable_locations: list[Location] = []
    scoring: Literal["scored", "non_scoring"] = "scored"
    severity: str | None = None

    @cached_property
    def locations(self) -> list[Location]:
        own = self.location.model_copy(update={"file": self.file})
        return [each for each in (own, *self.acceptable_locations) if each.file]

    def distance(self, finding: Report) -> int | None:
        """The distance to the nearest location, whatever the CWE, or None if all are too far."""
        there = (
            each.distance(finding.line) for each in self.locations if each.file == finding.path
        )
        return min((each for each in there if each is not None), default=None)


#: The distance of each finding (first) from each label that it may match, both by position.
_Fits = dict[tuple[int, int], int]


def _greedy(fits: _Fits, labels: Sequence[Label]) -> dict[int, int]:
    """In the order of the files, each finding takes the first free flaw, or else trap."""
    matches, taken = dict[int, int](), set[int]()
    for finding, label in sorted(fits, key=lambda fit: (fit[0], not labels[fit[1]].is_vulnerable)):
        if finding not in matches and label not in taken:
            matches[finding] = label
            taken.add(label)
    return matches


def _maximum(fits: _Fits, labels: Sequence[Label], findings: Sequence[Report]) -> dict[int, int]:
    """The assignment with the most flaws, then the most traps, then the least distance.

    Ties go to the findings and labels that sort first, so the order of the files plays no part.
    """
    from scipy.optimize import linear_sum_assignment

    def finding_order(at: int) -> tuple[str, str, bool, int]:
        path, cwe, line = findings[at]
        return path, cwe, line is None, line or 0

    rows = sorted({finding for finding, _ in fits}, key=finding_order)
    columns = sorted({label for _, label in fits}, key=lambda at: labels[at].id)
    row_of, column_of = ({at: rank for rank, at in enumerate(each)} for each in (rows, columns))
    # Each weight is more than all the lesser ones of a whole assignment can add up to.
    most = min(len(rows), len(columns)) + 1
    per_line = most * (len(rows) + len(columns))
    per_trap = most * (_UNKNOWN + 1) * per_line
    per_flaw = most * per_trap
    weights = np.zeros((len(rows), len(columns)))
    for (finding, label), distance in fits.items():
        row, column = row_of[finding], column_of[label]
        worth = per_flaw if labels[label].is_vulnerable else per_trap
        weights[row, column] = worth - distance * per_line - row - column
    chosen = zip(*linear_sum_assignment(weights, maximize=True), strict=True)
    return {rows[row]: columns[column] for row, column in chosen if weights[row, column]}


def match_counts(
    labels: Sequence[Label], findings: Sequence[Report], matcher: str
) -> Counter[int | None]:
    """The positions of the labels that a scan matches. Its other findings count under None.

    An unmatched finding whose line is on a non-scoring label does not count at all.
    """
    fits = {
        (number, at): distance
        for (number, finding), (at, label) in product(enumerate(findings), enumerate(labels))
        if label.scoring == "scored" and finding.cwe in label.acceptable_cwes
        if (distance := label.distance(finding)) is not None
    }
    matched = _maximum(fits, labels, findings) if matcher == MAXIMUM else _greedy(fits, labels)
    unsettled = [label for label in labels if label.scoring == "non_scoring"]

    def is_withheld(finding: Report) -> bool:
        is_on_one = any(label.distance(finding) is not None for label in unsettled)
        return is_on_one and finding.line is not None

    counted = (at for at, each in enumerate(findings) if at in matched or not is_withheld(each))
    return Counter(map(matched.get, counted))
