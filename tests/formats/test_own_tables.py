"""Users' tables as they are: any format, their own column names, code, and further columns."""

import datetime
import json
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made import FROZEN, card_of, read_runs

import sota_bench as sb
from sota_bench.core.task import Context
from sota_bench.corpus.protocol import validate
from sota_bench.exchange import emit
from sota_bench.findings import Finding
from sota_bench.formats.run_folder import short_names
from sota_bench.gate import gate
from sota_bench.loop import fingerprint_dataset
from sota_bench.review import Review, Reviewer, export_sheet
from sota_bench.targets import blind
from sota_bench.tasks.audit.matching import match
from sota_bench.tasks.verdict.matching import row_prediction, scan_predictions
from sota_bench.workbench.review_widget.session import Session

pytestmark = pytest.mark.filterwarnings("error", "ignore:a label of 1", "ignore:.*no row is")

CODE = ["    def f(x):\r\n        eval(x)\r\n", 'puts("a, b; id");\n', "gets(s);", "é = 1"]
THEIRS = pd.DataFrame(
    {"idx": [7, 3, 9, 4], "func": CODE, "target": [1, 0, 1, 0], "team": ["web", "web", "db", "db"]}
)
SAID = pd.DataFrame({"idx": [4, 9, 3, 7], "pred": [0, 0, 0, 1]})
COLUMNS = {"idx": "id", "func": "code", "target": "label", "pred": "prediction"}
FLAGS = [part for pair in COLUMNS.items() for part in ("--column", "=".join(pair))]
PLAIN = THEIRS.drop(columns="idx").rename(columns=COLUMNS)
RELEASE = """\
label = "mine"
slices = ["rows.parquet"]
naive = { name = "naive", predictions = "said.parquet" }
methods = [{ name = "ours", predictions = "runs" }]
[columns]
""" + "".join(f'{theirs} = "{ours}"\n' for theirs, ours in COLUMNS.items())


def saved(frame, name):
    Path(name).parent.mkdir(exist_ok=True)
    {
        ".csv": frame.to_csv,
        ".parquet": frame.to_parquet,
        ".xlsx": lambda path: frame.to_excel(path, index=False, startrow=2),
        ".jsonl": lambda path: frame.to_json(path, orient="records", lines=True),
        ".json": lambda path: frame.to_json(path, orient="records"),
    }[Path(name).suffix](name)
    return name


def labels(predictions):
    return {each.finding_id: each.predicted_label for each in predictions}


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx", ".jsonl", ".json"])
def test_every_format_gives_the_same_rows_and_scores(suffix):
    rows = sb.load_slice(saved(THEIRS, f"rows{suffix}"), columns=COLUMNS)
    assert rows == sb.load_slice(THEIRS, columns=COLUMNS)
    first = rows[0]
    assert (first.finding_id, first.ground_truth, first.extra) == ("7", "vuln", {"team": "web"})
    assert (first.source, first.line) == ({"snippet": "    def f(x):\n        eval(x)\n"}, 1)
    found = sb.score(rows, saved(SAID, f"said{suffix}"))
    assert (found.tp, found.fn, found.tn) == (1, 1, 2)


@pytest.mark.parametrize("as_file", [False, True])
def test_the_types_of_a_dataframe(as_file):
    frame = pd.DataFrame(
        {
            "label": [np.True_, np.False_],
            "cwe": [np.array(["CWE-1", "CWE-2"]), None],
            "family": pd.Categorical(["sql", None]),
            "line": [np.float32(3), np.nan],
            "evidence_date": [datetime.date(2026, 1, 2), None],
            "excluded_from_scoring": pd.array([None, False], dtype="boolean"),
            "source": [{"a.py": "x"}, {"b.py": "y"}],
            "tags": [["x"], []],
            5: [np.int64(2**60 + 1), np.int64(0)],
        },
        index=["a", "b"],
    )
    first, second = sb.load_slice(
        saved(frame.rename(columns=str), "a.parquet") if as_file else frame
    )
    assert (first.finding_id, first.ground_truth, second.ground_truth) == ("a", "vuln", "secure")
    assert (first.cwe, first.family, first.line) == (["CWE-1", "CWE-2"], "sql", 3)
    assert (second.cwe, second.family, second.line, second.source) == ([], None, 0, {"b.py": "y"})
    assert (first.evidence_date, first.extra) == ("2026-01-02", {"tags": ["x"], "5": 2**60 + 1})


