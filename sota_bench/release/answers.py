"""One system's lines in a release's table of answers, with its replies and what they cost."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from sota_bench.core.capabilities import Classifies, ListsFlaws
from sota_bench.core.metrics import event_columns
from sota_bench.core.records import user_columns
from sota_bench.core.rows import Answers, BenchEntry, Prediction, column
from sota_bench.core.severity import predicted_severities, reference_severity
from sota_bench.core.table import runs_in
from sota_bench.grading import RecordedRun, answers_to, by_unit, objects
from sota_bench.measure.scores import RepeatScores
from sota_bench.release.selection import Selection
from sota_bench.runs.failures import CAUSES
from sota_bench.runs.journal import Entry, Journal
from sota_bench.runs.runner import Job
from sota_bench.runs.spending import Prices, Spending, spending_in
from sota_bench.runs.system import Setup
from sota_bench.runs.unanswered import cause_for

#: By row: the reply or the error of one run, and what it took.
Replies = dict[str, dict[str, Any]]
SPENT = ("calls", "input_tokens", "output_tokens", "seconds", "cost")
_SAID = ("raw_reply", "error", "failure_cause")
_PREDICTED = ("predicted_label", "score", "predicted_cvss_score", "predicted_cvss_band", "value")
#: A row's code is left out, since it would be repeated for every system and repeat.
_ROW_FIELDS = [
    f.name for f in fields(BenchEntry) if f.name not in ("finding_id", "source", "extra")
]
#: By the event of a twin pair.
_TWINS = {
    "n_pair_correct": "Both twins right",
    "n_pair_both_flagged": "Both twins flagged",
    "n_pair_both_cleared": "Both twins cleared",
    "n_pair_reversed": "Twins reversed",
    "n_pair_unanswered": "A twin unanswered",
}


@dataclass(frozen=True)
class Origin:
    """What is known of a system's runs, in addition to their lines in the table."""

    fingerprint: str
    #: On the rows that count. Recorded answers have none.
    spending: Spending | None = None
    #: How the conditions of its runs differed from today's, if they did.
    made_with: str | None = None
    #: How often its sandbox refused a connection, by host.
    blocked: dict[str, int] = field(default_factory=dict)
    #: Why its answers scored less than they could have, where the task can tell.
    explanation: list[str] = field(default_factory=list)
    #: It had been scored before the slice had its present margin.
    predates_margin: bool = False


@dataclass(frozen=True, eq=False)
class Answered:
    """One system on one slice."""

    selection: Selection = field(repr=False)
    #: Its lines for all eligible rows. `headline` is true for the rows that count.
    table: pd.DataFrame = field(repr=False)
    origin: Origin
    #: Its lines if the flaws that the memory control set aside counted too.
    table_with_recalled: pd.DataFrame | None = field(default=None, repr=False)

    @cached_property
    def scores(self) -> RepeatScores:
        counts = self.table["headline"]
        lines = self.table if counts.all() else self.table[counts].reset_index(drop=True)
        return self.selection.grader.scores_of(lines, self.origin.explanation)

    @cached_property
    def with_recalled(self) -> RepeatScores | None:
        lines = self.table_with_recalled
        return None if lines is None else self.selection.grader.scores_of(lines)

    @property
    def repeats(self) -> int:
        return self.scores.sums.runs

    @property
    def runs(self) -> list[list[Prediction]]:
        """The predictions of each run, made anew from the table."""
        return runs_in(self.table)


def _said(entry: Entry, setup: Setup, may_quote: bool) -> dict[str, Any]:
    quoted = entry if may_quote else {}
    reply = quoted.get("answer")
    return {
        "raw_reply": _encodable(reply if isinstance(reply, str | None) else json.dumps(reply)),
        "error": _encodable(quoted.get("error")),
        "failure_cause": cause_for(entry, setup.task),
    }


def _encodable(text: str | None) -> str | None:
    """A reply that was cut within an emoji ends in half a character, which no table can hold."""
    return text and text.encode(errors="replace").decode()


def replies_in(journal: Journal, job: Job, setup: Setup, prices: Prices) -> Replies:
    """Rows that share a reply share what it took evenly, so that sums are right."""
    found, may_quote = {}, not isinstance(setup.task, ListsFlaws)
    for name, rows in Counter(each.target_id for each in job.targets.values()).items():
        spent = spending_in([journal], [name], setup.model, prices)
        shares = {key: (amount := getattr(spent, key)) and amount / rows for key in SPENT}
        found[name] = _said(journal.entries.get(name, {}), setup, may_quote) | shares
    return {row: found[target.target_id] for row, target in job.targets.items()}


def recorded_replies(run: Mapping[str, Any], setup: Setup) -> Replies:
    """As `replies_in`, for the rows that a recorded run gives as failed."""
    failures = run.failures if isinstance(run, RecordedRun) else {}
    may_quote = not isinstance(setup.task, ListsFlaws)
    return {name: _said(entry, setup, may_quote) for name, entry in failures.items()}


