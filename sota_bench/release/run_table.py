"""Making a release's calls without its report, or only saying what they would be."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter
from typing import Any

from sota_bench.core.capabilities import RunsCode
from sota_bench.core.rows import with_row_ids
from sota_bench.release.estimates import estimate, estimate_sentences
from sota_bench.release.file import Given, located, read_release, selections_of
from sota_bench.release.history import keep_latest
from sota_bench.release.jobs import Run, Work
from sota_bench.release.memory import (
    CONTROL,
    control_runs,
    due_control_runs,
    too_few_flaws,
    without_recalled,
)
from sota_bench.release.repeats import repeats_note
from sota_bench.release.selection import AllRecalledError
from sota_bench.release.settings import ReleaseFile
from sota_bench.runs.errors import StopError
from sota_bench.runs.journal import Journal
from sota_bench.runs.models.listed_prices import sources_of
from sota_bench.runs.modules import importing_from
from sota_bench.runs.spending import spending_in
from sota_bench.runs.unanswered import Failures, cause_for, failure_sentences, leading_sentences
from sota_bench.slices.halves import half_of
from sota_bench.storage.files import StrPath
from sota_bench.systems.recorded import RecordedSystem
from sota_bench.text.display import Tabular


@dataclass(frozen=True)
class RunTable(Tabular):
    """A record for each run. `stopped` says why the calls ended early, if they did."""

    runs: list[dict[str, Any]]
    notes: list[str]
    stopped: str | None = None
    #: Each cause of which many targets failed, with its remedy.
    leading_failures: list[str] = field(default_factory=list)

    def _records(self) -> list[dict[str, Any]]:
        return self.runs


def _named(run: Run) -> dict[str, Any]:
    names = {"slice": run.setup.slice, "system": run.system.name}
    return names | {"run": run.job.header["repeat"], "targets": len(run.job.distinct)}


def _dry_table(runs: list[Run], settings: ReleaseFile, notes: list[str]) -> RunTable:
    records = []
    for run in runs:
        repeats = [each for each in runs if each.job.title == run.job.title]
        records.append(_named(run) | estimate(run, repeats, settings.price_list))
    return RunTable(records, [*notes, *estimate_sentences(runs, records)])


def _causes(run: Run, journal: Journal) -> list[str | None]:
    """For each target that was asked about, the cause of its failure, or None if it is answered."""
    rows = {row.finding_id: row for row in run.selection.asked}
    row_of = {target.target_id: rows[name] for name, target in run.job.targets.items()}
    asked = [(row_of[name], entry) for name, entry in journal.entries.items() if name in row_of]
    replies = (([row], entry["answer"]) for row, entry in asked if "answer" in entry)
    with warnings.catch_warnings(action="ignore"):  # they were given as the run ended
        answers = run.system.read(replies, run.setup)
    task = run.setup.task
    return [None if row.finding_id in answers else cause_for(entry, task) for row, entry in asked]


def _progress(
    run: Run, journal: Journal, causes: list[str | None], settings: ReleaseFile
) -> dict[str, Any]:
    names, answered = [each.target_id for each in run.job.distinct], causes.count(None)
    spent = spending_in([journal], names, run.setup.model, settings.price_list)
    return _named(run) | {
        "answered": answered,
        "failed": len(causes) - answered,
        "waiting": len(run.job.waiting(journal)),
        **{key: getattr(spent, key) for key in ("calls", "input_tokens", "output_tokens")},
        "seconds": spent.seconds,
        "cost": spent.cost,
        **Failures.of(len(causes), causes).to_dict(),
        "journal": str(run.job.journal),
    }


def _table(
    runs: list[Run], settings: ReleaseFile, notes: list[str], stopped: str | None
) -> RunTable:
    records, causes = [], defaultdict[str, list[str | None]](list)
    for run in runs:
        own = _causes(run, journal := run.job.read())
        records.append(_progress(run, journal, own, settings))
        causes[run.job.title] += own
    failures = {title: Failures.of(len(each), each) for title, each in causes.items()}
    leading = list(leading_sentences(failures).values())
    return RunTable(records, [*failure_sentences(failures), *notes], stopped, leading)


def _do(repeats: list[Run], *, grade: bool) -> list[str]:
    """Run one system, and return any notes on why it scored less than it could have."""
    answers = [run.answers(run.job.do()) for run in repeats]
    setup, selection = repeats[0].setup, repeats[0].selection
    # Hearing how a system does on the drafts could sway the reviewer who confirms them.
    if isinstance(setup.task, RunsCode) or selection.is_drafted or not grade:
        return []
    runs = [selection.graded(each, selection.eligible, setup)[0] for each in answers]
    keep_latest(setup.workspace, setup.slice, repeats[0].system.name, list(map(with_row_ids, runs)))
    why = selection.eligible_grader.explanation(runs)
    return [f"{repeats[0].job.title}: {each}" for each in why]


def _ask_all(runs: list[Run]) -> str | None:
    """Make the calls, and return the reason why they ended early, if they did."""
    try:
        for run in runs:
            run.job.do()
    except StopError as error:
        return str(error)
    return None


def _halved(run: Run, half: int) -> Run:
    ids = {name: target.target_id for name, target in run.job.targets.items()}
    chosen = half_of(run.selection.asked, ids, half)
    targets = {name: each for name, each in run.job.targets.items() if each.target_id in chosen}
    return replace(run, job=replace(run.job, targets=targets))


def _names_for(system: str, settings: ReleaseFile) -> list[str]:
    """The names that select a system: its full name, its own name, and its model's label."""
    label = settings.of_system(system).label
    return [system, settings.own_name(system), *[label] * bool(settings.models)]