def test_a_slice_survives_parquet_with_its_hash():
    for rows in (sb.load_slice("decode_v1"), sb.load_slice(THEIRS, columns=COLUMNS)):
        again = sb.load_slice(saved(rows.to_frame(), "rows.parquet"))
        assert (again, fingerprint_dataset(again)) == (rows, fingerprint_dataset(rows))


def test_a_named_index_holds_the_ids_and_a_series_the_predictions():
    frame = THEIRS.rename(columns=COLUMNS).rename(columns={"id": "n"}).set_index("n")
    found = sb.compare(frame, frame["label"] * 0, frame["label"][::-1], primary_metric="recall")
    assert found.delta["recall"] == 1
    assert [row.finding_id for row in sb.load_slice(saved(frame, "a.parquet"))] == list("7394")


@pytest.mark.parametrize("name", ["rows.csv", "rows.xlsx", "rows.jsonl", "rows.parquet"])
def test_an_unknown_layout_shows_its_columns_and_lines_that_work(cli, name):
    failed = cli("validate", saved(THEIRS, name))
    assert failed.status == 1
    assert "The columns are: idx, func, target, team." in failed.err
    assert name in failed.err
    flags = shlex.split(re.search("--column.*", failed.err)[0])
    assert cli("validate", name, *flags, "--json").value["rows"] == 4
    table = tomllib.loads(re.search(r"columns = \{.*\}", failed.err)[0])["columns"]
    assert table == json.loads(re.search(r"columns=(\{.*\})", failed.err)[1])
    assert table == {"idx": "id", "func": "code", "target": "label"}


@pytest.mark.parametrize(
    ("frame", "columns", "message"),
    [
        (THEIRS, {"label": "target"}, "your name comes first, as in target=label"),
        (THEIRS, {"target": "lable"}, "did you mean label"),
        (THEIRS, {"target": "label", "team": "label"}, "both target and team are given as label"),
        (THEIRS, {"target": "label"}, "(?s)idx may be.*--column idx=id"),
        (PLAIN.assign(code=1), {}, "row 1: code must be text"),
        (PLAIN.drop(columns="code").assign(source="NVD"), {}, "--column source=extra"),
        (PLAIN.assign(Label=1), {}, "two columns are named label"),
        (PLAIN.assign(blob=b"\xff"), {}, "holds bytes"),
        (pd.DataFrame({"before": ["x"], "after": ["x"]}), {}, "no row gives a pair of twins"),
    ],
)
def test_a_mistake_is_named(frame, columns, message):
    with pytest.raises(ValueError, match=message):
        sb.load_slice(frame, columns=columns)


def test_a_damaged_parquet_file_and_a_misspelt_column_are_named():
    Path("rows.parquet").write_bytes(PLAIN.to_parquet()[:-9])
    with pytest.raises(ValueError, match=r"(?s)damaged.*rows\.parquet"):
        sb.load_slice("rows.parquet")
    with pytest.warns(UserWarning, match="no column fnuc to read as code"):
        sb.load_slice(THEIRS, columns={"idx": "id", "target": "label", "fnuc": "code"})


def test_a_title_or_a_line_of_code_is_not_taken_for_the_header():
    long = "x" * 200_000
    text = (
        f'Exported by,ann\n3.5" disk\nfunc,target,team\n"f(a,\n b, id, label, c)\n{long}",1,web\n'
    )
    Path("rows.csv").write_text(text)
    with pytest.raises(ValueError, match="The columns are: func, target, team"):
        sb.load_slice("rows.csv")
    assert sb.load_slice("rows.csv", columns=COLUMNS)[0].source["snippet"].endswith(f"c)\n{long}")


