import datetime
import json
import shutil
from pathlib import Path

import pytest
from made import commit, handler, handlers, shop

from sota_bench.corpus.protocol import validate
from sota_bench.formats import read_slice
from sota_bench.formats.history import import_history
from sota_bench.storage.git import git

CLONE, SLICE = Path("shop"), "history-acme-shop"
ONE, TWO, THREE = (f"CVE-2099-100{n}" for n in (1, 2, 3))
GHSA = "GHSA-aaaa-bbbb-cccc"
VECTOR = "CVSS:3.1/AV:N/AC:L/PR:L/UI:N/S:U/C:H/I:N/A:N"


def run(*arguments):
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    return git(CLONE, *author, "-c", "commit.gpgsign=false", *arguments).decode().strip()


def imported(workspace=".", **options):
    found = import_history(CLONE, "acme/shop", workspace, **options)
    return {row.finding_id: row for row in found.rows}, found.skipped


def test_the_command_drafts_a_registered_slice_and_only_reads_the_clone(cli):
    start, first, second = shop(CLONE)
    commit(CLONE, {"docs/news.md": "News\n"}, f"Announce {THREE}")
    before = {file: file.read_bytes() for file in CLONE.glob("**/*") if file.is_file()}
    said = cli("import", "history", CLONE, "--repo", "acme/shop", "--json").value
    assert (said["slice"], said["flaws"], said["without_cwe"]) == (SLICE, 2, [ONE, TWO])
    assert said["skipped"] == [{"id": THREE, "why": "its commits change only tests and docs"}]
    assert before == {file: file.read_bytes() for file in CLONE.glob("**/*") if file.is_file()}
    order, invoice = rows = read_slice(SLICE)
    assert (order.commit_sha, order.fix_commits, order.fixed_commit) == (start, [first], second)
    assert (order.places, order.fixed_places) == (["views.py:1-3"], ["views.py:1-4"])
    assert (invoice.places, invoice.fixed_places) == (["views.py:6-8"], ["views.py:7-10"])
    assert (order.group, order.evidence_date) == ("acme/shop", run("show", "-s", "--format=%cs"))
    assert (rows.primary_metric, rows.task.cap, validate(SLICE).problems) == ("recall", 25, [])


def test_lines_are_followed_through_renames_and_the_fullest_commit_is_chosen():
    commit(CLONE, {"old.py": handlers("note")})
    commit(CLONE, {"old.py": handlers("note", fixed=["note"])}, f"Fix {THREE}")
    names = ("order", "invoice", "cart")
    older = commit(CLONE, {"a.py": handlers(*names)})
    chosen = commit(CLONE, {"a.py": None, "b.py": "import os\n\n\n" + handlers(*names)})
    commit(CLONE, {"b.py": handlers(*names, fixed=["order"])}, f"Fix {ONE}")
    commit(CLONE, {"b.py": None, "c d.py": handlers(*names, fixed=["order"])})
    commit(CLONE, {"c d.py": handlers(*names, fixed=names[:2])}, f"Fix {TWO.lower()}")
    rows, skipped = imported()
    assert (rows[TWO].commit_sha, rows[TWO].places) == (chosen, ["b.py:9-11"])
    assert rows[ONE].fixed_places == ["c d.py:1-4"]
    assert skipped == {THREE: "it is fixed already at the audited commit"}
    assert imported("older", commit=older[:8])[0][TWO].places == ["a.py:6-8"]
    rows, skipped = imported("oldest", commit=f"{older}~2")
    assert (list(rows), "is not at the audited commit" in skipped[ONE]) == ([THREE], True)


def test_merges_backports_and_aliases_are_one_flaw():
    start = commit(CLONE, {"views.py": handlers("order", "cart")})
    run("branch", "-M", "main")
    run("checkout", "-qb", "stable")
    commit(CLONE, {"views.py": handlers("order", "cart", fixed=["order"])}, f"Backport {ONE}")
    run("checkout", "-qb", f"fix-{GHSA}", start)
    commit(CLONE, {"views.py": handlers("order", "cart", fixed=["order"])}, "Check the owner")
    commit(CLONE, {"tests/test_it.py": "a = 1\n"}, f"Test {GHSA} ({ONE})")
    run("checkout", "-q", "main")
    commit(CLONE, {"other.py": handler("note")})
    chosen = commit(CLONE, {"other.py": handler("note", check=True)})
    run("checkout", "-q", f"fix-{GHSA}")
    run("merge", "main", "-m", f"Merge branch 'main' into fix-{GHSA}")
    run("checkout", "-q", "main")
    run("merge", "--no-ff", f"fix-{GHSA}", "-m", f"Merge pull request from {GHSA}")
    [row] = imported()[0].values()
    assert (row.finding_id, row.commit_sha, row.places) == (GHSA, chosen, ["views.py:1-3"])
    assert row.fix_commits == [run("rev-parse", "HEAD")] and ONE in row.notes
    with pytest.raises(ValueError, match="not at the audited commit"):
        imported("stable", commit="stable")


