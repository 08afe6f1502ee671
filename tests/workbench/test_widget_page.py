"""The review widget on screen, in Chromium and in Firefox where they are installed."""

import json
import os
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from firefox import firefox_page
from lab import LAPTOP, served, widget_at
from made import always, commit, handlers, release_file, right_on, shop, sourced, write_jsonl
from playwright.sync_api import expect
from widget_page import Widget

from sota_bench.formats.history import import_history
from sota_bench.review import Review, Reviewer, launch

pytestmark = pytest.mark.slow

HOSTILE = "</pre><img src=x onerror=alert(1)> $5 and $6"
CRITICAL = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"
LONG = f"# {HOSTILE}\nLONG = [{'1234567, ' * 40}'THE END']\n" + "pass\n" * 60 + "needle = 1\n"
LABELS = {"v": "vuln", "s": "secure", "o": "oos", "w": "wontfix", "x": "undecidable"}
ROWS = [
    replace(
        row,
        source={"app.py": row.source["app.py"] + LONG, "rules.py": "a_needle = '\u202e'\n"},
        group=("drive", "wiki")[n // 2 % 2],
        expected_cvss_vector=CRITICAL if row.ground_truth == "vuln" else None,
    )
    for n, row in enumerate(sourced(6))
]


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def page(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (blank := folder / "widget.html").write_text("<!doctype html><body>")
    if request.param == "chromium":
        opened = request.getfixturevalue("browser").new_page(viewport=LAPTOP)
    elif program := shutil.which("firefox-esr"):
        opened = firefox_page(program, folder, LAPTOP)
    else:
        pytest.skip("no firefox-esr on PATH")
    with opened as page:
        page.goto(blank.as_uri())
        yield page


@pytest.fixture
def review():
    return Review(write_jsonl(Path("mine.jsonl"), ROWS))


@pytest.fixture
def open_widget(page):
    yield lambda review, name="ada", **options: Widget(page, review, Reviewer(name), **options)
    assert page.evaluate("() => errors") == []


@pytest.fixture
def widget(open_widget, review):
    return open_widget(review)


def written(review):
    return [(each.row, each.decision and each.decision.label) for each in review.log]


def go_to(widget, review, name):
    widget.press(*"n" * review.queue().index(name), gap=0)
    widget.wait()


def dispute(review, name):
    review.decide(Reviewer("ada"), name, "vuln", reason=f"No check. {HOSTILE}")
    review.decide(Reviewer("bo"), name, "secure", reason="The gateway checks it.")


def test_a_label_is_saved_and_said_beside_the_buttons(widget, review):
    first, second = review.queue()[:2]
    assert HOSTILE in widget.text(".code") and "THE ANSWER KEY" not in widget.text()
    widget.press("w")
    assert widget.text("nav .status") == "Saved row 1: Won't fix."
    assert "THE ANSWER KEY" in widget.text(".key")
    widget.press("w")
    assert widget.text(".status").startswith("Nothing new")
    widget.type("on")
    assert (widget.text(".position"), widget.text(".status")) == (
        "2 of 12",
        "Saved row 1: Out of scope.",
    )
    widget.press("u")
    assert widget.text(".status") == "Undone on row 1: Out of scope. Your label is Won't fix."
    widget.press("ArrowRight", "x")
    assert written(review) == [
        *((first, label) for label in ("wontfix", "oos", None)),
        (second, "undecidable"),
    ]


def test_typing_never_decides(widget, review):
    widget.press("v", "n", "f", "Tab")
    widget.type("drive")
    assert widget.value("group") == "drive" and " of 6" in widget.text(".position")
    widget.press("Escape")
    widget.type("aauth.py")
    assert widget.read(".adding [name=file]", "e.value") == "auth.py"
    for words, gap in (("so very wrong", 80), ("no", 200), ("up", 80), ("looks sound", 900)):
        widget.press("Escape")
        widget.type(words, gap)
        assert "looked like typing" in widget.text(".tip")
    widget.read("[data-action=secure]", "e.focus()")
    widget.type("z z")
    widget.press("Escape", "Shift+V", "Control+x", "Alt+w", "Meta+u")
    for more in ("isComposing: true", "repeat: true"):
        event = f"new KeyboardEvent('keydown', {{key: 'o', bubbles: true, {more}}})"
        widget.read(".code", f"e.dispatchEvent({event})")
        widget.wait()
    assert len(written(review)) == 1


def test_a_held_key_and_a_double_click_write_once(widget, review):
    widget.press("v", "n", "s", "n")
    for gap in (500, 30, 30, 500):  # a keyboard waits before it repeats
        widget.page.keyboard.down("u")
        widget.wait(gap)
    widget.page.keyboard.up("u")
    assert widget.text(".done") == "1 of 12 decided"
    widget.click("[data-action=oos]", count=2)
    widget.press(" ", "Enter")
    widget.click("[data-action=undo]", count=2)
    assert [label for _, label in written(review)] == ["vuln", "secure", None, "oos", None]


def test_no_key_decides_a_row_that_is_not_on_screen_yet(widget, review):
    widget.is_busy = True
    widget.press("n", "v", "s")
    assert "Run All Cells" in widget.text(".alarm")
    widget.is_busy = False
    widget.wait()
    assert (widget.text(".position"), widget.text(".alarm"), written(review)) == ("2 of 12", "", [])
    for cwe, position in (("idor", "2 of 12"), ("", "3 of 12")):  # a refusal stays in view
        widget.fill("[name=cwe]", cwe)
        widget.is_busy = True
        widget.press("Escape", "v", "n")
        widget.is_busy = False
        widget.wait()
        assert widget.text(".position") == position


def test_a_draft_outlasts_the_kernel_and_the_widget_says_what_to_do(open_widget, review):
    widget = open_widget(review)
    widget.fill(".decision [name=reason]", "Half a thought")
    widget.is_busy = True
    widget.press("Escape", "v", "Escape", "Escape")
    assert "If it was restarted, choose Run > Run All Cells" in widget.text(".alarm")
    assert "Saved" not in widget.text(".status")
    widget = open_widget(review, is_new=False)
    assert widget.value("reason") == "Half a thought"
    widget.press("n")
    widget.click("[data-action=draft]")
    assert (widget.text(".position"), written(review)) == ("1 of 12", [])


def test_the_calculator_starts_from_the_rows_vector_and_saves_only_when_told(widget, review):
    go_to(widget, review, "v0")
    assert (widget.value("C"), widget.text(".score")) == ("", "")
    widget.fill("[name=AC]", "H")
    widget.press("Escape", "v")
    assert "AV is missing" in widget.text("[data-for=vector]") and not written(review)
    widget.click("[data-action=discard]")
    widget.press("v")
    assert (widget.value("C"), widget.text(".score")) == ("H", "9.8 critical")
    widget.fill("[name=PR]", "L")
    widget.press("Escape", "n", "p")
    assert (widget.text(".score"), widget.text(".unsaved")) == ("8.8 high", "Not saved.")
    assert review.pending() == []
    widget.press("Control+Enter")
    assert (vector := CRITICAL.replace("PR:N", "PR:L")) in widget.text(".status")
    for name in "CIA":
        widget.fill(f"[name={name}]", "N")
    widget.click("[data-action=save]")
    assert "no impact" in widget.text("[data-for=vector]") and "Not saved" in widget.text(".status")
    assert [row.expected_cvss_vector for row in review.pending()] == [vector]


def test_a_bad_class_gets_a_plain_message_beside_its_field(widget, review):
    widget.press("v", "c")
    widget.type("idor")
    widget.press("Control+Enter")
    assert widget.text("[data-for=cwe]") == "Write a CWE as CWE-862, not 'idor'."
    assert (
        widget.text(".status").startswith("Not saved") and widget.text(".unsaved") == "Not saved."
    )
    assert 0 <= widget.box("[data-for=cwe]")["top"] - widget.box("[name=cwe]")["bottom"] < 10
    widget.fill("[name=cwe]", "cwe 639")
    for wrong in ("broken access", "cwe639", "A99"):
        widget.fill("[name=owasp]", wrong)
        assert widget.text("[data-for=cwe]") == "" and "A01:2021" in widget.text("[data-for=owasp]")
    widget.fill("[name=owasp]", "")
    widget.press("Control+Enter")
    assert [each.decision.cwe for each in review.log] == [None, ["CWE-639"]]


def test_a_dispute_is_shown_at_the_top_and_settled_only_on_purpose(open_widget, review):
    dispute(review, "v3")
    widget = open_widget(review)
    widget.fill("[name=status]", "disputed")
    ada, bo = (widget.box(f".opinion:nth-child({n})") for n in (1, 2))
    assert ada["top"] == bo["top"] and ada["right"] < bo["left"]
    assert bo["bottom"] < widget.box(".code")["top"]
    assert all(each in widget.text(".dispute") for each in (HOSTILE, "bo: Secure", "The gateway"))
    widget.fill(".decision [name=reason]", "I still think so.")
    widget.press("Escape", "n", "p", "Control+Enter", "v", "Escape", "Enter")
    assert (review.disputed(), len(review.log)) == (["v3"], 3)

    widget.press("v")
    review.decide(Reviewer("cy"), "v3", "oos")
    widget.press("Enter", gap=0)
    assert "decided this row meanwhile" in widget.text(".status") and "cy" in widget.text(
        ".dispute"
    )
    widget.press("v", "Enter")
    number = review.queue().index("v3") + 1
    assert widget.text(".position") == f"1 of 1 (row {number})"
    assert widget.text(".status").startswith(f"Settled row {number} as Vulnerable")
    assert "bo and cy" in widget.text(".status") and review.disputed() == []
    widget.press("u")
    assert (review.disputed(), len(review.now().in_force("v3"))) == (["v3"], 3)


def test_the_marked_line_stays_in_view_when_a_dispute_takes_its_room(open_widget):
    last = replace(ROWS[0], line=len(ROWS[0].source["app.py"].splitlines()))
    widget = open_widget(review := Review(write_jsonl(Path("mine.jsonl"), [last])))
    review.decide(Reviewer("bo"), "v0", "secure", reason="A long reason.\n" * 9)
    widget.press("v")
    assert "A long reason" in widget.text(".dispute")
    assert widget.box(".marked")["bottom"] < widget.box(".code")["bottom"] - 50


def test_the_widget_follows_what_others_do_on_disk(widget, review, cli):
    first, second = review.queue()[:2]
    widget.press("o")
    widget.fill(".decision [name=reason]", "Being typed")
    assert cli("review", "mine.jsonl", "--apply").status == 0
    widget.wait()
    assert "Present label: Out of scope" in widget.text(".key")
    assert (widget.value("reason"), widget.text(".position")) == ("Being typed", "1 of 12")
    widget.press("Escape", "u")
    assert "has been applied" in widget.text(".status")

    widget.press("n")
    text = Path("mine.jsonl").read_text()
    Path("mine.jsonl").write_text(text.replace(f"tool_{second[1:]}(", "edited("))
    widget.press("v", gap=400)
    assert "has changed since it was shown" in widget.text(".status")
    assert "edited(" in widget.text(".code") and written(review) == [(first, "oos")]
    Path("mine.jsonl").rename("other.jsonl")
    widget.wait()
    assert "under its new name" in widget.text(".notices")


def test_the_open_summary_follows_another_reviewer(widget, review):
    widget.press("v", "m")
    assert "ada" in widget.text(".summary") and "kappa" not in widget.text(".summary")
    review.decide(Reviewer("bo"), review.queue()[0], "secure")
    widget.wait()
    assert all(each in widget.text(".summary") for each in ("ada, bo", "Disputed rows: 1"))


def test_an_added_row_is_checked_and_can_be_removed(widget, review):
    for label in ("vuln", "secure"):
        widget.press("a")
        for name, text in {"file": f"{label}.py", "line": "1", "code": "def added(): ..."}.items():
            widget.fill(f".adding [name={name}]", text)
        widget.fill(".adding [name=label]", label)
        widget.press("Control+Enter")
    assert "has another label" in widget.text(".status") and len(review.pending()) == 1
    widget.press("Escape")
    assert "def added" in widget.text(".code")
    widget.click("[data-action=remove]")
    assert (widget.text(".position"), review.pending()) == ("12 of 12", [])


def test_code_is_read_by_key(widget, review):
    def overflow():
        return widget.read(".code", "e.scrollWidth - e.clientWidth")

    def is_scrolled(side):
        """The browser scrolls smoothly, in real time."""
        look = f"setInterval(() => e.scroll{side} && done(true), 20); setTimeout(done, 20000)"
        return widget.read(".code", f"new Promise((done) => {{ {look} }})")

    assert overflow() == 0
    widget.press("z", "ArrowRight")
    assert overflow() > 1000 and widget.text(".position") == "1 of 12"
    assert is_scrolled("Left")
    widget.press("End")
    assert is_scrolled("Top")
    widget.press("]")
    assert "a_needle = '‹U+202E›'" in widget.text(".code")
    widget.press(".", "/")
    widget.type("NEEDLE")
    found, pane = widget.box(".pointed mark"), widget.box(".code")
    assert widget.text(".hits") == "1 of 2" and pane["top"] < found["top"] < pane["bottom"]
    widget.press("Enter")
    assert widget.text(".tabs [aria-pressed=true]") == "rules.py"
    for key in "/tcfam?":
        widget.press("Escape", key)
        assert not widget.read(".code", "e === document.activeElement")
    assert "Wrap long lines" in widget.text(".help")
    widget.press("Escape")
    assert widget.read(".code", "e === document.activeElement") and not written(review)


def test_the_fix_comes_beside_the_flaw_once_it_may(widget, review):
    go_to(widget, review, "v0")
    widget.press("d")
    assert (widget.text(".fix"), widget.text(".tip")) == (
        "",
        "Any fix is shown once you have decided.",
    )
    widget.press("v")
    code, fix = widget.box(".code"), widget.box(".fix")
    assert code["top"] == fix["top"] and code["right"] < fix["left"]
    assert "+    check(user)" in widget.text(".fix .added")
    widget.press("g", "s")
    assert "Not counted as blind" in widget.text(".status")
    assert "+    check(user)" in widget.text(".fix .added")


def test_a_draft_of_a_history_and_a_table_of_code_use_the_same_widget(open_widget, tmp_path):
    shop(tmp_path / "shop", fixes=1)
    import_history(tmp_path / "shop", "acme/shop", name="drafts")
    widget = open_widget(review := Review("drafts"))
    assert "show_order" in widget.text(".marked") and "require_owner" in widget.text(".fix .added")
    widget.press("v")
    assert [row.ground_truth for row in review.pending()] == ["vuln"]
    Path("labels.csv").write_text("id,label,code,team\na,1,eval(x),web\n")
    with pytest.warns(UserWarning, match="a label of 1"):
        widget = open_widget(Review("labels.csv"))
    assert "eval(x)" in widget.text(".code")


_CONTRASTS = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((each) => each / 255)
    .map((each) => (each <= 0.04045 ? each / 12.92 : ((each + 0.055) / 1.055) ** 2.4))
    .reduce((sum, each, at) => sum + each * [0.2126, 0.7152, 0.0722][at], 0.05);
  const behind = (e) => {
    const colour = getComputedStyle(e).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : colour;
  };
  const ratio = (...colours) => Math.max(...colours.map(light)) / Math.min(...colours.map(light));
  const found = [];
  for (const e of document.querySelectorAll(".sb-review *")) {
    if (!e.checkVisibility()) continue;
    const name = e.className || e.tagName, style = getComputedStyle(e);
    const isField = e.matches("input, select, textarea");
    if (isField || [...e.childNodes].some((each) => each.data?.trim()))
      found.push([name, ratio(style.color, behind(e)), 4.5]);
    if (e.placeholder)
      found.push([name, ratio(getComputedStyle(e, "::placeholder").color, behind(e)), 4.5]);
    if (isField) found.push([name, ratio(style.borderTopColor, behind(e)), 3]);
  }
  return found;
}"""


def test_contrast_meets_wcag_aa_in_both_themes(open_widget, review):
    found = {"true": [], "false": []}

    def measure():
        for is_light, ratios in found.items():
            widget.page.evaluate("is => { document.body.dataset.jpThemeLight = is }", is_light)
            ratios += widget.page.evaluate(_CONTRASTS)

    dispute(review, "s0")
    widget = open_widget(review)
    widget.fill("[name=status]", "disputed")
    widget.fill("[name=cwe]", "idor")
    widget.fill("[name=find]", "long")
    widget.press("Escape", "Control+Enter", "v")
    measure()
    widget.click("[data-action=discard]")
    widget.press("v", "Enter", "?")
    widget.is_busy = True
    widget.press("q", "q", "q")
    measure()
    for ratios in found.values():
        names = {
            "keyword",
            "string",
            "comment",
            "status",
            "status error",
            "problem",
            "alarm",
            "MARK",
        }
        assert names <= {name for name, *_ in ratios}
        assert [each for each in ratios if each[1] < each[2]] == []
    assert found["true"] != found["false"]


_BEFORE = """() => {
  const one = (selector) => document.querySelector(`.sb-review ${selector}`);
  if (!document.activeElement.closest(".sb-review")) one("").focus(); // Tab has left the page
  const focus = document.activeElement;
  return JSON.stringify({
    typing: focus.matches("input, select, textarea"),
    focused: focus.dataset.action,
    label: one(".labels [aria-pressed=true]")?.dataset.action,
    is_away: !one("section").checkVisibility(),
    spots: [...document.querySelectorAll(".sb-review :is(button, input, textarea, .pane)")]
      .filter((e) => e.checkVisibility()).map((e) => e.getBoundingClientRect())
      .map((box) => [box.x + box.width / 2, box.y + box.height / 2])
      .map((spot) => [spot, document.elementFromPoint(...spot)])
      .filter(([, e]) => e && !e.closest("label, select")?.querySelector("option"))
      .map(([spot, e]) => [spot, e.closest("[data-action]")?.dataset.action ?? null]),
  });
}"""
_KEYS = [*"vsowxvsuunnnpdgtcfa?z/]. q", "Escape", "Enter", "Tab", "Shift+Tab", "Control+Enter"]
_KEYS += ["ArrowRight", "ArrowLeft", "Shift+S", "Alt+x", "Backspace"]


def _allowed(act, before):
    """What docs/review.md lets an act write: a label, "undo", "settle" or "dissent"."""
    if act == "click":
        action = before["pointed"]
    elif act == "Control+Enter":
        action = "save"
    elif act in ("Enter", " "):
        action = before.get("focused")
    else:
        action = None if before["typing"] else (LABELS | {"u": "undo"}).get(act)
    return before.get("label") if action == "save" else action


def test_random_keys_and_clicks_change_the_log_only_as_documented(open_widget, review):
    for name in review.queue()[::2]:
        dispute(review, name)
    widget, rng, kinds = open_widget(review), random.Random(16), set()
    [session], page = widget.kernel._sessions.values(), widget.page
    for _ in range(int(os.environ.get("WIDGET_STEPS", 120))):
        before, known, shown = (
            json.loads(page.evaluate(_BEFORE)),
            len(review.log),
            session.list.row,
        )
        # Or most of the time would be spent in fields, and no dispute would be settled.
        likely = {"Escape": before["typing"] or before["is_away"]}
        likely["Enter"] = before.get("focused") == "settle"
        weights = [10, 3, 1, *(8 * each for each in likely.values())]
        [act] = rng.choices([rng.choice(_KEYS), "click", "word", *likely], weights)
        if act == "word":
            word = "".join(rng.choices("vsowxunpde", k=rng.randint(3, 5)))
            widget.type(word, gap=rng.choice([0, 250]))
        elif act == "click":
            spot, before["pointed"] = rng.choice(before["spots"])
            page.mouse.click(*spot, click_count=rng.choice([1, 1, 2]))
            widget.wait()
        else:
            widget.press(act)
        if new := review.log[known:]:
            [entry], allowed = new, _allowed(act, before)
            kinds.add(did := "undo" if entry.undoes else "settle" if entry.settles else "label")
            if did == "label":
                assert allowed in (entry.decision.label, "dissent"), (act, before)
            else:
                assert allowed == did, (act, before)
            assert did == "undo" or entry.row == shown.finding_id
            words = {"undo": "Undone", "settle": "Settled", "label": "Saved"}[did]
            assert widget.text(".status").startswith(words)
    assert kinds == {"label", "undo", "settle"}


def test_the_notebook_starts_only_once_it_has_a_kernel(browser):
    starter = Path(launch.__file__).with_name("starter.html").read_text()
    with browser.new_page() as page:
        page.clock.install()
        page.set_content(
            '<div class="jp-NotebookPanel"><b class="jp-Toolbar-kernelName"></b>'
            '<i class="jp-Notebook-ExecutionIndicator"></i>'
            f'<div class="jp-Cell" onclick="document.title += \'run\'">{starter}</div></div>'
        )
        # As JupyterLab shows them when its server is slow.
        for name, status, title in (
            ("No Kernel", "idle", ""),
            ("Python 3 (ipykernel)", "initializing", ""),
            ("Python 3 (ipykernel)", "idle", "run"),
        ):
            page.locator("i").evaluate("(e, status) => e.dataset.status = status", status)
            page.locator("b").evaluate("(e, name) => e.textContent = name", name)
            page.clock.run_for(1000)
            assert page.title() == title


def test_in_jupyterlab_the_code_fills_the_screen_and_the_review_outlasts_its_kernel(browser):
    release_file(Path(), ROWS, always(ROWS, "vuln"), right_on(ROWS, range(4)))
    Review("mine.jsonl").decide(bo := Reviewer("bo"), "v5", "vuln", cwe=["79"], reason="BO SAYS")
    with served(Path.cwd(), "mine.jsonl", "--reviewer", "ada") as address:
        page = widget_at(browser, address)
        widget = page.locator(".sb-review")
        code = widget.locator(".code").bounding_box()
        assert code["width"] * code["height"] > 0.5 * LAPTOP["width"] * LAPTOP["height"]
        expect(widget.locator(".code")).to_be_in_viewport(ratio=0.99)
        expect(widget.locator(".code")).to_contain_text(HOSTILE)
        page.keyboard.press("x")  # with no click first; in the notebook it would cut a cell
        expect(widget.locator(".status")).to_have_text("Saved row 1: Undecidable.", timeout=60_000)
        expect(widget.locator(".status")).to_be_in_viewport(ratio=0.99)
        ratios = page.evaluate(_CONTRASTS)  # with JupyterLab's own styles
        assert ratios and [each for each in ratios if each[1] < each[2]] == []
        page.get_by_role("menuitem", name="Settings").click()
        for _ in range(2):  # the menu drops the focus as it closes
            page.keyboard.press("Escape")
        expect(widget.locator(".code")).to_be_focused()
        page.keyboard.press("b")
        expect(page.locator(".jp-Notebook .sb-review .code")).to_be_focused()
        outputs = "JSON.stringify(jupyterapp.shell.currentWidget.model.toJSON().cells)"
        page.wait_for_function(f"{outputs}.includes('<em>No row has two reviewers')")
        assert "BO SAYS" not in page.evaluate(outputs)
        page.keyboard.press("b")
        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.session.kernel.shutdown()")
        expect(widget.locator(".alarm")).to_be_visible(timeout=60_000)
        page.close()
    Review("mine.jsonl").undo(bo)
    assert [row.ground_truth for row in Review("mine.jsonl").pending()] == ["undecidable"]


def test_undo_puts_the_note_back_in_its_field(widget):
    widget.fill(".decision [name=reason]", "Worth keeping")
    widget.press("Escape", "s", "n", "u")
    assert (widget.value("reason"), widget.text(".position")) == ("Worth keeping", "1 of 12")


def test_a_settlement_names_only_those_it_overrules_and_outlasts_a_note(open_widget, review):
    dispute(review, first := review.queue()[0])
    widget = open_widget(review, "cy")
    widget.fill("[name=status]", "disputed")
    widget.press("Escape", "s", "Enter")
    assert widget.text(".status").endswith("in place of what ada said.")
    widget = open_widget(review)
    widget.press("p")
    widget.fill(".decision [name=reason]", "I see why.")
    widget.press("Control+Enter")
    assert "The settlement still holds" in widget.text(".status") and review.disputed() == []
    widget.press("Escape", "v")
    assert review.disputed() == [first]


@pytest.fixture
def audit(tmp_path):
    """One draft, on views.py:1-3, with suggestions."""
    commit(tmp_path / "shop", {"api/routes.py": handlers("list", "page"), "logo.png": "\0"})
    shop(tmp_path / "shop", fixes=1)
    import_history(tmp_path / "shop", "acme/shop", name="drafts")
    draft = json.loads((file := Path("datasets/imported/drafts.jsonl")).read_text())
    draft["extra"] = {"suggested_cwe": ["CWE-22"], "suggested_cwe_from": "the commit's words"}
    draft["extra"]["suggested_places"] = [{"place": "api/routes.py:6-8", "reason": HOSTILE}]
    write_jsonl(file, [draft])
    return Review("drafts")


def test_places_are_added_trimmed_and_removed_by_key(open_widget, audit):
    widget = open_widget(audit)
    widget.press("-")
    assert "needs a location" in widget.text(".tip")
    widget.press("Shift+ArrowDown", "ArrowDown", "Shift+ArrowDown", "=", ":")
    widget.type("rout")
    widget.press("Enter", "Shift+ArrowDown", "Shift+ArrowDown", "+")
    assert "show_list" in widget.text(".marked") and widget.text(".unsaved")
    widget.press(":")
    widget.type("views:11-13")
    widget.press("Enter", "+", "/")
    widget.type("show_page")
    assert widget.text(".path") == "api/routes.py" and not audit.log
    widget.press("Escape", "Shift+ArrowDown", "+", "Shift+ArrowUp", "-", "v")
    assert audit.pending()[0].places == ["views.py:2-3", "api/routes.py:1-2", "views.py:11-13"]
    assert widget.text(".status") == "Saved row 1: Vulnerable, 3 locations."
    widget.press("u", ":")
    assert "views.py:11-13" in widget.text(".places") and not audit.pending()
    widget.type("logo")
    widget.press("Enter")
    assert widget.text(".tip") == "Logo.png is not a text file."


def test_places_are_added_trimmed_and_removed_by_mouse(open_widget, audit):
    widget = open_widget(audit)
    widget.drag("[data-line='6'] .number", "[data-line='8'] .number")
    widget.click("[data-action=add-place]")
    widget.drag("[data-line='8'] .text", "[data-line='7'] .text")
    widget.click("[data-action=trim-place]")
    widget.click(".places .remove")
    widget.click("[name=path]")
    widget.click(".matches button:last-child")
    widget.click("[data-line='2']")
    widget.click("[data-action=add-place]")
    widget.click("[data-action=vuln]")
    assert audit.apply()[0].places == ["views.py:7-8", "api/routes.py:2-2"]
    widget.wait()
    assert (widget.text(".notices"), widget.text(".done")) == ("", "1 of 1 decided")


def test_a_suggestion_counts_only_once_it_is_accepted(open_widget, audit):
    widget = open_widget(audit)
    assert HOSTILE in widget.text(".places") and "suggested_" not in widget.text()
    widget.press("]", "v")
    assert "show_page" in widget.text(".selected")
    assert [(row.places, row.cwe) for row in audit.pending()] == [(["views.py:1-3"], [])]
    for is_light in ("true", "false"):
        widget.page.evaluate("is => { document.body.dataset.jpThemeLight = is }", is_light)
        assert [each for each in widget.page.evaluate(_CONTRASTS) if each[1] < each[2]] == []
    widget.press("1")
    widget.click("[data-action=accept-2]")
    widget.press("Control+Enter")
    [row] = audit.pending()
    assert (row.places[1], row.cwe, widget.text(".suggestion")) == (
        "api/routes.py:6-8",
        ["CWE-22"],
        "",
    )


def test_the_findings_follow_the_drafts_and_one_key_adds_a_place(open_widget, audit, cli):
    Path("finders.py").write_text('def find(target): return [{"path": "views.py", "line": 12}]')
    Path("release.toml").write_text(
        'label = "a"\nslices = ["drafts"]\nnaive = { name = "vendor-a", python = "finders:find" }\n'
        'methods = [{ name = "vendor-b", python = "finders:find" }]'
    )
    widget = open_widget(audit, findings_from=launch.opened("drafts", None, {})[1]["findings_from"])
    widget.press("v", ">")
    assert "has not been asked" in widget.text(".status")
    cli("run", "release.toml")
    widget.press(">", "1")
    assert widget.text(".status") == "Saved row 1: Vulnerable, as a location of CVE-2099-1001."
    assert "vendor" not in widget.text()
    assert audit.pending()[0].places == ["views.py:1-3", "views.py:11-13"]
    widget.press("u")
    assert audit.pending()[0].places == ["views.py:1-3"]
    widget.click("[data-action=same-1]")
    widget.press(">")
    assert "views.py:11-13" in widget.text(".places")


def test_the_places_of_an_audit_that_carries_its_source_can_be_changed(open_widget):
    source = {"a.py": handlers("order"), "b.py": handlers("cart")}
    flaw = replace(ROWS[0], task="audit", pair_id=None, source=source, file="a.py", line=2)
    widget = open_widget(review := Review(write_jsonl(Path("mine.jsonl"), [flaw])))
    widget.click(".tabs [title='b.py']")
    widget.press("Shift+ArrowDown", "+", "v")
    assert review.pending()[0].places == ["a.py:2-2", "b.py:1-1"]
