"""Real signals to real processes, sent as a terminal, a scheduler and a notebook send them."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import psutil
import pytest
from agents import flaws, journal, release
from jupyter_client.manager import start_new_kernel

from sota_bench.core.targets import Target
from sota_bench.runs.commands import run_command
from sota_bench.runs.errors import StopError, stopping
from sota_bench.runs.journal import read_journal
from sota_bench.runs.runner import Calls, Job

FUNCTION = """
import os, subprocess

def detect(target):
    subprocess.run(["sh", "{script}"], start_new_session=True, capture_output=True)
    return True
"""


def until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def system_of(kind, folder):
    """Each call notes its process id in started/, and answers once the file `go` exists."""
    (folder / "started").mkdir()
    (script := folder / "work.sh").write_text(
        f"touch {folder}/started/$$\nuntil test -e {folder}/go; do sleep 0.02; done\n"
        """echo '{"flagged": true, "findings": []}'\n"""
    )
    (folder / "mine.py").write_text(FUNCTION.format(script=script))
    return {
        "one by one": {"python": "mine:detect"},
        "pooled": {"python": "mine:detect", "concurrency": 1},
        "command": {"command": f"sh {script}"},
        "agent": {"agent": f"sh {script}", "sandbox": False},
    }[kind]


def started():
    return [int(each.name) for each in Path("started").iterdir()]


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def signalled_once(kind, number, folder):
    release(system_of(kind, folder), flaws(3))
    (folder / "tmp").mkdir()
    with subprocess.Popen(
        [sys.executable, "-m", "sota_bench", "run", "release.toml", "--system", "it"],
        env=os.environ | {"TMPDIR": str(folder / "tmp")},
        stderr=subprocess.PIPE,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            until(started)
            os.killpg(process.pid, number)
            assert any(b"Interrupt again" in line for line in process.stderr)
            yield process
        finally:
            Path("go").touch()


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind, number",
    [("one by one", signal.SIGINT), ("command", signal.SIGTERM), ("agent", signal.SIGINT)],
)
def test_the_first_signal_waits_for_the_call_and_starts_no_other(kind, number, tmp_path):
    with signalled_once(kind, number, tmp_path) as process:
        time.sleep(0.2)  # time enough to kill it, were that done
    assert process.returncode == 1 and len(started()) == 1
    assert ["answer" in each for each in journal().entries.values()] == [True]


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind, number",
    [("one by one", signal.SIGTERM), ("pooled", signal.SIGTERM), ("agent", signal.SIGINT)],
)
def test_the_second_signal_leaves_no_process_file_or_answer(kind, number, tmp_path):
    with signalled_once(kind, number, tmp_path) as process:
        time.sleep(0.2)
        os.killpg(process.pid, number)
        assert process.wait(30) == 1
        until(lambda: not any(map(is_alive, started())))
    assert not journal().entries and not list(Path("tmp").iterdir())


@pytest.mark.slow
def test_a_notebooks_interrupt_does_the_same_and_the_kernel_goes_on(tmp_path):
    release(system_of("one by one", tmp_path), flaws(3))
    cell = "from sota_bench.release import run_systems; run_systems('release.toml', systems=['it'])"
    kernel, client = start_new_kernel(cwd=str(tmp_path))

    def interrupt_a_cell(calls_so_far):
        client.execute(cell, stop_on_error=False)
        until(lambda: len(started()) == calls_so_far)
        kernel.interrupt_kernel()
        until(lambda: "Interrupt again" in str(client.get_iopub_msg(timeout=30)["content"]))

    try:
        interrupt_a_cell(1)
        time.sleep(0.2)
        kernel.interrupt_kernel()
        assert client.get_shell_msg(timeout=30)["content"]["ename"] == "KeyboardInterrupt"
        until(lambda: not any(map(is_alive, started())))
        assert not journal().entries
        interrupt_a_cell(2)
        Path("go").touch()
        reply = client.get_shell_msg(timeout=30)["content"]
        assert reply["ename"] == "KeyboardInterrupt" and "cell again" in reply["traceback"][0]
        assert (len(journal().entries), len(started())) == (1, 2)
    finally:
        Path("go").touch()
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


def answers_after(error, ask, jobs=None):
    targets, file = {name: Target(name, {}) for name in "abc"}, Path("journal.jsonl")
    header = {"system": "it", "slice": "mine", "repeat": 1}
    with pytest.raises(error):
        Job(file, header, targets, lambda _: nullcontext(Calls(ask, jobs))).do()
    return {name: each.get("answer") for name, each in read_journal(file).entries.items()}


@pytest.fixture
def ctrl_c():
    """A test run in the background ignores SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_a_call_on_the_callers_thread_is_told_to_start_nothing_new(ctrl_c):
    def ask(_):
        ctrl_c()
        return stopping().wait(30)

    assert answers_after(KeyboardInterrupt, ask) == {"a": True}
    assert not stopping().is_set()


def test_a_signal_that_is_delivered_twice_counts_once(ctrl_c, monkeypatch):
    monkeypatch.setattr("sota_bench.runs.interrupts._SAME_SIGNAL_SECONDS", 30)
    assert answers_after(KeyboardInterrupt, lambda _: [ctrl_c(), ctrl_c()]) == {"a": [None, None]}


def test_an_answer_from_a_program_that_ctrl_c_killed_is_not_kept(ctrl_c):
    def ask(_):
        with subprocess.Popen(["sleep", "600"], stdout=subprocess.PIPE) as scanner:
            scanner.send_signal(signal.SIGINT)
            ctrl_c()
            return b"flaw" in scanner.stdout.read()

    assert answers_after(KeyboardInterrupt, ask) == {}


def test_a_spent_budget_lets_a_command_at_work_finish(tmp_path):
    at_work = threading.Event()

    def follow(*_):
        at_work.set()
        return True

    def ask(target):
        if target.target_id == "b":
            at_work.wait()
            raise StopError("the budget is spent")
        return run_command("sleep 0.3; exit 7", cwd=tmp_path, follow=follow).status

    assert answers_after(StopError, ask, jobs=2) == {"a": 7}
