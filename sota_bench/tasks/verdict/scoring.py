"""How verdicts are scored: the events on each line, those of guessing, and the metrics on them.

docs/metrics.md defines each metric.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sota_bench.core.metrics import Array, Counts, Metric, divided, f_score, ratio
from sota_bench.core.rows import BenchEntry
from sota_bench.core.severity import predicted_severities, reference_severity
from sota_bench.core.table import Events, events_by_line, objects, with_answers, with_events
from sota_bench.cvss import severity_band
from sota_bench.measure.comparison import TWIN_MATCHING
from sota_bench.tasks.verdict.located import sorted_findings

Mask = NDArray[np.bool_]
GUESSES = ("flag-all", "flag-none", "coin-toss", TWIN_MATCHING)


class _Verdicts:
    """The columns that most events need, as arrays."""

    def __init__(self, answers: pd.DataFrame) -> None:
        self.answers = answers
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
    flagged, cleared, events = said.flagged.astype(float), said.cleared.astype(float), Events()
    # A row of several scans counts by the share of them that flagged it.
    if (counted := said.has("counted")).any():
        shares, strays = np.array(said.answers["counted"][counted].tolist()).T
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
    true = np.array(list(map(reference_severity, said.answers["row"][rated])), dtype=float)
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


def _on_known_flaw(
    prefix: str, correct: bool, own: int, known: int, benign: int
) -> dict[str, bool]:
    """`own` findings are on the flawed twin alone, and `benign` ones on the fixed twin alone."""
    return {
        f"{prefix}rigorous": correct and 0 < known == own,
        f"{prefix}flexible": 0 < known == own and not benign,
        f"{prefix}known_flaw": known > 0,
        f"{prefix}benign_only": benign > 0,
    }


def _of_findings(said: _Verdicts) -> Iterator[tuple[int, dict[str, Any]]]:
    """The events of each pair whose answers have findings, judged elsewhere or located by us."""
    rows: NDArray[Any] = said.answers["row"].to_numpy()
    judged, findings = (said.answers[name].to_numpy() for name in ("judged", "findings"))
    is_judged, is_located = (
        said.is_pair & said.has(name) & said.has(name)[said.twin] for name in ("judged", "findings")
    )
    for at in np.flatnonzero(is_judged | is_located).tolist():
        twin, correct, events = said.twin[at], said.pair_correct[at], dict[str, Any]()
        if is_judged[at]:
            own, known = judged[at]
            events |= {"judged": 1} | _on_known_flaw("", correct, own, known, judged[twin][0])
        twins: list[BenchEntry] = [rows[at], rows[twin]]
        if is_located[at] and all(row.source for row in twins):
            before, after = (findings[n] if said.flagged[n] else None for n in (at, twin))
            counts = sorted_findings(twins, before, after)
            events |= {"located": 1} | _on_known_flaw("located_", correct, *counts)
        yield at, events


def _overlap(kind: str, wanted: Iterable[str], given: Iterable[str] | None) -> dict[str, float]:
    wanted, given = set(wanted), set(given or ())
    return {
        f"{kind}_rows": 1,
        f"{kind}_exact": wanted == given,
        f"{kind}_covered": wanted <= given,
        f"{kind}_matched": len(wanted & given),
        f"{kind}_wanted": len(wanted),
        f"{kind}_given": len(given),
    }


def _grounds_of_line(line: Any) -> dict[str, float]:
    """The events of one line. An unanswered row earns nothing, even where the key is empty."""
    row: BenchEntry = line.row
    events = _overlap("finding", row.expected_findings or (), line.finding_names)
    events["finding_exact"] *= isinstance(line.predicted_label, str)
    holds = [line.predicted_label == line.ground_truth, events["finding_exact"]]
    if row.expected_decisions:
        events |= _overlap("decision", row.expected_decisions, line.decisions)
        holds.append(events["decision_exact"])
    if row.required_evidence:
        events |= _overlap("evidence", row.required_evidence, line.evidence)
        # Citing every field would cover any key.
        is_padded = events["evidence_given"] > 2 * events["evidence_wanted"]
        holds += [events["evidence_covered"], not is_padded]
    return events | {"grounded": all(holds)}


def _of_grounds(said: _Verdicts) -> Events:
    """For rows that also expect the findings, decisions or evidence behind the verdict."""
    if not (has_key := said.answers["expects_grounds"].to_numpy()).any():
        return {}
    lines = zip(np.flatnonzero(has_key).tolist(), said.answers[has_key].itertuples(), strict=True)
    events = events_by_line({at: _grounds_of_line(line) for at, line in lines}, len(has_key))
    holds = ~has_key | (events["grounded"] == 1)
    return events | {"pair_grounded": said.pair_correct & has_key & holds & holds[said.twin]}


def verdict_events(answers: pd.DataFrame) -> Events:
    """Count the events on each line of the table of answers."""
    said = _Verdicts(answers)
    if (is_patch := said.has("patch_outcome")).any():
        name = answers["finding_id"][is_patch].iloc[0]
        raise ValueError(f"the answer for {name} is a patch's; add :repair to the slice")
    of_findings = events_by_line(dict(_of_findings(said)), len(answers))
    return _of_rows(said) | _of_pairs(said) | _of_severities(said) | of_findings | _of_grounds(said)


def _mean(*ways: Events) -> Events:
    return {name: sum((way[name] for way in ways), np.zeros(1)) / len(ways) for name in ways[0]}


def guessed(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """By name, the lines of each way of guessing, with the events that it is expected to earn."""
    blank = with_answers(rows, [{}])
    is_second = blank["unit"].duplicated().to_numpy()
    is_first = np.append(is_second[1:], False)[: len(blank)]

    labels = objects(["secure", "vuln"])

    def labelled(flagged: np.ndarray) -> pd.DataFrame:
        return blank.assign(predicted_label=labels.take(flagged * 1).set_axis(blank.index))

    def earned(answers: pd.DataFrame) -> Events:
        said = _Verdicts(answers)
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


POSITIVES, NEGATIVES = ("tp", "fn"), ("tn", "fp")
PAIRS: tuple[str, ...] = ("pairs",)
_COUNTED = (POSITIVES, NEGATIVES, PAIRS, ("controls",))
#: Skipping a row never helps on these events, since an unanswered row counts as an fp or an fn.
_PRIMARY_EVENTS = ("pair_correct", "pair_grounded", "tp", "tn", "fp", "fn")


def _ratio(title: str, hit: str, trials: tuple[str, ...], **options: Any) -> Metric:
    return replace(
        ratio(title, hit, trials, **options),
        is_rate=trials in _COUNTED,
        can_be_primary=hit in _PRIMARY_EVENTS,
        unit="pair" if trials == PAIRS else "unit",
        model_judged=options.get("needs") == "judged",
    )


def _of_both_classes(
    title: str, combine: Callable[[Array, Array], Array], span: float = 1
) -> Metric:
    """A metric of the true positive rate and the true negative rate."""

    def formula(counts: Counts) -> Array:
        recall = divided(counts["tp"], counts.sum_of(POSITIVES))
        return combine(recall, divided(counts["tn"], counts.sum_of(NEGATIVES)))

    return Metric(title, formula, ("tp", "tn"), (POSITIVES, NEGATIVES), span=span)


def _precision(counts: Counts) -> Array:
    """Undefined where the key is incomplete, since a finding outside it may be right."""
    share = divided(counts["tp"], counts.sum_of(("tp", "fp", "stray")))
    return np.where(counts["incomplete"] == 0, share, np.nan)


def _f1(counts: Counts) -> Array:
    return f_score(1, counts["tp"], counts["fp"] + counts["stray"], counts["fn"])


def _accuracy(counts: Counts) -> Array:
    return divided(counts["tp"] + counts["tn"], counts.sum_of((*POSITIVES, *NEGATIVES)))


def _mcc(counts: Counts) -> Array:
    """0 for a system that gives every row one label, as is usual."""
    tp, fp, tn, fn = (counts[event] for event in ("tp", "fp", "tn", "fn"))
    classes = (tp + fn) * (tn + fp)
    mcc = divided(tp * tn - fp * fn, np.sqrt(classes * (tp + fp) * (tn + fn)))
    return np.where(classes == 0, np.nan, np.nan_to_num(mcc))


def _f_of_findings(beta: int) -> Metric:
    """As RealVuln counts: a failed scan misses every flaw, and raises no alarm."""

    def formula(counts: Counts) -> Array:
        alarms = counts["secure_flagged"] + counts["stray"]
        score = f_score(beta, counts["tp"], alarms, counts["fn"])
        return np.where(counts["counted"] == 0, np.nan, score)

    return Metric(f"F{beta}", formula, ("tp", "tn"), ((*POSITIVES, *NEGATIVES),))


def _twin_failure(title: str, event: str) -> Metric:
    return _ratio(title, event, PAIRS, lower_is_better=True)


def _severity_error(title: str, event: str) -> Metric:
    return _ratio(title, event, ("rated",), lower_is_better=True, span=10)


def _metrics_of_grounds(kind: str, plural: str) -> dict[str, Metric]:
    matched, given, wanted = (f"{kind}_{event}" for event in ("matched", "given", "wanted"))

    def f1(counts: Counts) -> Array:
        return divided(2 * counts[matched], counts[given] + counts[wanted])

    return {
        f"{kind}_exact": _ratio(f"{plural}, exact", f"{kind}_exact", (f"{kind}_rows",)),
        f"{kind}_precision": _ratio(f"{plural}, precision", matched, (given,)),
        f"{kind}_recall": _ratio(f"{plural}, recall", matched, (wanted,)),
        f"{kind}_f1": Metric(
            f"{plural}, F1", f1, (f"{kind}_exact",), ((given, wanted),), can_be_primary=False
        ),
    }


GROUNDS_METRICS = {
    "semantic_complete": _ratio("Right, with grounds", "grounded", ("finding_rows",)),
    "semantic_pair_correct": _ratio(
        "Both twins right, with grounds", "pair_grounded", PAIRS, needs="finding_rows"
    ),
    **_metrics_of_grounds("finding", "Findings"),
    **_metrics_of_grounds("decision", "Decisions"),
    **_metrics_of_grounds("evidence", "Evidence"),
    "evidence_complete": _ratio("Evidence, complete", "evidence_covered", ("evidence_rows",)),
}
VERDICT_METRICS: dict[str, Metric] = {
    "pair_correct": _ratio("Both twins right", "pair_correct", PAIRS),
    "pair_both_flagged": _twin_failure("Both twins flagged", "pair_both_flagged"),
    "pair_both_cleared": _twin_failure("Both twins cleared", "pair_both_cleared"),
    "pair_reversed": _twin_failure("Twins reversed", "pair_reversed"),
    "pair_unanswered": _twin_failure("A twin unanswered", "pair_unanswered"),
    "recall": _ratio("Recall", "tp", POSITIVES, tested=True),
    "specificity": _ratio("Specificity", "tn", NEGATIVES, tested=True),
    "fp_rate": _ratio("False positive rate", "fp", NEGATIVES, lower_is_better=True),
    "precision": Metric("Precision", _precision, ("tp", "tn"), (("tp", "fp"),)),
    "f1": Metric("F1", _f1, ("tp", "tn"), (("tp", "fp", "fn"),)),
    "f2": _f_of_findings(2),
    "f3": _f_of_findings(3),
    "youden_j": _of_both_classes("Youden's J", lambda tpr, tnr: tpr + tnr - 1, span=2),
    "balanced_accuracy": _of_both_classes("Balanced accuracy", lambda tpr, tnr: (tpr + tnr) / 2),
    "accuracy": Metric("Accuracy", _accuracy, ("tp", "tn"), ((*POSITIVES, *NEGATIVES),)),
    "mcc": Metric("MCC", _mcc, ("tp", "tn"), (POSITIVES, NEGATIVES), span=2),
    "pairwise_accuracy": _of_both_classes("Pairwise accuracy", lambda tpr, tnr: tpr * tnr),
    "vuln_with_findings": _ratio("Vulnerable rows with findings", "tp", POSITIVES),
    "benign_with_findings": _ratio(
        "Secure rows with findings", "secure_flagged", NEGATIVES, lower_is_better=True
    ),
    "inflation_mae": _severity_error("Severity inflation", "inflation"),
    "deflation_mae": _severity_error("Severity deflation", "deflation"),
    "band_agreement": _ratio("Exact severity band", "band_right", ("rated",)),
    "severity_coverage": _ratio("True positives with a severity", "rated", ("tp",)),
    "pair_correct_rigorous": _ratio(
        "Both right, rigorous", "rigorous", PAIRS, needs="judged", tested=True
    ),
    "pair_correct_flexible": _ratio(
        "Both right, flexible", "flexible", PAIRS, needs="judged", tested=True
    ),
    "cve_recall": _ratio("CVE recall", "known_flaw", PAIRS, needs="judged", tested=True),
    "benign_only_findings": _ratio(
        "Benign-only findings", "benign_only", PAIRS, lower_is_better=True, needs="judged"
    ),
    "located_rigorous": _ratio(
        "Located, rigorous", "located_rigorous", PAIRS, needs="located", tested=True
    ),
    "located_flexible": _ratio(
        "Located, flexible", "located_flexible", PAIRS, needs="located", tested=True
    ),
    "located_recall": _ratio(
        "Known flaw located", "located_known_flaw", PAIRS, needs="located", tested=True
    ),
    "fnr": _ratio("False negative rate", "fn", POSITIVES, lower_is_better=True),
    "control_fpr": _ratio(
        "Secure rows without a twin flagged", "control_flagged", ("controls",), lower_is_better=True
    ),
    "pair_baseline_fpr": _twin_failure("Secure twin flagged", "twin_flagged"),
    "pair_fnr": _twin_failure("Vulnerable twin missed", "flaw_missed"),
    "pair_tpr": _ratio("Vulnerable twin found", "flaw_found", PAIRS),
    "pair_changed": _ratio("Twins labelled differently", "changed", PAIRS),
    "pair_direction": _ratio(
        "Right way round, if labelled differently", "pair_correct", ("changed",)
    ),
    **GROUNDS_METRICS,
}