def test_a_squashed_branch_counts_and_an_unmerged_or_reverted_one_does_not():
    names = ("order", "invoice", "cart")
    start = commit(CLONE, {"views.py": handlers(*names)})
    run("branch", "-M", "main")
    for name, advisory in (("order", ONE), ("invoice", TWO)):
        run("checkout", "-qb", name, start)
        commit(CLONE, {"views.py": handlers(*names, fixed=[name])}, f"Fix {advisory}")
    run("checkout", "-q", "main")
    commit(CLONE, {"views.py": handlers(*names, fixed=["cart"])}, f"Fix {THREE}")
    run("revert", "--no-edit", "HEAD")
    squashed = commit(CLONE, {"views.py": handlers(*names, fixed=["order"])}, "Tidy up (#7)")
    rows, skipped = imported()
    assert (list(rows), rows[ONE].fixed_commit) == ([ONE], squashed)
    assert "--branch" in skipped[TWO] and "reverted" in skipped[THREE]
    assert list(imported("other", branch="invoice")[0]) == [TWO]


def test_what_is_no_fix_is_skipped_with_its_reason():
    many = {f"m{n}.py": f"a = {n}\n" for n in range(26)}
    commit(CLONE, many | {"go.mod": "x 1\n", "a.py": "import a\n" + handler("note")})
    commit(CLONE, {"go.mod": "x 2\n"}, "Raise x for CVE-2099-2001")
    commit(CLONE, dict.fromkeys(many, "b = 1\n"), "Release, with CVE-2099-2002")
    more = "import a, b\n# Safe.\n" + handlers("note", "other")
    commit(CLONE, {"a.py": more}, "Explain CVE-2099-2003")
    commit(CLONE, {"a.py": more.replace("key)\n", "int(key))\n")}, "CVE-2099-2004 is CWE-89")
    reasons = "(?s)dependency.*26 files of code.*only comments, imports.*CWE-89, which is not"
    with pytest.raises(ValueError, match=reasons):
        imported()
    assert not Path("datasets").exists()
    assert imported(vertical="other")[0]["CVE-2099-2004"].cwe == ["CWE-89"]
    with pytest.raises(ValueError, match="public before 2999"):
        imported("new", vertical="other", since=datetime.date(2999, 1, 1))


def test_a_method_that_overrides_a_check_is_placed_at_its_class():
    view = "class Orders(View):\n    model = Order\n"
    commit(CLONE, {"a.py": view})
    commit(CLONE, {"a.py": view + "\n    def query(self):\n        return own(self)\n"}, ONE)
    assert imported()[0][ONE].places == ["a.py:1-2"]


def test_flaws_of_one_commit_start_apart_and_fit_the_cap():
    commit(CLONE, {"a.py": handler("order")})
    commit(
        CLONE, {"a.py": handler("order", True)}, " ".join(f"CVE-2099-30{n}" for n in range(10, 37))
    )
    rows, _ = imported()
    assert len({(row.file, row.line) for row in rows.values()}) == 27
    assert read_slice(SLICE).task.cap == 30 and "shares a commit" in rows["CVE-2099-3010"].notes


