"""authz_audit_v1, and how a slice like it is built and proven."""

import json
import re
import shutil
from collections import Counter
from dataclasses import replace

import pytest
from made import ROOT, card_of, write_jsonl

from sota_bench.core.units import is_pair, scored_rows
from sota_bench.corpus.building import build_slice
from sota_bench.corpus.cases import audit_rows
from sota_bench.corpus.shortcuts import shortcut_picks
from sota_bench.corpus.verification import verify_rows
from sota_bench.formats import read_slice
from sota_bench.grading import units_of
from sota_bench.slices.validation import problems_in
from sota_bench.source.places import places_of
from sota_bench.targets import blind
from sota_bench.tasks.audit.guesses import FLOORS
from sota_bench.tasks.audit.task import trees_of

NAME, DATASETS = "authz_audit_v1", ROOT / "datasets"
ROWS = scored_rows(read_slice(NAME))


@pytest.fixture
def app(tmp_path):
    """A copy of helpdesk, whose tree is given by `audit`, with probes for only three handlers."""
    folder = shutil.copytree(DATASETS / "apps/helpdesk", tmp_path / "datasets/apps/helpdesk")
    with (folder / "probes.py").open("a") as file:
        file.write(
            "\nkept = ('get_ticket', 'close_tickets', 'purge_ticket')\n"
            "for name, each in list(globals().items()):\n"
            "    if getattr(each, 'handler', kept[0]) not in kept:\n"
            "        del globals()[name]\n"
            "del each\n"
        )
    return folder


def audit(app, flaws, secure=(), name="mine"):
    table = f'[audit]\nslice = "{name}"\nflaws = {list(flaws)}\nsecure = {list(secure)}\n\n'
    file = app / "cases.toml"
    file.write_text(re.sub(r"(?s)\[audit\].*?\n\n", table, file.read_text(), count=1))
    return list(audit_rows(app))


def test_the_slice_is_valid_and_matches_its_apps():
    assert problems_in(read_slice(NAME)) == []
    assert build_slice(NAME, ROOT) == []


def test_each_app_has_two_trees_with_five_flaws_of_authz_v1():
    single = {(r.pair_id, r.ground_truth): r for r in scored_rows(read_slice("authz_v1"))}
    assert len({target.target_id for target in blind(ROWS).values()}) == 24
    assert all(map(is_pair, units_of(ROWS)))
    assert len({row.family for row in ROWS}) == 12
    for tree in trees_of(ROWS):
        assert len({(row.file, row.line) for row in tree}) == len(tree) == 5
        places = [place for row in tree for place in places_of(row)]
        lines = Counter((p.path, n) for p in places for n in range(p.first, p.last + 1))
        assert set(lines.values()) == {1}
        assert max(each.last - each.first for each in places) < 25
    for row in ROWS:
        parent = single[row.pair_id, row.ground_truth]
        assert (row.split, row.evidence_date) == (parent.split, parent.evidence_date)


def test_the_stored_evidence_shows_each_key_complete_and_each_flaw_its_own():
    lines = (DATASETS / "evidence" / f"{NAME}.jsonl").read_text().splitlines()
    proofs = {proof["finding_id"]: proof for proof in map(json.loads, lines)}
    for tree in trees_of(ROWS):
        flawed, closed = tree[0].ground_truth == "vuln", set()
        for row in tree:
            proof = proofs[row.finding_id]
            assert (proof["label"], proof["vector"]) == (row.ground_truth, row.expected_cvss_vector)
            labels = Counter(proof["handlers"].values())
            assert labels["vuln"] == labels.total() - labels["secure"] == 5 * flawed
            if flawed:
                [change] = proof["fixed_alone"].items() - proof["handlers"].items()
                closed.add(change)
        assert [label for _, label in closed] == ["secure"] * 5 * flawed


@pytest.mark.slow
def test_a_quarter_of_the_apps_are_proven_again():
    """All twelve take a minute of one core: `sota-bench verify authz_audit_v1`."""
    rows = [row for row in ROWS if row.repo in ("concierge", "gradebook", "mailroom")]
    found = verify_rows(rows, DATASETS)
    assert (found.failed, found.proven) == ({}, 30)


