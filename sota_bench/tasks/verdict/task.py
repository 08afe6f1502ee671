"""The verdict task: what it asks, and the events that an answer or a guess earns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sota_bench import strategies
from sota_bench.core.capabilities import Classifies, ExplainsMisses, HasAnswerKey, TakesScanners
from sota_bench.core.metrics import Metric
from sota_bench.core.rows import BenchEntry, Mask, Prediction, column
from sota_bench.core.severity import predicted_severities, reference_severity
from sota_bench.core.table import Events, events_by_line
from sota_bench.core.targets import IN_FOLDER, Target, code_target, require_inputs
from sota_bench.core.task import Assignment, Context, Graded, RowOf, Task
from sota_bench.cvss import severity_band
from sota_bench.findings import Finding
from sota_bench.grading import has_pairs, objects, with_answers, with_events
from sota_bench.measure.comparison import TWIN_MATCHING
from sota_bench.replies.predictions import read_answer
from sota_bench.source.remarks import explanation, miss_reasons
from sota_bench.tasks.verdict.details import finding_events, grounds_events
from sota_bench.tasks.verdict.injected_errors import INJECTED_ERRORS
from sota_bench.tasks.verdict.metrics import VERDICT_METRICS

OUTCOMES = {
    ("vuln", "vuln"): "found",
    ("vuln", "secure"): "missed",
    ("secure", "secure"): "cleared",
    ("secure", "vuln"): "false alarm",
}


class VerdictTask(Task, Classifies, TakesScanners, ExplainsMisses, HasAnswerKey):
    """Is there a flaw in this function? The answer is a label, with a severity and grounds."""

    name = "verdict"
    metrics: Mapping[str, Metric] = VERDICT_METRICS
    shown_metrics = (
        "pair_correct",
        "recall",
        "specificity",
        "precision",
        "youden_j",
        "vd_s",
        "roc_auc",
    )
    strategies = {name.replace("_", "-"): getattr(strategies, name) for name in strategies.__all__}
    example = Target("", {"file": "a.py", "line": 1, "files": {"a.py": "pass\n"}})
    wording = example.prompt
    chance_floors = ("flag-all", "flag-none", "coin-toss", TWIN_MATCHING)
    explanation = staticmethod(explanation)
    injected_errors = INJECTED_ERRORS

    def target(self, row: BenchEntry) -> Target:
        return code_target(row)

    def question(self, row: BenchEntry, target: Target) -> Target:
        require_inputs([row])
        return target

    def show(self, question: Target, context: Context, with_source: bool) -> Target:
        """A row at a commit as its file and its `tree`, without names that could be looked up."""
        seen = question.input
        if "files" in seen or not with_source:
            return question
        tree = context.files(seen["repo"], seen["commit"])
        if seen["file"] not in tree:
            raise ValueError(f"{seen['repo']} has no file {seen['file']!r} at {seen['commit']}")
        source = {"files": {seen["file"]: tree[seen["file"]]}, "tree": tree}
        return Target(question.target_id, {"file": seen["file"], "line": seen["line"], **source})

    def assignment(self, question: Target, context: Context) -> Assignment:
        shown = self.show(question, context, with_source=True)
        files = shown.input.get("tree", shown.input["files"])
        return Assignment(IN_FOLDER + shown.instructions, files)

    def read(self, finding_id: str, reply: Any) -> Prediction:
        return read_answer(finding_id, reply)

    def read_findings(self, row: BenchEntry, findings: Sequence[Finding]) -> Sequence[Finding]:
        return findings

    def evaluate(
        self, rows: Sequence[BenchEntry], answers: Mapping[str, Any], context: Context
    ) -> Graded:
        # It is slow to import, and only a scanner's findings need it.
        from sota_bench.tasks.verdict.matching import scan_predictions

        predictions = scan_predictions(rows, answers, context)
        return Graded(predictions, miss_reasons(predictions))

    def is_right(self, row: BenchEntry, answer: Prediction) -> bool:
        return (row.ground_truth == "vuln") == (answer.predicted_label == "vuln")

    def outcome(self, row: BenchEntry, answer: Prediction) -> str:
        return OUTCOMES[row.ground_truth, answer.predicted_label]

    def events(self, answers: pd.DataFrame, row_of: RowOf) -> Events:
        return verdict_events(answers, row_of)

    def default_metric(self, rows: Sequence[BenchEntry]) -> str:
        if has_pairs(rows):
            return "pair_correct"
        labels = " ".join(set(column(rows, "ground_truth")))
        return {"vuln": "recall", "secure": "specificity"}.get(labels, "youden_j")

    def guesses(self, rows: pd.DataFrame, row_of: RowOf) -> dict[str, pd.DataFrame]:
        return _guessed(rows, row_of)

    def key(self, row: BenchEntry) -> Prediction:
        return Prediction(
            *(row.finding_id, row.ground_truth, reference_severity(row)),
            score=float(row.ground_truth == "vuln"),
            finding_names=tuple(row.expected_findings or ()),
            decisions=tuple(row.expected_decisions or ()),
            evidence=tuple(row.required_evidence or ()),
        )


class _Verdicts:
    """The columns that most events need, as arrays."""

    def __init__(self, answers: pd.DataFrame, row_of: RowOf) -> None:
        self.answers, self.row_of = answers, row_of
        self.is_flaw: Mask = answers["ground_truth"].to_numpy() == "vuln"
        labels = answers["predicted_label"].to_numpy()
        self.flagged: Mask = labels == "vuln"
        self.cleared: Mask = labels == "secure"
        # The lines of a unit are adjacent. A row that has no twin is given as its own.
        unit, repeat = answers["unit"].to_numpy(), answers["repeat"].to_numpy()
        firsts = np.flatnonzero((unit[1:] == unit[:-1]) & (repeat[1:] == repeat[:-1]))
        self.twin = np.arange(len(answers))
        self.twin[firsts], self.twin[firsts + 1] = firsts + 1, firsts
        #: The vulnerable line of each twin pair, which gets the pair's events.
        self.is_pair: Mask = self.is_flaw & ~self.is_flaw[self.twin]
        self.pair_correct: Mask = self.is_pair & self.flagged & self.cleared[self.twin]

    def has(self, column: str) -> Mask:
        return self.answers[column].notna().to_numpy()

    def spread(self, where: Mask, values: Any) -> NDArray[np.float64]:
        """A value for each line: `values` where the mask holds, and zero elsewhere."""
        found = np.zeros(len(where))
        found[where] = values
        return found


def _of_rows(said: _Verdicts) -> Events:
    """An unanswered row is a miss or a false alarm."""
    flaw, secure = said.is_flaw, ~said.is_flaw
    flagged, cleared, events = said.flagged.astype("int8"), said.cleared.astype("int8"), Events()
    # A row of several scans counts by the share of them that flagged it.
    if (counted := said.has("counted")).any():
        shares, strays = np.array(said.answers["counted"][counted].tolist()).T
        flagged, cleared = flagged.astype(float), cleared.astype(float)
        flagged[counted], cleared[counted] = shares, 1 - shares
        events = {"counted": counted, "stray": said.spread(counted, strays)}
    controls = secure & (said.twin == np.arange(len(flaw)))
    return events | {
        "tp": flaw * flagged,
        "fn": flaw * (1 - flagged),
        "tn": secure * cleared,
        "fp": secure * (1 - cleared),
        "secure_flagged": secure * flagged,
        "unanswered": ~(said.flagged | said.cleared),
        "controls": controls,
        "control_flagged": controls & ~said.cleared,
    }


def _of_pairs(said: _Verdicts) -> Events:
    pair, found, missed = said.is_pair, said.flagged, said.cleared
    twin_flagged, twin_cleared = said.flagged[said.twin], said.cleared[said.twin]
    reversed_ = pair & missed & twin_flagged
    return {
        "pairs": pair,
        "pair_correct": said.pair_correct,
        "pair_both_flagged": pair & found & twin_flagged,
        "pair_both_cleared": pair & missed & twin_cleared,
        "pair_reversed": reversed_,
        "pair_unanswered": pair & ~((found | missed) & (twin_flagged | twin_cleared)),
        "flaw_found": pair & found,
        "flaw_missed": pair & ~found,
        "twin_flagged": pair & ~twin_cleared,
        "changed": said.pair_correct | reversed_,
    }


def _of_severities(said: _Verdicts) -> Events:
    """Severity is graded on the true positives that have both a predicted and a true score."""
    if not (said.has("predicted_cvss_score") | said.has("predicted_cvss_band")).any():
        return {}
    predicted = predicted_severities(said.answers).to_numpy()
    rated = said.is_flaw & said.flagged & ~np.isnan(predicted) & ~said.has("counted")
    rows = map(said.row_of, said.answers["finding_id"][rated])
    true = np.array(list(map(reference_severity, rows)), dtype=float)
    rated[rated] = ~np.isnan(true)
    predicted, true = predicted[rated], true[~np.isnan(true)]
    bands = {score: severity_band(score) for score in {*predicted, *true}}
    is_same_band = [bands[one] == bands[other] for one, other in zip(predicted, true, strict=True)]
    return {
        "rated": rated,
        "inflation": said.spread(rated, np.maximum(predicted - true, 0)),
        "deflation": said.spread(rated, np.maximum(true - predicted, 0)),
        "band_right": said.spread(rated, is_same_band),
    }


def _of_findings(said: _Verdicts) -> Events:
    """For the pairs of which both answers have findings."""
    has_any = said.has("judged") | said.has("findings")
    if not len(flaws := np.flatnonzero(said.is_pair & has_any & has_any[said.twin])):
        return {}
    sides = (said.answers.take(each).itertuples() for each in (flaws, said.twin[flaws]))
    found = {
        at: finding_events([said.row_of(str(each.finding_id)) for each in lines], lines)
        for at, *lines in zip(flaws.tolist(), *sides, strict=True)
    }
    return events_by_line(found, len(has_any))


def _of_grounds(said: _Verdicts) -> Events:
    """For rows that also expect the findings, decisions or evidence behind the verdict."""
    if not (has_key := said.answers["expects_grounds"].to_numpy()).any():
        return {}
    lines = zip(np.flatnonzero(has_key).tolist(), said.answers[has_key].itertuples(), strict=True)
    found = {at: grounds_events(said.row_of(str(line.finding_id)), line) for at, line in lines}
    events = events_by_line(found, len(has_key))
    holds = ~has_key | (events["grounded"] == 1)
    return events | {"pair_grounded": said.pair_correct & has_key & holds & holds[said.twin]}


def verdict_events(answers: pd.DataFrame, row_of: RowOf) -> Events:
    """Count the events on each line of the table of answers."""
    said = _Verdicts(answers, row_of)
    if (is_patch := said.has("patch_outcome")).any():
        name = answers["finding_id"][is_patch].iloc[0]
        raise ValueError(f"the answer for {name} is a patch's; add :repair to the slice")
    kinds = (_of_rows, _of_pairs, _of_severities, _of_findings, _of_grounds)
    return {name: each for kind in kinds for name, each in kind(said).items()}


def _mean(*ways: Events) -> Events:
    """Halves and quarters are exact in 32 bits, which saves memory."""
    return {name: np.mean([way[name] for way in ways], axis=0, dtype="float32") for name in ways[0]}


def _guessed(rows: pd.DataFrame, row_of: RowOf) -> dict[str, pd.DataFrame]:
    """By name, the lines of each way of guessing, with the events that it is expected to earn."""
    blank = with_answers(rows, [{}])
    is_second = blank["unit"].duplicated().to_numpy()
    is_first = np.append(is_second[1:], False)[: len(blank)]

    labels = objects(["secure", "vuln"])

    def labelled(flagged: np.ndarray) -> pd.DataFrame:
        return blank.assign(predicted_label=labels.take(flagged * 1).set_axis(blank.index))

    def earned(answers: pd.DataFrame) -> Events:
        said = _Verdicts(answers, row_of)
        return _of_rows(said) | _of_pairs(said) | _of_grounds(said)

    flag_all, flag_none = (labelled(np.full(len(blank), each)) for each in (True, False))
    both, neither = earned(flag_all), earned(flag_none)
    first, second = earned(labelled(~is_second)), earned(labelled(is_second))
    found = {
        "flag-all": with_events(flag_all, both),
        "flag-none": with_events(flag_none, neither),
        "coin-toss": with_events(blank, _mean(both, neither, first, second)),
    }
    if both["pairs"].any():
        # It flags a row if it has seen one much like it, and so either twin, but never a lone row.
        found[TWIN_MATCHING] = with_events(blank, _mean(earned(labelled(is_first)), second))
    return found