def graded_table(
    selection: Selection,
    runs: Sequence[Answers],
    reasons: Sequence[Mapping[str, str]],
    replies: Sequence[Replies],
) -> pd.DataFrame:
    """One system's lines for the eligible rows, with the outcome and the reply on each."""
    task, grader = selection.task, selection.eligible_grader
    rows = list(map(grader.row, ids := grader.lines["finding_id"].to_numpy()))
    answers = np.concatenate([answers_to(ids, run) for run in runs])
    said = pd.concat(
        (
            pd.DataFrame([*run.values()], [*run], [*_SAID, *SPENT], object).reindex(ids)
            for run in replies
        ),
        ignore_index=True,
    )
    table = grader.table(runs)
    table = table.assign(
        headline=table["finding_id"].isin(column(selection.rows, "finding_id")),
        outcome=objects(
            task.outcome(row, a) if a else "unanswered" for row, a in zip(cycle(rows), answers)
        ),
        correct=[bool(a and task.is_right(row, a)) for row, a in zip(cycle(rows), answers)],
        reason=objects(map(_encodable, np.concatenate([answers_to(ids, run) for run in reasons]))),
        **said[list(_SAID)].where(said.notna(), None),
        **said[list(SPENT)].astype(float),
    )
    table.loc[table["predicted_label"].notna(), "failure_cause"] = None
    return table


def _of_pairs(table: pd.DataFrame, with_outcomes: bool) -> dict[str, Any]:
    """Both twins get their pair's outcome."""
    unit = [table["repeat"], table["unit"]]
    flaws = (table["ground_truth"] == "vuln").groupby(unit)
    is_pair = (flaws.transform("size") == 2) & (flaws.transform("sum") == 1)
    both = table["correct"].groupby(unit).transform("all").astype(object)
    twins = np.full(len(table), None)
    for event in _TWINS.keys() & table.columns if with_outcomes else ():
        twins[table[event].groupby(unit).transform("max") > 0] = _TWINS[event]
    return {"pair_correct": both.where(is_pair, None), "twins": twins}


def _as_columns(values: pd.Series) -> pd.DataFrame:
    """A column for each key of those values that are dicts."""
    dicts = {at: each for at, each in values.dropna().items() if isinstance(each, dict)}
    return pd.DataFrame(list(dicts.values()), index=list(dicts)).reindex(values.index)


def _for_users(answered: Answered) -> pd.DataFrame:
    table, task = answered.table, answered.selection.task
    # A recorded answer may come with its reply.
    replies = table["raw_reply"]
    if not isinstance(task, ListsFlaws):
        replies = table["reply"].map(_encodable, na_action="ignore").combine_first(replies)
    values = _as_columns(table["value"])
    own = table[["repeat", "finding_id", "headline", "outcome", "correct"]].assign(
        **_of_pairs(table, isinstance(task, Classifies)),
        **table[list(_PREDICTED)],
        predicted_severity=predicted_severities(table),
        **table[["reason"]].assign(reply=replies, error=table["error"]),
        failure_cause=table["failure_cause"],
        failure_owner=table["failure_cause"].map({k: v.whose for k, v in CAUSES.items()}),
        **table[[*SPENT, "unit"]],
        **table[event_columns(table)].astype(float),
    )
    return own.assign(**values.drop(columns=[*own, *_ROW_FIELDS], errors="ignore"))


def _row_columns(rows: Sequence[BenchEntry], taken: Sequence[str]) -> pd.DataFrame:
    """The rows' own fields, and then the user's columns."""
    ours = {name: objects(column(rows, name)) for name in _ROW_FIELDS}
    ours = {"true_severity": objects(map(reference_severity, rows))} | ours
    theirs = _as_columns(objects(column(rows, "extra")))
    columns = ours | user_columns({*taken, *ours}, {str(k): v for k, v in theirs.items()})
    return pd.DataFrame(columns, copy=False).infer_objects()


def answers_frame(
    systems: Mapping[str, Answered], models: Mapping[str, str | None]
) -> pd.DataFrame:
    """The table of answers of one slice, with the columns that docs/python.md lists."""
    selection = next(iter(systems.values())).selection
    parts = []
    for name, answered in systems.items():
        names = {
            "slice": selection.slice.name,
            "system": name,
            "model": models[name],
            "floor": False,
        }
        parts.append(pd.DataFrame(names, answered.table.index).join(_for_users(answered)))
    table = pd.concat(parts, ignore_index=True).infer_objects()
    table = table.fillna(dict.fromkeys(event_columns(table), 0))
    if "n_counted" in table:
        # A row that was scanned several times is right by the share of scans, as in the score.
        shares = table.filter(["n_tp", "n_tn"]).sum(axis=1)
        if not shares.isin([0, 1]).all():
            table["correct"] = shares
    rows = selection.eligible_grader.rows
    of_rows = _row_columns(rows, list(table.columns)).take(np.resize(by_unit(rows)[0], len(table)))
    return table.join(of_rows.reset_index(drop=True))


def floor_frames(
    floors: Mapping[str, RepeatScores], answers: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    """Each floor's lines for a slice's table of answers: the rows that count, and their events."""
    columns = list(answers.columns)
    of_rows = ["slice", "headline", "unit", *columns[columns.index("true_severity") :]]
    for name, scores in floors.items():
        rows = answers.drop_duplicates("finding_id").set_index("finding_id")[of_rows]
        events = scores.answers[event_columns(scores.answers)].astype(float)
        lines = scores.answers[["repeat", "finding_id"]].join(events)
        yield lines.assign(system=name, floor=True).join(rows, on="finding_id")
