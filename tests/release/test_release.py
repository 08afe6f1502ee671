import shutil

import pytest
from made import ROOT, always, release_file, right_on, row, twins, write_jsonl

from sota_bench.formats import read_slice
from sota_bench.release import history, open_release
from sota_bench.release.sentences import caveats
from sota_bench.workbench import frames, metrics_by, overview

OLD = twins(30, groups=10, evidence_date="2026-01-01")
NEW = twins(30, groups=10, start=30, evidence_date="2026-09-01")
ROWS = OLD + NEW


def pinned(folder, gains, label="first", settings="", rows=ROWS):
    file = release_file(folder, rows, always(rows, "vuln"), right_on(rows, gains), label, settings)
    history.store(release := open_release(file))
    return release


@pytest.mark.parametrize(
    ("settings", "rows", "mark"),
    [
        ("model_cutoff = 2025-12-31", 120, None),
        ("model_cutoff = 2026-01-01", 60, None),
        ("model_cutoff = 2026-01-01\nkeep_older_rows = true", 120, "60 rows"),
        ("model_cutoff = 2026-09-01", 120, "no row is dated after"),
        ("", 120, "not given"),
    ],
)
def test_the_cutoff_decides_which_rows_count(tmp_path, settings, rows, mark):
    release = pinned(tmp_path, range(40), settings=settings)
    assert len(release.slices["mine"].selection.rows) == rows
    marks = [line for line in caveats(release) if "possibly contaminated" in line]
    assert [mark in line for line in marks] == ([True] if mark else [])


def test_every_registered_slice_is_accounted_for(tmp_path):
    write_jsonl(tmp_path / "datasets" / "other.jsonl", twins(2))
    (tmp_path / "datasets" / "other.slice.toml").write_text(
        'format_version = 1\nregistered = 2026-01-01\nprimary_metric = "recall"\n'
    )
    release = pinned(tmp_path, ())
    left_out = [line for line in caveats(release) if "did not run" in line]
    assert left_out == ["other did not run: not listed in the release file."]
    assert "authz_v1" in release.not_run


def test_the_registration_fixes_the_metric_and_the_headline_split(tmp_path):
    (tmp_path / "mine.slice.toml").write_text(
        'format_version = 1\nregistered = 2026-01-01\nprimary_metric = "specificity"\n'
        'headline_split = "test"\n'
    )
    rows = twins(10, split="dev") + twins(10, start=10, split="test")
    release = pinned(tmp_path, range(12), rows=rows)
    primary = release.slices["mine"].comparisons["method"].primary
    assert (primary.metric, primary.delta) == ("specificity", 0.2)
    by_split = metrics_by(release.answers().query("system == 'method'"), "split", "specificity")
    assert list(by_split["specificity"]) == [1, 0.2]


def test_the_same_result_finds_its_pin_and_another_is_disclosed(tmp_path):
    first = pinned(tmp_path, range(20))
    assert pinned(tmp_path, range(20)).pins == first.pins
    second = pinned(tmp_path, range(40))
    assert len(list(tmp_path.glob("baselines/first/*.json"))) == 2
    assert any("result 2 of method" in line for line in caveats(second))
    marks = frames.history(second).query("slice == 'mine'")["marks"]
    assert ["revised since" in each for each in marks] == [True, False]


def test_movement_is_taken_from_the_result_that_stands(tmp_path):
    for gains, date in ((20, "2062"), (50, "2062"), (20, "2062"), (20, "2026")):
        last = pinned(tmp_path, range(gains), "first", f"date = {date}-03-01")
    assert any("result 4 of method" in line for line in caveats(last))
    [movement] = pinned(tmp_path, range(20), "second", "date = 2026-06-01").movements
    assert movement.moved == 0


