"""A system's precision on an audit, from a reviewed sample of its unmatched findings.

The functions take the table of answers, and a pool with a line for each unmatched finding:

- `system` and `repeat`: the run that reported it.
- `place`: names the function or block that it points at. One label serves all findings there.
  A finding with no place is a false alarm.
- `reviewed`: whether somebody has decided the place.
- `real`: 1 for a real flaw and 0 for a false alarm. It is NaN where that is not known.
- `in_key`: a review has since made the place part of a known flaw, so the finding is now matched.
- `by_model`: only models have decided the place. The estimate does not use this.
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
    **{"reviewed": bool, "real": float, "in_key": bool, "by_model": bool},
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
    The systems take turns to draw, and `turn` is the first in which any of them drew the place.
    """
    named = pool.dropna(subset="place").drop_duplicates(["system", "repeat", "place"])
    copies = named.groupby(["system", "place"]).cumcount()
    hashes = [digest(each) for each in zip(named["place"], copies.tolist(), strict=True)]
    ordered = named.iloc[np.argsort(hashes)]
    draw = ordered.groupby("system").cumcount() + 1
    return ordered.assign(draw=draw, turn=draw.groupby(ordered["place"]).transform("min"))


def sample(pool: pd.DataFrame) -> list[str]:
    """The places to review: the rounds that are finished, the next one, and any others decided.

    The systems take turns, so a review that stops early has a random sample of each.
    """
    places = draws(pool).query("not in_key").drop_duplicates("place").set_index("place")
    last = np.ceil(places["turn"][~places["reviewed"]].min() / ROUND) * ROUND
    turns = places["turn"][places["reviewed"] | (places["turn"] <= last)]
    # Within a turn, the order of the draws' own hashes would put the noisiest system first.
    return sorted(turns.index, key=lambda place: (turns[place], digest(place)))


@cache
def _fewest(total: int, drawn: int, seen: int) -> int:
    """The exact lower bound on how many of `total` are of a kind, if `seen` of those drawn are."""
    from scipy.stats import hypergeom  # slow to import, and needed only once there are labels

    def is_plausible(count: int) -> bool:
        return bool(hypergeom.sf(seen - 1, total, count, drawn) > DEFAULT_ALPHA / 2)

    return bisect_left(range(total + 1), True, key=is_plausible)


def _real_among(drawn: pd.DataFrame, system: str) -> tuple[float, float, float]:
    """The real share of a system's sample, and bounds on how many of all its draws are real.

    The sample is the first part of its draws, up to where the review got or the labels thin out.
    A gap in it counts as false for the lower bound, and as real for the upper one. Later labels
    are no random choice, so they only rule out counts that have become impossible.
    """
    labels = drawn["real"][drawn["system"] == system].to_numpy(float)
    reached = max(drawn["turn"][drawn["reviewed"] & ~drawn["in_key"]], default=0)
    worth = np.where(np.isnan(labels[:reached]), -_COST_OF_A_GAP, 1)
    total, size = len(labels), int(np.argmax(np.cumsum([0, *worth])))
    possible = np.nansum(labels), total - np.nansum(1 - labels)
    real, false = (round(np.nansum(each[:size])) for each in (labels, 1 - labels))
    # Fewer labels than this may all be of places that other systems drew, which are often real.
    expected = min(total, np.clip(reached, ROUND // 2, ROUND))
    if not size or real + false < expected // 2:
        return nan, *possible
    bounds = _fewest(total, size, real), total - _fewest(total, size, false)
    low, high = np.clip(bounds, *possible)
    return real / (real + false), low, high


def _totals(answers: pd.DataFrame) -> pd.DataFrame:
    """Each system's counts, summed over its runs."""
    # The table has no column for an event that never happened.
    events = answers.reindex(columns=["n_tp", "n_unmatched", "n_stray"], fill_value=0)
    sums = events.groupby(answers["system"], sort=False).sum().round()
    return sums.assign(runs=answers.groupby("system")["repeat"].nunique())


def _estimates(totals: pd.DataFrame, pool: pd.DataFrame, drawn: pd.DataFrame) -> pd.DataFrame:
    lines = {}
    for system, counts in totals.iterrows():
        own = drawn[drawn["system"] == system]
        share, low, high = _real_among(drawn, str(system))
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
    shares = drawn["system"].map({each: _real_among(drawn, each)[0] for each in (first, second)})
    enters = drawn["turn"].where(~drawn["reviewed"])

    def is_settled(last: int) -> bool:
        is_new = enters <= last
        expected = {
            "real": drawn["real"].mask(is_new, shares),
            "reviewed": drawn["reviewed"] | is_new,
        }
        found = _estimates(totals, pool, drawn.assign(**expected))
        return bool(found["low"].max() > found["high"].min())

    if is_settled(0):
        return 0
    lasts = range(len(drawn) + 1)
    last = bisect_left(lasts, True, key=is_settled)
    return drawn["place"][enters <= last].nunique() if last in lasts else None
