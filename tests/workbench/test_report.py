import csv
import json
import shutil

import altair as alt
import nbformat
import pandas as pd
import pytest
from filelock import FileLock
from made import ROOT, noisy, release_file, twins
from playwright.sync_api import expect

from sota_bench.release import init_workspace, open_release
from sota_bench.workbench import charts, frames, overview, show
from sota_bench.workbench.publish import run_release
from sota_bench.workbench.vega import VEGA_LITE

HOSTILE = "=1+1 </script><img src=x onerror=alert(1)> $5 and $6"
SLICES = ["authz_audit_v1", "authz_v1", "decode_v1", "drift_v1"]
MINE = """
import altair, ipykernel
from IPython.display import SVG, display
from sota_bench.release import measure, open_release

measure.measure = None
print("Graded once:", len(open_release(release_file, call=call_systems).answers()))
print("Transport:", ipykernel.get_connection_info(unpack=True)["transport"])
print("History:", get_ipython().history_manager.hist_file)
print("my own <cell>")
display(SVG('<svg xmlns="http://www.w3.org/2000/svg" width="37" height="9"></svg>'))
altair.Chart(altair.InlineData([{}]), title="a bare chart").mark_point()
"""
#: With everything unfolded: what reaches beyond the page, its chart or its table.
CLIPPED = """() => {
  for (const each of document.querySelectorAll("details:not(.vega-embed *)")) each.open = true;
  const beyond = (inner, outer) => {
    const [a, b] = [inner, outer].map(each => each.getBoundingClientRect());
    return a.width && (a.left < b.left - 2 || a.right > b.right + 2);
  };
  const within = (inner, outer) => [...document.querySelectorAll(inner)]
    .filter(each => beyond(each, each.closest(outer))).map(each => each.textContent.slice(0, 80));
  const page = document.documentElement;
  return [
    ...(page.scrollWidth > page.clientWidth ? ["the page"] : []),
    ...within("svg.marks, .table, .sb-rows", "main"),
    ...within("svg.marks text, svg.marks .role-mark path", "svg"),
    ...within(".table td", ".table"),
  ];
}"""


def opened(browser, file, width=1366):
    """The page with no network, and all that went wrong or was asked for while it loaded."""
    screen = {"width": width, "height": 768}
    page, trouble = browser.new_context(offline=True, viewport=screen).new_page(), []
    page.on("pageerror", trouble.append)
    page.on("dialog", trouble.append)
    page.on("request", lambda sent: sent.url == file.as_uri() or trouble.append(sent.url))
    page.goto(file.as_uri())
    page.wait_for_function(
        "[...document.querySelectorAll('.chart')].every(c => c.querySelector('svg.marks'))"
    )
    return page, trouble


@pytest.fixture(scope="module")
def default_report(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("default"))
        return folder / run_release()[1]


@pytest.fixture(scope="module")
def large_report(tmp_path_factory):
    """6,000 rows, hostile names, and a notebook of the user's, saved with a kernel that is gone."""
    folder = tmp_path_factory.mktemp("large")
    init_workspace(folder)
    mine = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(MINE)])
    mine.metadata.kernelspec = {"name": "long-gone", "display_name": ""}
    nbformat.write(mine, folder / "notebooks" / "19_mine.ipynb")
    (busy := folder / "reports" / ".draft-of-a-running-release").mkdir(parents=True)
    rows = twins(3000, groups=30, family=HOSTILE, expected_cvss_band="high")
    answers = noisy(rows, 0.05, 0), noisy(rows, 0.2, 1)
    with FileLock(busy / "lock"):
        return run_release(release_file(folder, rows, *answers, HOSTILE, method_name=HOSTILE))[1]


@pytest.mark.slow
def test_the_default_release_writes_its_folder_and_finds_the_committed_pins(default_report):
    folder = default_report.parent
    summary = json.loads((folder / "summary.json").read_text())
    assert set(summary["slices"]) == set(SLICES)
    assert all((ROOT / "baselines" / name).is_file() for name in summary["pins"])
    assert len(list(folder.glob("notebooks/01_scoring*.ipynb"))) == len(SLICES)
    assert len(list(folder.glob("figures/*.pdf"))) == len(list(folder.glob("figures/*.png"))) == 5
    assert folder.name in (folder.parent / "index.html").read_text()
    assert not any(str(ROOT).encode() in file.read_bytes() for file in folder.glob("**/*.*"))


@pytest.mark.slow
def test_the_page_opens_on_one_picture_and_a_bar_leads_to_its_rows(browser, default_report):
    page, trouble = opened(browser, default_report)
    first = page.locator(".chart").first
    assert "32.5%" in page.inner_text(".lead")
    assert all(name in first.text_content() for name in ("★ authz_audit_v1", *SLICES))
    assert all(
        word in page.inner_text(".sb-example") for word in ("The question", "Missed", "Found")
    )
    real_models = page.locator(".chart").nth(1).text_content()
    assert "claude-opus-4.6" in real_models and "claude-haiku-4-5" in real_models
    assert first.bounding_box()["y"] + first.bounding_box()["height"] < 768
    assert page.locator("nav a").all_inner_texts() == [*SLICES, "Over releases", "Methods"]
    headline = json.loads(default_report.with_name("summary.json").read_text())["headline"]
    assert page.locator(".verdict").first.inner_text() == headline
    assert all(each.locator(".role-mark path").count() for each in page.locator(".chart").all())
    first.locator(".mark-symbol.role-mark path").first.hover()
    assert "sibling-guard" in page.inner_text("#vg-tooltip-element")
    text = page.text_content("main")
    assert "reference detectors, not models" in text and "ZeroPath" in text
    assert not any(word in page.inner_text("main") for word in ("open_release", "pair_correct"))
    assert page.get_attribute("abbr:text-is('Both twins right')", "title").startswith("Pairs in")

    drift = page.locator("[data-slice=drift_v1]")
    assert not drift.locator(".sb-rows").is_visible()
    drift.locator(".mark-rect path[fill='#009e73']").first.click(position={"x": 5, "y": 3})
    expect(drift.locator(".sb-rows").get_by_label("System")).to_be_visible()
    expect(drift.locator(".sb-rows option:checked").first).to_have_text("approved-fields")
    assert not trouble


