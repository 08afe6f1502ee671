"""From a slice's rows to the targets that a system sees."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sota_bench.core.capabilities import HasCaseFolders, ListsFlaws
from sota_bench.core.digests import digest
from sota_bench.core.rows import BenchEntry
from sota_bench.core.targets import Target, has_input
from sota_bench.core.task import Task, find_task, task_for
from sota_bench.core.units import by_id, scored_rows
from sota_bench.slices.lineage import first_ids


def target_of(row: BenchEntry) -> Target:
    return find_task(row.task).target(row)


def blind(dataset: Iterable[BenchEntry]) -> dict[str, Target]:
    """The target of each scored row, by `finding_id`, in an order that hides labels and twins.

    Appending rows changes no target's id.

    Args:
        dataset: The labelled rows.

    Returns:
        The targets. Each has an id, an `input` and a `prompt`.

    Example:
        >>> from sota_bench import load_dataset
        >>> sorted(next(iter(blind(load_dataset("decode_v1")).values())).input)
        ['file', 'files', 'line']
    """
    dataset = dataset if isinstance(dataset, Sequence) else list(dataset)
    own = task_for(dataset)
    first = first_ids(dataset)
    shares_targets = isinstance(own, ListsFlaws)
    targets = {}
    copies: Counter[str] = Counter()
    for name, row in by_id(scored_rows(dataset), "dataset").items():
        task = own if row.task == own.name else find_task(row.task)
        target = task.target(row)
        copies[target.target_id] += not (shares_targets and task is own)
        if not has_input(row):
            ending = digest(first.get(name, name))[:12]
            target = replace(target, target_id=f"{target.target_id}-{ending}")
        elif (copy := copies[target.target_id]) > 1:
            target = replace(target, target_id=f"{target.target_id}-{copy}")
        targets[name] = target
    return dict(sorted(targets.items(), key=lambda item: item[1].target_id))


def identities(task: Task, dataset: Sequence[BenchEntry]) -> dict[str, Target]:
    """As `blind`, with ids that stay the same for as long as a graded answer holds."""
    if not isinstance(task, HasCaseFolders):
        return blind(dataset)
    rows = {row.finding_id: row for row in dataset}
    return {name: task.identity(rows[name], target) for name, target in blind(dataset).items()}
