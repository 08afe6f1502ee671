"""Where `import history` finds fixes and CWEs: changelogs, reverts, OSV records and words."""

import json
from pathlib import Path

import pytest
from made import commit, handlers, shop

from sota_bench.formats import read_slice
from sota_bench.formats.history import import_history
from sota_bench.formats.history.advisories import upgrades_dependency
from sota_bench.review import Review, Reviewer
from sota_bench.storage.git import git

CLONE, LINK = Path("shop"), "https://example.invalid/acme/shop"
ONE, TWO, THREE = (f"CVE-2099-100{n}" for n in (1, 2, 3))
GHSA = "GHSA-aaaa-bbbb-cccc"
NAMES = ("order", "invoice", "cart")
VECTOR = "CVSS:3.1/AV:N/AC:L/PR:L/UI:N/S:U/C:H/I:N/A:N"


def run(*arguments):
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    return git(CLONE, *author, *arguments).decode().strip()


def fix(message, *names):
    return commit(CLONE, {"views.py": handlers(*NAMES, fixed=names)}, message)


def merged(message, inner):
    """The fix of the cart on a branch, and its merge."""
    run("checkout", "-qB", "main")
    run("checkout", "-qb", "topic")
    own = fix(inner, "order", "cart")
    run("checkout", "-q", "main")
    run("merge", "--no-ff", "topic", "-m", message)
    return own, run("rev-parse", "HEAD")


def imported(**options):
    found = import_history(CLONE, "acme/shop", **options)
    return {row.finding_id: row for row in found.rows}, found.skipped


@pytest.mark.parametrize(
    ("path", "entry", "message"),
    [
        ("CHANGELOG.md", f"- Carts leak. [#12]({LINK}/pull/12) - {GHSA}", "Tidy (#12)"),
        ("CHANGES", f"* {GHSA}: carts\n  leak (#12)", "Merge pull request #12 from a/b"),
        ("docs/releases/1.2.rst", f"\r\n{GHSA}\r\n---\r\n\r\nSee :pr:`12`.", "Merged PR 12: Tidy"),
        ("NEWS.md", f"### {GHSA}\n\nSee !12.", "Merge 'a'\n\nSee merge request acme/shop!12"),
        ("release-notes/v2.md", f"- [#12]({LINK}/issues/12) {GHSA}", "Tidy (#14)\n\nFixes #12"),
        ("SECURITY.md", f"| {GHSA} | {LINK}/commit/HASH |", "Tidy"),
        ("HISTORY.md", f"- {GHSA}, acme/shop#12, as in [#11]({LINK}2/pull/11)", "Tidy (#12)"),
    ],
)
def test_a_changelog_leads_to_the_fix(path, entry, message):
    start, fixed = fix("Start"), fix(message, "order")
    fix("Something else (#11)", "order", "invoice")
    fix("Something more (#120)", *NAMES)
    commit(CLONE, {path: f"- Faster (#11)\n{entry}\n- More (#120)\n".replace("HASH", fixed[:9])})
    [row] = imported()[0].values()
    assert (row.finding_id, row.commit_sha, row.fix_commits) == (GHSA, start, [fixed])
    assert row.places == ["views.py:1-3"]


def test_an_entry_gives_aliases_a_summary_and_a_suggestion():
    fix("Start")
    fix("Tidy (#1)", "order")
    _, merge = merged("Merge pull request #2 from a/topic", "Tidy")
    entries = (
        f"- [{GHSA}]({LINK}/{GHSA}) Stored XSS in orders ({ONE}). #1\n"
        f"- GHSA-dddd-eeee-ffff: a second way in, after {ONE}. #2\n"
        f"- {TWO} is fixed too.\n- Updated `yaml` to `6.0` for {THREE}. #1\n"
    )
    commit(CLONE, {"CHANGELOG.md": entries, "vendor/a/CHANGELOG.md": "CVE-2099-9999 #1"})
    rows, skipped = imported()
    assert rows[GHSA].fp_killer == f"{GHSA} Stored XSS in orders ({ONE}). #1"
    assert (rows[GHSA].cwe, rows[GHSA].public_url) == ([], f"{LINK}/{GHSA}")
    assert rows[GHSA].extra["suggested_cwe"] == ["CWE-79"]
    assert rows[GHSA].extra["suggested_cwe_from"] == "the words of CHANGELOG.md"
    assert ONE in rows[GHSA].notes
    assert rows["GHSA-dddd-eeee-ffff"].fix_commits == [merge]
    assert list(skipped) == [TWO, THREE] and "dependency" in skipped[THREE]