def test_values_as_pandas_and_r_write_them():
    Path("rows.csv").write_text(
        "id,label,code,evidence_date\n7.0,1E+00,a,2026-01-02 10:30:00\n8,0.00,,\n9,0,b,\n"
    )
    Path("said.csv").write_text("id,prediction,score\n7,1,NaN\n8.0,0,0.5\n9,NA,NA\n")
    with pytest.warns(UserWarning, match="1 rows have no code.*line 3"):
        rows = sb.load_slice("rows.csv")
    with pytest.warns(UserWarning, match="blank.*line 4"):
        found = sb.score(rows, "said.csv")
    assert (found.tp, found.tn, found.n_missing_predictions) == (1, 1, 1)
    assert rows[0].evidence_date == "2026-01-02"


def test_a_column_whose_name_is_taken_is_kept():
    frame = PLAIN.assign(fixed=[0, None, 0, 0], source="NVD", line=120)[:1]
    [row] = sb.load_slice(frame, columns={"fixed": "label", "source": "extra"})
    assert (row.ground_truth, row.line) == ("secure", 1)
    assert row.extra == {"their_label": 1, "team": "web", "their_source": "NVD", "their_line": 120}


def test_one_mapping_tells_a_label_from_a_prediction_named_label():
    frame = PLAIN.assign(id=list("abcd"))
    found = sb.score(frame, frame.assign(label=1), columns={"label": "prediction"})
    assert (found.tp, found.fp) == (2, 2)


def test_code_before_and_after_a_fix_is_a_pair_of_twins():
    frame = pd.DataFrame(
        {
            "CVE ID": ["CVE-1", "CVE-1", "CVE-2"],
            "func_before": ["gets(s);", "ok();", "a[9];"],
            "func_after": ["fgets(s);", "ok();", "a[8];"],
            "vul": [1, 0, 1],
            "project": ["p", "p", "q"],
        }
    )
    columns = {"func_before": "before", "func_after": "after", "vul": "label", "project": "group"}
    rows = sb.load_slice(saved(frame, "fixes.csv"), columns=columns)
    assert [(r.finding_id, r.ground_truth, r.pair_id, r.source["snippet"]) for r in rows[:3]] == [
        ("row-0-before", "vuln", "row-0", "gets(s);"),
        ("row-0-after", "secure", "row-0", "fgets(s);"),
        ("row-1", "secure", None, "ok();"),
    ]
    assert (rows[4].group, rows[4].extra) == ("q", {"cve_id": "CVE-2"})
    said = frame.assign(prediction_before=[1, 0, 1], prediction_after=[0, 0, 1])
    found = sb.score(rows, said)
    assert (found.pair_correct, found.n_pairs, found.tn) == (0.5, 2, 2)
    assert {"CVE ID.CVE-1.tp", "CVE ID.CVE-2.tp"} < card_of(rows, said, by="CVE ID").keys()


FIXES = pd.DataFrame(
    {
        "func_name": ["f", "f", "g", "h"],
        "lines_before": [1, 1, 1, 0],
        "func_src_before": ["gets(s);", "ok();", "a[9];", None],
        "func_src_after": ["fgets(s);", "ok();", "a[8];", "check();"],
        "bug_id": [5, 5, 6, 6],
        "file_name": "a.c",
        "vul_type": ["cwe-120", "cwe-089", "cwe-125", "cwe-125"],
    }
)
SIDES = {"func_src_before": "before", "func_src_after": "after"}


@pytest.mark.parametrize("name", ["fixes.csv", "fixes.jsonl"])
@pytest.mark.parametrize("label", [{}, {"vul": 1}])
def test_advice_goes_by_what_the_columns_hold(name, label):
    with pytest.raises(ValueError, match="Name yours") as refused:
        sb.load_slice(saved(FIXES.assign(**label), name))
    advised = json.loads(re.search(r"columns=(\{.*\})", str(refused.value))[1])
    others = {"vul_type": "cwe", "file_name": "file"} | dict.fromkeys(label, "label")
    assert advised == SIDES | others


