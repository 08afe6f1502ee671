"""A scanner's or an agent's zero is explained by every command that shows it."""

import json
from pathlib import Path

import pytest
from made import commit, handlers, row, sourced, write_jsonl
from scanning import NOTHING, printing, with_gaps

from sota_bench.storage.repositories import remember_clone


def scanners(slice_name, command):
    Path("r.toml").write_text(
        f'label = "a"\nslices = ["{slice_name}"]\nfixed_reference = true\n'
        f'[naive]\nname = "none"\nscanner = {json.dumps(NOTHING)}\n'
        f'[[methods]]\nname = "mine"\nscanner = {json.dumps(command)}\n'
    )
    return "r.toml"


def test_a_scanners_zero_is_explained_everywhere_and_only_by_counts(cli):
    write_jsonl(Path("s.jsonl"), sourced(2))
    file = scanners("s.jsonl", printing({"path": "undisclosed.py", "line": 1, "cwe": 862}))
    why, ran = "paths are not in the tree: 4. They match nothing", cli("run", file, "--json")
    assert why in ran.value["notes"][-1] and "'undisclosed.py'" in ran.err
    released = cli("release", file, "--no-report", "--json")
    assert any(each.startswith("s: mine: ") and why in each for each in released.value["caveats"])
    assert any("none: It reported no finding" in each for each in released.value["caveats"])
    kept = [*Path("baselines").rglob("*.json"), *Path("runs/graded").iterdir()]
    assert "undisclosed" not in released.out + "".join(each.read_text() for each in kept)
    latest = ["runs/s/none/latest", "runs/s/mine/latest"]
    for command in (["score", "s.jsonl", latest[1]], ["compare", "s.jsonl", *latest]):
        assert why in cli(*command).out and why in cli(*command, "--json").value["explanation"][-1]


def test_a_release_credits_a_finding_in_another_file_that_the_fix_changes(cli):
    views = {"view.py": "def show():\n    return load()\n"}
    shas = [commit(Path("app"), views | {"lib/db.py": f"def load():\n    {x}\n"}) for x in "ab"]
    pair = [
        row(truth, truth, pair_id="p", file="view.py", commit_sha=sha)
        for truth, sha in zip(("vuln", "secure"), shas, strict=True)
    ]
    write_jsonl(Path("s.jsonl"), pair)
    found = printing({"path": "db.py", "line": 2, "cwe": 862})
    file = scanners("s.jsonl", f"grep -q '  a' lib/db.py && {found} || {NOTHING}")
    done = cli("release", file, "--no-report", "--repo", "example/app=app", "--json")
    assert done.value["slices"]["s"]["systems"]["mine"]["mean"]["pair_correct"] == 1


@pytest.fixture
def audited(cli):
    with_gaps(Path("app"))
    sha = commit(Path("app"), {"src/shop/views.py": handlers("order"), "src/db.py": ""})
    places = ["src/shop/views.py:1-3"]
    flaw = row("one", task="audit", group="app", commit_sha=sha, file="", places=places)
    write_jsonl(Path("s.jsonl"), [flaw])
    remember_clone(Path(), "example/app", Path("app"))

    def score(*findings):
        write_jsonl(Path("said.jsonl"), [{"finding_id": "one", "findings": findings}])
        return cli("score", "s.jsonl", "said.jsonl", "--json").value

    return score


def test_an_agents_paths_are_resolved_and_its_misses_explained(audited):
    for path in ("shop/views.py", "/project/src/shop/views.py", "app/../views.py:2"):
        assert audited({"path": path} | ({} if ":" in path else {"line": 2}))["recall"] == 1
    late = [{"path": "db.py", "line": n} for n in range(1, 26)] + [{"path": "views.py", "line": 2}]
    parts = [
        "None of its findings (26)",
        "1 of 1 flaw despite a finding that ranks beyond the limit on findings",
        "Submodules: 1",
        "pointers: 1",
    ]
    said = audited(*late)["explanation"]
    assert all(part in each for part, each in zip(parts, said, strict=False)) and "25" in said[-1]


def test_a_scanners_usage_is_counted_and_held_to_the_budget(cli):
    write_jsonl(Path("s.jsonl"), sourced(3))
    file = scanners("s.jsonl", """echo '{"findings": [], "usage": {"calls": 2, "cost": 0.25}}'""")
    done = cli("run", file, "--system", "mine", "--max-cost", 1, "--json")
    assert (done.status, done.value["runs"][0]["cost"], done.value["runs"][0]["calls"]) == (1, 1, 8)
