"""Scores and deltas from names, paths, DataFrames or lists."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, TypeGuard, cast

from sota_bench.core.rows import Answers, BenchEntry, Prediction, column
from sota_bench.core.units import by_id
from sota_bench.formats.predictions import Repos, context_at, graded_runs
from sota_bench.formats.slices import (
    NO_FILE,
    Slice,
    open_slice,
    refuse_only_drafts,
    warn_of_grouping,
)
from sota_bench.grading import Grader, answers_to, as_repeats
from sota_bench.measure.comparison import Comparison
from sota_bench.measure.scores import RepeatScores, ScoreResult
from sota_bench.storage.files import StrPath
from sota_bench.storage.tables import Columns, Table, checked_columns, name_of

Rows: TypeAlias = "Table | Iterable[BenchEntry]"
Predictions: TypeAlias = "Table | Iterable[Prediction] | Iterable[Table | Iterable[Prediction]]"


def is_table(given: object) -> TypeGuard[Table]:
    return isinstance(given, str | os.PathLike) or hasattr(given, "to_json")


def load_slice(
    dataset: Rows,
    *,
    split: str | None = None,
    workspace: StrPath = ".",
    columns: Columns | None = None,
) -> Slice:
    """Read labelled rows.

    Args:
        dataset: A registered slice's name, a JSONL, JSON, CSV, xlsx or Parquet file, a DataFrame,
            or rows. A table needs a column `label`, or the code `before` and `after` a fix.
        split: Keep only the scored rows of this split.
        workspace: The folder whose slices are registered, and from which a path starts.
        columns: Our name for each of yours, such as `{"func": "code", "target": "label"}`.
            It holds for the predictions on these rows too.

    Returns:
        A list of `BenchEntry` that also has `name`, `primary_metric` and `to_frame()`.

    Example:
        >>> rows = load_slice("decode_v1")
        >>> len(rows), rows.primary_metric
        (40, 'pair_correct')
        >>> import pandas as pd
        >>> fixes = pd.DataFrame({"id": ["a"], "old": ["eval(x)"], "new": ["int(x)"], "app": "web"})
        >>> rows = load_slice(fixes, columns={"old": "before", "new": "after"})
        >>> [(row.finding_id, row.ground_truth, row.extra) for row in rows]
        [('a-before', 'vuln', {'app': 'web'}), ('a-after', 'secure', {'app': 'web'})]
    """
    if isinstance(dataset, Slice) and dataset.file is not NO_FILE:
        rows = dataset
    elif is_table(dataset):
        rows = open_slice(dataset, Path(workspace), columns)
    else:
        rows = Slice(cast(Iterable[BenchEntry], dataset))
        warn_of_grouping(rows)
    rows = rows.of_split(split)
    rows.file = replace(rows.file, columns={**rows.file.columns, **checked_columns(columns or {})})
    return rows


class Study:
    """The labelled rows of one call, on which it scores any number of systems.

    `score`, `compare`, `leaderboard`, `power` and `gate` all start here.
    """

    def __init__(
        self,
        dataset: Rows,
        split: str | None = None,
        workspace: StrPath = ".",
        columns: Columns | None = None,
        repos: Repos | None = None,
        cwe_map: StrPath | None = None,
    ) -> None:
        self.everything = load_slice(dataset, workspace=workspace, columns=columns)
        refuse_only_drafts(self.everything)
        #: Those of the split.
        self.rows = self.everything.of_split(split)
        self.grader, self.context = Grader(self.rows), context_at(workspace, repos)
        self._cwe_map = cwe_map

    @property
    def primary_metric(self) -> str:
        """The registered one, or else the task's default for the rows."""
        registration = self.rows.file.registration
        return registration.primary_metric if registration else self.grader.primary_metric()

    def score(self, system: Predictions) -> RepeatScores:
        """Read, grade and score one system's runs."""
        return self.grader.score_answers(self.runs(system))

    def runs(self, system: Predictions) -> list[Answers]:
        """For each of a system's runs, its predictions by row."""
        runs: list[Answers] = []
        given: list[Any] = [system] if is_table(system) else as_repeats(cast(Iterable[Any], system))
        for each in given:
            runs += self._read(each) if is_table(each) else [by_id(list(each), "predictions")]
        if len(self.rows) == len(self.everything):
            return runs  # scoring warns of the ids that the slice lacks
        ids = {row.finding_id for row in self.rows}
        return [{name: each for name, each in run.items() if name in ids} for run in runs]

    def one_run(self, system: Predictions) -> Answers:
        if len(runs := self.runs(system)) != 1:
            raise ValueError(
                f"these are {len(runs)} runs or epochs; score one, or give them all to `compare`"
            )
        return runs[0]

    def _read(self, source: Table) -> list[Answers]:
        runs = graded_runs(source, self.everything, self.context, self._cwe_map)
        if not any(any(answers_to(column(self.rows, "finding_id"), run)) for run in runs):
            ids = ", ".join(repr(row.finding_id) for row in self.rows[:2])
            raise ValueError(
                f"no prediction in {name_of(source)} names a row of {self.everything.name}, "
                f"whose ids are such as {ids}"
            )
        return runs


