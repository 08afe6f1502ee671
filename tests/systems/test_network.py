"""What an agent and a repair command can reach. Every server here is the test's own."""

import os
import socket
import tempfile
from pathlib import Path

import pytest
from agent_server import WebServer
from agents import flaws, journal, needs_sandbox, release, run, transcripts
from repairing import ID

from sota_bench.runs.hosts import Blocked, addresses_in, blocked_in
from sota_bench.runs.journal import read_journal

pytestmark = needs_sandbox
#: Through the proxy, through a tunnel of the proxy, and past it.
CURLS = ("curl -sf", "curl -sf --proxytunnel", "curl -sf --noproxy '*'")


@pytest.fixture
def web(monkeypatch):
    for name in [name for name in os.environ if name.upper().endswith("_PROXY")]:
        monkeypatch.delenv(name)
    with WebServer() as server:
        yield server


@pytest.fixture
def local_socket():
    """A listening Unix socket in a folder of its own, whose path is short enough."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path := f"{folder}/server.sock")
        listener.listen()
        yield Path(path)


def test_a_fetch_fails_is_counted_and_names_the_setting(cli, web):
    release({"agent": " || ".join(f"{curl} {web.url}" for curl in CURLS)}, flaws())
    said = run(cli)["err"]
    assert not web.requests and f'`hosts = ["{web.host}"]`' in said
    assert blocked_in(journal()) == {web.host: 2}
    assert [each["cause"] for each in journal().entries.values()] == ["blocked"]


def test_a_blocked_fetch_earns_no_second_try(cli, web):
    release({"agent": f"curl -sf {web.url}; true"}, flaws())
    assert web.host in run(cli)["err"] and all(map(journal().is_settled, journal().entries))


@pytest.mark.parametrize("as_provider", [False, True])
def test_a_listed_host_and_the_provider_are_reached_and_no_other_port(cli, web, as_provider):
    with WebServer() as other:
        by_name = web.url.replace("127.0.0.1", "localhost")
        fetches = [f"{curl} -d sent {url} >&2" for curl in CURLS for url in (web.url, by_name)]
        system = {"agent": f"{' && '.join(fetches)} && ! curl -sf {other.url} && echo vulnerable"}
        if as_provider:
            release(system, flaws(), provider={"name": "openai", "base_url": f"{web.url}/v1"})
        else:
            release(system | {"hosts": [web.host]}, flaws())
        assert run(cli)["answered"] == 1 and not other.requests
    assert [body for *_, body in web.requests] == [b"sent"] * 6
    assert blocked_in(journal()) == {other.host: 1}


def test_other_hosts_make_a_new_run(cli, web):
    for hosts in ([], [web.host], [f" {web.host}", web.host]):
        release({"agent": "echo vulnerable", "hosts": hosts}, flaws())
        run(cli)
    assert len(transcripts()) == 2


def test_an_agent_reaches_a_server_of_its_own(cli, web):
    """Its loopback is not the machine's, so the port of the test's server is free there."""
    serve = f"echo vulnerable > said; python3 -m http.server -b 127.0.0.1 {web.server_port} >&2 &"
    wait = f"until {CURLS[2]} {web.url} >&2; do sleep 0.05; done"
    release({"agent": f"{serve} {wait}; curl -sf {web.url}/said", "timeout": 60}, flaws())
    assert run(cli)["answered"] == 1 and not web.requests and not blocked_in(journal())


def test_the_users_proxy_gets_the_listed_hosts_alone_and_keeps_its_password(cli, web, monkeypatch):
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"http://me:p%40ss@{web.host}")
    listed = " && ".join(f"{curl} -d sent http://api.test/a?b >&2" for curl in CURLS[:2])
    others = "! curl -sf http://other.test && ! curl -sf http://api.test:81"
    agent = f"env >&2; {listed} && {others} && echo vulnerable"
    release({"agent": agent, "hosts": "API.test"}, flaws())
    assert run(cli)["answered"] == 1 and "me:p" not in transcripts()[0]
    assert [(*line, sent["proxy-authorization"], body) for *line, sent, body in web.requests] == [
        ("POST", "http://api.test/a?b", "Basic bWU6cEBzcw==", b"sent"),
        ("CONNECT", "api.test:80", "Basic bWU6cEBzcw==", b""),
        ("POST", "/a?b", None, b"sent"),
    ]
    assert blocked_in(journal()) == {"other.test:80": 1, "api.test:81": 1}


def test_a_proxy_that_cannot_be_used_stops_the_run(cli, web, monkeypatch):
    monkeypatch.setenv("all_proxy", f"socks5://{web.host}")
    release({"agent": "echo vulnerable", "hosts": "api.test"}, flaws())
    assert "socks5:// proxy" in run(cli)["stopped"]
    [calls] = journal().calls.values()
    assert calls[-1]["reply"] == {"calls": 1, "unstated": 1}


def test_a_network_that_cannot_be_set_up_stops_the_run(cli, monkeypatch):
    monkeypatch.setattr("sys.executable", "/bin/false")
    release({"agent": "echo vulnerable"}, flaws())
    done = run(cli)
    assert "network cannot be set up" in done["stopped"] and not done["answered"]


def test_a_socket_in_a_readable_folder_is_covered(cli, local_socket):
    agent = f"test -e {local_socket} && test ! -S {local_socket} && echo vulnerable"
    release({"agent": agent, "readable": str(local_socket.parent)}, flaws())
    assert run(cli)["answered"] == 1


@pytest.mark.parametrize("text", ["<b>:80", "=1+1", "a b", "a\nb", "me@a", "é", "a" * 300, "a:0"])
def test_text_that_is_no_host_is_never_kept_as_one(text):
    assert not addresses_in(text)


def test_few_names_are_kept_and_all_tries_are_counted():
    blocked = Blocked()
    for number in range(100):
        blocked.add(f"{number}.test:80")
    assert len(blocked.counts) == 21 and sum(blocked.counts.values()) == 100


@pytest.mark.slow
def test_a_repair_command_reaches_only_its_hosts(prepared, cli, web, local_socket):
    fetch = f"test ! -S {local_socket} && ({CURLS[0]} {web.url} || {CURLS[2]} {web.url})"
    line = ("repair", "generate", "--only", ID, "--command", f"{fetch} > files/note.py")
    assert f'`hosts = ["{web.host}"]`' in cli(*line, "--agent", "a").out and not web.requests
    [file] = Path("runs/a").glob("generation-*.jsonl")
    assert blocked_in(read_journal(file)) == {web.host: 1}
    assert cli(*line, "--agent", "b", "--hosts", web.host).status == 0
    assert "+vulnerable" in Path(f"runs/b/{ID}/patch.diff").read_text()
