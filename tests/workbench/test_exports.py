import csv
import html
import io
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from made import FROZEN, noisy, release_file, twins, write_jsonl
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from nbconvert.filters import markdown2html

from sota_bench.release import open_release
from sota_bench.release.methods import methods_paragraph
from sota_bench.storage.tables import as_text_in_csv
from sota_bench.workbench import exports, figures
from sota_bench.workbench.markup import latex_text, markdown_text

ODD = r"[a] *b* _c_ \input{d} 50% $e$ & #f ~^ <g> | `h` -- é 中"
LONG = [f"retrieval-augmented-verification-agent-with-a-long-context-v{n}" for n in range(8)]


def made(folder, methods=(), **given):
    rows = twins(24, groups=8, expected_cvss_band="high", notes="=1+1")
    file = release_file(folder, rows, noisy(rows, 0.05, 0), noisy(rows, 0.4, 1), **given)
    for name in methods:
        table = f'[[methods]]\nname = "{name}"\npredictions = "method.jsonl"\n'
        file.write_text(file.read_text() + table)
    return open_release(file)


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    release = made(folder := tmp_path_factory.mktemp("odd"), label=ODD, method_name=ODD)
    exports.write_tables(release, folder / "out")
    exports.write_methods(release, folder / "out")
    return release, folder / "out"


def test_tables_are_rounded_and_in_points(odd):
    release, folder = odd
    found = release.slices["mine"].comparisons[ODD].primary
    cells = [f"{100 * found.naive:.1f}", f"{100 * found.method:.1f}", f"{100 * found.delta:+.1f}"]
    cells += [f"{100 * found.low:+.1f} to {100 * found.high:+.1f}"]
    assert " & ".join(["Both twins right", *cells]) in (folder / "deltas.tex").read_text()
    assert " | ".join(["Both twins right", *cells]) in (folder / "deltas.md").read_text()
    assert "| Accuracy (%) | MCC (%) |" in (folder / "scores.md").read_text()
    names = {"calibration", "deltas", "history", "methods", "scores"}
    assert {file.stem for file in folder.glob("*.tex")} == names
    assert {file.stem for file in folder.glob("*.md")} == names


def test_names_stay_text_in_markdown(odd):
    page = markdown2html((odd[1] / "deltas.md").read_text())
    assert html.unescape(re.findall(r"<td>(.*?)</td>", page)[1]) == ODD
    assert markdown_text("authz_v1\n_x") == r"authz_v1 \_x"


