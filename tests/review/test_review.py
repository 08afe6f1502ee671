import shutil
import subprocess
from dataclasses import replace

import pytest
from made import ROOT, always, release_file, right_on, said, twins, write_jsonl

from sota_bench.core.units import scored_rows
from sota_bench.corpus.building import build_slice
from sota_bench.formats import read_slice
from sota_bench.loop import load_baseline
from sota_bench.release import history, open_release
from sota_bench.review import Review, Reviewer, open_reviews
from sota_bench.workbench import reviews

ROWS = twins(40, groups=10, evidence_date="2026-01-01")
READ = "CVSS:3.1/AV:N/AC:L/PR:L/UI:N/S:U/C:H/I:N/A:N"


def ids_on(review, name):
    return [each.id for each in review.now().in_force(name)]


@pytest.fixture
def review(tmp_path):
    file = release_file(tmp_path, ROWS, always(ROWS, "vuln"), right_on(ROWS, range(20)))
    return open_reviews(file)[0]


def swap(review, pair, name="ada"):
    reviewer = Reviewer(name)
    review.decide(reviewer, f"v{pair}", "secure")
    review.decide(reviewer, f"s{pair}", "vuln")


def test_a_decision_is_on_disk_with_who_when_and_why(review, tmp_path):
    review.decide(Reviewer("judge", is_model=True), "s0", " VULNERABLE", reason="No owner check.")
    [file] = tmp_path.glob("reviews/mine/judge-*.jsonl")
    file.write_text(file.read_text() + '{"format_version": 1, "id": "cut sh')
    [entry] = Review("mine.jsonl").log
    assert (entry.reviewer, entry.by, entry.decision.label) == ("judge", "model", "vuln")
    assert entry.time.tzinfo
    assert review.pending()[0].notes == "Model-labelled by judge: No owner check."


@pytest.mark.parametrize(
    ("name", "label", "others", "message"),
    [
        ("v0", "perhaps", {}, "must be one of"),
        ("v0", "vuln", {"vector": "AV:N"}, "AC is missing"),
        ("v0", "vuln", {"cwe": ["access"]}, "CWE-862"),
        ("v0", "vuln", {"cwe": ["CWE-0"]}, "CWE-862"),
        ("v0", "vuln", {"cwe": ["CWE-862639"]}, "CWE-862"),
        ("nobody", "vuln", {}, "no row 'nobody'"),
    ],
)
def test_a_wrong_decision_is_refused_and_not_saved(review, tmp_path, name, label, others, message):
    with pytest.raises(ValueError, match=message):
        review.decide(Reviewer("ada"), name, label, **others)
    assert not (tmp_path / "reviews").exists()


def test_undo_reaches_into_an_earlier_session_and_never_restores_blindness(review):
    review.decide(Reviewer("ada"), "v0", "secure", blind=True)
    review.decide(Reviewer("bo"), "v1", "oos", blind=True)
    later, ada = Review("mine.jsonl"), Reviewer("ada")
    assert later.undo(ada).row == "v0"
    with pytest.raises(ValueError, match="nothing of yours"):
        later.undo(ada)
    assert [row.supersedes for row in Review("mine.jsonl").pending()] == ["v1"]
    later.decide(ada, "v0", "vuln", blind=True)
    assert dict(reviews.progress([later]).set_index("reviewer")["blind"]) == {"ada": 0, "bo": 1}


def test_two_clones_merge_in_git_without_conflict(review, tmp_path):
    def git(*arguments, cwd=tmp_path):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=cwd, check=True, capture_output=True)

    git("init")
    git("add", "mine.jsonl")
    git("commit", "-m", "Add the slice")
    git("clone", ".", "laptop")
    for folder, pair in ((tmp_path, 0), (tmp_path / "laptop", 1)):
        swap(Review("mine.jsonl", folder), pair)
        git("add", "reviews", cwd=folder)
        git("commit", "-m", "Review", cwd=folder)
    git("pull", "--no-rebase", "--no-edit", "laptop")
    assert len(Review("mine.jsonl").pending()) == 4


def test_a_dispute_waits_for_adjudication_and_can_be_reopened(review):
    review.decide(Reviewer("ada"), "v0", "secure")
    review.decide(Reviewer("bo"), "v0", "vuln")
    assert (review.disputed(), review.apply()) == (["v0"], [])
    assert list(reviews.disputes([review])["label"]) == ["secure", "vuln"]
    review.decide(Reviewer("cy"), "v0", "undecidable", settles=ids_on(review, "v0"))
    assert [row.ground_truth for row in review.pending()] == ["undecidable"]
    review.decide(Reviewer("ada"), "v0", "secure")
    assert review.disputed() == ["v0"]


