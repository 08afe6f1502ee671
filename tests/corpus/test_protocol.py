import json
import subprocess
from dataclasses import replace

import pytest
from made import always, release_file, right_on, row, twins, write_jsonl

from sota_bench.corpus.protocol import admission, recall_admission, validate
from sota_bench.formats import read_slice
from sota_bench.release import history, open_release
from sota_bench.workbench import publish

ROWS = twins(12, groups=6)
SECRET = {"fp_killer": 'The "share" tool skips <owner> checks.', "notes": "GHSA-aaaa-bbbb-cccc"}
HIDDEN = [
    row(f"zero-day-{n}", label, pair_id="z", **SECRET) for n, label in enumerate(("vuln", "secure"))
]


@pytest.fixture
def release(tmp_path):
    return release_file(tmp_path, ROWS, always(ROWS, "secure"), right_on(ROWS, range(9)))


@pytest.fixture
def embargoed(cli, release, tmp_path):
    subprocess.run(["git", "init", "-q"], check=True)
    file = write_jsonl(tmp_path / "new.jsonl", HIDDEN)
    assert cli("embargo", file).status == 0
    file.unlink()


@pytest.mark.parametrize(
    ("rows", "problem"),
    [
        (ROWS[2:], r"2 rows were removed \(v0, s0\)"),
        ([replace(ROWS[0], notes="better"), *ROWS[1:]], r"1 rows were edited \(v0\)"),
    ],
)
def test_a_registered_slice_only_grows(cli, release, tmp_path, rows, problem):
    assert cli("register", "mine.jsonl").status == 0
    write_jsonl(tmp_path / "mine.jsonl", [*twins(1, start=50), *ROWS[::-1]])
    assert (validate("mine.jsonl").problems, validate("mine.jsonl").version) == ([], 2)
    write_jsonl(tmp_path / "mine.jsonl", rows)
    assert cli("validate", "mine.jsonl").status == 1
    with pytest.raises(ValueError, match=problem):
        open_release(release)


def test_the_registered_metric_cannot_change(cli, release, tmp_path):
    cli("register", "mine.jsonl", "--metric", "recall")
    assert not open_release(release).slices["mine"].selection.after_the_fact
    assert "was already registered on" in cli("register", "mine.jsonl", "--metric", "f1").err
    file = tmp_path / "mine.slice.toml"
    file.write_text(file.read_text().replace("recall", "f1"))
    with pytest.raises(ValueError, match="registered with primary_metric = 'recall'"):
        open_release(release)


def test_registering_after_a_scored_run_stays_marked(cli, release):
    history.store(open_release(release))
    cli("register", "mine.jsonl")
    assert open_release(release).slices["mine"].selection.after_the_fact


@pytest.mark.parametrize(
    ("metric", "value", "flaws", "mark", "by_recall"),
    [
        ("pair_correct", 0.49, 10, "headroom", "saturated"),
        ("pair_correct", 0.5, 10, "narrow", "saturated"),
        ("pair_correct", 0.8, 10, "saturated", "saturated"),
        ("pair_correct", 0.1, 9, "unmeasured", "unmeasured"),
        ("recall", 0.4, 10, "headroom", "headroom"),
        ("fnr", 0.2, 10, "saturated", "saturated"),
    ],
)
def test_admission(metric, value, flaws, mark, by_recall):
    naive = {"tp": flaws, "fn": 0, "recall": 1, "n_entries": 50} | {metric: value}
    assert (admission(naive, metric), recall_admission(naive)) == (mark, by_recall)


def test_a_slice_of_repairs_is_admitted_by_its_cases():
    naive = {"tp": 0, "fn": 0, "recall": None, "n_entries": 12, "fix_rate": 0.25}
    assert (admission(naive, "fix_rate"), recall_admission(naive)) == ("headroom", "unmeasured")


def test_validate_takes_admission_from_the_last_pin(release):
    assert validate("mine.jsonl").admission == "unmeasured"
    history.store(open_release(release))
    assert validate("mine.jsonl").admission == "headroom"


@pytest.mark.parametrize(
    ("name", "text", "what"),
    [
        ("notes/todo.md", "first line\nSee Zero-Day-1.", "line 2, contains the id"),
        ("data.json", json.dumps(SECRET["fp_killer"]), "deciding check"),
        (
            "reports/old/report.html",
            'The "share" tool skips &lt;owner&gt; checks.',
            "deciding check",
        ),
        ("CHANGES", "Fixes GHSA-aaaa-bbbb-cccc", "advisory id"),
        ("zero-day-0.txt", "", "a file name"),
    ],
)
def test_a_leak_fails_both_checks_without_being_repeated(
    cli, embargoed, tmp_path, name, text, what
):
    (tmp_path / ".gitignore").write_text("reports/\nprivate.txt\n")
    (tmp_path / "private.txt").write_text("zero-day-0")
    (tmp_path / "similar.txt").write_text("zero-day-12")
    assert cli("validate", "mine.jsonl").status == 0
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(text)
    for found in (cli("validate", "mine.jsonl"), cli("release", "release.toml")):
        assert found.status == 1
        assert what in found.out + found.err
        assert not any(key in found.out + found.err for key in ("zero-day", "share", "GHSA"))


@pytest.mark.slow
def test_a_report_that_would_leak_is_not_written(cli, embargoed, tmp_path, monkeypatch):
    monkeypatch.setattr(publish.Runner, "start", lambda *_: None)  # the tables hold the secret too
    subprocess.run(["git", "config", "core.excludesFile", tmp_path / "everything"], check=True)
    (tmp_path / "everything").write_text("*")
    write_jsonl(tmp_path / "mine.jsonl", [replace(each, **SECRET) for each in ROWS])
    assert "embargo is broken" in cli("release", "release.toml", "--out", "pages").err
    assert list(tmp_path.glob("pages/*")) + list(tmp_path.glob("baselines/*")) == []


def test_a_vault_in_the_tracked_tree_is_refused(cli, embargoed, tmp_path, monkeypatch):
    monkeypatch.setenv("SOTA_BENCH_VAULT", str(tmp_path))
    assert "is in the repository" in cli("validate", "mine.jsonl").err


def test_promotion_publishes_both_twins_with_the_advisorys_date(cli, embargoed, vault):
    cli("register", "mine.jsonl")
    command = ("promote", "zero-day-0", "mine.jsonl", "--url", "https://example.invalid/advisory")
    assert "is in the future" in cli(*command, "--date", "2999-01-01").err
    assert cli(*command, "--date", "2026-03-01").status == 0
    added = read_slice("mine.jsonl")[len(ROWS) :]
    assert [(each.evidence_date, each.embargo) for each in added] == [("2026-03-01", None)] * 2
    assert list(vault.iterdir()) == []
    assert (validate("mine.jsonl").problems, validate("mine.jsonl").version) == ([], 2)


def test_a_row_that_would_break_the_slice_stays_in_the_vault(cli, release, tmp_path, vault):
    cli("embargo", write_jsonl(tmp_path / "new.jsonl", [replace(HIDDEN[0], pair_id="p1")]))
    dated = ("--date", "2026-03-01", "--url", "https://example.invalid")
    assert "more than two rows" in cli("promote", "zero-day-0", "mine.jsonl", *dated).err
    assert (len(list(vault.iterdir())), read_slice("mine.jsonl")) == (1, ROWS)