def test_a_method_does_not_follow_the_reference_detector_of_its_name(tmp_path):
    rows = read_slice("decode_v1")
    write_jsonl(tmp_path / "said.jsonl", [{"id": r.finding_id, "flagged": True} for r in rows])
    (file := tmp_path / "release.toml").write_text(
        'label = "a-model"\ndate = 2062-01-01\nslices = ["decode_v1"]\n'
        'naive = { name = "naive", predictions = "said.jsonl" }\n'
        'methods = [{ name = "sibling-guard", predictions = "said.jsonl" }]\n'
    )
    assert set(frames.history(open_release(file))["release"]) == {"a-model"}
    shutil.copytree(ROOT / "baselines", tmp_path / "baselines")
    release = open_release(file)
    assert any("authz_v1, " in each and "did not run" in each for each in caveats(release))
    history = frames.history(release).query("slice == 'decode_v1'")
    assert set(history["release"]) == {"reference-detectors", "a-model"}
    assert release.movements == []


def test_missing_answers_are_told(tmp_path):
    file = release_file(tmp_path, ROWS, always(OLD, "vuln"), always(ROWS, "vuln"))
    assert any("Of 120, in the mean run: naive 60." in line for line in caveats(open_release(file)))


def test_movement_is_graded_again_on_the_rows_that_count_for_both(tmp_path):
    pinned(tmp_path, range(36), "first", "date = 2026-06-01\nmodel_cutoff = 2025-12-01")
    later = pinned(tmp_path, range(54), "second", "date = 2026-10-01\nmodel_cutoff = 2026-05-01")
    [movement] = later.movements
    assert (movement.since, movement.moved) == ("first", pytest.approx((24 - 6) / 30))
    assert 0 < movement.low < movement.moved < movement.high
    assert "60 rows" in movement.basis


@pytest.mark.parametrize(("rows", "moved"), [(ROWS, pytest.approx(0.25)), (NEW, None)])
def test_without_the_runs_only_like_pins_give_a_movement(tmp_path, rows, moved):
    pinned(tmp_path, range(15), "first")
    for file in tmp_path.glob("runs/graded/*"):
        file.unlink()
    [movement] = pinned(tmp_path, range(30), "second", rows=rows).movements
    assert (movement.moved, movement.low) == (moved, None)


@pytest.mark.parametrize(
    "edit", [('"pair_correct": 0.25', '"pair_correct": 0.75'), ('"first"', '"best"')]
)
def test_an_edited_pin_stops_the_next_release(tmp_path, edit):
    pinned(tmp_path, range(15))
    [file] = tmp_path.glob("baselines/first/*.json")
    file.write_text(file.read_text().replace(*edit))
    with pytest.raises(ValueError, match="edited"):
        pinned(tmp_path, range(30), "second")


def test_only_the_primary_comparison_escapes_correction(tmp_path):
    file = release_file(tmp_path, ROWS, always(ROWS, "vuln"), right_on(ROWS, range(30)))
    other = '[[methods]]\nname = "other"\npredictions = "method.jsonl"\n'
    file.write_text('primary = { method = "other" }\n' + file.read_text() + other)
    comparisons = open_release(file).slices["mine"].comparisons
    assert comparisons["other"].primary.holm_p is None
    assert comparisons["method"].primary.holm_p > comparisons["method"].primary.p_value


def test_an_embargoed_row_reaches_no_frame(tmp_path):
    rows = [*ROWS, row("v99", "secure", embargo=True, family="hidden")]
    release = pinned(tmp_path, range(100), rows=rows)
    tables = (frames.scores, frames.intervals, frames.deltas, frames.history, overview.provenance)
    for frame in (release.answers(floors=True), *(table(release) for table in tables)):
        text = frame.to_csv()
        assert "v99" not in text
        assert "hidden" not in text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("repeat = 3", "repeat: unknown key"),
        ("repeats = 0", "repeats: "),
        ("date = 20260101", "YYYY-MM-DD"),
        ('primary = { method = "nobody" }', "not among the methods"),
        ("model = ", "line 3"),
    ],
)
def test_a_wrong_release_file_says_what_and_where(tmp_path, settings, message):
    with pytest.raises(ValueError, match=rf"{message}.*release\.toml"):
        pinned(tmp_path, (), settings=settings)


def test_predictions_for_another_slice_are_refused(tmp_path):
    file = release_file(tmp_path, OLD, always(OLD, "vuln"), [])
    write_jsonl(tmp_path / "method.jsonl", always(NEW, "vuln"))
    with pytest.warns(UserWarning, match="60"), pytest.raises(ValueError, match="no prediction of"):
        open_release(file)