def test_a_suggestion_names_its_commit_and_steers_only_the_choice_of_the_commit():
    fix("Start")
    first = fix(f"Fix {ONE}\n\nIt was an SQL injection.", "order")
    commit(CLONE, {"b.py": handlers("a", "b")})
    commit(CLONE, {"b.py": handlers("a", "b", fixed="a")}, f"Fix an IDOR, {TWO}")
    commit(CLONE, {"b.py": handlers("a", "b", fixed="ab")}, f"Check the permission, {THREE}")
    assert list(imported(name="authz")[0]) == [TWO, THREE]
    [row] = imported(name="sql", vertical="cwe-89")[0].values()
    assert (row.vertical, row.cwe, row.extra["suggested_cwe"]) == ("CWE-89", [], ["CWE-89"])
    assert row.extra["suggested_cwe_from"] == f"the words of commit {first[:10]}"
    assert list(imported(name="xss", vertical="xss")[0]) == [TWO, THREE]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("* Bump GitPython to address CVE-2099-1", True),
        ("Updated `Django` minimum version to 3.2.16 due to CVE-2099-1", True),
        ("fix(deps): yaml, for CVE-2099-1", True),
        ("Update the indirect dependency idna for CVE-2099-1", True),
        ("Upgrade the hashing of passwords (CVE-2099-1)", False),
        ("Bump version to 1.2.3, and fix CVE-2099-1", False),
        ("Check the owner on update (CVE-2099-1)", False),
    ],
)
def test_a_raised_dependency_is_told_by_its_words(line, expected):
    assert upgrades_dependency(line) == expected


def test_a_squashed_commit_that_lists_a_raised_dependency_is_no_fix_of_it():
    fix("Start")
    fix(f"Mend orders (#7)\n\n* Bump GitPython to address {TWO}\n\n* Fix {ONE}", "order")
    rows, skipped = imported()
    assert list(rows) == [ONE] and "dependency" in skipped[TWO]


@pytest.mark.parametrize("named_in", ["commit", "merge", "table", "changelog", "backport"])
@pytest.mark.parametrize("taken_back", ["commit", "merge"])
def test_a_reverted_fix_is_skipped_wherever_it_is_named(named_in, taken_back):
    def said(where):
        return TWO * (named_in == where)

    fix("Start")
    fix(f"Fix {ONE}", "order")
    run("checkout", "-qB", "main")
    run("checkout", "-qb", "stable")
    fix(f"Backport {said('backport')}", "order", "cart")
    run("checkout", "-q", "main")
    own, merge = merged(f"Merge pull request #5 {said('merge')}", f"Mend {said('commit')}")
    run("revert", "--no-edit", *([own] if taken_back == "commit" else ["-m1", merge]))
    commit(CLONE, {"NEWS": f"{said('changelog')} #5"})
    Path("fixes.csv").write_text(f"id,fix_commit\n{TWO},{own}\n")
    rows, skipped = imported(table="fixes.csv" if named_in == "table" else None)
    assert list(rows) == [ONE]
    assert ("nor a copy" if named_in == "backport" else "reverted") in skipped[TWO]


def test_a_fix_that_is_applied_again_counts_and_so_does_a_revert_that_a_table_names():
    fix("Start", "invoice")
    fix(f"Fix {ONE} (#1)", "order", "invoice")
    fix(f'Revert "Fix {ONE} (#1)" (#2)\n\nReverts acme/shop#1', "invoice")
    with pytest.raises(ValueError, match="reverted"):
        imported()
    run("revert", "--no-edit", "HEAD")
    assert list(imported()[0]) == [ONE]
    fix("Make invoices faster", "order")
    run("revert", "--no-edit", "HEAD")
    Path("fixes.csv").write_text("id,fix_commit\nSEC-1,HEAD\n")
    assert "SEC-1" in imported(name="b", table="fixes.csv", commit="HEAD~1")[0]


