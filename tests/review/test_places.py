"""Changing a flaw's places, and what follows from it."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from made import FROZEN, commit, handlers, shop, sourced, write_jsonl

from sota_bench.corpus.protocol import validate
from sota_bench.formats import read_slice
from sota_bench.formats.history import import_history
from sota_bench.release import open_release
from sota_bench.review import Review, Reviewer, export_sheet, import_sheet, open_reviews
from sota_bench.review.launch import unmatched_after
from sota_bench.review.log import Entry
from sota_bench.workbench.review_widget.session import Session

ONE, TWO = "CVE-2099-1001", "CVE-2099-1002"
ORDER, INVOICE, CART, NOTE = (f"views.py:{n}-{n + 2}" for n in (1, 6, 11, 16))
ADA, BO = Reviewer("ada"), Reviewer("bo")
SLICE = Path("datasets/imported/mine.jsonl")
SYSTEMS = """
def at(*lines):
    open("calls.txt", "a").write("x")
    return [{"path": "views.py", "line": n} for n in lines]

def few(target):
    return at(7)

def many(target):
    return at(7, 12, 17)
"""
RELEASE = """label = "first"
slices = ["mine"]
naive = { name = "few", python = "place_systems:few" }
methods = [{ name = "many", python = "place_systems:many" }]
"""


@pytest.fixture(autouse=True)
def clone(in_empty_folder, tmp_path_factory):
    shop(clone := tmp_path_factory.mktemp("shop"), ("order", "invoice", "cart", "note"))
    import_history(clone, "acme/shop", name="mine")
    Path("place_systems.py").write_text(SYSTEMS)
    Path("release.toml").write_text(RELEASE)
    return clone


def confirmed():
    review = Review("mine")
    for name in (ONE, TWO):
        review.decide(ADA, name, "vuln")
    return review


def places(review):
    return {row.supersedes.split(".")[0]: row.places for row in review.pending()}


def edited_sheet(review, **cells):
    """An export, with these cells filled in on the line of the first flaw."""
    Path("out.csv").unlink(missing_ok=True)
    export_sheet(review, "out.csv")
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        lines = list(csv.DictReader(file))
    [line] = (each for each in lines if each["finding_id"].startswith(ONE))
    exported = dict(line)
    line |= cells
    with open("back.csv", "w", newline="") as file:
        csv.writer(file).writerows([lines[0], *(each.values() for each in lines)])
    return exported


def recalls(**options):
    systems = open_release("release.toml", **options).slices["mine"].systems
    return [each.scores.mean["recall"] for each in systems.values()]


def test_a_release_grades_the_stored_answers_on_the_new_places_with_no_call(cli):
    (review := confirmed()).apply()
    assert recalls() == [0.5, 0.5]
    assert edited_sheet(review, decision="vuln", places=f"{ORDER}; {CART}")["places"] == ORDER
    assert import_sheet(review, "back.csv", ADA) == 1
    assert CART in cli("review", "mine", "--apply").out
    assert (recalls(), Path("calls.txt").read_text()) == ([0.5, 1], "xx")
    assert (review.pending(), review.notices(), validate("mine").problems) == ([], [], [])
    assert import_sheet(review, "back.csv", ADA) == 0
    assert all(review.now().own("ada", name) for name in review.rows)


@pytest.mark.parametrize(
    ("chosen", "lines"),
    [
        ([CART, ORDER], (1, 3)),
        ([CART], (11, 13)),
        ([CART, "views.py:2-3"], (2, 3)),
        ([INVOICE], (6, 8)),
    ],
    ids=["kept", "removed", "trimmed", "where another flaw is"],
)
def test_a_rows_own_lines_follow_its_locations(chosen, lines):
    (review := confirmed()).apply()
    recalls()
    review.decide(ADA, ONE, "vuln", places=chosen)
    [moved] = review.apply()
    assert (moved.line, moved.end_line) == lines
    assert review.now().own("ada", moved.finding_id).decision.places == chosen
    assert (review.pending(), review.notices(), validate("mine").problems) == ([], [], [])
    assert recalls(call=False)[0] == 0.5 and Path("calls.txt").read_text() == "xx"


def test_a_confirmed_draft_keeps_its_id_in_sight():
    first = (review := confirmed()).apply()[0].finding_id
    review.decide(ADA, first, "vuln", places=[CART])
    [second] = review.apply()
    assert [name.rpartition("-")[0] for name in (first, second.finding_id)] == [f"{ONE}.review"] * 2


@pytest.mark.parametrize(
    "cell",
    [
        "views.py:1-3;views.py:12",
        " ./views.py:1-3 ; views.py:12-12 ; ",
        "views.py:1-3, views.py:12",
        "views.py:1-3\nviews.py:12\nviews.py:12",
    ],
)
def test_places_are_read_as_people_type_them(cell):
    edited_sheet(review := Review("mine"), decision="vuln", places=cell)
    import_sheet(review, "back.csv", ADA)
    assert places(review) == {ONE: [ORDER, "views.py:12-12"]}


@pytest.mark.parametrize(
    ("decision", "cell", "message"),
    [
        ("vuln", "views.py", "path:first-last"),
        ("vuln", "views.py:9-3", "path:first-last"),
        ("vuln", "view.py:1-3", "has no file 'view.py'"),
        ("vuln", "views.py:1-300", "goes beyond"),
        ("", CART, "fill in the decision"),
    ],
)
def test_a_wrong_place_saves_nothing(decision, cell, message):
    edited_sheet(review := Review("mine"), decision=decision, places=cell)
    with pytest.raises(ValueError, match=rf"line \d+: .*{message}"):
        import_sheet(review, "back.csv", ADA)
    assert not Path("reviews").exists()


def test_only_a_flaw_of_an_audit_has_places_and_it_keeps_one():
    with pytest.raises(ValueError, match="at least one location"):
        Review("mine").decide(ADA, ONE, "vuln", places=[])
    with pytest.raises(ValueError, match="only a flaw of an audit"):
        Review(write_jsonl(Path("b.jsonl"), sourced(1))).decide(ADA, "v0", "vuln", places=[CART])


def test_an_older_sheet_does_not_take_back_the_places_of_another_reviewer():
    edited_sheet(review := Review("mine"), decision="vuln")
    review.decide(ADA, ONE, "vuln", places=[CART])
    review.apply()
    assert (import_sheet(review, "back.csv", BO), review.pending()) == (1, [])
    review.decide(BO, ONE, "vuln", places=[NOTE])
    assert len(review.disputed()) == 1


def test_suggestions_are_in_the_sheet_and_count_for_nothing():
    rows = [json.loads(line) for line in SLICE.read_text().splitlines()]
    rows[0]["extra"] = {"suggested_cwe": ["CWE-639"], "suggested_cwe_from": "the advisory"}
    rows[0]["extra"]["suggested_places"] = [{"place": CART, "reason": "calls show_order"}]
    write_jsonl(SLICE, rows)
    line = edited_sheet(review := Review("mine"), decision="vuln")
    suggested = [value for name, value in line.items() if "suggested" in name]
    assert suggested == [CART, "calls show_order", "CWE-639", "from the advisory"]
    import_sheet(review, "back.csv", ADA)
    assert [(row.places, row.cwe) for row in review.pending()] == [([ORDER], [])]


def test_the_places_at_the_fixed_commit_follow_through_a_rename(tmp_path_factory):
    clone, names = tmp_path_factory.mktemp("moved"), ("order", "invoice")
    routes = handlers("cart", "note")
    commit(clone, {"views.py": handlers(*names), "@routes.py": routes})
    (clone / "@routes.py").unlink()
    commit(clone, {"urls.py": f"# Routes\n{routes}"}, "Rename")
    commit(clone, {"views.py": handlers(*names, fixed=names[:1])}, f"Check the owner ({ONE})")
    import_history(clone, "acme/moved", name="moved", commit="HEAD~2")
    (review := Review("moved")).decide(ADA, ONE, "vuln", places=["@routes.py:6-8", ORDER])
    assert review.apply()[0].fixed_places == ["views.py:1-4", "urls.py:7-9"]
    assert edited_sheet(review, decision="vuln")["places"].startswith("'@routes.py")
    import_sheet(review, "back.csv", BO)
    review.decide(ADA, ONE, "vuln", places=["@routes.py:6-8"])
    assert review.pending()[0].fixed_places == ["urls.py:7-9"]


def test_with_no_clone_a_flaw_with_new_places_cannot_be_paired(clone):
    shutil.rmtree(clone)
    (review := Review("mine")).decide(ADA, ONE, "vuln", places=[CART])
    assert [(row.fixed_commit, row.fixed_places) for row in review.pending()] == [(None, None)]


def test_code_contains_filters_an_audit_by_its_places():
    session = Session(Review("mine"), ADA, blind=True)
    session.filter("all", text="SHOW_INVOICE")
    assert session.list.listed == [TWO]


def sample_after(review):
    """With the ids of its findings on the cart and on the note."""
    sample = unmatched_after(review, "release.toml")
    return sample, *sorted(sample.rows, key=lambda name: sample.rows[name].line)


def test_one_review_of_drafts_and_findings_gives_the_release_its_key(cli, vault):
    assert cli("run", "release.toml").status == 0
    sample, cart, note = sample_after(review := confirmed())
    sample.decide(ADA, cart, "vuln", same_as=ONE)
    sample.decide(ADA, note, "secure")
    assert (places(review), sample.pending()) == ({ONE: [ORDER, CART], TWO: [INVOICE]}, [])
    assert "without --unmatched" in cli("review", "mine", "--unmatched", "--apply").out
    assert cli("review", "mine", "--apply").status == 0
    assert (recalls(call=False), list(vault.iterdir())) == ([0.5, 1], [])
    pool = open_reviews("release.toml", unmatched=True)[0].labelled_pool()
    assert pool["reviewed"].all() and sorted(pool["real"]) == [0, 1]
    assert not any("unmatched" in each.read_text() for each in Path("reviews").rglob("*.jsonl"))


def test_a_findings_place_goes_with_the_decision_that_added_it(cli):
    cli("run", "release.toml")
    sample, cart, note = sample_after(review := confirmed())
    review.decide(BO, ONE, "vuln", places=[ORDER, NOTE], cwe=["639"])
    sample.decide(ADA, cart, "vuln", same_as=ONE)
    assert (places(review)[ONE], review.pending()[0].cwe) == ([ORDER, NOTE, CART], ["CWE-639"])
    sample.decide(ADA, cart, "vuln", same_as=TWO)
    assert places(review) == {ONE: [ORDER, NOTE], TWO: [INVOICE, CART]}
    sample.decide(ADA, note, "vuln", same_as=ONE)
    sample.undo(ADA)
    sample.decide(ADA, cart, "secure")
    assert places(review) == {ONE: [ORDER, NOTE], TWO: [INVOICE]}
    review.decide(ADA, TWO, "oos")
    for label, flaw, message in (("vuln", TWO, "no confirmed flaw"), ("oos", ONE, "label vuln")):
        with pytest.raises(ValueError, match=message):
            sample.decide(ADA, cart, label, same_as=flaw)


def test_the_sample_has_the_findings_on_a_rejected_draft_and_a_column_for_the_flaw(cli):
    cli("run", "release.toml")
    (review := confirmed()).decide(ADA, TWO, "oos")
    sample, invoice, *_ = sample_after(review)
    assert sample.rows[invoice].places == [INVOICE]
    export_sheet(sample, "runs/mine/out.csv")
    assert "same_as" in Path("runs/mine/out.csv").read_text().split("\n")[0]
    Path("back.csv").write_text(f"finding_id,decision,same_as\n{invoice},vuln,{ONE}\n")
    assert [import_sheet(sample, "back.csv", ADA) for _ in range(2)] == [1, 0]
    assert places(review)[ONE] == [ORDER, INVOICE]


def test_the_frozen_log_of_version_3(tmp_path_factory):
    folder = shutil.copytree(FROZEN / "review-3", tmp_path_factory.mktemp("frozen") / "workspace")
    review = Review("mine", folder)
    assert [(row.ground_truth, row.places, row.fixed_places) for row in review.pending()] == [
        ("vuln", [ORDER, CART], ["views.py:1-4", "views.py:13-15"]),
        ("oos", [INVOICE], read_slice(review.slice.path)[1].fixed_places),
    ]
    assert review.log[-1].is_note and review.disputed() == []
    [log] = folder.glob("runs/mine/unmatched-*/*.jsonl")
    assert Entry.model_validate_json(log.read_text()).decision.same_as == ONE
