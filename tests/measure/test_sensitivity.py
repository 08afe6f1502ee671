from dataclasses import replace
from itertools import combinations

import pytest
from made import always, noisy, right_on, singles, twins

from sota_bench.comparison import compare
from sota_bench.grading import Grader, units_of
from sota_bench.measure.sensitivity import Relabelling


def fragility(rows, *systems):
    return Relabelling(compare(rows, *systems), Grader(rows).count_events).fewest_to_overturn()


def flipped(rows, names):
    other = {"vuln": "secure", "secure": "vuln"}
    return [
        replace(r, ground_truth=other[r.ground_truth]) if r.finding_id in names else r for r in rows
    ]


SOME_TWINS_ALIKE = flipped(twins(24), [f"s{n}" for n in range(16)])


@pytest.mark.parametrize("rows", [twins(12, groups=4), singles(7, 9), SOME_TWINS_ALIKE])
def test_each_shift_is_what_relabelling_would_do(rows):
    runs = [[noisy(rows, skill, seed) for seed in (1, 2)] for skill in (0, 0.2)]
    before = compare(rows, *runs)
    changes, units = Relabelling(before, Grader(rows).count_events).changes(), units_of(rows)
    assert len(changes) == sum(2 * len(unit) - 1 for unit in units)
    for change in changes.itertuples():
        ids = [row.finding_id for row in units[change.unit]]
        options = (flipped(rows, names) for names in combinations(ids, change.labels))
        shifts = [compare(each, *runs).primary.delta - before.primary.delta for each in options]
        assert any(shift == pytest.approx(change.shift) for shift in shifts)


def test_a_narrow_verdict_falls_to_one_label_and_a_wide_one_needs_many():
    rows = twins(200, groups=20)
    naive = always(rows, "vuln")
    narrow, wide = right_on(rows, range(10)), right_on(rows, range(120))
    assert compare(rows, naive, narrow).verdict == "better"
    assert fragility(rows, naive, narrow) == 1
    assert compare(flipped(rows, ["s0"]), naive, narrow).verdict != "better"
    assert 30 < fragility(rows, naive, wide) <= 111


def test_no_label_can_part_two_systems_that_answer_alike():
    rows = twins(30, groups=10)
    same = noisy(rows, 0.1, 0)
    assert fragility(rows, same, same) is None
