"""A release's leaderboard on one slice, as DataFrames."""

import pandas as pd

from sota_bench.measure.ranking import Leaderboard, Pair
from sota_bench.release import Release
from sota_bench.release.results import SliceResult
from sota_bench.workbench.frames import primary_slice


def _board(result: SliceResult, metric: str | None) -> Leaderboard:
    if metric is None or metric == result.primary_metric:
        return result.leaderboard
    return result.ranked_by(metric)


def standings(
    release: Release, slice_name: str | None = None, metric: str | None = None
) -> pd.DataFrame:
    """Each system's score, its rank and its cost, best first.

    Args:
        release: A measured release.
        slice_name: By default the primary slice.
        metric: By default the slice's primary one.

    Returns:
        `system`, `model`, `value`, `low`, `high`, `rank`, `rank_low`, `rank_high`, `cost`,
        `on_frontier`, `unanswered` and `scope`. The ranks' intervals hold for all systems at once.

    Example:
        >>> from sota_bench import open_release
        >>> sorted(standings(open_release(), "authz_v1")["system"])
        ['handler-patterns', 'sibling-guard']
    """
    result = primary_slice(release.only(slice_name))
    frame = _board(result, metric).to_frame()
    frame.insert(1, "model", list(map(result.models.get, frame["system"])))
    return frame.astype(dict.fromkeys(("value", "low", "high", "cost"), float))


def pairs(
    release: Release, slice_name: str | None = None, metric: str | None = None
) -> pd.DataFrame:
    """Each two systems once, the higher ranked first, and whether they really differ.

    Args:
        release: A measured release.
        slice_name: By default the primary slice.
        metric: By default the slice's primary one.

    Returns:
        `system`, `other`, `delta`, `low`, `high`, `p_value`, `corrected_p`, `differs`, `verdict`
        and `scope`. Holm's correction is over these pairs, and leaves the intervals as they are.

    Example:
        >>> from sota_bench import open_release
        >>> len(pairs(open_release(), "authz_v1"))
        1
    """
    board = _board(primary_slice(release.only(slice_name)), metric)
    return pd.DataFrame(board.pairs, columns=list(Pair._fields))


def gains(release: Release, slice_name: str | None = None) -> pd.DataFrame:
    """Each method minus its own model's plain call, on the primary metric.

    Args:
        release: A measured release.
        slice_name: By default the primary slice.

    Returns:
        `model`, `method`, `delta`, `low`, `high`, the release's `verdict` and `scope`, and
        `system`, which is the method's name in other tables.

    Example:
        >>> from sota_bench import open_release
        >>> list(gains(open_release(), "authz_v1")["method"])
        ['sibling-guard']
    """
    result = primary_slice(release.only(slice_name))
    keys = ["delta", "low", "high", "verdict", "scope"]
    lines = [
        (result.models[name], result.own_name(name), *(getattr(e, key) for key in keys), name)
        for name, comparison in result.comparisons.items()
        if (e := comparison.primary)
    ]
    return pd.DataFrame(lines, columns=["model", "method", *keys, "system"])
