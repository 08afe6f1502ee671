"""What may have cost a scanner or an agent its score, as counts and in sentences.

The counts travel in each prediction's `remarks`. They name no file, line or rule, since a finding
outside the known flaws may be a flaw that nobody has disclosed.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from sota_bench.core.rows import BenchEntry, Prediction
from sota_bench.core.units import Runs, is_pair, scored_rows
from sota_bench.findings import Finding
from sota_bench.grading import units_of
from sota_bench.source.paths import PathIndex

_MAP = "map its rules to CWEs with --cwe-map, or `cwe_map` in a release file"
_FROM_ROOT = "They match nothing. Have paths given from the root of the tree"
#: By kind: what was counted, and what follows from it.
_REMARKS = {
    "no_place": (
        "Findings in which no location can be read",
        "They take a rank and match nothing. Give each a `path` and a `line`, or a `location` "
        "such as app.py:5",
    ),
    "failed": (
        "Scans that report a failure",
        "Their findings count, but some may be missing. Fix the errors that the scanner reports",
    ),
    "notified": (
        "Errors and warnings of the scanner, such as a file that it could not parse",
        "Findings may be missing there",
    ),
    "other_commit": (
        "Files of findings that seem to be of another commit",
        "Lines move between commits, so a right finding may miss. Scan the commit of the rows",
    ),
    "no_files": ("Scans that read no file", "Check the scanner's languages and what it ignores"),
    "suppressed": (
        "Suppressed results",
        "They are left out. To count them, have the scanner ignore suppressions",
    ),
    "inactive": (
        "Results marked as passed, informational, not applicable or absent",
        "They are left out",
    ),
    "disputed": (
        "Results whose rule id and rule index disagree",
        "The id is used, so check their CWEs",
    ),
    "submodules": (
        "Submodules",
        "They are empty folders here, so no flaw in one can be found. Give such a flaw a row "
        "in the submodule's own repository",
    ),
    "lfs": (
        "Git LFS pointers",
        "The files themselves are missing, so no flaw in them can be found. Give such a row "
        "its `source`",
    ),
    "not_in_tree": (
        "Findings whose paths are not in the tree",
        _FROM_ROOT,
    ),
    "ambiguous": (
        "Findings whose paths are not in the tree as written, and fit several files",
        _FROM_ROOT,
    ),
    "no_such_file": (
        "Flaws whose own files are not in the tree",
        "Nothing can match them. Correct their rows, which `sota-bench validate` checks",
    ),
    "unchecked": (
        "Findings whose paths could not be checked, because the source is not available",
        "They count only if given from the root. Name a clone with --repo, or `repos` in a release",
    ),
    "own_lines": (
        "Pairs whose fix is not known, because its source is not available or has other changes",
        "Only their own lines count. List a flaw's `places` in its rows",
    ),
}
#: Why a flaw was missed, the nearest miss first: what it has, and the remedy.
_MISSES = {
    "cap": (
        "a finding that ranks beyond the limit on findings",
        "Report fewer findings, the surest first",
    ),
    "no_cwe": ("a finding in the right location that names no CWE", f"To count it, {_MAP}"),
    "other_cwe": (
        "a finding in the right location whose CWE is of another class",
        f"If it means that flaw, have it name a related CWE, or {_MAP}",
    ),
    "wide_range": (
        "a finding whose range of lines lies mostly outside the flaw",
        "Have each finding name one line, or the lines of one function",
    ),
    "no_line": (
        "a finding in the right file that names no line",
        "Have each finding name its line",
    ),
    "other_line": (
        "a finding of the right class and file, on another line",
        "Check that its lines are those of this version of the file, or add to the row's `places`",
    ),
}


class Reported(list[Finding]):
    """A scanner's findings on one tree.

    `remarks` count by kind what else was seen. The `unranked` findings earn and cost nothing.
    """

    def __init__(
        self,
        findings: Iterable[Finding],
        remarks: Mapping[str, int],
        unranked: Sequence[Finding] = (),
    ) -> None:
        super().__init__(findings)
        self.remarks, self.unranked = remarks, unranked


def path_remark(finding: Finding, index: PathIndex) -> str | None:
    """What is wrong with the finding's path, if it has one."""
    fitting = len(index.fitting(finding.path)) if finding.path else 1
    return None if fitting == 1 else "ambiguous" if fitting else "not_in_tree"


