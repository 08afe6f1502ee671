"""Building projects as they come, and making recorded cases again. None of it needs an index."""

import datetime
import json
import runpy
import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from made import ROOT, commit
from repairing import BASELINE, FIX, FIXED, FLAWED, ID, INSTALL, PROJECT, TRUE_FIX, code, make_cases

from sota_bench.corpus.protocol import register_slice, validate
from sota_bench.formats.vul4py import Meta
from sota_bench.runs.commands import Finished
from sota_bench.storage.registry import find_slice
from sota_bench.storage.settings import read_json
from sota_bench.tasks import repair
from sota_bench.tasks.repair import (
    checks,
    environment,
    preparation,
    pytest_run,
    records,
    requirements,
)
from sota_bench.tasks.repair.identities import bare_id, new_names, short_id
from sota_bench.tasks.repair.pytest_run import Tested as Run
from sota_bench.tasks.repair.real_case import Check, RealCase
from sota_bench.tasks.repair.trees import File


def tree(files):
    return {name: File(text.encode()) for name, text in files.items()}


DECLARATIONS = {
    "an extra": {
        "pyproject.toml": "[project.optional-dependencies]\ntest = ['mock']\ndocs = ['x']"
    },
    "setup.cfg": {"setup.cfg": "[options.extras_require]\ntesting =\n  mock\n  flake8-bugbear"},
    "nested groups": {
        "pyproject.toml": "[dependency-groups]\ndev = [{include-group = 'a'}, 'mypy']\n"
        "a = ['mock', {include-group = 'dev'}]"
    },
    "poetry": {"pyproject.toml": "[tool.poetry.group.dev.dependencies]\nmock = '^4'"},
    "older poetry": {"pyproject.toml": "[tool.poetry.dev-dependencies]\nmock = '^4'"},
    "uv": {"pyproject.toml": "[tool.uv]\ndev-dependencies = ['mock']"},
    "hatch": {"pyproject.toml": "[tool.hatch.envs.tests]\ndependencies = ['mock']"},
    "pdm": {"pyproject.toml": "[tool.pdm.dev-dependencies]\ntest = ['mock']"},
    "tox": {
        "tox.ini": "[testenv]\ndeps =\n  -r{toxinidir}/ci/a.txt\n  docs: alabaster",
        "ci/a.txt": "-r b.txt\n-r a.txt",
        "ci/b.txt": "mock  # for tests",
    },
    "hashes": {"requirements/tests.txt": "--no-binary x\nmock \\\n    --hash=sha256:00"},
    "an address": {"dev-requirements.txt": "-e .\nmock @ git+https://example.invalid/mock"},
    "tests before development": {"tests/requirements.txt": "mock", "requirements-dev.txt": "x"},
    "the only file": {"requirements.txt": "mock\nSphinx==1.5", "pyproject.toml": "[broken"},
}


@pytest.mark.parametrize("files", DECLARATIONS.values(), ids=DECLARATIONS)
def test_the_tests_requirements_are_found_wherever_they_are(files):
    assert requirements.needed_by_tests(tree(files)) == ([], ["pytest", "mock"])


def test_of_two_pins_of_one_package_the_first_counts():
    old = 'mock==1; python_version < "3"'
    files = {
        "setup.cfg": f"[options.extras_require]\ntest =\n  {old}\n  mock==4",
        "tests/requirements.txt": "Mock==3",
    }
    assert requirements.needed_by_tests(tree(files))[1] == ["pytest", old, "mock==4", "Mock"]


def test_extras_plugins_and_build_tools_are_found():
    files = {
        "setup.py": "setup(setup_requires=['pytest-runner>=2'], extras_require={'test': NEEDED})",
        "tox.ini": "[testenv]\nextras =\n  docs\n  crypto: crypto",
        "pyproject.toml": "[build-system]\nrequires = ['hatchling']",
        "setup.cfg": "[tool:pytest]\naddopts = --no-header\n  --cov=files",
    }
    needed = requirements.needed_by_tests(tree(files))
    assert needed == (["crypto", "test"], ["pytest", "pytest-cov"])
    tools = ["pip", "setuptools", "wheel", "hatchling", "pytest-runner", "editables"]
    assert requirements.build_tools(tree(files)) == tools


