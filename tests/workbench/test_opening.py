"""The opening of a report: its example, its ranking, and its marks for chance."""

import csv
import html
import re
from dataclasses import replace
from pathlib import Path

import pytest
from made import always, release_file, right_on, sourced, twins, write_jsonl

from sota_bench.release import open_release
from sota_bench.release.summary import summary
from sota_bench.source.places import places_of
from sota_bench.workbench import charts, exports, overview, show
from sota_bench.workbench.example import example_html

ROWS = sourced(12, fp_killer="<b>The check</b> is gone.")


def example(rows, naive, method, settings=""):
    return example_html(open_release(release_file(Path(), rows, naive, method, "x", settings)))


def test_the_example_is_a_pair_that_went_the_way_of_the_result():
    naive, method = right_on(ROWS, {0}), right_on(ROWS, {5, 6})
    flawed, fixed = example(ROWS, naive, method).split("With the fix")
    assert "tool_5" in flawed and "check(user)" not in flawed
    assert "<mark>    check(user)</mark>" in fixed
    assert re.findall(r"<p>(\w+): <strong>(.*?)<", fixed) == [
        ("naive", "✗ False alarm"),
        ("method", "✓ Cleared"),
    ]
    assert "&lt;b&gt;The check" in flawed
    assert "tool_5" in example(ROWS, method, naive)


def test_the_example_quotes_a_reply_as_text_and_nothing_in_a_shared_report():
    naive = always(ROWS, "vuln")
    method = [
        {"finding_id": row.finding_id, "prediction": row.ground_truth, "reply": "<i>No check</i>"}
        for row in ROWS
    ]
    assert "&lt;i&gt;No check" in example(ROWS, naive, method)
    assert example(ROWS, naive, method, "shared = true") == ""


def test_a_flaw_without_a_twin_is_shown_alone_and_one_without_code_is_not():
    lone = [replace(row, pair_id=None) for row in ROWS]
    shown = example(lone, always(lone, "secure"), always(lone, "vuln"))
    assert "With the flaw" in shown and "With the fix" not in shown
    bare = twins(12)
    assert example(bare, always(bare, "secure"), always(bare, "vuln")) == ""


@pytest.fixture
def six_systems():
    rows, right = twins(200, groups=20), {"weak": 30, "weaker": 20, "good": 150, "best": 152}
    file = release_file(Path(), rows, right_on(rows, ()), right_on(rows, range(100)))
    with file.open("a") as more:
        for name, count in right.items():
            write_jsonl(Path(f"{name}.jsonl"), right_on(rows, range(count)))
            more.write(f'[[methods]]\nname = "{name}"\npredictions = "{name}.jsonl"\n')
    return open_release(file)


def test_many_systems_open_with_the_ranking_and_the_files_hold_the_ranks(six_systems, capsys):
    show.show_lead(six_systems)
    assert re.search("<strong>(.*?)</strong>", capsys.readouterr().out)[1] == (
        "Of 6 systems on mine, best has the best score (Both twins right: 76.0%), but 1 other "
        "could be first."
    )
    order = ["best", "good", "method", "weak", "weaker", "naive"]
    board = summary(six_systems)["slices"]["mine"]["leaderboard"]
    assert [each["name"] for each in board["systems"]] == order
    exports.write_tables(six_systems, Path("tables"))
    with open("tables/ranking.csv") as file:
        assert [line["system"] for line in csv.DictReader(file)] == order


def test_each_method_that_does_not_beat_chance_is_marked(six_systems):
    labels = charts.deltas(overview.gains(six_systems)).layer[1].data.set_index("method")["label"]
    assert set(labels[labels.str.contains("not above chance")].index) == {"weak", "weaker"}


def test_a_release_narrowed_to_some_methods_keeps_their_plain_call_and_verdicts(six_systems):
    narrowed = six_systems.only(systems=["good"])
    assert list(narrowed.answers()["system"].unique()) == ["naive", "good"]
    assert narrowed.primary == ("mine", "good")
    whole = six_systems.to_frame().query("method == 'good'").reset_index(drop=True)
    assert narrowed.to_frame().equals(whole)


def test_the_example_shows_what_a_prompt_adds_and_the_words_of_a_models_findings(server):
    write_jsonl(Path("mine.jsonl"), ROWS)
    Path("careful.md").write_text("Trace <the caller>.")
    settings = {
        "model": "m",
        "provider": {"name": "openai-compatible", "base_url": f"{server.url}/v1"},
    }
    shown = example_html(
        open_release(settings | {"slices": "mine.jsonl", "methods": [{"prompt": "careful.md"}]})
    )
    assert "Is there a security flaw" in shown
    assert "careful is also told:</strong> Trace &lt;the caller&gt;." in shown
    assert "“No check.”" in shown and "cvss_vector" not in shown


@pytest.mark.slow
def test_in_a_tree_of_several_flaws_the_example_shows_the_fix_of_its_own():
    release = open_release().only("authz_audit_v1")
    shown = html.unescape(example_html(release))
    rows = release.slices["authz_audit_v1"].selection.rows
    [flaw] = (row for row in rows if row.ground_truth == "vuln" and row.fp_killer in shown)
    own = "".join(
        "".join(flaw.source[path].split("\n")[first - 1 : last])
        for path, first, last in places_of(flaw)
    )
    flawed_lines = re.findall(r"<(?:mark|span)>(.*?)</", shown.split("With the fix")[0])
    assert flawed_lines[len(flawed_lines) // 2].strip() in own
