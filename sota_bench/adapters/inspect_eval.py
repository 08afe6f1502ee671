"""A slice as an Inspect task. Inspect is an extra, and loads only when the task is made."""

from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.core.targets import Target, require_inputs
from sota_bench.core.task import Context, find_task
from sota_bench.core.units import of_split, scored_rows
from sota_bench.formats import read_slice
from sota_bench.formats.inspect_log import reply_in, require_inspect_ai
from sota_bench.replies.predictions import read_answer
from sota_bench.scorer import score_repeats
from sota_bench.slices.blinding import blind
from sota_bench.storage.files import StrPath
from sota_bench.storage.registry import find_slice
from sota_bench.storage.repositories import Repositories

if TYPE_CHECKING:
    from inspect_ai import Task
    from inspect_ai.scorer import Scorer

_SHOWN = ("pair_correct", "youden_j", "recall", "specificity", "n_missing_predictions")


def _key(dataset: str, split: str | None) -> dict[str, tuple[BenchEntry, Target]]:
    everything = read_slice(dataset)
    rows = {row.finding_id: row for row in scored_rows(of_split(everything, split))}
    require_inputs(rows.values())
    return {t.target_id: (rows[name], t) for name, t in blind(everything).items() if name in rows}


def _prediction(row: BenchEntry, reply: str | None) -> Prediction | None:
    with suppress(ValueError):
        return read_answer(row.finding_id, reply) if reply else None
    return None


def _scorer(dataset: str, split: str | None) -> "Scorer":
    """Our grader and metrics for a slice's samples. A row that was not run counts as wrong."""
    from inspect_ai.scorer import CORRECT, INCORRECT, SampleScore, Score, metric, scorer
    from inspect_ai.solver import TaskState

    # Inspect logs a metric's arguments, and makes the metric from them again.
    @metric(scores="unreduced")
    def slice_metrics(dataset: str, split: str | None) -> Any:
        def compute(scores: list[SampleScore]) -> dict[str, float]:
            key, runs = _key(dataset, split), defaultdict[int, list[Prediction]](list)
            for each in scores:
                said, row = each.score.metadata or {}, key[str(each.sample_id)][0]
                runs[said["epoch"]] += filter(None, [_prediction(row, said["reply"])])
            mean = score_repeats([row for row, _ in key.values()], runs.values() or [[]]).mean
            return {name: value for name in _SHOWN if (value := mean.get(name)) is not None}

        return compute

    @scorer(metrics=[slice_metrics(dataset, split)], name="sota_bench")
    def verdicts() -> Any:
        key = _key(dataset, split)

        async def grade(state: TaskState, _: Any) -> Score:
            row, reply = key[str(state.sample_id)][0], reply_in(state.output)
            label = getattr(_prediction(row, reply), "predicted_label", "unanswered")
            return Score(
                value=CORRECT if label == row.ground_truth else INCORRECT,
                answer=label,
                metadata={"epoch": state.epoch, "reply": reply},
            )

        return grade

    return verdicts()


def slice_task(dataset: StrPath, split: str | None = None, **options: Any) -> "Task":
    """Any verdict slice, with blind samples. `options` go to `Task`, such as `solver`."""
    require_inspect_ai()
    from inspect_ai import Task
    from inspect_ai.dataset import Sample

    found, context = find_slice(dataset), Context(sources=Repositories())
    path = str(found.path.resolve())  # Inspect changes the current folder
    targets = (
        find_task(row.task).show(target, context, bool(row.commit_sha))
        for row, target in _key(path, split).values()
    )
    # A solver can read a sample's target and metadata, so the label is in neither.
    samples = [Sample(input=each.prompt, id=each.target_id) for each in targets]
    options = {"name": found.name, "scorer": _scorer(path, split), **options}
    return Task(samples, **options)
