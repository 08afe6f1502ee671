"""How often a system is run. An audit of a few repositories needs several runs of a model."""

from collections.abc import Iterable

import pandas as pd

from sota_bench.core.capabilities import ListsFlaws
from sota_bench.grading import units_of
from sota_bench.measure.inference import DEFAULT_RUNS, MIN_DISCORDANT_PAIRS, MIN_GROUPS, MIN_RUNS
from sota_bench.release.selection import Selection
from sota_bench.release.settings import ReleaseFile
from sota_bench.systems.base import BaseSystem
from sota_bench.systems.recorded import RecordedSystem
from sota_bench.text.plurals import counted


def replies_vary(system: BaseSystem, selection: Selection) -> bool:
    """Whether one reply of the system answers for a whole tree, and may differ from run to run."""
    is_called = not isinstance(system, RecordedSystem)
    return isinstance(selection.task, ListsFlaws) and is_called and system.uses_a_model(False)


def as_varying(answers: pd.DataFrame, varies: bool) -> pd.DataFrame:
    """A system's lines, marked as varying if it is known to vary, even where its runs agree."""
    return answers.assign(varies=True) if varies else answers


def _needs_repeats(system: BaseSystem, selection: Selection, settings: ReleaseFile) -> bool:
    """A sample is only a pilot, and no number of runs gives a verdict on very few flaws."""
    if settings.sample or not replies_vary(system, selection):
        return False
    groups = {row.group for row in selection.rows}
    return len(groups) < MIN_GROUPS and len(units_of(selection.rows)) >= MIN_DISCORDANT_PAIRS


def repeats_of(system: BaseSystem, selection: Selection, settings: ReleaseFile) -> int:
    """The release file's `repeats`, or if it has none, as many as a fair trial needs."""
    if "repeats" not in settings.model_fields_set and _needs_repeats(system, selection, settings):
        return DEFAULT_RUNS
    return settings.repeats


def varying_runs(
    systems: Iterable[BaseSystem], selection: Selection, settings: ReleaseFile
) -> int | None:
    """The number of runs of the systems whose replies vary, or None if there are none."""
    varying = (each for each in systems if replies_vary(each, selection))
    return min((repeats_of(each, selection, settings) for each in varying), default=None)


def repeats_note(selection: Selection, settings: ReleaseFile) -> str | None:
    """What to tell the user before the calls, if the verdict will depend on repeats."""
    if settings.sample:  # a pilot is told what the whole release will need
        selection = selection.unsampled(settings)
        settings = settings.model_copy(update={"sample": None})
    systems = [each for each in selection.systems if _needs_repeats(each, selection, settings)]
    if not systems:
        return None
    why = (
        f"with fewer than {MIN_GROUPS} repositories, the verdict is about these alone. One reply "
        f"answers for a whole tree, so in a full release {', '.join(s.name for s in systems)}"
    )
    if "repeats" not in settings.model_fields_set:
        return f"{why} will be run {DEFAULT_RUNS} times. Set `repeats` for another number."
    if settings.repeats >= DEFAULT_RUNS:
        return None
    gives = "no verdict" if settings.repeats < MIN_RUNS else "a verdict only on a very large gap"
    runs = counted(settings.repeats, "run")
    remedy = f"Set `repeats = {DEFAULT_RUNS}`."
    return f"{why} should be run {DEFAULT_RUNS} times; {runs} can give {gives}. {remedy}"
