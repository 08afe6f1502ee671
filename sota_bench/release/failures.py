"""The failures of a release's systems on the rows that count."""

from sota_bench.release.results import Release, SliceResult
from sota_bench.runs.unanswered import Failures, failure_sentences, leading_sentences


def failures_on(result: SliceResult) -> dict[str, Failures]:
    """By system, over all its runs."""
    causes = {name: each.scores.answers["failure_cause"] for name, each in result.systems.items()}
    return {name: Failures.of(len(each), each.dropna()) for name, each in causes.items()}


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
