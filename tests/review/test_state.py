"""Which decisions hold for a slice, as its files change."""

import datetime
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from made import FROZEN, always, release_file, row, sourced, write_jsonl

from sota_bench.review import Review, Reviewer, open_reviews
from sota_bench.workbench import reviews
from sota_bench.workbench.review_widget.session import Session

ROWS = sourced(3)
ADA = Reviewer("ada")
NO_IMPACT = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:N"
BARE = "id,label\na,vuln\nb,secure\n"
CODE = "id,label,code\na,vuln,eval(x)\nb,secure,int(x)\n"


def table(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)
    return Review(path)


def corrected(review):
    return [each.supersedes for each in review.pending()]


def ids_on(review, name):
    return [each.id for each in review.now().in_force(name)]


@pytest.fixture
def review():
    return Review(write_jsonl(Path("mine.jsonl"), ROWS))


@pytest.mark.parametrize("text", [BARE, CODE])
def test_namesakes_share_no_decision(cli, text):
    table("web/labels.csv", text).decide(ADA, "a", "oos")
    other = table("api/labels.csv", text)
    assert cli("review", "api/labels.csv", "--apply", "--json").value["added"] == []
    assert (other.log, corrected(Review("web/labels.csv"))) == ([], ["a"])


@pytest.mark.parametrize("text", [BARE, CODE])
@pytest.mark.parametrize("new", ["labels.csv", "web/renamed.csv"])
def test_decisions_follow_a_slice_that_is_moved_or_renamed(cli, text, new):
    table("web/labels.csv", text).decide(ADA, "a", "oos")
    Path("web/labels.csv").rename(new)
    assert corrected(Review(new)) == ["a"]
    other = table("api/labels.csv", text.replace("eval", "exec") + "c,vuln\n" * (text == BARE))
    assert corrected(other) == []
    assert "web/labels.csv, which is gone" in cli("review", "api/labels.csv", "--summary").out


@pytest.mark.parametrize(
    ("old", "new", "label", "holds"),
    [
        ("eval(x)", "safe(x)", "secure", False),
        ("a,vuln", "a,secure", "vuln", False),
        ("a,vuln", "a,oos", "oos", True),
        ("int(x)", "float(x)", "oos", True),
    ],
)
def test_a_decision_lapses_when_its_row_is_edited(cli, old, new, label, holds):
    (review := table("labels.csv", CODE)).decide(ADA, "a", label)
    Path("labels.csv").write_text(CODE.replace(old, new))
    assert bool(review.now().in_force("a")) == holds
    planned = cli("review", "labels.csv", "--apply", "--dry-run", "--json").value
    assert planned["outdated"] == ([] if holds else ["a"])
    if not holds:
        assert planned["changes"] == []
        review.decide(ADA, "a", "wontfix", blind=True)
        assert (corrected(review), review.log[-1].blind) == (["a"], False)


def test_a_row_that_was_edited_since_it_was_read_is_not_decided():
    review = table("labels.csv", CODE)
    assert "a" in review.rows
    Path("labels.csv").write_text(CODE.replace("eval", "print"))
    with pytest.raises(ValueError, match="edited on disk"):
        review.decide(ADA, "a", "secure")


def test_an_applied_decision_does_not_take_back_a_later_correction(review):
    review.decide(ADA, "v0", "oos")
    [first] = review.apply()
    later = replace(ROWS[0], finding_id="by-hand", supersedes=first.finding_id)
    write_jsonl(Path("mine.jsonl"), [*ROWS, first, later])
    assert review.pending() == []


@pytest.mark.parametrize("name", ["labels.csv", "decode_v1"])
def test_an_open_review_follows_apply_into_the_new_file(cli, name):
    Path("labels.csv").write_text(CODE)
    review = Review(name)
    first, second = list(review.rows)[:2]
    review.decide(ADA, first, "oos")
    assert cli("review", name, "--apply").status == 0
    assert list(reviews.corrections([review])["state"]) == ["applied"]
    with pytest.raises(ValueError, match="has been applied"):
        review.undo(ADA)
    review.decide(ADA, second, "wontfix")
    assert len(cli("review", name, "--apply", "--json").value["added"]) == 1


def test_a_table_that_is_edited_after_apply_says_what_to_do(cli):
    (review := table("labels.csv", CODE)).decide(ADA, "a", "oos")
    review.apply()
    Path("labels.csv").write_text(f"{CODE}c,vuln,exec(x)\n")
    assert "c" in review.rows
    assert "does not continue" in cli("review", "labels.csv", "--apply", "--dry-run").out


def test_the_summary_shows_what_another_reviewer_has_saved_since(review):
    for name, label in (("v0", "vuln"), ("s0", "secure")):
        review.decide(ADA, name, label)
        assert len(reviews.agreement([review])) == (0 if name == "v0" else 2)
        Review("mine.jsonl").decide(Reviewer("bo"), name, label)
    assert list(reviews.agreement([review])["value"]) == [1, 1]


def test_a_slice_that_nobody_has_reviewed_is_not_read_for_the_summary():
    Path("mine.jsonl").write_text("not a slice")
    assert reviews.progress([Review("mine.jsonl")]).empty


def test_apply_finds_the_decisions_beside_a_release_in_another_folder(cli):
    file = release_file(Path("sub"), ROWS, always(ROWS, "vuln"), always(ROWS, "vuln"))
    open_reviews(file)[0].decide(ADA, "v0", "oos")
    done = cli("review", "sub/mine.jsonl", "--release", file, "--apply", "--json")
    assert len(done.value["added"]) == 1


