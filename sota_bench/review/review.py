"""One slice with all that reviewers have said of it."""

import copy
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from sota_bench.core.digests import slug
from sota_bench.core.records import validate_entry
from sota_bench.core.rows import BLANK_ROW, BenchEntry
from sota_bench.corpus.ledger import append_rows
from sota_bench.release import Release
from sota_bench.review import adjudication, known_flaws
from sota_bench.review.blinding import Seen
from sota_bench.review.code import Code, carried, content_of
from sota_bench.review.corrections import Plan, plan_for
from sota_bench.review.disk import Disk
from sota_bench.review.locations import listed_places
from sota_bench.review.log import Entry, Logs, Reviewer, check_impact, checked_cwe
from sota_bench.review.own_table import write_corrected
from sota_bench.review.queue import queue
from sota_bench.review.state import State, Stored
from sota_bench.storage.files import StrPath
from sota_bench.storage.layout import system_folder
from sota_bench.storage.registry import SliceFile, find_slice
from sota_bench.storage.repositories import Repositories
from sota_bench.storage.tables import Columns, columns_in_force, using_columns


def _code_of(row: BenchEntry) -> tuple[object, int]:
    texts = sorted(text.strip() for text in carried(row).values())
    return texts or (row.repo, row.commit_sha, row.file), row.line