def test_agreement_on_a_table_worked_by_hand(review):
    labels = {"ada": "vvvvvsssss", "bo": "vvvvssssvv"}
    for name, letters in labels.items():
        for number, letter in enumerate(letters):
            review.decide(Reviewer(name), f"v{number}", {"v": "vuln", "s": "secure"}[letter])
    review.decide(Reviewer("bo"), "v9", "secure", reason="Changed after seeing the key.")
    review.decide(Reviewer("bo"), "v20", "vuln")
    # Seven of ten agree. By chance: 0.5 for kappa; 1 - 2 * 11 * 9 / (20 * 19) for alpha.
    expected = [(0.7 - 0.5) / 0.5, 1 - 0.3 / (2 * 11 * 9 / (20 * 19))]
    assert list(reviews.agreement([review])["value"]) == pytest.approx(expected)


def test_applying_appends_corrections_and_regrades_stored_runs(review, tmp_path):
    history.store(review.release)
    text, [pin] = (tmp_path / "mine.jsonl").read_text(), tmp_path.glob("baselines/*/*.json")
    swap(review, 0)
    review.decide(Reviewer("ada"), "v1", "vuln", cwe=["862"])  # confirms the row as it is
    review.decide(Reviewer("ada"), "v2", "vuln", vector=READ, owasp=["API1:2023"])
    assert list(reviews.effect([review])["delta"]) == pytest.approx([20 / 40, 19 / 40])

    new = review.apply()
    assert [row.supersedes for row in new] == ["v0", "s0", "v2"]
    assert (new[2].expected_cvss_band, new[2].evidence_date) == ("medium", "2026-01-01")
    assert (tmp_path / "mine.jsonl").read_text().startswith(text)
    assert review.apply() == []

    [after] = open_reviews("release.toml")
    comparison = after.release.slices["mine"].comparisons["method"]
    assert comparison.primary.delta == pytest.approx(19 / 40)
    assert comparison.method.mean["n_missing_predictions"] == 0
    assert list(reviews.effect([after])["delta"]) == pytest.approx([20 / 40, 19 / 40])
    assert load_baseline(pin).delta["pair_correct"] == 0.5


def test_movement_across_a_review_grades_both_releases_on_the_new_labels(review, tmp_path):
    history.store(review.release)
    swap(review, 0)
    review.apply()
    file = tmp_path / "release.toml"
    file.write_text(file.read_text().replace("first", "second"))
    [movement] = open_release(file).movements
    assert (movement.moved, "80 rows" in movement.basis) == (0, True)


def test_a_correction_can_be_corrected(review):
    for label in ("undecidable", "vuln"):
        name = next(row.finding_id for row in review.rows.values() if row.file == "v0.py")
        review.decide(Reviewer("ada"), name, label)
        assert len(review.apply()) == 1
    assert open_release("release.toml").slices["mine"].systems["method"].scores.mean["tp"] == 40


def test_an_added_row_joins_the_slice_unless_it_is_undone(review):
    ada = Reviewer("ada")
    kept = review.add(ada, "vuln", file="new.py", line=1, source={"new.py": "pass"})
    review.add(ada, "secure", file="mistake.py", line=1)
    review.undo(ada)
    assert kept in Review("mine.jsonl").queue()
    assert [row.finding_id for row in review.apply()] == [kept]
    assert review.apply() == []
    assert read_slice("mine.jsonl")[-1].evidence_date is None


@pytest.mark.slow
def test_an_embedded_slice_is_corrected_in_a_copy_and_needs_no_new_call(cli, tmp_path):
    before = (ROOT / "datasets" / "decode_v1.jsonl").read_bytes()
    open_release()
    journals = {file: file.read_bytes() for file in tmp_path.glob("runs/**/*.jsonl")}
    review = Review("decode_v1")
    review.decide(Reviewer("ada"), next(iter(review.rows)), "secure")
    assert cli("review", "decode_v1", "--apply", "--json").value["version"] == 2
    assert (ROOT / "datasets" / "decode_v1.jsonl").read_bytes() == before
    assert open_release().slices["decode_v1"].systems["sibling-guard"].scores.mean["n_pairs"] == 15
    assert {file: file.read_bytes() for file in tmp_path.glob("runs/**/*.jsonl")} == journals
    assert "after review" in cli("review", "decode_v1", "--summary").out


