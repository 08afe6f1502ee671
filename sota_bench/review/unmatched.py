"""A random sample of the findings that match no known flaw. They may be undisclosed flaws."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import nan
from pathlib import Path

import pandas as pd

from sota_bench.core.rows import BenchEntry
from sota_bench.corpus import vault
from sota_bench.formats.slices import Slice, open_slice
from sota_bench.measure import noise
from sota_bench.release.jobs import Work
from sota_bench.release.memory import without_recalled
from sota_bench.release.selection import select, with_drafts
from sota_bench.release.settings import ReleaseFile
from sota_bench.review.adjudication import decided
from sota_bench.review.corrections import Plan, signed
from sota_bench.review.log import Entry, Logs
from sota_bench.review.pool import Pool, pooled
from sota_bench.review.review import Review
from sota_bench.review.state import State, Stored
from sota_bench.runs.modules import importing_from
from sota_bench.storage.files import StrPath, ignore_in_git
from sota_bench.storage.layout import slice_folder, system_folder
from sota_bench.storage.registry import slice_at
from sota_bench.storage.repositories import Repositories

#: Whether a label says that the location has a real flaw of the class. Any other leaves it open.
_IS_REAL = {"vuln": 1.0, "wontfix": 1.0, "secure": 0.0, "oos": 0.0}


def decisions_folder(workspace: Path, slice_name: str) -> Path:
    """Where the decisions on an audit's unmatched findings are kept."""
    return system_folder(workspace, slice_name, "(unmatched)")


class UnmatchedReview(Review):
    """Its rows are the sample, without the systems' names, from the runs of a release's systems.

    Rows and decisions stay under runs/, and what it confirms goes to the embargo folder.
    """

    def __init__(
        self,
        dataset: StrPath,
        workspace: StrPath,
        settings: ReleaseFile,
        pending: Sequence[BenchEntry] = (),
    ) -> None:
        """`pending` are corrections of known flaws that count as if they had been applied."""
        clones = Repositories.of_workspace(Path(workspace), settings.repos).mapped
        super().__init__(dataset, workspace, repos=clones, columns=settings.columns)
        self._settings, self._pending = settings, pending
        self.known = Review(dataset, workspace, repos=clones, columns=settings.columns)
        self.now()  # its errors are about how it was opened
        # The journals next to the decisions hold the same text.
        ignore_in_git(slice_folder(self.workspace, self.slice.name))

    def _logs(self, name: str) -> Logs:
        return Logs(decisions_folder(self.workspace, name), siblings=False)

    @cached_property
    def _pool(self) -> Pool:
        settings, path = self._settings, self.disk.named.path.resolve()
        files = {given: slice_at(given, self.workspace) for given in settings.slices}
        if not (listed := [k for k, file in files.items() if file and file.resolve() == path]):
            raise ValueError(f"the release does not list {self.disk.named.name} among its slices")
        stored = open_slice(listed[0], self.workspace, self.columns)
        rows = with_drafts(Slice([*stored, *self._pending], stored.file, stored.task))
        selection = select(rows, settings, settings.systems_on(listed[0]))
        work = Work(settings, self.workspace, call=False)
        with importing_from(self.workspace):
            return pooled(without_recalled(selection, work), work)

    def labelled_pool(self) -> pd.DataFrame:
        """Every unmatched finding with what reviewers say of it, as `measure.noise` takes it."""
        self.disk.logs.refresh()
        rows, lines = self._pool
        state = State(Stored(self.disk.named, list(rows.values())), self.disk.logs.entries())
        said = {name: entries for name in rows if (entries := state.in_force(name))}
        real = {name: _IS_REAL.get(x.label, nan) for name in said if (x := state.agreed(name))}
        by_model = [name for name in said if all(each.by == "model" for each in said[name])]
        return lines.assign(
            reviewed=lines["place"].isin(said) | lines["in_key"],
            real=lines["place"].map(real).mask(lines["in_key"].astype(bool), 1.0),
            by_model=lines["place"].isin(by_model),
        ).astype(noise.POOL_COLUMNS)

    @cached_property
    def _proposed(self) -> list[BenchEntry]:
        return [self._pool.rows[name] for name in noise.sample(self.labelled_pool())]

    def _read(self) -> Stored:
        return Stored(self.disk.named, self._proposed)

    def queue(self) -> list[str]:
        """The order of the draws. A review that stops early still has a random sample."""
        return list(self.rows)

    def _is_applied(self, state: State, entry: Entry) -> bool:
        return any(row.finding_id == entry.row for row in vault.held_rows(self.workspace))

    def plan(self) -> Plan:
        """The confirmed rows that the embargo folder lacks, or holds in an earlier form."""
        state, held, new = self.now(), vault.held_rows(self.workspace), []
        for name in state.reviewed():
            if (
                (decision := state.agreed(name))
                and decision.label == "vuln"
                and not decision.same_as
            ):
                row, entries = decided(state.rows[name], decision), state.in_force(name)
                reasons = (each.decision.reason for each in entries if each.decision)
                told = "\n".join(filter(None, [row.realized_outcome, *reasons]))
                row = signed(row, entries, with_reasons=False)
                new.append(replace(row, realized_outcome=told, embargo=True))
        return Plan([row for row in new if row not in held], {})

    def apply(self) -> list[BenchEntry]:
        """Put the confirmed rows in the embargo folder, and return them. The slice is unchanged."""
        if new := self.pending():
            vault.hold(new, self.workspace)
        return new