def test_the_floors_are_as_published(tmp_path):
    targets = {target.target_id for target in blind(ROWS).values()}
    empty = write_jsonl(tmp_path / "a.jsonl", [{"target_id": t, "findings": []} for t in targets])
    card, page = (
        card_of(NAME, empty, split="test"),
        (ROOT / "docs" / "audit.md").read_text(),
    )
    for name in FLOORS:
        assert re.search(rf"\| `{name}` \|[^|]+\| {card[f'floor.{name}']:.1%} \|", page)


def test_a_shortcut_picks_once_for_each_app_and_no_better_than_chance():
    found = shortcut_picks(ROWS)
    assert [picks["pairs"] for picks in found] == ["12"] * 5
    assert min(picks["p_value"] for picks in found) > 0.05


@pytest.mark.parametrize("command", [("mint", NAME, "--seed", 1), ("emit", f"{NAME}:repair")])
def test_minting_and_repair_refuse_an_audit(cli, command, tmp_path):
    found = cli(*command)
    assert found.status == 1
    assert re.search("an audit.*try authz_v1", found.err)
    assert not (tmp_path / "datasets").exists()


@pytest.mark.parametrize(
    ("flaws", "secure", "message"),
    [
        (["no-such"], [], "no-such must be the name of a case"),
        (["ticket-view"], ["ticket-view"], "be listed only once"),
        (["search-rows"], [], "must be a pair"),
        (["purge-role"], ["purge-below"], "purge-below conflicts with"),
        ([], [], "flaws"),
    ],
)
def test_a_wrong_audit_table_says_what_and_where(app, flaws, secure, message):
    with pytest.raises(ValueError, match=rf"{message}.*cases\.toml"):
        audit(app, flaws, secure)


def test_one_slice_cannot_hold_both_verdicts_and_an_audit(app):
    audit(app, ["ticket-view"], name="authz_v1")
    with pytest.raises(ValueError, match="a slice has one task"):
        build_slice("authz_v1")


@pytest.mark.slow
def test_a_key_that_is_incomplete_or_misplaced_is_not_proven(app):
    view, view_twin, close, close_twin = audit(app, ["ticket-view", "bulk-close"])

    def failures(*rows):
        return verify_rows(rows, app.parents[1]).failed

    [why] = failures(view, view_twin).values()
    assert "in its tree, close_tickets should be secure, but is vuln" in why
    wide = replace(view, places=view.places + close.places)
    narrow = (replace(row, places=row.places[:1]) for row in (close, close_twin))
    found = failures(wide, view_twin, *narrow)
    assert found.keys() == {view.finding_id, close.finding_id}
    assert "locations fixed, close_tickets should be vuln, but is secure" in found[view.finding_id]
    assert "locations fixed, close_tickets should be secure, but is vuln" in found[close.finding_id]
    found = failures(view, close, replace(close_twin, source=close.source | {"README.md": ""}))
    assert "no secure twin" in found[view.finding_id]
    assert "labelled secure, but found vuln" in found[close_twin.finding_id]


@pytest.mark.slow
def test_a_tree_is_superseded_whole_and_loses_no_flaw(app, tmp_path):
    audit(app, ["ticket-view", "bulk-close"])
    first = build_slice("mine")
    task = read_slice("mine").task
    assert (len(first), task.cap, task.complete_key, build_slice("mine")) == (4, 2, True, [])
    audit(app, ["ticket-view", "bulk-close"], ["purge-role"])
    assert [row.supersedes for row in build_slice("mine")] == [row.finding_id for row in first]
    before = (tmp_path / "datasets/mine.jsonl").read_bytes()
    audit(app, ["ticket-view"])
    with pytest.raises(ValueError, match="bulk-close must stay"):
        build_slice("mine")
    assert (tmp_path / "datasets/mine.jsonl").read_bytes() == before