def references(**commits):
    return [{"type": kind, "url": f"{LINK}/commit/{sha}"} for kind, sha in commits.items()]


@pytest.mark.parametrize("told_by", ["link", "alias", "range"])
def test_the_commit_that_brought_a_flaw_in_is_not_its_fix(told_by):
    fix("Start")
    introducing, fixed = fix("Add", "cart"), fix("Mend", "cart", "order")
    web = references(WEB=introducing) + references(WEB=fixed)
    ranges = [{"type": "GIT", "repo": LINK, "events": [{"introduced": introducing}]}]
    records = {
        "link": [{"id": GHSA, "references": references(WEB=introducing, FIX=fixed)}],
        "alias": [
            {"id": GHSA, "references": web},
            {"id": "A-1", "aliases": [GHSA], "references": references(FIX=fixed)},
        ],
        "range": [{"id": GHSA, "references": web, "affected": [{"ranges": ranges}]}],
    }
    Path("osv.json").write_text(json.dumps(records[told_by]))
    row = imported(osv="osv.json")[0][GHSA]
    assert (row.fix_commits, row.commit_sha, row.places) == ([fixed], introducing, ["views.py:1-3"])


@pytest.mark.parametrize(
    "link",
    [
        "https://example.invalid/shop.git/commit/?id=",
        "https://example.invalid/shop.git/commit/views.py?h=main&id=",
        "https://example.invalid/?p=shop.git;a=commitdiff;h=",
        "https://example.invalid/shop/+/",
    ],
)
def test_links_to_other_hosts_and_a_package_s_severity_are_read(link):
    fix("Start")
    record = {
        "id": GHSA,
        "references": [{"type": "FIX", "url": link + fix("Mend", "order")}],
        "affected": [{"severity": [{"type": "CVSS_V3", "score": VECTOR}]}],
        "database_specific": {"cwe_ids": ["CWE-639"]},
    }
    Path("osv.json").write_text(json.dumps(record))
    row = imported(osv="osv.json")[0][GHSA]
    assert (row.expected_cvss_vector, row.cwe) == (VECTOR, ["CWE-639"])
    assert row.extra == {"suggested_cwe": ["CWE-639"], "suggested_cwe_from": f"the advisory {GHSA}"}


def test_osv_s_pages_are_read_and_a_missing_one_is_warned_of():
    shop(CLONE)
    first = json.dumps({"vulns": [{"id": "A-1", "aliases": [ONE]}], "next_page_token": "a"})
    last = json.dumps({"vulns": [{"id": GHSA, "aliases": [TWO]}]})
    for number, text in enumerate(
        [f'{first}{{"next_page_token": "b"}}\n{last}', f"[{last}, {{}}]"]
    ):
        Path("osv.json").write_text(text)
        assert list(imported(osv="osv.json", name=f"s{number}")[0]) == [ONE, GHSA]
    for name, text in {"page": first, "record": "{}"}.items():
        Path("osv.json").write_text(text)
        with pytest.warns(UserWarning, match=f"(lacks the last|holds no OSV) {name}"):
            assert list(imported(osv="osv.json", name=name)[0]) == [ONE, TWO]
    for text, line in {f"\n{first}\n{last[:-1]}\n": 3, "": 1}.items():
        Path("osv.json").write_text(text)
        with pytest.raises(ValueError, match=f"line {line}: not valid JSON"):
            imported(osv="osv.json")


def test_an_advisory_of_two_repositories_has_a_row_in_each():
    for repo in ("shop", "fork"):
        shop(Path(repo), fixes=1)
        import_history(repo, f"acme/{repo}", name="both")
    assert [row.finding_id for row in read_slice("both")] == [ONE, f"{ONE}@acme-fork"]
    review = Review("both")
    review.decide(Reviewer("ada"), f"{ONE}@acme-fork", "vuln")
    review.apply()
    again = import_history("fork", "acme/fork", name="both")
    assert (again.rows, again.skipped) == ([], {ONE: "the slice has it already"})
