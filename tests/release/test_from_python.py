"""Releases that are given as a dict, with DataFrames and with functions from a notebook's cells."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from jupyter_client.manager import start_new_kernel
from made import run_cell

import sota_bench as sb
from sota_bench.reference import sibling_guard
from sota_bench.systems.function import FunctionSystem, table_of

TWINS = [
    {"id": n, "before": f"def tool_{n}(): run()", "after": f"def tool_{n}(): check(); run()"}
    for n in range(12)
]
FUNCTIONS = """
import re

GUARD, WORDS = re.compile("check"), {"one", "two", "three"}

def is_guarded(code):
    return any(GUARD.search(line) for line in code.splitlines())

def plain(target):
    print("plain", file=open("calls.txt", "a"))
    return True

def careful(target, words=WORDS):
    print("careful", file=open("calls.txt", "a"))
    return not is_guarded(target.code)
"""


def study(names, **others):
    systems = {"naive": names["plain"], "methods": [names["careful"]]}
    return {"label": "first", "slices": {"mine": pd.DataFrame(TWINS)}} | systems | others


def calls():
    """By system, how many calls were made since the last look."""
    (file := Path("calls.txt")).touch()
    made = file.read_text().split()
    file.unlink()
    return {name: made.count(name) for name in set(made)}


def fingerprint(source):
    return FunctionSystem(**table_of(run_cell(source)["system"], Path())).files(Path())


def test_a_saved_release_finds_the_runs_of_its_dict(cli):
    given = study(run_cell(FUNCTIONS), primary={"slice": "mine"}, model_cutoff=None)
    release = sb.open_release(given)
    assert list(release.answers().groupby("system")["correct"].mean().items()) == [
        ("careful", 1),
        ("plain", 0.5),
    ]
    assert calls() == {"plain": 24, "careful": 24}
    written = ["release.toml", "datasets/mine.jsonl", "notebook_plain.py", "notebook_careful.py"]
    assert sb.save_release(given) == sb.save_release(given) == list(map(Path, written))
    assert cli("release", "--no-report", "--json").value["pins"] == list(release.pins)
    assert not calls()
    assert cli("release", "--no-report", "--model", "next", "--json").value["verdict"] == "better"
    assert calls() == {"plain": 24, "careful": 24}
    with pytest.raises(ValueError, match=r"release\.toml exists; pass overwrite=True"):
        sb.save_release(given | {"repeats": 2})


ANSWERS = pd.DataFrame(
    [(f"{n}-{side}", side == "before", 0.5) for n in range(12) for side in ("before", "after")],
    columns=["id", "prediction", "score"],
)


@pytest.mark.parametrize(
    "answers",
    [
        ANSWERS,
        [ANSWERS, ANSWERS[::-1]],
        ANSWERS.set_index("id"),
        ANSWERS.set_index("id").rename_axis(None)["prediction"],
    ],
    ids=["a DataFrame", "one for each repeat", "ids in the index", "a Series"],
)
def test_recorded_answers_may_be_a_dataframe(cli, answers):
    given = study(run_cell(FUNCTIONS), methods=[{"name": "mine", "predictions": answers}])
    release = sb.open_release(given)
    assert release.to_frame()["delta"][0] == 1
    sb.save_release(given)
    assert cli("release", "--no-report", "--json").value["pins"] == list(release.pins)


def test_a_gap_in_a_dataframe_of_answers_is_unanswered():
    gap = ANSWERS.assign(prediction=ANSWERS["prediction"].astype(float).mask(ANSWERS.index == 0))
    given = study(run_cell(FUNCTIONS), methods=[{"name": "mine", "predictions": gap}])
    with pytest.warns(UserWarning, match="blank"):
        assert list(sb.open_release(given).answers()["outcome"]).count("unanswered") == 1


@pytest.mark.parametrize(
    ("imports", "others", "is_marked"),
    [
        ("", {}, False),
        ("", {"model": "m"}, True),
        ("import urllib.parse as web", {}, True),
        ("from sota_bench.adapters import StubAdapter as web", {}, True),
    ],
)
def test_only_a_function_that_could_call_a_model_lacks_a_cutoff(cli, imports, others, is_marked):
    names = run_cell(f"{FUNCTIONS}\nweb = 1\n{imports}\ndef plain(target): return bool(web)")
    release = sb.open_release(given := study(names, **others))
    assert bool(release.slices["mine"].selection.contamination) == is_marked
    sb.save_release(given)
    assert ("cutoff" in cli("release", "--no-report").out) == is_marked


USES = {
    "a constant": "N = %d\ndef system(t): return N",
    "a nested constant": "N = {'a': [({%d, 'x', 'y'},)]}\ndef system(t): return [N for _ in t]",
    "a helper's helper": "def a(): return %d\ndef b(): return a()\ndef system(t): return b()",
    "a helper in a list": "def a(): return %d\nALL = [a]\ndef system(t): return ALL[0]()",
    "a default": "N = %d\ndef system(t, é='é', *, n=N): return n\nN = 0",
    "a long pattern": "import re\nP = re.compile('x' * 300 + '%d')\ndef system(t): return P",
    "a lambda": "system = lambda t: dict(a%d=1)",
    "a closure": "def make(n): return lambda t: n\nsystem = make(%d)",
    "a second name": "n = (lambda k: lambda: k)(%d)\nm = n\ndef system(t): return m()",
    "an older self": "def system(t): return %d\nold = system\ndef system(t): return old(t)",
    "a partial": "from functools import partial\ndef f(t, n): pass\nsystem = partial(f, n=%d)",
    "a cached helper": "from functools import cache\n@cache\ndef a(): return %d\n"
    "def system(t): return a()",
    "a retried helper": "from tenacity import retry\n@retry\ndef a(): return %d\n"
    "def system(t): return a()",
    "a library's object": "from sota_bench.adapters import StubAdapter\n"
    "def reply(prompt): return %d\nsystem = StubAdapter(reply)",
    "a decorator's argument": "from functools import wraps\n"
    "def times(n): return lambda f: wraps(f)(lambda t: n)\n@times(%d)\ndef system(t): pass",
    "a class": "from sota_bench.adapters import ModelAdapter\nN = %d\n"
    "class system(ModelAdapter):\n def run(self, prompt): return super().run(N)",
    "an object": "from dataclasses import dataclass\nfrom threading import Lock\n@dataclass\n"
    "class A:\n n: int\n lock: object\n def __call__(self, t): pass\nsystem = A(%d, Lock())",
    "a reply's schema": "from pydantic import BaseModel\nclass A(BaseModel):\n n: int = %d\n"
    "def system(t): return A",
    "an enum": "from enum import Enum\nclass A(Enum):\n ONE = %d\ndef system(t): return A.ONE",
    "a DataFrame": "import pandas\nF = pandas.DataFrame({'a': [%d], 'b': 'x'})\n"
    "def system(t): return F",
    "a key": "API_KEY = 'made-up-for-this-test-%d'\ndef system(t): return API_KEY",
}


@pytest.mark.parametrize("source", USES.values(), ids=USES)
def test_all_that_a_function_uses_counts_and_nothing_else(source):
    assert fingerprint(source % 1) == fingerprint(f"OTHER = 1\n\n{source % 1}\n")
    assert fingerprint(source % 1) != fingerprint(source % 2)


@pytest.mark.slow
def test_fingerprints_are_the_same_in_another_process():
    program = (
        "import json, test_from_python as t;"
        "print(json.dumps({k: t.fingerprint(v % 1) for k, v in t.USES.items()}))"
    )
    here = Path(__file__).parent
    paths = {"PYTHONPATH": f"{here}:{here.parent}", "PYTHONHASHSEED": "1"}
    theirs = json.loads(subprocess.check_output([sys.executable, "-c", program], env=paths))
    assert theirs == json.loads(json.dumps({k: fingerprint(v % 1) for k, v in USES.items()}))


def test_a_value_that_the_functions_change_themselves_is_no_edit():
    names = run_cell(
        "SEEN, count = [], 0\n"
        "def plain(target): return SEEN.append(target) is None\n"
        "def careful(target):\n global count\n count += 1\n return SEEN.append(1) is None"
    )
    for _ in range(2):
        sb.open_release(study(names))
        assert (len(names["SEEN"]), names["count"]) == (48, 24)


def test_a_module_of_the_workspace_counts_and_must_be_loaded_again(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    (file := Path("my_rules.py")).write_text("def flags(target): return True")
    names = run_cell(
        f"{FUNCTIONS}\nimport my_rules\ndef is_guarded(code): return my_rules.flags(code)"
    )
    monkeypatch.setitem(sys.modules, "my_rules", sys.modules.pop("my_rules"))
    sb.open_release(study(names))
    calls()
    file.write_text("def flags(target): return False")
    for methods in ([names["careful"]], [names["my_rules"].flags]):
        with pytest.raises(ValueError, match=r"my_rules\.py was edited after it was imported"):
            sb.open_release(study(names, methods=methods))
    importlib.reload(names["my_rules"])
    sb.open_release(study(names))
    assert calls() == {"careful": 24}


def test_a_function_gets_the_model_and_is_held_to_the_budget(server):
    names = run_cell("def same(target, model): return model.run(target.prompt)")
    provider = {"name": "openai-compatible", "base_url": server.url}
    given = {"model": "m", "provider": provider, "slices": {"mine": pd.DataFrame(TWINS)}}
    given["methods"] = [{"python": names["same"], "concurrency": 2}]
    assert sb.run_systems(given, budget={"calls": 30}).stopped and len(server.requests) == 30
    assert sb.open_release(given).to_frame()["delta"][0] == 0 and len(server.requests) == 48


def test_an_imported_function_is_the_system_that_a_file_names():
    assert table_of(sibling_guard, Path())["python"].startswith("sota_bench.reference")


def test_what_cannot_be_saved_is_named_and_nothing_is_written():
    names = run_cell(
        "from threading import Lock\nclient, API_KEY = Lock(), 'made-up-for-this-test'\n"
        "def plain(target): return bool(API_KEY)\ndef careful(target): return client.locked()"
    )
    with pytest.raises(ValueError, match=r"(?s)plain needs API_KEY.*careful needs client"):
        sb.save_release(study(names))
    assert not list(Path().iterdir())
    with pytest.warns(UserWarning, match=r"careful uses an object .* cannot be compared \(lock\)"):
        sb.open_release(study(names))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"slices": pd.DataFrame(TWINS)}, "give each DataFrame a name"),
        ({"slices": {"../up": pd.DataFrame(TWINS)}}, "rename '../up'"),
        ({"slices": {"mine": pd.DataFrame(TWINS * 2)}}, "mine: row .*duplicate id"),
        ({"slices": {"mine": pd.DataFrame(TWINS).assign(embargo=True)}}, "embargoed rows"),
        ({"slices": {"mine": 3}}, "mine is no DataFrame"),
        ({"methods": [lambda target: True]}, "has no name"),
        ({"methods": [pd.DataFrame()]}, "answers need a name"),
        ({"methods": [{"name": "m", "predictions": pd.Series([1, "a"])}]}, "one type"),
        ({"methods": [{"name": "m", "python": lambda target, model: 1}]}, "needs a `provider`"),
        ({"methods": ["a.md"], "model": "m", "provider": "openai"}, 'prompt = "a.md"'),
        ({"prices": pd.DataFrame()}, "prices cannot be a DataFrame"),
        ({"repeat": 2}, "repeat: unknown key"),
    ],
)
def test_a_wrong_dict_gets_a_message(change, message):
    with pytest.raises(ValueError, match=message):
        sb.open_release(study(run_cell(FUNCTIONS)) | change)


@pytest.mark.slow
def test_in_a_kernel_an_edit_starts_one_run_and_a_restart_none(tmp_path):
    kernel, client = start_new_kernel(cwd=str(tmp_path))
    start = f"import pandas as pd, sota_bench as sb\nrows = pd.DataFrame({TWINS!r})"
    given = "dict(label='first', slices={'mine': rows}, naive=plain, methods=[careful])"

    def calls_of(*cells):
        for source in cells:
            reply = client.execute(source, reply=True, timeout=300)["content"]
            assert reply["status"] == "ok", reply["traceback"]
        return calls()

    try:
        opening = f"sb.open_release({given})"
        assert calls_of(start, FUNCTIONS, opening) == {"plain": 24, "careful": 24}
        assert calls_of("GUARD = re.compile('chec')", opening) == {"careful": 24}
        kernel.restart_kernel(now=True)
        client.wait_for_ready(60)
        assert not calls_of(FUNCTIONS, start, f"sb.run_release({given})")
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    [page] = Path("reports").glob("*-first/report.html")
    assert "careful" in page.read_text() and len(list(Path("baselines").glob("first/*"))) == 1
    # The report's notebooks open it again without the kernel that defined its functions.
    assert sb.open_release("runs/releases/first.json", call=False).to_frame()["delta"][0] == 1
