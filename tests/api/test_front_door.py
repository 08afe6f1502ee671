import subprocess
import sys

import pandas as pd
import pytest
from made import ROOT

import sota_bench as sb

ROWS = pd.DataFrame(
    {
        "ID": [1, 2, 3, 4],
        "Label": ["vuln", "secure", "vuln", "secure"],
        "pair": ["a", "a", None, None],
        "cwe": [["CWE-89"], [], ["CWE-79"], []],
        "line": [3, None, 5, 6],
        "evidence_date": pd.to_datetime(["2026-01-02", None, "2026-03-04", None]),
    }
)
ANSWERS = pd.DataFrame({"id": [1, 2, 3, 4], "prediction": [1, 0, 0, 0]})


def test_importing_it_loads_no_other_package():
    script = "import sota_bench as sb; assert 'compare' in dir(sb)"
    assert subprocess.run([sys.executable, "-S", "-c", script], cwd=ROOT).returncode == 0


def test_a_dataframe_gives_what_its_file_gives():
    ROWS.to_csv("rows.csv", index=False)
    ANSWERS.to_csv("answers.csv", index=False)
    assert sb.load_slice(ROWS) == sb.load_slice(ROWS.set_index("ID")) == sb.load_slice("rows.csv")
    assert sb.score(ROWS, ANSWERS) == sb.score("rows.csv", "answers.csv")
    assert sb.score(ROWS, ANSWERS).recall == 0.5


def test_a_slice_survives_its_own_frame():
    rows = sb.load_slice("decode_v1")
    assert sb.load_slice(rows.to_frame()) == rows
    assert "40 rows" in rows._repr_html_()


def test_lists_and_repeats():
    repeats = pd.concat([ANSWERS.assign(repeat=1), ANSWERS.assign(repeat=2, prediction=1)])
    flags = [sb.Prediction(str(n), "vuln") for n in ROWS["ID"]]
    assert sb.compare(list(sb.load_slice(ROWS)), flags, repeats).delta["recall"] == -0.25
    with pytest.raises(ValueError, match="these are 2 runs"):
        sb.score(ROWS, repeats)


@pytest.mark.slow
def test_a_releases_answers_can_be_scored_again():
    release = sb.open_release()
    lines = release.answers().query("slice == 'authz_v1' and system == 'sibling-guard'")
    found = sb.score("authz_v1", lines, split="test")
    assert found == release.slices["authz_v1"].systems["sibling-guard"].scores.results[0]


@pytest.mark.parametrize(
    "rows, answers, message",
    [
        (ROWS.drop(columns="Label"), ANSWERS, "no column is named label"),
        (ROWS, ANSWERS.assign(id=1), "row 2: duplicate id"),
        (ROWS, ANSWERS.assign(id=list("wxyz")), "no prediction in the DataFrame names a row"),
        ("authz_v2", ANSWERS, "neither a file nor a registered slice"),
    ],
)
def test_bad_input_is_named(rows, answers, message):
    with pytest.raises(ValueError, match=message):
        sb.score(rows, answers)


def test_repeats_may_be_a_list_of_frames_or_files():
    rows = pd.DataFrame({"id": ["a", "b"], "label": ["vuln", "secure"]})
    right, wrong = (rows[["id"]].assign(prediction=each) for each in ([True, False], [False, True]))
    wrong.to_csv("wrong.csv", index=False)
    found = sb.compare(rows, [wrong, "wrong.csv"], [right, wrong, right, right])
    assert found.delta["recall"] == 0.75
