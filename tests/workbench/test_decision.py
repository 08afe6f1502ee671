"""The page for choosing a system, from a release's runs and their review."""

import json
from dataclasses import replace
from pathlib import Path

import nbformat
import pytest
from made import shop, write_jsonl

from sota_bench.formats import read_slice
from sota_bench.formats.history import import_history
from sota_bench.release import open_release, run_systems
from sota_bench.release.sentences import headline
from sota_bench.review import Review, Reviewer, open_reviews
from sota_bench.storage.layout import EMBEDDED
from sota_bench.workbench import decision, decision_notes, overview, show

ADA, NAMES = Reviewer("ada"), [f"thing{number}" for number in range(40)]


def at(*functions):
    return [{"path": "views.py", "line": 5 * number + 2, "message": "Tool"} for number in functions]


def release_with(more="", **systems):
    """Each system has a file of recorded findings for each of its runs."""
    tables = []
    for name, runs in systems.items():
        files = [f"{name}-{repeat}.jsonl" for repeat in range(len(runs))]
        for file, findings in zip(files, runs, strict=True):
            Path(file).write_text(json.dumps({"finding_id": "CVE-2099-1001", "findings": findings}))
        tables.append(
            f'{{ name = "{name}", predictions = {json.dumps(files)}, per_model = false }}'
        )
    lineup = f"naive = {tables[0]}\nmethods = [{', '.join(tables[1:])}]"
    Path("release.toml").write_text(f'label = "a"\nslices = "mine"\n{more}\n{lineup}')


@pytest.fixture(autouse=True)
def drafts(in_empty_folder, tmp_path_factory):
    shop(clone := tmp_path_factory.mktemp("shop"), NAMES)
    import_history(clone, "acme/shop", name="mine")


def confirm():
    review = Review("mine")
    for name in list(review.rows):
        review.decide(ADA, name, "vuln")
    review.apply()


def sample():
    return open_reviews("release.toml", "mine", unmatched=True)[0]


def label(real=()):
    review = sample()
    for name, row in review.rows.items():
        review.decide(ADA, name, "vuln" if row.line // 5 in real else "secure")


def measured():
    release = open_release("release.toml")
    found = decision.precision(release, pool := decision.pool(release))
    return found, " ".join(decision_notes.on_noise(release, found, pool))


def test_a_shipped_audit_is_not_the_users_own_even_in_a_clone():
    release_with(tool=[at(0)], quiet=[[]])
    confirm()
    assert decision.is_own_audit(open_release("release.toml"))
    sample_release = open_release(EMBEDDED / "release.toml", workspace=Path())
    for workspace in (Path(), EMBEDDED):
        release = replace(sample_release, workspace=workspace)
        assert release.primary[0] == "authz_audit_v1" and not decision.is_own_audit(release)


def test_findings_past_the_cap_are_neither_drawn_nor_counted():
    release_with(tool=[at(*range(40))], quiet=[[]])
    assert {row.line // 5 for row in sample().rows.values()} < set(range(2, 25))
    confirm()
    found, notes = measured()
    assert list(found.loc["tool", ["findings", "not_counted", "low", "high"]]) == [25, 15, 0.08, 1]
    assert found["precision"].isna().all() and "the precision of tool." in notes
    label(), label()
    found, notes = measured()
    assert list(found.loc["tool", ["precision", "high", "findings_per_flaw"]]) == [0.08, 0.08, 12.5]
    assert "--unmatched" not in notes


def test_labels_from_before_the_drafts_were_applied_hold_for_repeats_and_a_later_system():
    systems = {"tool": [at(0, 5, 6), at(0, 5, 7)], "other": [at(5, 8)]}
    release_with(**systems)
    assert "Tool" not in str([row.realized_outcome for row in sample().rows.values()])
    label(real=[5])
    confirm()
    release_with(**systems, late=[at(5, *range(10, 15))])
    found, notes = measured()
    assert list(found["precision"][:2]) == pytest.approx([2 / 3, 1 / 2])
    assert list(found.loc["late", ["low", "high"]]) == pytest.approx([1 / 6, 1])
    assert "real for tool than for other" in notes and "the precision of late." in notes


def test_a_place_that_joins_a_known_flaw_stays_in_the_sample_and_counts_once():
    release_with(tool=[at(5, 6)], other=[at(0, 5)])
    confirm()
    label(real=[5])
    review = Review("mine")
    name = next(name for name, row in review.rows.items() if row.line == 1)
    review.decide(ADA, name, "vuln", places=["views.py:1-3", "views.py:26-28"])
    review.apply()
    assert sample().labelled_pool()["in_key"].sum() == 2 and len(sample().rows) == 1
    assert list(measured()[0]["precision"]) == [0.5, 1]


def test_a_system_that_runs_on_drafts_is_not_graded_and_not_run_again():
    Path("tools.py").write_text(
        "def none(target):\n    open('calls', 'a').write('x')\n    return []"
    )
    Path("release.toml").write_text(
        'label = "a"\nslices = "mine"\nnaive = { name = "a", python = "tools:none" }\n'
        'methods = [{ name = "b", python = "tools:none" }]'
    )
    assert "Next: sota-bench review mine" in run_systems("release.toml").notes[-1]
    assert not list(Path("runs").glob("**/latest"))
    confirm()
    open_release("release.toml")
    assert Path("calls").read_text() == "xx"


def test_the_cost_of_a_flaw_and_the_words_for_tools_that_are_no_models():
    more = "fixed_reference = true\ncosts = { tool = 3, other = 1, blind = 1 }"
    release_with(more, tool=[at(0, 1)], other=[at(0)], blind=[[]], free=[at(0)])
    confirm()
    release = open_release("release.toml")
    assert list(decision.prices(release)["cost_per_flaw"].fillna(-1)) == [1.5, 1, -1, -1]
    assert "Each known flaw that is found costs 1 against 1.5." in headline(release)
    assert "No cost is known for free." in next(decision_notes.on_costs(release))
    assert set(decision.flaws(release)["flaw"]) == {"CVE-2099-1001", "CVE-2099-1002"}
    said = [*overview.warnings(release), *overview.general_caveats(release)]
    said += [*decision_notes.on_verdicts(release)]
    assert not any(word in " ".join(said) for word in ("model", "plain call", "unit", "group"))


def test_in_a_release_of_several_slices_the_opening_is_shown_once(capsys):
    release_with('description = "Our question"', tool=[at(0, 1)], other=[[{"message": "Where?"}]])
    confirm()
    write_jsonl(Path("second.jsonl"), read_slice("mine"))
    file = Path("release.toml")
    file.write_text(file.read_text().replace('"mine"', '["mine", "second.jsonl"]'))
    for name in ("08_repositories", "00_summary"):
        names = {}
        for cell in nbformat.read(EMBEDDED / "notebooks" / f"{name}.ipynb", 4).cells:
            exec(cell.source if cell.cell_type == "code" else "", names)
    shown = capsys.readouterr().out
    assert shown.count("Our question") == shown.count('class="lead"') == 1
    assert "second" in names["gains"]["slice"].tolist()
    show.show_slice(names["release"])
    notes = capsys.readouterr().out.partition("On the answers of other:")[2]
    assert "<code>path</code>" in notes and "`" not in notes
