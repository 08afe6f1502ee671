"""The kernel's half of the review widget."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from made import always, release_file, right_on, row, sourced, twins, write_jsonl

from sota_bench.review import Review, Reviewer, open_reviews
from sota_bench.review.blinding import Mask
from sota_bench.workbench.review_widget import ReviewWidget
from sota_bench.workbench.review_widget.session import Session

EMPTY = dict.fromkeys(("cwe", "owasp", "vector", "reason"), "")


def session_on(rows, name="ada", blind=True):
    return Session(Review(write_jsonl(Path("mine.jsonl"), rows)), Reviewer(name), blind)


def decide(session, name, label="vuln"):
    session.list.go_to(name)
    session.decide(session.card()["row"], label, **EMPTY)
    return session.review.log[-1]


def test_a_blind_card_holds_nothing_of_the_key():
    rows = sourced(3)
    file = release_file(Path(), rows, always(rows, "vuln"), right_on(rows, range(2)))
    session = Session(open_reviews(file)[0], Reviewer("ada"), blind=True)
    name = session.list.row.finding_id
    told = ("THE ANSWER KEY", f'"{name}"', "vuln", "secure", "twin")
    assert not any(each in json.dumps(session.card()) for each in told)
    assert decide(session, name).blind
    facts = dict(session.card()["key"]["facts"])
    assert (facts["Deciding check"], facts["naive"]) == ("THE ANSWER KEY", "vuln")


def test_blind_cards_of_the_same_code_are_alike_whatever_else_goes_with_the_label():
    def made(name, label, file, **others):
        return row(name, label, file=file, source={file: "a\nb\n"}, **others)

    flaw = {"line": 2, "repo": "bad", "commit_sha": "a" * 40, "places": ["bad/x.c:1-2"]}
    session = session_on(
        [
            made("flaw", "vuln", "bad/x.c", pair_id="p", expected_cvss_band="high", **flaw),
            made("fix", "secure", "good/x.txt", pair_id="p"),
            made("single", "secure", "ok.py", extra={"cve": "none"}),
        ]
    )
    cards = []
    for _ in range(3):
        cards.append(
            session.card() | dict.fromkeys(("row", "id", "content", "number", "queue_number"))
        )
        session.move(1)
    assert cards[0] == cards[1] == cards[2] and cards[0]["place"] == "file-1"
    decide(session, "flaw")
    assert session.card()["place"] == f"bad · {'a' * 12} · bad/x.c:2"


def test_only_what_tells_is_hidden_in_the_embedded_slices():
    assert Mask(Review("authz_v1").rows.values()).hidden == set()
    assert Mask(Review("drift_v1").rows.values()).hidden == {"group"}


def test_a_decision_is_not_blind_where_the_label_could_be_told():
    rows = [replace(each, family=each.ground_truth) for each in sourced(5)]
    session = session_on([*rows, row("bare")])
    assert [decide(session, name).blind for name in ("v0", "s0", "bare")] == [True, False, False]
    session.filter("all", family="secure")
    assert not decide(session, "s1").blind
    earlier = Session(session.review, Reviewer("ada"), blind=False)
    earlier.list.go_to("v2")
    earlier.card()
    later = Session(Review("mine.jsonl"), Reviewer("ada"), blind=True)
    assert [decide(later, name).blind for name in ("s2", "v2", "v3")] == [False, False, True]


def test_a_place_in_the_queue_tells_nothing_whatever_the_systems_say():
    rows = twins(30) + [row(f"s{n}", "secure") for n in range(30, 45)]
    orders = []
    for said in ("vuln", "secure"):
        file = release_file(Path(), rows, always(rows, said), always(rows, said))
        orders.append(open_reviews(file)[0].queue())
    orders.append(Review("mine.jsonl").queue())
    assert len({"".join(name[0] for name in order) for order in orders}) == 1
    assert orders[0] != orders[1] or orders[0] != orders[2]
    assert all(len({name[1:] for name in order[:30]}) == 30 for order in orders)


def test_the_oracles_evidence_is_shown():
    key = Session(Review("authz_v1"), Reviewer("ada"), blind=False).card()["key"]
    assert "sentinel" in dict(key["facts"])["Oracle"]
    assert {channel for _, channel, *_ in key["attempts"]} >= {"tool"}


def test_filters():
    session = session_on([replace(each, group=each.pair_id) for each in sourced(4)])
    decide(session, "v3")
    session.filter("to do", group="p3")
    assert session.list.listed == ["s3"]
    session.filter("all", text="TOOL_2")
    assert sorted(session.list.listed) == ["s2", "v2"]
    session.filter("disputed")
    assert session.card()["row"] is None


def test_a_long_file_is_shown_in_parts_and_searched_whole():
    text = "".join(f"line_{n} = {n}\n" for n in range(1, 3001))
    session = session_on([row("long", file="a.py", line=2000, source={"a.py": text})])
    card = session.card()
    assert card["code"]["text"].split("\n")[2000 - card["code"]["start"]].startswith("line_2000 ")
    assert session.find(card["row"], "LINE_7 ") == [("a.py", 7)]
    assert session.file(card["row"], "a.py", 7)["start"] == 1


def test_two_tabs_keep_their_places_and_neither_acts_on_what_it_has_not_seen():
    widget = ReviewWidget(Review(write_jsonl(Path("mine.jsonl"), sourced(2))), Reviewer("ada"))

    def ask(view, action, **given):
        return widget._answer("1", view, action, given)

    one, two = (ask(view, "sync")["card"] for view in ("one", "two"))
    ask("one", "decide", row=one["row"], label="vuln", **EMPTY)
    assert "has changed" in ask("two", "decide", row=two["row"], label="oos", **EMPTY)["error"]
    assert "elsewhere" in ask("two", "undo", entry=two["last"])["error"]
    ask("one", "move", by=1)
    assert "has changed" in ask("one", "decide", row=one["row"], label="oos", **EMPTY)["error"]
    now = ask("two", "sync", version=two["version"])["card"]
    assert (now["number"], now["label"], len(Review("mine.jsonl").log)) == (1, "vuln", 1)
    assert "Corrections to apply" in ask("two", "summary")["summary"]


def test_a_decision_that_cannot_be_saved_says_so():
    session = session_on(sourced(1))
    Path("reviews").write_text("a file where the folder should be")
    with pytest.raises(OSError, match="reviews"):
        decide(session, "v0")
    assert session.card()["done"] == 0


@pytest.mark.slow
def test_the_report_shows_the_review_without_the_widget(cli):
    rows = sourced(4)
    file = release_file(Path(), rows, always(rows, "vuln"), right_on(rows, range(2)))
    decide(Session(Review("mine.jsonl"), Reviewer("ada"), blind=True), "v0", "oos")
    assert cli("review", "mine.jsonl", "--apply").status == 0
    report = Path(cli("release", file, "--json").value["report"])
    assert "before review" in report.read_text()
    assert "widget-view" not in (report.parent / "notebooks" / "05_labeling.ipynb").read_text()
