"""What each slice of a release can detect, before its calls are paid for."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sota_bench.measure.inference import DEFAULT_ALPHA
from sota_bench.measure.plan import Plan, plan
from sota_bench.measure.scores import RepeatScores
from sota_bench.release.file import located, read_release, selections_of
from sota_bench.release.jobs import Work
from sota_bench.release.memory import without_recalled
from sota_bench.release.repeats import varying_runs
from sota_bench.release.selection import AllRecalledError, Selection
from sota_bench.runs.modules import importing_from
from sota_bench.storage.files import StrPath
from sota_bench.systems.base import BaseSystem
from sota_bench.systems.recorded import RecordedSystem

#: A repeat with less than this share of the fullest one's answers is unfinished, and is left out.
_WHOLE = 0.9


def _stored(system: BaseSystem, selection: Selection, work: Work) -> RepeatScores | None:
    """The scores of a system's answers so far. Any error is left for the release to report."""
    setup = work.setup(selection, system)
    answers: list[Mapping[str, Any]] = []
    with suppress(ValueError, OSError):
        if isinstance(system, RecordedSystem):
            answers += system.recorded(selection.everything, setup)
        answers += [run.read(run.job.read()) for run in work.repeats(system, selection)]
        most = max(map(len, answers), default=0)
        whole = (each for each in answers if each and len(each) >= _WHOLE * most)
        runs = [selection.graded(each, selection.rows, setup)[0] for each in whole]
        if runs:
            return selection.grader.score_answers(runs)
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
        work, studies, tests = Work(settings, workspace, call=False), [], 0
        selections = selections_of(settings, workspace, work.pins)
        primary = selections[settings.primary.slice or settings.slices[0]]
        for whole in selections.values():
            try:
                selection = without_recalled(whole, work)
            except AllRecalledError:
                continue
            systems, empty = {s.name: s for s in selection.systems}, selection.grader.score([[]])
            naives = settings.naives_of(systems)
            wanted = settings.primary_method if whole is primary else next(iter(naives))
            both = systems[naives[wanted]], systems[wanted]
            stored = [_stored(system, selection, work) for system in both]
            pilot = list(filter(None, stored)) if all(stored) else []
            repeats = min(
                each.sums.runs if each and isinstance(system, RecordedSystem) else settings.repeats
                for system, each in zip(both, stored, strict=True)
            )
            tests += len(naives) * _tests(selection, stored[1] or empty)
            varying = varying_runs(both, selection, work.settings_for(selection))
            studies.append((selection, wanted, empty, pilot, repeats, varying))
    found = {}
    for selection, method, empty, pilot, repeats, varying in studies:
        alpha = DEFAULT_ALPHA / (1 if selection.slice is primary.slice else max(tests - 1, 1))
        metric = selection.slice.primary_metric(selection.rows)
        if made := plan(empty, metric, pilot, repeats=repeats, alpha=alpha, varying_runs=varying):
            found[selection.slice.name, method] = made
    return found
