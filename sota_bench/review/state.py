"""A slice as it is on disk, and the decisions that hold for it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from sota_bench.core.capabilities import ListsFlaws
from sota_bench.core.digests import digest
from sota_bench.core.records import validate_entry
from sota_bench.core.rows import BenchEntry
from sota_bench.core.task import task_for
from sota_bench.core.units import live_rows
from sota_bench.review import adjudication
from sota_bench.review.code import carried, content_of
from sota_bench.review.log import Entry
from sota_bench.review.places import listed_places
from sota_bench.slices.lineage import REVIEWED, first_ids, latest_ids
from sota_bench.slices.validation import sharing
from sota_bench.storage.registry import SliceFile


class Stored:
    """One version of a slice's file."""

    def __init__(self, file: SliceFile, rows: list[BenchEntry]) -> None:
        self.file, self.rows = file, rows
        self.lists_flaws = isinstance(task_for(rows), ListsFlaws)
        self.by_id = {row.finding_id: row for row in rows}
        self.live = {row.finding_id: row for row in live_rows(rows)}
        self.latest, self.first = latest_ids(rows), first_ids(rows)
        self._pairs = sharing(self.live.values(), lambda row: row.pair_id)
        self._contents: dict[str, str] = {}

    @cached_property
    def digest(self) -> str:
        """A digest of the original rows, to tell apart slices that have one name and no code."""
        own = (row for row in self.rows if row.verified_state != REVIEWED)
        return digest(sorted((r.finding_id, r.ground_truth, r.file, r.repo) for r in own))[:16]

    def content(self, name: str) -> str:
        if name not in self._contents:
            self._contents[name] = content_of(self.by_id[name])
        return self._contents[name]

    def content_as_shown(self, name: str, shown: str) -> str:
        """The content that a decision on the row `shown` needs to count for its correction `name`.

        A review's own correction, such as an added place, does not outdate a decision.
        """
        row = self.by_id[name]
        while row.finding_id != shown:
            if row.verified_state != REVIEWED or self.latest.get(row.supersedes or "") != name:
                return self.content(name)
            row = self.by_id[row.supersedes or ""]
        return self.content(shown)

    def twins(self, row: BenchEntry) -> list[BenchEntry]:
        return [each for each in self._pairs.get(row.pair_id, []) if each is not row]

    def is_subject_of(self, entries: Iterable[Entry]) -> bool:
        """Whether decisions on a file that is gone were made on these rows."""
        alike = []
        for each in (each for each in entries if each.content):
            row = self.by_id.get(each.row)
            is_same = row is not None and each.content == self.content(each.row)
            if row is not None and (carried(row) or row.commit_sha):
                alike.append(is_same)
            else:
                alike.append(is_same and each.slice_digest == self.digest)
        return 2 * sum(alike) > len(alike)


class State:
    """A slice with its decisions, by the id that each row has now.

    The decisions in `outdated` were made before their row was edited, and do not count.
    """

    def __init__(self, stored: Stored, log: Sequence[Entry]) -> None:
        self.stored, self.rows = stored, dict(stored.live)
        self.log: list[Entry] = []
        self.entries: dict[str, list[Entry]] = defaultdict(list)
        self.outdated: dict[str, list[Entry]] = defaultdict(list)
        self.take_in(log)

    def _holds(self, entry: Entry, name: str) -> bool:
        if not (entry.decision and entry.content and (row := self.stored.by_id.get(name))):
            return True
        is_relabelled = row.verified_state != REVIEWED and (entry.row, entry.was) != (
            name,
            row.ground_truth,
        )
        return entry.content == self.stored.content_as_shown(name, entry.row) and (
            entry.decision.label == row.ground_truth or not is_relabelled
        )

    def take_in(self, entries: Sequence[Entry]) -> None:
        for each in entries:
            self.log.append(each)
            name = self.stored.latest.get(each.row, each.row)
            (self.entries if self._holds(each, name) else self.outdated)[name].append(each)
            if name not in self.stored.by_id:
                said = adjudication.not_undone(self.entries[name])
                self.rows.pop(name, None)
                self.rows |= {e.row: validate_entry(e.adds) for e in said if e.adds}

    def reviewed(self) -> list[str]:
        """The ids of the open rows that somebody has decided, even if that was undone."""
        return [name for name in self.entries if name in self.rows]

    def standing(self, name: str) -> list[Entry]:
        return adjudication.in_force(self.entries.get(name, []))

    def is_disputed(self, name: str) -> bool:
        return bool(said := self.standing(name)) and adjudication.settled(said) is None

    def places(self, reviewer: str, name: str) -> list[str]:
        """A flaw's places after the reviewer's own decision, or else after those of the others."""
        standing = self.standing(name)
        own = [each for each in standing if each.reviewer == reviewer]
        given = (adjudication.undisputed_parts(each).get("places") for each in (own, standing))
        return next(filter(None, given), listed_places(self.rows[name]))

    def is_corrected(self, name: str) -> bool:
        """Whether a review made the row. Reports and corrected tables then tell its label."""
        return self.rows[name].verified_state == REVIEWED

    def own(self, reviewer: str, name: str) -> Entry | None:
        """The reviewer's last word on a row, even if it was overruled."""
        said = adjudication.not_undone(self.entries.get(name, []))
        return next((each for each in reversed(said) if each.reviewer == reviewer), None)

    def proposal(self, reviewer: str, name: str) -> Entry | None:
        """The entry by which the reviewer added a row that the slice does not have yet."""
        said = () if name in self.stored.by_id else self.entries.get(name, [])
        return next((each for each in said if each.adds and each.reviewer == reviewer), None)

    def has_decided(self, reviewer: str, name: str) -> bool:
        """Whether the reviewer ever decided the row, and so has seen its label."""
        said = (*self.entries.get(name, []), *self.outdated.get(name, []))
        return any(each.reviewer == reviewer for each in said)

    def undoable(self, reviewer: str) -> list[Entry]:
        """The reviewer's decisions, the last one first."""
        said = adjudication.not_undone([each for each in self.log if each.reviewer == reviewer])
        return said[::-1]

    def changed_since(self) -> list[str]:
        """The rows that were edited after a decision, and that nobody has decided since."""
        return [
            name
            for name, said in self.outdated.items()
            if name in self.rows
            and not self.standing(name)
            and adjudication.not_undone([*said, *self.entries.get(name, [])])
        ]
