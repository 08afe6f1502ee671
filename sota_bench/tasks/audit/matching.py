"""Matching a ranked list of findings to known flaws. It needs no parser and no model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sota_bench.core.cwe import any_related
from sota_bench.core.flaw_classes import flaw_class
from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import AuditTarget
from sota_bench.findings import Finding
from sota_bench.source.places import lies_in, places_of, why_missed
from sota_bench.source.remarks import nearest_miss
from sota_bench.tasks.trees import Listing, remarks_on, resolved


@dataclass
class Matches:
    #: By row: the rank at which it was matched, and the finding that had that rank.
    matched: dict[str, tuple[int, Finding]] = field(default_factory=dict)
    #: The left-out rows that were found.
    left_out: list[str] = field(default_factory=list)
    #: The findings within the cap that lie on no known flaw.
    unmatched: list[Finding] = field(default_factory=list)
    #: Those that came too late to take a rank.
    beyond_cap: Sequence[Finding] = ()


def most_findings(cap: int) -> int:
    """How many findings are asked for. No more are read, of a system or of a floor."""
    return AuditTarget("", {"cap": cap}).most


def _is_of_class(finding: Finding, row: BenchEntry) -> bool:
    """The first two CWEs count. A finding without one is of the class that was asked for."""
    named, kind = finding.cwes[:2], flaw_class(row.vertical)
    if not named or (kind.roots and any(map(kind.overlaps, named))):
        return True
    return any_related(named, row.cwe) if row.cwe else not kind.roots


def _augment(options: list[str], held: dict[str, list[str]], tried: set[str]) -> str | None:
    """Match one more finding by an augmenting path, and give the flaw that is newly matched.

    `held` has, for each matched flaw, all flaws on which its finding lies.
    """
    for name in sorted(options, key=held.__contains__):
        if name not in tried:
            tried.add(name)
            if added := _augment(held[name], held, tried) if name in held else name:
                held[name] = options
                return added
    return None


def match(
    findings: Sequence[Finding],
    rows: Sequence[BenchEntry],
    cap: int,
    left_out: Sequence[BenchEntry] = (),
) -> Matches:
    """Each of the first `cap` findings matches at most one of a tree's rows.

    A line that is named again matches nothing. A finding on a `left_out` row takes no rank.
    """
    places = {row.finding_id: places_of(row) for row in (*rows, *left_out)}

    def hit(finding: Finding, some: Sequence[BenchEntry]) -> list[str]:
        there = (row for row in some if lies_in(finding, places[row.finding_id]))
        return [row.finding_id for row in there if _is_of_class(finding, row)]

    found, held, named, rank = Matches(), dict[str, list[str]](), set[Any](), 0
    most = most_findings(cap)
    for at, finding in enumerate(findings):
        if rank == cap or at == most:
            found.beyond_cap = findings[at:]
            break
        options, older = hit(finding, rows), hit(finding, left_out)
        line = finding.path, finding.middle, bool(options)
        if line not in named and (added := _augment(options, held, set())):
            found.matched[added] = rank + 1, finding
        elif older:
            found.left_out += [name for name in older if name not in found.left_out][:1]
            continue
        elif not options and line not in named:
            found.unmatched.append(finding)
        named.add(line)
        rank += 1
    return found


class TreeAudit:
    """One system's findings on a tree, against its `rows`. Those with no answer are left out."""

    def __init__(
        self,
        rows: Sequence[BenchEntry],
        answers: Mapping[str, Any],
        listing: Listing | None,
        cap: int,
    ) -> None:
        self.rows, self.asked = rows, [row for row in rows if row.finding_id in answers]
        self._listing, given = listing, answers[self.asked[0].finding_id]
        known = {place.path for row in rows for place in places_of(row)}
        self._ranked = resolved(given, listing, known)
        self._unranked = resolved(getattr(given, "unranked", ()), listing, known)
        left_out = [row for row in rows if row.finding_id not in answers]
        self.matches = match(self._ranked, self.asked, cap, left_out)
        counts = remarks_on(self._ranked + self._unranked, listing, known)
        if unplaced := sum(not (each.path and each.line) for each in self._ranked):
            counts["no_place"] = unplaced
        self.remarks = getattr(given, "remarks", {}) | counts

    def remarks_on_miss(self, row: BenchEntry) -> dict[str, int]:
        absent = self._listing.remark_on(places_of(row)) if self._listing else {}
        return nearest_miss(self._near_misses(row)) | absent

    def _near_misses(self, row: BenchEntry) -> Iterator[str | None]:
        """Why each finding did not match this flaw."""
        places, used = places_of(row), {finding for _, finding in self.matches.matched.values()}
        for each in (each for each in self._ranked if each not in used):
            yield why_missed(each, places, _is_of_class(each, row))
        for each in self._unranked:
            yield why_missed(each, places, False)
        if any(lies_in(f, places) and _is_of_class(f, row) for f in self.matches.beyond_cap):
            yield "cap"
