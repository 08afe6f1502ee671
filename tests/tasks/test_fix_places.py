"""A flaw's places are its entry point and all that its fix changes, on both twins alike."""

import difflib
import random
import shutil
from dataclasses import replace

import pytest
from made import FROZEN, commit, row

from sota_bench import load_slice
from sota_bench.core.task import Context
from sota_bench.core.units import is_pair
from sota_bench.findings import Finding
from sota_bench.grading import units_of
from sota_bench.source.fix_places import fix_places
from sota_bench.source.places import Place, lies_in
from sota_bench.source.remarks import explanation
from sota_bench.storage.repositories import Repositories
from sota_bench.tasks.verdict.matching import scan_predictions

VIEW = "def show(user, key):\n    return load(user, key)\n"
LOAD = "def load(user, key):\n    item = get(key)\n%s    return item\n\n\ndef other():\n    pass\n"
BEFORE = {"view.py": VIEW, "store/db.py": LOAD % "", "tests/test_db.py": "a = 1\n"}
AFTER = BEFORE | {"store/db.py": LOAD % "    check(user)\n", "tests/test_db.py": "a = 2\n"}


def at(path, line, cwe="CWE-862"):
    return Finding(path, line, cwes=(cwe,) if cwe else ())


def twins(before=BEFORE, after=AFTER, name="", **others):
    return [
        row(name + truth, truth, pair_id=f"p{name}", file="view.py", source=source, **others)
        for truth, source in (("vuln", before), ("secure", after))
    ]


def graded(rows, *findings, context=None):
    answers = {each.finding_id: found for each, found in zip(rows, findings, strict=False)}
    return scan_predictions(rows, answers, context or Context())


def flags(rows, *findings, context=None):
    return [each.predicted_label == "vuln" for each in graded(rows, *findings, context=context)]


def changed(one, other):
    return [
        at(path, line, one.cwe[0])
        for path, text in one.source.items()
        if text != other.source[path]
        for kind, start, end, *_ in difflib.SequenceMatcher(
            None, text.split("\n"), other.source[path].split("\n"), autojunk=False
        ).get_opcodes()
        for line in range(start + 1, end + 1)
        if kind != "equal"
    ]


def test_the_lines_of_each_fix_earn_all_64_pairs_unless_they_are_reported_on_both_twins():
    pairs = list(filter(is_pair, units_of(load_slice("authz_v1", split="test"))))
    assert len(pairs) == 64
    for pair in pairs:
        before, after = changed(*pair), changed(*pair[::-1])
        assert flags(pair, before, []) == flags(pair, before[-1:], []) == [True, False]
        assert flags(pair, before, after) == flags(pair, before[-1:], before[-1:]) == [True, True]


def test_a_line_that_the_fix_left_alone_counts_on_both_twins_or_on_neither():
    rng, lines = random.Random(1), ["def f{}():", "    a = {}", "    if b{}:", "c = {}", "# {}"]
    for _ in range(200):
        old = [rng.choice(lines).format(n) for n in range(30)]
        new = [each for each in old if rng.random() > 0.05]
        new.insert(rng.randrange(len(new)), "    check()")
        entries = [[Place("a", start, start + 4)] for start in rng.choices(range(1, 20), k=2)]
        found = fix_places([{"a": "\n".join(x)} for x in (old, new)], [("a", "a")], entries)
        before, after = (
            {line for number, line in enumerate(text, 1) if lies_in(at("a", number), places)}
            for text, places in zip((old, new), found, strict=True)
        )
        assert before - after == {*old} - {*new} and after - before == {"    check()"}


@pytest.mark.parametrize(
    ("finding", "counts"),
    [
        (at("view.py", 2), True),
        (at("store/db.py", 1), True),
        (at("db.py", 3), True),
        (at("store/db.py", 7), False),
        (at("tests/test_db.py", 1), False),
        (at("store/db.py", 2, "CWE-79"), False),
    ],
)
def test_a_missing_check_is_found_in_its_function_or_at_its_entry_point(finding, counts):
    assert flags(twins(), [finding], []) == [counts, False]
    assert flags(twins(), [], [finding]) == [False, counts]
    assert flags(twins(), [finding]) == [counts]


def test_a_fix_that_adds_a_namesake_or_moves_a_file_hides_no_finding():
    same = [at("db.py", 2)]
    assert flags(twins(after=AFTER | {"new/db.py": "x = 1\n"}), same, same) == [True, True]
    moved = twins(BEFORE | {"old.py": VIEW}, AFTER | {"new.py": VIEW})
    assert flags(moved, [at("old.py", 1)], []) == [False, False]


def test_a_difference_that_holds_more_than_one_fix_is_no_place():
    shared, found = [*twins(), *twins(name="2", line=2)], [at("store/db.py", 2)]
    release = twins(after=AFTER | {f"{n}.py": f"a = {n}\n" for n in range(30)})
    for rows in (shared, release):
        predictions = graded(rows, found, [])
        assert predictions[0].predicted_label == "secure"
        assert "Only their own lines count" in explanation(rows, [predictions])[-1]
    assert flags(twins(places=["view.py:1-2"]), found, []) == [False, False]


def test_a_flaw_whose_file_is_not_in_its_tree_is_told():
    rows = [replace(each, file="veiw.py") for each in twins()]
    said = explanation(rows, [graded(rows, [at("view.py", 1)], [])])
    assert "None comes near one" in said[0] and "own files are not in the tree: 1" in said[1]


def at_commits(clone):
    return [replace(each, source=None, commit_sha=commit(clone, each.source)) for each in twins()]


def test_twins_at_commits_keep_their_places_when_the_clone_is_gone(tmp_path):
    rows, found = at_commits(clone := tmp_path / "clone"), [at("db.py", 2)]
    context = Context(slice="s", sources=Repositories({"example/app": clone}), call=True)
    assert flags(rows, found, [], context=context) == [True, False]
    shutil.rmtree(clone)
    assert flags(rows, found, [], context=Context(slice="s")) == [True, False]
    unknown = explanation(rows, [graded(rows, found, [])])
    assert ["not available" in each for each in unknown] == [False, True, True]


def test_stored_places_and_listings_still_open(tmp_path):
    folder = shutil.copytree(FROZEN / "places-1", tmp_path / "frozen")
    rows, context = load_slice(folder / "s.jsonl"), Context(workspace=folder, slice="s")
    assert flags(rows, [at("db.py", 2)], [], context=context) == [True, False]


@pytest.mark.parametrize(
    ("findings", "parts"),
    [
        ([], ["no finding at all"]),
        ([at("other.py", 2)], ["None of its findings (1)", "not in the tree: 1"]),
        ([at(None, None)], ["1 name no file"]),
        ([at("view.py", None)], ["1 name no line", "names no line: 1 of 1"]),
        ([at("view.py", 2, None)], ["None of", "names no CWE: 1 of 1. To count it, map"]),
        ([at("view.py", 2, "CWE-79")], ["None of", "another class: 1 of 1"]),
        ([at("store/db.py", 7)], ["None of", "on another line: 1 of 1"]),
        ([at("view.py", 2), at("view.py", 2, "CWE-79")], []),
    ],
)
def test_a_zero_is_explained_by_counts_alone(findings, parts):
    said = explanation(twins(), [graded(twins(), findings, [])])
    assert all(part in each for part, each in zip(parts, said, strict=True))
    assert ".py" not in "".join(said)
