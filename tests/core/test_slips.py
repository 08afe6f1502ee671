import warnings

import pandas as pd
import pytest
from made import twins

import sota_bench as sb
from sota_bench.formats import read_slice
from sota_bench.formats.slices import check_grouping
from sota_bench.slices.halves import half_of
from sota_bench.storage.registry import EMBEDDED, registered_slices


def table():
    """Six apps of four pairs."""
    lines = [
        {"id": f"{label}{n}", "label": label, "pair": f"p{n}", "group": f"app-{n // 4}"}
        for n in range(24)
        for label in ("vuln", "secure")
    ]
    return pd.DataFrame(lines)


def cell(column, value, at=slice(0, 1)):
    def changed(frame):
        frame.loc[at, column] = value
        return frame

    return changed


def merged(column):
    return lambda frame: frame.assign(**{column: frame[column].mask(frame[column].duplicated())})


SLIPS = {
    "`group` is blank on 42 rows, such as 'secure0', as merged cells": merged("group"),
    "no other row has the `pair_id` of 24 rows": merged("pair"),
    "no other row has the `pair_id` of 2 rows": cell("pair", "P0", 0),
    "'App 0' and 'app-0' count as two groups": cell("group", "App 0"),
    "the twin is in another group for 1 row": cell("group", "app-3", 0),
    "the twin has the same label for 1 row": cell("label", "vuln"),
    "a flaw but no `pair_id` on 1 row": cell("pair", None),
    "'n/a' under `group` is read as a name": cell("group", "n/a"),
    "rows that share `app` have no `group`": lambda t: t.rename(columns={"group": "app"}),
    "rows that share `repo` have no `group`": lambda t: t.rename(columns={"group": "repo"}),
    "rows that share `twin_id` have no `pair_id`": lambda t: t.rename(columns={"pair": "twin_id"}),
}


@pytest.mark.parametrize(("message", "slip"), SLIPS.items(), ids=range(len(SLIPS)))
def test_a_slip_that_changes_groups_or_twins_is_named(message, slip, tmp_path):
    slip(table()).to_csv(file := tmp_path / "labels.csv", index=False)
    with pytest.warns(UserWarning, match=message):
        sb.load_slice(file)


def test_a_clean_table_and_our_own_slices_have_none():
    with warnings.catch_warnings(action="error"):
        assert check_grouping(sb.load_slice(table())) == []
        for name in registered_slices(EMBEDDED):
            read = read_slice if name == "vul4py_v1" else sb.load_slice  # it opens once prepared
            assert check_grouping(read(name)) == []


def test_the_halves_keep_twins_apart_and_tell_no_label():
    rows = twins(400)
    ids = {row.finding_id: f"t{n}" for n, row in enumerate(rows)}
    first, second = (half_of(rows, ids, half) for half in (1, 2))
    assert first | second == set(ids.values()) and not first & second
    assert all((ids[f"v{n}"] in first) != (ids[f"s{n}"] in first) for n in range(400))
    assert 160 < sum(ids[f"v{n}"] in first for n in range(400)) < 240


def test_a_target_that_several_pairs_share_is_apart_from_all_its_twins():
    rows = twins(20)
    ids = {row.finding_id: "tree" if row.ground_truth == "vuln" else row.finding_id for row in rows}
    assert {"tree"} in (half_of(rows, ids, 1), half_of(rows, ids, 2))