@pytest.mark.filterwarnings("ignore:left out", "ignore:.*row order")
def test_records_that_give_no_twins_are_left_out_and_counted():
    with pytest.warns(UserWarning, match="left out 2 rows .*fixes.csv, first on line 3"):
        rows = sb.load_slice(saved(FIXES, "fixes.csv"), columns=SIDES)
    assert [row.pair_id for row in rows] == ["row-0", "row-0", "row-2", "row-2"]
    said = FIXES.drop(columns="bug_id")
    said = said.assign(prediction_before=[1, 0, 1, 0], prediction_after=[0, 1, 0, 1])
    for predictions in (said, said.iloc[[0, 2]], said.iloc[[0, 2]].reset_index(drop=True)):
        assert sb.score(rows, predictions).pair_correct == 1


LONG = "import os\n" + "\n" * 30 + "os.system(x)\n"
FLAW = {"id": "a", "label": "vuln", "file": "a.py", "code": LONG, "cwe": "CWE-78", "group": "g"}


@pytest.mark.parametrize(("line", "label"), [(None, "vuln"), (120, "vuln"), (1, "secure")])
def test_code_with_no_line_in_it_is_flagged_by_a_finding_on_any_line(line, label):
    loaded = sb.load_slice(pd.DataFrame([FLAW | {"line": line}]))
    for [row] in (loaded, sb.load_slice(saved(loaded.to_frame(), "again.parquet"))):
        found = row_prediction(row, [Finding("a.py", 32, cwes=("CWE-78",))])
        assert found.predicted_label == label


def test_twins_are_flagged_by_a_finding_far_from_their_fix():
    twins = pd.DataFrame([{"id": "a", "before": LONG, "after": LONG.replace("import", "# import")}])
    answers = {"a-before": [Finding("snippet", 32, cwes=("CWE-78",))], "a-after": []}
    found = scan_predictions(sb.load_slice(twins), answers, Context())
    assert labels(found) == {"a-before": "vuln", "a-after": "secure"}


def test_an_audits_flaw_with_code_and_no_line_is_found_on_any_line():
    rows = sb.load_slice(pd.DataFrame([FLAW | {"task": "audit"}]))
    assert list(match([Finding("a.py", 32, cwes=("CWE-78",))], rows, 1).matched) == ["a"]


def test_a_row_with_no_line_has_the_hash_and_target_id_of_line_1():
    unknown, first = (sb.load_slice(pd.DataFrame([FLAW | each])) for each in ({}, {"line": 1}))
    assert (unknown[0].known_line, first[0].known_line) == (0, 1)
    assert fingerprint_dataset(unknown) == fingerprint_dataset(first)
    assert blind(unknown)["a"].target_id == blind(first)["a"].target_id


def test_tables_without_ids_are_matched_where_one_match_is_possible():
    said = PLAIN.assign(prediction=PLAIN["label"])
    shuffled = said.iloc[[1, 0, 3, 2]]
    for rows, predictions in [
        (PLAIN, shuffled["prediction"]),
        (saved(PLAIN, "rows.csv"), saved(shuffled, "said.csv")),
        (PLAIN[1:], said[1:].reset_index(drop=True)),
    ]:
        assert sb.score(rows, predictions).youden_j == 1
    Path("bare.csv").write_text("prediction\n1\n0\n1\n0\n")
    with pytest.warns(UserWarning, match="row order"):
        assert sb.score(PLAIN, "bare.csv").youden_j == 1
    for rows, predictions, message in [
        (PLAIN, shuffled.reset_index(drop=True), "row 1: code is not that of the slice's row"),
        (PLAIN, said[:3], "which of 4 rows these 3"),
        (shuffled, said["prediction"], "which of 4 rows these 4"),
        (PLAIN.assign(id=[1, 2, 3, 4]), said, "since the slice's rows have ids"),
        (PLAIN, said.assign(id=[1, 2, 3, 4]), "such as 'row-0'"),
    ]:
        with pytest.raises(ValueError, match=message):
            sb.score(rows, predictions)


