import json
import re

import pytest
from made import fields, read_runs, row, said, singles, twins, write_jsonl

from sota_bench.formats import read_predictions, read_slice
from sota_bench.slices.validation import problems_in
from sota_bench.targets import blind

ROWS = singles(1, 1)
CLEAN = [said("v0", "vuln", 7.5, score=0.9), said("s0", "secure")]


def read(tmp_path, text):
    (file := tmp_path / "answers").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_predictions(file, ROWS)


@pytest.mark.parametrize(
    "text",
    [
        '{"finding_id":"v0","flagged":true,"severity":7.5,"score":0.9,"why":"x"}\n\n'
        '{"finding_id":"s0","predicted_label":"Secure","score":null}',
        '[\n {"finding_id":"v0","flagged":1,"severity":"7.5","score":0.9},\n'
        ' {"finding_id":"s0","flagged":false}\n]',
        "\ufefffinding_id,predicted_label,severity,score\r\nv0,VULN,7.5,0.9\r\n,,,\r\ns0,safe",
        "Run 1\n\nFinding ID;Flagged;Predicted CVSS score;Score\nv0;TRUE;7,5;0,9\ns0;FALSE;n/a;\n",
        ',finding_id,flagged,severity,score,why\n0,v0,yes,7.5,0.9,"a,\nb"\n1,s0,no\n',
        "finding_id\tflagged\tseverity\tscore\n v0 \t1\t7.5\t.9\ns0\t0\t\t\n",
    ],
)
def test_predictions_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("finding_id,flagged\nv0,1\n\nv0,0\n", "line 4: duplicate id 'v0', as on line 2"),
        ('\n{"finding_id":"v0","predicted_label":null}', "line 2: give predicted_label"),
        ('{"finding_id":"v0","predicted_label":"perhaps"}', "line 1: predicted_label must be"),
        (
            '{"finding_id":"v0","flagged":true,"predicted_cvss_score":NaN}',
            "line 1: predicted_cvss_score",
        ),
        ('{"finding_id":"v0","flagged":true,"predicted_label":"secure"}', "disagree"),
        ('{"finding_id":"v0","flagged":true,"score":90}', "from 0 to 1"),
        ('{"flagged":true}', "needs a finding_id"),
        ('{"finding_id":"v0","flagged":tr', "line 1: not valid JSON"),
        ("finding_id,flagged,score\nv0,1,0,9\n", "line 2: more cells"),
        ("id,answer\nv0,1\n", "--column answer=prediction"),
        ("", "no predictions"),
        ("finding_id,flagged\nv0,1\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_prediction_is_named_with_its_line_and_file(tmp_path, text, message):
    with pytest.raises(ValueError, match=message) as error:
        read(tmp_path, text)
    assert "answers" in str(error.value)


def test_target_ids_name_rows_and_an_error_is_no_answer(tmp_path):
    records = [{"target_id": blind(ROWS)["v0"].target_id, "flagged": True}]
    records += [{"finding_id": "s0", "error": "429"}]
    assert read(tmp_path, json.dumps(records)) == [said("v0", "vuln")]


def test_a_folder_holds_repeats_in_numeric_order(tmp_path):
    for number in (10, 2):
        write_jsonl(tmp_path / f"run-{number}.jsonl", [said("v0", "vuln", number)])
    assert [run[0].predicted_cvss_score for run in read_runs(tmp_path, ROWS)] == [2, 10]


def test_a_spreadsheet_is_a_slice(tmp_path):
    file = tmp_path / "mine.csv"
    file.write_text(
        "finding_id;ground_truth;line;cwe;embargo;owner\n"
        '007;Vulnerable;12;"CWE-1, CWE-2";FALSE;me\nb;secure;;;until May;\n'
    )
    first, second = read_slice(file)
    assert (first.extra, second.extra) == ({"owner": "me"}, None)
    assert (first.finding_id, first.ground_truth, first.line) == ("007", "vuln", 12)
    assert (first.cwe, first.embargo, second.embargo) == (["CWE-1", "CWE-2"], False, "until May")


def test_an_id_twice_in_a_slice_names_both_lines(tmp_path):
    file = write_jsonl(tmp_path / "rows.jsonl", [fields("a"), fields("b"), fields("a")])
    with pytest.raises(ValueError, match="line 3: duplicate id 'a', as on line 1"):
        read_slice(file)


@pytest.mark.parametrize(
    ("first", "second", "problem"),
    [
        ({"pair_id": "p", "split": "dev"}, {"pair_id": "p", "split": "test"}, "twins are in"),
        ({"commit_sha": "c", "split": "dev"}, {"commit_sha": "c"}, "rows of one commit"),
        ({"pair_id": "p", "group": "x"}, {"pair_id": "p", "group": "y"}, "different groups"),
        ({"file": "x.py"}, {"file": "x.py"}, "same input"),
        ({"supersedes": "gone"}, {}, "supersedes gone"),
        ({"expected_cvss_vector": "AV:N"}, {}, "missing"),
    ],
)
def test_validation_names_the_rows(first, second, problem):
    [found] = problems_in([row("one", **first), row("two", "secure", **second)])
    assert problem in found
    assert "one" in found
    assert problems_in(twins(3)) == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '[\n {"id": 1, "label": "Vulnerable"},\n {"id": 2, "label": "safe"}\n]'),
        ("a.json", '{"version": 1, "rows": [{"id": "1", "label": 1}, {"id": "2", "label": 0}]}'),
        ("a.json", '[{"id": 1.0, "label": 1.0, "line": 7.0}, {"id": 2.0, "label": 0.0}]'),
        ("a.json", '{"1": "vuln", "2": "secure"}'),
        ("a.json", '{"id": 1, "label": true, "cwe": null}\n{"id": 2, "label": false}\n'),
        ("a.jsonl", '\n{"finding_id": "1", "ground_truth": "vuln"}\n{"id": 2, "label": "no"}'),
        ("a.csv", "Sheet ID,17\nID,17\nID;Label\n1;1.0\n2;0.0\n"),
    ],
)
@pytest.mark.filterwarnings("ignore:a label of 1")
def test_labels_and_predictions_as_people_save_them(tmp_path, name, text):
    (file := tmp_path / name).write_text(text)
    rows = read_slice(file)
    assert [(each.finding_id, each.ground_truth) for each in rows] == [
        ("1", "vuln"),
        ("2", "secure"),
    ]
    file.write_text(re.sub("(?i)label|ground_truth", "prediction", text))
    assert read_predictions(file, rows) == [said("1", "vuln"), said("2", "secure")]


def test_a_column_named_label_is_not_taken_for_the_prediction(tmp_path):
    (file := tmp_path / "a.csv").write_text("id,label\n1,vuln\n")
    with pytest.raises(ValueError, match="rename `label`"):
        read_predictions(file, read_slice(file))
