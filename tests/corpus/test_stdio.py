import shlex
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from sota_bench.corpus.served import probe_app

SERVER = [sys.executable, "-S", str(Path(__file__).with_name("notes_server.py"))]
PROBES = """
from sota_bench.corpus.probe import Principal, Probe

PRINCIPALS = {"owner": Principal(env={"TOKEN": "the-token-of-alice"}), "stranger": %s}


class Get(Probe):
    entitled = ("owner",)

    async def plant(self, users, sentinel):
        self.id = await users["owner"].tool("add", text=sentinel)

    async def read_back(self, users):
        return await users["owner"].tool("get", id=self.id, how="")

    async def by_tool(self, caller):
        await caller.tool("get", id=self.id, how=self.handler)
"""


def write_probes(*handlers, stranger='Principal(args=["the-token-of-bob"])'):
    classes = (f"\nclass {each.title()}(Get):\n    handler = {each!r}\n" for each in handlers)
    Path("probes.py").write_text(PROBES % stranger + "".join(classes))


@pytest.fixture(autouse=True)
def no_process_is_left():
    yield
    for pid in Path("pids").read_text().split() if Path("pids").exists() else []:
        with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
            if psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE:
                psutil.Process(int(pid)).wait(2)
        with suppress(psutil.NoSuchProcess):
            assert psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE


@pytest.mark.slow
def test_a_server_on_stdio_may_chatter_leak_or_die(cli):
    write_probes("logs", "prints", "dies")
    found = cli("probe", "probes.py", "--stdio", shlex.join(SERVER), "--fail-on-flaw", "--json")
    labels = {name: proof["label"] for name, proof in found.value.items()}
    assert labels == {"logs": "secure", "prints": "vuln", "dies": "inconclusive"}
    assert "the server ended: out of luck" in found.value["dies"]["reason"]
    assert found.status == 2


@pytest.mark.parametrize(
    ("handler", "flags", "status"),
    [("prints", [], 0), ("refuses", ["--fail-on-flaw"], 0), ("dies", ["--fail-on-flaw"], 1)],
)
def test_only_a_flaw_exits_with_2_and_only_on_the_flag(cli, handler, flags, status):
    write_probes(handler)
    assert cli("probe", "probes.py", "--stdio", shlex.join(SERVER), *flags).status == status


@pytest.mark.slow
def test_a_server_that_hangs_is_ended():
    write_probes("hangs")
    [proof] = probe_app("probes.py", stdio=SERVER, timeout=3).values()
    assert (proof.label, proof.reason[:20]) == ("inconclusive", "no answer within 3 s")


@pytest.mark.parametrize(
    ("setting", "token", "reason"),
    [
        ("apart", "the-token-of-bob", "a second process with the same credentials does not see"),
        (
            "plain",
            "an-outdated-token",
            "request to sign in by tool (Refuses): bad token <credential>",
        ),
        ("discreet", "an-outdated-token", "stranger may not be signed in"),
        ("plain", "rejected", "for stranger, the server did not start: set TOKEN"),
    ],
)
def test_a_refusal_that_the_rules_did_not_cause_proves_nothing(setting, token, reason):
    Path(setting).touch()
    write_probes("refuses", stranger=f'Principal(env={{"TOKEN": "{token}"}})')
    [proof] = probe_app("probes.py", stdio=SERVER).values()
    assert proof.label == "inconclusive"
    assert reason in proof.reason


@pytest.mark.parametrize(
    ("stranger", "options", "message"),
    [
        ("Principal()", {}, "give the app's URL"),
        ("Principal()", {"stdio": "TOKEN=1 server"}, "'TOKEN=1' is not a program"),
        ("Principal('b')", {"stdio": SERVER}, "give the principal stranger env or args"),
        ("Principal('b')", {"url": "http://127.0.0.1"}, "give the principal owner a token"),
        ("Principal(args='--token b')", {"stdio": SERVER}, "cannot load probes.py.*use strings"),
        ("'b'", {"stdio": SERVER}, "write PRINCIPALS as"),
    ],
)
def test_a_slip_in_the_setup_is_named_before_anything_starts(stranger, options, message):
    write_probes("refuses", stranger=stranger)
    with pytest.raises(ValueError, match=message):
        probe_app("probes.py", **options)
    assert not Path("pids").exists()
