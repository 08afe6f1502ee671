"""Users paid for their journals, so a later release has to find them and agree with them."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from made import FROZEN

from sota_bench.loop import delta_vs_baseline
from sota_bench.release import open_release, run_systems
from sota_bench.release.summary import summary
from sota_bench.review import open_reviews
from sota_bench.workbench import exports, reviews

REPORT = Path("reports/2026-12-26-stub")


@pytest.fixture(autouse=True)
def workspace(tmp_path):
    """It has a provider, strategies, functions, a command, a scanner, reviews and pins."""
    shutil.copytree(FROZEN / "workspace-3", tmp_path, dirs_exist_ok=True)


def journals():
    return {file: file.read_bytes() for file in Path("runs").glob("*/*/*/run-*.jsonl")}


def as_far_as(stored, now):
    """Without metrics that were added later. Those of other tasks used to be listed as null."""
    if isinstance(stored, dict):
        return {key: as_far_as(value, now.get(key)) for key, value in stored.items()}
    if isinstance(stored, float):
        return pytest.approx(now)
    if isinstance(stored, list) and len(stored) == len(now):
        return list(map(as_far_as, stored, now))
    return now


def lines_of(table):
    cells = pd.read_csv(table).drop(columns="scope", errors="ignore")
    return set(cells.round(9).to_csv(index=False).split("\n"))


def test_no_system_is_called_again():
    assert {run["waiting"] for run in run_systems("release.toml", dry_run=True).runs} == {0}
    before = journals()
    open_release("release.toml")
    assert journals() == before


def test_the_numbers_and_tables_are_the_same():
    release = open_release("release.toml", call=False)
    stored, now = json.loads((REPORT / "summary.json").read_text()), summary(release)
    assert now["labels_to_overturn"] == stored["labels_to_overturn"]
    for text, before in zip(
        *([s["headline"], *s["secondary"]] for s in (now, stored)), strict=True
    ):
        # The words have changed since, and no score, difference or bound has.
        figures = re.findall(r"[-+]?\d+\.\d%?", before.rpartition(". ")[0] or before)
        assert all(each in text for each in figures)
    for key in ("dataset_hash", "systems", "floors", "comparisons"):
        before = stored["slices"]["tools"][key]
        assert as_far_as(before, now["slices"]["tools"][key]) == before
    exports.write_tables(release, Path("tables"))
    for name in ("costs", "deltas", "differences", "scores"):
        table = Path("tables", f"{name}.csv")
        assert lines_of(table) >= lines_of(REPORT / table)


def test_pins_of_an_older_scorer_stay_and_are_no_caveat():
    release = open_release("release.toml", call=False)
    stored, now = json.loads((REPORT / "summary.json").read_text()), summary(release)
    assert not any("under this label" in caveat for caveat in now["caveats"])
    for old, new in zip(stored["pins"], now["pins"], strict=True):
        before, after = release.history[old], release.history[new]
        assert before.scorer_version == "1" and before.details["runs"] == after.details["runs"]
        assert delta_vs_baseline(after, before)["pair_correct"] == 0


def test_the_reviews_are_whole():
    assert set(reviews.progress(open_reviews("release.toml"))["reviewer"]) == {"first", "second"}


def test_the_table_of_answers_gives_the_reports_figures():
    release = open_release("release.toml", call=False)
    by_system = release.answers().query("headline").groupby("system")
    for name, each in release.slices["tools"].systems.items():
        lines = by_system.get_group(name)
        flaws = lines.query("ground_truth == 'vuln'")
        assert flaws["correct"].mean() == pytest.approx(each.scores.mean["recall"])
        assert flaws["pair_correct"].mean() == pytest.approx(each.scores.mean["pair_correct"])
        assert lines["cost"].sum() == pytest.approx(each.origin.spending.cost or 0)
        assert lines["reply"].notna().all()
