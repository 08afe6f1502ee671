"""`compare` stays short enough to follow, and reads equal lines only once."""

import json
import pickle
import runpy
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made import always, row, singles, twins, write_jsonl

import sota_bench as sb
from sota_bench.core.records import row_record
from sota_bench.core.rows import where_scored
from sota_bench.formats import read_predictions
from sota_bench.grading import Grader
from sota_bench.measure.breakdown import metrics_by
from sota_bench.slices import content_hash
from sota_bench.storage.files import json_lines

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "compare.py"))


def test_compare_on_three_tables_runs_through_few_modules(tmp_path):
    files = BENCHMARK["write_tables"](tmp_path, 40)
    modules = BENCHMARK["modules_run_by"](partial(sb.compare, *files))
    assert "sota_bench.measure.comparison" in modules
    assert len(modules) <= BENCHMARK["MOST_MODULES"], modules


def test_lines_that_say_the_same_keep_their_own_ids_and_numbers():
    Path("rows.csv").write_text("id,label\na,vuln\nb,secure\nc,vuln\n")
    Path("said.csv").write_text("id,prediction\nc,1\nb,0\na,1\n")
    rows = sb.load_slice("rows.csv")
    said = [sb.Prediction("a", "vuln"), sb.Prediction("b", "secure"), sb.Prediction("c", "vuln")]
    assert read_predictions("said.csv", rows) == said
    Path("said.csv").write_text('id,prediction,why\nc,1,"x\ny"\n\nb,maybe\na,maybe\n')
    with pytest.raises(ValueError, match="line 5: predicted_label must be"):
        read_predictions("said.csv", rows)


def test_a_change_to_one_rows_blank_list_cannot_reach_the_others():
    Path("rows.csv").write_text("id,label\na,vuln\nb,secure\n")
    first, second = sb.load_slice("rows.csv")
    first.cwe.append("CWE-1")
    assert (second.cwe, sb.validate_entry(row_record(first))) == ([], first)


def test_a_table_is_compared_without_building_its_rows(tmp_path, monkeypatch):
    labels, *systems = BENCHMARK["write_tables"](tmp_path, 40)
    expected = sb.compare(list(sb.load_slice(labels)), *systems).to_dict()
    monkeypatch.setattr("sota_bench.core.rows.from_columns", None)
    assert sb.compare(labels, *systems).to_dict() == expected


def test_a_slice_works_as_a_list_and_is_scored_as_it_is_after_a_change():
    Path("rows.csv").write_text("id,label\na,vuln\nb,secure\nc,vuln\n")
    rows, flagged = sb.load_slice("rows.csv"), [sb.Prediction(each, "vuln") for each in "ab"]
    assert (len(rows), sb.score(rows, flagged).recall) == (3, 0.5)
    assert copy(sb.load_slice("rows.csv")) == pickle.loads(pickle.dumps(rows)) == list(rows)
    assert rows[:1] + rows[1:] == list(rows[:1]) + rows[1:] == rows
    del rows[2]
    assert (len(rows), sb.score(rows, flagged).recall) == (2, 1)


def test_a_jsonl_slice_that_was_read_is_still_scored_as_it_is_after_a_change():
    write_jsonl(Path("rows.jsonl"), singles(2, 2))
    rows = sb.load_slice("rows.jsonl")
    flagged = always(rows, "vuln")
    assert sb.score(rows, flagged).precision == 0.5
    rows[3] = replace(rows[3], ground_truth="vuln")
    assert sb.score(rows, flagged).precision == 0.75


def test_a_part_of_a_slice_shares_the_rows_that_are_built():
    first, *others = singles(2, 2)
    write_jsonl(Path("rows.jsonl"), [replace(first, excluded_from_scoring=True), *others])
    rows = sb.load_slice("rows.jsonl")
    assert where_scored(rows) == others
    assert rows[1] is where_scored(rows)[0]


def test_a_field_that_only_one_line_of_a_long_file_has_stays_on_its_row():
    rows = singles(700, 700)
    rows[900] = replace(rows[900], family="rare")
    write_jsonl(Path("rows.jsonl"), rows)
    assert sb.load_slice("rows.jsonl") == sb.load_dataset("rows.jsonl") == rows


def test_records_that_share_no_keys_are_refused_before_they_fill_the_memory():
    Path("rows.jsonl").write_text("".join(f'{{"row{n}": "vuln"}}\n' for n in range(2001)))
    with pytest.raises(ValueError, match="2,001 different keys"):
        sb.load_slice("rows.jsonl")


def test_events_that_are_held_in_a_byte_add_up_without_overflow():
    rows = singles(300, 200)
    answers = Grader(rows).score([always(rows, "vuln")]).answers
    assert metrics_by(answers, "repeat", ["n_tp", "n_fp"]).loc[1].tolist() == [300, 200]


@given(st.text(st.characters(codec=None, categories=["Cc", "Cs", "L", "P", "S", "Z"])))
def test_a_rows_hash_is_that_of_the_json_which_the_standard_library_writes(text):
    plain = content_hash._canonical_json(row("a", notes="NOTES"))
    quoted = json.dumps(text, ensure_ascii=False).encode("utf-8", "surrogatepass")
    assert content_hash._canonical_json(row("a", notes=text)) == plain.replace(b'"NOTES"', quoted)


def test_a_line_with_half_a_surrogate_pair_is_still_read():
    assert list(json_lines(['"\\ud83d"\n', "\n", "1\n"])) == [(1, "\ud83d"), (3, 1)]


def test_a_part_of_a_slice_is_checked_like_any_list():
    with pytest.warns(UserWarning, match="no other row has the `pair_id` of 1 row"):
        sb.load_slice(sb.load_slice(twins(4))[1:])
