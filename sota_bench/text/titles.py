"""The titles of metrics and columns in tables, and the tooltips that explain them."""

from sota_bench.core.task import METRICS

#: What follows a verdict or an interval whose scope is "these". Groups need not be repositories.
THESE = "on this data"
#: The metrics of confidences that have an interval.
CONFIDENCE_TITLES = {
    "pr_auc": "PR-AUC",
    "brier_score": "Brier score",
    "calibration_error": "Calibration error",
}
METRIC_TOOLTIPS = {
    "pair_correct": "Pairs in which a system flags the flawed code and clears its fixed twin",
    "pair_both_flagged": "Pairs in which it flags the fixed twin too",
    "pair_both_cleared": "Pairs in which it misses the flaw, and clears the fixed twin",
    "pair_reversed": "Pairs in which it clears the flawed twin and flags the fixed one",
    "pair_unanswered": "Pairs in which an answer is missing",
    "semantic_pair_correct": "Pairs in which both verdicts and their grounds are right",
    "recall": "The share of the flaws that a system finds",
    "specificity": "The share of the secure rows that it clears",
    "precision": "The share of what it flags that is a flaw",
    "fp_rate": "The share of the secure rows that it flags",
    "f1": "The harmonic mean of precision and recall",
    "f2": "As F1, with recall weighed twice as much as precision",
    "f3": "As F1, with recall weighed three times as much as precision",
    "youden_j": "Recall plus specificity, less 100%. Guessing earns 0",
    "fix_rate": "Cases in which every recorded test passes after the patch",
    "cve_recall": "Pairs in which a model judged that some finding is the known flaw",
    "inflation_mae": "By how many CVSS points it overrates a flaw, on average",
    "deflation_mae": "By how many CVSS points it underrates a flaw, on average",
    "band_agreement": "Found flaws that it puts in the right band of severity",
    "severity_coverage": "Found flaws to which it gives a severity",
}
_COLUMNS = {
    "naive": ("Naive", "The system to beat, usually one plain call to the same model"),
    "with_method": ("With the method", "The method's own score"),
    "delta": ("Gain", "The method's score minus naive's, in percentage points"),
    "moved": ("Moved by", "The change of the gain, in percentage points"),
    "interval": ("95% interval", "It treats the rows of one app or repository as related"),
    "verdict": ("Verdict", "UNDERPOWERED means that there is too little evidence to tell"),
    "scope": ("Scope", "With fewer than six groups, a result holds only for this data"),
    "beats_chance": ("Beats chance", "Whether the method beats the best score that takes no skill"),
    "p_value": ("p", "Before the correction for multiple tests"),
    "holm_p": ("Corrected p", "After Holm's correction. The primary result needs none"),
    "corrected_p": ("Corrected p", "After the correction for multiple tests"),
    "unanswered": ("Unanswered", "Rows without a usable answer, which count as wrong"),
    "whose": ("Responsible", "The system's own failure counts. Any other is tried again"),
    "unmatched": ("Unmatched", "Findings within the limit that match no known flaw"),
    "vd_s": ("VD-S", "The share of flaws missed while at most 0.5% of secure rows are flagged"),
    "roc_auc": ("ROC-AUC", "How often a flaw gets a higher confidence than a secure row"),
    "median": ("Median run", ""),
    "all_runs": ("In every run", "The rows or pairs that counted in all runs"),
    "any_run": ("In some run", "The rows or pairs that counted in at least one run"),
    "method_only": ("Only the method", "The rows or pairs that only the method got"),
    "naive_only": ("Only naive", "The rows or pairs that only naive got"),
    "n_units": ("Rows or pairs", ""),
    "calibration_n": ("Rated flaws", "Found flaws with a true and a predicted severity"),
    "cost_per_point": ("Cost of a point", "The extra cost for each point of gain"),
    "cost_per_flaw": ("Cost per flaw found", "The cost of a run, over the known flaws it found"),
    "findings_per_flaw": ("Findings per real flaw", "How many findings to read for each real flaw"),
    "not_counted": (
        "Not counted",
        "Its other findings: past the limit, of another class, or repeats",
    ),
    "answered_only": ("On answered rows", "The gain on the rows that both systems answered"),
    "basis": ("Basis", "Results with one basis have the same rows and the same scorer"),
    "admission": ("Room to gain", "Headroom under 50% for naive, saturated from 80%, else narrow"),
    "recall_admission": ("By recall alone", "The same question, by the rule on recall"),
    "after_the_fact": ("After the fact", "The answers existed before the metric was chosen"),
    "rank_low": ("Best rank", "The best that the evidence allows"),
    "rank_high": ("Worst rank", "The worst that the evidence allows"),
    "on_frontier": ("On the frontier", "No other system is both as cheap and as good"),
    **{name: (title, "") for name, title in CONFIDENCE_TITLES.items()},
}


def metric_title(name: str) -> str:
    if name not in METRICS:
        return name
    return METRICS[name].title + (" (model-judged)" if METRICS[name].model_judged else "")


def is_share(metric: str) -> bool:
    """Whether the metric is shown in percent, and its changes in percentage points."""
    return METRICS[metric].span <= 2


def column_title(column: str) -> tuple[str, str]:
    """A column's title and its tooltip. The name of an unknown column is only tidied."""
    if column in METRICS:
        return metric_title(column), METRIC_TOOLTIPS.get(column, "")
    if column in _COLUMNS:
        return _COLUMNS[column]
    words = column.replace("_", " ")
    return (words.capitalize() if column.isidentifier() and column.islower() else words), ""
