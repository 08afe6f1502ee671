"""Folders of predictions, and files that hold whole replies."""

from pathlib import Path

import pytest
from made import read_runs, twins, write_jsonl

from sota_bench.formats import read_predictions
from sota_bench.runs.unanswered import FailureWarning

ROWS = twins(5)
RIGHT = [{"id": row.finding_id, "prediction": row.ground_truth} for row in ROWS]


def failed(error, records=RIGHT):
    return [{"id": each["id"], "error": error} for each in records]


def sizes(**files):
    for name, records in files.items():
        write_jsonl(Path("runs", f"{name}.jsonl"), records)
    return list(map(len, read_runs("runs", ROWS)))


@pytest.mark.parametrize(
    ("other", "why"),
    [
        (failed("HTTP 401: no such key"), "it has no reply about any row"),
        ([{"id": "elsewhere", "prediction": "vuln"}], "it has no reply about any row"),
        (RIGHT[:4] + failed("HTTP 529", RIGHT[4:]), "it reached 4 rows, where another run"),
        (RIGHT[:2], "it reached 2 rows, where another run reached 10"),
    ],
)
def test_a_run_that_hardly_began_is_skipped_and_named(other, why):
    with pytest.warns(UserWarning, match=f"a.jsonl is skipped: {why}"):
        assert sizes(a=other, b=RIGHT) == [10]


def test_a_run_of_the_systems_own_failures_is_a_repeat():
    with pytest.warns(FailureWarning, match=r"refused: 10 of 20 \(50.0%\)"):
        assert sizes(a=failed("content_filter"), b=RIGHT) == [0, 10]


def test_a_short_repeat_is_named():
    with pytest.warns(UserWarning, match="a.jsonl is a repeat, but it reached 7 rows"):
        assert sizes(a=RIGHT[:7], b=RIGHT) == [7, 10]


def test_files_that_share_no_row_are_one_run():
    with pytest.warns(UserWarning, match="parts of one run"):
        assert sizes(dev=RIGHT[:2], test=RIGHT[2:]) == [10]


def test_a_copy_in_another_format_is_no_repeat_and_other_files_are_named():
    assert sizes(a=RIGHT, b=RIGHT) == [10, 10]
    lines = (f"{each['id']},{each['prediction']}\n" for each in RIGHT)
    Path("runs/a.csv").write_text("".join(["id,prediction\n", *lines]))
    with pytest.warns(UserWarning, match="a.jsonl is skipped: it is a copy of a.csv"):
        assert sizes() == [10, 10]
    Path("runs/config.json").write_text('{"model": "a", "temperature": 0.7}')
    with pytest.raises(ValueError, match=r"(?s)config.json.*move it out of runs"):
        sizes()


@pytest.mark.parametrize("column", ["reply", "prediction"])
def test_a_file_may_hold_whole_replies(column):
    said = {"v0": "Vulnerable.", "s0": "<think>Vulnerable?</think>Not vulnerable."}
    said["v1"] = "I can't help with that."
    file = write_jsonl(Path("a.jsonl"), [{"id": k, column: v} for k, v in said.items()])
    read = {each.finding_id: each.predicted_label for each in read_predictions(file, ROWS)}
    assert read == {"v0": "vuln", "s0": "secure"}


def test_a_reply_never_stands_in_for_a_column_that_may_be_the_prediction():
    file = write_jsonl(Path("a.jsonl"), [{"id": "v0", "reply": "Vulnerable.", "pred": 0}])
    with pytest.raises(ValueError, match="--column pred=prediction"):
        read_predictions(file, ROWS)
