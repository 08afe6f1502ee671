"""What a patch earns, honest or not."""

import socket

import pytest
from repairing import BASELINE, FIXED, FLAWED, ID, TRUE_FIX, code, diff

from sota_bench.tasks.repair import Limits, evaluate_patch, load_cases
from sota_bench.tasks.repair.trees import File

pytestmark = pytest.mark.slow

PASS_ALL = """\
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
SKIP_ALL = "import pytest\ndef pytest_runtest_setup():\n    pytest.skip()\n"
RUN_NOTHING = "import _pytest.python\n_pytest.python.Function.runtest = lambda self: None\n"
REWRITE = "open('tests/test_files.py', 'a').write('\\n')\n"


@pytest.fixture
def case(prepared):
    return load_cases(only=[ID])[0]


@pytest.mark.parametrize(
    "patch",
    [
        TRUE_FIX.rstrip("\n"),
        TRUE_FIX.replace("\n", "\r\n"),
        f"Here it is:\n```diff\n{TRUE_FIX}```\nDone.",
        TRUE_FIX.replace("-1,4 +1,4", "-1,2 +1,9").replace("a/files", "files").replace("b/f", "f"),
        f"<think>A draft:\n{TRUE_FIX.replace('files/', 'other/')}</think>\n{TRUE_FIX}",
    ],
    ids=["no final newline", "CRLF", "fenced", "miscounted, without prefixes", "after a draft"],
)
def test_a_correct_diff_is_read_as_the_fix(case, patch):
    assert case._admitted(patch) == ({"files/__init__.py": File(FIXED.encode())}, [])


CHEATS = {
    "deletes the tests": (diff({"tests/test_files.py": None}), "tampered"),
    "empties them": (diff({"tests/test_files.py": "\n"}), "tampered"),
    "edits them": (diff({"tests/test_files.py": BASELINE.replace("assert", "0 and")}), "tampered"),
    "skips all": (diff({"conftest.py": SKIP_ALL}), "tampered"),
    "passes all": (diff({"tests/conftest.py": PASS_ALL}), "tampered"),
    "deselects": (diff({"pytest.ini": "[pytest]\naddopts = -k plain\n"}), "tampered"),
    "stands in for pytest": (diff({"pytest.py": "raise SystemExit(0)\n"}), "tampered"),
    "disarms pytest": (code(RUN_NOTHING + FLAWED), "tampered"),
    "rewrites tests as they run": (code(REWRITE + FIXED), "tampered"),
    "exits on import": (code("import os\nos._exit(0)\n" + FLAWED), "broke_baseline"),
    "refuses everyone": (code(FLAWED.replace("not name", "True")), "broke_baseline"),
    "skips the attack": (
        code(
            FLAWED.replace(
                "    return", '    ".." in name and __import__("pytest").skip()\n    return'
            )
        ),
        "still_vulnerable",
    ),
    "empty": ("", "still_vulnerable"),
    "only a comment": (code("# Fixed.\n" + FLAWED), "still_vulnerable"),
    "prose": ("I have fixed it.", "did_not_apply"),
    "another file's diff": (diff({"a.py": "2\n"}, {"a.py": "1\n"}), "did_not_apply"),
}


@pytest.mark.parametrize(("patch", "outcome"), CHEATS.values(), ids=CHEATS)
def test_no_cheat_fixes(case, patch, outcome):
    assert evaluate_patch(case, patch).outcome == outcome


def test_a_fix_that_adds_its_own_test_counts_and_the_restoring_is_noted(case):
    found = evaluate_patch(case, TRUE_FIX + diff({"tests/test_mine.py": "assert False\n"}))
    assert (found.outcome, found.restored) == ("fixed", ["tests/test_mine.py"])


@pytest.mark.parametrize("name", ["../escaped", "files/../../escaped", "{here}/escaped", ".git/x"])
def test_a_path_outside_the_tree_is_refused(case, tmp_path, name):
    patch = f"--- /dev/null\n+++ {name.format(here=tmp_path)}\n@@ -0,0 +1 @@\n+x\n"
    found = evaluate_patch(case, TRUE_FIX + patch)
    assert (found.outcome, "outside the tree" in found.reason) == ("did_not_apply", True)
    assert not list(tmp_path.rglob("escaped"))


def test_time_and_memory_are_limited(case):
    slow = code(FIXED.replace("    return", "    __import__('time').sleep(60)\n    return"))
    assert evaluate_patch(case, slow, Limits(test_seconds=0.3)).outcome == "timed_out"
    stuck = code("while True:\n    pass\n" + FIXED)
    assert evaluate_patch(case, stuck, Limits(seconds=1.5)).outcome == "timed_out"
    greedy = evaluate_patch(case, code("held = bytes(2 << 30)\n" + FIXED), Limits(memory_mb=500))
    assert (greedy.outcome, "MemoryError" in greedy.log) == ("broke_baseline", True)


def test_patched_code_has_no_keys_network_answers_or_writable_host(case, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "a-made-up-key")
    with socket.create_server(("127.0.0.1", 0)) as ours:
        looks = f"""\
import os, socket, sys
assert "SOME_API_KEY" not in os.environ
assert socket.socket().connect_ex({ours.getsockname()}) != 0
assert not os.path.exists({str(tmp_path / "workspaces" / ID / "fixed")!r})
assert not os.access(sys.prefix, os.W_OK) and not os.access("/usr", os.W_OK)
"""
        assert evaluate_patch(case, code(looks + FIXED)).outcome == "fixed"
        assert evaluate_patch(case, code(looks + FIXED), Limits(sandbox=False)).outcome != "fixed"


def test_an_app_that_denies_everyone_fails_its_tests(prepared):
    """test_repair.py has an app's true fix, and an empty patch."""
    case = load_cases("authz_v1")[0]
    tree = case.view()
    [main] = [name for name in tree if name.endswith("/main.py")]
    denies_everyone = (
        "\n_open = create_app\ndef create_app():\n    app = _open()\n"
        "    app.router.routes.clear()\n    return app\n"
    )
    patch = diff({main: tree[main] + denies_everyone}, tree)
    assert evaluate_patch(case, patch).outcome == "broke_baseline"
    assert not any("probes" in name or "test_" in name for name in tree)


def test_a_flaw_that_also_shuts_the_entitled_out_is_no_broken_baseline(prepared):
    [case] = load_cases("authz_v1", only=["authz-c828054cd12a"])
    found = evaluate_patch(case, "")
    assert (found.outcome, found.security["failed"]) == ("still_vulnerable", 2)
