"""One slice with all that reviewers have said of it."""

import copy
import os
import secrets
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from sota_bench.core.columns import Columns, columns_in_force, using_columns
from sota_bench.core.digests import slug
from sota_bench.core.rows import BenchEntry, validate_entry
from sota_bench.corpus.ledger import append_rows
from sota_bench.formats import read_slice
from sota_bench.formats.labels import BLANK_ROW
from sota_bench.release import Release
from sota_bench.review import adjudication
from sota_bench.review.blinding import Seen
from sota_bench.review.code import Code, carried, content_of
from sota_bench.review.log import Entry, Logs, Reviewer, Stamp, check_impact, checked_cwe, stamp
from sota_bench.review.own_table import write_corrected
from sota_bench.review.plan import Plan, plan_for
from sota_bench.review.queue import queue
from sota_bench.review.state import State, Stored
from sota_bench.storage.files import StrPath
from sota_bench.storage.layout import system_folder
from sota_bench.storage.registry import EMBEDDED, find_slice, is_installed, slice_file
from sota_bench.storage.repositories import Repositories


def _gist(entry: Entry) -> tuple[str, str | None, bool]:
    return entry.row, entry.decision.label if entry.decision else None, bool(entry.settles)


def _code_of(row: BenchEntry) -> tuple[object, int]:
    texts = sorted(text.strip() for text in carried(row).values())
    return texts or (row.repo, row.commit_sha, row.file), row.line


