"""One slice with all that reviewers have said of it."""

import copy
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from sota_bench.core.capabilities import Classifies
from sota_bench.core.digests import slug
from sota_bench.core.records import validate_entry
from sota_bench.core.rows import BLANK_ROW, BenchEntry
from sota_bench.corpus.ledger import append_rows
from sota_bench.release import Release
from sota_bench.review import adjudication, known_flaws
from sota_bench.review.blinding import Seen
from sota_bench.review.code import Code, carried, content_of
from sota_bench.review.disk import Disk
from sota_bench.review.log import Entry, Logs, Reviewer, check_impact, checked_cwe
from sota_bench.review.own_table import write_corrected
from sota_bench.review.places import listed_places
from sota_bench.review.plan import Plan, plan_for
from sota_bench.review.queue import queue
from sota_bench.review.state import State, Stored
from sota_bench.storage.files import StrPath
from sota_bench.storage.layout import system_folder
from sota_bench.storage.registry import SliceFile, find_slice
from sota_bench.storage.repositories import Repositories
from sota_bench.storage.tables import Columns, columns_in_force, using_columns


def _gist(entry: Entry) -> tuple[str, str | None, bool]:
    return entry.row, entry.decision.label if entry.decision else None, bool(entry.settles)


def _code_of(row: BenchEntry) -> tuple[object, int]:
    texts = sorted(text.strip() for text in carried(row).values())
    return texts or (row.repo, row.commit_sha, row.file), row.line


