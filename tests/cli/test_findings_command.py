import json
from pathlib import Path

import pytest
from openpyxl import Workbook

from sota_bench.findings import Finding
from sota_bench.formats.cwe_map import read_cwe_map, with_cwes


def output(*findings):
    Path("out.json").write_text(json.dumps({"findings": list(findings)}))
    return "out.json"


def table(text):
    Path("map.csv").write_bytes(text.encode())
    return "map.csv"


def test_findings_as_json_and_as_a_table(cli):
    file = output({"path": "/src/a.py", "line": 3, "ruleId": "R", "cweIds": [89]})
    record = {"path": "a.py", "line": 3, "rule": "R", "cwes": ["CWE-89"], "severity": "medium"}
    done = cli("findings", file, "--root", "/src", "--json")
    assert (done.value, done.err) == ([record | {"message": ""}], "")
    row = cli("findings", file).out.splitlines()[1]
    assert row.split() == ["/src/a.py", "3", "R", "CWE-89", "medium", "-"]


def test_a_clean_scan_is_no_warning_and_a_failed_one_is_an_error(cli):
    done = cli("findings", output())
    assert (done.status, done.out, done.err) == (0, "Active findings: 0\n", "")
    done = cli("findings", output(), "--format", "sarif")
    assert (done.status, done.out) == (1, "") and "out.json" in done.err


def test_a_scanners_text_cannot_steer_the_terminal(cli):
    text = "a\x1b[2J\x9b\u202e\ud800\r\nb"
    done = cli("findings", output({"path": text, "ruleId": text, "message": text}))
    assert len(done.out.splitlines()) == 3
    assert (done.out + done.err).replace("\n", "").isprintable()


def test_no_cwe_is_a_warning_that_a_map_ends(cli):
    file = output({"path": "a.py", "ruleId": "S608"})
    warning = cli("findings", file).err
    assert all(part in warning for part in ("NO CWE", "'S608'", "--cwe-map FILE", "cwe_map"))
    done = cli("findings", file, "--cwe-map", table("rule,cwe\nS6*,89\n"), "--json")
    assert (done.value[0]["cwes"], done.err) == (["CWE-89"], "")


def test_mapped_cwes_join_a_findings_own():
    findings = [Finding(rule="B608", cwes=("CWE-20",)), Finding(rule="x[1]"), Finding(rule="b608")]
    cwe_map = {"B6*": ("CWE-74",), "B608": ("CWE-89", "CWE-20"), "x[1]": ("CWE-1",)}
    mapped = [each.cwes for each in with_cwes(findings, cwe_map)]
    assert mapped == [("CWE-20", "CWE-74", "CWE-89"), ("CWE-1",), ()]


@pytest.mark.parametrize(
    "text",
    [
        "rule,cwe\nA,89\nA,cwe-020\n",
        '\ufeffOur rules\r\n\r\nRule ID;CWE;Note\r\n A ;"CWE-89, 20";x\r\n;;\r\n',
        "cwe\trule\nCWE-89: top 10, CWE-20\tA\n",
    ],
)
def test_a_map_as_people_save_it(text):
    assert read_cwe_map(table(text)) == {"A": ("CWE-89", "CWE-20")}


def test_a_map_in_a_workbook():
    book = Workbook()
    for row in (["rule", "cwe"], ["A", 89]):
        book.active.append(row)
    book.save("map.xlsx")
    assert read_cwe_map("map.xlsx") == {"A": ("CWE-89",)}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("A,89\n", "no header row with a rule column"),
        ("rule,cwe\n", "no row under its header"),
        ("rule,cwe\nA,89\nB,injection\n", "line 3: .*'injection'"),
    ],
)
def test_a_bad_map_is_refused(text, reason):
    with pytest.raises(ValueError, match=f"{reason}.*map.csv"):
        read_cwe_map(table(text))
