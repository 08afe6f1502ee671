"""One reviewer at one view of the widget: what it shows, and what each action does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sota_bench.core.digests import digest
from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import has_input
from sota_bench.review import Review, Reviewer
from sota_bench.review.adjudication import settled
from sota_bench.review.blinding import Mask, alias
from sota_bench.review.code import carried, content_of
from sota_bench.review.known_flaws import known_flaws
from sota_bench.review.locations import listed_places, read_places
from sota_bench.review.log import Entry
from sota_bench.review.state import State
from sota_bench.workbench.review_widget import cards, fields
from sota_bench.workbench.review_widget.listings import Listing, fix_of
from sota_bench.workbench.review_widget.worklist import FIELDS, Worklist

#: What a write did, for the page to put into words.
Receipt = dict[str, Any]


class Session:
    """Each action first takes in what is on disk. A write names the card that it was made on."""

    def __init__(self, review: Review, reviewer: Reviewer, blind: bool) -> None:
        self.review, self.reviewer = review, reviewer
        self.list, self._seen = Worklist(review, reviewer.name), review.seen(reviewer)
        self._state, self._size = State(review.now().stored, []), -1
        self.blind = blind and not self._state.stored.is_audit
        #: Counts the changes on disk.
        self.version = 0
        self.sync()

    def sync(self) -> State:
        state = self.review.now()
        if state is not self._state or len(state.log) != self._size:
            if state.stored is not self._state.stored or not self.version:
                rows = state.stored.live.values()
                self._proofs = cards.proofs(self.review)
                self._mask = Mask(rows if self.blind else ())
                values = {field: {getattr(row, field) for row in rows} for field in FIELDS}
                self.choices = {field: sorted(filter(None, x)) for field, x in values.items()}
            self._state, self._size, self.version = state, len(state.log), self.version + 1
            self.list.follow(state)
        return state

    def _own(self, row: BenchEntry) -> Entry | None:
        return self._state.own(self.reviewer.name, row.finding_id)

    def _is_open(self, row: BenchEntry) -> bool:
        return bool(self._own(row)) or not self.blind or self.list.filters["status"] == "disputed"

    def _id(self, row: BenchEntry) -> str:
        """It stays the same when the row is corrected."""
        return alias(self._state.stored.first.get(row.finding_id, row.finding_id))

    def _token(self, row: BenchEntry) -> str:
        own = self._own(row)
        return digest([self._id(row), content_of(row), own and own.id])[:16]

    def _shown(self, token: str) -> BenchEntry:
        self.sync()
        if not (row := self.list.row) or self._token(row) != token:
            raise ValueError("the row has changed since it was shown; read it again")
        return row

    def _listing(self, row: BenchEntry) -> Listing:
        files = self.review.code.files(row)
        if self._is_open(row):
            return Listing(replace(row, places=self._places(row) or row.places), files)
        masked = self._mask.masked(row, files)
        return Listing(masked, carried(masked))

    def _places(self, row: BenchEntry) -> list[str]:
        """The locations that the reviewer starts from. Only an audit's can be changed."""
        is_audit = self._state.stored.is_audit
        return self._state.places(self.reviewer.name, row.finding_id) if is_audit else []

    def _why_not_blind(self, row: BenchEntry) -> str:
        if not self._listing(row).tabs:
            return "it has no code here"
        for field in filter(self.list.filters.get, FIELDS):
            if field in self._mask.hidden:
                return f"its {field} goes with its label"
        if self._state.is_corrected(row.finding_id):
            return "an earlier review has corrected it"
        return "you had seen its label or its twin's" * self._seen.covers(self._state, row)

    def _receipt(self, did: str, entry: Entry, **others: Any) -> Receipt:
        state = self.sync()
        name = state.stored.latest.get(entry.row, entry.row)
        self.list.go_to(name)
        row = {"number": self.list.number(name), "disputed": state.is_disputed(name)}
        return {"did": did, **row, **cards.opinion(entry), **others}

    def filter(self, status: str, **wanted: str) -> None:
        self.sync()
        self.list.filter(status, **wanted)

    def move(self, by: int) -> None:
        self.sync()
        self.list.move(by)

    def go(self, id: str) -> None:
        for name in [name for name, row in self.sync().rows.items() if self._id(row) == id]:
            self.list.go_to(name)

    def file(self, row: str, tab: str, line: int = 0) -> dict[str, Any]:
        return self._listing(self._shown(row)).part(tab, line)

    def find(self, row: str, text: str) -> list[tuple[str, int]]:
        return self._listing(self._shown(row)).find(text)

    def paths(self, row: str, text: str) -> list[str]:
        return self._listing(self._shown(row)).paths(text)

    def _changed_places(self, row: BenchEntry, typed: str | None) -> list[str] | None:
        """None if they are the row's own, and no decision would change those."""
        if typed is None or not self._state.stored.is_audit:
            return None
        places = read_places(typed)
        pending = (each.decision for each in self._state.in_force(row.finding_id))
        is_changed = set(places) != set(listed_places(row))
        return places if is_changed or any(each and each.places for each in pending) else None

    def decide(
        self,
        row: str,
        label: str,
        settles: Sequence[str] = (),
        places: str | None = None,
        same_as: str | None = None,
        **typed: str,
    ) -> Receipt:
        """`settles` are the decisions on screen, if the reviewer has chosen to overrule them."""
        found, state = self._shown(row), self._state
        name, own = found.finding_id, self._own(found)
        entries = state.in_force(name)
        if settles and set(settles) != {each.id for each in entries}:
            raise ValueError("somebody has decided this row meanwhile; read it again")
        is_first = not self._is_open(found)
        why = self._why_not_blind(found) if is_first else ""
        parts = fields.parts_of(label, **typed)
        parts |= {"places": self._changed_places(found, places), "same_as": same_as}
        parts |= {"label": label, "blind": is_first and not why, "settles": settles}
        entry = self.review.decision(self.reviewer, state, name, **parts)
        if own and own in entries and own.decision == entry.decision and not settles:
            return self._receipt("kept", own)
        self.review.save(self.reviewer, state, [entry])
        if settles:
            overruled = [each.reviewer for each in entries if not settled([each, entry])]
            names = ["you" if each == self.reviewer.name else each for each in overruled]
            return self._receipt("settled", entry, over=names)
        return self._receipt("noted" if entry.is_note else "saved", entry, not_blind=why)

    def undo(self, entry: str | None) -> Receipt:
        """Take back one decision. `entry` is the last one that the page knew of."""
        if (own := self.sync().undoable(self.reviewer.name)) and own[0].id != entry:
            raise ValueError(
                "you have decided something elsewhere since; press u again to undo that"
            )
        undone = self.review.undo(self.reviewer)
        did = "removed" if undone.adds else "undone"
        return self._receipt(did, undone, form=fields.form_of(undone.decision))

    def add(self, label: str, reason: str, **typed: str) -> Receipt:
        self.review.add(self.reviewer, label, reason=reason, **fields.new_row(**typed))
        return self._receipt("added", self.sync().undoable(self.reviewer.name)[0])

    def remove(self, row: str) -> Receipt:
        name = self._shown(row).finding_id
        self.review.remove(self.reviewer, name)
        return self._receipt("removed", self._state.entries[name][0])

    def _heading(self, row: BenchEntry) -> str:
        if self._state.stored.is_audit:
            first_id = self._state.stored.first.get(row.finding_id, row.finding_id)
            parts = [first_id, row.repo, row.commit_sha[:12]]
        elif has_input(row):
            parts = [row.repo, row.commit_sha[:12], row.file + f":{row.line}" * bool(row.line)]
        else:
            parts = [row.repo, row.finding_id]
        return " · ".join(filter(None, parts))

    def _opened(self, row: BenchEntry) -> dict[str, Any]:
        state, name = self._state, row.finding_id
        twin = next(iter(state.stored.twins(row)), None)
        if not (self._own(row) or state.stored.is_audit):
            self._seen.add(row)
        known = known_flaws(self.review.known.now(), row) if self.review.known else {}
        return {
            "key": cards.evidence(self.review, state.stored, self._proofs, row),
            "known_flaws": [
                {"id": first_id, "summary": flaw.fp_killer, "places": listed_places(flaw)}
                for first_id, flaw in known.items()
            ],
            "fix": fix_of(row, twin, self.review.code),
            "has_tree": len(self.review.code.files(row)) > 1,
            "twin": twin and self._id(twin),
            "opinions": list(map(cards.opinion, state.in_force(name))),
            "disputed": state.is_disputed(name),
            "can_remove": state.can_remove(self.reviewer.name, name),
        }

    def card(self) -> dict[str, Any]:
        """While a row is blind, nothing that tells its label leaves the kernel."""
        state, count = self.sync(), len(self.list.listed)
        card: dict[str, Any] = {
            "version": self.version,
            "title": f"{self.review.title} · {self.reviewer.name}",
            "done": len(self.list.done()),
            "total": len(state.rows),
            "number": min(self.list.at + 1, count),
            "count": count,
            "filters": self.list.filters,
            "telling": sorted(self._mask.hidden.intersection(FIELDS)),
            "notices": self.review.notices(),
            "last": next((each.id for each in state.undoable(self.reviewer.name)), None),
            "is_audit": state.stored.is_audit,
            "is_sample": bool(self.review.known),
            "row": None,
        }
        if not (row := self.list.row):
            return card
        said, listing = own.decision if (own := self._own(row)) else None, self._listing(row)
        tabs = list(listing.tabs)
        remedy = "If a column holds it, open the review with --column NAME=code."
        if row.commit_sha:
            remedy = f"Read it at the location above, or name a clone with --repo {row.repo}=PATH."
        card |= {
            "row": self._token(row),
            "id": self._id(row),
            "queue_number": self.list.number(row.finding_id),
            "content": content_of(row),
            "place": self._heading(listing.row if tabs else row),
            "tabs": tabs,
            "code": listing.part(tabs[0]) if tabs else None,
            "lacking": "" if tabs else f"This row has no code here. {remedy}",
            "label": said and said.label,
            "same_as": said and said.same_as,
            "form": fields.form_of(said) | {"places": "; ".join(self._places(row))},
            "key": None,
        }
        return card | (self._opened(row) if self._is_open(row) else {})
