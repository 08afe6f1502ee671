"""Drafts and unmatched findings."""

import json
import shutil
from pathlib import Path

import pytest
from made import always, commit, release_file, shop, twins, write_jsonl

from sota_bench.corpus.protocol import validate
from sota_bench.formats import read_slice
from sota_bench.formats.history import import_history
from sota_bench.release import open_release
from sota_bench.review import Review, Reviewer, launch, open_reviews
from sota_bench.slices.lineage import latest_ids
from sota_bench.storage.git import git
from sota_bench.workbench import reviews
from sota_bench.workbench.review_widget.session import Session

ONE, TWO = "CVE-2099-1001", "CVE-2099-1002"
SECRET = f"Anybody can read a <b>cart</b>, much as in {ONE}."
EMPTY = dict.fromkeys(("cwe", "owasp", "vector", "reason"), "")
SYSTEMS = f"""
def at(*lines):
    said = {{"path": "views.py", "cwe": "CWE-639", "message": {SECRET!r}}}
    return [said | {{"line": n}} for n in lines]

def few(target):
    return at(2, 12)

def many(target):
    return at(2, 7, 11, 13, 17, 999)
"""
RELEASE = """label = "first"
slices = ["mine"]
naive = { name = "few", python = "audit_systems:few" }
methods = [{ name = "many", python = "audit_systems:many" }]
"""


@pytest.fixture(autouse=True)
def drafted(in_empty_folder, tmp_path_factory):
    shop(clone := tmp_path_factory.mktemp("shop"), ("order", "invoice", "cart", "note"))
    import_history(clone, "acme/shop", name="mine")
    Path("audit_systems.py").write_text(SYSTEMS)
    Path("release.toml").write_text(RELEASE)
    return clone


def settle(**labels):
    review = Review("mine")
    for name, label in labels.items():
        review.decide(Reviewer("ada"), name, label)
    return review.apply()


def test_drafts_are_not_scored_and_the_error_says_what_to_do(cli):
    write_jsonl(Path("said.jsonl"), [{"finding_id": ONE, "flagged": True}])
    for command in ("release release.toml", "score mine said.jsonl", "emit mine"):
        done = cli(*command.split())
        assert done.status == 1 and "sota-bench review mine" in done.err
    settle(**{ONE: "vuln"})
    selection = open_release("release.toml").slices["mine"].selection
    assert (len(selection.rows), selection.left_out["drafts that wait for review"]) == (1, 1)


def test_the_widget_shows_the_key_the_places_and_the_fix(drafted, tmp_path_factory):
    session = Session(Review("mine"), Reviewer("ada"), blind=True)
    session.list.go_to(TWO)
    card = session.card()
    assert (card["tabs"], card["key"]["draft"]) == (["views.py:6-8"], True)
    assert (
        card["code"]["marked"] == [6, 8] and "show_invoice" in card["code"]["text"].split("\n")[5]
    )
    assert "\n+    require_owner(user, invoice)\n" in card["fix"]["diff"]
    assert "test_views" not in str(card["fix"])
    session.decide(card["row"], "vuln", **EMPTY)
    assert not session.review.log[0].blind

    moved = shutil.move(drafted, tmp_path_factory.mktemp("elsewhere"))
    card = Session(Review("mine"), Reviewer("bo"), blind=True).card()
    assert not card["code"] and "--repo acme/shop=PATH" in card["lacking"]
    by_flag = launch.opened("mine", None, {"acme/shop": Path(moved)})
    Path("release.toml").write_text(f'{RELEASE}repos = {{ "acme/shop" = "{moved}" }}\n')
    for review, parameters in (by_flag, launch.opened("mine", None, {})):
        assert "show_" in str(Session(review, Reviewer("bo"), blind=True).card()["code"])
        assert parameters["repos"] == {"acme/shop": moved}


def test_corrections_of_audit_rows_keep_their_lineage_and_their_answers(drafted):
    drafts = Path("datasets/imported/mine.jsonl").read_text()
    confirmed, rejected = settle(**{ONE: "vuln", TWO: "secure"})
    assert Path("datasets/imported/mine.jsonl").read_text().startswith(drafts)
    assert (confirmed.supersedes, confirmed.places) == (ONE, ["views.py:1-3"])
    assert (rejected.ground_truth, Review("mine").pending()) == ("oos", [])
    open_release("release.toml")

    [again] = settle(**{rejected.finding_id: "vuln"})
    assert latest_ids(read_slice("mine"))[TWO] == again.finding_id
    assert validate("mine").problems == []
    [review] = open_reviews("release.toml")  # with no call
    effect = reviews.effect([review])
    assert effect[["stage", "delta"]].values.tolist() == [["after review", 0.5]]
    assert import_history(drafted, "acme/shop", name="mine").rows == []


@pytest.mark.slow
def test_unmatched_findings_go_to_the_vault_and_nowhere_else(cli, vault, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(vault.with_name(f"{vault.name}-jupyter")))
    commit(Path(), {})
    settle(**{ONE: "vuln"})
    assert "has not been asked" in cli("review", "mine", "--unmatched", "--summary").err
    open_release("release.toml")
    slice_before = Path("datasets/imported/mine.jsonl").read_text()
    review, parameters = launch.opened("mine", None, {}, unmatched=True)
    # The finding on the draft is not offered.
    cart, note = sorted(review.rows.values(), key=lambda row: row.line)
    assert (cart.places, note.places) == (["views.py:11-13"], ["views.py:16-18"])
    session = Session(review, Reviewer("ada"), blind=True)
    session.list.go_to(cart.finding_id)
    card = session.card()
    assert "show_cart" in str(card["code"])
    assert dict(card["key"]["facts"])["Outcome"].count(SECRET) == 3
    session.decide(card["row"], "vuln", **EMPTY | {"reason": f"A sibling of {TWO}."})
    review.decide(Reviewer("ada"), note.finding_id, "secure")
    assert "runs" in Path(launch.lab_command(review, parameters | {"reviewer": "ada"})[-1]).parts
    assert "stay private" in cli("review", "mine", "--unmatched", "--export", "reviews/a.csv").err

    apply = ("review", "mine", "--unmatched", "--apply", "--json")
    assert cli(*apply, "--dry-run").value["embargoed"] and not list(vault.iterdir())
    assert [cli(*apply).value["embargoed"] for _ in range(2)] == [[cart.finding_id], []]
    review.undo(Reviewer("ada"))
    with pytest.raises(ValueError, match="has been applied"):
        review.undo(Reviewer("ada"))
    [held] = (json.loads(file.read_text()) for file in vault.iterdir())
    assert held["embargo"] and SECRET in held["realized_outcome"]
    assert Path("datasets/imported/mine.jsonl").read_text() == slice_before
    assert open_release("release.toml") and validate("mine").problems == []
    git(Path(), "add", "--all")
    found = git(
        Path(), "grep", "--cached", "-l", "-e", "Anybody", "-e", "sibling", "-e", "unmatched-"
    )
    assert found.split() == [b"audit_systems.py"]

    dated = ("--date", "2020-01-01", "--url", "https://example.invalid")
    assert cli("promote", cart.finding_id, "mine", *dated).status == 0
    assert list(open_reviews("release.toml", unmatched=True)[0].rows) == [note.finding_id]


def test_unmatched_needs_a_release_and_an_audit(cli):
    Path("release.toml").unlink()
    assert "--release" in cli("review", "mine", "--unmatched").err
    file = release_file(Path(), rows := twins(2), always(rows, "vuln"), always(rows, "vuln"))
    with pytest.raises(ValueError, match="no audit"):
        open_reviews(file, "mine.jsonl", unmatched=True)