@pytest.mark.parametrize(
    ("year", "said", "python"),
    [
        (2017, "", "3.6"),
        (2021, "", "3.8"),
        (2025, "", "3.12"),
        (2025, "python_requires='>=3.7, <3.11'", "3.10"),
        (2021, "python_requires = >=3.9", "3.9"),
        (2023, "'Programming Language :: Python :: 3.9'", "3.9"),
        (2025, "'Programming Language :: Python :: 3.6'", "3.12"),
    ],
)
def test_the_python_is_one_of_its_day(year, said, python):
    assert requirements.python_for(tree({"setup.py": said}), datetime.date(year, 6, 1)) == python


def test_a_large_suite_is_cut_to_the_tests_nearest_to_the_fix():
    names = ["t/a/test_far.py", "t/b/test_near.py", "t/b/test_new.py", "t/c/test_parser.py"]
    files, changed = tree(dict.fromkeys(names, "#" * 1000)), ["p/parser.py", "t/b/test_new.py"]
    kept = [preparation._nearest(names, files, changed, size) for size in (None, 3, 2)]
    assert kept == [names, names[1:], names[2:]]


def test_the_version_comes_from_the_last_tag(tmp_path):
    first = commit(tmp_path, {"a": "1"})
    assert preparation._tagged_version(tmp_path, first) == {}
    preparation.git(tmp_path, "tag", "release-1.26.3")
    second = commit(tmp_path, {"a": "2"})
    assert preparation._tagged_version(tmp_path, second) == {"project_version": "1.26.3"}


def meta(**settings):
    blank = dict.fromkeys(
        ("cve_id", "repo_url", "fix_commit", "vulnerable_ref", "fixed_ref"), "0" * 7
    )
    lists = {name: [] for name in ("baseline_test_files", "new_test_files", "new_code_files")}
    return Meta(**blank, **lists, **settings)


def test_a_missing_python_is_named_with_its_remedy(monkeypatch):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    with pytest.raises(ValueError, match=r"Install Python 3\.99 with uv, pyenv or conda"):
        environment.environment_for(tree({"a": ""}), "a", meta(python_version="3.99"))


def test_an_old_project_is_installed_as_it_was_then(tmp_path, monkeypatch):
    ran = []

    def run(line, env, **_):
        ran.append((line, env["UV_EXCLUDE_NEWER"], env.get("SETUPTOOLS_SCM_PRETEND_VERSION")))
        return Finished(0, b"./tree\nsetuptools==40.8.0\n", "", 0, False)

    monkeypatch.setattr(environment, "run_command", run)
    settings = meta(fix_date="2018-03-05", project_version="2.1", requirements=["pytest"])
    environment._Installer(tmp_path, settings).install_requirements(tree({"setup.py": ""}))
    lines, dates, versions = zip(*ran, strict=True)
    later = ("setuptools=2019-02-05", "atomicwrites=2022-07-09")
    assert all(each in line for each in later for line in lines[:2]) and "develop" in lines[2]
    # A dependency that is built from source must not take the project's version.
    assert (set(dates), versions) == ({"2018-03-05T23:59:59Z"}, ("2.1", None, "2.1"))


NATIVE = {
    "setup.py": "import os\nassert not os.system('cc -shared -fPIC -o native.so native.c')",
    "native.c": "int allows(int size) { return 1; }\n",
    "tests.py": """\
import ctypes
import unittest
allows = ctypes.CDLL("./native.so").allows
class Sizes(unittest.TestCase):
    def test_small(self):
        self.assertTrue(allows(1))
""",
}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler on PATH")
def test_a_fix_in_c_is_compiled_for_tests_of_unittest(prepared, tmp_path):
    commit(tmp_path / "origin", NATIVE)
    attack = "    def test_negative(self):\n        self.assertFalse(allows(-1))\n"
    changes = {"native.c": NATIVE["native.c"].replace("1", "size > 0")}
    fix = commit(tmp_path / "origin", changes | {"tests.py": NATIVE["tests.py"] + attack})
    Path("c.csv").write_text(f"vuln_id,repo_url,fix_commit\nc,{tmp_path.as_uri()}/origin,{fix}\n")
    settings = {"install_cmds": ["python setup.py", *INSTALL], "python_version": sys.executable}
    Path("meta_overrides").mkdir()
    Path("meta_overrides/c.json").write_text(json.dumps({"set": settings}))
    assert repair.prepare("c.csv", "w") == repair.check("w") == {"c": None}
    assert read_json(Path("w/c/check.json"), Check).security == {
        "tests.py::Sizes::test_negative": "failed"
    }