def nearest_miss(causes: Iterable[str | None]) -> dict[str, int]:
    """The remark on a missed flaw, given the reason why each finding did not match it."""
    found = set(causes)
    return next(({f"missed_{cause}": 1} for cause in _MISSES if cause in found), {})


def miss_reasons(predictions: Iterable[Prediction]) -> dict[str, str]:
    """By row, why a flaw was narrowly missed."""
    return {
        each.finding_id: f"missed by {what}"
        for each in predictions
        for cause, (what, _) in _MISSES.items()
        if f"missed_{cause}" in (each.remarks or ())
    }


def remark_sentences(
    counts: Mapping[str, int], examples: Mapping[str, str] | None = None
) -> Iterator[str]:
    """A sentence for each kind that was counted. Give `examples` only for a terminal."""
    for kind, (what, advice) in _REMARKS.items():
        if counts.get(kind):
            example = f", such as {examples[kind]!r:.200}" if examples and kind in examples else ""
            yield f"{what}: {counts[kind]}{example}. {advice}."


def _zero_sentence(counts: Mapping[str, int]) -> str:
    if not (findings := counts["findings"]):
        return "It reported no finding at all. A scanner needs rules for this language."
    lacking = [
        f" Of those, {counts[kind]} name no {what}: {remedy}."
        for kind, what, remedy in (
            ("no_path", "file", "give each a `path`"),
            ("no_line", "line", "give each a `line`"),
            ("no_cwe", "CWE", _MAP),
        )
        if counts[kind]
    ]
    if not any(lacking or (kind.startswith("missed_") for kind in counts)):
        lacking = [" None comes near one: check that it reads their files and knows their class."]
    return f"None of its findings ({findings}) matches a known flaw.{''.join(lacking)}"


def _sentences(rows: Sequence[BenchEntry], runs: Runs) -> Iterator[str]:
    counts = Counter[str]()
    flaws = found = pairs = cleared = 0
    for run in runs:
        answers = {each.finding_id: each for each in run}
        for unit in units_of([row for row in rows if row.finding_id in answers]):
            said = [answers[row.finding_id] for row in unit]
            for row, answer in zip(unit, said, strict=True):
                counts.update({k: n for k, n in (answer.remarks or {}).items() if type(n) is int})
                flaws += row.ground_truth == "vuln"
                found += row.ground_truth == answer.predicted_label == "vuln"
            if is_pair(unit) and said[0].predicted_label == "vuln":
                pairs, cleared = pairs + 1, cleared + (said[1].predicted_label == "secure")
    if flaws and not found and "findings" in counts:
        yield _zero_sentence(counts)
    elif pairs and not cleared:
        yield f"No pair is right: it flags the fixed twin of each flaw that it finds ({pairs})."
    for cause, (what, remedy) in _MISSES.items():
        if (missed := counts[f"missed_{cause}"]) and (not found or missed >= flaws / 10):
            yield f"Flaws that are missed by {what}: {missed} of {flaws}. {remedy}."
    yield from remark_sentences(counts)


def explanation(rows: Sequence[BenchEntry], runs: Runs) -> list[str]:
    """Why one system's findings earned nothing or less than they might, with counts and remedies.

    A cause of misses is reported if no flaw was found, or if it cost a tenth of the flaws.

    Args:
        rows: The rows that were scored.
        runs: The system's predictions in each repeat. Their counts are added.

    Returns:
        Sentences that are fit for a report. There are none for answers that are plain labels.
    """
    if not any(each.remarks for run in runs for each in run):
        return []
    together = f" ({len(runs)} runs together)" * (len(runs) > 1)
    return [each + together for each in _sentences(scored_rows(rows), runs)]
