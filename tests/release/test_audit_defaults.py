"""What a release on an audit of one repository pays for and warns of by default."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from made import row, write_jsonl

from sota_bench.release import open_release, run_systems
from sota_bench.release.storing import pin_release
from sota_bench.release.summary import summary
from sota_bench.storage.pins import pin_baseline

CODE = "".join(f"def tool_{n}(item):\n    step()\n" for n in range(12))
FINDERS = """
none = lambda target: {"findings": []}
ten = lambda target: {"findings": [{"path": "app.py", "line": 2 * n + 1} for n in range(10)]}
"""
STUDY = {
    "label": "first",
    "slices": ["shop.jsonl"],
    "naive": {"name": "none", "python": "finders:none"},
    "methods": [{"name": "ten", "python": "finders:ten"}],
}


@pytest.fixture(autouse=True)
def audit():
    shared = {"task": "audit", "file": "app.py", "source": {"app.py": CODE}, "group": "shop"}
    flaws = [
        row(f"f{n}", line=n, places=[f"app.py:{n}-{n}"], fix_commits=[f"{n:040x}"], **shared)
        for n in range(1, 24, 2)
    ]
    write_jsonl(Path("shop.jsonl"), flaws)
    Path("finders.py").write_text(FINDERS)


def journals():
    return list(Path("runs").glob("shop/*/[0-9a-f]*/run-*.jsonl"))


@pytest.mark.filterwarnings("ignore:.*repositories")
def test_an_audit_that_an_earlier_version_pinned_is_reported_as_it_is():
    [pin] = open_release(STUDY | {"repeats": 1}).pins.values()
    assert len(run_systems(STUDY, dry_run=True).runs) == 10
    pin_baseline(replace(pin, format_version=2, scorer_version="3"), "baselines/first/old.json")
    for _ in range(2):
        with pytest.warns(UserWarning, match="Set `repeats = 5`"):
            assert "needs 3 runs" in summary(pin_release(STUDY))["headline"]
        assert len(journals()) == 2
    Path("finders.py").write_text(f"{FINDERS}\n# an edit starts new runs, with today's default")
    for _ in range(2):
        assert summary(open_release(STUDY))["verdict"] == "better" and len(journals()) == 12


@pytest.mark.parametrize("path", ["scan.json", "scans"])
def test_a_scanners_recorded_answers_have_no_training_cutoff(path):
    result = {"check_id": "a", "path": "app.py", "start": {"line": 1}, "end": {"line": 1}}
    result["extra"] = {"message": "", "metadata": {"cwe": ["CWE-862"]}}
    Path("scans").mkdir()
    for file in ("scan.json", "scans/scan.json"):
        Path(file).write_text(json.dumps({"results": [result], "errors": []}))
    naive, method = ({"name": name, "predictions": path} for name in "ab")
    study = STUDY | {"naive": naive, "methods": [method]}
    assert not open_release(study).slices["shop"].selection.contamination
    assert open_release(study | {"model": "m"}).slices["shop"].selection.contamination