class Review:
    """The review of one slice. Every method acts on what is on disk when it is called.

    `release` is one that ran on the slice, and its answers order the queue. `repos` are your clones
    by OWNER/NAME, and `columns` is our name for each of the slice's columns. Both add to what the
    release file names.
    """

    #: In a review of unmatched findings, the review of the known flaws.
    known: "Review | None" = None
    #: The corrected copy of the user's table that the last `apply` wrote.
    table: Path | None = None

    def __init__(
        self,
        dataset: StrPath,
        workspace: StrPath = ".",
        release: Release | None = None,
        repos: Mapping[str, StrPath] | None = None,
        columns: Columns | None = None,
    ) -> None:
        with using_columns(columns), using_columns(release.settings.columns if release else {}):
            self.columns = columns_in_force()
        self.workspace, self.release = Path(workspace), release
        named = find_slice(dataset, self.workspace)
        self.disk = Disk(named, self.workspace, self._logs(named.name))
        given = {repo: str(Path(path).absolute()) for repo, path in (repos or {}).items()}
        clones = {**release.settings.repos, **given} if release else given
        self.code = Code(Repositories.of_workspace(self.workspace, clones))
        result = release.slices.get(named.name) if release else None
        folders = self.disk.path.parent, self.disk.successor.parent
        is_ours = result and result.selection.slice.path.resolve().parent in folders
        #: The release's results on this slice.
        self.result = result if is_ours else None

    def _logs(self, name: str) -> Logs:
        return Logs(self.workspace / "reviews" / slug(name), siblings=True)

    def _read(self) -> Stored:
        with using_columns(self.columns):
            return self.disk.read()

    def __repr__(self) -> str:
        return f"<Review of {self.title}>"

    @property
    def title(self) -> str:
        if self.known:
            return f"{self.slice.name}, unmatched findings"
        is_registered = self.disk.named.registration and self.disk.name.startswith("datasets/")
        return self.slice.name if is_registered else self.disk.name

    @property
    def slice(self) -> SliceFile:
        """The file that held the rows when they were last read."""
        return self.disk.state.stored.file if self.disk.state else self.disk.named

    @property
    def rows(self) -> dict[str, BenchEntry]:
        """The rows that are open to review, by id."""
        return self.now().rows

    @property
    def log(self) -> list[Entry]:
        """The entries about this slice. If there is no log at all, the slice is not read."""
        if not self.disk.state:
            self.disk.logs.refresh()
        return self.now().log if self.disk.state or self.disk.logs.entries() else []

    def now(self) -> State:
        """The rows and their decisions."""
        return self.disk.now(self._read)

    def notices(self) -> list[str]:
        """Sentences on why some decisions do not count."""
        return list(self.disk.notices(self.now()))

    def seen(self, reviewer: Reviewer) -> Seen:
        """The rows whose label the reviewer has been shown."""
        folder = system_folder(self.disk.root, self.slice.name, "(seen)")
        return Seen(folder / f"{slug(reviewer.name)}.jsonl", reviewer.name)

    def reopened(self) -> Self:
        """A copy for a widget, whose requests the kernel may answer while a cell is running."""
        other, named = copy.copy(self), self.disk.named
        other.disk = Disk(named, self.workspace, self._logs(named.name))
        other.known = self.known and self.known.reopened()
        return other

    def _entry(self, reviewer: Reviewer, state: State, name: str, **content: Any) -> Entry:
        tie = {"slice": self.disk.name, "slice_digest": state.stored.digest}
        return reviewer.entry(name, state.log, **tie, **content)

    def decision(
        self,
        reviewer: Reviewer,
        state: State,
        name: str,
        *,
        blind: bool = False,
        settles: Sequence[str] = (),
        **parts: Any,
    ) -> Entry:
        """Check the `parts` of a `Decision` on a row, and return its entry without saving it.

        `settles` has the ids of the entries that it overrules.
        """
        if not (row := state.rows.get(name)):
            raise ValueError(f"{self.slice.name} has no row {name!r:.80} that is open to review")
        for each in parts.get("cwe") or ():
            checked_cwe(each)
        # A settlement keeps what it says nothing of, such as a class that only one of them gave.
        overruled = [each for each in state.entries.get(name, []) if each.id in settles]
        given = {part: value for part, value in parts.items() if value is not None}
        parts = adjudication.undisputed_parts(overruled) | given
        if parts["label"] != "vuln" and "same_as" not in given:
            parts["same_as"] = None
        if flaw := parts.get("same_as"):
            if not self.known:
                raise ValueError("only an unmatched finding can be the same as a known flaw")
            parts["same_as"] = known_flaws.first_id(self.known.now(), row, flaw)
            parts["places"] = parts.get("places") or listed_places(row)
        if parts.get("places") is not None:
            if not state.stored.is_audit:
                raise ValueError("only a flaw of an audit has locations to change")
            parts |= self.code.checked_places(row, parts["places"])
        # Deciding shows the label, so only a first decision can be blind.
        is_open = settles or state.stored.is_audit or state.has_decided(reviewer.name, name)
        blind = blind and not (is_open or state.is_corrected(name))
        how = {"content": content_of(row), "was": row.ground_truth, "settles": list(settles)}
        entry = self._entry(reviewer, state, name, decision=parts, blind=blind, **how)
        assert entry.decision
        check_impact(entry.decision.label, given.get("vector"))
        own, in_force = state.own(reviewer.name, name), state.in_force(name)
        is_note = not settles and adjudication.is_note(entry.decision, own, in_force)
        return entry.model_copy(update={"is_note": is_note})

    def save(self, reviewer: Reviewer, state: State, entries: Sequence[Entry]) -> None:
        """Write entries to the reviewer's log. They are on disk when this returns."""
        self.disk.logs.append(reviewer, entries)
        for each in entries:
            state.take_in([each])
            if self.known:
                self.known._follow_finding(reviewer, state.entries[each.row])

    def _follow_finding(self, reviewer: Reviewer, said: Sequence[Entry]) -> None:
        """Give a known flaw the location of an unmatched finding, or take it back."""
        for flaw, parts, id in known_flaws.changes(state := self.now(), said):
            entry = self.decision(reviewer, state, flaw, **parts)
            self.save(reviewer, state, [entry.model_copy(update={"id": id or entry.id})])

    def decide(self, reviewer: Reviewer, finding_id: str, label: str, **parts: Any) -> None:
        """Save a decision on a row, which may have been corrected since it had this id."""
        earlier, state = self.disk.state, self.now()
        name = state.stored.latest.get(finding_id, finding_id)
        shown = earlier and earlier.rows.get(finding_id)
        if shown and name in state.rows and content_of(shown) != content_of(state.rows[name]):
            raise ValueError(f"{finding_id} has been edited on disk; read it again, then decide")
        self.save(reviewer, state, [self.decision(reviewer, state, name, label=label, **parts)])

    def add(self, reviewer: Reviewer, label: str, *, reason: str = "", **fields: Any) -> str:
        """Propose a new row, from any of a row's fields. Returns its id."""
        if (state := self.now()).stored.is_audit:
            raise ValueError("add a flaw to an audit with `import history --table`, or to its file")
        name = f"added-{secrets.token_hex(6)}"
        adds = BLANK_ROW | fields | {"finding_id": name, "ground_truth": label}
        row = validate_entry(adds)
        alike = (k for k, other in state.rows.items() if _code_of(other) == _code_of(row))
        labels = {(state.decided(k) or state.rows[k]).ground_truth for k in alike}
        if (row.source or row.file) and labels - {row.ground_truth}:
            raise ValueError("a row with this code has another label; decide that row instead")
        decision = {"label": label, "reason": reason}
        entry = self._entry(reviewer, state, name, adds=adds, decision=decision)
        if fault := plan_for(State(state.stored, [entry])).held.get(name):
            raise ValueError(fault.removeprefix(f"{name}: "))
        self.save(reviewer, state, [entry])
        return name

    def _is_applied(self, state: State, entry: Entry) -> bool:
        stored = state.stored
        return entry.row in stored.latest or bool(entry.adds and entry.row in stored.by_id)

    def _take_back(self, reviewer: Reviewer, state: State, entries: Sequence[Entry]) -> None:
        if self._is_applied(state, entries[0]):
            raise ValueError("your last decision has been applied; decide its row again instead")
        undoing = [self._entry(reviewer, state, each.row, undoes=each.id) for each in entries]
        self.save(reviewer, state, undoing)

    def undo(self, reviewer: Reviewer) -> Entry:
        """Take back the reviewer's last decision, from any session, and return it."""
        if not (own := (state := self.now()).undoable(reviewer.name)):
            raise ValueError("there is nothing of yours to undo")
        self._take_back(reviewer, state, own[:1])
        return own[0]

    def remove(self, reviewer: Reviewer, finding_id: str) -> None:
        """Take back a row that the reviewer has added, until it is applied."""
        if not (state := self.now()).can_remove(reviewer.name, finding_id):
            raise ValueError(
                "only a row that you added can be removed, and only until it is applied"
            )
        own = [each for each in state.undoable(reviewer.name) if each.row == finding_id]
        self._take_back(reviewer, state, own)

    def queue(self) -> list[str]:
        """Every row's id, those that matter most first. It does not tell why."""
        return queue(self.rows.values(), self.result, self.slice.name)

    def disputed(self) -> list[str]:
        """The ids of the rows that wait for adjudication."""
        return list(filter((state := self.now()).is_disputed, state.reviewed()))

    def plan(self) -> Plan:
        """What `apply` would append, and what it would hold back."""
        return plan_for(self.now())

    def pending(self) -> list[BenchEntry]:
        """The rows that `apply` would append."""
        return self.plan().rows

    def apply(self) -> list[BenchEntry]:
        """Make the slice's next version from every undisputed decision. Returns the new rows.

        A table also gets a corrected copy in its own format.
        """
        self.table = None
        if new := self.pending():
            with using_columns(self.columns):
                append_rows(self.slice, new, self.workspace)
                stored = self.now().stored
                if self.disk.path.suffix != ".jsonl":
                    self.table = write_corrected(self.disk.path, stored)
        return new
