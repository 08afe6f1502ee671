"""An audit's floors play by the systems' rules, and stand beside every result."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from made import FROZEN, commit, row, write_jsonl

import sota_bench as sb
from sota_bench.core.task import Context
from sota_bench.release import open_release
from sota_bench.release.sentences import caveats
from sota_bench.source.mcp_handlers import mcp_handlers
from sota_bench.source.program import Program
from sota_bench.storage.repositories import remember_clone
from sota_bench.targets import blind
from sota_bench.tasks.audit.floors import floor_findings
from sota_bench.tasks.audit.guesses import FLOORS, guessed_places

CODE = "".join(f"def tool_{n}(item):\n" + "    step()\n" * 9 for n in range(60))


def flaw(number, **others):
    given = {"task": "audit", "group": "app", "file": "app.py", "source": {"app.py": CODE}}
    places = [f"app.py:{10 * number + 1}-{10 * number + 10}"]
    return row(f"flaw-{number}", places=places, **given | others)


def answers(name, rows, findings):
    targets = {each.target_id: each for each in blind(rows).values()}
    lines = [{"target_id": k, "findings": findings(each)} for k, each in targets.items()]
    return write_jsonl(Path(name), lines)


def test_under_a_cutoff_a_floor_gets_what_a_system_with_its_findings_gets():
    """The one flaw that counts is beyond the cap, unless the older ones take no rank."""
    rows = [flaw(n, evidence_date="2026-01-05") for n in range(12)]
    rows.append(flaw(30, evidence_date="2026-06-05"))
    key = sb.load_slice(write_jsonl(Path("mine.jsonl"), rows))
    floors = floor_findings(blind(key).values(), 25, Context())
    Path("draws").mkdir()
    for number, run in enumerate(floors["random-functions"]):
        [named] = ([each.to_dict() for each in found] for found in run.values())
        answers(f"draws/{number}.jsonl", key, lambda _, named=named: named)
    Path("release.toml").write_text(
        'label = "m"\nslices = "mine.jsonl"\nmodel_cutoff = 2026-03-01\n'
        'naive = { name = "a", predictions = "draws" }\n'
        'methods = [{ name = "b", predictions = "draws" }]'
    )
    result = open_release("release.toml").slices["mine"]
    assert result.floors["random-functions"].mean == result.systems["a"].scores.mean
    assert result.floors["longest-handlers"].mean["recall"] == 1


def test_a_list_of_the_tool_handlers_does_not_beat_chance():
    rows = sb.load_slice("authz_audit_v1")

    def handlers(target):
        return [{"path": f.path, "line": f.line} for f in mcp_handlers(Program(target))]

    files = answers("none.jsonl", rows, lambda _: []), answers("all.jsonl", rows, handlers)
    found = sb.compare(rows, *files, split="test")
    assert (found.verdict, found.method.mean["recall"]) == ("better", 0.55)
    assert (found.beats_chance, found.chance.blind.name) == (False, "random-handlers")


@pytest.mark.parametrize(
    "path, header, end",
    [
        ("a.py", '@app.route("/share")\ndef share():', ""),
        ("a.py", "def share(\n    request,\n):", ""),
        ("a.go", "var share = withUser(func(w http.ResponseWriter, r *http.Request) error {", "})"),
        ("a.ts", 'router.post("/share", async (req, res) => {', "})"),
        ("A.java", '@PostMapping("/share")\npublic void share(Long id) {', "}"),
    ],
)
def test_a_request_handler_comes_before_a_longer_function(path, header, end):
    files = {"long.py": CODE, path: f"{header}\n    step()\n{end}\n"}
    [[(first, _)]] = guessed_places(files, 1, "")["longest-handlers"]
    assert first == path


def test_python_that_does_not_parse_costs_no_floor():
    files = {"a.py": "@mcp.tool()\ndef share():\n    print 'old'\n", "empty.py": ""}
    assert guessed_places(files, 1, "")["longest-handlers"] == [[("a.py", 2)]]


@pytest.mark.parametrize("command", ["score", "compare", "leaderboard"])
def test_floors_stand_beside_a_result_wherever_the_source_is_at_hand(cli, tmp_path, command):
    sha = commit(tmp_path / "clone", {"app.py": CODE})
    rows = [replace(flaw(n), source=None, commit_sha=sha) for n in (0, 40)]
    write_jsonl(Path("mine.jsonl"), rows)
    files = [answers(name, rows, lambda _: ["app.py:5"]) for name in ("a.jsonl", "b.jsonl")]
    arguments = command, "mine.jsonl", *files[: 1 if command == "score" else 2]

    def has_floors(*flags):
        text = cli(*arguments, *flags).out
        found = any(name in text for name in FLOORS)
        assert found != ("not compared with chance" in text)
        return found

    assert not has_floors()
    assert has_floors("--repo", "example/app=clone")
    remember_clone(tmp_path, "example/app", tmp_path / "clone")
    assert has_floors()


def test_floors_of_an_earlier_version_are_marked(tmp_path):
    folder = shutil.copytree(FROZEN / "audit-1", tmp_path / "audit")
    release = open_release(folder / "release.toml", call=False)
    assert any("an earlier version stored" in each for each in caveats(release))
