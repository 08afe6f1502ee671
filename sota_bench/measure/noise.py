"""A system's precision on an audit, from a reviewed sample of its unmatched findings.

The functions take the table of answers, and a pool with a line for each unmatched finding:

- `system` and `repeat`: the run that reported it.
- `place`: names the function or block that it points at. One label serves all findings there.
  A finding with no place is a false alarm.
- `reviewed`: whether somebody has decided the place.
- `real`: 1 for a real flaw and 0 for a false alarm. It is NaN where that is not known.
- `in_key`: a review has since made the place part of a known flaw, so the finding is now matched.
"""

from bisect import bisect_left
from functools import cache
from math import nan

import numpy as np
import pandas as pd

from sota_bench.core.digests import digest
from sota_bench.measure.inference import DEFAULT_ALPHA

POOL_COLUMNS = {
    **{"system": object, "repeat": int, "place": object},
    **{"reviewed": bool, "real": float, "in_key": bool},
}
#: How many of each system's findings one round of review draws.
ROUND = 20
#: In a sample of about 20, a draw with no label widens the interval as much as this many labels
#: narrow it.
_COST_OF_A_GAP = 3


def draws(pool: pd.DataFrame) -> pd.DataFrame:
    """Each system's places in a random order, numbered from 1 in the column `draw`.

    The order is that of a hash of the place, so any first part of it is a simple random sample,
    systems that share a place tend to draw it together, and adding a system changes no other's
    order. A place stands once for each run that named it, which weighs it as the mean run does.
    """
    named = pool.dropna(subset="place").drop_duplicates(["system", "repeat", "place"])
    turns = named.groupby(["system", "place"]).cumcount()
    hashes = [digest(each) for each in zip(named["place"], turns.tolist(), strict=True)]
    ordered = named.iloc[np.argsort(hashes)]
    return ordered.assign(draw=ordered.groupby("system").cumcount() + 1)


def sample(pool: pd.DataFrame) -> list[str]:
    """The places to review: the rounds that are finished, the next one, and any others decided.

    The systems take turns, so a review that stops early has a random sample of each.
    """
    first = draws(pool).query("not in_key").groupby("place").agg({"draw": "min", "reviewed": "any"})
    last = np.ceil(first["draw"][~first["reviewed"]].min() / ROUND) * ROUND
    chosen = first[first["reviewed"] | (first["draw"] <= last)]
    # Within a turn, the order of the draws' own hashes would put the noisiest system first.
    return sorted(chosen.index, key=lambda place: (chosen["draw"][place], digest(place)))


@cache
def _fewest(total: int, drawn: int, seen: int) -> int:
    """The exact lower bound on how many of `total` are of a kind, if `seen` of those drawn are."""
    from scipy.stats import hypergeom  # slow to import, and needed only once there are labels

    def is_plausible(count: int) -> bool:
        return bool(hypergeom.sf(seen - 1, total, count, drawn) > DEFAULT_ALPHA / 2)

    return bisect_left(range(total + 1), True, key=is_plausible)


def _real_among(labels: np.ndarray) -> tuple[float, float, float]:
    """From one system's labels in the order of its draws: the real share, and bounds on the count.

    The sample is the first part of the order, up to where the labels thin out. A gap in it counts
    as false for the lower bound, and as real for the upper one. Later labels may have been picked,
    so they only rule out counts that have become impossible.
    """
    total, worth = len(labels), np.where(np.isnan(labels), -_COST_OF_A_GAP, 1)
    size = int(np.argmax(np.cumsum([0, *worth])))
    possible = np.nansum(labels), total - np.nansum(1 - labels)
    if size == 0:
        return nan, *possible
    real, false = (round(np.nansum(each[:size])) for each in (labels, 1 - labels))
    low, high = np.clip(
        [_fewest(total, size, real), total - _fewest(total, size, false)], *possible
    )
    return float(np.nanmean(labels[:size])), low, high


def _totals(answers: pd.DataFrame) -> pd.DataFrame:
    """Each system's counts, summed over its runs."""
    by_system = answers.groupby("system", sort=False)
    sums = by_system[["n_tp", "n_unmatched", "n_stray"]].sum().round()
    return sums.assign(runs=by_system["repeat"].nunique())


def _estimates(totals: pd.DataFrame, pool: pd.DataFrame, drawn: pd.DataFrame) -> pd.DataFrame:
    lines = {}
    for system, counts in totals.iterrows():
        own = drawn[drawn["system"] == system]
        share, low, high = _real_among(own["real"].to_numpy(float))
        # Such as those of answers that came graded, with no text that could be reviewed.
        pooled = (~pool["in_key"] & (pool["system"] == system)).sum()
        unseen = max(counts["n_unmatched"] - counts["n_stray"] - pooled, 0)
        high += unseen
        real = low if low == high else np.clip(share * (len(own) + unseen), low, high)
        findings, known = counts["n_tp"] + counts["n_unmatched"], counts["n_tp"]
        flaws = np.maximum(np.array([real, low, high]) - own["in_key"].sum(), 0) + known
        places = own[~own["in_key"]].drop_duplicates("place")
        lines[system] = {
            "findings": findings / counts["runs"],
            "known": known / counts["runs"],
            "unmatched_places": len(places),
            "reviewed": places["reviewed"].sum(),
            "confirmed": (places["real"] == 1).sum(),
            **dict(zip(("precision", "low", "high"), flaws / (findings or nan), strict=True)),
        }
    return pd.DataFrame.from_dict(lines, orient="index").rename_axis("system")


def precision(answers: pd.DataFrame, pool: pd.DataFrame) -> pd.DataFrame:
    """Each system's real flaws, known or not, as a share of its findings within the cap.

    Args:
        answers: The lines of one audit in the table of answers.
        pool: The unmatched findings, as this module describes them.

    Returns:
        A line for each system. `findings` and the `known` flaws among them are of the mean run.
        Of its `unmatched_places`, some are `reviewed`, and some of those `confirmed` as flaws.
        `precision` is NaN until there is a sample. `low` and `high` are its 95% interval, which is
        about these findings, and closes once all are reviewed. `findings_per_flaw` is the inverse
        of the precision: how many findings someone reads for each real flaw.
    """
    found = _estimates(_totals(answers), pool, draws(pool))
    return found.assign(findings_per_flaw=1 / found["precision"].replace(0, nan))


def labels_to_settle(
    answers: pd.DataFrame, pool: pd.DataFrame, first: str, second: str
) -> int | None:
    """About how many more labels it takes until two systems' intervals no longer overlap.

    This assumes that the shares of real findings stay as they are, and that the review goes on in
    its order, which has the other systems' findings too. It gives 0 if the intervals are apart
    already, and None if there is no sample yet or no number of labels would separate them.
    """
    totals, drawn = _totals(answers).loc[[first, second]], draws(pool)
    shares = drawn.groupby("system")["real"].agg(lambda own: _real_among(own.to_numpy(float))[0])
    enters = drawn.groupby("place")["draw"].transform("min").where(~drawn["reviewed"])

    def is_settled(last: int) -> bool:
        expected = drawn["real"].mask(enters <= last, drawn["system"].map(shares))
        found = _estimates(totals, pool, drawn.assign(real=expected))
        return bool(found["low"].max() > found["high"].min())

    if is_settled(0):
        return 0
    lasts = range(len(drawn) + 1)
    last = bisect_left(lasts, True, key=is_settled)
    return drawn["place"][enters <= last].nunique() if last in lasts else None
