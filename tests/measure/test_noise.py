"""Precision from a reviewed sample of the unmatched findings."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from sota_bench.measure import noise


def pool_of(**runs):
    """By system, the places that it names, or a list of those for each run."""
    lines = [
        {"system": system, "repeat": repeat, "place": place if place is None else f"p{place}"}
        for system, own in runs.items()
        for repeat, places in enumerate(own if isinstance(own, tuple) else [own], 1)
        for place in places
    ]
    return pd.DataFrame(lines).assign(reviewed=False, real=np.nan, in_key=False)


def answers_of(pool, known=2):
    counts = pool.groupby(["system", "repeat"], sort=False).size().reset_index(name="n_unmatched")
    return counts.assign(n_tp=known, n_stray=0)


def labelled(pool, places, real=()):
    is_new = pool["place"].isin(places)
    truth = pool["place"].isin([f"p{each}" for each in real]) * 1.0
    return pool.assign(reviewed=pool["reviewed"] | is_new, real=pool["real"].mask(is_new, truth))


def estimate(pool, system="a", answers=None):
    found = noise.precision(answers_of(pool) if answers is None else answers, pool).loc[system]
    return found["precision"], found["low"], found["high"]


def test_before_any_review_only_the_known_flaws_bound_it():
    assert estimate(pool_of(a=range(8))) == pytest.approx((np.nan, 0.2, 1), nan_ok=True)


def test_a_system_with_few_findings_has_them_all_reviewed_beside_a_noisy_one():
    pool = pool_of(a=range(3), b=range(100, 400))
    queue = noise.sample(pool)
    assert len(queue) == 3 + noise.ROUND and {"p0", "p1", "p2"} < set(queue[:6])
    found = noise.precision(answers_of(pool), labelled(pool, queue, real=[0]))
    assert list(found.loc["a", ["precision", "low", "high"]]) == [0.6] * 3
    assert found.loc["a", "findings_per_flaw"] == pytest.approx(5 / 3)
    assert found.loc["b", "low"] == found.loc["b", "precision"] < found.loc["b", "high"] < 0.2


def test_a_shared_place_is_reviewed_once_and_the_next_round_follows_a_finished_one():
    pool = pool_of(a=range(50), b=range(50))
    first = noise.sample(pool)
    assert len(first) == noise.ROUND
    assert noise.sample(labelled(pool, first[:-1])) == first
    second = noise.sample(labelled(pool, first))
    assert second[: noise.ROUND] == first and len(second) == 2 * noise.ROUND


def test_naming_one_flaw_many_times_or_naming_no_line_earns_nothing():
    pool = labelled(pool_of(a=[1] * 6 + [None] * 2), ["p1"], real=[1])
    assert estimate(pool) == (0.3, 0.3, 0.3)


def test_a_place_weighs_by_the_runs_that_name_it():
    pool = pool_of(a=([1, 2], [1, 3], [1, 4]))
    assert estimate(labelled(pool, noise.sample(pool), real=[1])) == (0.75, 0.75, 0.75)


@pytest.mark.parametrize("real", range(13))
def test_the_bounds_cover_every_count_in_all_possible_samples(real):
    seen = np.array([sum(n < real for n in each) for each in combinations(range(12), 6)])
    low = np.array([noise._fewest(12, 6, each) for each in seen])
    high = 12 - np.array([noise._fewest(12, 6, 6 - each) for each in seen])
    assert (low > real).mean() <= 0.025 >= (high < real).mean()


def test_a_skipped_row_counts_both_ways_and_does_not_end_the_sample():
    pool = pool_of(a=range(100))
    queue = noise.sample(pool)
    _, low, high = estimate(labelled(pool, queue))
    precision, lower, higher = estimate(labelled(pool, queue[1:]))
    assert precision == lower == low and high < higher < 0.3


def test_labels_that_were_picked_give_no_estimate():
    pool = pool_of(a=range(100))
    picked = labelled(pool, [f"p{n}" for n in range(10)], real=range(10))
    assert estimate(picked) == pytest.approx((np.nan, 12 / 102, 1), nan_ok=True)


def test_a_system_added_later_changes_no_estimate_and_gets_its_own_sample():
    early = pool_of(a=range(60))
    done, real = noise.sample(early), range(0, 60, 3)
    both = labelled(pool_of(a=range(60), b=[*real, *range(100, 200)]), done, real)
    assert estimate(both) == estimate(labelled(early, done, real))
    assert np.isnan(estimate(both, "b")[0])
    more = [place for place in noise.sample(both) if place not in done]
    assert 0 < len(more) <= noise.ROUND
    _, low, high = estimate(labelled(both, more, real), "b")
    assert low < 22 / 122 < high < 0.5


def test_adding_a_reviewed_place_to_the_key_leaves_the_estimate_as_it_was():
    pool = pool_of(a=range(100))
    pool = labelled(pool, noise.sample(pool), real=range(30))
    moved = pool.assign(in_key=pool["real"] == 1)
    count = moved["in_key"].sum()
    answers = answers_of(pool, known=2 + count).assign(n_unmatched=100 - count)
    assert count and estimate(moved, answers=answers) == pytest.approx(estimate(pool))


def test_findings_that_cannot_be_reviewed_stay_open_unless_the_key_is_complete():
    pool = labelled(pool_of(a=[1]), ["p1"])
    answers = answers_of(pool).assign(n_unmatched=8)
    assert estimate(pool, answers=answers)[1:] == (0.2, 0.9)
    assert estimate(pool, answers=answers.assign(n_stray=8)) == (0.2, 0.2, 0.2)


def test_the_labels_that_settle_a_comparison():
    pool, real = pool_of(a=range(100), b=range(100, 200)), [*range(0, 100, 2), *range(100, 200, 5)]
    answers = answers_of(pool)
    assert noise.labels_to_settle(answers, pool, "a", "b") is None
    begun = labelled(pool, noise.sample(pool), real)
    assert 0 < noise.labels_to_settle(answers, begun, "a", "b") < 160
    assert noise.labels_to_settle(answers, labelled(pool, pool["place"], real), "a", "b") == 0
    assert noise.labels_to_settle(answers, labelled(pool, noise.sample(pool)), "a", "b") is None
