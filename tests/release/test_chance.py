"""What takes no skill, in a release."""

from pathlib import Path

from sota_bench import compare, load_slice
from sota_bench.core.task import Context
from sota_bench.release import open_release

MATCHER = """
seen = set()

def flag_none(target):
    return False

def matcher(target):
    now = str(target.input["now"])
    try:
        return now in seen
    finally:
        seen.add(now)
"""


def matching_release(module):
    Path(f"{module}.py").write_text(MATCHER)
    Path("release.toml").write_text(
        'label = "l"\nslices = ["drift_v1"]\n'
        f'naive = {{ name = "none", python = "{module}:flag_none" }}\n'
        f'methods = [{{ name = "matcher", python = "{module}:matcher" }}]\n'
    )


def test_a_function_with_a_memory_is_held_against_matching_twins(cli):
    matching_release("whole")
    found = cli("release", "release.toml", "--no-report", "--json").value
    assert "can score 50.0% just by matching them" in found["headline"]


def test_halves_keep_twins_apart_and_make_one_run(cli):
    matching_release("halves")
    asked = []
    for half in (1, 2):
        ran = cli("run", "release.toml", "--half", half, "--json")
        asked.append(ran.value["runs"][1]["answered"])
        assert "unanswered" not in ran.err
    waiting = cli("run", "release.toml", "--dry-run", "--json").value["runs"][1]
    assert (waiting["waiting"], waiting["targets"]) == (0, sum(asked)) and min(asked) > 50
    scores = open_release("release.toml", call=False).slices["drift_v1"].systems["matcher"].scores
    assert scores.mean["pair_correct"] < 0.1


def test_detectors_that_cannot_remember_are_not_told_of_matching():
    chance = open_release().slices["authz_v1"].comparisons["sibling-guard"].chance
    assert (chance.blind.name, chance.blind.value) == ("coin-toss", 0.25)
    assert chance.twin_matching is None


def test_an_audit_is_held_against_its_best_floor():
    rows = load_slice("authz_audit_v1")
    [wordiest] = rows.task.floors(rows, Context())["authorization-words"]
    found = compare(
        rows, [rows.task.key(row) for row in rows[:1]], wordiest, primary_metric="recall"
    )
    assert found.chance.blind.name in rows.task.chance_floors
    assert not found.chance.blind.method_beats
