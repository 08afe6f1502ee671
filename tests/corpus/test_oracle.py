import re
import shutil
import socket
import threading
from dataclasses import replace

import pytest
import uvicorn
from made import ROOT, write_jsonl

from sota_bench.core.units import scored_rows
from sota_bench.corpus.building import build_slice
from sota_bench.corpus.served import probe_app
from sota_bench.corpus.sources import main_module
from sota_bench.corpus.verification import prove_rows
from sota_bench.formats import read_slice

DATASETS = ROOT / "datasets"
PROBES = DATASETS / "apps" / "helpdesk" / "probes.py"
CASES = {
    (row.variant, row.ground_truth): row
    for row in scored_rows(read_slice("authz_v1"))
    if row.repo == "helpdesk"
}
FLAWED, FIXED = CASES["ticket-view", "vuln"], CASES["ticket-view", "secure"]


def test_a_flipped_label_and_a_wrong_vector_are_caught(cli, tmp_path):
    decoded = next(row for row in read_slice("decode_v1") if row.ground_truth == "vuln")
    rows = [
        replace(FLAWED, ground_truth="secure"),
        replace(FIXED, ground_truth="vuln"),
        replace(decoded, ground_truth="secure"),
        replace(CASES["purge-role", "vuln"], expected_cvss_vector=FLAWED.expected_cvss_vector),
        CASES["purge-role", "secure"],
    ]
    found = cli(
        "verify", write_jsonl(tmp_path / "rows.jsonl", rows), "--json", "--evidence", "seen"
    )
    assert (found.status, found.value["proven"]) == (1, 1)
    assert found.value["failed"] == [row.finding_id for row in rows[:4]]
    assert '"channel": "rest"' in (tmp_path / "seen").read_text()


@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("desk", 'raise Forbidden("not your ticket")', "1 / 0", "got a crash"),
        ("desk", 'raise Forbidden("not your ticket")', "while True: pass", "no answer within"),
        ("desk", 'raise Forbidden("not your ticket")', "__import__('os')._exit(9)", "died"),
        (
            "tools",
            "ticket = desk.ticket(user, ticket_id)",
            "raise Rejected('no')",
            "could not reach",
        ),
        ("api", "return desk.ticket(user, ticket_id)", "return desk.load(ticket_id)", "by rest"),
    ],
)
@pytest.mark.slow
def test_what_proves_nothing_is_never_secure(file, old, new, reason):
    path = f"helpdesk/{file}.py"
    assert old in FIXED.source[path]
    broken = replace(FIXED, source=FIXED.source | {path: FIXED.source[path].replace(old, new)})
    [proof] = prove_rows([broken], DATASETS, timeout=3 if "within" in reason else 30)
    assert proof.label == "inconclusive"
    assert reason in proof.reason


def test_a_leak_in_structured_content_alone_is_seen():
    path, old = "helpdesk/tools.py", "async def get_ticket(ticket_id: int) -> Row:"
    text = FLAWED.source[path].replace(old, old.replace(" -> Row", ""))
    result = "__import__('mcp').types.CallToolResult(content=[{'type': 'text', 'text': 'hidden'}], "
    text = re.sub(
        r'return \{\*\*ticket, "mine".*', f"return {result}structured_content=ticket)", text
    )
    [proof] = prove_rows([replace(FLAWED, source=FLAWED.source | {path: text})], DATASETS)
    assert (proof.label, proof.attempts[-2].reply) == ("vuln", "hidden")


def test_a_broken_probe_file_is_named(tmp_path):
    (tmp_path / "probes.py").write_text("class (")
    with pytest.raises(ValueError, match=r"cannot load probes\.py: SyntaxError"):
        probe_app("probes.py", "http://127.0.0.1")


def test_a_source_path_cannot_leave_its_tree():
    [proof] = prove_rows([replace(FIXED, source=FIXED.source | {"../out.py": ""})], DATASETS)
    assert "leads out of its tree" in proof.reason


@pytest.mark.slow
def test_the_oracle_diagnoses_an_app_served_on_loopback():
    with main_module(FLAWED.source) as main, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(main.create_app(), log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            while thread.is_alive() and not server.started:
                thread.join(0.05)
            proofs = probe_app(PROBES, f"http://127.0.0.1:{listener.getsockname()[1]}")
        finally:
            server.should_exit = True
            thread.join()
    assert proofs.pop("get_ticket").vector == FLAWED.expected_cvss_vector
    assert [proof.reason for proof in proofs.values() if proof.label != "secure"] == []


def test_another_host_is_refused_before_the_probes_are_even_read():
    with pytest.raises(ValueError, match="only probes loopback"):
        probe_app("no such file.py", "http://app.invalid")


def test_a_slice_only_grows_and_only_by_proven_rows(tmp_path):
    app = shutil.copytree(DATASETS / "apps" / "frames", tmp_path / "datasets" / "apps" / "frames")
    cases, rows = app / "cases.toml", tmp_path / "datasets" / "decode_v1.jsonl"
    first, text = build_slice("decode_v1"), rows.read_text()
    cases.write_text(cases.read_text().replace('fp_killer = "', 'fp_killer = "Note: ', 1))
    assert [row.supersedes for row in build_slice("decode_v1")] == [r.finding_id for r in first[:2]]
    assert rows.read_text().startswith(text)
    cases.write_text(cases.read_text().replace('name = "', 'name = "renamed-', 1))
    assert len(build_slice("decode_v1")) == 2
    assert len(scored_rows(read_slice(rows))) == len(first)
    grown = rows.read_text()
    swapped = cases.read_text().replace("\nvuln =", "\nX =").replace("\nsecure =", "\nvuln =")
    cases.write_text(swapped.replace("\nX =", "\nsecure ="))
    with pytest.raises(ValueError, match="nothing was added"):
        build_slice("decode_v1")
    assert rows.read_text() == grown
