import csv
import datetime
from dataclasses import replace

import openpyxl
import pytest
from made import row, write_jsonl

from sota_bench.formats import read_predictions, read_slice
from sota_bench.review import Review, Reviewer, export_sheet, import_sheet

ROWS = [
    row("flaw-KEY", repo="=1+1", file="bad-KEY.py", source={"bad-KEY.py": "é = '\x07'\n"}),
    row("fix-KEY", "secure", repo="=1+1", file="fixed-KEY.py", source={"fixed-KEY.py": "pass"}),
]


@pytest.fixture
def review(tmp_path):
    return Review(write_jsonl(tmp_path / "mine.jsonl", ROWS))


def test_a_blind_workbook_goes_out_and_comes_back(cli, review):
    assert cli("review", "mine.jsonl", "--export", "out.xlsx").status == 0
    book = openpyxl.load_workbook("out.xlsx")
    cells = [cell for line in book.active.iter_rows() for cell in line]
    assert not any("KEY" in str(cell.value) or cell.data_type == "f" for cell in cells)
    [line] = [cell.row for cell in cells if "é" in str(cell.value)]
    book.active.cell(line, 2, "Won't fix")
    book.active.cell(line, 3, 79)
    book.save("out.xlsx")
    for new in (1, 0):
        found = cli("review", "mine.jsonl", "--import", "out.xlsx", "--reviewer", "ada", "--json")
        assert found.value == {"decisions": new}
    assert [(r.supersedes, r.ground_truth, r.cwe) for r in review.pending()] == [
        ("flaw-KEY", "wontfix", ["CWE-79"])
    ]
    assert review.log[0].blind
    assert "may hold decisions" in cli("review", "mine.jsonl", "--export", "out.xlsx").err


def test_an_open_csv_comes_back_with_semicolons(review, tmp_path):
    export_sheet(review, "out.csv", blind=False)
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        header, *lines = csv.reader(file)
    assert "'=1+1" in {line[header.index("repo")] for line in lines}
    for line in lines:
        line[1], line[5] = "VULN", "Two lines;\nno check"
    with open("back.csv", "w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["My review"], header, *lines, [""] * 3])
    assert import_sheet(review, "back.csv", Reviewer("ada")) == 2
    assert [each.notes for each in review.pending()] == ["Labelled by ada: Two lines;\nno check"]
    assert not review.log[0].blind
    review.decide(Reviewer("ada"), "fix-KEY", "secure")
    assert (import_sheet(review, "back.csv", Reviewer("ada")), review.pending()) == (0, [])


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("fix-KEY,maybe,", "line 3: decision.label"),
        ("other,vuln,", "line 3: mine has no row 'other'"),
        ("fix-KEY,,I forgot", "line 3: fill in the decision"),
        ("flaw-KEY,secure,", "line 3: duplicate id"),
    ],
)
def test_one_wrong_line_saves_nothing(review, tmp_path, last, message):
    (tmp_path / "back.csv").write_text(f"finding_id,decision,reason\nflaw-KEY,vuln,\n{last}\n")
    with pytest.raises(ValueError, match=message):
        import_sheet(review, "back.csv", Reviewer("ada"))
    assert not (tmp_path / "reviews").exists()


def test_a_workbook_is_a_slice_or_predictions_and_is_corrected_beside_itself(cli):
    book = openpyxl.Workbook()
    book.active.append(["Finding ID", "Ground truth", "Line", "Evidence date", "Flagged"])
    book.active.append([17, "Vulnerable", 3, datetime.date(2026, 2, 1), True])
    book.save("mine.xlsx")
    [first], review = read_slice("mine.xlsx"), Review("mine.xlsx")
    assert (first.finding_id, first.line, first.evidence_date) == ("17", 3, "2026-02-01")
    review.decide(Reviewer("ada"), "17", "secure")
    assert "name the new file" in cli("review", "mine.xlsx", "--apply").out
    rows = read_slice("mine.jsonl")
    assert [each.finding_id for each in read_predictions("mine.xlsx", rows)] == [rows[1].finding_id]


def filled_in(path, **cells):
    with open(path, encoding="utf-8-sig", newline="") as file:
        lines = [{"row": line["row"]} | cells for line in csv.DictReader(file)]
    with open("back.csv", "w", newline="") as file:
        csv.writer(file).writerows([lines[0], *(line.values() for line in lines)])
    return "back.csv"


def test_a_sheet_belongs_to_one_slice_and_to_the_code_that_it_showed(review, tmp_path):
    export_sheet(review, "out.csv")
    sheet, ada = filled_in("out.csv", decision="oos"), Reviewer("ada")
    with pytest.raises(ValueError, match="line 2: this sheet was not exported from api/mine"):
        import_sheet(Review(write_jsonl(tmp_path / "api" / "mine.jsonl", ROWS)), sheet, ada)
    write_jsonl(tmp_path / "mine.jsonl", [ROWS[0], replace(ROWS[1], line=2)])
    with pytest.raises(ValueError, match="edited after the export"):
        import_sheet(review, sheet, ada)
    assert not (tmp_path / "reviews").exists()


def test_an_open_sheet_is_not_made_blind_by_deleting_its_labels(review):
    export_sheet(review, "out.csv", blind=False)
    import_sheet(review, filled_in("out.csv", decision="vuln", cwe="CWE 79"), Reviewer("ada"))
    assert [(each.blind, each.decision.cwe) for each in review.log] == [(False, ["CWE-79"])] * 2
