"""What the embedded slices promise."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import replace
from string import ascii_lowercase

import pytest
from made import ROOT, twins

from sota_bench.core.units import is_pair, scored_rows
from sota_bench.corpus.building import build_slice
from sota_bench.corpus.cases import read_cases
from sota_bench.corpus.shortcuts import shortcut_picks
from sota_bench.corpus.verification import verify
from sota_bench.formats import read_slice
from sota_bench.grading import units_of
from sota_bench.slices.validation import problems_in
from sota_bench.targets import blind

SLICES = {name: scored_rows(read_slice(name)) for name in ("authz_v1", "decode_v1")}
ROWS = SLICES["authz_v1"]
PAIRS = list(filter(is_pair, units_of(ROWS)))


@pytest.mark.parametrize("name", SLICES)
@pytest.mark.slow
def test_every_label_and_vector_is_proven(name):
    found = verify(name)
    assert (found.failed, found.proven) == ({}, len(SLICES[name]))


@pytest.mark.parametrize("name", SLICES)
def test_the_slice_is_valid_and_matches_its_apps(name):
    assert problems_in(read_slice(name)) == []
    assert build_slice(name, ROOT) == []


@pytest.mark.parametrize("name", SLICES)
def test_no_shortcut_beats_or_trails_chance(name):
    found = shortcut_picks(SLICES[name])
    assert len(found) == 5
    assert [picks for picks in found if picks["p_value"] < 0.05] == []


def test_the_audit_catches_a_tell():
    tells = {"vuln": "", "secure": "require_role(user)"}
    names = {f"p{n}": letter * 3 for n, letter in enumerate(ascii_lowercase)}
    rows = [
        replace(row, source={"a.py": f"{names[row.pair_id]}()\n{tells[row.ground_truth]}"})
        for row in twins(24, groups=6)
    ]
    *found, remembering = shortcut_picks(rows)
    assert [picks["share"] for picks in found] == [0, 0, 1, 1]
    assert remembering["tied"] == 0 and 0.3 < remembering["pair_correct"] < 0.7
    assert all(not picks["null_low"] <= picks["share"] <= picks["null_high"] for picks in found)


def test_many_pairs_are_sampled_alike_in_any_order(monkeypatch):
    monkeypatch.setattr("sota_bench.corpus.shortcuts._MOST_PAIRS", 20)
    rows = [
        replace(row, source={"a.py": "x" * (n * n % 7) + row.pair_id})
        for n, row in enumerate(twins(50, groups=1))
    ]
    found = shortcut_picks(rows)
    assert {each["pairs"] for each in found} == {"20, drawn at random from 50"}
    assert shortcut_picks(rows[::-1]) == found and shortcut_picks(rows[:40])[0]["pairs"] == "20"


def test_sizes_splits_and_bands():
    assert len(PAIRS) >= 96
    assert len(ROWS) - 2 * len(PAIRS) >= 40
    assert Counter({row.group: row.split for row in ROWS}.values()) == {"dev": 4, "test": 8}
    assert len({flawed.expected_cvss_band for flawed, _ in PAIRS}) >= 3
    assert sum(map(is_pair, units_of(SLICES["decode_v1"]))) >= 12


def test_each_of_twelve_families_is_in_three_apps():
    apps = defaultdict(set)
    for flawed, _ in PAIRS:
        apps[flawed.family].add(flawed.group)
    assert len(apps) >= 12
    assert min(map(len, apps.values())) >= 3


def test_most_flaws_lie_beyond_the_handler_and_behind_a_check():
    elsewhere = sum(a.source[a.file] == b.source[b.file] for a, b in PAIRS)
    apps = (ROOT / "datasets" / "apps" / name for name in {row.repo for row in ROWS})
    broken = sum(pair.check == "broken" for app in apps for pair in read_cases(app).pair)
    assert elsewhere >= len(PAIRS) / 2
    assert broken >= len(PAIRS) / 3


def test_the_rest_route_cannot_reveal_a_quarter_of_the_flaws():
    lines = (ROOT / "datasets" / "evidence" / "authz_v1.jsonl").read_text().splitlines()
    attempts = {proof["finding_id"]: proof["attempts"] for proof in map(json.loads, lines)}

    def rest_is_blind(row):
        outsiders = [each for each in attempts[row.finding_id] if not each["entitled"]]
        by_rest = [
            each["read"] or each["changed"] for each in outsiders if each["channel"] == "rest"
        ]
        return not by_rest or any(by_rest)

    assert sum(rest_is_blind(flawed) for flawed, _ in PAIRS) >= len(PAIRS) / 4


@pytest.mark.parametrize("name", SLICES)
def test_targets_state_the_rules_and_tell_no_label(name):
    tells = re.compile(r"vuln|insecure|unsafe|unchecked|bypass|exploit|\bCWE|TODO|FIXME", re.I)
    for target in blind(SLICES[name]).values():
        assert re.search("entitled|Rules", target.input["files"]["README.md"])
        assert not tells.search(json.dumps(target.input))
    for row in SLICES[name]:
        assert all((row.cwe, row.owasp_labels, row.fp_killer, row.family, row.evidence_date))
        assert not tells.search(row.finding_id + row.variant)
