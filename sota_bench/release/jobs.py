"""The runs that a release needs, and reading their answers."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from sota_bench.core.rows import column
from sota_bench.corpus.protocol import stored_pins
from sota_bench.release.repeats import repeats_of
from sota_bench.release.selection import Selection
from sota_bench.release.settings import ReleaseFile
from sota_bench.runs.budget import Budget
from sota_bench.runs.journal import Journal
from sota_bench.runs.runner import Job
from sota_bench.runs.system import Setup
from sota_bench.storage.layout import private_folders, run_file, system_folder
from sota_bench.storage.pins import DeltaResult
from sota_bench.storage.repositories import Repositories, UnavailableError
from sota_bench.systems.base import BaseSystem
from sota_bench.systems.recorded import RecordedSystem


@dataclass(frozen=True)
class Run:
    """One system on one slice, once."""

    selection: Selection
    system: BaseSystem
    setup: Setup
    fingerprint: str
    job: Job

    def read(self, journal: Journal) -> dict[str, Any]:
        """By row, what the task reads of the replies in the journal."""
        rows, sharing = {row.finding_id: row for row in self.selection.asked}, defaultdict(list)
        for name, target in self.job.targets.items():
            if "answer" in journal.entries.get(target.target_id, {}):
                sharing[target.target_id].append(rows[name])
        replies = ((some, journal.entries[name]["answer"]) for name, some in sharing.items())
        return self.system.read(replies, self.setup)

    @property
    def is_from_before(self) -> bool:
        """Whether it was finished by a version that had no memory control or default repeats."""
        journal = self.job.read()
        return journal.header.get("journal_version", 4) < 4 and not self.job.waiting(journal)

    def answers(self, journal: Journal) -> dict[str, Any]:
        """As `read`, but warns of missing answers, and refuses a run that has none."""
        answers, targets = self.read(journal), self.job.targets
        if missing := [target for name, target in targets.items() if name not in answers]:
            unasked = {"error": "it has not been asked since it last changed"}
            entry = journal.entries.get(missing[0].target_id, unasked)
            why = entry.get("error") or f"no answer can be read in {entry.get('answer')!r:.120}"
            if not answers:
                raise ValueError(f"{self.job.title} answered nothing; first: {why}")
            left = f"{self.job.title} left {len(missing)} rows unanswered; first: {why}"
            warnings.warn(left, stacklevel=2)
        return answers


class Work:
    """Finds a release's runs, which share its budget and clones. With `call` false, none starts."""

    def __init__(self, settings: ReleaseFile, workspace: Path, *, call: bool) -> None:
        self.settings, self.workspace, self.call = settings, workspace, call
        self._budget = Budget(settings.budget, settings.price_list)
        self._clones = Repositories.of_workspace(workspace, settings.repos)
        self._runs: dict[tuple[str, ...], list[Run]] = {}

    @cached_property
    def pins(self) -> dict[str, DeltaResult]:
        """Those that were stored before this release."""
        return stored_pins(self.workspace)

    def _is_shared(self, system: BaseSystem) -> bool:
        return self.settings.has_several_models and not system.per_model

    def run_as(self, system: BaseSystem) -> str:
        """The name of a system's runs. All models share the runs of a system that uses none."""
        return self.settings.own_name(system.name) if self._is_shared(system) else system.name

    def setup(self, selection: Selection, system: BaseSystem | None = None) -> Setup:
        # A shared system is told no model's name, so adding a model does not repeat its runs.
        is_shared = system is not None and self._is_shared(system)
        own = self.settings.of_system(system.name) if system else self.settings
        return Setup(
            workspace=self.workspace,
            slice=selection.slice.name,
            sources=self._clones,
            private=[
                selection.slice.path,
                *self._clones.mapped.values(),
                *private_folders(self.workspace),
            ],
            limits=self.settings.repair.limits,
            jobs=self.settings.repair.jobs,
            scheduler=self.settings.scheduler,
            call=self.call,
            task=selection.task,
            model="" if is_shared else own.model_name,
            budget=self._budget,
            provider=None if is_shared else own.provider,
        )

    def runs_of(self, listed: BaseSystem, selection: Selection, count: int) -> Iterator[Run]:
        """One system's run for each of `count` repeats."""
        setup = self.setup(selection, listed)
        shown = listed.model_copy(update={"name": self.run_as(listed)})
        # Journals go by a system's own name, so a file for this model alone finds them too.
        system = listed.model_copy(update={"name": self.settings.own_name(listed.name)})
        folder = system_folder(self.workspace, setup.slice, system.name)
        repeats = range(1, count + 1)

        def journals_of(fingerprint: str) -> list[Path]:
            return [run_file(folder, fingerprint, repeat) for repeat in repeats]

        try:
            system.check(setup)
            questions = {
                row.finding_id: system.question(row, selection.targets[row.finding_id], setup)
                for row in selection.asked
            }
            unknown = any(row.line_unknown for row in selection.everything)
            fingerprint, jobs = system.jobs(setup, questions, folder, journals_of, unknown)
        except ValueError as error:
            raise ValueError(f"{shown.name}: {error}") from None
        for repeat, job in enumerate(jobs, 1):
            if repeat > self.settings.repeats and not (self.call or job.journal.exists()):
                return  # a release that was stored with fewer runs than today's default still opens
            yield Run(selection, shown, setup, fingerprint, replace(job, shown_as=shown.name))

    def _runs_under(self, settings: ReleaseFile, selection: Selection) -> Iterator[Run]:
        systems = (s for s in selection.systems if not isinstance(s, RecordedSystem))
        for each in {self.run_as(each): each for each in systems}.values():
            yield from self.runs_of(each, selection, repeats_of(each, selection, settings))

    def settings_for(self, selection: Selection) -> ReleaseFile:
        """The settings, with `repeats = 1` for a slice that an earlier version has finished.

        Today's default would otherwise pay for more runs of a release that is only reported again.
        """
        counts = {repeats_of(each, selection, self.settings) for each in selection.systems}
        if counts == {self.settings.repeats}:
            return self.settings
        once = self.settings.model_copy(update={"repeats": 1})
        with warnings.catch_warnings(action="ignore"):  # `runs` gives them
            runs = list(self._runs_under(once, selection))
        if any(run.job.journal.with_stem("run-2").exists() for run in runs):
            return self.settings
        was_pinned = any(
            pin.format_version < 3 and pin.dataset_fingerprint == selection.slice.name
            for pin in self.pins.values()
            if pin.model_label in self.settings.by_label
        )
        is_finished = not any(run.job.waiting(run.job.read()) for run in runs)
        is_old = (was_pinned and is_finished) or all(run.is_from_before for run in runs)
        return once if is_old else self.settings

    def runs(self, selection: Selection) -> list[Run]:
        """The runs of all the systems that are called."""
        key = (selection.slice.name, *column(selection.rows, "finding_id"))
        if key not in self._runs:
            self._runs[key] = list(self._runs_under(self.settings_for(selection), selection))
        return self._runs[key]

    def repeats(self, system: BaseSystem, selection: Selection) -> list[Run]:
        """The runs of one system."""
        return [run for run in self.runs(selection) if run.system.name == self.run_as(system)]

    def has_source(self, selection: Selection, *, required: bool) -> bool:
        """Fetch the commits that calls will need, and say whether the slice can be run."""
        jobs = [run.job for run in self.runs(selection) if run.system.needs_source]
        rows = [row for row in selection.asked if not row.source]
        if not any("commit" in job.targets[row.finding_id].input for job in jobs for row in rows):
            return True
        required = required or all(job.journal.exists() for job in jobs)
        if not self.call:
            return required
        inputs = (target.input for job in jobs for target in job.waiting(job.read()))
        commits = sorted({(seen["repo"], seen["commit"]) for seen in inputs if "commit" in seen})
        try:
            for each in tqdm(commits, desc="Fetching", unit="commit", disable=None, leave=False):
                self._clones.holding(*each)
        except UnavailableError as error:
            if required:
                raise
            warnings.warn(f"{selection.slice.name} is not run: {error}", stacklevel=2)
            return False
        return True
