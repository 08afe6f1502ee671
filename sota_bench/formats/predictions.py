"""Reading a system's answers from a table, or from a file of JSON records."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa  # type: ignore[import-untyped]
from numpy.typing import NDArray
from pyarrow.compute import index_in  # type: ignore[import-untyped]

from sota_bench.core.capabilities import Classifies, ListsFlaws
from sota_bench.core.rows import (
    Answers,
    BenchEntry,
    Column,
    Prediction,
    as_column,
    as_whole,
    column,
    with_row_ids,
)
from sota_bench.core.task import Context, Task, task_for
from sota_bench.formats.advice import advice, likely_columns
from sota_bench.formats.exchange_key import KEY_FILE, KEYED_ID, stored_key
from sota_bench.formats.positions import matched
from sota_bench.formats.readers import read_files
from sota_bench.formats.run_folder import in_order
from sota_bench.formats.slices import columns_for, refuse_only_drafts
from sota_bench.grading import RecordedRun, graded, objects
from sota_bench.replies.parsing import UnreadableError
from sota_bench.replies.predictions import is_blank, is_failure, read_answer
from sota_bench.runs.failures import cause_of
from sota_bench.runs.journal import Entry
from sota_bench.runs.unanswered import Failures, FailureWarning, leading_sentences, unreadable
from sota_bench.slices.blinding import blind
from sota_bench.slices.lineage import carried_over, latest_ids
from sota_bench.storage.decoding import INDEX
from sota_bench.storage.files import StrPath
from sota_bench.storage.repositories import Repositories
from sota_bench.storage.tables import (
    ID_COLUMNS,
    PREDICTION_COLUMNS,
    SIDES,
    Layout,
    Table,
    cells_of_records,
    laid_out,
    name_of,
    open_table,
    records_in,
    refuse_repeats,
)

#: The user's clones, by OWNER/NAME.
Repos = Mapping[str, StrPath]

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".pq")
_GRADED = {"predicted_label", "patch_outcome"}
_ANSWERS = {"prediction", "prediction_before", "flagged", "findings", *_GRADED}
_CONFIDENCE = re.compile(r"(\w+_)?(conf|confidence|prob|proba|probability)(_\w+)?", re.IGNORECASE)
_BLANK = {"error": "the prediction is blank", "cause": "no_answer"}


def _rows_by_target(dataset: Sequence[BenchEntry], workspace: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    for name, target in blind(dataset).items():
        names[target.target_id].append(name)
    key = stored_key(workspace)
    return {**names, **({key.id_for(each): rows for each, rows in names.items()} if key else {})}


def _own_spelling(ids: Container[str], given: Any) -> str:
    """An id as the slice spells it. pandas writes the id 7 as 7.0 in a table that has a gap."""
    if (name := str(as_whole(given))) in ids or not (whole := name.removesuffix(".0")).isdecimal():
        return name
    return next((each for each in (whole, f"{whole}.0") if each in ids), name)


def _named(
    record: Any, ids: Container[str], rows_of: Callable[[], dict[str, list[str]]]
) -> list[str]:
    """The ids of the rows that a record answers."""
    match record:
        case {"finding_id": str() | int() | float() as given}:
            return [_own_spelling(ids, given)]
        case {"target_id": str(given)} | {"id": str() | int() | float() as given}:
            name = _own_spelling(ids, given)
            return [name] if name in ids else rows_of().get(name, [name])
    raise ValueError("a prediction needs a finding_id or a target_id")


def _read(task: Task, name: str, record: dict[str, Any], is_reply: bool, lists_flaws: bool) -> Any:
    # An audit takes a label only as our grading stored it, with the row's id and a `value`.
    # Otherwise a reply could grade itself.
    is_by_row = not lists_flaws or ("finding_id" in record and type(record.get("value")) is dict)
    try:
        return (read_answer if is_by_row and _GRADED & record.keys() else task.read)(name, record)
    except ValueError:
        if not is_reply:
            raise
    answer = task.read(name, reply := str(record.get("reply") or ""))
    return replace(answer, reply=reply) if isinstance(answer, Prediction) else answer


def _positions(given: Sequence[Any], ids: Column) -> NDArray[np.intp] | None:
    """Where each given id is in the slice, or None if any of them is not exactly such an id."""
    try:  # Arrow joins texts several times as fast as a dict does
        found = index_in(pa.array(given, pa.large_string()), pa.array(ids, pa.large_string()))
    except (TypeError, ValueError):
        return None
    return None if found.null_count else np.asarray(found.to_numpy())


def _row_names(
    layout: Layout, dataset: Sequence[BenchEntry], workspace: Path
) -> tuple[Column, NDArray[np.intp], pd.DataFrame]:
    """The ids that may be answered, which of them each line answers, and those lines.

    A line is repeated for each row of its target.
    """
    ids, cells = column(dataset, "finding_id"), layout.cells
    columns = [name for name in ID_COLUMNS if name in cells]
    if (positions := _positions(layout.values(columns[0] if columns else "id"), ids)) is not None:
        return ids, positions, cells
    known = set(ids)
    rows_of, named = cache(lambda: _rows_by_target(dataset, workspace)), []
    for number, record in zip(cells.index, records_in(cells[columns]), strict=True):
        try:
            named.append(_named(record, known, rows_of))
        except ValueError as error:
            raise _on_line(layout, number, error, task_for(dataset)) from None
    positions, ids = pd.factorize(as_column(chain(*named)))
    return ids, positions, cells.iloc[np.repeat(range(len(named)), list(map(len, named)))]


def _on_line(layout: Layout, number: int, error: ValueError, task: Task) -> ValueError:
    is_unknown = isinstance(task, Classifies) and layout.theirs and not _has_verdicts(layout)
    hint = f". {advice(layout, 'prediction', 'id')}" if is_unknown else ""
    return ValueError(f"{layout.found.place} {number}: {error}{hint}")


def _has_sides(layout: Layout) -> bool:
    return all(layout.has(f"prediction_{side}") for side in SIDES)


def _has_verdicts(layout: Layout) -> bool:
    return _has_sides(layout) or layout.has("prediction")


def _by_twin(layout: Layout, dataset: Sequence[BenchEntry]) -> Layout:
    """A line for each twin, from lines that answer a row's code before and after its fix."""
    ids, twins, numbers = {row.finding_id for row in dataset}, [], []
    for number, record in zip(layout.cells.index, records_in(layout.cells), strict=True):
        name = as_whole(record.get("finding_id", record.get("id")))
        names = {"before": str(name)} if str(name) in ids else {s: f"{name}-{s}" for s in SIDES}
        for side, twin in names.items():
            twins.append({"finding_id": twin, "prediction": record.get(f"prediction_{side}")})
            numbers.append(number)
    return replace(layout, cells=cells_of_records(twins, numbers), objects={})


