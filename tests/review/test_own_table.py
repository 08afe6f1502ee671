"""What `--apply` does with the user's own table."""

import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from sota_bench.formats import read_slice
from sota_bench.review import Review, Reviewer

pytestmark = pytest.mark.filterwarnings("ignore:a label of 1")

ADA = Reviewer("ada")
THEIRS = (
    "\ufeffOur labels\r\n"
    "Team;ID;Func;Target;Empty;Ticket No\r\n"
    'web;a;"eval(x);\r\n  go(""b"")";1;;007\r\n'
    "\r\n"
    ' db ;b;int(x);"0";; 1,50\r\n'
    "db;c;len(x);0"
)
COLUMNS = {"func": "code", "target": "label"}
FLAGS = ("--column", "func=code", "--column", "target=label")
FRAME = pd.DataFrame({"Size": [1.5, None], "id": [7, 9], "label": [1, 0], "code": ["f()", "g()"]})


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_a_dry_run_shows_each_change_and_writes_nothing(cli):
    Path("t.csv").write_bytes(THEIRS.encode())
    Review("t.csv", columns=COLUMNS).decide(ADA, "b", "vuln", cwe=["79"])
    before = files()
    shown = cli("review", "t.csv", *FLAGS, "--apply", "--dry-run").out
    assert [line.split() for line in shown.splitlines()[1:3]] == [
        ["b", "ground_truth", "secure", "vuln"],
        ["b", "cwe", "-", "CWE-79"],
    ]
    assert "Would append 1 row to" in shown and files() == before
    assert "goes with --apply" in cli("review", "t.csv", "--dry-run").err


def test_only_the_corrected_cells_of_a_csv_differ(cli):
    Path("t.csv").write_bytes(THEIRS.encode())
    review = Review("t.csv", columns=COLUMNS)
    review.decide(ADA, "a", "secure")
    review.decide(ADA, "b", "vuln")
    done = cli("review", "t.csv", *FLAGS, "--apply", "--json").value
    expected = THEIRS.replace(";1;;007", ";0;;007").replace('"0"', '"1"')
    assert Path(done["table"]).read_bytes() == expected.encode()
    assert Path("t.csv").read_bytes() == THEIRS.encode()
    assert [(each.source, each.extra["ticket_no"]) for each in read_slice("t.jsonl")[3:]] == [
        ({"snippet": 'eval(x);\n  go("b")'}, "007"),
        ({"snippet": "int(x)"}, "1,50"),
    ]

    review.decide(ADA, "c", "oos", cwe=["79", "80"])
    name = review.add(ADA, "vuln", file="n.py", line=1, source={"n.py": "a;b"})
    review.apply()
    assert Path("t.reviewed-2.csv").read_bytes().decode().split("\r\n")[1:] == [
        "Team;ID;Func;Target;Empty;Ticket No;cwe;file;line",
        'web;a;"eval(x);',
        '  go(""b"")";0;;007;;;',
        "",
        ' db ;b;int(x);"1";; 1,50;;;',
        "db;c;len(x);oos;;;CWE-79, CWE-80;;",
        f';{name};"a;b";1;;;;n.py;1',
    ]


@pytest.mark.parametrize(
    ("suffix", "write", "read"),
    [
        ("csv", pd.DataFrame.to_csv, lambda path: pd.read_csv(path, index_col=0)),
        ("parquet", pd.DataFrame.to_parquet, pd.read_parquet),
        ("xlsx", pd.DataFrame.to_excel, lambda path: pd.read_excel(path, index_col=0)),
        ("json", lambda frame, path: frame.to_json(path, orient="records"), pd.read_json),
    ],
)
def test_each_format_keeps_its_columns_order_and_types(suffix, write, read):
    write(FRAME, f"t.{suffix}")
    (review := Review(f"t.{suffix}")).decide(ADA, "9", "vuln")
    review.apply()
    pd.testing.assert_frame_equal(read(f"t.reviewed.{suffix}"), FRAME.assign(label=1))
    review.decide(ADA, "7", "oos")
    review.add(ADA, "secure", file="n.py", line=1, source={"n.py": "h()"})
    review.apply()
    again = read_slice(f"t.reviewed-2.{suffix}")
    assert [each.ground_truth for each in again] == ["oos", "vuln", "secure"]


def test_a_workbook_keeps_its_other_sheets_and_formulas():
    book = openpyxl.Workbook()
    book.active.append(["About"])
    sheet = book.create_sheet("Rows")
    for cells in (["Title"], ["id", "label", "sum"], ["a", "Safe", "=1+1"], ["b", "Vulnerable"]):
        sheet.append(cells)
    book.save("t.xlsx")
    (review := Review("t.xlsx")).decide(ADA, "a", "vuln")
    review.apply()
    book = openpyxl.load_workbook("t.reviewed.xlsx")
    assert book.sheetnames == ["Sheet", "Rows"]
    assert [cell.value for cell in book["Rows"][3]] == ["a", "Vulnerable", "=1+1"]


def test_twins_on_one_line_get_a_column_for_the_side_that_changed():
    Path("t.json").write_text(json.dumps([{"id": n, "before": "a", "after": n} for n in "xy"]))
    (review := Review("t.json")).decide(ADA, "y-after", "undecidable")
    review.apply()
    assert json.loads(Path("t.reviewed.json").read_text()) == [
        {"id": "x", "before": "a", "after": "x"},
        {"id": "y", "before": "a", "after": "y", "label_after": "undecidable"},
    ]


@pytest.mark.filterwarnings("ignore:left out", "ignore:.*the same label")
def test_a_record_that_gave_no_row_stays_in_the_copy():
    Path("t.csv").write_text("id,before,after\na,f(),f()\nb,g(),h()\n")
    (review := Review("t.csv")).decide(ADA, "b-after", "vuln")
    review.apply()
    expected = ["id,before,after,label_after", "a,f(),f(),", "b,g(),h(),vuln"]
    assert Path("t.reviewed.csv").read_text().splitlines() == expected


@pytest.mark.parametrize("code", ["@route('/')\ndef show(): ...\n", "\t@Override", "\u2060=1"])
def test_an_added_row_that_starts_like_a_formula_comes_back_as_it_was(code):
    Path("t.csv").write_text("id,label,code\na,vuln,eval(x)\n")
    check = "=1+1"
    review = Review("t.csv")
    review.add(ADA, "secure", file="@a.py", line=1, source={"@a.py": code}, fp_killer=check)
    review.apply()
    added = read_slice("t.reviewed.csv")[1]
    assert (added.source, added.fp_killer) == ({"@a.py": code}, check)
    cells = pd.read_csv("t.reviewed.csv").iloc[1]
    assert (cells["code"], cells["fp_killer"]) == (f"\u2060{code}", f"\t{check}")
