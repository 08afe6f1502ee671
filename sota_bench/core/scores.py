"""What scoring gives."""

import math
from dataclasses import InitVar, dataclass, field, fields
from typing import Any

from sota_bench.core.confidence import Forecasts, intervals
from sota_bench.core.display import Tabular
from sota_bench.core.metrics import Metrics
from sota_bench.core.units import Outcomes


@dataclass(frozen=True)
class ScoreResult(Tabular):
    """One run's metrics, defined in docs/metrics.md. None means undefined.

    A later task's metrics are in `others`, and are attributes too.
    """

    tp: int
    fp: int
    tn: int
    fn: int
    recall: float | None
    precision: float | None
    specificity: float | None
    fp_rate: float | None
    youden_j: float | None
    vd_s: float | None
    vd_s_fpr_target: float
    vd_s_achieved_fpr: float | None
    pairwise_accuracy: float | None
    pairwise_total: int
    pairwise_correct: int
    inflation_mae: float | None
    deflation_mae: float | None
    signed_mean_error: float | None
    calibration_n: int
    n_entries: int
    n_predictions: int
    n_matched: int
    n_unmatched_predictions: int
    n_missing_predictions: int
    n_excluded_ground_truth: int
    n_withheld: int = 0
    n_pairs: int = 0
    pair_correct: float | None = None
    pair_both_flagged: float | None = None
    pair_both_cleared: float | None = None
    pair_reversed: float | None = None
    pair_unanswered: float | None = None
    f1: float | None = None
    balanced_accuracy: float | None = None
    roc_auc: float | None = None
    band_agreement: float | None = None
    severity_coverage: float | None = None
    vuln_with_findings: float | None = None
    benign_with_findings: float | None = None
    benign_only_findings: float | None = None
    pair_correct_rigorous: float | None = None
    pair_correct_flexible: float | None = None
    cve_recall: float | None = None
    located_rigorous: float | None = None
    located_flexible: float | None = None
    located_recall: float | None = None
    f2: float | None = None
    f3: float | None = None
    fnr: float | None = None
    control_fpr: float | None = None
    pair_baseline_fpr: float | None = None
    pair_fnr: float | None = None
    pair_tpr: float | None = None
    pair_changed: float | None = None
    pair_direction: float | None = None
    score_coverage: float | None = None
    positive_mean_score: float | None = None
    negative_mean_score: float | None = None
    semantic_complete: float | None = None
    semantic_pair_correct: float | None = None
    finding_exact: float | None = None
    finding_precision: float | None = None
    finding_recall: float | None = None
    finding_f1: float | None = None
    decision_exact: float | None = None
    decision_precision: float | None = None
    decision_recall: float | None = None
    decision_f1: float | None = None
    evidence_exact: float | None = None
    evidence_precision: float | None = None
    evidence_recall: float | None = None
    evidence_f1: float | None = None
    evidence_complete: float | None = None
    fix_rate: float | None = None
    patch_still_vulnerable: float | None = None
    patch_broke_baseline: float | None = None
    patch_tampered: float | None = None
    patch_did_not_apply: float | None = None
    patch_timed_out: float | None = None
    patch_missing: float | None = None
    patch_harness_error: float | None = None
    accuracy: float | None = None
    mcc: float | None = None
    pr_auc: float | None = None
    brier_score: float | None = None
    calibration_error: float | None = None
    others: Metrics = field(default_factory=dict, kw_only=True, hash=False)
    #: Gives the last three metrics. It is no field, so that `asdict` holds only numbers.
    forecasts: InitVar[Forecasts | None] = field(default=None, kw_only=True)

    def __post_init__(self, forecasts: Forecasts | None) -> None:
        vars(self).update(forecasts.values if forecasts else {}, _forecasts=forecasts)

    def __getattr__(self, name: str) -> Any:
        if name not in (others := vars(self).get("others", {})):
            raise AttributeError(name)
        return others[name]

    @property
    def interval(self) -> dict[str, list[float]]:
        """The 95% bounds of PR-AUC, Brier score and calibration error, where they are defined."""
        return intervals([self._forecasts])

    def to_dict(self) -> Metrics:
        """Every metric by name, with None where it is undefined."""
        return {name: getattr(self, name) for name in SCORE_NAMES} | self.others

    def to_metrics_dict(self) -> dict[str, float]:
        """Every metric as a float, with NaN where it is undefined."""
        return {k: math.nan if v is None else float(v) for k, v in self.to_dict().items()}

    def _records(self) -> list[dict[str, Any]]:
        return [{"metric": name, "value": value} for name, value in self.to_dict().items()]


#: What every result has, whatever its task.
SCORE_NAMES = [f.name for f in fields(ScoreResult) if f.name not in ("vd_s_fpr_target", "others")]


@dataclass(frozen=True)
class RepeatScores(Tabular):
    """Several runs of one system.

    `all_runs` and `any_run` count, for each rate, the units that were a hit every time, or at
    least once.
    """

    results: list[ScoreResult]
    mean: Metrics
    median: Metrics
    all_runs: dict[str, int]
    any_run: dict[str, int]
    _outcomes: Outcomes = field(repr=False)
    #: Why its answers earned less than they might, where the task can tell.
    explanation: list[str] = field(default_factory=list)

    @property
    def interval(self) -> dict[str, list[float]]:
        """The 95% bounds of the mean PR-AUC, Brier score and calibration error."""
        return intervals([result._forecasts for result in self.results])

    def _records(self) -> list[dict[str, Any]]:
        columns = ("mean", "median", "all_runs", "any_run")
        return [
            {"metric": name, **{column: getattr(self, column).get(name) for column in columns}}
            for name in self.mean
        ]
