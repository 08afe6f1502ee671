"""The failures of a release's systems on its headline rows."""

from sota_bench.release.results import Release, SliceResult
from sota_bench.runs.unanswered import Failures, failure_sentences, leading_sentences


def failures_on(result: SliceResult) -> dict[str, Failures]:
    """By system, over all its runs."""
    rows, found = [row.finding_id for row in result.selection.rows], {}
    for system, answered in result.systems.items():
        runs = list(map(answered.causes, range(len(answered.runs))))
        causes = (run.get(name) for run in runs if run for name in rows)
        found[system] = Failures.of(len(rows) * len(runs), causes)
    return found


def _by_title(release: Release) -> dict[str, Failures]:
    return {
        f"{system} on {name}": failures
        for name, result in release.slices.items()
        for system, failures in failures_on(result).items()
    }


def leading_failures(release: Release) -> list[str]:
    """What comes before any verdict: each cause of which many rows failed, and its remedy."""
    return list(leading_sentences(_by_title(release)).values())


def failure_notes(release: Release) -> list[str]:
    """Each failing system's refusal rate, and the commonest cause of each side."""
    return failure_sentences(_by_title(release))