def _first_alike(layout: Layout) -> Iterable[int]:
    """For each line, the position of the first that says the same, whatever row it is about."""
    # As keys, 1 and true would be the same, and a list could not be one.
    keys: list[Iterable[Any]] = [
        layout.values(name) if layout.is_text(name) else map(repr, layout.values(name))
        for name in layout.cells.columns.drop([INDEX, *ID_COLUMNS], errors="ignore")
    ]
    if len(ids := layout.cells.columns.intersection(list(ID_COLUMNS))) > 1 or not keys:
        keys += [layout.cells[name].isna().tolist() for name in ids]
    said = keys[0] if len(keys) == 1 else zip(*keys, strict=True)
    return map(dict[Any, int]().setdefault, said, count())


class _Failure(NamedTuple):
    """Takes the place of an answer, on a line that gives none."""

    entry: Entry


def _read_lines(layout: Layout, names: Column, task: Task) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct answers or failures on the lines, and for each line which of them it has.

    A label does not depend on its row. So lines that say the same are read once, and share one
    `Prediction`, which has no id.
    """
    cells, may_be_blank = layout.cells, _has_verdicts(layout) and not layout.found.json
    # A reply is read only where no column may hold what was made of it.
    others = _ANSWERS.intersection(layout.columns) or likely_columns(layout, "prediction")
    only_replies = "reply" in layout.columns and not others
    classifies, lists_flaws = isinstance(task, Classifies), isinstance(task, ListsFlaws)
    alike = _first_alike(layout) if classifies else range(len(cells))
    kinds, firsts = pd.factorize(np.fromiter(alike, int))
    distinct, answers = cells.iloc[firsts], list[Any]()
    for at, number, filled in zip(firsts, distinct.index, records_in(distinct), strict=True):
        record = layout.objects.get(number, {}) | filled
        try:
            if is_failure(record):
                said = {"error": str(record["error"]), "answer": record.get("reply")}
                answers.append(_Failure(said | {"cause": record.get("cause")}))
            elif may_be_blank and is_blank(record):
                answers.append(_Failure(_BLANK))
            else:
                name = "" if classifies else names[at]
                answers.append(_read(task, name, record, only_replies, lists_flaws))
        except UnreadableError as error:
            answers.append(_Failure(unreadable(record.get("reply"), error)))
        except ValueError as error:
            raise _on_line(layout, number, error, task) from None
    return answers, kinds


def _joined_by_tree(answers: Mapping[str, Any], dataset: Sequence[BenchEntry]) -> dict[str, Any]:
    """Findings are about a whole tree, whichever of its rows their line names.

    Each row gets all of them, in the file's order. A list that is given again counts once.
    """
    trees = {name: target.target_id for name, target in blind(dataset).items()}
    lists = defaultdict[str, list[list[Any]]](list)
    for name, answer in answers.items():
        if name in trees and isinstance(answer, list) and answer not in lists[trees[name]]:
            lists[trees[name]].append(answer)
    joined = {tree: list(chain(*each)) for tree, each in lists.items()}
    return {**answers, **{name: joined[tree] for name, tree in trees.items() if tree in joined}}


def _run(layout: Layout, dataset: Sequence[BenchEntry], workspace: Path) -> RecordedRun:
    """One repeat's answers and failures by row, from its lines of a table."""
    task, place = task_for(dataset), layout.found.place
    if not len(layout.cells):
        raise ValueError("the file holds no predictions")
    if layout.theirs and not layout.has("id"):
        layout = matched(layout, dataset)
    if _has_sides(layout):
        layout = _by_twin(layout, dataset)
    ids, positions, cells = _row_names(layout, dataset, workspace)
    distinct, kinds = _read_lines(replace(layout, cells=cells), names := ids[positions], task)
    if np.bincount(positions).max(initial=0) > 1:
        refuse_repeats(zip(cells.index, names, strict=True), place)
    if all(map(KEYED_ID.fullmatch, names)):
        raise ValueError(
            "these ids were emitted for another slice or with another key; work in the "
            f"folder where emit ran, or copy its {KEY_FILE} here"
        )
    has_failed = np.array([type(each) is _Failure for each in distinct], bool)[kinds]
    failed = {at: distinct[kinds[at]].entry for at in np.flatnonzero(has_failed).tolist()}
    if blank := [at for at, entry in failed.items() if entry is _BLANK]:
        where = f"{layout.found.name}, first on {place} {cells.index[blank[0]]}"
        warnings.warn(f"{len(blank)} predictions are blank, so unanswered ({where})", stacklevel=2)
    lines = np.flatnonzero(~has_failed)
    if not isinstance(task, ListsFlaws):  # findings rank in the file's order
        lines = lines[np.argsort(positions[lines])]
    answers = objects(as_column(distinct)[kinds[lines]]).set_axis(objects(ids[positions[lines]]))
    run = RecordedRun(answers, {names[at]: entry for at, entry in failed.items()})
    if column(dataset, "supersedes").any():
        latest = latest_ids(dataset)
        run = RecordedRun(carried_over(run, latest), carried_over(run.failures, latest))
    if isinstance(task, ListsFlaws):
        run = RecordedRun(_joined_by_tree(run, dataset), run.failures)
    return run


