"""What users stored has to keep opening. Add samples to tests/frozen; never change one."""

import shutil
from pathlib import Path

import pytest
from made import FROZEN

from sota_bench.corpus.building import build_slice
from sota_bench.corpus.protocol import validate
from sota_bench.corpus.verification import verify
from sota_bench.formats import read_predictions, read_slice
from sota_bench.formats.vul4py import Override
from sota_bench.loop import fingerprint_dataset, load_baseline
from sota_bench.release import open_release
from sota_bench.review import Review, Reviewer, import_sheet
from sota_bench.storage.repositories import Repositories, cache_folder
from sota_bench.storage.settings import read_json
from sota_bench.tasks.repair import load_cases
from sota_bench.tasks.repair.records import read_records
from sota_bench.workbench import frames
from sota_bench.workbench.index import write_index
from sota_bench.workbench.review_widget.session import Session


@pytest.fixture(autouse=True)
def workspace(tmp_path, vault):
    shutil.copytree(FROZEN / "workspace-1", tmp_path, dirs_exist_ok=True)
    shutil.copytree(tmp_path / "vault", vault, dirs_exist_ok=True)
    shutil.rmtree(tmp_path / "vault")
    return tmp_path


def test_slice_registration_ledger_cases_and_probes():
    standing = validate("tiny")
    assert (standing.rows, standing.version, standing.problems) == (2, 1, [])
    assert (build_slice("tiny"), verify("tiny").proven) == ([], 2)


def test_journals_and_pin(workspace):
    rows, [pin] = read_slice("tiny"), workspace.glob("baselines/*/*.json")
    assert load_baseline(pin).dataset_hash == fingerprint_dataset(rows)
    for system, labels in (("naive", ["vuln", "vuln"]), ("method", ["secure", "vuln"])):
        [journal] = workspace.glob(f"runs/tiny/{system}/*/run-1.jsonl")
        assert sorted(each.predicted_label for each in read_predictions(journal, rows)) == labels


def test_release_file_finds_its_journals_and_graded_runs(workspace):
    file = workspace / "release.toml"
    file.write_text(
        file.read_text().replace('label = "sample"', 'label = "next"\nmodel = "sample"')
    )
    [movement] = open_release(file, call=False).movements
    assert (movement.since, movement.moved, movement.low) == ("sample", 0, -2)


def test_reviews_evidence_and_sheet(workspace):
    review = Review("tiny")
    corrected, added = review.pending()
    assert (corrected.cwe, corrected.expected_cvss_band) == (["CWE-178"], "high")
    assert (added.file, review.disputed(), len(review.log)) == ("b.py", [], 7)
    session = Session(review, Reviewer("fourth"), blind=False)
    session.list.go_to(corrected.supersedes)
    assert session.card()["key"]["attempts"]
    sheet = workspace / "sheet.csv"
    sheet.write_text(sheet.read_text().replace(",,,,,,", ",oos,,,,,"))
    assert import_sheet(review, sheet, Reviewer("third")) == 3


def test_vault_and_summary(cli, workspace):
    dated = ("--date", "2026-12-01", "--url", "https://example.invalid")
    assert cli("promote", "sample-finding-1", "tiny", *dated).status == 0
    write_index(workspace / "reports")
    assert "UNDERPOWERED" in (workspace / "reports" / "index.html").read_text()


def test_a_pin_with_only_the_first_fields(workspace):
    file = shutil.copy(FROZEN / "pin-first-fields.json", workspace / "baselines")
    assert (load_baseline(file).dataset_hash, load_baseline(file).scorer_version) == (
        "legacy-unhashed",
        "unset",
    )
    history = frames.history(open_release("release.toml"))
    assert list(history.query("slice == 'corpus-v1'")["delta"]) == [-0.25]


@pytest.fixture
def second(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FROZEN / "workspace-2", tmp_path / "second"))


def test_model_journals_drift_rows_and_a_release_file_with_lineups(second):
    assert validate("drift").problems == []
    release = open_release("release.toml", call=False)
    naive, method = release.slices["drift"].systems.values()
    assert (naive.origin.spending.calls, method.scores.mean["semantic_complete"]) == (2, 1)
    repaired = release.slices["workspaces"]
    assert [each.scores.mean["fix_rate"] for each in repaired.systems.values()] == [0, 1]


def test_key_thresholds_and_counted_predictions(second, cli):
    assert cli("gate", "drift", "keyed.jsonl", "--thresholds", "gate.toml").status == 0
    assert cli("score", "drift", "counted.jsonl", "--json").value["f2"] == pytest.approx(1 / 2)


def test_prepared_cases_and_their_evaluations(second, cli):
    assert read_json(Path("meta_overrides/first.json"), Override).set["notes"] == "a sample"
    found = cli("repair", "evaluate", "--agent", "agent", "--json").value
    assert found["agents"]["agent"]["outcomes"] == {"first": "fixed"}
    assert cli("score", "workspaces", "results/agent.jsonl", "--json").value["fix_rate"] == 1
    assert not any(cache_folder().iterdir())  # so nothing was run again


def test_records_and_a_case_that_was_made_from_one(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FROZEN / "records-1", tmp_path / "records"))
    [record], [case] = read_records(Path("datasets/files.jsonl")), load_cases("files")
    assert (validate("files").problems, case.digest[:16]) == ([], "b20bb7a3aeb951d6")
    assert record.meta().recorded_tests == case._meta.recorded_tests


def test_remembered_clones(tmp_path):
    shutil.copytree(FROZEN / "clones-1", tmp_path / ".sota_bench")
    assert Repositories.of_workspace(tmp_path, {}).clone_of("Acme/Shop") == Path("/")


def test_an_audit_opens_with_its_floors_and_without_its_clone(tmp_path):
    folder = shutil.copytree(FROZEN / "audit-1", tmp_path / "audit")
    release = open_release(folder / "release.toml", call=False)
    scores = frames.scores(release).set_index("system")
    assert scores["recall"].tolist() == [0.5, 1, 1, 1]
    assert scores.loc["many", "unmatched"] == 1
    [pin], before = release.pins.values(), release.history["sample/shop--many--1-c7038a79.json"]
    assert pin.details["runs"] == before.details["runs"]