@pytest.mark.slow
@pytest.mark.parametrize("width", [360, 480, 1366])
def test_nothing_is_clipped(browser, default_report, large_report, width):
    for file in (default_report, large_report, large_report.parents[1] / "index.html"):
        page, _ = opened(browser, file, width)
        assert page.evaluate(CLIPPED) == []
        page.close()


@pytest.mark.slow
def test_text_stays_text_and_a_users_report_is_their_own(browser, large_report):
    page, trouble = opened(browser, large_report)
    assert page.inner_text("h1") == HOSTILE
    assert page.inner_text(".lead").startswith(f"{HOSTILE} is better than naive")
    text = page.inner_text("main")
    assert "my own <cell>" in text and "Graded once: 12000\nTransport: ipc" in text
    assert "History: :memory:" in text  # a report's cells stay out of the user's IPython history
    assert page.evaluate("document.querySelector('main img').naturalWidth") == 37
    assert "a bare chart" in page.locator(".chart").last.text_content()
    assert not any(word in text for word in ("shortcut", "authz_v1", "ZeroPath", "Over releases"))
    assert (large_report.parents[1] / ".draft-of-a-running-release").exists()
    page.goto((large_report.parents[1] / "index.html").as_uri())
    assert HOSTILE in page.inner_text("h2")
    assert trouble == [page.url]
    with open(large_report.parent / "tables" / "differences.csv") as file:
        assert {line["family"] for line in csv.DictReader(file)} == {f"'{HOSTILE}"}


def run_cells(file):
    """In this process, as Run All would."""
    names = {}
    for cell in nbformat.read(file, 4).cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
    return names


@pytest.mark.slow
def test_a_reports_notebook_runs_again_where_it_lies(default_report, large_report, monkeypatch):
    for report, name in ((default_report, "--decode_v1"), (large_report, "")):
        monkeypatch.chdir(report.with_name("notebooks"))
        assert len(run_cells(f"02_calibration{name}.ipynb")["answers"]) in (80, 12000)


@pytest.mark.slow
def test_the_first_notebook_needs_no_release_file():
    names = run_cells(ROOT / "notebooks" / "start_here.ipynb")
    assert "against 20.0% for" in names["page"].read_text("utf-8")
    assert charts.deltas(names["deltas"]).to_dict(validate=True)["datasets"]


def test_a_chart_takes_more_rows_than_altairs_limit(monkeypatch):
    shown = []
    monkeypatch.setattr(show, "display", lambda output, **_: shown.append(output))
    show.show(pd.DataFrame({"n": range(6000)}), lambda frame: alt.Chart(frame).mark_point())
    assert max(map(len, shown[0][VEGA_LITE]["datasets"].values())) == 6000


@pytest.mark.slow
def test_charts_are_valid_vega_lite(tmp_path):
    rows = twins(20, groups=5, family="one", expected_cvss_band="high")
    release = open_release(release_file(tmp_path, rows, noisy(rows, 0, 0), noisy(rows, 0.2, 1)))
    for chart in (charts.deltas(frames.deltas(release)), charts.deltas(overview.gains(release))):
        assert chart.to_dict(validate=True)["datasets"]


@pytest.mark.slow
def test_a_failing_cell_leaves_the_last_report_and_a_rerun_is_harmless(tmp_path, cli):
    rows = twins(1)
    file = release_file(tmp_path, rows, noisy(rows, 0, 0), noisy(rows, 0.2, 1))

    def state():
        files = (*tmp_path.glob("out/**/*"), *tmp_path.glob("baselines/**/*"))
        return {each: each.suffix in (".json", ".txt") and each.read_text() for each in files}

    first = cli("release", file, "--out", "out", "--json")
    assert first.err == ""
    page = tmp_path / first.value["report"]
    (page.parent / "figures" / "my notes.txt").write_text("keep")
    before = state()
    (tmp_path / "notebooks").mkdir()
    for source, error in (("ratio = 1 / 0", "ZeroDiv"), ("import sys; sys.exit()", "SystemExit")):
        broken = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
        nbformat.write(broken, tmp_path / "notebooks" / "09_mine.ipynb")
        failed = cli("release", file, "--out", "out")
        assert failed.status == 1
        assert f"09_mine.ipynb failed in the cell that starts `{source}`: {error}" in failed.err
        assert state() == before
    shutil.rmtree(tmp_path / "notebooks")
    (tmp_path / "out" / ".draft-of-a-killed-release" / "report").mkdir(parents=True)
    assert cli("release", file, "--out", "out").status == 0
    assert state() == before


def test_committed_notebooks_have_parameters_and_no_outputs():
    for file in (ROOT / "notebooks").glob("[0-9]*.ipynb"):
        cells = nbformat.read(file, 4).cells
        assert any("parameters" in cell.metadata.get("tags", []) for cell in cells)
        assert not any(cell.get("outputs") for cell in cells)
