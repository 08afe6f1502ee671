"""Blind targets out and answers back, with every metric of a drift slice."""

import hashlib
import json
import shutil
import stat
from pathlib import Path

import pandas as pd
import pytest
from made import ROOT, card_of, sourced, write_jsonl

from sota_bench.exchange import emit
from sota_bench.formats import read_slice
from sota_bench.stats import wilson_ci
from sota_bench.targets import blind

SAMPLE = ROOT / "tests" / "samples" / "proofdrift"


def answered(targets):
    said = [(each.target_id, "check(" not in str(each.input)) for each in targets]
    return write_jsonl(Path("said.jsonl"), [{"target_id": k, "flagged": v} for k, v in said])


def test_ids_and_order_come_from_the_workspaces_private_key(tmp_path):
    file = write_jsonl(tmp_path / "rows.jsonl", rows := sourced(20))
    ours, theirs = emit(file), emit(file, workspace="other")
    assert emit(file) == ours
    assert [each.input for each in ours] != [each.input for each in theirs]
    ids = [{each.target_id for each in targets} for targets in (ours, theirs, blind(rows).values())]
    assert len(set.union(*ids)) == 3 * len(rows)
    assert stat.S_IMODE(Path(".sota_bench").stat().st_mode) == 0o700
    assert card_of(file, answered(ours))["pair_correct"] == 1
    with pytest.raises(ValueError, match="with another key"):
        card_of(file, answered(theirs))


def test_answers_under_unkeyed_ids_still_count(tmp_path):
    file = write_jsonl(tmp_path / "rows.jsonl", rows := sourced(3))
    assert card_of(file, answered(blind(rows).values()))["pair_correct"] == 1


def test_a_split_keeps_its_ids():
    part = emit("drift_v1", split="dev")
    assert len(part) == 126 and all(each in emit("drift_v1") for each in part[:2])


def their_id(source):
    return "target-" + hashlib.sha256(f"proofdrift-bench-v3\0{source}".encode()).hexdigest()[:24]


def their_answers(evidence=("before", "after")):
    grounds = {"findings": ["high:LOCK"], "decisions": ["block"], "evidence": list(evidence)}
    answers = {
        "pair/door-1/mutated": {"flagged": True, "score": 0.9, **grounds},
        "pair/door-1/baseline": {"flagged": False, "score": 0.1},
        "pair/door-2/mutated": {"flagged": False, "score": 0.3, "evidence": ["before"]},
        "pair/door-2/baseline": {"flagged": True, "score": 0.6, "findings": ["high:LOCK"]},
        "control/turned": {"flagged": False, "score": 0.2},
    }
    return write_jsonl(
        Path("a.jsonl"), [{"target_id": their_id(k)} | v for k, v in answers.items()]
    )


def test_proofdrifts_files_and_answers_give_the_values_worked_out_on_paper(cli):
    assert cli("import", "proofdrift", SAMPLE).status == 0
    card = cli("score", "proofdrift", their_answers(), "--json").value
    expected = {
        **{"fnr": 1 / 2, "fp_rate": 1 / 3, "control_fpr": 0, "pair_correct": 1 / 2},
        **{"pair_baseline_fpr": 1 / 2, "pair_fnr": 1 / 2, "pair_changed": 1, "pair_direction": 0.5},
        **{"finding_exact": 3 / 5, "finding_precision": 1 / 2, "finding_f1": 1 / 2},
        **{"decision_exact": 1 / 2, "decision_precision": 1, "decision_f1": 2 / 3},
        **{"evidence_complete": 1 / 2, "evidence_recall": 3 / 4, "evidence_precision": 1},
        **{"semantic_complete": 3 / 5, "semantic_pair_correct": 1 / 2, "score_coverage": 1},
        **{"positive_mean_score": 0.6, "negative_mean_score": 0.3, "roc_auc": 5 / 6},
        **{"fp_rate_high": wilson_ci(1, 3)[1], "family.policy_drift.recall": 1 / 2},
    }
    assert {name: card[name] for name in expected} == pytest.approx(expected)
    assert "policy_drift" in cli("score", "proofdrift", "a.jsonl").out


def test_padding_the_evidence_costs(cli):
    cli("import", "proofdrift", SAMPLE)
    exact, extra, padded = (
        card_of("proofdrift", their_answers(["before", "after", *more]))
        for more in ("", "x", "xyz")
    )
    assert exact["evidence_f1"] > extra["evidence_f1"] > padded["evidence_f1"]
    assert exact["semantic_complete"] == extra["semantic_complete"] > padded["semantic_complete"]


def test_the_corpus_is_a_slice_of_its_own_that_hides_its_tells(cli):
    cli("import", "proofdrift", SAMPLE)
    assert [row.ground_truth for row in read_slice("proofdrift-corpus")] == ["vuln", "secure"]
    shown = cli("emit", "proofdrift-corpus").out
    assert "volume" in shown and not any(x in shown for x in ("variant", "loud", "synthetic"))
    assert '{"lock": {"on": true}, "door": 3}' in cli("emit", "proofdrift").out


def test_a_pair_that_differs_elsewhere_than_it_declares_is_refused(cli):
    file = Path(shutil.copytree(SAMPLE, "given"), "drift_pairs.json")
    pairs = json.loads(file.read_text())
    pairs["pairs"][0]["mutated_input"]["door"] = 9
    file.write_text(json.dumps(pairs))
    assert "door-1 differs at /door, /lock/on" in cli("import", "proofdrift", "given").err
    assert not Path("datasets").exists()


def test_a_system_with_a_memory_gains_nothing_on_the_halves(tmp_path):
    def answers(targets):
        seen = set()
        for target in targets:
            now = str(target.input["now"])
            yield {"target_id": target.target_id, "flagged": now in seen}
            seen.add(now)

    with pytest.warns(UserWarning, match="get 50% of the pairs with no skill"):
        whole = list(answers(emit("drift_v1")))
    apart = [each for half in (1, 2) for each in answers(emit("drift_v1", half=half))]
    first, second = (card_of("drift_v1", pd.DataFrame(each)) for each in (whole, apart))
    assert first["pair_correct"] > 0.3 and second["pair_correct"] < 0.1
    assert (first["floor.coin-toss"], first["floor.twin-matching"]) == (0.25, 0.5)
    assert second["n_missing_predictions"] == 0
