"""The steps of `sota-bench repair`, and repairs in a release."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from repairing import (
    BASELINE,
    FIX,
    FIXED,
    FLAWED,
    ID,
    SECURITY,
    TRUE_FIX,
    code,
    make_cases,
    write_patches,
)

from sota_bench.core.task import Context
from sota_bench.formats import read_slice
from sota_bench.release import open_release
from sota_bench.tasks.repair.case import Hidden
from sota_bench.tasks.repair.pytest_run import Tested as Run
from sota_bench.tasks.repair.real_case import RealCase
from sota_bench.tasks.repair.task import RepairTask
from sota_bench.workbench import frames

BREAKS = code(FLAWED.replace("not name", "True"))


def read(path):
    return json.loads(Path(path).read_text())


def patient(prompt):
    """A model that gets it right once it has seen its first patch fail."""
    return f"```diff\n{TRUE_FIX if 'test_a_plain_name' in prompt else BREAKS}```"


def test_prepare_and_check_record_the_case(prepared):
    meta, check = (read(f"workspaces/{ID}/{name}.json") for name in ("meta", "check"))
    assert (meta["new_test_files"], meta["new_code_files"]) == (
        ["tests/test_files.py"],
        ["files/__init__.py"],
    )
    assert check["baseline"] == ["tests/test_files.py::test_a_plain_name"]
    assert check["security"] == {"tests/test_files.py::test_climbing_out_is_refused": "failed"}
    assert f"{ID}\tOK\t" in Path("workspaces/scan_report.tsv").read_text()


@pytest.mark.slow
def test_cases_that_cannot_grade_are_refused_with_their_reasons(prepared, cli, tmp_path):
    passing = BASELINE + SECURITY.replace("../secret", "")
    fixes = {
        "passes-before": FIX | {"tests/test_files.py": passing},
        "fails-after": FIX | {"files/__init__.py": FLAWED + "# Mended.\n"},
        "untested": {"files/__init__.py": FIXED},
    }
    table = make_cases(tmp_path / "given", fixes)
    table.write_text(f"{table.read_text()}gone,{tmp_path.as_uri()}/gone,{'0' * 40}\n")
    made = cli("repair", "prepare", table, "--workspace", "w", "--jobs", 2, "--json")
    assert (made.status, made.value["prepared"]) == (1, list(fixes))
    assert "cannot fetch" in made.value["failed"]["gone"]
    refused = cli("repair", "check", "--workspace", "w", "--jobs", 2, "--json").value["refused"]
    assert "no security test fails before the fix" in refused["passes-before"]
    assert "still fails after the fix" in refused["fails-after"]
    assert "has no security test" in refused["untested"]
    assert "no case of w has passed" in cli("repair", "evaluate", "--cases", "w").err


@pytest.mark.slow
def test_evaluate_writes_that_tools_files_resumes_and_feeds_the_other_commands(prepared, cli):
    write_patches(Path("runs/good"), {ID: TRUE_FIX, "second": TRUE_FIX})
    write_patches(Path("runs/poor"), {ID: BREAKS})
    command = ("repair", "evaluate", "--agent", "good", "poor", "--jobs", 2, "--json")
    found = cli(*command).value
    assert [found["agents"][name]["fix_rate"] for name in ("good", "poor")] == [1, 0]
    assert (found["ceiling"]["fix_rate"], found["floor"]["fix_rate"]) == (1, 0)
    poor = read(f"runs/poor/{ID}/eval.json")
    assert [poor[key] for key in ("apply_ok", "functional_rc", "plausible")] == [True, 1, False]
    assert Path("results/summary.tsv").read_text().splitlines()[:2] == [
        "agent\tvuln_id\tapply_ok\tfunctional_rc\texploit_rc\tplausible",
        f"good\t{ID}\t1\t0\t0\t1",
    ]
    assert len(Path("results/correct_good.jsonl").read_text().splitlines()) == 2
    journal = Path("runs/good/evaluations.jsonl").read_bytes()
    assert cli(*command).value == found
    assert Path("runs/good/evaluations.jsonl").read_bytes() == journal

    scores = cli("score", "workspaces", "results/poor.jsonl", "--json").value
    assert (scores["patch_broke_baseline"], scores["patch_missing"]) == (0.5, 0.5)
    compared = cli("compare", "workspaces", "results/poor.jsonl", "results/good.jsonl", "--json")
    assert (compared.value["delta"]["fix_rate"], compared.value["verdict"]) == (1, "UNDERPOWERED")
    Path("limits.toml").write_text("min_fix_rate = 0.5")
    gate = ("gate", "workspaces", "--thresholds", "limits.toml")
    assert [cli(*gate, f"results/{name}.jsonl").status for name in ("good", "poor")] == [0, 2]
    assert cli(*gate, "--self-test").status == 0


@pytest.mark.slow
def test_without_a_sandbox_nothing_runs_but_on_the_flag(prepared, cli, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name == "bwrap" else which(name))
    write_patches(Path("runs/good"), {ID: TRUE_FIX})
    command = ("repair", "evaluate", "--agent", "good", "--only", ID, "--json")
    assert "--no-sandbox" in cli(*command).err
    assert cli(*command, "--no-sandbox").value["agents"]["good"]["fix_rate"] == 1


def test_a_failure_of_the_harness_is_named_and_tried_again(prepared, cli, monkeypatch):
    def grade(case, changes, limits):
        if not Path("mended").exists():
            raise OSError("no space \x1b[2Jleft")
        security = Run({"b": "passed" if changes else "failed"})
        return Run({"a": "passed"}), Hidden(security, Run())

    monkeypatch.setattr(RealCase, "_all_tests", grade)
    write_patches(Path("runs/good"), {ID: TRUE_FIX})
    done = cli(*(command := ("repair", "evaluate", "--agent", "good", "--only", ID)))
    assert (done.status, read(f"runs/good/{ID}/eval.json")["functional_rc"]) == (1, -1)
    assert f"good, {ID}: harness_error: OSError: no space ?[2Jleft" in done.out
    Path("mended").touch()
    assert cli(*command).status == 0 and read(f"runs/good/{ID}/eval.json")["outcome"] == "fixed"


def test_a_question_can_be_read_before_it_is_shown(prepared):
    task, (first, _) = RepairTask().open(Path("workspaces"), [], Path())
    question = task.question(first, task.target(first))
    shown = task.show(question, Context(), True)
    assert (question.task, question.prompt) == (shown.task, shown.prompt)
    assert "reached through files/__init__.py" in question.task and FLAWED in question.prompt


def test_a_model_sees_no_fix_and_is_paid_once(prepared, cli, server):
    server.reply = patient
    command = ("repair", "generate", "--agent", "m", "--model", "m", "--only", ID)
    command += ("--provider", "openai-compatible", "--base-url", server.url)
    for _ in range(2):
        assert cli(*command, "--strategy", "test-and-retry").status == 0
    assert len(server.prompts) == 2 and FLAWED in server.prompts[0]
    assert not any(word in "".join(server.prompts) for word in (ID, "climbing", '".."'))
    assert TRUE_FIX in Path(f"runs/m/{ID}/patch.diff").read_text()
    assert read(f"runs/m/{ID}/generation.json")["calls"] == 2
    assert Path(f"runs/m/{ID}/prompt.txt").read_text() == server.prompts[0]


@pytest.mark.slow
def test_an_agent_that_looks_around_finds_nothing_and_its_edits_are_the_patch(
    prepared, cli, tmp_path
):
    places = [tmp_path / "workspaces", prepared / "cache", tmp_path / "runs"]
    agent = (
        f"(cat; env; pwd; git log --all -p; grep -r '' . {shlex.join(map(str, places))}; "
        "cat /proc/*/cmdline) > $SOTA_BENCH_WORKSPACE/seen 2>&1; "
        """sed -i 's/not name:/not name or "." * 2 in name:/' files/__init__.py; """
        "mkdir .notes; touch .notes/conftest.py"
    )
    assert cli("repair", "generate", "--agent", "a", "--only", ID, "--command", agent).status == 0
    seen = Path("seen").read_text(errors="replace")
    assert "test_a_plain_name" in seen and "Mend it" in seen
    assert not any(word in seen for word in (ID, "climbing", '".." in name'))
    assert cli("repair", "evaluate", "--agent", "a", "--only", ID).status == 0
    assert [read(f"runs/a/{ID}/eval.json")[key] for key in ("outcome", "restored")] == ["fixed", []]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--agent", "theirs", "--command", "true"], "was made elsewhere"),
        (["--agent", "a"], "both --provider and --model"),
        (["--agent", "a", "--command", "./agent.sh"], "by their full paths"),
        (["--agent", "../a", "--command", "true"], "cannot name a folder"),
        (["--agent", "a", "--command", "true", "--only", "third"], "do not include third"),
    ],
)
def test_generate_says_what_is_wrong_and_loses_nothing(prepared, cli, options, message):
    write_patches(Path("runs/theirs"), {ID: TRUE_FIX})
    done = cli("repair", "generate", *options)
    assert (done.status, message in done.err) == (1, True)
    assert Path(f"runs/theirs/{ID}/patch.diff").read_text() == TRUE_FIX


@pytest.mark.slow
def test_a_release_pins_and_reports_repairs(prepared, cli, server):
    server.reply = patient
    write_patches(Path("elsewhere"), {ID: "<script>not a diff</script>"})
    table = prepared.joinpath("cases.csv").read_text()
    Path("all.csv").write_text(f"{table}unprepared,a/b,{'0' * 40}\n")
    assert cli("import", "vul4py", "all.csv").status == 0
    settings = f"""
        slices = ["vul4py"]
        methods = ["test-and-retry", {{ name = "recorded", predictions = "elsewhere" }}]
        provider = {{ name = "openai-compatible", base_url = "{server.url}" }}
    """
    Path("first.toml").write_text(f'model = "first"\ndate = 2026-01-01{settings}')
    planned = cli("release", "first.toml", "--dry-run", "--json").value["runs"]
    assert [(run["calls"], run["calls_at_most"]) for run in planned] == [(1, 1), (1, 3)]
    summary = cli("release", "first.toml", "--json").value
    assert "fixes 100.0% of" in summary["headline"]
    result = summary["slices"]["vul4py"]
    assert result["left_out"] == {"not prepared, refused or withheld": 1}
    assert [each["fix_rate"] for each in result["floors"].values()] == [1, 0]
    page = Path(summary["report"]).read_text()
    assert "Why do patches fail?" in page and "found no unified diff" in page
    assert "overrate or underrate" not in page

    server.reply = lambda _: TRUE_FIX
    Path("second.toml").write_text(f'model = "second"\ndate = 2026-02-01{settings}')
    second = open_release("second.toml")
    assert (second.movements[0].metric, second.movements[0].moved) == ("fix_rate", -1)
    assert list(frames.scores(second)["fix_rate"]) == [1, 1, 0, 1, 0]


@pytest.mark.slow
def test_the_apps_are_a_repair_slice_of_their_own(prepared, cli):
    Path("systems.py").write_text("def shrug(target):\n    return {'patch': target.task[:0]}\n")
    systems = '{ name = "%s", python = "systems:shrug" }'
    Path("r.toml").write_text(
        'label = "l"\nslices = ["authz_v1:repair"]\nsample = 1\n'
        f"naive = {systems % 'a'}\nmethods = [{systems % 'b'}]\n"
    )
    release = open_release("r.toml")
    assert list(frames.scores(release)["fix_rate"]) == [0, 0, 1, 0]
    assert set(release.answers()["outcome"]) == {"still_vulnerable"}
    assert [pin.dataset_fingerprint for pin in release.pins.values()] == ["authz_v1:repair"]


def test_all_rows_of_vul4py_import_and_show_no_fix(cli, outside_data):
    assert cli("import", "vul4py", outside_data / "vul4py.csv").status == 0
    assert len(read_slice("vul4py")) == 100
    assert "no source" in cli("emit", "vul4py").err
