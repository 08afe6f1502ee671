"""From a release file to its deltas."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from sota_bench.core.capabilities import Classifies, HasCaveats
from sota_bench.core.digests import digest
from sota_bench.core.rows import Answers, BenchEntry
from sota_bench.formats.slices import Slice
from sota_bench.grading import Grader, warn_of_strays
from sota_bench.measure.sensitivity import Relabelling
from sota_bench.release.answers import (
    Answered,
    Origin,
    Replies,
    graded_table,
    recorded_replies,
    replies_in,
)
from sota_bench.release.bill import bill_of
from sota_bench.release.file import Given, located, read_release, selections_of
from sota_bench.release.handover import MEASURED, taken_over
from sota_bench.release.history import predates_margin
from sota_bench.release.jobs import Run, Work
from sota_bench.release.memory import (
    control_runs,
    due_control_runs,
    too_few_flaws,
    without_recalled,
)
from sota_bench.release.pinning import pins_and_movements
from sota_bench.release.repeats import as_varying, repeats_note, replies_vary
from sota_bench.release.results import Release, SliceResult, corrected
from sota_bench.release.selection import AllRecalledError, Selection, select
from sota_bench.release.settings import ReleaseFile
from sota_bench.replies.predictions import prediction_record
from sota_bench.runs.hosts import blocked_in
from sota_bench.runs.modules import importing_from
from sota_bench.runs.spending import spending_in
from sota_bench.runs.system import Setup
from sota_bench.storage.files import StrPath
from sota_bench.storage.pins import pins_under
from sota_bench.storage.registry import registered_slices
from sota_bench.systems.base import BaseSystem
from sota_bench.systems.recorded import RecordedSystem


def _digests(run: Answers) -> list[str]:
    return sorted(digest(prediction_record(each) | {"finding_id": k}) for k, each in run.items())


def _graded(
    answers: Sequence[Mapping[str, Any]],
    replies: Sequence[Replies],
    selection: Selection,
    setup: Setup,
    origin: Origin | None = None,
    varies: bool = False,
) -> Answered:
    """Grade one system's runs. Recorded ones have no `origin`, and are known by their content."""
    graded = [selection.graded(each, selection.eligible, setup) for each in answers]
    runs, with_recalled = [run for run, _ in graded], None
    origin = origin or Origin(digest(list(map(_digests, runs)))[:16])
    if selection.recalled:
        rows = [*selection.rows, *selection.recalled]
        whole = [selection.graded(each, rows, setup)[0] for each in answers]
        with_recalled = Grader(rows, selection.task).table(whole)
    why = selection.grader.explanation(runs)
    table = as_varying(graded_table(selection, runs, [each for _, each in graded], replies), varies)
    return Answered(selection, table, replace(origin, explanation=why), with_recalled)


def _called(repeats: list[Run], work: Work) -> Answered:
    first, prices, journals, answers = repeats[0], work.settings.price_list, [], []
    selection, setup, job = first.selection, first.setup, first.job
    for run in repeats:
        journals.append(run.job.do() if work.call else run.job.read())
        answers.append(run.answers(journals[-1]))
    asked = (job.targets[row.finding_id].target_id for row in selection.rows)
    spending = spending_in(journals, asked, setup.model, prices)
    blocked = dict(sum(map(blocked_in, journals), Counter[str]()))
    origin = Origin(first.fingerprint, spending, job.earlier and job.earlier.conditions, blocked)
    replies = [replies_in(journal, job, setup, prices) for journal in journals]
    return _graded(
        answers, replies, selection, setup, origin, replies_vary(first.system, selection)
    )


def _planned(system: BaseSystem, selection: Selection, work: Work) -> Callable[[], Answered]:
    """Read the system's files now, and return a function that calls and grades it."""
    if not isinstance(system, RecordedSystem):
        return partial(_called, work.repeats(system, selection), work)
    setup = work.setup(selection, system)
    runs = system.recorded(selection.everything, setup)
    for answers in runs:
        warn_of_strays(answers, selection.everything)
    if not any(row.finding_id in run for run in runs for row in selection.asked):
        raise ValueError(f"no prediction of {system.name} names a row of {selection.slice.name}")
    return partial(_graded, runs, [recorded_replies(run, setup) for run in runs], selection, setup)


def _plan(selection: Selection, work: Work) -> dict[str, Callable[[], Answered]]:
    distinct = {work.run_as(system): system for system in selection.systems}
    once = {name: cache(_planned(system, selection, work)) for name, system in distinct.items()}
    return {system.name: once[work.run_as(system)] for system in selection.systems}


def _with_margin_date(name: str, answered: Answered, work: Work) -> Answered:
    """Note whether the system was scored before the slice had its margin, if it has one."""
    if not answered.selection.slice.settings.get("margin"):
        return answered
    label, own = work.settings.of_system(name).label, work.settings.own_name(name)
    is_older = predates_margin(answered, label, own, work.pins)
    return replace(answered, origin=replace(answered.origin, predates_margin=is_older))


