import pytest
from made import ROOT, row

from sota_bench.core.units import scored_rows
from sota_bench.corpus.sources import imported, probes_in
from sota_bench.formats import read_slice
from sota_bench.reference import (
    handler_patterns,
    handler_patterns_audit,
    sibling_guard,
    sibling_guard_audit,
)
from sota_bench.source.mcp_handlers import mcp_handlers
from sota_bench.source.program import Program
from sota_bench.targets import Target, blind

ROWS = [each for each in scored_rows(read_slice("authz_v1")) if each.repo == "helpdesk"]
TREES = {
    each.repo: each.source for each in read_slice("authz_audit_v1") if each.ground_truth == "vuln"
}


def flags(detector, case):
    twins = [each for each in ROWS if each.variant == case]
    answers = {each.ground_truth: detector(blind(twins)[each.finding_id]) for each in twins}
    assert all(bool(each["predicted_cvss_vector"]) == each["flagged"] for each in answers.values())
    return answers["vuln"]["flagged"], answers["secure"]["flagged"]


def test_patterns_see_a_handler_that_hands_on_no_principal():
    assert flags(handler_patterns, "ticket-view") == (True, False)


def test_only_the_sibling_guard_sees_a_check_weaker_than_the_routes():
    assert flags(handler_patterns, "purge-role") == (False, False)
    assert flags(sibling_guard, "purge-role") == (True, False)


@pytest.mark.parametrize(
    "detector", [handler_patterns, sibling_guard, handler_patterns_audit, sibling_guard_audit]
)
def test_a_target_without_source_is_an_error_not_a_verdict(detector):
    with pytest.raises(ValueError, match="need Python source"):
        detector(blind([row("a")])["a"])


def test_every_handler_is_found_however_it_is_registered():
    unprobed = set()
    for app, files in TREES.items():
        found = [each.name for each in mcp_handlers(Program(Target("", {"files": files})))]
        with imported(ROOT / "datasets" / "apps" / app / "probes.py") as module:
            probed = probes_in(module).keys()
        assert len(found) == len(set(found))
        unprobed |= probed ^ set(found)
    assert unprobed == {"job_result"}  # the probe of queue_export goes through it


@pytest.mark.parametrize(
    ("audit", "detector"),
    [(handler_patterns_audit, handler_patterns), (sibling_guard_audit, sibling_guard)],
)
def test_an_audit_lists_what_its_detector_flags_with_the_surest_first(audit, detector):
    target = Target("", {"files": TREES["helpdesk"]})
    answers = {
        (each.path, each.line): detector(
            Target("", target.input | {"file": each.path, "line": each.line})
        )
        for each in mcp_handlers(Program(target))
    }
    listed = [(each["path"], each["line"]) for each in audit(target)["findings"]]
    assert set(listed) == {place for place, answer in answers.items() if answer["flagged"]}
    assert 0 < len(listed) < len(answers)
    assert listed == sorted(listed, key=lambda place: (-answers[place]["score"], place))