def test_building_again_keeps_a_correction(tmp_path):
    shutil.copytree(
        ROOT / "datasets" / "apps" / "frames", tmp_path / "datasets" / "apps" / "frames"
    )
    built, review = build_slice("decode_v1"), Review("decode_v1")
    review.decide(Reviewer("ada"), built[0].finding_id, "vuln", cwe=["CWE-20"])
    review.apply()
    assert build_slice("decode_v1") == []
    assert len(scored_rows(read_slice("decode_v1"))) == len(built)


def test_the_queue_leads_with_doubt_and_both_directions_among_random_rows(tmp_path):
    rows = twins(500, groups=20)
    naive, method = right_on(rows, range(10, 20)), right_on(rows, range(10))
    for answers in (naive, method):  # all systems miss one flaw, and clear every later twin
        answers[40:] = [said(row.finding_id, row.ground_truth) for row in rows[40:]]
        answers[998] = said("v499", "secure")
    [review] = open_reviews(release_file(tmp_path, rows, naive, method))
    order = review.queue()
    first = {int(name[1:]) for name in order[:20]}
    assert sorted(order) == sorted(review.rows)
    assert "v499" in order[:20]
    assert all(first & set(kind) for kind in (range(10), range(10, 20), range(20, 499)))
    assert order == open_reviews("release.toml")[0].queue()


def test_embargoed_rows_are_not_reviewed(tmp_path):
    file = write_jsonl(tmp_path / "mine.jsonl", [ROWS[0], replace(ROWS[1], embargo=True)])
    assert Review(file).queue() == ["v0"]


def test_two_adjudicators_who_did_not_see_each_other_are_in_dispute(review):
    review.decide(Reviewer("ada"), "v0", "secure")
    review.decide(Reviewer("bo"), "v0", "vuln")
    elsewhere, seen = Review("mine.jsonl"), ids_on(review, "v0")
    review.decide(Reviewer("cy"), "v0", "vuln", settles=ids_on(review, "v0"))
    elsewhere.decide(Reviewer("di"), "v0", "secure", settles=seen)
    assert list(reviews.disputes([Review("mine.jsonl")])["reviewer"]) == ["cy", "di"]


def test_undoing_after_the_label_was_shown_buys_no_agreement(review):
    ada, bo = Reviewer("ada"), Reviewer("bo")
    for name, label, guess in (("v0", "vuln", "secure"), ("s0", "secure", "vuln")):
        review.decide(bo, name, label)
        review.decide(ada, name, guess, blind=True)
        review.undo(ada)
        review.decide(ada, name, label)
    assert reviews.agreement([review])["value"][0] == -1


def test_undo_goes_back_step_by_step_and_stops_at_what_is_applied(review):
    ada = Reviewer("ada")
    review.decide(ada, "v0", "secure")
    review.apply()
    for note in ("", "No", "No check"):
        review.decide(ada, "v1", "oos", reason=note)
    assert [review.undo(ada).decision.reason for _ in range(3)] == ["No check", "No", ""]
    assert review.pending() == []
    with pytest.raises(ValueError, match="has been applied"):
        review.undo(ada)


def test_a_model_cannot_review_under_the_login():
    with pytest.raises(ValueError, match="reviewer's name"):
        Reviewer(is_model=True)


def test_a_settlement_keeps_a_class_that_only_one_gave_and_a_note_leaves_it_alone(review):
    ada, bo = Reviewer("ada"), Reviewer("bo")
    review.decide(ada, "v0", "vuln")
    review.decide(bo, "v0", "wontfix", cwe=["639"])
    review.decide(ada, "v0", "vuln", settles=ids_on(review, "v0"))
    review.decide(bo, "v0", "wontfix", cwe=["639"], reason="The maintainers said so.")
    assert [(row.ground_truth, row.cwe) for row in review.pending()] == [("vuln", ["CWE-639"])]
    review.decide(bo, "v0", "wontfix", cwe=["639"], reason="The maintainers said so.")
    assert review.disputed() == ["v0"]


def test_a_row_that_a_review_has_corrected_is_not_decided_blind(review):
    review.decide(Reviewer("ada"), "v0", "oos", blind=True)
    review.decide(Reviewer("bo"), "v0", "oos", blind=True)
    review.apply()
    review.decide(Reviewer("cy"), "v0", "oos", blind=True)
    assert [each.blind for each in review.log] == [True, True, False]
