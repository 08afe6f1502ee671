from pathlib import Path

import pytest

from sota_bench.release.storing import pin_release

RELEASE = """
label = "mine"
model = "a-model"
slices = ["decode_v1", "authz_v1"]
naive = { name = "plain", python = "cli_systems:flag" }
methods = [{ name = "mine", python = "cli_systems:clear" }]
"""


@pytest.fixture(autouse=True)
def workspace():
    Path("release.toml").write_text(RELEASE)
    Path("cli_systems.py").write_text("flag = lambda _: True\nclear = lambda _: False\n")


def test_the_folders_own_release_file_is_the_default(cli):
    assert cli("release", "--no-report", "--json").value["label"] == "mine"
    runs = cli("run", "--dry-run", "--json").value["runs"]
    assert {run["system"] for run in runs} == {"plain", "mine"}


def test_with_a_report_only_verdicts_and_contamination_are_printed(cli, monkeypatch):
    def run_release(out, **given):
        return pin_release(**given), Path("index.html")

    monkeypatch.setattr("sota_bench.workbench.publish.run_release", run_release)
    headline, contamination, other, report = cli("release").out.splitlines()
    assert "on decode_v1" in headline and "on authz_v1" in other
    assert "possibly contaminated" in contamination and report == "Report: index.html"
    caveats, everything = cli("release", "--json").value["caveats"], cli("release", "--no-report")
    assert caveats and all(caveat in everything.out for caveat in caveats)


def test_many_systems_lead_with_their_ranking_and_a_second_release_has_the_trend(cli):
    methods = ", ".join(f'{{ name = "{x}", python = "cli_systems:clear" }}' for x in "abcd")
    Path("release.toml").write_text(f"{RELEASE.partition('methods')[0]}methods = [{methods}]")
    first = cli("release", "--no-report").out
    assert first.startswith("Of 5 systems on decode_v1") and "Over 2 releases" not in first
    second = cli("release", "--no-report", "--model", "next")
    assert "\nOver 2 releases" in second.out and "cannot be given the new model" in second.err