HANGING = """\
import time, unittest
class Server(unittest.TestCase):
    tearDownClass = classmethod(lambda _: time.sleep(60))
    def test_last(self): pass
def test_next(): pass
"""


@pytest.mark.slow
def test_a_teardown_that_hangs_costs_one_test_and_not_the_run(tmp_path):
    (tmp_path / "t.py").write_text(HANGING)
    variables = pytest_run.install_plugin(tmp_path, limits := repair.Limits(test_seconds=1))
    line = " ".join([sys.executable, "-m pytest t.py", *pytest_run.OPTIONS])
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    tested = pytest_run.run_tests(
        " ".join([line, *pytest_run.OPTIONS]), tmp_path, variables, limits
    )
    assert tested.statuses == {"t.py::Server::test_last": "error", "t.py::test_next": "passed"}


def pytest_as_a_wheel(folder):
    site = Path(sysconfig.get_path("purelib"))
    names = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments")
    with zipfile.ZipFile(folder / "pytest-8.0-py3-none-any.whl", "w") as wheel:
        for path in [site / "py.py", *(p for name in names for p in (site / name).rglob("*.py"))]:
            if path.parent.name != "lexers" or path.stem in (
                "__init__",
                "_mapping",
                "diff",
                "python",
            ):
                wheel.write(path, path.relative_to(site))
        wheel.writestr(
            "pytest-8.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pytest\nVersion: 8.0"
        )
        wheel.writestr("pytest-8.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("pytest-8.0.dist-info/RECORD", "")


@pytest.mark.slow
def test_one_command_makes_a_recorded_case_again(prepared, cli, tmp_path, monkeypatch):
    write_slice = runpy.run_path(ROOT / "datasets" / "record_cases.py")["write_slice"]
    rows, folder = Path("datasets/toy.jsonl"), Path("workspaces", ID)
    with pytest.raises(ValueError, match="commands cannot be recorded"):
        write_slice(rows, [folder])
    python = f"3.{sys.version_info.minor}"
    settings = {"install_cmds": [], "packages": ["pytest==8.0"], "python_version": python}
    (file := folder / "meta.json").write_text(json.dumps(json.loads(file.read_text()) | settings))
    write_slice(rows, [folder])
    register_slice(rows)
    shutil.rmtree(folder)
    assert "run sota-bench repair prepare toy" in cli("repair", "evaluate", "--cases", "toy").err

    pytest_as_a_wheel(tmp_path)
    (tmp_path / "uv.toml").write_text(f"no-index = true\nfind-links = ['{tmp_path}']")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:/usr/bin:/bin")
    assert cli("repair", "prepare", "toy", "--json").value == {"prepared": [ID], "failed": {}}
    assert "plain_name" not in records.records_file(rows).read_text()
    found = cli("repair", "evaluate", "--cases", "toy", "--json").value
    outcomes = [found[bound]["outcomes"][ID] for bound in ("ceiling", "floor")]
    assert outcomes == ["fixed", "still_vulnerable"]

    (file := records.records_file(rows)).write_text(file.read_text().replace("==8.0", "==8.1"))
    assert "changed after registration" in cli("repair", "prepare", "toy").err


def test_a_check_keeps_to_the_recorded_tests_and_no_security_test_may_be_missing():
    attack = "t.py::test_it[<script>\n]"
    found = Check(baseline=["a", "new"], security={attack: "failed", "other": "failed"})
    baseline = [short_id("a"), short_id("expired")]
    recorded = Check(baseline=baseline, security={bare_id(attack): "failed"})
    kept = checks._within_record(found, recorded)
    assert (kept.status, kept.baseline, kept.lost) == ("OK", baseline[:1], 1)
    assert kept.security == recorded.security and "script" not in str(kept.security)
    assert "on this machine" in checks._within_record(Check(baseline=["a"]), recorded).reason


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("bwrap"), reason="no bubblewrap on PATH")
def test_a_test_named_by_a_files_full_path_is_found_in_another_cache(tmp_path, monkeypatch):
    by_path = "\n@pytest.mark.parametrize('n', [1], ids=[__file__])\ndef test_file(n): pass\n"
    fix = FIX | {"tests/test_files.py": FIX["tests/test_files.py"] + by_path}
    assert repair.prepare(make_cases(tmp_path, {ID: fix})) == repair.check() == {ID: None}
    guards = read_json(Path("workspaces", ID, "check.json"), Check).guards
    assert "tests/test_files.py::test_file[/tree/tests/test_files.py]" in guards
    monkeypatch.setenv("SOTA_BENCH_CACHE", str(tmp_path / "elsewhere"))
    assert repair.evaluate_patch(repair.load_cases()[0], TRUE_FIX).outcome == "fixed"


