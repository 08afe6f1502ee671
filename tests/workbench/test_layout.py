import re
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from sota_bench.text.display import format_cells, html_table
from sota_bench.workbench import charts, palette
from sota_bench.workbench.layout import Executed
from sota_bench.workbench.markup import paper_table
from sota_bench.workbench.page import write_report


def text(source, *tags):
    return new_markdown_cell(source, metadata={"tags": list(tags)})


def code(*tags, empty=False):
    marked = {"tags": ["skip"] if empty else []}
    output = new_output("display_data", {"text/plain": "1"}, metadata=marked)
    return new_code_cell(outputs=[output], metadata={"tags": list(tags)})


def page(*notebooks):
    settings = SimpleNamespace(label="<l>", date="2026-01-01", by_label={})
    executed = (Executed(cells, name) for name, cells in notebooks)
    write_report(SimpleNamespace(settings=settings, primary=[None]), executed, Path("page.html"))
    return Path("page.html").read_text().rpartition("<main>")[2]


def outline(*notebooks):
    """Each section's title and those of its subsections, with a star on the folded ones."""
    return [
        (
            "".join(re.findall(r"<h2>(\w[\w ]*?)(?: <small|</h2>)", section)),
            [
                name + "*" * bool(end)
                for name, end in re.findall(r"<h3>(.*?)</h3>(</sum)?", section)
            ],
        )
        for section in re.findall(r"(?s)<section.*?</section>", page(*notebooks))
    ]


def test_every_kind_of_output_is_shown_once_and_text_stays_text():
    kinds = {"image/png": "PNG=", "image/jpeg": "JPG=", "image/svg+xml": "<svg>"}
    kinds |= {"text/html": "<i>html</i>", "text/markdown": "**bold**"}
    kinds |= {"application/vnd.vegalite.v6+json": {"title": "</script>"}}
    outputs = [new_output("display_data", {"text/plain": "UNSEEN", k: v}) for k, v in kinds.items()]
    outputs += [new_output("stream", name=name, text=f"<{name}>") for name in ("stdout", "stderr")]
    outputs += [new_output("execute_result", {"text/plain": "<x>", "text/latex": "UNSEEN"})]
    html = page(
        ("<s>", [text("## a < b & c\n$5 and $6"), new_code_cell("UNSEEN", outputs=outputs)])
    )
    for expected in (
        *("png;base64,PNG=", "jpeg;base64,JPG=", "svg+xml,%3Csvg%3E", "<i>html</i>"),
        *("<strong>bold</strong>", r'"\u003c/script\u003e"', "<pre>&lt;stdout&gt;", "&lt;x&gt;"),
        *("<h1>&lt;l&gt;", "<h2>&lt;s&gt;", "<h3>a &lt; b &amp; c</h3>", "$5 and $6"),
    ):
        assert html.count(expected) == 1, expected
    assert "UNSEEN" not in html and "stderr" not in html


def test_a_pasted_image_is_embedded_and_a_missing_one_is_named():
    cell = text("![](attachment:a.png)")
    with pytest.raises(ValueError, match=r"missing attachment: a\.png"):
        page((None, [cell]))
    cell["attachments"] = {"a.png": {"image/png": "PNG="}}
    assert "data:image/png;base64,PNG=" in page((None, [cell]))


def test_slices_gather_their_parts_and_the_appendix_goes_last():
    first = [text("# Skipped", "skip"), code(), text("## Last", "appendix"), code("appendix")]
    scores = [text("## One"), code(), text("## Two"), code()]
    more = [text("## Three", "folded"), code()]
    runs = [(None, first), ("a", scores), ("b", scores), (None, more), ("a", more)]
    assert outline(*runs) == [
        ("", []),
        ("a", ["One", "Two", "Three*"]),
        ("b", ["One", "Two*"]),
        ("Three", []),
        ("Last", []),
    ]


def test_what_has_nothing_to_show_is_gone_but_plain_text_stays():
    empty = [text("## Gone\nIts words."), code(empty=True), text("### Too"), new_code_cell("a = 1")]
    partly = [text("## Kept"), text("### Gone"), code(empty=True), text("### Here"), code()]
    words = [text("## Our view\nOnly words.")]
    assert outline((None, empty + partly + words)) == [("Kept", ["Here"]), ("Our view", [])]


def test_a_table_has_titles_and_one_unit():
    line = {"slice": "s", "metric": "pair_correct", "naive": 0.139, "delta": 0.099, "holm_p": None}
    table = html_table(pd.DataFrame([line | {"low": -0.055, "high": 0.143, "own": "<b>"}]))
    assert all(each in table for each in (">Both twins right<", ">13.9%<", ">+9.9<", "&lt;b&gt;"))
    assert ">-5.5 to +14.3<" in table and "Slice" not in table and "Corrected" not in table
    assert ">0.25<" in html_table(pd.DataFrame({"value": [0.25]}))


def test_a_paper_has_the_same_figures_with_the_units_in_its_titles():
    line = {"metric": "recall", "naive": 0.139, "delta": -0.099, "low": -0.2, "high": -1e-9}
    table = paper_table(pd.DataFrame([line | {"p_value": 1e-5, "cost": 0.01234, "n": 1234}]))
    assert table.cells.iloc[0].to_dict() == {
        **{"Metric": "Recall", "Naive (%)": "13.9", "Gain (points)": "−9.9"},
        **{"95% interval": "−20.0 to +0.0", "p": "<0.001", "Cost": "0.0123", "N": "1,234"},
    }


def test_a_column_has_one_format_and_a_count_is_no_share():
    frame = pd.DataFrame({"found": [4.5, 6], "cost": [1 / 3, 2], "unmatched": [3.0, 0.0]})
    assert format_cells(frame).to_dict("list") == {
        "found": ["4.5", "6.0"],
        "cost": ["0.333", "2.000"],
        "unmatched": ["3", "0"],
    }


def test_a_table_takes_any_frame():
    odd = pd.DataFrame({"a": [[1, 2], "x\n" * 60], 3: pd.array([1, None], dtype="Int64")})
    cells = re.findall(r"<span.*?>(.*?)</span>", html_table(odd))
    assert cells == ["[1, 2]", "1", " ".join("x" * 60), "–"]
    assert "<td" not in html_table(pd.DataFrame()) + html_table(odd.head(0))


def test_many_systems_have_colours_of_their_own():
    names = [f"a-very-long-name-of-a-method-that-differs-only-at-its-end-{n}" for n in range(18)]
    colour = charts.coloured("system", palette.of_systems(names)).to_dict()
    assert len(set(colour["scale"]["range"])) == 18 and "center" in colour["legend"]["labelExpr"]