def run_systems(
    file: Given = None,
    *,
    workspace: StrPath | None = None,
    dry_run: bool = False,
    systems: Iterable[str] = (),
    sample: int | None = None,
    half: int | None = None,
    budget: Mapping[str, float] | None = None,
    repos: Mapping[str, StrPath] | None = None,
) -> RunTable:
    """Ask a release's systems, or those named, for whatever their journals lack.

    A dry run needs no key, and writes nothing to the workspace but a dict's DataFrames.

    Args:
        file: The release file, or a dict as `open_release` takes. With none, the default release.
        workspace: Where runs are kept. By default the file's folder, or else the current one.
        dry_run: Only say what the calls would be.
        systems: The names of the systems to ask, if not all, or the labels of their models.
        sample: Ask about only this many pairs or single rows of each slice.
        half: Ask about only half 1 or 2 of each slice. Neither holds both twins of a pair.
        budget: Limits on `calls`, `tokens` or `cost`, in place of those in the file.
        repos: Your clones by OWNER/NAME, in addition to those in the file.

    Returns:
        A record for each run, and why the calls stopped if they did.

    Example:
        >>> run_systems(systems=["alarm-words"], sample=1).runs[0]["failed"]
        0
    """
    path, workspace = located(file, workspace)
    with importing_from(workspace):
        settings = read_release(path, budget=budget, repos=repos, sample=sample)
        names, wanted = [_names_for(s.name, settings) for s in settings.systems], set(systems)
        if unknown := wanted.difference([CONTROL], *names):
            known = dict.fromkeys(name for each in names for name in each[1:])
            raise ValueError(f"no system is named {min(unknown)!r}; choose from {', '.join(known)}")
        work = Work(settings, workspace, call=True)
        found = selections_of(settings, workspace, work.pins, drafts=True)
        ready = [each for each in found.values() if work.has_source(each, required=len(found) == 1)]
        chosen = {
            work.run_as(system): system
            for system, each in zip(settings.systems, names, strict=True)
            if not wanted or wanted.intersection(each)
        }
        # Scanners can be run with no key, and the control then waits for the first model.
        called = (each for each in chosen.values() if not isinstance(each, RecordedSystem))
        has_model = any(each.uses_a_model(False) for each in called)
        find = control_runs if CONTROL in wanted else due_control_runs
        checked = ready if has_model or CONTROL in wanted else []
        controls = [run for each in checked for run in find(each, work)]
        stopped = None if dry_run else _ask_all(controls)
        runs, notes = [], [f"Costs are by {each}." for each in sources_of(settings.price_list)]
        for each in ready:
            try:
                selection = without_recalled(each, work)
            except AllRecalledError as error:
                notes.append(f"{error}.")
                continue
            on_repeats = repeats_note(selection, work.settings_for(selection))
            found_notes = [*selection.notes, too_few_flaws(selection, settings), on_repeats]
            if selection.is_drafted:
                review = f"sota-bench review {selection.slice.name}"
                found_notes.append(f"its drafts are not scored yet. Next: {review}")
            notes += [f"{selection.slice.name}: {note}" for note in found_notes if note]
            runs += [run for run in work.runs(selection) if run.system.name in chosen]
        runs = runs if half is None else [_halved(run, half) for run in runs]
        # A control that is also listed as a method has one journal, and one line in the table.
        shown = list({run.job.journal: run for run in (*controls, *runs)}.values())
        if dry_run:
            return _dry_table(shown, settings, notes)
        if not stopped:
            try:
                for _, repeats in groupby(runs, attrgetter("job.title")):
                    notes += _do(list(repeats), grade=half is None)
            except StopError as error:
                stopped = str(error)
        return _table(shown, settings, notes, stopped)