def test_names_stay_text_in_latex():
    assert latex_text("[a_b] 5%\n\n\\x{}--é中") == (
        r"{[}a\_b{]} 5\% \textbackslash{}x\{\}-{}-\'{e}{[}U+4E2D{]}"
    )


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex on PATH")
def test_the_latex_compiles(odd):
    body = [file.read_text() for file in odd[1].glob("*.tex")]
    body.append(latex_text("".join(map(chr, [*range(0x250), *range(0x2010, 0x2030)]))))
    start = r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}\begin{document}"
    Path("paper.tex").write_text("\n".join([start, *body, r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")


def test_no_cell_of_the_answers_is_a_formula(odd):
    release, folder = odd
    expected = release.answers().map(as_text_in_csv).to_csv(index=False, lineterminator="\n")
    written = pd.read_csv(folder / "answers.csv")
    pd.testing.assert_frame_equal(written, pd.read_csv(io.StringIO(expected)), check_dtype=False)
    assert set(written["notes"]) == {"'=1+1"}


def test_any_column_of_the_users_is_written_whole(tmp_path):
    mixed, texts = [["-x", 2], " @y", -1, True, {"a": 1}, None], [*'",\r\n', "=a", "'=a"]
    rows = [
        replace(each, extra={"=a": a, "b": b, "n_lines": None})
        for each, a, b in zip(twins(3), mixed, texts, strict=True)
    ]
    answers = noisy(rows, 0.1, 0)
    exports.write_tables(open_release(release_file(tmp_path, rows, answers, answers)), Path("out"))
    with open("out/answers.csv", newline="") as file:
        lines = list(csv.DictReader(file))[:6]
    assert [line["'=a"] for line in lines] == ["['-x', 2]", "' @y", "-1", "True", "{'a': 1}", ""]
    assert [line["b"] for line in lines] == [*'",\r\n', "'=a", "'=a"]
    assert not any(line.get("n_lines") for line in lines)


def test_a_shared_report_has_no_reply_and_no_code(tmp_path):
    shutil.copytree(FROZEN / "workspace-3", tmp_path, dirs_exist_ok=True)
    (file := Path("release.toml")).write_text("shared = true\n" + file.read_text())
    exports.write_tables(open_release(file, call=False), Path("out"))
    columns = set(pd.read_csv("out/answers.csv"))
    assert columns >= {"system", "finding_id", "outcome", "correct", "pair_correct", "cost"}
    assert not columns & {"reply", "error", "reason", "value", "notes", "fp_killer"}
    assert "deciding_check" not in pd.read_csv("out/differences.csv")


def test_a_shared_report_has_none_of_the_users_own_text(tmp_path):
    rows = [replace(each, extra={"method": "eval(x)"}) for each in twins(4)]
    answers = noisy(rows, 0.1, 0)
    file = release_file(tmp_path, rows, answers, answers, settings="shared = true")
    exports.write_tables(release := open_release(file), Path("out"))
    assert "eval(x)" in release.answers().to_csv()
    assert "eval(x)" not in Path("out/answers.csv").read_text()


def test_the_methods_paragraph_has_the_releases_facts(odd, tmp_path):
    text = methods_paragraph(odd[0])
    assert "48 scored rows, with 24 pairs of vulnerable and secure twins, in 8 groups" in text
    assert "was not registered before the run" in text and "The 2 other tests" in text
    assert "Repeated runs" not in text
    assert (odd[1] / "methods.tex").read_text().strip() == latex_text(text)


def test_the_methods_paragraph_holds_each_method_against_its_own_models_call(tmp_path):
    write_jsonl(tmp_path / "mine.jsonl", rows := twins(4))
    for name in ("old", "new"):
        write_jsonl(tmp_path / f"{name}.jsonl", noisy(rows, 0.1, 0))
    Path("release.toml").write_text(
        'slices = "mine.jsonl"\nmodels = ["old", "new"]\n'
        'naive = { name = "plain", predictions = "{model}.jsonl" }\n'
        'methods = [{ name = "agent", predictions = "{model}.jsonl" }]\n'
    )
    text = methods_paragraph(open_release("release.toml"))
    assert "new · agent (recorded answers, 1 run) with the baseline new · plain" in text
    assert "cutoff of the model old was not given" in text


def drawn(release, name):
    draw, frame = figures.drawings(release)[name]
    draw(figure := Figure(), frame)
    return figure.axes


def names_on(axes):
    return [label.get_text().replace("\n", "") for label in axes.get_yticklabels()]


def test_eight_long_names_differ_and_keep_their_colours(tmp_path):
    release = made(tmp_path, LONG)
    [deltas], panels = drawn(release, "deltas"), drawn(release, "severities")
    dots = {a.get_title().replace("\n", ""): to_hex(a.collections[0].get_fc()[0]) for a in panels}
    assert list(dots) == ["naive", "method", *LONG] and len(set(dots.values())) == 10
    lines = zip(names_on(deltas), deltas.collections[0].get_colors(), strict=True)
    assert {name.partition("·")[0].strip(): to_hex(c) for name, c in lines}.items() < dots.items()


def test_the_history_has_an_axis_in_points_for_each_metric(odd):
    release = odd[0]
    [pin] = release.pins.values()
    other = replace(pin, dataset_fingerprint="b", details=pin.details | {"primary_metric": "mcc"})
    panels = drawn(replace(release, history={"a": pin, "b": other}), "history")
    shown = {axes.get_title("left"): axes.lines[-1].get_xdata()[0] for axes in panels}
    assert shown == {
        "Both twins right": 100 * pin.delta["pair_correct"],
        "MCC": 100 * pin.delta["mcc"],
    }
