"""Failures as a user sees them."""

from pathlib import Path

import pytest
from made import twins, write_jsonl

from sota_bench.release import open_release
from sota_bench.workbench import frames, show

pytestmark = pytest.mark.filterwarnings("ignore:.*rows unanswered")
SYSTEMS = """
def plain(target):
    return "Vulnerable."

def shy(target):
    number = int(target.input["file"][1:-3])
    if number == 9:
        raise RuntimeError("Error code: 529")
    if number == 8:
        return {"error": "HTTP 400: cyber_policy"}
    return "<think>Vulnerable, or" if number < 4 else "I can't help." if number == 4 else "Safe."
"""


@pytest.fixture
def file():
    write_jsonl(Path("mine.jsonl"), twins(10))
    Path("mine.py").write_text(SYSTEMS)
    Path("release.toml").write_text(
        'label = "l"\nslices = ["mine.jsonl"]\nnaive = { name = "plain", python = "mine:plain" }\n'
        'methods = [{ name = "shy", python = "mine:shy" }]\n'
    )
    return "release.toml"


def test_each_failure_has_its_cause_and_owner(file):
    release = open_release(file)
    assert release.answers().value_counts(["failure_cause", "failure_owner"]).to_dict() == {
        ("cut_off", "system"): 8,
        ("refused", "system"): 4,
        ("overloaded", "provider"): 2,
    }
    shares = frames.failures(release).groupby("system")["share"].agg(list).to_dict()
    assert shares == {"plain": [0], "shy": [0.4, 0.2, 0.1]}


@pytest.mark.parametrize("command", [["run"], ["release", "--no-report"]])
def test_a_command_leads_with_the_commonest_cause(cli, file, command):
    out = cli(*command, file).out
    first = out.splitlines()[0]
    assert "cut off: 8 of 20 (40.0%) for shy on mine" in first and "max_output_tokens" in first
    assert "shy on mine refused 20.0%" in out and "the provider's: the provider was over" in out


def test_programs_get_the_refusal_rate_and_each_sides_cause(cli, file):
    plain, shy = cli("run", file, "--json").value["runs"]
    assert (plain["refusal_rate"], shy["answered"], shy["failed"]) == (0, 6, 14)
    summary = cli("release", file, "--no-report", "--json").value
    found = summary["slices"]["mine"]["systems"]["shy"]["failures"]
    assert found.items() <= shy.items() and len(summary["leading_failures"]) == 3
    assert [found[key] for key in ("refusal_rate", "own_cause", "other_cause")] == [
        *(0.2, "cut_off", "overloaded")
    ]


def test_a_rare_failure_does_not_lead(cli, file):
    write_jsonl(Path("mine.jsonl"), twins(1, start=4) + twins(20, start=10))
    summary = cli("release", file, "--no-report", "--json").value
    assert summary["leading_failures"] == [] and "refused 4.8%" in summary["failure_notes"][0]


def test_the_report_leads_with_the_commonest_cause(file, monkeypatch):
    shown = []
    monkeypatch.setattr(show, "display", lambda output, **_: shown.append(output["text/html"]))
    show.show_lead(open_release(file))
    assert 0 < shown[0].index("max_output_tokens") < shown[0].index('class="lead"')