def _repeats(layout: Layout) -> list[Layout]:
    """The lines of each run, which a column `repeat` may number."""
    if "repeat" not in layout.columns:
        return [layout]
    if None in (given := layout.values("repeat")):
        number = layout.cells.index[given.index(None)]
        raise ValueError(f"{layout.found.place} {number}: give the repeat of every prediction")
    names = np.array([str(as_whole(each)) for each in given])
    runs = {str(name): cells for name, cells in layout.cells.groupby(names)}
    return [replace(layout, cells=runs[name]) for name in sorted(runs, key=in_order)]


def _warn_of_confidence(layout: Layout) -> None:
    """Warn of an unread column that looks like a confidence, which could be in either answer."""
    for name in layout.theirs:
        if name in layout.columns and _CONFIDENCE.fullmatch(name):
            warnings.warn(
                f"the column {name} of {layout.found.name} is not read, so the metrics that rank "
                "by confidence are missing. If it is the probability that the row is vulnerable, "
                f"add --column {name}=score. If it is the confidence in the answer given, add a "
                "column score, with 1 minus that number where the answer is secure",
                stacklevel=2,
            )


def _listed(source: Table, dataset: Sequence[BenchEntry], workspace: Path) -> list[RecordedRun]:
    columns = columns_for(dataset)
    with open_table(source, ID_COLUMNS, "prediction", columns) as found:
        layout = laid_out(found, columns, PREDICTION_COLUMNS)
        if isinstance(task_for(dataset), Classifies) and not layout.has("score"):
            _warn_of_confidence(layout)
        return [_run(each, dataset, workspace) for each in _repeats(layout)]


