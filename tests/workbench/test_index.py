"""The history of a workspace, and its index."""

import re
from pathlib import Path

import pytest
from made import release_file, right_on, twins, write_jsonl

from sota_bench.release import history, open_release
from sota_bench.release.summary import summary
from sota_bench.storage.files import json_text
from sota_bench.workbench import frames, over_releases, show
from sota_bench.workbench.index import write_index

ROWS = twins(20, groups=10)


def released(label, date, right=12, naive_right=0, rows=ROWS, more=""):
    """As `release` does, with a bare page."""
    answers = right_on(rows, range(naive_right)), right_on(rows, range(right))
    release = open_release(release_file(Path(), rows, *answers, label, f"date = {date}\n{more}"))
    history.store(release)
    (folder := Path("reports", f"{date}-{label}")).mkdir(parents=True, exist_ok=True)
    (folder / "summary.json").write_text(json_text(summary(release)))
    (folder / "report.html").write_text("<main>\n<header>")
    write_index(Path("reports"), release)
    return release


def listed():
    page = Path("reports/index.html").read_text()
    return re.findall(r'report.html">(.*?)</a>(?: <small>(replaced))?', page)


@pytest.mark.parametrize("sequences", [(None, None, None), (3, 1, 2)])
def test_the_index_has_the_order_of_the_history(sequences):
    for label, sequence in zip(("b", "c", "a"), sequences, strict=True):
        last = released(label, "2026-05-01", more=f"sequence = {sequence}" if sequence else "")
    oldest_first = [title.split()[-1] for title, _ in reversed(listed())]
    assert oldest_first == frames.history(last)["release"].tolist()
    assert oldest_first == (["c", "a", "b"] if sequences[0] else ["b", "c", "a"])


def test_a_corrected_date_replaces_its_report():
    released("one", "2062-05-01")
    released("one", "2026-05-01")
    assert listed() == [("2062-05-01 · one", "replaced"), ("2026-05-01 · one", "")]
    assert "has replaced this" in Path("reports/2062-05-01-one/report.html").read_text()


def test_two_nights_with_the_same_answers_both_stay():
    released("nightly", "2026-05-01")
    last = released("nightly", "2026-05-02")
    assert listed() == [("2026-05-02 · nightly", ""), ("2026-05-01 · nightly", "")]
    assert [each.moved for each in last.movements] == [0]


def test_the_index_draws_a_release_that_was_added_late():
    released("new", "2026-06-01")
    assert not released("old", "2026-01-01", 14).movements
    assert '["old\\n2026-01-01", "new\\n2026-06-01"]' in Path("reports/index.html").read_text()


def test_one_label_on_three_dates_is_a_series():
    for month, gains in ((1, 12), (2, 14), (3, 16), (3, 18)):
        last = released("nightly", f"2026-0{month}-01", gains)
    past = frames.history(last)
    assert past[~past["marks"].str.contains("revised")]["delta"].tolist() == [0.6, 0.7, 0.9]
    assert [each.moved for each in last.movements] == [0.9 - 0.7]
    assert not any(mark for _, mark in listed())
    assert released("nightly", "2026-02-01", 14).history.keys() == last.history.keys()


def test_the_opening_and_the_index_say_what_became_of_the_gain(capsys):
    rows = twins(100, groups=10)
    assert summary(released("one", "2026-01-05", 64, 43, rows))["trend"] is None
    released("two", "2026-05-05", 71, 60, rows)
    last = released("three", "2026-09-05", 74, 74, rows)
    sentence = (
        "Over 3 releases, from one (2026-01-05) to three (2026-09-05), the plain call rose from "
        "43.0% to 74.0%, and the gain of method fell from +21.0 points to +0.0 points. In the "
        "last, there is too little evidence for a verdict."
    )
    show.show_lead(last)
    assert summary(last)["trend"] == sentence and f"<p>{sentence}</p>" in capsys.readouterr().out
    assert sentence in Path("reports/index.html").read_text()


@pytest.mark.parametrize("listed_later", [("b", "a"), ("b",)])
def test_the_trend_follows_the_primary_method_when_stored_pins_are_reused(listed_later):
    def opened(label, date, methods):
        lines = [f'label = "{label}"', f"date = {date}", 'slices = ["mine.jsonl"]']
        lines += ["[naive]", 'name = "naive"', 'predictions = "naive.jsonl"']
        for name in methods:
            lines += ["[[methods]]", f'name = "{name}"', f'predictions = "{name}.jsonl"']
        Path("release.toml").write_text("\n".join(lines))
        return open_release("release.toml")

    write_jsonl(Path("mine.jsonl"), ROWS)
    for name, right in (("naive", 0), ("a", 18), ("b", 20)):
        write_jsonl(Path(f"{name}.jsonl"), right_on(ROWS, range(right)))
    history.store(opened("one", "2026-01-05", ("a", "b")))
    history.store(stored := opened("two", "2026-05-05", ("a", "b")))
    later = opened("two", "2026-05-05", listed_later)
    assert later.pins.keys() <= stored.pins.keys()
    assert "the gain of b stayed at +100.0 points" in summary(later)["trend"]
    assert "the gain of b stayed at" in summary(stored.only(systems=["b"]))["trend"]


def test_the_chart_has_both_scores_and_marks_where_the_rows_changed():
    released("one", "2026-01-05", 12, 4)
    released("two", "2026-05-05", 14, 10)
    last = released("three", "2026-09-05", 20, 15, twins(25, groups=10))
    assert summary(last)["trend"].endswith("The rows or the scorer changed in between.")
    chart = over_releases.chart(over_releases.series(frames.history(last), last), last)
    data = chart.to_dict(validate=True)["datasets"].values()
    assert [{"when": "three\n2026-09-05"}] in data
    [scores] = (each for each in data if each and each[0].get("system") == "plain call")
    assert [each["with_method"] for each in scores] == [0.2, 0.5, 0.6, 0.6, 0.7, 0.8]
    assert [each["stretch"] for each in scores] == [0, 0, 1] * 2