DATED = """
import pathlib
import files

DAY = pathlib.Path(files.__file__).parents[2].joinpath("venv", "day").read_text()


@pytest.mark.parametrize("day", [DAY])
def test_a_name_with_a_day(day):
    assert resolve(day) == "/srv/" + day
"""
DATED_SECURITY = """

@pytest.mark.parametrize("day", [DAY])
def test_climbing_out_of_a_day(day):
    with pytest.raises(ValueError):
        resolve(day + "/../..")
"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("bwrap"), reason="no bubblewrap on PATH")
def test_tests_named_by_the_date_are_still_required_on_another_day(tmp_path, monkeypatch):
    monkeypatch.setitem(PROJECT, "tests/test_files.py", BASELINE + DATED)
    fix = FIX | {"tests/test_files.py": BASELINE + DATED + DATED_SECURITY}
    assert repair.prepare(make_cases(tmp_path, {ID: fix})) == {ID: None}
    day = RealCase(Path("workspaces", ID))._environment().venv / "day"
    day.write_text("2026-12-30")
    assert repair.check() == {ID: None}
    day.write_text("2027-01-01")
    patches = [
        TRUE_FIX,
        code(FLAWED + "# no fix\n"),
        code(FIXED.replace("not name", '"-" in name')),
    ]
    (case,) = repair.load_cases()
    outcomes = [repair.evaluate_patch(case, patch).outcome for patch in patches]
    assert outcomes == ["fixed", "still_vulnerable", "broke_baseline"]


@pytest.mark.parametrize("stored", [str, bare_id, short_id])
@pytest.mark.parametrize(
    ("patched", "true_fix", "name"),
    [
        ("::a[1] ::b[tue]", "::a[1] ::b[tue]", "::b[tue]"),
        ("::a[1] ::b[tue]", "::a[1] ::b[wed]", "::b[tue]"),  # midnight fell between the runs
        ("::a[1] ::a[2]", "::a[1] ::b[tue]", "::b[tue]"),  # the patch put another in its place
        ("::a[1] ::b[tue]", "::a[1] ::b[mon]", None),  # the patch renamed it
        ("::a[1] ::a[2]", "::a[1]", None),  # it is gone, and has no successor
    ],
)
def test_only_a_name_that_changed_by_itself_is_followed(stored, patched, true_fix, name):
    tested, control = (Run(dict.fromkeys(ids.split(), "passed")) for ids in (patched, true_fix))
    old = stored("::b[mon]")
    assert new_names(["::a[1]", old], tested, lambda: control) == ({old: name} if name else {})


def test_the_shipped_cases_are_registered_and_name_no_host_but_their_repositories():
    shipped = records.read_records(path := find_slice("vul4py_v1").path)
    assert len(shipped) >= 30 and len({each.repo_url for each in shipped}) >= 12
    assert validate("vul4py_v1").problems == []
    assert records.records_file(path).read_text().count("://") == len(shipped)
    assert all(each.meta().recorded_tests.security for each in shipped)
