"""What each slice of a release can detect, before its calls are paid for."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from sota_bench.corpus import protocol
from sota_bench.measure.inference import DEFAULT_ALPHA
from sota_bench.measure.plan import Plan, plan
from sota_bench.measure.scores import RepeatScores
from sota_bench.release.file import located, read_release, selections_of
from sota_bench.release.jobs import Work
from sota_bench.release.memory import without_recalled
from sota_bench.release.repeats import varying_runs
from sota_bench.release.selection import AllRecalledError, Selection
from sota_bench.release.settings import ReleaseFile
from sota_bench.runs.modules import importing_from
from sota_bench.storage.files import StrPath
from sota_bench.systems.base import BaseSystem
from sota_bench.systems.recorded import RecordedSystem

#: A repeat with fewer of the fullest one's answers was cut short, and would pass for noise.
_WHOLE = 0.9


def _comparisons(
    selection: Selection, settings: ReleaseFile
) -> Iterator[tuple[BaseSystem, BaseSystem]]:
    naive = first = selection.systems[0]
    for system in selection.systems:
        if settings.own_name(system.name) == settings.own_name(first.name):
            naive = system
        else:
            yield naive, system


def _stored(system: BaseSystem, selection: Selection, work: Work) -> RepeatScores | None:
    """A system's answers so far. What cannot be read is for the release itself to report."""
    setup = work.setup(selection, system)
    answers: list[dict[str, Any]] = []
    with suppress(ValueError, OSError):
        if isinstance(system, RecordedSystem):
            answers += system.recorded(selection.everything, setup)
        for run in work.runs(selection):
            if run.system.name == work.run_as(system):
                with suppress(ValueError):  # it has no answer yet
                    answers.append(run.answers(run.job.read()))
        most = max(map(len, answers), default=0)
        whole = (each for each in answers if each and len(each) >= _WHOLE * most)
        runs = [selection.graded(each, selection.rows, setup).predictions for each in whole]
        if runs:
            return selection.grader.score(runs)
    return None


def _tests(selection: Selection, scores: RepeatScores) -> int:
    """How many metrics of one comparison get a verdict."""
    tested = {k for k, each in scores.metrics.items() if each.tested and scores.mean[k] is not None}
    return len(tested | {selection.slice.primary_metric(selection.rows)})


def release_plans(
    file: StrPath | None = None, *, repos: Mapping[str, StrPath] | None = None
) -> dict[tuple[str, str], Plan]:
    """By slice and method: the primary comparison, and the first of every other slice.

    Those others share Holm's correction, so they are planned for its strictest level.
    """
    path, workspace = located(file, None)
    with importing_from(workspace), warnings.catch_warnings(action="ignore"):
        settings = read_release(path, repos=repos)
        selections = selections_of(settings, workspace, protocol.stored_pins(workspace))
        primary = selections[settings.primary.slice or settings.slices[0]]
        work, studies, tests = Work(settings, workspace, call=False), [], 0
        for whole in selections.values():
            try:
                selection = without_recalled(whole, work)
            except AllRecalledError:
                continue
            pairs, empty = list(_comparisons(selection, settings)), selection.grader.score([[]])
            wanted = settings.primary_method if whole is primary else pairs[0][1].name
            both = next(pair for pair in pairs if pair[1].name == wanted)
            stored = [_stored(system, selection, work) for system in both]
            pilot = list(filter(None, stored)) if all(stored) else []
            repeats = min(
                each.sums.runs if each and isinstance(system, RecordedSystem) else settings.repeats
                for system, each in zip(both, stored, strict=True)
            )
            tests += len(pairs) * _tests(selection, stored[1] or empty)
            varying = varying_runs(both, selection, work.settings_for(selection))
            studies.append((selection, wanted, empty, pilot, repeats, varying))
    found = {}
    for selection, method, empty, pilot, repeats, varying in studies:
        alpha = DEFAULT_ALPHA / (1 if selection.slice is primary.slice else max(tests - 1, 1))
        metric = selection.slice.primary_metric(selection.rows)
        if made := plan(empty, metric, pilot, repeats=repeats, alpha=alpha, varying_runs=varying):
            found[selection.slice.name, method] = made
    return found