def _is_table_file(path: Path) -> bool:
    return path.suffix.lower() in _TABLE_SUFFIXES and path.is_file()


def read_answers(
    source: Table, dataset: Sequence[BenchEntry], context: Context, cwe_map: StrPath | None = None
) -> list[RecordedRun]:
    """For each repeat, what the task reads of each row's reply, or of a scanner's findings."""
    refuse_only_drafts(dataset)
    read_table = partial(_listed, dataset=dataset, workspace=context.workspace)
    if not isinstance(source, str | os.PathLike) or _is_table_file(Path(source)):
        return read_table(source)
    return read_files(Path(source), dataset, context, cwe_map, read_table)


def _warn_of_failures(source: Table, runs: Sequence[RecordedRun]) -> None:
    failed = [(cause_of(each), each["error"]) for run in runs for each in run.failures.values()]
    names = (cause.name for cause, _ in failed if cause)
    failures = Failures.of(sum(map(len, runs)) + len(failed), names)
    for cause, sentence in leading_sentences({name_of(source): failures}).items():
        first = next(error for each, error in failed if each == cause)
        warnings.warn(f"{sentence} The first: {first!r:.200}", FailureWarning, stacklevel=3)


def context_at(workspace: StrPath, repos: Repos | None) -> Context:
    """A context for grading outside a release. It reads only clones and the cache."""
    given = {repo: os.fspath(path) for repo, path in (repos or {}).items()}
    clones = Repositories.of_workspace(Path(workspace), given) if given else None
    return Context(workspace=Path(workspace), sources=clones)


def graded_runs(
    source: Table, dataset: Sequence[BenchEntry], context: Context, cwe_map: StrPath | None = None
) -> list[Answers]:
    """For each repeat, the prediction of each row that it answers."""
    runs = read_answers(source, dataset, context, cwe_map)
    if any(run.failures for run in runs):
        _warn_of_failures(source, runs)
    return [graded(task_for(dataset), dataset, run, context)[0] for run in runs]


def read_predictions(
    path: Table,
    dataset: Sequence[BenchEntry],
    *,
    workspace: StrPath = ".",
    repos: Repos | None = None,
    cwe_map: StrPath | None = None,
) -> list[Prediction]:
    """One run's predictions. A record with an `error` and no label is an unanswered row.

    Ids from `emit` are read with the key of the workspace in which it ran.
    """
    runs = graded_runs(path, dataset, context_at(workspace, repos), cwe_map)
    if len(runs) != 1:
        counted = f"{name_of(path)} has {len(runs)} epochs or runs"
        raise ValueError(f"{counted}; `compare` takes them as repeats")
    return with_row_ids(runs[0])