def test_a_half_written_line_spoils_no_later_decision(review):
    review.decide(ada := Reviewer("ada"), "v0", "oos")
    [file] = Path("reviews/mine").iterdir()
    file.write_text(file.read_text() + '{"format_version": 2, "id": "the disk is fu')
    review.decide(ada, "v1", "oos")
    assert corrected(Review("mine.jsonl")) == ["v0", "v1"]
    file.write_text(file.read_text() + "\n")
    with pytest.raises(ValueError, match=r"line 2: .* restore that line, or delete it \(in .*ada-"):
        review.pending()
    assert Review(write_jsonl(Path("other.jsonl"), ROWS)).pending() == []


def test_a_later_decision_wins_over_one_from_a_clock_that_was_ahead(review):
    review.decide(ADA, "v0", "oos")
    [file] = Path("reviews/mine").iterdir()
    ahead = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1)
    file.write_text(json.dumps(json.loads(file.read_text()) | {"time": ahead.isoformat()}) + "\n")
    review.decide(Reviewer("ada"), "v0", "wontfix")
    assert [each.ground_truth for each in Review("mine.jsonl").pending()] == ["wontfix"]


def test_a_flaw_with_no_impact_is_refused_and_one_in_an_old_log_is_held_back(review, cli):
    for label in ("vuln", "wontfix"):
        with pytest.raises(ValueError, match="no impact"):
            review.decide(ADA, "v0", label, vector=NO_IMPACT)
    old = {"format_version": 1, "id": "1", "time": "2026-01-01T00:00:00Z", "reviewer": "ada"}
    old |= {"by": "model", "row": "v0"}
    old["decision"] = {"label": "vuln", "vector": NO_IMPACT, "cwe": ["CWE-0"]}
    write_jsonl(Path("reviews/mine/ada-1.jsonl"), [old])
    review.decide(ADA, "v1", "oos")
    assert "Held back v0: a flaw with no impact" in cli("review", "mine.jsonl", "--apply").out
    assert list(reviews.corrections([review])["state"]) == ["applied", "held back"]


def test_a_secure_row_that_becomes_a_flaw_loses_its_rating_of_none():
    rated = replace(ROWS[1], expected_cvss_vector=NO_IMPACT, expected_cvss_band="none")
    review = Review(write_jsonl(Path("mine.jsonl"), [rated]))
    review.decide(ADA, "s0", "vuln")
    [new] = review.apply()
    assert (new.expected_cvss_vector, new.expected_cvss_band) == (None, None)


def test_one_conflict_does_not_stop_the_other_corrections():
    copies = [replace(ROWS[0], finding_id=f"copy{n}", pair_id=None) for n in range(8)]
    review = Review(write_jsonl(Path("mine.jsonl"), [*ROWS, *copies]))
    review.decide(ADA, "copy7", "secure")
    review.decide(ADA, "v1", "oos")
    assert [each.supersedes for each in review.apply()] == ["v1"]
    assert "same input have different labels: copy7, v0" in review.plan().held["copy7"]
    for each in (ROWS[0], *copies):
        review.decide(ADA, each.finding_id, "secure")
    assert len(review.apply()) == 9


def test_an_added_row_that_could_not_be_applied_is_refused(review):
    new = {"file": "a.py", "line": 1, "source": {"a.py": "new()"}}
    name = review.add(ADA, "vuln", **new)
    for fields in (new, {"file": "b.py", "line": 1, "source": ROWS[0].source}):
        with pytest.raises(ValueError, match="another label"):
            review.add(ADA, "secure", **fields)
    with pytest.raises(ValueError, match="its source has no file"):
        review.add(ADA, "vuln", **new | {"file": "b.py"})
    review.decide(ADA, "v0", "oos")
    for who, wanted in ((Reviewer("bo"), name), (ADA, "v0")):
        with pytest.raises(ValueError, match="only a row that you added"):
            review.remove(who, wanted)
    review.remove(ADA, name)
    assert corrected(review) == ["v0"]


def test_undoing_a_settlement_keeps_the_settlers_own_label(review):
    review.decide(Reviewer("bo"), "v0", "secure")
    review.decide(ADA, "v0", "vuln")
    review.decide(ADA, "v0", "vuln", settles=ids_on(review, "v0"))
    review.undo(ADA)
    assert review.disputed() == ["v0"]


def test_code_that_systems_are_not_shown_is_shown_to_the_reviewer():
    rows = [row("a", extra={"code": "eval(x)"}, commit_sha="a" * 40)]
    card = Session(Review(write_jsonl(Path("mine.jsonl"), rows)), ADA, True).card()
    assert "eval" in str(card["code"])


def test_the_frozen_log_of_version_2():
    shutil.copytree(FROZEN / "review-2", Path(), dirs_exist_ok=True)
    review = Review("web/labels.csv")
    assert [(each.supersedes, each.ground_truth) for each in review.pending()] == [
        ("a", "wontfix"),
        (None, "secure"),
    ]
    assert (len(review.log), review.disputed(), list(review.notices())) == (6, [], [])
    assert review.seen(Reviewer("third")).covers(review.now(), review.rows["b"])
    Path("web/labels.csv").rename("moved.csv")
    assert len(Review("moved.csv").pending()) == 2