def test_osv_records_give_commits_aliases_classes_and_dates():
    *_, second = shop(CLONE)
    names = ("order", "invoice", "cart")
    third = commit(CLONE, {"views.py": handlers(*names, fixed=names)})
    link = "https://github.com/acme/shop"
    fixed = [{"ranges": [{"type": "GIT", "repo": link, "events": [{"fixed": third}]}]}]
    records = [
        {"id": GHSA, "aliases": [ONE], "published": "2020-01-02T03:04:05.123456789Z"}
        | {"severity": [{"type": "CVSS_V3", "score": VECTOR}], "summary": "Any order is shown."}
        | {"database_specific": {"cwe_ids": ["CWE-639"]}, "references": None},
        {"id": "A-2", "database_specific": {"cwe_ids": ["CWE-79"]}}
        | {"references": [{"type": "web", "url": f"{link}/commit/{second}"}], "aliases": [TWO]},
        {"id": "A-3", "affected": fixed, "published": "0001-01-01T00:00:00Z"},
        {"id": "A-4", "affected": fixed, "aliases": ["A-3"], "withdrawn": "2020-01-01T00:00:00Z"},
        {"id": "A-5", "references": [{"type": "FIX", "url": f"{link}/commit/{'1' * 40}"}]},
        {"id": "A-6", "references": [{"type": "FIX", "url": f"{link}ping/commit/{'1' * 40}"}]},
    ]
    Path("osv/deep").mkdir(parents=True)
    Path("osv/one.json").write_text(json.dumps(records[0]))
    Path("osv/deep/rest.json").write_text(json.dumps({"vulns": records[1:]}))
    rows, skipped = imported(osv="osv")
    first = rows[GHSA]
    assert (first.cwe, first.expected_cvss_band) == (["CWE-639"], "medium")
    assert (first.evidence_date, first.fp_killer) == ("2020-01-02", "Any order is shown.")
    assert rows["A-3"].places == ["views.py:11-13"] and rows["A-3"].evidence_date > "2020"
    assert list(skipped) == ["A-4", "A-5", TWO]
    assert "withdrawn" in skipped["A-4"] and "lacks its commit 1111" in skipped["A-5"]
    Path("osv/one.json").write_text('{"aliases": []}')
    with pytest.raises(ValueError, match=r"id: this key is required.*one\.json"):
        imported(osv="osv")


def test_a_table_names_commits_tickets_classes_and_files():
    shop(CLONE)
    commit(CLONE, {"a.py": handler("note"), "b.py": handler("bill")})
    both = commit(CLONE, {"a.py": handler("note", True), "b.py": handler("bill", True)}, "SEC-1")
    rows = f"SEC-1;;862;b.py;2020-01-02\n;{both[:9]};CWE-863;a.py;\n{ONE};;CWE-79;;\n"
    Path("fixes.csv").write_text(f"Our fixes\n\nID;Fix commit;CWE;File;Evidence date\n{rows}")
    found, skipped = imported(table="fixes.csv")
    assert {name: row.places for name, row in found.items()} == {
        "SEC-1": ["b.py:1-3"],
        both[:10]: ["a.py:1-3"],
    }
    assert found["SEC-1"].evidence_date == "2020-01-02" and "CWE-79" in skipped[ONE]
    for line, problem in {"x,abcdef1,": "lacks 'abcdef1'", f"x,{both},XSS": "write a cwe"}.items():
        Path("fixes.csv").write_text(f"id,fix_commit,cwe\n{line}\n")
        with pytest.raises(ValueError, match=rf"line 2: .*{problem}.*fixes\.csv"):
            imported(table="fixes.csv")


def test_importing_again_adds_what_is_new_and_a_slice_holds_several_repositories(cli):
    start, first, _ = shop(CLONE)
    imported()
    names = ("order", "invoice", "cart")
    commit(CLONE, {"views.py": handlers(*names, fixed=names)}, f"Fix {THREE}")
    rows, skipped = imported()
    assert (rows[THREE].commit_sha, skipped[ONE]) == (start, "the slice has it already")
    assert imported()[0] == {}
    with pytest.raises(ValueError, match="--name"):
        imported(commit=first)
    commit(Path("blog"), {"a.py": handler("post")})
    commit(Path("blog"), {"a.py": handler("post", True)}, GHSA)
    assert cli("import", "history", "blog", "--repo", "acme/blog", "--name", SLICE).status == 0
    assert [row.group for row in read_slice(SLICE)] == [*["acme/shop"] * 3, "acme/blog"]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("shop --repo acme/shop=shop", "with no path"),
        ("shop", "--repo OWNER/NAME"),
        ("nowhere --repo a/b", "no git repository"),
        ("shop --repo a/b --commit abcdef1", "has no commit 'abcdef1'"),
        ("shop --repo a/b --name ../x", "only letters, digits"),
        ("shop --repo a/b --name authz_v1", "choose another"),
        ("shop --repo a/b --osv shop", "holds none"),
        ("shop --repo a/b", "--table or --osv"),
    ],
)
def test_bad_input_is_refused(cli, arguments, told):
    shop(CLONE, fixes=0)
    done = cli("import", "history", *arguments.split())
    assert (done.status, told in done.err) == (1, True), done.err


def test_a_shallow_clone_is_warned_of():
    shop(Path("whole"))
    git(Path(), "clone", "-q", "--bare", "--depth=2", Path("whole").resolve().as_uri(), "shop")
    shutil.rmtree("whole")
    with pytest.warns(UserWarning, match="--unshallow"):
        rows, skipped = imported()
    assert list(rows) == [TWO] and "lacks their parents" in skipped[ONE]