def test_a_blank_prediction_is_unanswered_and_a_column_numbers_repeats():
    rows = sb.load_slice(THEIRS, columns=COLUMNS | {"seed": "repeat"})
    runs = pd.concat([SAID.assign(seed=10), SAID.assign(seed=2, pred=[1, None, 1, 1])])
    with pytest.warns(UserWarning, match="1 predictions are blank.*row 6"):
        second, tenth = read_runs(saved(runs, "runs.parquet"), rows)
    assert (labels(second), len(tenth)) == (dict.fromkeys("437", "vuln"), 4)


def test_a_parquet_copy_in_a_folder_is_no_further_run():
    for name in ("runs/1.csv", "runs/1.parquet", "runs/2.parquet"):
        saved(SAID, name)
    assert len(read_runs("runs", sb.load_slice(THEIRS, columns=COLUMNS))) == 2


def test_other_columns_change_no_hash_and_no_target():
    rows, bare = sb.load_slice(PLAIN), sb.load_slice(PLAIN.drop(columns="team"))
    assert (fingerprint_dataset(rows), blind(rows)) == (fingerprint_dataset(bare), blind(bare))
    assert fingerprint_dataset(sb.load_slice(PLAIN.assign(code="x"))) != fingerprint_dataset(rows)


@pytest.mark.parametrize(
    "others",
    [
        {"repo": "a/b", "commit_sha": "c", "file": "a.c", "code": "x"},
        {"before": "x", "after": "y"},
    ],
)
def test_rows_that_were_complete_without_their_code_stay_so_until_it_is_named(others):
    frame = pd.DataFrame([{"id": "a", "label": "vuln"} | others])
    names = [name for name in ("code", "before", "after") if name in others]
    with pytest.warns(UserWarning, match=f"--column {names[0]}={names[0]}"):
        rows = sb.load_slice(frame)
    assert blind(rows) == blind(sb.load_slice(frame.drop(columns=names)))
    assert list(sb.load_slice(frame, columns={n: n for n in names})[0].source.values()) == ["x"]


def test_registered_tables_keep_their_hashes_and_ledgers():
    shutil.copytree(FROZEN / "tables-1", "datasets")
    with pytest.warns(UserWarning, match="registered without"):
        earlier, problems = sb.load_slice("earlier"), validate("earlier").problems
    assert (fingerprint_dataset(earlier)[7:23], problems) == ("781f68f7e65e833e", [])
    assert fingerprint_dataset(sb.load_slice("mapped"))[7:23] == "cbec8c6839751622"
    assert (validate("mapped").version, validate("mapped").problems) == (1, [])


def test_every_command_that_reads_rows_takes_the_mapping(cli):
    for name in [
        "score",
        "compare",
        "gate",
        "validate",
        "register",
        "emit",
        "review",
        "leaderboard",
        "power",
    ]:
        assert "--column THEIRS=OURS" in cli(name, "--help").out
    rows, said = saved(THEIRS, "datasets/rows.parquet"), saved(SAID, "said.parquet")
    assert "THEIRS=OURS" in cli("emit", rows, "--column", "func").err
    card = cli("score", rows, said, *FLAGS, "--by", "team", "--json").value
    assert (card["team.web.recall"], card["team.db.recall"]) == (1, 0)
    assert cli("gate", rows, said, *FLAGS).status == 2
    assert cli("register", rows, *FLAGS).status == 0
    targets = cli("emit", "rows", "--json").value
    assert [each["target_id"] for each in targets] == [
        each.target_id for each in emit(THEIRS, columns=COLUMNS)
    ]
    assert "web" not in str(targets)
    assert gate(THEIRS, SAID, {"min_recall": 0.5}, against=SAID, columns=COLUMNS).failures == []


