"""The memory control: flaws that a model names without seeing the code count for no system."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from sota_bench.grading import units_of
from sota_bench.measure.inference import MIN_DISCORDANT_PAIRS
from sota_bench.release.jobs import Run, Work
from sota_bench.release.lineups import for_models
from sota_bench.release.selection import Memory, Selection, select
from sota_bench.release.settings import ReleaseFile
from sota_bench.systems.kinds import system_from
from sota_bench.text.plurals import counted

#: The name of the strategy, and of its runs.
CONTROL = "memory"


def control_runs(selection: Selection, work: Work) -> list[Run]:
    """One run for each model that has a provider, on all the flaws that could count."""
    if CONTROL not in selection.task.strategies:
        return []
    settings, systems = work.settings, [system_from({"strategy": CONTROL})]
    if settings.has_several_models:
        systems = for_models(systems, {k: v.model_name for k, v in settings.by_label.items()})
    whole = replace(selection, systems=systems, memory=None).unsampled(settings)
    flaws = replace(whole, eligible=[row for row in whole.rows if row.ground_truth == "vuln"])
    asked = (each for each in systems if flaws.eligible and settings.of_system(each.name).provider)
    return [next(work.runs_of(each, flaws, settings.repeats)) for each in asked]


def due_control_runs(selection: Selection, work: Work) -> list[Run]:
    """As `control_runs`, but none for a finished release from before the control ran by itself.

    That release is reported with no new call, and is marked as possibly contaminated.
    """
    controls, runs = control_runs(selection, work), work.runs(selection)
    return [] if controls and runs and all(run.is_from_before for run in runs) else controls


def _named_by(run: Run, answers: Mapping[str, Any]) -> Iterator[str]:
    """The ids of the flaws that the control named.

    Only a reply's first findings count. Setting a flaw aside makes room for a later finding, so the
    answers are graded again until they name no further flaw.
    """
    left = run.selection.eligible
    while left:
        predictions, _ = run.selection.graded(answers, left, run.setup)
        named = {name for name, each in predictions.items() if each.predicted_label == "vuln"}
        if not named:
            return
        yield from named
        left = [row for row in left if row.finding_id not in named]


def without_recalled(selection: Selection, work: Work) -> Selection:
    """Set aside the flaws that the control has named so far. This makes no call."""
    if not (runs := control_runs(selection, work)):
        return selection
    recalled, answered = set[str](), 0
    for run in runs:
        answers = run.read(run.job.read())
        recalled.update(_named_by(run, answers))
        answered += len({run.job.targets[name].target_id for name in answers})
    trees = sum(len(run.job.distinct) for run in runs)
    memory = Memory(frozenset(recalled), len(runs[0].job.targets), trees, answered)
    found = select(selection.everything, work.settings, selection.systems, memory)
    return replace(found, given=selection.given, after_the_fact=selection.after_the_fact)


def too_few_flaws(selection: Selection, settings: ReleaseFile) -> str | None:
    """A sentence that says so, if the flaws that count in an audit cannot give a verdict."""
    if CONTROL not in selection.task.strategies:
        return None
    units = units_of(selection.unsampled(settings).rows)
    if len(units) >= MIN_DISCORDANT_PAIRS:
        return None
    groups = len({unit[0].group for unit in units})
    return (
        f"too few flaws are left for a verdict: {len(units)}, from {counted(groups, 'project')}. "
        f"A verdict needs at least {MIN_DISCORDANT_PAIRS} flaws."
    )
