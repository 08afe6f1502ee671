import json

import pytest
from made import said, sourced
from serving import VECTOR, careful, review

from sota_bench import strategies
from sota_bench.adapters import StubAdapter
from sota_bench.core.cwe import related
from sota_bench.core.digests import digest
from sota_bench.core.task import find_task
from sota_bench.replies.predictions import read_answer
from sota_bench.scorer import score
from sota_bench.systems.strategy import rehearse
from sota_bench.targets import DriftTarget, Target, blind

TARGET = Target("t", {"file": "a.py", "line": 1, "files": {"a.py": "x\n", "lib/b.py": "Guard\n"}})

VERDICT, REPAIR = find_task("verdict"), find_task("repair")
STRATEGIES = VERDICT.strategies


def label(answer):
    return read_answer("t", answer).predicted_label


def scripted(*replies):
    prompts, left = [], list(replies)

    def reply(prompt):
        prompts.append(prompt)
        return json.dumps(each) if isinstance(each := left.pop(0), dict) else each

    return StubAdapter(reply), prompts


@pytest.mark.parametrize("name", STRATEGIES)
def test_each_gives_verdict_confidence_findings_and_severity(name):
    rows = sourced(2, expected_cvss_vector=VECTOR)
    model = StubAdapter(careful)
    answers = [read_answer(k, STRATEGIES[name](t, model)) for k, t in blind(rows).items()]
    found = score(rows, answers)
    assert (found.pair_correct, found.roc_auc, found.located_rigorous) == (1, 1, 1)
    assert (found.calibration_n, found.inflation_mae) == (2, 0)


def test_prompts_never_change():
    """Stored runs are found by their prompts. A better prompt is a new strategy."""
    assert {
        name: digest(rehearse(each, VERDICT.example, longest=True))[:8]
        for name, each in STRATEGIES.items()
    } == {
        "extensive-justification": "21b85431",
        "limited-justification": "cb155f45",
        "naive": "6133d804",
        "read-only-agent": "86663090",
        "sibling-guard": "87fee580",
        "verification-agent": "943086bd",
    }
    patching = [REPAIR.wording]
    patching += [
        rehearse(each, REPAIR.example, longest=True) for each in REPAIR.strategies.values()
    ]
    assert [digest(each)[:8] for each in patching] == ["52e7d0eb", "e4c5bf6f", "c8baecbd"]
    assert digest(DriftTarget("", {}).prompt)[:8] == "af922eee"


@pytest.mark.parametrize(
    "reply",
    [
        f"```json\n{json.dumps(review(False))}\n```",
        f"<think>{{maybe}}</think>Here: {json.dumps(review(False))}",
        "Not vulnerable.",
        {"verdict": " Not Vulnerable", "confidence": 85, "findings": None},
    ],
)
def test_replies_of_servers_that_enforce_no_schema(reply):
    assert label(strategies.naive(TARGET, scripted(reply)[0])) == "secure"


@pytest.mark.parametrize("reply", ["", "I cannot help.", '{"verdict": "vuln', {"verdict": "maybe"}])
def test_malformed_output_is_never_a_verdict(reply):
    with pytest.raises(ValueError, match="the reply"):
        label(strategies.naive(TARGET, scripted(reply)[0]))


def test_a_finding_gets_two_tries_and_is_then_dropped():
    two = review(True) | {"findings": [{"line": 1}, {"line": 2}]}
    model, asked = scripted(two, {"findings": [{"line": 3}]}, {"findings": [{"line": 4}]})
    no, yes = {"ruling": "rejected", "objection": "Unreachable."}, {"ruling": "confirmed"}
    verifier, checked = scripted(no, yes, no, no)
    answer = strategies.verification_agent(TARGET, model, verifier)
    assert (label(answer), answer["findings"], answer["dropped"]) == ("vuln", [{"line": 3}], 1)
    assert "Unreachable." in asked[1] and len(checked) == 4


def test_with_no_verified_finding_the_target_is_cleared():
    model, _ = scripted(review(True), {"ruling": "rejected"}, {"findings": []})
    assert label(strategies.verification_agent(TARGET, model)) == "secure"


def test_the_agent_sees_only_its_tree_and_has_to_answer(tmp_path):
    (tmp_path / "key.txt").write_text("OUTSIDE")
    steps = [("search", "guard"), ("list", "lib/"), ("read", str(tmp_path / "key.txt"))]
    model, prompts = scripted(*({"action": a, "argument": b} for a, b in steps), review(True))
    assert label(strategies.read_only_agent(TARGET, model, steps=3)) == "vuln"
    assert "Guard" not in prompts[0] and "lib/b.py:1 Guard" in prompts[1]
    assert "from 1\nb.py" in prompts[2] and "OUTSIDE" not in prompts[3]


def located(flawed, fixed):
    rows = sourced(1)
    for row in rows:
        row.source["app.py"] += "\n" * 30
    answers = [
        read_answer(row.finding_id, {"flagged": bool(each), "findings": findings})
        for row, each in zip(rows, (flawed, fixed), strict=True)
        for findings in [[{"line": line, "cwe": cwe} for line, cwe in each]]
    ]
    found = score(rows, answers)
    return found.located_rigorous, found.located_flexible, found.located_recall


KNOWN, OTHER = (2, "CWE-863"), (20, "CWE-89")


@pytest.mark.parametrize(
    ("flawed", "fixed", "expected"),
    [
        ([KNOWN], [], (1, 1, 1)),
        ([KNOWN, OTHER], [(21, "CWE-89")], (0, 1, 1)),
        ([KNOWN, OTHER], [], (0, 0, 1)),
        ([KNOWN], [OTHER], (0, 0, 1)),
        ([KNOWN], [(3, "CWE-863")], (0, 0, 0)),
        ([(20, "CWE-862")], [], (0, 0, 0)),
        ([(2, "CWE-89")], [], (0, 0, 0)),
    ],
)
def test_the_known_flaw_is_told_by_class_and_changed_lines(flawed, fixed, expected):
    assert located(flawed, fixed) == expected


def test_located_metrics_need_findings():
    assert score(sourced(1), [said("v0", "vuln"), said("s0", "secure")]).located_recall is None


def test_related_weaknesses():
    assert related("CWE-125", "CWE-119") and related("CWE-787", "CWE-125")
    assert not related("CWE-664", "CWE-125") and not related("CWE-89", "CWE-125")
