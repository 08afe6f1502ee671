import json
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from made import ROOT, write_jsonl

from sota_bench.corpus.shortcuts import shortcut_picks
from sota_bench.formats import read_slice
from sota_bench.release import open_release
from sota_bench.slices.validation import problems_in
from sota_bench.targets import blind
from sota_bench.tasks.drift.suite import differing, generate
from sota_bench.tasks.drift.task import record_of
from sota_bench.tasks.drift.templates import broken_rules

ROWS = read_slice("drift_v1")
DRIFTED = [row for row in ROWS if row.ground_truth == "vuln"]
CONTROLS = [row for row in ROWS if not row.pair_id]
DIMENSIONS = """reordered_fields irrelevant_noise benign_strengthening stale_evidence
forged_provenance missing_reference conflicting_policy capability_escalation replay
partial_test_proof scope_escalation policy_downgrade request_binding toctou_command_swap
patch_scope_escape dependency_policy_change stale_test_proof missing_execution_receipt"""


def test_sizes_and_balance():
    assert (len(DRIFTED), len({row.group for row in DRIFTED}), len(CONTROLS)) == (162, 54, 54)
    assert {row.variant for row in ROWS} >= set(DIMENSIONS.split())
    for rows, each in ((DRIFTED, 3), (CONTROLS, 1)):
        cells = Counter((row.family, row.variant, row.split) for row in rows)
        assert (len(cells), set(cells.values())) == (6 * 3 * 3, {each})
    assert len({(row.group, row.split) for row in ROWS}) == len({row.group for row in ROWS})
    assert len({(row.family, *row.expected_decisions) for row in DRIFTED}) == 6 * 2
    assert all(row.fp_killer and row.changed_paths and row.required_evidence for row in DRIFTED)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_with_any_seed_a_drifted_row_breaks_its_own_rule_and_no_other_row_breaks_any(seed):
    rows = generate(seed)
    for row in rows:
        broken = [each.name for each in broken_rules(record_of(row))]
        assert broken == [row.group] * (row.ground_truth == "vuln")
        assert all(
            f"{p}/".startswith(f"{row.required_evidence[0]}/") for p in broken and row.changed_paths
        )
    assert problems_in(rows) == []


def test_no_shortcut_tells_the_twins_apart():
    assert [picks for picks in shortcut_picks(ROWS) if picks["p_value"] < 0.05] == []


def test_pointers():
    one = {"a/b": 1, "list": [1, 2], "grown": [], "kind": 1, "gone": 0, "same": {"x": 1, "y": 2}}
    other = {"a/b": 2, "list": [1, 3], "grown": [0], "kind": True, "same": {"y": 2, "x": 1}}
    assert differing(one, other) == ["/a~1b", "/gone", "/grown", "/kind", "/list/1"]
    assert differing({}, []) == ["/"]


def test_validate_fails_once_the_file_departs_from_the_generator(cli):
    assert cli("validate", "drift_v1").status == 0
    shutil.copy(ROOT / "datasets" / "drift_v1.slice.toml", "mine.slice.toml")
    write_jsonl(Path("mine.jsonl"), [replace(ROWS[0], changed_paths=["/now"]), *ROWS[1:]])
    differs, departs = cli("validate", "mine.jsonl", "--json").value["problems"]
    assert "/provenance/observed/attested_at" in differs and "no longer match" in departs


def test_another_seed_is_a_proven_slice_with_no_record_in_common(cli):
    name = cli("mint", "drift_v1", "--seed", 5, "--json").value["slice"]
    assert cli("validate", name).status == 0
    assert cli("verify", name, "--json").value["proven"] == len(ROWS)
    assert not {str(row.source) for row in read_slice(name)} & {str(row.source) for row in ROWS}


@pytest.mark.parametrize("options", [(), ("--json",)])
def test_reordered_controls_are_still_reordered_when_emitted(cli, options):
    done = cli("emit", "drift_v1", *options)
    targets = done.value or map(json.loads, done.out.splitlines())
    emitted = {json.dumps(target["input"]) for target in targets}
    usual = record_of(ROWS[0])
    for row in (row for row in CONTROLS if row.variant == "reordered_fields"):
        record = record_of(row)
        assert json.dumps(record) in emitted
        sides = [(record[k]["observed"], usual[k]["observed"]) for k in list(usual)[2:]]
        assert sum(list(ours) not in (list(theirs), sorted(ours)) for ours, theirs in sides) == 1


@pytest.mark.slow
def test_a_model_is_asked_about_drift_and_sees_no_key(server):
    Path("r.toml").write_text(
        'model = "m"\nslices = ["drift_v1"]\nsample = 2\nmethods = ["read-only-agent"]\n'
        f'provider = {{ name = "openai-compatible", base_url = "{server.url}" }}\n'
    )
    server.reply = lambda _: '{"action": "answer", "verdict": "not vulnerable"}'
    assert open_release("r.toml").slices["drift_v1"].systems["naive"].scores.mean["fp"] == 0
    prompts = [*server.prompts, *(each.prompt for each in blind(ROWS).values())]
    assert all("drifted from" in each and "_drift" not in each for each in prompts)


def test_a_record_that_is_nested_too_deeply_is_refused():
    deep = replace(ROWS[0], source={"change.json": '{"a":' * 101 + "1" + "}" * 101})
    with pytest.raises(ValueError, match="more than 100 levels"):
        blind([deep])


def test_identical_records_are_both_scored(tmp_path):
    first = next(row for row in read_slice("drift_v1") if not row.pair_id)
    write_jsonl(tmp_path / "twice.jsonl", [first, replace(first, finding_id="again")])
    (tmp_path / "prompted.py").write_text("def ask(target):\n    return not target.prompt\n")
    (tmp_path / "release.toml").write_text(
        'label = "m"\nslices = "twice.jsonl"\nnaive = { name = "a", python = "prompted:ask" }\n'
        'methods = [{ name = "b", python = "prompted:ask" }]'
    )
    assert list(open_release("release.toml").answers()["outcome"]) == ["cleared"] * 4
