"""The controls of the analysis notebooks, as parameters and in JupyterLab."""

from pathlib import Path
from urllib.parse import urlsplit

import nbformat
import pytest
from lab import LAPTOP, run_command, served
from made import ROOT, noisy, release_file, twins, write_jsonl
from playwright.sync_api import expect

from sota_bench.release import history, init_workspace, open_release
from sota_bench.workbench.controls import choose, choose_history

ROWS = twins(40, groups=8, expected_cvss_band="high", family="one")


@pytest.fixture
def file():
    init_workspace(Path())
    file = release_file(Path(), ROWS, noisy(ROWS, 0, 0), noisy(ROWS, 0.2, 1))
    write_jsonl(Path("other.jsonl"), noisy(ROWS, 0.1, 2))
    with file.open("a") as more:
        more.write('[[methods]]\nname = "other"\npredictions = "other.jsonl"\n')
    return file


def test_parameters_choose_and_a_wrong_one_names_the_choices(file):
    release, metric = choose(whole := open_release(file), None, "other", "recall")
    assert (list(release.slices["mine"].systems), metric) == (["naive", "other"], "recall")
    assert choose(whole)[1] == "pair_correct"
    with pytest.raises(
        ValueError, match="no system 'nobody' here; choose from naive, method, other"
    ):
        choose(whole, systems=["nobody"])
    history.store(whole)
    [line] = choose_history(whole, "mine", "other", "recall").to_dict("records")
    assert line["delta"] == whole.slices["mine"].comparisons["other"].delta["recall"]
    assert (line["metric"], line["verdict"]) == ("Recall", None)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["01_scoring", "02_calibration", "09_leaderboard"])
def test_a_notebook_takes_another_metric_and_its_figure_can_be_saved(file, name):
    names = {}
    for cell in nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4).cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
        if "parameters" in cell.metadata.get("tags", ()):
            names["metric_name"] = "youden_j"
    assert names["metric"] == "youden_j"
    names["figure"].save("figure.svg")
    assert "other" in Path("figure.svg").read_text()


@pytest.mark.slow
def test_in_jupyterlab_the_button_runs_the_cells_with_what_was_chosen(file, browser):
    with served(Path.cwd(), "mine.jsonl") as address:
        parts = urlsplit(address)
        page = browser.new_page(viewport=LAPTOP)
        page.set_default_timeout(90_000)
        page.goto(parts._replace(path="/lab/tree/notebooks/01_scoring.ipynb").geturl())
        page.get_by_text("(ipykernel) | Idle").wait_for()
        run_command(page, "notebook:run-all-cells")
        page.wait_for_function(
            "jupyterapp.shell.currentWidget.content.widgets.at(-1).model.executionCount"
        )
        page.evaluate("void jupyterapp.shell.currentWidget.content.scrollToItem(3)")
        page.locator(".widget-select-multiple select").select_option("other")
        page.get_by_label("Metric").select_option("Recall")
        # Newer versions of JupyterLab ask first, in a notebook that is not yet trusted.
        page.add_locator_handler(page.get_by_role("button", name="Run Once"), lambda x: x.click())
        page.get_by_role("button", name="Run the cells below").click()
        expect(page.locator(".jp-OutputArea .verdict")).to_contain_text("other", timeout=90_000)
        expect(page.get_by_label("Metric")).to_have_value("Recall")