class Review:
    """`rows` are those open to review, by id. A release that ran on the slice orders the queue.

    The slice is read at first use. Every method then acts on what is on disk at that moment.

    `repos` are your clones by OWNER/NAME, beside the release's and those that an import has named.
    `columns` is our name for each of the slice's columns, beside those that the release names.
    """

    _follows_renames = True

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
        self.slice = self._named = find_slice(dataset, self.workspace)
        self._root, self._path = self.workspace.resolve(), self._named.path.resolve()
        named = dict(release.settings.repos) if release else {}
        given = {repo: str(Path(path).absolute()) for repo, path in (repos or {}).items()}
        self._clones = Repositories.of_workspace(self.workspace, named | given)
        self._code = Code(self._clones)
        #: The file in which `apply` puts the slice's next version.
        installed = is_installed(self._path, self._root)
        folder = self._root / "datasets" if installed else self._path.parent
        self._successor = folder / f"{self.slice.name}.jsonl"
        result = release.slices.get(self.slice.name) if release else None
        is_ours = result and result.selection.slice.path.resolve().parent in (
            folder,
            self._path.parent,
        )
        self._result = result if is_ours else None
        home = self._successor if installed else self._path
        self._key = Path(os.path.relpath(home, self._root)).as_posix()
        #: The corrected copy of the user's table that the last `apply` wrote.
        self._table: Path | None = None
        self._stamps: list[Stamp] = []
        self._state: State | None = None
        self._logs = Logs(self._folder.absolute(), self._follows_renames)
        self._logs.refresh()

    def __repr__(self) -> str:
        return f"<Review of {self._title}>"

    @property
    def _title(self) -> str:
        is_registered = self._named.registration and self._key.startswith("datasets/")
        return self.slice.name if is_registered else self._key

    @property
    def _folder(self) -> Path:
        return self.workspace / "reviews" / slug(self.slice.name)

    @property
    def _notebook_folder(self) -> Path:
        return self.workspace / "runs"

    def _seen(self, reviewer: Reviewer) -> Seen:
        folder = system_folder(self._root, self.slice.name, "(seen)")
        return Seen(folder / f"{slug(reviewer.name)}.jsonl", reviewer.name)

    def _check_sheet(self, path: Path) -> None:
        """Raise if these rows may not be written there."""

    def _read(self) -> Stored:
        """The named file, or the one in which `apply` has continued it."""
        if not self._path.exists():
            raise ValueError(f"{self._path} is gone; open the review again under its new name")
        with using_columns(self._columns):
            rows = read_slice(self._path)
            if self._successor != self._path and self._successor.exists():
                with suppress(ValueError):  # some other file of that name
                    later = read_slice(self._successor)
                    bare = ([replace(r, extra=None) for r in x[: len(rows)]] for x in (rows, later))
                    if next(bare) == next(bare):
                        return Stored(slice_file(self._successor), later)
        return Stored(self._named, rows)

    def _is_gone(self, key: str) -> bool:
        paths = (root / key for root in (self._root, EMBEDDED))
        return not any(path.exists() or path.with_suffix(".jsonl").exists() for path in paths)

    def _own_entries(self, stored: Stored) -> list[Entry]:
        """Those on this file, on the table that it continues, or on it under an earlier name."""
        entries, by_slice = self._logs.entries(), defaultdict(list)
        for each in entries:
            by_slice[each.slice].append(each)
        grown = Path(self._key).with_suffix(stored.file.path.suffix)
        own = {
            key
            for key, said in by_slice.items()
            if key in (None, self._key)
            or grown in (Path(key), Path(key).with_suffix(".jsonl"))
            or (self._is_gone(key) and stored.is_subject_of(said))
        }
        return [each for each in entries if each.slice in own]

    def _now(self) -> State:
        stamps = [stamp(self._path), stamp(self._successor)]
        stored = self._state.stored if self._state and stamps == self._stamps else self._read()
        if self._logs.refresh() or not (self._state and self._state.stored is stored):
            self._state = State(stored, self._own_entries(stored))
        self._stamps, self.slice = stamps, stored.file
        return self._state

    def _apart(self) -> Self:
        """A copy for a widget, whose requests the kernel may answer beside a running cell."""
        other = copy.copy(self)
        other._logs = Logs(self._folder.absolute(), self._follows_renames)
        other._state = self._state and State(self._state.stored, [])
        return other

    def reload(self) -> None:
        """Read the slice and its decisions again, even if their files seem unchanged."""
        self._state, self._logs = None, Logs(self._folder.absolute(), self._follows_renames)
        self._now()

    @property
    def rows(self) -> dict[str, BenchEntry]:
        return self._now().rows

    @property
    def _log(self) -> list[Entry]:
        """With no log at all, the slice is not read."""
        if self._state is None:
            self._logs.refresh()
        return self._now().log if self._state or self._logs.entries() else []

    def _notices(self) -> Iterator[str]:
        """What keeps decisions from counting."""
        state = self._now()
        if count := len(state.changed_since()):
            yield (
                f"{count} rows were edited after they were decided, or are now read with other "
                "columns. Those decisions do not count; decide the rows again."
            )
        if state.stored.file.path.resolve() != self._successor and self._successor.exists():
            yield (
                f"{self._successor} does not continue {self._path.name}, so nothing can be "
                "applied. Review that file instead, or move it away."
            )
        own = {each.slice for each in state.log}
        for key in {each.slice for each in self._logs.entries(in_folder=True)} - own:
            if key and self._is_gone(key):
                yield f"Decisions on {key}, which is gone, do not fit these rows, and do not count."

    def _entry(self, reviewer: Reviewer, state: State, name: str, **content: Any) -> Entry:
        tie = {"slice": self._key, "slice_digest": state.stored.digest}
        return reviewer._entry(name, state.log, **tie, **content)

    def _save(self, reviewer: Reviewer, state: State, entries: Sequence[Entry]) -> None:
        self._logs.append(reviewer, entries)
        state.take_in(entries)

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
            checked_cwe(each)  # for its message, which names no field of the log
        # Deciding shows the label, so only a first decision can be blind.
        is_open = settles or state.stored.lists_flaws or state.has_decided(reviewer.name, name)
        shown = {"content": content_of(row), "was": row.ground_truth}
        how = {"blind": blind and not is_open, "settles": list(settles)}
        entry = self._entry(reviewer, state, name, decision=decision, **shown, **how)
        check_impact(entry.decision.label if entry.decision else None, decision.get("vector"))
        return entry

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
        blind: bool = False,
        adjudicates: bool = False,
    ) -> None:
        """Save a decision. It is on disk when this returns.

        With `adjudicates` it overrules the decisions that this review had read before the call.
        """
        known = {each.id for each in self._logs.entries()} if adjudicates else set()
        earlier, state = self._state, self._now()
        name = state.stored.latest.get(finding_id, finding_id)
        shown = earlier and earlier.rows.get(finding_id)
        if shown and name in state.rows and content_of(shown) != content_of(state.rows[name]):
            raise ValueError(f"{finding_id} has been edited on disk; read it again, then decide")
        seen = adjudication.in_force([e for e in state.entries.get(name, []) if e.id in known])
        parts = {"label": label, "reason": reason, "cwe": cwe, "owasp": owasp, "vector": vector}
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
        if result and not result.selection.task.asks_for_labels:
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
                if self._path.suffix != ".jsonl":
                    self._table = write_corrected(self._path, stored)
        return new
