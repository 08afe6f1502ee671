"""Measuring a detector that runs elsewhere: blind targets out, and its answers back."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from sota_bench.core.capabilities import Classifies
from sota_bench.core.metrics import Metrics
from sota_bench.core.targets import Target, require_inputs
from sota_bench.core.task import Task
from sota_bench.core.units import about, of_split, scored_rows
from sota_bench.formats import read_predictions, read_slice
from sota_bench.formats.exchange_key import key_of
from sota_bench.formats.predictions import Repos, context_at
from sota_bench.formats.slices import open_slice, refuse_only_drafts, split_task
from sota_bench.grading import Grader, has_pairs
from sota_bench.measure.scores import RepeatScores, values_of
from sota_bench.scorer import rows_by
from sota_bench.slices.blinding import blind
from sota_bench.slices.halves import half_of
from sota_bench.storage.files import StrPath
from sota_bench.storage.registry import find_slice
from sota_bench.storage.tables import Columns, Table, using_columns

_BOTH_TWINS = (
    "a system that sees all these targets can match twins, and so get 50% of the pairs with no "
    "skill. To keep twins apart, run it afresh on each of --half 1 and --half 2"
)
_WITH_INTERVAL = ("fp_rate", "fnr", "pair_correct", "fix_rate")
_BY_CLASS = (
    *("tp", "fp", "tn", "fn", "recall", "precision", "specificity", "f1", "balanced_accuracy"),
    *_WITH_INTERVAL,
)


def emit(
    dataset: Table,
    *,
    split: str | None = None,
    workspace: StrPath = ".",
    columns: Columns | None = None,
    half: int | None = None,
) -> list[Target]:
    """A slice's targets. Their ids and order come from the workspace's private key.

    Args:
        dataset: A registered slice, a file of rows, or a DataFrame.
        split: Only the rows of this split.
        workspace: The folder with the key, which is made at first use.
        columns: Our name for each of yours, such as `{"func": "code", "target": "label"}`.
        half: 1 or 2, for only that half. Neither holds both twins of a pair, so a system that
            remembers nothing from one half to the next cannot compare them.

    Returns:
        The targets, for a system that runs elsewhere.

    Example:
        >>> len(emit("decode_v1"))
        40
    """
    with using_columns(columns):
        if isinstance(dataset, str | os.PathLike) and not split_task(dataset)[1]:
            # The stored rows, which need nothing to be prepared.
            everything = read_slice(find_slice(dataset, Path(workspace)).path)
        else:
            everything = open_slice(dataset, Path(workspace))
    refuse_only_drafts(everything)
    require_inputs(scored_rows(everything))
    rows, key = scored_rows(of_split(everything, split)), key_of(Path(workspace))
    targets = blind(everything)
    if half is None and has_pairs(rows):
        warnings.warn(_BOTH_TWINS, stacklevel=2)
    ids = {row.finding_id: key.id_for(targets[row.finding_id].target_id) for row in rows}
    keyed = {keyed: replace(targets[name], target_id=keyed) for name, keyed in ids.items()}
    return [keyed[name] for name in sorted(keyed if half is None else half_of(rows, ids, half))]


def _values(
    scores: RepeatScores, task: Task, names: Iterable[str], with_bounds: Iterable[str]
) -> Metrics:
    """The named metrics, and the 95% bounds of some. Those that the task lacks are left out."""
    # Every result has a classifier's fields, which other tasks leave undefined.
    classifies = isinstance(task, Classifies)
    known = {
        name: value
        for name, value in scores.mean.items()
        if value is not None or name in scores.metrics or classifies
    }
    found = {name: known[name] for name in names if name in known}
    for name in filter(known.__contains__, with_bounds):
        found[f"{name}_low"], found[f"{name}_high"] = scores.interval_of(name) or (None, None)
    return found


def explained_card(
    dataset: Table,
    predictions: Table,
    split: str | None = None,
    by: str = "family",
    repos: Repos | None = None,
    cwe_map: StrPath | None = None,
) -> tuple[Metrics, list[str]]:
    """What `sota-bench score` prints: one run's metrics, and sentences on what lowered them.

    Some metrics come with 95% bounds. Keys such as `floor.coin-toss` give a floor's primary metric,
    and keys such as `family.policy_drift.recall` break the metrics down by the field `by`.
    """
    everything = open_slice(dataset)
    rows = of_split(everything, split)
    runs = [read_predictions(predictions, everything, repos=repos, cwe_map=cwe_map)]
    grader, metric = Grader(rows, everything.task), everything.file.primary_metric(rows)
    scores = grader.score(about(rows, runs) if split else runs)
    card = _values(scores, grader.task, scores.mean, [*_WITH_INTERVAL, *scores.interval])
    floors = values_of(grader.floors(context_at(".", repos)), metric)
    card |= {f"floor.{name}": value for name, value in floors.items()}
    for value, part in rows_by(grader.rows, by).items():
        if value not in (None, ""):
            own = Grader(part).score(about(part, runs))
            found = _values(own, grader.task, [*_BY_CLASS, metric], _WITH_INTERVAL)
            card |= {f"{by}.{value}.{name}": each for name, each in found.items()}
    return card, scores.explanation
