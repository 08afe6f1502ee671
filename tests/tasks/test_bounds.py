import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from made import ROOT

from sota_bench.core.context import Limits
from sota_bench.core.task import Context
from sota_bench.tasks.repair import bounds, load_cases
from sota_bench.tasks.repair.bounds import CEILING, FLOOR, grade_bounds, record_bounds
from sota_bench.tasks.repair.case import Evaluation
from sota_bench.tasks.repair.evaluation import evaluate_patch
from sota_bench.tasks.repair.task import RepairTask

CASES = load_cases("authz_v1")
APP = [case for case in CASES if case.group == CASES[0].group]


class Grader:
    """Stands in for the sandbox, and notes what it is asked."""

    def __init__(self, broken=()):
        self.asked, self.broken = set(), broken

    def __call__(self, patches, *_, **__):
        self.asked |= patches.keys()
        outcomes = {True: "fixed", False: "still_vulnerable"}
        return {
            key: Evaluation("broke_baseline", "no module named fastapi")
            if case.group in self.broken
            else Evaluation(outcomes[bool(text)], "")
            for key, (case, text) in patches.items()
        }


def fixed(found, bound):
    return sum(each.outcome == "fixed" for each in found[bound].values())


def test_the_shipped_records_are_those_of_this_judge():
    found, note = grade_bounds(CASES, grade := Grader(), Path(), Limits())
    assert len(grade.asked) == 12 + 1, "run sota-bench record authz_v1 in the repository"
    assert (fixed(found, CEILING), fixed(found, FLOOR)) == (96, 0)
    assert "179 grades of true fixes and empty patches were recorded on " in note


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_a_recorded_grade_is_what_grading_gives_today():
    case = CASES[-1]
    recorded = grade_bounds(CASES, Grader(), Path(), Limits())[0][CEILING][case.id]
    assert replace(evaluate_patch(case, case.true_fix()), log="") == recorded


def test_a_machine_that_grades_otherwise_is_named_and_gets_no_record():
    with pytest.warns(UserWarning, match="recorded as fixed, but is broke_baseline here .no mod"):
        found, _ = grade_bounds(CASES, Grader(broken=[APP[0].group]), Path(), Limits())
    assert fixed(found, CEILING) == len(CASES) - len(APP)


@pytest.mark.parametrize(
    ("part", "other"), [("digest", "other"), ("_judge_digest", "other"), ("_grader_version", 99)]
)
def test_another_case_judge_or_grader_is_graded_here(monkeypatch, part, other):
    for case in APP:
        monkeypatch.setattr(case, part, other)
    assert grade_bounds(APP, grade := Grader(), Path(), Limits())[1] == ""
    assert len(grade.asked) == 2 * len(APP)


def test_records_hold_only_for_limits_as_wide_as_theirs():
    assert grade_bounds(APP, Grader(), Path(), Limits(seconds=1000, sandbox=False))[1]
    assert not grade_bounds(APP, Grader(), Path(), Limits(memory_mb=100))[1]


def test_the_report_says_what_was_recorded(monkeypatch):
    monkeypatch.setattr("sota_bench.tasks.repair.task.evaluate_in_release", Grader())
    task = RepairTask(APP)
    task.floors([type("Row", (), {"finding_id": case.id}) for case in APP], Context(slice="s"))
    scores = {CEILING: {"fix_rate": 1}, FLOOR: {"fix_rate": 0}}
    [caveat] = pickle.loads(pickle.dumps(task)).caveats(scores)
    assert f"{2 * len(APP) - 2} grades of true fixes" in caveat


def test_recording_keeps_only_sound_grades_and_a_workspace_has_its_own(monkeypatch):
    for case in APP:
        monkeypatch.setattr(case, "_judge_digest", "other")
    monkeypatch.setattr(bounds, "evaluate", Grader(broken=[APP[0].group]))
    with pytest.raises(ValueError, match=r"nothing was recorded: .* is broke_baseline"):
        record_bounds("mine", APP, Path())
    monkeypatch.setattr(bounds, "evaluate", Grader())
    path = record_bounds("mine", APP, Path())
    assert grade_bounds(APP, Grader(), Path(), Limits())[1]
    path.write_text(path.read_text().replace('"fixed"', '"mended"'))
    with pytest.raises(ValueError, match=r"line 1: .*sota-bench record \(in .*mine.jsonl"):
        grade_bounds(APP, Grader(), Path(), Limits())


def test_the_first_format_of_records_still_opens():
    shutil.copytree(ROOT / "tests" / "frozen" / "bounds-1", "datasets/evidence/bounds")
    *_, ceiling, floor = bounds._read_records(Path())
    assert (ceiling.evaluation.outcome, floor.evaluation.outcome) == ("fixed", "still_vulnerable")
