import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from made import ROOT, write_jsonl

import sota_bench as sb
from sota_bench.core.task import METRICS, TASKS
from sota_bench.plugins import Task, ratio, register_task
from sota_bench.scorer import score
from sota_bench.systems.kinds import SYSTEM_KINDS

RELEASE = """
label = "outside"
plugins = ["weakness_task", "keyword_system"]
slices = ["flaws.jsonl"]
naive = { name = "one-word", keywords = { query = "CWE-89" } }
methods = [{ name = "two-words", keywords = { query = "CWE-89", page = "CWE-79" } }]
"""


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    for registry in (TASKS, METRICS):
        monkeypatch.setattr(registry, "_entries", dict(registry))
    shutil.copytree(ROOT / "examples" / "plugins", tmp_path, dirs_exist_ok=True)
    Path("release.toml").write_text(RELEASE)
    kinds = [("CWE-89", "query"), ("CWE-79", "page")] * 12
    flaws = [
        {"id": n, "label": "vuln", "task": "weakness", "cwe": [cwe], "notes": f"{word} {n}"}
        for n, (cwe, word) in enumerate(kinds)
    ]
    write_jsonl(tmp_path / "flaws.jsonl", flaws)
    with patch.dict(SYSTEM_KINDS):
        yield


@pytest.mark.slow
def test_a_task_and_a_kind_of_system_from_outside_get_a_report(cli):
    done = cli("release", "release.toml", "--json")
    assert done.value["headline"].startswith("two-words is better than one-word on flaws.")
    assert "two-words scores 100.0% (CWE named)" in Path(done.value["report"]).read_text()
    answers = pd.read_csv(Path(done.value["report"]).with_name("tables") / "answers.csv")
    assert dict(answers.groupby("system")["correct"].mean()) == {"one-word": 0.5, "two-words": 1}
    assert "weakness_task" not in sys.modules


@pytest.mark.filterwarnings("ignore:.*unanswered")
def test_its_runs_are_stored_and_scored_again(cli):
    first = cli("run", "release.toml", "--json").value["runs"]
    assert sb.score("flaws.jsonl", "runs/flaws/one-word/latest").cwe_accuracy == 0.5
    Path("release.toml").write_text(RELEASE.replace('page = "CWE-79"', 'page = "CWE-80"'))
    second = cli("run", "release.toml", "--json").value["runs"]
    assert [a["journal"] == b["journal"] for a, b in zip(first, second, strict=True)] == [1, 0]


def test_a_missing_plugin_is_named(cli):
    Path("keyword_system.py").unlink()
    assert "cannot import the plugin keyword_system" in cli("run", "release.toml").err


OWN_EVENTS = """
    metrics = {"accuracy": ratio("CWE named", "named", ("asked",))}

    def tally(self, unit, answers):
        given = [(row, answers.get(row.finding_id)) for row in unit]
        named = sum(bool(answer and self.is_right(row, answer)) for row, answer in given)
        return (("asked", len(unit)), ("named", named))
"""


@pytest.mark.filterwarnings("ignore:.*unanswered")
def test_a_task_may_count_its_own_events_for_a_metric_that_is_named_like_ours():
    plugin = Path("weakness_task.py")
    plugin.write_text(plugin.read_text() + OWN_EVENTS)
    comparison = sb.open_release("release.toml", call=True).slices["flaws"].comparisons["two-words"]
    assert (comparison.primary.metric, comparison.primary.delta) == ("accuracy", 0.5)
    rows = sb.load_dataset("decode_v1")  # 16 of its 40 rows are vulnerable
    assert score(rows, [sb.Prediction(row.finding_id, "vuln") for row in rows]).accuracy == 0.4


@pytest.mark.parametrize("option", [{"lower_is_better": True}, {"can_be_primary": False}])
def test_metrics_of_one_name_are_judged_alike(option):
    class Other(Task):
        name, metrics = "other", {"recall": ratio("Recall", "right", ("rows",), **option)}

    with pytest.raises(ValueError, match="the verdict task has a metric named recall that differs"):
        register_task(Other)
    assert "other" not in TASKS


def test_a_task_has_at_most_twenty_members_with_all_that_the_manual_names():
    members = {name for name in (*vars(Task), *Task.__annotations__) if name[0] != "_"}
    assert len(members) <= 20
    assert members >= {
        *("name", "metrics", "target", "read", "is_right", "tally", "evaluate", "floors"),
        *("chance_floors", "strategies", "assignment", "example", "hand_in", "wording"),
    }
    manual = (ROOT / "docs" / "plugins.md").read_text()
    assert [name for name in members if f"`{name}" not in manual] == []


def test_a_metric_that_silence_could_improve_cannot_be_primary():
    """A system that answers nothing gets no better score than one that gets everything wrong."""
    rows = sb.load_dataset("decode_v1")
    other = {"vuln": "secure", "secure": "vuln"}
    wrong = score(rows, [sb.Prediction(row.finding_id, other[row.ground_truth]) for row in rows])
    silent, wrong = score(rows, []).to_metrics_dict(), wrong.to_metrics_dict()
    improved = [
        k
        for k in silent.keys() & wrong.keys() & METRICS.keys()
        if METRICS[k].sign * (silent[k] - wrong[k]) > 0
    ]
    assert "pair_reversed" in improved
    assert [name for name in improved if METRICS[name].can_be_primary] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "program",
    [
        "import sota_bench; assert not {'pandas', 'numpy'} & sys.modules.keys()",
        "from sota_bench.schema import load_dataset; assert load_dataset('drift_v1')[0].task",
        "from sota_bench.scorer import score; from sota_bench import load_dataset;"
        "assert score(load_dataset('decode_v1'), []).recall == 0",
        # A plugin comes after the built-in tasks, even if nothing has looked for those yet.
        "import weakness_task; from sota_bench.core.task import all_tasks;"
        "assert [each.name for each in all_tasks()][::5] == ['verdict', 'weakness']",
    ],
)
def test_a_new_process_loads_the_tasks_when_it_first_needs_them(program):
    subprocess.run([sys.executable, "-c", f"import sys; {program}"], check=True)