class Review:
    """The review of one slice. Every method acts on what is on disk when it is called.

    `release` is one that ran on the slice, and its answers order the queue. `repos` are your clones
    by OWNER/NAME, and `columns` is our name for each of the slice's columns. Both add to what the
    release file names.
    """

    _follows_renames = True
    #: In a review of unmatched findings, the review of the known flaws.
    _key: "Review | None" = None

    def __init__(
        self,
        dataset: StrPath,
        workspace: StrPath = ".",
        release: Release | None = None,
        repos: Mapping[str, StrPath] | None = None,
        columns: Columns | None = None,
    ) -> None:
        with using_columns(columns), using_columns(release.settings.columns if release else {}):
            self._columns = columns_in_force()
        self.workspace, self.release = Path(workspace), release
        self._named = find_slice(dataset, self.workspace)
        self._open()
        named = dict(release.settings.repos) if release else {}
        given = {repo: str(Path(path).absolute()) for repo, path in (repos or {}).items()}
        self._clones = Repositories.of_workspace(self.workspace, named | given)
        self._code = Code(self._clones)
        result = release.slices.get(self._named.name) if release else None
        folders = self._disk.path.parent, self._disk.successor.parent
        is_ours = result and result.selection.slice.path.resolve().parent in folders
        self._result = result if is_ours else None
        #: The corrected copy of the user's table that the last `apply` wrote.
        self._table: Path | None = None

    def _open(self) -> None:
        logs = Logs(self._folder.absolute(), self._follows_renames)
        logs.refresh()
        self._disk = Disk(self._named, self.workspace, logs)

    def __repr__(self) -> str:
        return f"<Review of {self._title}>"

    @property
    def _title(self) -> str:
        is_registered = self._named.registration and self._disk.key.startswith("datasets/")
        return self.slice.name if is_registered else self._disk.key

    @property
    def _folder(self) -> Path:
        return self.workspace / "reviews" / slug(self._named.name)

    @property
    def _notebook_folder(self) -> Path:
        return self.workspace / "runs"

    def _seen(self, reviewer: Reviewer) -> Seen:
        folder = system_folder(self._disk.root, self.slice.name, "(seen)")
        return Seen(folder / f"{slug(reviewer.name)}.jsonl", reviewer.name)

    def _check_sheet(self, path: Path) -> None:
        """Raise if these rows may not be written there."""

    def _read(self) -> Stored:
        with using_columns(self._columns):
            return self._disk.read()

    def _now(self) -> State:
        return self._disk.now(self._read)

    def _copy(self) -> Self:
        """A copy for a widget, whose requests the kernel may answer while a cell is running."""
        (other := copy.copy(self))._open()
        other._key = self._key and self._key._copy()
        return other

    @property
    def slice(self) -> SliceFile:
        """The file that held the rows when they were last read."""
        return self._disk.state.stored.file if self._disk.state else self._named

    @property
    def rows(self) -> dict[str, BenchEntry]:
        """The rows that are open to review, by id."""
        return self._now().rows

    @property
    def _log(self) -> list[Entry]:
        """The entries about this slice. If there is no log at all, the slice is not read."""
        if not (disk := self._disk).state:
            disk.logs.refresh()
        return self._now().log if disk.state or disk.logs.entries() else []

    def _notices(self) -> list[str]:
        return list(self._disk.notices(self._now()))

    def _entry(self, reviewer: Reviewer, state: State, name: str, **content: Any) -> Entry:
        tie = {"slice": self._disk.key, "slice_digest": state.stored.digest}
        return reviewer._entry(name, state.log, **tie, **content)

    def _save(self, reviewer: Reviewer, state: State, entries: Sequence[Entry]) -> None:
        self._disk.logs.append(reviewer, entries)
        for each in entries:
            state.take_in([each])
            if self._key:
                self._key._follow_finding(reviewer, state.entries[each.row])

    def _follow_finding(self, reviewer: Reviewer, said: Sequence[Entry]) -> None:
        """Give a known flaw the location of an unmatched finding, or take it back."""
        for flaw, parts, settles, id in known_flaws.changes(state := self._now(), said):
            entry = self._decision(reviewer, state, flaw, False, settles, **parts)
            self._save(reviewer, state, [entry.model_copy(update={"id": id or entry.id})])

    def _decision(
        self,
        reviewer: Reviewer,
        state: State,
        name: str,
        blind: bool,
        settles: Sequence[str] = (),
        **decision: Any,
    ) -> Entry:
        if not (row := state.rows.get(name)):
            raise ValueError(f"{self.slice.name} has no row {name!r:.80} that is open to review")
        for each in decision.get("cwe") or ():
            checked_cwe(each)
        # A settlement keeps what it says nothing of, such as a class that only one of them gave.
        overruled = [each for each in state.entries.get(name, []) if each.id in settles]
        given = {part: value for part, value in decision.items() if value is not None}
        decision = adjudication.undisputed_parts(overruled) | given
        if decision["label"] != "vuln" and "same_as" not in given:
            decision["same_as"] = None
        if flaw := decision.get("same_as"):
            if not self._key:
                raise ValueError("only an unmatched finding can be the same as a known flaw")
            decision["same_as"] = known_flaws.first_id(self._key._now(), row, flaw)
            decision["places"] = decision.get("places") or listed_places(row)
        if decision.get("places") is not None:
            if not state.stored.lists_flaws:
                raise ValueError("only a flaw of an audit has locations to change")
            decision |= self._code.checked_places(row, decision["places"])
        # Deciding shows the label, so only a first decision can be blind.
        is_open = settles or state.stored.lists_flaws or state.has_decided(reviewer.name, name)
        shown = {"content": content_of(row), "was": row.ground_truth}
        blind = blind and not (is_open or state.is_corrected(name))
        entry = self._entry(
            reviewer, state, name, decision=decision, blind=blind, settles=list(settles), **shown
        )
        assert entry.decision
        check_impact(entry.decision.label, given.get("vector"))
        own, standing = state.own(reviewer.name, name), state.standing(name)
        is_note = not settles and adjudication.is_note(entry.decision, own, standing)
        return entry.model_copy(update={"is_note": is_note})

    def decide(
        self,
        reviewer: Reviewer,
        finding_id: str,
        label: str,
        *,
        reason: str = "",
        cwe: list[str] | None = None,
        owasp: list[str] | None = None,
        vector: str | None = None,
        places: list[str] | None = None,
        same_as: str | None = None,
        blind: bool = False,
        adjudicates: bool = False,
    ) -> None:
        """Save a decision. It is on disk when this returns.

        `places` replace those of an audit's flaw, and are each written as path:first-last.
        `same_as` is the id of a known flaw, to which an unmatched finding's location is added.
        With `adjudicates` it overrules the decisions that this review had read before the call.
        """
        known = {each.id for each in self._disk.logs.entries()} if adjudicates else set()
        earlier, state = self._disk.state, self._now()
        name = state.stored.latest.get(finding_id, finding_id)
        shown = earlier and earlier.rows.get(finding_id)
        if shown and name in state.rows and content_of(shown) != content_of(state.rows[name]):
            raise ValueError(f"{finding_id} has been edited on disk; read it again, then decide")
        seen = adjudication.in_force([e for e in state.entries.get(name, []) if e.id in known])
        parts = {"label": label, "reason": reason, "cwe": cwe, "owasp": owasp, "vector": vector}
        parts |= {"places": places, "same_as": same_as}
        blind, settles = blind and not adjudicates, [each.id for each in seen]
        entry = self._decision(reviewer, state, name, blind, settles, **parts)
        self._save(reviewer, state, [entry])

    def add(self, reviewer: Reviewer, label: str, *, reason: str = "", **fields: Any) -> str:
        """Propose a new row, from any of a row's fields. Gives its id."""
        if (state := self._now()).stored.lists_flaws:
            raise ValueError("add a flaw to an audit with `import history --table`, or to its file")
        name = f"added-{secrets.token_hex(6)}"
        row = validate_entry(
            adds := BLANK_ROW | fields | {"finding_id": name, "ground_truth": label}
        )
        for other in (r for r in state.rows.values() if _code_of(r) == _code_of(row)):
            said = adjudication.settled(state.standing(other.finding_id))
            if (row.source or row.file) and row.ground_truth != (
                said.label if said else other.ground_truth
            ):
                raise ValueError("a row with this code has another label; decide that row instead")
        decision = {"label": label, "reason": reason}
        entry = self._entry(reviewer, state, name, adds=adds, decision=decision)
        if fault := plan_for(State(state.stored, [entry])).held.get(name):
            raise ValueError(fault.removeprefix(f"{name}: "))
        self._save(reviewer, state, [entry])
        return name

    def _is_applied(self, state: State, entry: Entry) -> bool:
        stored = state.stored
        return entry.row in stored.latest or bool(entry.adds and entry.row in stored.by_id)

    def _take_back(self, reviewer: Reviewer, state: State, entries: Sequence[Entry]) -> None:
        if self._is_applied(state, entries[0]):
            raise ValueError("your last decision has been applied; decide its row again instead")
        undoing = [self._entry(reviewer, state, each.row, undoes=each.id) for each in entries]
        self._save(reviewer, state, undoing)

    def undo(self, reviewer: Reviewer) -> str | None:
        """Take back the reviewer's last decision, from any session. Gives its row's id."""
        if not (own := (state := self._now()).undoable(reviewer.name)):
            return None
        # Edits of the note or the vector go with the label that they were made under.
        others = (n for n, each in enumerate(own) if _gist(each) != _gist(own[0]))
        self._take_back(reviewer, state, own[: next(others, None)])
        return own[0].row

    def remove(self, reviewer: Reviewer, finding_id: str) -> None:
        """Take back a row that the reviewer has added, until it is applied."""
        state = self._now()
        if finding_id not in state.rows or not state.proposal(reviewer.name, finding_id):
            raise ValueError(
                "only a row that you added can be removed, and only until it is applied"
            )
        own = [each for each in state.undoable(reviewer.name) if each.row == finding_id]
        self._take_back(reviewer, state, own)

    def queue(self) -> list[str]:
        """Every row's id, those that matter most first. It does not tell why."""
        result = self._result
        if result and not isinstance(result.selection.task, Classifies):
            result = None
        return queue(self.rows.values(), result, self.slice.name)

    def disputed(self) -> list[str]:
        """The ids of the rows that wait for adjudication."""
        return list(filter((state := self._now()).is_disputed, state.reviewed()))

    def _plan(self) -> Plan:
        return plan_for(self._now())

    def pending(self) -> list[BenchEntry]:
        """The rows that `apply` would append."""
        return self._plan().rows

    def apply(self) -> list[BenchEntry]:
        """Make the slice's next version from every undisputed decision. Gives the new rows.

        A table also gets a corrected copy in its own format.
        """
        self._table = None
        if new := self.pending():
            with using_columns(self._columns):
                append_rows(self.slice, new, self.workspace)
                stored = self._now().stored
                if self._disk.path.suffix != ".jsonl":
                    self._table = write_corrected(self._disk.path, stored)
        return new