def score(
    dataset: Rows,
    predictions: Predictions,
    *,
    split: str | None = None,
    workspace: StrPath = ".",
    columns: Columns | None = None,
    repos: Repos | None = None,
    cwe_map: StrPath | None = None,
) -> ScoreResult:
    """Score one run of one system. A row without an answer counts as wrong.

    Args:
        dataset: The labelled rows, in any form that `load_slice` takes.
        predictions: A file or DataFrame with an id and a prediction in each line, a Series of
            predictions by id, or a list of `Prediction`. For an audit, also a scanner's output,
            or a folder with a file of it for each tree.
        split: Score only this split.
        workspace: The folder with the slice, and with the key of ids from `emit`.
        columns: Our name for each of your columns, in the rows and in the predictions.
        repos: Your clones by OWNER/NAME, in addition to those that the workspace remembers.
        cwe_map: A table of CWEs by rule, for a scanner's files that name none.

    Returns:
        Every metric as an attribute, with None where it is undefined.

    Example:
        >>> import pandas as pd
        >>> rows = pd.DataFrame({"id": ["a", "b", "c"], "label": ["vuln", "vuln", "secure"]})
        >>> answers = pd.DataFrame({"id": ["a", "b", "c"], "prediction": [True, False, False]})
        >>> result = score(rows, answers)
        >>> result.recall, result.precision
        (0.5, 1.0)
    """
    study = Study(dataset, split, workspace, columns, repos, cwe_map)
    return study.grader.score_answers([study.one_run(predictions)]).results[0]


def compare(
    dataset: Rows,
    naive: Predictions,
    method: Predictions,
    *,
    primary_metric: str | None = None,
    split: str | None = None,
    workspace: StrPath = ".",
    columns: Columns | None = None,
    repos: Repos | None = None,
    cwe_map: StrPath | None = None,
) -> Comparison:
    """Method minus naive on the same rows, with its interval and verdict.

    Args:
        dataset: The labelled rows, in any form that `load_slice` takes.
        naive: The plain call's answers, as for `score`. Repeats are a folder of files, a column
            `repeat`, or a list with a file, DataFrame or list for each.
        method: The method's answers, likewise.
        primary_metric: The metric that decides. By default the one that the slice registers.
        split: Compare on this split alone.
        workspace: The folder with the slice, and with the key of ids from `emit`.
        columns: Our name for each of your columns, in the rows and in the predictions.
        repos: Your clones by OWNER/NAME, in addition to those that the workspace remembers.
        cwe_map: A table of CWEs by rule, for a scanner's files that name none.

    Returns:
        The comparison, with `verdict`, `delta`, `interval` and `to_frame()`.

    Example:
        >>> rows = load_slice("authz_v1").to_frame()
        >>> right = rows[["finding_id"]].assign(prediction=rows["ground_truth"])
        >>> result = compare("authz_v1", right.assign(prediction="vuln"), right)
        >>> result.verdict, result.delta["pair_correct"]
        ('better', 1.0)
    """
    study = Study(dataset, split, workspace, columns, repos, cwe_map)
    metric = primary_metric or study.primary_metric
    return study.grader.compare(study.score(naive), study.score(method), metric, study.context)