def _results(selections: list[Selection], work: Work) -> Iterator[SliceResult]:
    # Whatever can be wrong with a file is found before the first costly call.
    plans = [_plan(each, work) for each in selections]
    for selection, plan in zip(selections, plans, strict=True):
        floors = selection.grader.floors(work.setup(selection), selection.everything)
        if taken := floors.keys() & map(str.casefold, plan):
            raise ValueError(f"the system name {min(taken)!r} is taken; give each its own")
        systems = {name: _with_margin_date(name, answer(), work) for name, answer in plan.items()}
        task, means = selection.task, {name: each.mean for name, each in floors.items()}
        caveats = list(task.caveats(means)) if isinstance(task, HasCaveats) else []
        yield SliceResult.of(selection, systems, floors, caveats, work.settings)


def _labels_to_overturn(result: SliceResult, method: str) -> int | None:
    if not isinstance(result.selection.task, Classifies):
        return None
    recount = result.selection.grader.count_events
    return Relabelling(result.comparisons[method], recount).fewest_to_overturn()


def regraded(release: Release, name: str, rows: list[BenchEntry]) -> SliceResult:
    """The stored runs on another version of a slice, with no call."""
    found = release.slices[name].selection
    selection = select(Slice(rows, found.slice, found.task), release.settings, found.systems)
    work = Work(release.settings, release.workspace, call=False)
    with warnings.catch_warnings(action="ignore"), importing_from(release.workspace):
        selection = without_recalled(selection, work)
        [result] = _results([replace(selection, after_the_fact=found.after_the_fact)], work)
    return corrected(release.slices | {name: result}, release.primary)[name]


def _is_default(settings: ReleaseFile) -> bool:
    return settings.label == "reference-detectors" and all(
        system.is_rule_based for system in settings.systems
    )


def _controlled(selection: Selection, work: Work) -> Selection:
    """Run the memory control, and warn before the costly calls if it leaves too few flaws."""
    if not work.call:
        return without_recalled(selection, work)
    for run in due_control_runs(selection, work):
        run.job.do()
    selection = without_recalled(selection, work)
    too_few = selection.recalled and too_few_flaws(selection, work.settings)
    for note in too_few, repeats_note(selection, work.settings_for(selection)):
        if note:
            warnings.warn(f"{selection.slice.name}: {note}", stacklevel=2)
    return selection


def measure(settings: ReleaseFile, workspace: Path, *, call: bool) -> Release:
    """Call it within `importing_from` the workspace."""
    work = Work(settings, workspace, call=call)
    selections = selections_of(settings, workspace, work.pins)
    first = selections[settings.primary.slice or settings.slices[0]]
    primary = first.slice.name, settings.primary_method
    not_run = dict.fromkeys(registered_slices(workspace), "not listed in the release file")
    fetched, ready = [], []
    for each in selections.values():
        if work.has_source(each, required=each is first):
            fetched.append(each)
        else:
            not_run[each.slice.name] = "its source could not be fetched"
    for each in fetched:
        try:
            ready.append(_controlled(each, work))
        except AllRecalledError:
            if each is first:
                raise
            not_run[each.slice.name] = "the model named all its flaws without seeing the code"
    results = corrected({r.selection.slice.name: r for r in _results(ready, work)}, primary)
    not_run = {name: why for name, why in not_run.items() if name not in results}
    # Only the default release shows the pins that ship with us.
    shown = work.pins if _is_default(settings) else pins_under(workspace / "baselines")
    pins, moved = pins_and_movements(results, settings, primary, work.pins, shown, workspace)
    controls = [run for each in fetched for run in control_runs(each, work)]
    bill = bill_of([*controls, *(run for each in ready for run in work.runs(each))], settings)
    fragility = _labels_to_overturn(results[primary[0]], primary[1])
    history = shown | pins
    return Release(
        settings, workspace, results, primary, not_run, pins, history, moved, bill, fragility
    )


def open_release(
    file: Given = None,
    *,
    call: bool = True,
    workspace: StrPath | None = None,
    budget: Mapping[str, float] | None = None,
    repos: Mapping[str, StrPath] | None = None,
) -> Release:
    """Measure a release, without pinning or rendering it.

    Args:
        file: The release file, or a dict with its keys, in which `slices` may hold DataFrames by
            name, and a system may be a function. With none, the default release.
        call: Whether to call systems for what their journals lack. If not, nothing is run.
        workspace: Where runs are kept. By default the file's folder, or else the current one.
        budget: Limits on `calls`, `tokens` or `cost`, in place of those in the file.
        repos: Your clones by OWNER/NAME, in addition to those in the file.

    Returns:
        The release. `answers()` gives every answer, and `to_frame()` every delta.

    Example:
        >>> answers = open_release().answers()
        >>> sorted(answers.query("slice == 'authz_v1'")["system"].unique())
        ['handler-patterns', 'sibling-guard']
    """
    path, folder = located(file, workspace)
    with importing_from(folder):
        handed = None if call else os.environ.get(MEASURED)
        if handed and isinstance(path, Path) and (release := taken_over(handed, path, folder)):
            return release
        return measure(read_release(path, budget=budget, repos=repos), folder, call=call)