def test_compare_takes_a_metric_and_gives_short_names(cli, tmp_path):
    rows = saved(THEIRS, "rows.csv")
    files = [tmp_path / saved(SAID.assign(pred=n), f"model{n}/said.csv") for n in (0, 1)]
    found = cli("compare", rows, *files, *FLAGS, "--metric", "recall", "--json").value
    assert (found["primary_metric"], found["delta"]["recall"]) == ("recall", 1)
    cli("register", rows, *FLAGS)
    text = cli("compare", rows, *files, *FLAGS, "--metric", "recall").out
    assert ("model1" in text, str(tmp_path) in text, "after the fact" in text) == (
        True,
        False,
        True,
    )
    assert "youden_j" in cli("compare", rows, *files, *FLAGS, "--metric", "recal").err


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("/x/naive.csv /x/y/ours.parquet", "naive ours"),
        ("a/out/said.csv b/out/said.csv", "a b"),
        ("a.csv a.json", "a.csv a.json"),
        ("runs/gpt-4.1 runs/gpt-4.5/", "gpt-4.1 gpt-4.5"),
        ("a/1.csv a/2.csv b/1.csv", "a/1 a/2 b/1"),
    ],
)
def test_systems_are_named_by_what_tells_their_paths_apart(paths, names):
    assert short_names(paths.split()) == names.split()
    assert short_names(["a.csv", "a.csv"]) == ["a (1)", "a (2)"]


@pytest.fixture
def release_file():
    saved(THEIRS.assign(cost=5), "rows.parquet")
    saved(SAID.assign(reply="Looks fine."), "said.parquet")
    for number in (1, 2):
        saved(SAID.assign(pred=1), f"runs/{number}.parquet")
    Path("mine.toml").write_text(RELEASE)
    return "mine.toml"


def test_a_release_file_names_the_columns_and_its_answers_keep_the_others(release_file):
    answers = sb.open_release(release_file).answers()
    right = answers.groupby(["system", "team"])["correct"].sum()
    assert (right["naive"].to_dict(), right["ours"].sum()) == ({"db": 1, "web": 2}, 4)
    assert (set(answers["their_cost"]), answers["cost"].isna().all()) == ({5}, True)
    assert set(answers.query("system == 'naive'")["reply"]) == {"Looks fine."}


def test_review_takes_the_releases_mapping_and_keeps_code_and_columns(cli, release_file):
    assert cli("review", "rows.parquet", "--export", "blind.csv").status == 0
    sheet = pd.read_csv("blind.csv")
    assert "team" not in sheet
    sheet[sheet["code"].str.contains("gets")].assign(decision="secure").to_csv("decided.csv")
    assert cli("review", "rows.parquet", "--import", "decided.csv").status == 0
    assert cli("review", "rows.parquet", "--apply").status == 0
    rows = sb.load_slice("rows.jsonl")
    assert rows[:4] == sb.load_slice("rows.parquet", columns=COLUMNS)
    assert (rows[4].supersedes, rows[4].source, rows[4].extra["team"]) == (
        "9",
        {"snippet": "gets(s);"},
        "db",
    )


def test_a_reviewer_sees_other_columns_only_with_the_label():
    review = Review(saved(THEIRS.assign(decision="x"), "rows.jsonl"), columns=COLUMNS)
    assert "team" not in str(Session(review, Reviewer("ann"), True).card())
    assert "team" in dict(Session(review, Reviewer("ann"), False).card()["key"]["facts"])
    export_sheet(review, "open.xlsx", blind=False)
    sheet = pd.read_excel("open.xlsx")
    assert (set(sheet["team"]), sheet["decision"].isna().all()) == ({"web", "db"}, True)
    review.decide(Reviewer("ann"), "9", "secure")
    [new] = review.apply()
    assert sb.load_slice("rows.jsonl", columns=COLUMNS | {"notes": "extra"})[4] == new


def test_a_column_of_confidences_is_not_passed_over_in_silence(cli):
    Path("rows.csv").write_text("id,label\na,vuln\nb,secure\n")
    Path("said.csv").write_text("id,prediction,Confidence\na,vuln,0.9\nb,secure,0.2\n")
    with pytest.warns(UserWarning, match="add --column confidence=score"):
        sb.score("rows.csv", "said.csv")
    for ours, area in (("score", 1), ("extra", None)):
        done = cli("score", "rows.csv", "said.csv", "--column", f"confidence={ours}", "--json")
        assert done.value["roc_auc"] == area
