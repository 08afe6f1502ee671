"""The rows that one reviewer works through, and their position among them."""

from sota_bench.core.rows import BenchEntry
from sota_bench.review import Review
from sota_bench.review.code import carried
from sota_bench.review.state import State

FIELDS = ("group", "family", "split")


class Worklist:
    """The list stays as it is while it is worked through, so that one can step back."""

    def __init__(self, review: Review, reviewer: str) -> None:
        self._reviewer, self._order, self._state = reviewer, review.queue(), review.now()
        self._code = review.code
        self.filter("all")

    def _has(self, row: BenchEntry, text: str) -> bool:
        """Only the code that the row opens with is searched, which a blind reviewer may see."""
        if self._state.stored.is_audit:
            texts = [self._code.excerpts(row)]
        else:
            texts = [*carried(row).values()] or [self._code.files(row).get(row.file, "")]
        return any(text.lower() in each.lower() for each in texts)

    def _present(self, names: list[str]) -> list[str]:
        latest, rows = self._state.stored.latest, self._state.rows
        return [name for name in (latest.get(each, each) for each in names) if name in rows]

    def done(self) -> set[str]:
        return {name for name in self._state.reviewed() if self._state.own(self._reviewer, name)}

    def filter(self, status: str, text: str = "", **wanted: str) -> None:
        state, done = self._state, self.done()
        self.filters = {"status": status, "text": text, **wanted}
        is_allowed = {
            "all": lambda name: True,
            "to do": lambda name: name not in done,
            "decided": done.__contains__,
            "disputed": state.is_disputed,
        }[status]
        self.listed = [
            name
            for name in filter(is_allowed, self._order)
            if all(value in ("", getattr(state.rows[name], key)) for key, value in wanted.items())
            and (not text or self._has(state.rows[name], text))
        ]
        self.at = next((n for n, name in enumerate(self.listed) if name not in done), 0)

    @property
    def row(self) -> BenchEntry | None:
        return self._state.rows[self.listed[self.at]] if self.listed else None

    def number(self, name: str) -> int | None:
        """A row's position in the whole queue, which no filter changes."""
        return self._order.index(name) + 1 if name in self._state.rows else None

    def follow(self, state: State) -> None:
        """A corrected row keeps its position, and a new one joins the end of the whole list."""
        before, self._state = self.listed[: self.at], state
        self.listed = self._present(self.listed)
        self._order = list(dict.fromkeys([*self._present(self._order), *state.rows]))
        if self.filters["status"] == "all" and not any(list(self.filters.values())[1:]):
            self.listed = self._order
        self.at = len(self._present(before))
        self.move(0)

    def move(self, by: int) -> None:
        self.at = max(0, min(self.at + by, len(self.listed) - 1))

    def go_to(self, name: str) -> None:
        if name not in self.listed and name in self._state.rows:
            self.filter("all")
        if name in self.listed:
            self.at = self.listed.index(name)
